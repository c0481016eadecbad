#include "inference/shifted.hpp"

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

Vector shared_noise(const Components& components) {
  return components.groups[0].noise / components.groups[0].noise[0];
}

// With Λ diagonal and G = S^(−½)·Q, every inverse is G·diag(1/(gain·λ + noise))·Gᵀ.
class SharedEigensystem final : public ComponentInverses {
 public:
  SharedEigensystem(const Run& run, const Components& components) : scalar_(components.scalar) {
    const Index n = scalar_.size(), J = components.basis.cols();
    const Vector shared = shared_noise(components);
    const Eigen::ArrayXd whiten = shared.array().rsqrt();
    Matrix k(n, n);
    gram(run, *scalar_.kernel(), *scalar_.points(), *scalar_.points(), View(k).t());
    for (Index i = 0; i < n; ++i) k.col(i).array() *= whiten * whiten[i];
    Eigensystem eigen = eigensystem(run, std::move(k));
    values_ = eigen.values.cwiseMax(0);
    vectors_ = std::move(eigen.vectors);
    vectors_.array().colwise() *= whiten;
    gains_ = components.gains();
    inverted_.resize(n, J);
    for (const Group& group : components.groups) {
      const Eigen::ArrayXd shifted = group.gain * values_.array() + group.noise[0];
      singular_ |= !(shifted[0] > 8 * kEpsilon * shifted[n - 1]);
      for (const Index j : group.members) inverted_.col(j) = 1 / shifted;
    }
    log_determinant_ = double(J) * shared.array().log().sum() - inverted_.array().log().sum();
  }

  bool singular() const override { return singular_; }
  double log_determinant() const override { return log_determinant_; }

  Matrix solve(const Run& run, const Vector& values) const override {
    const Vector spectrum = multiply(run, ConstView(vectors_).t(), values);
    return multiply(run, vectors_, Matrix(spectrum.asDiagonal() * inverted_));
  }

  Matrix solve_each(const Run& run, const Matrix& values) const override {
    const Matrix spectrum = multiply(run, ConstView(vectors_).t(), values).cwiseProduct(inverted_);
    return multiply(run, vectors_, spectrum);
  }

  Matrix explain(const Run& run, ConstView k, Index width) const override {
    const Matrix z = multiply(run, ConstView(vectors_).t(), k);
    if (width == 1) return multiply(run, ConstView(Matrix(z.cwiseAbs2())).t(), inverted_);
    Matrix found = Matrix::Zero(k.cols * width, inverted_.cols());
    run.parallel_for(k.cols, double(found.size()) * double(k.rows), [&](Index task) {
      const Index a = k.cols - 1 - task, count = a % width + 1;
      const Matrix pairs = z.col(a).asDiagonal() * z.middleCols(a + 1 - count, count);
      multiply_add<double>(1, ConstView(pairs).t(), inverted_,
                           View(found).row_block({a * width, count}));
    });
    return found;
  }

  Slopes determinant_gradient(const Run& run) && override {
    Slopes slopes;
    slopes.gains = -0.5 * multiply(run, ConstView(inverted_).t(), values_);
    slopes.noise = -0.5 * multiply(run, Matrix(vectors_.cwiseAbs2()), inverted_);
    vectors_ = vectors_ * multiply(run, inverted_, gains_).col(0).cwiseSqrt().asDiagonal();
    const ConstView root(vectors_);  // of Σ_j gain_j·A_j⁻¹
    const Points& points = *scalar_.points();
    slopes.kernel =
        gram_gradient(run, *scalar_.kernel(), points, points, true, [&](Range x, Range z, View w) {
          blas::gemm<double>(-0.5, root.row_block(x), root.row_block(z).t(), 0, w);
        });
    return slopes;
  }

 private:
  Observed scalar_;
  Vector values_, gains_;
  Matrix vectors_, inverted_;  // G, and 1/(gain_j·λ_i + noise_j)
  double log_determinant_;
  bool singular_ = false;
};

// A banded factor costs less to repeat than to store.
class SharedBand final : public ComponentInverses {
 public:
  SharedBand(const Run& run, const Components& components)
      : components_(components),
        whiten_(shared_noise(components).array().rsqrt()),
        reduction_(reduce_to_band(run, {run,
                                        components.scalar,
                                        shared_noise(components),
                                        Intercept::none(whiten_.size()),
                                        {Shift{}}})) {
    Vector logarithms(components.basis.cols());
    for_each_group(run, 0, [&](const Group& group) {
      Matrix nothing(whiten_.size(), 0);
      const auto factor = solve_shifted(reduction_.band(), group.gain, group.noise[0], nothing);
      logarithms(group.members).setConstant(factor ? factor->row(0).array().log().sum() : NAN);
    });
    log_determinant_ =
        2 * (logarithms.sum() - double(logarithms.size()) * whiten_.array().log().sum());
  }

  bool singular() const override { return std::isnan(log_determinant_); }
  double log_determinant() const override { return log_determinant_; }

  // An eigensystem takes as long as 14·n³ operations, and a banded half solve as 6·n·width.
  double patience() const override {
    const auto n = double(whiten_.size());
    return 14 * n * n / (6 * double(reduction_.band().rows() * std::ssize(components_.groups)));
  }

  Matrix solve(const Run& run, const Vector& values) const override {
    return from_banded(run, banded(run, values).replicate(1, components_.basis.cols()));
  }

  Matrix solve_each(const Run& run, const Matrix& values) const override {
    return from_banded(run, banded(run, values));
  }

  Matrix explain(const Run& run, ConstView k, Index width) const override {
    const Matrix z = banded(run, k);
    Matrix found = Matrix::Zero(k.cols * width, components_.basis.cols());
    for_each_group(run, k.cols, [&](const Group& group) {
      Matrix own = z;
      solve_shifted(reduction_.band(), group.gain, group.noise[0], own, /*lower_only=*/true);
      group.set_products(run, own, own, width, found);
    });
    return found;
  }

  Slopes determinant_gradient(const Run& run) && override {
    return SharedEigensystem(run, components_).determinant_gradient(run);
  }

 private:
  template <class Visit>
  void for_each_group(const Run& run, Index columns, Visit visit) const {
    const Matrix& band = reduction_.band();
    const Index count = std::ssize(components_.groups);
    run.parallel_for(count, 10.0 * double(count * band.size()) * double(band.rows() + columns),
                     [&](Index g) { visit(components_.groups[g]); });
  }

  // Qᵀ·S^(−½)·values.
  Matrix banded(const Run& run, ConstView values) const {
    Matrix found(values.rows, values.cols);
    for (Index c = 0; c < values.cols; ++c) found.col(c) = values.col(c) * whiten_.array();
    reduction_.to_band(run, found);
    return found;
  }

  // Solves column j with component j's band, and takes it back.
  Matrix from_banded(const Run& run, Matrix values) const {
    for_each_group(run, 1, [&](const Group& group) {
      for (const Index j : group.members)
        solve_shifted(reduction_.band(), group.gain, group.noise[0],
                      View(values).col_block({j, 1}));
    });
    reduction_.from_band(run, values);
    return whiten_.asDiagonal() * values;
  }

  Components components_;
  Vector whiten_;
  BandReduction reduction_;
  double log_determinant_;
};

}  // namespace

std::unique_ptr<ComponentInverses> shared_eigensystem(const Run& run,
                                                      const Components& components) {
  return std::make_unique<SharedEigensystem>(run, components);
}

std::unique_ptr<ComponentInverses> shared_band(const Run& run, const Components& components) {
  return std::make_unique<SharedBand>(run, components);
}

}  // namespace opkern
