// r² = (k(x, x) − 2·k(x, z) + k(z, z))/ℓ²: the squared distance in a scalar kernel's feature space.
#include "kernels/families.hpp"

namespace opkern::kernels {
namespace {

class InducedDistance final : public Kernel {
 public:
  InducedDistance(KernelPtr base, double length_scale)
      : Kernel(1, 1, {base}), base_(std::move(base)), scale_(length_scale) {
    expect(base_->outputs() == 1, "the base of GaussianOf must be a scalar kernel.");
    large_tiles_ = true;
  }

  void check(const Points& points) const override { base_->check(points); }

  void block(Span x, Span z, View out) const override {
    const Eigen::ArrayXd left = own_term(x, z), right = own_term(z, x);
    const double floor = x.derivative || z.derivative ? -kInfinity : 0;
    base_->block(x, z, out);
    for (Index i = 0; i < x.size(); ++i) {
      out.row(i) = ((left[i] + right - 2 * out.row(i)) * (1 / (scale_ * scale_))).max(floor);
    }
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Scratch plane(x.size(), z.size());
    block(x, z, plane);
    gradient[0] -= 2 / scale_ * inner_product(weights, plane);
    if (base_->parameters() == 0) return;
    for (Index i = 0; i < x.size(); ++i) plane.row(i) = weights.row(i) * (-2 / (scale_ * scale_));
    base_->backward(x, z, plane, gradient + 1);
    const auto through_own_terms = [&](Span span, ConstView lines) {
      const Scratch weight(1, 1);
      for (Index i = 0; i < span.size(); ++i) {
        weight(0, 0) = 0;
        for (Index j = 0; j < lines.cols; ++j) weight(0, 0) -= lines(i, j) / 2;
        base_->backward(span.slice({i, 1}), span.slice({i, 1}), weight, gradient + 1);
      }
    };
    through_own_terms(x, plane);
    through_own_terms(z, plane.t());
  }

 private:
  // k(x, x), differentiated as the two arguments ask.
  Eigen::ArrayXd own_term(Span x, Span other) const {
    Eigen::ArrayXd term = Eigen::ArrayXd::Zero(x.size());
    if (other.derivative) return term;
    const View column(term.data(), x.size(), 1, 1, 1);
    x.derivative ? paired_blocks(*base_, x, x.plain(), column) : base_->own_blocks(x, column);
    return x.derivative ? 2 * term : term;
  }

  KernelPtr base_;
  double scale_;
};

}  // namespace

KernelPtr induced_distance(KernelPtr base, double length_scale) {
  return std::make_shared<InducedDistance>(std::move(base), length_scale);
}

}  // namespace opkern::kernels
