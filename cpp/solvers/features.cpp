// With F = S^(−½)·(Φ less U's fit to it) and G = Fᵀ·F, a shift's weights are
// w = (gain·G + noise·I)⁻¹·Fᵀ·r, for a whitened r. The coefficients are (r − gain·F·w)/noise, or,
// with least norm, F·G⁺·w. F is never stored.
#include "solvers/features.hpp"

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "linalg/symmetric.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

class FeatureSpace final : public FeatureInverse {
 public:
  FeatureSpace(const Run& run, const Shifted& family, bool truncated)
      : family_(family),
        observed_(family.observed),
        intercept_(family.intercept),
        count_(observed_.kernel()->feature_count(*observed_.points())),
        unit_(family.noise.minCoeff()),
        precision_(unit_ / family.noise.array()),
        even_(precision_.minCoeff() == 1) {
    const Matrix& G = normal_ = normal_matrix(run);
    if (truncated) {
      keep_leading_directions(run);
      return;
    }
    const double rounding = kEpsilon * G.trace() * family.strongest() / unit_;
    least_norm = rounding > 1e-5;
    // Each correction multiplies the predictions' relative error by that.
    corrections_ = rounding < 1e-12 ? 0 : rounding < 1e-7 ? 1 : 2;
    if (least_norm) gram_root_ = inverse_root(run, G, null_share(family.size()));
    for (const Shift& shift : family.shifts) {
      Matrix shifted = shift.gain * G;
      // An idle feature with vanishing noise would magnify the others' rounding.
      const auto active = G.diagonal().array() > 0;
      shifted.diagonal().array() +=
          shift.noise * unit_ * active.cast<double>().max(least_norm ? 0.0 : 1.0);
      if (least_norm) {
        roots_.push_back(inverse_root(run, shifted, null_share(family.size())));
        singular |= roots_.back().cols() < active.count();
        continue;
      }
      factors_.emplace_back(count_).assemble(run, 0, [&](Range rows, Range cols, View tile) {
        copy(View(shifted).block(rows, cols), tile);
      });
      expect(factors_.back().factorize(run), "the kernel's features overflow; rescale X.");
    }
  }

  // U's fit comes off the values, and so need not come off the features.
  void solve(const Run& run, Matrix& values) const override {
    intercept_.remove_from(run, values);
    Matrix weights = weighted_moments(run, values);
    if (least_norm) return with_least_norm(run, std::move(weights), values);
    // Predictions use Φᵀ·c, where w's rounding shows over the noise, so it is refined to match w.
    Matrix w = Matrix::Zero(count_, values.cols());  // times the noise
    const auto [gains, noises] = family_.of_columns(values.cols());
    for (int step = 0; step <= corrections_; ++step) {
      if (step > 0) weights = weighted_moments(run, values) - w;
      family_.for_each_shift(weights, [&](Index s, Matrix& own) { factors_[s].solve(run, own); });
      w += weights * (unit_ * noises).asDiagonal();
      add_centred(run, -weights * gains.asDiagonal(), values);
    }
    for (Index k = 0; k < values.cols(); ++k)
      values.col(k).array() *= precision_.array() * (1 / (unit_ * noises[k]));
  }

 private:
  // Keeps what coefficients can carry: a direction's rounding error is ε·trace(J) over its
  // eigenvalue.
  void keep_leading_directions(const Run& run) {
    least_norm = singular = true;
    const Eigensystem G = eigensystem(run, normal_);
    const Index kept =
        (G.values.array() > 1000 * kEpsilon * precision_.dot(family_.diagonal)).count();
    const auto root = [&](const Shift& shift) -> Matrix {
      const Vector scales =
          (shift.gain * G.values.tail(kept).array() + shift.noise * unit_).rsqrt();
      return G.vectors.rightCols(kept) * scales.asDiagonal();
    };
    gram_root_ = root({1, 0});
    for (const Shift& shift : family_.shifts) roots_.push_back(root(shift));
  }

  void with_least_norm(const Run& run, Matrix weights, Matrix& values) const {
    family_.for_each_shift(
        weights, [&](Index s, Matrix& own) { own = multiply_by_square(run, roots_[s], own); });
    const auto squared_sizes = [&](const Matrix& w) -> Eigen::ArrayXd {  // of F·w
      return w.cwiseProduct(multiply(run, normal_, w)).colwise().sum();
    };
    values.setZero();
    Matrix missing = weights;  // from Φᵀ·c
    double error = 1;
    for (int step = 0; step < 3 && error > 1e-13; ++step) {
      add_centred(run, multiply_by_square(run, gram_root_, missing), values);
      missing = weights - weighted_moments(run, values);
      error = std::sqrt(
          std::max((squared_sizes(missing) / squared_sizes(weights).max(1e-300)).maxCoeff(), 0.0));
    }
    values = precision_.asDiagonal() * values;
    rounding_error = std::max(rounding_error, error);
  }

  // Φᵀ·values.
  Matrix moments(const Run& run, const Matrix& values) const {
    const Kernel& kernel = *observed_.kernel();
    return observed_.complete()
               ? feature_weights(run, kernel, *observed_.points(), values)
               : feature_weights(run, kernel, *observed_.points(), observed_.spread(values));
  }

  Matrix weighted_moments(const Run& run, const Matrix& values) const {
    return even_ ? moments(run, values) : moments(run, precision_.asDiagonal() * values);
  }

  // values += Φ·weights, and U's fit comes off the sum.
  void add_centred(const Run& run, const Matrix& weights, Matrix& values) const {
    if (!observed_.complete()) values = observed_.spread(values);
    add_features(run, *observed_.kernel(), *observed_.points(), weights, values);
    if (!observed_.complete()) values = observed_.select(values);
    // Rounding leaves a trace of U after the first pass, which large features would multiply.
    for (int pass = 0; pass < 2; ++pass) intercept_.remove_from(run, values);
  }

  // G, from panels of F's rows.
  Matrix normal_matrix(const Run& run) const {
    const Matrix along = moments(run, intercept_.weighted());
    const Matrix means =
        intercept_.size() > 0 ? intercept_.solve_normal(run, along.transpose()) : Matrix(0, count_);
    const RowMatrix levels = intercept_.levels(run, means);
    const Index T = observed_.kernel()->outputs();
    const Partition panels{family_.size(), std::clamp<Index>((1 << 15) / (count_ + 1), 256, 2048)};
    const Flops work = double(family_.size() * count_) * double(20 + count_);
    Matrix G = Matrix::Zero(count_, count_);
    parallel_sum<double>(run, panels.count(), work, G, [&](Index p, View sum) {
      const Range rows = panels[p];
      const Index first = observed_.point(rows.begin);
      const Span points(*observed_.points(), {first, observed_.point(rows.end() - 1) + 1 - first});
      const Scratch F(points.size() * T, count_);
      observed_.kernel()->features(points, F);
      for (Index a = rows.begin; a < rows.end(); ++a) {
        // The observed rows move up, over the others.
        const auto row = F.row(observed_.entry(a) - first * T);
        const double whiten = std::sqrt(precision_[a]);
        if (intercept_.size() > 0) {
          F.row(a - rows.begin) = (row - ConstView(levels).row(intercept_.row_of(a))) * whiten;
        } else {
          F.row(a - rows.begin) = row * whiten;
        }
      }
      blas::syrk<double>(1, F.row_block({0, rows.size}).t(), 1, sum);
    });
    mirror_lower(View(G));
    // All that is left of a feature that U explains, such as a constant, is rounding.
    for (Index j = 0; j < count_; ++j) {
      if (G(j, j) > std::pow(null_share(family_.size()), 2) * along.row(j).dot(means.col(j)))
        continue;
      G.row(j).setZero();
      G.col(j).setZero();
    }
    return G;
  }

  const Shifted& family_;
  const Observed& observed_;
  const Intercept& intercept_;  // weighted by the precisions
  Index count_;
  double unit_;  // of the noise
  Vector precision_;
  bool even_;
  int corrections_ = 0;
  std::vector<Triangle<double>> factors_;
  std::vector<Matrix> roots_;
  Matrix normal_, gram_root_;
};

}  // namespace

std::shared_ptr<const FeatureInverse> feature_inverse(const Run& run, const Shifted& family,
                                                      bool truncated) {
  return std::make_shared<FeatureSpace>(run, family, truncated);
}

}  // namespace opkern
