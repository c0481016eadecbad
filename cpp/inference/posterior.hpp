// A Gaussian process given its observations: y = f + U·b + noise, with a flat prior on b.
#pragma once

#include "inference/factor.hpp"
#include "inference/query.hpp"
#include "solvers/reduction.hpp"

namespace opkern {

// A problem with one right-hand side, and its system.
class Evidence {
 public:
  Evidence(const Run& run, Problem problem);
  Evidence(const Evidence&) = delete;

  const Problem& problem() const { return problem_; }
  const Reduction& reduction() const { return reduction_; }
  const System& system() const { return reduction_.system(); }

  // The covariance of each observation with each output at `range` of the query's points.
  Buffer<double> cross(const Run& run, const Query& query, Range range) const;

 private:
  Problem problem_;
  Reduction reduction_;
};
using EvidencePtr = std::shared_ptr<const Evidence>;

// What one exact evaluation takes.
struct Cost {
  Flops factorization;  // a gradient takes about twice as much again
  double bytes;
  Flops query;  // for one point, with a triangular factor for each system
};

// The process at some points as Σ_j mixing[:, j]·f_j + sharedᵀ·z, for independent scalar processes
// f_j and a standard normal z. Drawing from these takes T·m³ operations, and not (m·T)³.
struct Sources {
  Matrix mixing;
  Matrix covariances;  // column j is that of f_j, flattened
  Matrix shared;       // a column for each output of each point
};

struct Decoupling;

// Answers queries. A subclass knows how to apply A⁻¹, with A the observations' covariance.
class Posterior {
 public:
  virtual ~Posterior() = default;

  // K(z, z) − kᵀ·A⁻¹·k, plus the intercept's uncertainty. No variance is negative.
  void covariance(const Run& run, const Query& query, View out) const;
  // For the process itself at all points as one group. Nothing unless it has components.
  std::optional<Sources> sources(const Run& run, const Query& query) const;

 protected:
  // Queries compare with `training_size` points.
  Posterior(Index training_size, Index outputs)
      : training_size_(training_size), outputs_(outputs) {}
  explicit Posterior(const Evidence& evidence)
      : Posterior(evidence.problem().points->size, evidence.problem().kernel->outputs()) {}

  // Takes `out` from the prior covariance at `range` to the posterior one.
  virtual void explain(const Run& run, const Query& query, Range range, View out) const = 0;
  virtual const Decoupling* decoupling() const { return nullptr; }

  struct Batches {
    Index points;
    Flops work_per_point;  // 0 keeps the batches on the calling thread
  };
  // For a query with so many outputs.
  virtual Batches batches(const Run& run, Index outputs) const = 0;
  // Batches for a solve of `size` unknowns with `columns` per point, beside `held` bytes.
  static Batches direct_batches(const Run& run, Index size, Index columns, double held);

 private:
  void check(const Query& query) const;

  Index training_size_, outputs_;
};

// What a factorisation is for: mainly the mean and the likelihood, or many queries or a gradient.
enum class Purpose { kFit, kMuchUse };

// One that has factorised A, and so also knows the likelihood and the mean.
class ExactPosterior : public Posterior {
 public:
  // Null if A is singular to working precision. With `decouple`, a separable kernel's structure is
  // used. What can be is reused from `earlier`, whose problem is the first rows of this one.
  static std::unique_ptr<ExactPosterior> of(const Run& run, Problem problem, Purpose purpose,
                                            bool decouple, const ExactPosterior* earlier);
  static Cost cost(const Run& run, Problem problem);

  // −½·[cᵀ·y + log|A| + log|Uᵀ·A⁻¹·U| + (m − q)·log 2π].
  double log_likelihood() const { return log_likelihood_; }
  // Where rounding cannot matter, its residual is measured on a sample of the points.
  Solution solution(const Run& run) const;
  // The number of queried points that would repay a new posterior for kMuchUse.
  virtual double patience() const { return kInfinity; }
  const Evidence& evidence() const { return *evidence_; }

  // The likelihood's gradient, which uses the factorisation up. If the outputs were decoupled, the
  // kernel's part is by B and then the scalar factor's parameters, as for kernels::separable.
  virtual Gradient gradient(const Run& run) && = 0;

 protected:
  ExactPosterior(const Run& run, EvidencePtr evidence);
  virtual Method method() const = 0;
  // `deviance` is cᵀ·y plus the two log determinants, and `intercept` is that of centred_.
  void set_fit(Matrix coefficients, const Matrix& intercept, double deviance);

  EvidencePtr evidence_;
  Matrix centred_;  // y less U's least-squares fit, so that a large mean costs no digits
  Matrix coefficients_;

 private:
  double residual(const Run& run) const;

  Matrix rough_intercept_, fine_intercept_;
  double log_likelihood_ = NAN;
};

}  // namespace opkern
