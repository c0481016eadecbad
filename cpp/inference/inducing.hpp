// The posterior of a process that is seen only through its values at m centres.
//
// With W·K_ZZ·Wᵀ = I, the features φ(x) = W·K(Z, x) have standard normal weights w, and the model
// is y = u·(φᵀ·w + b) + noise. All that the data say is in their moments, Σ v·vᵀ/noise over the
// observations, for v = [φ·u; U's row; y]. These add up over chunks of rows.
#pragma once

#include "inference/posterior.hpp"

namespace opkern {

class InducingFeatures {
 public:
  InducingFeatures(const Run& run, KernelPtr kernel, PointsPtr centres, Matrix intercept_basis);

  const Kernel& kernel() const { return *kernel_; }
  const Points& centres() const { return *centres_; }
  const Matrix& intercept_basis() const { return basis_; }
  Index count() const { return factor_.size() * mixing_.cols(); }
  // The length of v.
  Index moments_size() const { return count() + basis_.cols() + 1; }
  // Those of this object, of the moments, and of a posterior.
  double bytes() const;

  // Adds the rows of `problem`, which has this kernel, to the lower triangle of `moments`.
  void add_moments(const Run& run, const Problem& problem, View moments) const;
  // The covariance of w with each output at `range` of the query's points.
  Buffer<double> features(const Run& run, const Query& query, Range range) const;
  // Wᵀ·w, with a row for each centre.
  RowMatrix coefficients(const Run& run, const Vector& weights) const;

 private:
  // The whitened values of `inner`, which stands for what factor_ was made of.
  Buffer<double> whitened(const Run& run, const Kernel& inner, Span x, const Points& centres) const;
  void add_separable(const Run& run, const Problem& problem, View moments) const;
  void add_general(const Run& run, const Problem& problem, View moments) const;

  KernelPtr kernel_;
  PointsPtr centres_;
  Matrix basis_;
  // W = (L⁻¹·diag(scale)) ⊗ mixingᵀ. A separable kernel's B is whitened by `mixing`, and L is of
  // its scalar factor. For any other kernel, `mixing` is 1.
  bool separable_;
  Vector scale_;
  Triangle<double> factor_;
  Matrix mixing_;
};

// Its variances add back the part of the kernel that the features miss.
class InducingPosterior final : public Posterior {
 public:
  InducingPosterior(const Run& run, std::shared_ptr<const InducingFeatures> features,
                    ConstView moments);

  const Solution& solution() const { return solution_; }
  // The restricted log likelihood, but for its terms −½·Σ log(2π·noise).
  double partial_log_likelihood() const { return partial_log_likelihood_; }

 private:
  Batches batches(const Run& run, Index outputs) const override;
  void explain(const Run& run, const Query& query, Range range, View out) const override;

  std::shared_ptr<const InducingFeatures> features_;
  Triangle<double> precision_;  // the Cholesky factor of w's, given b
  Matrix overlap_;              // its inverse times the moments of φ with U·root
  InterceptPosterior intercept_;
  Solution solution_;
  double partial_log_likelihood_;
};

}  // namespace opkern
