// The Cholesky factor of one covariance matrix, A = gain·J + diag(noise), and what inference needs
// of it.
#pragma once

#include "solvers/direct.hpp"

namespace opkern {

// The derivatives of a log likelihood.
struct Gradient {
  Vector kernel;  // in the order of the kernel's parameters
  Vector noise;   // one per observation
};

class Factor {
 public:
  // Nothing if A is singular to working precision. An `earlier` factor is extended, in O(n²) per
  // new observation, if its matrix is a multiple of a leading block of A; its observations must be
  // the first of these.
  static std::optional<Factor> of(const Run& run, Observed observed, double gain, Vector noise,
                                  const Factor* earlier = nullptr);

  Index size() const { return observed_.size(); }
  double log_determinant() const;
  // Whether this matrix has the same ratios of noise to gain as the first rows of another.
  bool begins(double gain, const Vector& noise) const;

  // With A⁻¹ = Wᵀ·W: values = W·values, and values = Wᵀ·values. Columns are contiguous.
  void whiten(const Run& run, View values) const;
  void whiten_transposed(const Run& run, View values) const;
  void solve(const Run& run, View values) const {
    whiten(run, values);
    whiten_transposed(run, values);
  }

  // The gradient of Σ M ∘ A with M = ½(R·Rᵀ − A⁻¹) held fixed, by the parameters of `kernel`, which
  // stands for gain·J. It overwrites the factor.
  Gradient gradient(const Run& run, const Kernel& kernel, const Matrix& R) &&;

 private:
  Factor(Observed observed, double gain, Vector noise, CholeskyFactor<double> cholesky)
      : observed_(std::move(observed)),
        gain_(gain),
        noise_(std::move(noise)),
        cholesky_(std::move(cholesky)) {}

  std::optional<CholeskyFactor<double>> extended(const Run& run, const Shifted& family) const;

  Observed observed_;
  double gain_;
  Vector noise_;
  CholeskyFactor<double> cholesky_;
};

}  // namespace opkern
