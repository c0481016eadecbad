#include "solvers/direct.hpp"

#include <numeric>

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "linalg/shifted_bands.hpp"
#include "linalg/symmetric.hpp"
#include "solvers/null_space.hpp"

namespace opkern {
namespace {

// tile = gain·diag(scale)·J·diag(scale), on the given rows and columns.
template <class T>
void scaled_block(const Observed& observed, double gain, const Vector& scale, Range rows,
                  Range cols, ViewOf<T> tile) {
  const auto rescale = [&](View exact) {
    observed.block(rows, observed, cols, exact);
    const auto left = scale.segment(rows.begin, rows.size).array();
    for (Index j = 0; j < cols.size; ++j) {
      tile.col(j) = (exact.col(j) * left * (gain * scale[cols.begin + j])).template cast<T>();
    }
  };
  if constexpr (std::is_same_v<T, double>) {
    rescale(tile);
  } else {
    rescale(Scratch(cols.size, rows.size).t());
  }
}

// The lower triangle of that matrix.
void scaled_lower(const Run& run, const Observed& observed, double gain, const Vector& scale,
                  View out) {
  const Partition strips{out.cols, 256};
  run.parallel_for(
      strips.count(), observed.assembly_work(double(out.rows * out.cols) / 2), [&](Index j) {
        const Range rows{strips[j].begin, out.rows - strips[j].begin};
        scaled_block(observed, gain, scale, rows, strips[j], out.block(rows, strips[j]));
      });
}

template <class T>
class CholeskyInverse final : public Inverse {
 public:
  // Null if a matrix is singular.
  static InversePtr of(const Run& run, const Shifted& family,
                       const std::vector<std::vector<Index>>& groups) {
    const auto inverse = std::make_shared<CholeskyInverse>(family);
    for (const std::vector<Index>& group : groups) {
      const Shift &first = family.shifts[group.front()], &last = family.shifts[group.back()];
      const auto mean = [](double a, double b) { return a == b ? a : std::sqrt(a) * std::sqrt(b); };
      const Shift middle{mean(first.gain, last.gain), mean(first.noise, last.noise)};
      auto factor = CholeskyFactor<T>::of(run, family, middle);
      if (!factor) return nullptr;
      Shared& shared = inverse->shared_.emplace_back(Shared{std::move(*factor), {}, {}});
      for (const Index s : group) {
        const Shift& shift = family.shifts[s];
        for (const Index k : family.columns_of[s]) {
          shared.columns.push_back(k);
          shared.scales.push_back(
              group.size() == 1 ? 1 : mean(middle.gain / shift.gain, middle.noise / shift.noise));
        }
      }
    }
    return constrained(run, inverse, family);
  }

  explicit CholeskyInverse(const Shifted& family) : one_shift_(family.shifts.size() == 1) {}

  void solve(const Run& run, Matrix& values) const override {
    if (one_shift_) return shared_[0].factor.solve(run, values);
    for (const auto& [factor, columns, scales] : shared_) {
      Matrix own(values.rows(), std::ssize(columns));
      for (Index k = 0; k < own.cols(); ++k) own.col(k) = values.col(columns[k]);
      factor.solve(run, own);
      for (Index k = 0; k < own.cols(); ++k) values.col(columns[k]) = scales[k] * own.col(k);
    }
  }

 private:
  struct Shared {
    CholeskyFactor<T> factor;
    std::vector<Index> columns;
    std::vector<double> scales;  // which centre each column's eigenvalues on 1
  };
  bool one_shift_;
  std::vector<Shared> shared_;
};

class BandInverse final : public Inverse {
 public:
  BandInverse(const Run& run, const Shifted& family)
      : whiten_(family.noise.array().rsqrt()), reduction_(reduce_to_band(run, family)) {
    std::tie(gains_, noises_) = family.of_columns(family.columns());
  }

  // If any shift is singular, the one with the least noise for its gain is.
  bool definite(const Run& run) const {
    Index k;
    gains_.cwiseQuotient(noises_).maxCoeff(&k);
    Vector trial = Vector::Zero(reduction_.size());
    return solve_shifted_bands(run, reduction_.band(), gains_.segment(k, 1), noises_.segment(k, 1),
                               trial);
  }

  void solve(const Run& run, Matrix& values) const override {
    values = whiten_.asDiagonal() * values;
    reduction_.to_band(run, values);
    solve_shifted_bands(run, reduction_.band(), gains_, noises_, values);
    reduction_.from_band(run, values);
    values = whiten_.asDiagonal() * values;
  }

 private:
  Vector whiten_;
  Vector gains_, noises_;  // of each column
  BandReduction reduction_;
};

// With E the whitening and P the projection off E·U, one eigensystem of P·E·J·E·P serves all
// shifts. A lone shift is folded into that matrix: where outputs differ in their noise, E·S·E is no
// multiple of I.
class PseudoInverse final : public Inverse {
 public:
  PseudoInverse(const Run& run, const Shifted& family) : family_(family) {
    const Index n = family.size();
    folded_ = family.shifts.size() == 1;
    const Shift shift = folded_ ? family.shifts[0] : Shift{1, 0};
    whiten_ = (folded_ ? family.typical_sizes(shift) : family.noise).array().rsqrt();
    Matrix a = Matrix::Zero(n, n);
    scaled_lower(run, family.observed, shift.gain, whiten_, a);
    a.diagonal() += shift.noise * family.noise.cwiseProduct(whiten_.cwiseAbs2());
    mirror_lower(View(a));
    const Matrix U = whiten_.asDiagonal() * family.intercept.dense();
    const Matrix Q =
        multiply(run, U, inverse_root(run, multiply(run, ConstView(U).t(), U), kEpsilon));
    // The projection's own rounding is relative to the matrix before it.
    double top = a.diagonal().maxCoeff();
    for (int side = 0; side < 2; ++side) {
      const Matrix along = multiply(run, ConstView(Q).t(), a);
      top = std::max(top, along.size() > 0 ? along.rowwise().norm().maxCoeff() : 0);
      multiply_add<double>(run, -1, Q, along, a);
      a.transposeInPlace();
    }
    // U's directions are now null too; a value of their own keeps them apart from the matrix's.
    multiply_add<double>(run, top, Q, ConstView(Q).t(), a);
    eigen_ = eigensystem(run, std::move(a));
    rounding_ = null_share(n) * std::max(top, eigen_.values[n - 1]);
    complement_ = Q;
    if (family.observed.kernel()->outputs() == 1) return;  // the whitening is then the noise's own
    null_.emplace(run, eigen_.vectors.leftCols((eigen_.values.array() <= rounding_).count()),
                  shift.noise * family.noise.array() * whiten_.array().square());
  }

  void solve(const Run& run, Matrix& values) const override {
    const auto project = [&](Matrix& v) {
      multiply_add<double>(run, -1, complement_, multiply(run, ConstView(complement_).t(), v), v);
    };
    values = whiten_.asDiagonal() * values;
    if (null_) null_->remove_from_data(run, values);
    project(values);
    Matrix spectrum = multiply(run, ConstView(eigen_.vectors).t(), values);
    family_.for_each_shift(spectrum, [&](Index s, Matrix& own) {
      const Shift shift = folded_ ? Shift{1, 0} : family_.shifts[s];
      const Eigen::ArrayXd shifted = shift.gain * eigen_.values.array() + shift.noise;
      own = Vector((shifted > shift.gain * rounding_).select(shifted.inverse(), 0)).asDiagonal() *
            own;
    });
    values = multiply(run, eigen_.vectors, spectrum);
    project(values);
    values = whiten_.asDiagonal() * values;
  }

 private:
  const Shifted& family_;
  bool folded_;
  Vector whiten_;
  Matrix complement_;  // an orthonormal basis of E·U
  Eigensystem eigen_;
  double rounding_;
  std::optional<NullSpace> null_;
};

}  // namespace

template <class T>
std::optional<CholeskyFactor<T>> CholeskyFactor<T>::of(const Run& run, const Shifted& family,
                                                       const Shift& shift) {
  const Vector diagonal = family.diagonal_of(shift);
  if (!(diagonal.array() > 0).all()) return {};
  CholeskyFactor result{diagonal.array().rsqrt(), Triangle<T>(family.size())};
  const Flops work = family.observed.assembly_work(std::pow(double(family.size()), 2) / 2);
  result.factor.assemble(run, work, [&](Range rows, Range cols, ViewOf<T> tile) {
    if (rows.begin != cols.begin)
      return scaled_block(family.observed, shift.gain, result.scale, rows, cols, tile);
    // The factorisation reads only the lower half of a tile on the diagonal.
    const Partition strips{
        cols.size,
        family.observed.kernel()->tile_points(*family.observed.points()) == 256 ? 32 : cols.size};
    for (Index s = 0; s < strips.count(); ++s) {
      const Range own = strips[s], below{own.begin, rows.size - own.begin};
      scaled_block(family.observed, shift.gain, result.scale,
                   {rows.begin + below.begin, below.size}, {cols.begin + own.begin, own.size},
                   tile.block(below, own));
    }
    for (Index a = 0; a < rows.size; ++a) tile(a, a) = 1;
  });
  if (!result.factor.factorize(run)) return {};
  const double rounding = 16 * std::numeric_limits<T>::epsilon();
  for (Index a = 0; a < family.size(); ++a) {
    if (!(std::pow(result.factor.diagonal(a), 2) > rounding)) return {};
  }
  return result;
}

template <class T>
void CholeskyFactor<T>::solve(const Run& run, Matrix& values) const {
  values = scale.asDiagonal() * values;
  in_precision<T>(values, [&](MatrixOf<T>& columns) { factor.solve(run, columns); });
  values = scale.asDiagonal() * values;
}

std::vector<std::vector<Index>> close_shifts(const Shifted& family, double spread) {
  const auto strength = [&](Index s) { return family.shifts[s].gain / family.shifts[s].noise; };
  std::vector<Index> order(family.shifts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, strength);
  std::vector<std::vector<Index>> groups;
  for (const Index s : order) {
    if (groups.empty() || !(strength(s) < spread * strength(groups.back()[0])))
      groups.emplace_back();
    groups.back().push_back(s);
  }
  return groups;
}

template <class T>
InversePtr shared_cholesky_inverse(const Run& run, const Shifted& family, double spread) {
  return CholeskyInverse<T>::of(run, family, close_shifts(family, spread));
}

template <class T>
InversePtr cholesky_inverse(const Run& run, const Shifted& family) {
  return shared_cholesky_inverse<T>(run, family, 1);
}

template InversePtr shared_cholesky_inverse<float>(const Run&, const Shifted&, double);
template InversePtr shared_cholesky_inverse<double>(const Run&, const Shifted&, double);
template struct CholeskyFactor<float>;
template struct CholeskyFactor<double>;
template InversePtr cholesky_inverse<float>(const Run&, const Shifted&);
template InversePtr cholesky_inverse<double>(const Run&, const Shifted&);

BandReduction reduce_to_band(const Run& run, const Shifted& family) {
  Buffer<double> a(family.size(), family.size());
  scaled_lower(run, family.observed, 1, family.noise.array().rsqrt(), a);
  return {run, std::move(a)};
}

InversePtr band_inverse(const Run& run, const Shifted& family) {
  const auto inverse = std::make_shared<BandInverse>(run, family);
  return inverse->definite(run) ? constrained(run, inverse, family) : nullptr;
}

InversePtr pseudo_inverse(const Run& run, const Shifted& family) {
  return std::make_shared<PseudoInverse>(run, family);
}

}  // namespace opkern
