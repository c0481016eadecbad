// K(x, z) = k(x, z)·B. Products and solvers reach the two factors through terms().
#include "kernels/families.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"

namespace opkern::kernels {
namespace {

class Separable final : public Kernel {
 public:
  Separable(KernelPtr base, const Matrix& B)
      : Kernel(B.rows(), B.size(), {base}), base_(std::move(base)), B_(B) {
    expect(base_->outputs() == 1, "the base of Separable must be a scalar kernel.");
    expect(B_.rows() == B_.cols(), "B must be square.");
  }

  void check(const Points& points) const override { base_->check(points); }

  void block(Span x, Span z, View out) const override {
    const Scratch plane(x.size(), z.size());
    base_->block(x, z, plane);
    kronecker(plane, B_, out);
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Index T = outputs();
    const Scratch plane(x.size(), z.size()), by_plane(x.size(), z.size());
    base_->block(x, z, plane);
    by_plane.fill(0);
    for (Index a = 0; a < weights.rows; ++a) {
      const Index i = a / T, p = a % T;
      for (Index q = 0; q < T; ++q) {
        const Eigen::Map<const Eigen::ArrayXd, 0, Eigen::InnerStride<>> entry(
            weights.at(a, q), z.size(), Eigen::InnerStride<>(T));
        by_plane.row(i) += B_(p, q) * entry;
        gradient[p * T + q] += (plane.row(i) * entry).sum();
      }
    }
    base_->backward(x, z, by_plane, gradient + B_.size());
  }

  Index feature_count(const Points& points) const override {
    const Index count = base_->feature_count(points);
    return count == kNoFeatures ? count : count * outputs();
  }

  void features(Span x, View out) const override {
    const Scratch plane(x.size(), out.cols / outputs());
    base_->features(x, plane);
    kronecker(plane, root(), out);
  }

  // (φ ⊗ R)·vec(W) = vec(φ·W·Rᵀ), and its transpose takes vec(C) to vec(φᵀ·C·R).
  void apply_features(Span x, double scale, bool transposed, Flow flow) const override {
    const Index T = outputs();
    const Scratch in(flow.in.rows / T, T), out(flow.out.rows / T, T), mixed(x.size(), T);
    for (Index k = 0; k < flow.in.cols; ++k) {
      for (Index a = 0; a < flow.in.rows; ++a) in(a / T, a % T) = flow.in(a, k);
      out.fill(0);
      mixed.fill(0);
      if (transposed) {
        multiply_add<double>(1, in, root(), mixed);
        base_->apply_features(x, scale, true, {mixed, out});
      } else {
        base_->apply_features(x, scale, false, {in, mixed});
        multiply_add<double>(1, mixed, ConstView(root()).t(), out);
      }
      for (Index a = 0; a < flow.out.rows; ++a) flow.out(a, k) += out(a / T, a % T);
    }
  }

  double feature_entries(const Points& points) const override {
    return base_->feature_entries(points) + double(outputs());
  }

 private:
  // R, with R·Rᵀ = B.
  const RowMatrix& root() const {
    std::call_once(rooted_, [&] {
      // With W·Wᵀ = B⁺, B·W is a root of B.
      const Matrix inverse = inverse_root(Run(1, kInfinity), B_, null_share(outputs()));
      root_.setZero(outputs(), outputs());
      blas::gemm<double>(1, B_, inverse, 0, View(root_).col_block({0, inverse.cols()}));
    });
    return root_;
  }

  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    return {{base_, points, B_.transpose()}};  // the same matrix, in the order that copies fastest
  }

  // Small sizes are fixed at compile time, so that the loop over points is the one vectorised.
  template <int Fixed>
  static void kronecker_rows(ConstView plane, const RowMatrix& factor, View out) {
    const Index T = Fixed ? Fixed : factor.rows();
    for (Index a = 0; a < out.rows; ++a) {
      const double* __restrict values = plane.at(a / T, 0);
      const double* __restrict row = &factor(a % T, 0);
      double* __restrict line = out.at(a, 0);
      for (Index j = 0; j < plane.cols; ++j) {
        for (Index q = 0; q < T; ++q) line[j * T + q] = values[j] * row[q];
      }
    }
  }

  static void kronecker(ConstView plane, const RowMatrix& factor, View out) {
    switch (factor.rows()) {
      case 1:
        return kronecker_rows<1>(plane, factor, out);
      case 2:
        return kronecker_rows<2>(plane, factor, out);
      case 3:
        return kronecker_rows<3>(plane, factor, out);
      default:
        return kronecker_rows<0>(plane, factor, out);
    }
  }

  KernelPtr base_;
  RowMatrix B_;
  mutable std::once_flag rooted_;
  mutable RowMatrix root_;
};

}  // namespace

KernelPtr separable(KernelPtr base, Matrix B) {
  return std::make_shared<Separable>(std::move(base), B);
}

}  // namespace opkern::kernels
