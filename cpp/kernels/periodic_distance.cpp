// r² = 4·Σ_c sin²(π·(x_c − z_c)/period_c)/ℓ_c²: the squared distance between points that are
// wrapped round circles, to the cosine and sine of θ_c = 2π·x_c/period_c in columns 2c and 2c + 1.
#include <numbers>

#include "kernels/families.hpp"
#include "linalg/simd.hpp"

namespace opkern::kernels {
namespace {

using std::numbers::pi;

class PeriodicDistance final : public Kernel {
 public:
  PeriodicDistance(Vector period, const Vector& length_scale)
      : Kernel(1, 2 * period.size()),
        period_(std::move(period)),
        scale_(length_scale),
        chord_(euclidean_distance(length_scale.transpose().replicate(2, 1).reshaped())) {
    expect(period_.size() == scale_.size(),
           "period and length_scale must have one entry per column.");
  }

  void check(const Points& points) const override {
    expect(points.values.width() == period_.size() && points.parts.size() == 1 &&
               points.parts[0]->size == points.size &&
               points.parts[0]->values.width() == 2 * period_.size(),
           "a periodic kernel needs periodic points with one column per period.");
  }

  void block(Span x, Span z, View out) const override { chord_->block(x.part(0), z.part(0), out); }

  // A column adds (2 − 2·cos Δθ)/ℓ², whose slope by the period is −4π·sin Δθ·(x − z)/(period·ℓ)².
  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Index width = period_.size();
    Vector by_chord = Vector::Zero(2 * width);
    chord_->backward(x.part(0), z.part(0), weights, by_chord.data());
    const ConstView left = x.part(0).rows(), right = z.part(0).columns();
    for (Index c = 0; c < width; ++c) {
      gradient[width + c] += by_chord[2 * c] + by_chord[2 * c + 1];
      const double rate = 4 * pi / std::pow(period_[c] * scale_[c], 2);
      for (Index i = 0; i < x.size(); ++i) {
        const auto sine =
            left(i, 2 * c + 1) * right.col(2 * c) - left(i, 2 * c) * right.col(2 * c + 1);
        gradient[c] -= rate * (weights.row(i) * sine * (x.rows()(i, c) - z.columns().col(c))).sum();
      }
    }
  }

 private:
  Vector period_, scale_;
  KernelPtr chord_;
};

}  // namespace

KernelPtr periodic_distance(Vector period, Vector length_scale) {
  return std::make_shared<PeriodicDistance>(std::move(period), length_scale);
}

PointsPtr periodic_points(Table values, const Vector& period, Table tangent) {
  expect(period.size() == values.width(), "period must have one entry per column.");
  auto points = std::make_shared<Points>(*Points::dense(std::move(values), tangent));
  const ConstView x = points->values.rows();
  RowMatrix turns(x.rows, x.cols), wrapped(x.rows, 2 * x.cols),
      moved(tangent ? x.rows : 0, 2 * x.cols);
  for (Index i = 0; i < x.rows; ++i) {
    // The remainder is exact, so timestamps keep their phase.
    for (Index c = 0; c < x.cols; ++c) turns(i, c) = std::fmod(x(i, c), period[c]) / period[c];
  }
  for (Index e = 0; e < turns.size(); e += simd::kLanes) {
    const auto [cosine, sine] = simd::wave(simd::load(turns.data() + e, turns.size() - e));
    for (Index lane = 0; lane < std::min<Index>(simd::kLanes, turns.size() - e); ++lane) {
      wrapped.data()[2 * (e + lane)] = cosine[lane];
      wrapped.data()[2 * (e + lane) + 1] = sine[lane];
    }
  }
  for (Index i = 0; i < moved.rows(); ++i) {
    for (Index c = 0; c < x.cols; ++c) {
      const double speed = 2 * pi / period[c] * tangent.rows()(i, c);
      moved(i, 2 * c) = -speed * wrapped(i, 2 * c + 1);
      moved(i, 2 * c + 1) = speed * wrapped(i, 2 * c);
    }
  }
  points->parts.push_back(
      Points::dense(Table(std::move(wrapped)), tangent ? Table(std::move(moved)) : Table()));
  return points;
}

}  // namespace opkern::kernels
