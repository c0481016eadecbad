#include "inference/partials.hpp"

#include "kernels/families.hpp"

namespace opkern {
namespace {

// A differentiated argument has d rows for each row of its table: row i·d + c is axis c at point i.
class Partials final : public Kernel {
 public:
  Partials(const Profile& profile, const Vector& length_scale, Index width)
      : Kernel(1, 0), profile_(profile), distance_(kernels::euclidean_distance(length_scale)) {
    large_tiles_ = true;
    inverse_ = length_scale.cwiseInverse().replicate(length_scale.size() == 1 ? width : 1, 1);
  }

  void check(const Points& points) const override { distance_->check(points); }

  // ∂k/∂x_c = φ′·(x_c − z_c)/ℓ_c².
  void block(Span x, Span z, View out) const override {
    if (z.derivative) return within_points(x, z, out);
    const Index d = inverse_.size(), first = x.range.begin / d;
    const Span own(*x.points, {first, ceil_div(x.range.end(), d) - first});
    const Scratch r2(own.size(), z.size()), slope(own.size(), z.size());
    distance_->block(own, z, r2);
    profile_.evaluate<2>(r2, {r2, slope});
    const ConstView left = own.rows(), right = z.columns();
    for (Index a = 0; a < x.size(); ++a) {
      const Index i = (x.range.begin + a) / d - first, c = (x.range.begin + a) % d;
      out.row(a) = slope.row(i) * ((left(i, c) - right.col(c)) * inverse_[c]) * inverse_[c];
    }
  }

  void backward(Span, Span, ConstView, double*) const override {}

 private:
  // Axes of one point are uncorrelated. No query relates those of two points.
  void within_points(Span x, Span z, View out) const {
    const Scratch r2(1, 1), slope(1, 1);
    r2.fill(0);
    profile_.evaluate<2>(r2, {r2, slope});
    out.fill(0);
    const Index begin = std::max(x.range.begin, z.range.begin);
    for (Index a = begin; a < std::min(x.range.end(), z.range.end()); ++a) {
      const double inverse = inverse_[a % inverse_.size()];
      out(a - x.range.begin, a - z.range.begin) = -slope(0, 0) * inverse * inverse;
    }
  }

  Profile profile_;
  KernelPtr distance_;
  Vector inverse_;
};

}  // namespace

Query gradient_query(const Profile& profile, const Vector& length_scale, const Matrix& B,
                     PointsPtr training, const Points& points, bool blocks) {
  const Index d = points.width();
  expect(points.values && d > 0, "a gradient needs dense points.");
  const auto axes = std::make_shared<Points>(points);
  axes->size *= d;
  const auto partials = std::make_shared<Partials>(profile, length_scale, d);
  return {kernels::separable(partials, B), std::move(training), axes, true, false, blocks ? d : 0};
}

}  // namespace opkern
