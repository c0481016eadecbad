// Preconditioners built on a pivoted Cholesky factor.
//
// A level θ is an eigenvalue of the matrix over the noise. A preconditioner "to level θ" holds the
// spectrum above θ, and leaves conjugate gradients a condition number of about 1 + θ.
#pragma once

#include <variant>

#include "solvers/pivoted_cholesky.hpp"
#include "solvers/system.hpp"

namespace opkern {

// What a preconditioner will cost, apart from its factor.
struct Expense {
  Flops setup = 0, application = 0;
  double numbers = 0;  // stored
};

// A way to precondition a family with a low-rank factor. It refers to the family.
class LowRank {
 public:
  virtual ~LowRank() = default;

  // The matrix to factor, its diagonal, and the whitening that brings that to at most 1.
  const Observed& observed() const { return observed_; }
  const Vector& diagonal() const { return diagonal_; }
  const Vector& whiten() const { return whiten_; }
  // The level of an eigenvalue of 1 of the whitened matrix, for the strongest of the gains.
  double top_gain() const { return gains_.maxCoeff(); }
  const Vector& gains() const { return gains_; }

  // The columns of the factor that each gain needs.
  std::vector<Index> ranks(const Decay& decay, double level, Index most) const;
  virtual Expense expense(const std::vector<Index>& ranks) const = 0;

  // `largest` estimates the whitened matrix's largest eigenvalue. The result keeps Uᵀ·c = 0.
  using Factor = std::variant<const PivotedCholesky<float>*, const PivotedCholesky<double>*>;
  virtual InversePtr build(const Run& run, Factor factor, double level, double largest) const = 0;

 protected:
  explicit LowRank(Observed observed) : observed_(std::move(observed)) {}

  // Sets the whitening for the given precisions, and returns the factor taken out of the matrix.
  double set_whitening(const Vector& precision);

  Observed observed_;
  Vector diagonal_, whiten_, gains_;
};

// Noise under this share of the diagonal is raised to it: a preconditioner need not be exact.
constexpr double kLeastNoise = 1e-12;

// Woodbury's identity for each shift, on leading columns of one factor.
std::unique_ptr<LowRank> woodbury(const Shifted& family);

// For k·B with gaps or uneven weights: the largest products of k's factor with B's eigenvectors.
std::unique_ptr<LowRank> kronecker_woodbury(const Run& run, const Shifted& family);

// The factorisation of `fill`'s matrix plus a ridge, which is raised until rounding lets it pass.
// `work` is that of the assembly.
template <class T>
Triangle<T> factorize_with_ridge(const Run& run, Index size, double& ridge, Flops work,
                                 const typename Triangle<T>::Fill& fill);

}  // namespace opkern
