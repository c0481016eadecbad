// K(x, z)[p, q] = k(x_p, z_q), where each point has one image per output. The block Gram matrix is
// the scalar one of all the images, in the same order.
#include "kernels/families.hpp"

namespace opkern::kernels {
namespace {

class Stacked final : public Kernel {
 public:
  Stacked(KernelPtr base, Index outputs) : Kernel(outputs, 0, {base}), base_(std::move(base)) {
    expect(base_->outputs() == 1, "the base of a stacked kernel must be scalar.");
  }

  void check(const Points& points) const override {
    expect(points.parts.size() == 1 && points.parts[0]->size == points.size * outputs(),
           "a stacked kernel needs nested points with one row per output.");
    base_->check(*points.parts[0]);
  }

  void block(Span x, Span z, View out) const override { base_->block(x.part(0), z.part(0), out); }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    base_->backward(x.part(0), z.part(0), weights, gradient);
  }

  void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const override {
    base_->apply(x.part(0), z.part(0), scale, flow, mirror);
  }

  Index feature_count(const Points& points) const override {
    return base_->feature_count(*points.parts[0]);
  }

  void features(Span x, View out) const override { base_->features(x.part(0), out); }

  void apply_features(Span x, double scale, bool transposed, Flow flow) const override {
    base_->apply_features(x.part(0), scale, transposed, flow);
  }

 private:
  KernelPtr base_;
};

}  // namespace

KernelPtr stacked(KernelPtr base, Index outputs) {
  return std::make_shared<Stacked>(std::move(base), outputs);
}

}  // namespace opkern::kernels
