// The kernels of finite rank from which the others of that kind are built: x·z, and a constant.
#include "kernels/distance_tiles.hpp"
#include "kernels/families.hpp"
#include "kernels/sparse_products.hpp"
#include "linalg/symmetric.hpp"

namespace opkern::kernels {
namespace {

class Dot final : public Kernel {
 public:
  Dot() : Kernel(1, 0) {}

  void check(const Points& points) const override {
    expect(points.values || points.sparse, "a linear kernel needs coordinates.");
  }

  void block(Span x, Span z, View out) const override {
    if (x.points->sparse && !x.derivative && !z.derivative) {
      return sparse_products(x, z, Vector::Ones(1), out);
    }
    if (!x.linear_argument() || !z.linear_argument()) return out.fill(0);
    const ConstView left = x.rows(x.linear_argument());
    constexpr Index kWorthPacking = 12;  // columns, for the BLAS
    if (left.cols < kWorthPacking)
      return narrow_products(left, z.columns(z.linear_argument()), out);
    if (x.is(z) && left.cols >= 2 * kWideFrom) {
      blas::syrk<double>(1, left, 0, out);
      return mirror_lower(out);
    }
    blas::gemm<double>(1, left, z.rows(z.linear_argument()).t(), 0, out);
  }

  void own_blocks(Span x, View out) const override {
    const SparseRows* sparse = x.points->sparse.get();
    for (Index i = x.range.begin; i < x.range.end(); ++i) {
      const ConstView row = sparse ? ConstView(sparse->value.data() + sparse->start[i], 1,
                                               sparse->start[i + 1] - sparse->start[i], 0, 1)
                                   : x.points->values.rows().row_block({i, 1});
      out(i - x.range.begin, 0) = row.row(0).square().sum();
    }
  }

  void backward(Span, Span, ConstView, double*) const override {}

  Index feature_count(const Points& points) const override { return points.width(); }

  void features(Span x, View out) const override {
    if (x.linear_argument()) return copy(x.rows(x.linear_argument()), out);
    out.fill(0);
    if (x.derivative) return;
    const SparseRows& rows = *x.points->sparse;
    for (Index i = 0; i < x.size(); ++i) {
      for (Index e = rows.start[x.range.begin + i]; e < rows.start[x.range.begin + i + 1]; ++e) {
        out(i, rows.column[e]) = rows.value[e];
      }
    }
  }

  double feature_entries(const Points& points) const override {
    return points.sparse
               ? double(points.sparse->value.size()) / double(std::max<Index>(points.size, 1))
               : double(points.width());
  }

  void apply_features(Span x, double scale, bool transposed, Flow flow) const override {
    if (x.linear_argument()) {
      const ConstView phi = x.rows(x.linear_argument());
      multiply_add<double>(scale, transposed ? phi.t() : phi, flow.in, flow.out);
    } else if (!x.derivative) {
      sparse_multiply_add(x, scale, transposed, flow.in, flow.out);
    }
  }
};

class Constant final : public Kernel {
 public:
  explicit Constant(double value) : Kernel(1, 1), value_(value) {}

  void check(const Points&) const override {}

  void block(Span x, Span z, View out) const override {
    out.fill(x.derivative || z.derivative ? 0 : value_);
  }

  void backward(Span, Span, ConstView weights, double* gradient) const override {
    for (Index i = 0; i < weights.rows; ++i) gradient[0] += weights.row(i).sum();
  }

  Index feature_count(const Points&) const override { return 1; }
  void features(Span x, View out) const override { out.fill(x.derivative ? 0 : std::sqrt(value_)); }

 private:
  double value_;
};

}  // namespace

KernelPtr dot() { return std::make_shared<Dot>(); }
KernelPtr constant(double value) { return std::make_shared<Constant>(value); }

}  // namespace opkern::kernels
