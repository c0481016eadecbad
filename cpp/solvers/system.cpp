#include "solvers/system.hpp"

#include <Eigen/LU>

#include "linalg/multiply.hpp"

namespace opkern {
namespace {

class Constrained final : public Inverse {
 public:
  Constrained(const Run& run, InversePtr inverse, const Intercept& intercept, Index columns)
      : inverse_(std::move(inverse)), intercept_(intercept), per_column_(columns > 1) {
    solved_ = intercept.dense().replicate(1, columns);
    inverse_->solve(run, solved_);
    const Matrix inner = intercept.transposed_times(run, solved_);
    if (per_column_ || intercept.size() == 1) {
      for (Index k = 0; k < columns; ++k) solved_.col(k) *= inner(0, k) != 0 ? 1 / inner(0, k) : 0;
      return;
    }
    // A preconditioner in float32 is not exactly symmetric, and the constraint must hold exactly.
    const Vector scale = inner.diagonal().cwiseAbs().cwiseMax(1e-300).cwiseSqrt().cwiseInverse();
    const Matrix unit = scale.asDiagonal() * inner * scale.asDiagonal();
    const Matrix inverted = unit.partialPivLu().inverse();
    inner_inverse_ = scale.asDiagonal() * inverted * scale.asDiagonal();
  }

  void solve(const Run& run, Matrix& values) const override {
    inverse_->solve(run, values);
    Matrix excess = intercept_.transposed_times(run, values);
    if (per_column_) {
      values -= solved_ * excess.row(0).asDiagonal();
      return;
    }
    if (inner_inverse_.size() > 0) excess = multiply(run, inner_inverse_, excess);
    multiply_add<double>(run, -1, solved_, excess, values);
  }

 private:
  InversePtr inverse_;
  Intercept intercept_;
  bool per_column_;
  Matrix solved_, inner_inverse_;  // M·U and (Uᵀ·M·U)⁻¹; a single number is folded into the first
};

}  // namespace

Shifted::Shifted(const Run& run, Observed observed_, Vector noise_, Intercept intercept_,
                 const std::vector<Shift>& of_column)
    : observed(std::move(observed_)),
      diagonal(observed.diagonal(run)),
      noise(std::move(noise_)),
      intercept(std::move(intercept_)) {
  expect(diagonal.allFinite(), "the kernel overflows on these inputs; rescale X or the kernel.");
  for (Index k = 0; k < std::ssize(of_column); ++k) {
    const Index s = std::ranges::find(shifts, of_column[k]) - shifts.begin();
    if (s == std::ssize(shifts)) {
      shifts.push_back(of_column[k]);
      columns_of.emplace_back();
    }
    columns_of[s].push_back(k);
  }
  if (intercept.size() > 0) intercept.weigh(run, (noise.minCoeff() / noise.array()).max(1e-300));
}

Index Shifted::columns() const {
  Index count = 0;
  for (const auto& columns : columns_of) count += std::ssize(columns);
  return count;
}

double Shifted::strongest() const {
  double ratio = 0;
  for (const Shift& shift : shifts) ratio = std::max(ratio, shift.gain / shift.noise);
  return ratio;
}

double median(Vector values) {
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

Vector Shifted::typical_sizes(const Shift& shift) const {
  const Eigen::ArrayXd count = observed.output_totals(Vector::Ones(size())).max(1.0),
                       level = observed.output_totals(diagonal.cwiseAbs()) / count,
                       precision = observed.output_totals(noise.cwiseInverse()) / count;
  return noise.cwiseProduct(observed.for_each_output(shift.noise + shift.gain * level * precision));
}

std::pair<Vector, Vector> Shifted::of_columns(Index count) const {
  Vector gains = Vector::Constant(count, shifts[0].gain),
         noises = Vector::Constant(count, shifts[0].noise);
  for (std::size_t s = 1; s < shifts.size(); ++s) {
    gains(columns_of[s]).setConstant(shifts[s].gain);
    noises(columns_of[s]).setConstant(shifts[s].noise);
  }
  return {gains, noises};
}

void Shifted::for_each_shift(Matrix& values,
                             const std::function<void(Index, Matrix&)>& visit) const {
  if (shifts.size() == 1) return visit(0, values);
  for (Index s = 0; s < std::ssize(shifts); ++s) {
    const std::vector<Index>& columns = columns_of[s];
    Matrix own(values.rows(), std::ssize(columns));
    for (Index k = 0; k < own.cols(); ++k) own.col(k) = values.col(columns[k]);
    visit(s, own);
    for (Index k = 0; k < own.cols(); ++k) values.col(columns[k]) = own.col(k);
  }
}

InversePtr constrained(const Run& run, InversePtr inverse, const Intercept& intercept,
                       Index columns) {
  if (!inverse || intercept.size() == 0) return inverse;
  return std::make_shared<Constrained>(run, std::move(inverse), intercept, columns);
}

InversePtr constrained(const Run& run, InversePtr inverse, const Shifted& family) {
  return constrained(run, std::move(inverse), family.intercept,
                     family.shifts.size() == 1 ? 1 : family.columns());
}

}  // namespace opkern
