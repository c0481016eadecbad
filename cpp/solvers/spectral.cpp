#include "solvers/spectral.hpp"

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "solvers/null_space.hpp"

namespace opkern {
namespace {

// C = M(R·V)·Vᵀ, where M solves each column with its own shift.
class Rotated final : public Inverse {
 public:
  Rotated(InversePtr of_scalar, const Matrix& basis)
      : of_scalar_(std::move(of_scalar)), basis_(basis) {}

  void solve(const Run& run, Matrix& values) const override {
    const Index T = basis_.rows();
    for (Index k = 0; k < values.cols(); ++k) {
      const View by_point(&values(0, k), values.rows() / T, T, T, 1);
      Matrix rotated = multiply(run, by_point, basis_);
      of_scalar_->solve(run, rotated);
      by_point.fill(0);
      multiply_add<double>(run, 1, rotated, ConstView(basis_).t(), by_point);
    }
  }

 private:
  InversePtr of_scalar_;
  const Matrix& basis_;
};

// V with Vᵀ·(signal + diag(noise))·V = I in which both parts are diagonal. It lacks the
// combinations that have neither.
Matrix common_basis(const Run& run, const Matrix& signal, const Vector& noise) {
  const Index T = noise.size();
  // Where the noise is sizeable for all outputs alike, whitening by it leaves one eigenproblem.
  const Eigen::ArrayXd ratio = signal.diagonal().array() / noise.array();
  if (ratio.maxCoeff() < std::min(1e8, 100 * (1 + ratio.minCoeff()))) {
    const Vector whiten = noise.array().rsqrt();
    const Eigensystem own = eigensystem(run, whiten.asDiagonal() * signal * whiten.asDiagonal());
    return whiten.asDiagonal() * own.vectors *
           Vector((1 + own.values.array().max(0.0)).rsqrt()).asDiagonal();
  }

  // Whitening by the sum stays accurate when the noise vanishes.
  Matrix total = signal;
  total.diagonal() += noise;
  Matrix whiten = inverse_root(run, total, null_share(T));
  if (whiten.cols() < T && whiten.cols() > 0) {
    // In the limit of vanishing noise, what B cannot reach is dropped in the noise's own metric.
    const Eigen::ArrayXd sizes = total.diagonal();
    Eigensystem unit = eigensystem(
        run, sizes.rsqrt().matrix().asDiagonal() * total * sizes.rsqrt().matrix().asDiagonal());
    const NullSpace null(run, unit.vectors.leftCols(T - whiten.cols()), noise.array() / sizes);
    Matrix scaled = sizes.sqrt().matrix().asDiagonal() * whiten;
    null.remove_from_solution(run, scaled);
    whiten = sizes.rsqrt().matrix().asDiagonal() * scaled;
  }
  const auto whitened = [&](const Matrix& A) {
    return multiply(run, ConstView(whiten).t(), multiply(run, A, whiten));
  };
  // Of the two parts, which add up to I, the smaller one has the accurate eigenvectors.
  const Matrix of_noise = whitened(noise.asDiagonal());
  const bool noise_is_smaller = of_noise.trace() < double(whiten.cols()) / 2;
  return multiply(run, whiten,
                  eigensystem(run, noise_is_smaller ? of_noise : whitened(signal)).vectors);
}

}  // namespace

std::unique_ptr<Spectral> Spectral::of(const Run& run, const Shifted& system) {
  const Observed& observed = system.observed;
  if (!observed.separable() || !observed.complete()) return nullptr;
  const Index n = observed.points()->size, T = observed.kernel()->outputs();
  const Eigen::Map<const RowMatrix> noise(system.noise.data(), n, T);
  const Vector by_row = noise.col(0) / median(noise.col(0));
  const Vector by_output = noise.row(0) / by_row[0];
  for (Index i = 0; i < n; ++i) {
    const auto expected = by_row[i] * by_output.transpose().array();
    if (((noise.row(i).array() - expected).abs() > 8 * kEpsilon * expected).any()) return nullptr;
  }

  const Matrix& B = observed.terms()[0].coupling;
  const double level = system.diagonal.sum() / double(n) / std::max(B.trace(), 1e-300);
  std::unique_ptr<Spectral> spectral(new Spectral(system));
  const Matrix& V = spectral->basis_ = common_basis(run, level * B, by_output);
  if (V.cols() == 0) return nullptr;

  const Matrix BV = multiply(run, B, V);
  std::vector<Shift> shifts;
  for (Index j = 0; j < V.cols(); ++j) {
    Shift shift{std::max(V.col(j).dot(BV.col(j)), 0.0), V.col(j).cwiseAbs2().dot(by_output)};
    // Combinations that differ by rounding alone share a factorisation.
    const auto close = [](double a, double b) { return std::abs(a - b) <= 8 * kEpsilon * b; };
    if (j > 0 && close(shift.gain, shifts.back().gain) && close(shift.noise, shifts.back().noise)) {
      shift = shifts.back();
    }
    shifts.push_back(shift);
  }
  const bool one_each = system.intercept.size() == T;
  spectral->scalar_.emplace(run, observed.scalar_factor(), by_row,
                            one_each ? Intercept::constant(n) : Intercept::none(n), shifts);
  return spectral;
}

InversePtr Spectral::inverse(const Run& run, InversePtr of_scalar) const {
  if (!of_scalar) return nullptr;
  const InversePtr rotated = std::make_shared<Rotated>(std::move(of_scalar), basis_);
  // An intercept for each output is the same in any basis; a shared one couples the shifts.
  return scalar_->intercept.size() > 0 ? rotated : constrained(run, rotated, system_);
}

}  // namespace opkern
