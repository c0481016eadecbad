#include "kernels/profile.hpp"

#include "kernels/points.hpp"
#include "kernels/profile_formulas.hpp"
#include "linalg/simd.hpp"

namespace opkern {
namespace {

using simd::kLanes;
using simd::Pack;

struct PackMath {
  static Pack exp(Pack x, double rate) { return simd::exp2(x * (rate * simd::kLog2E)); }
  static Pack sqrt(Pack x) { return simd::sqrt(x); }
  static Pack log1p(Pack x) { return simd::log1p(x); }
  static Pack min(Pack x, double bound) { return simd::min(x, bound); }
};

template <int Count, class Formula>
__attribute__((flatten)) void evaluate_tile(const Formula formula, const ConstView r2,
                                            const std::array<View, Count> phi) {
  // A formula is one long chain of dependent steps; several side by side keep the processor busy.
  // A square root has a slow unit of its own, so it runs a row ahead of the rest, into phi[0].
  constexpr bool kAhead = requires { formula.template argument<PackMath>(Pack{}); };
  constexpr int kSideBySide = Count == 1 && !kAhead ? 4 : 2;
  const auto prepare = [&](Index i, Index j, Index count) {
    if constexpr (kAhead) {
      if (i == r2.rows) return;
      simd::store(phi[0].at(i, 0) + j,
                  formula.template argument<PackMath>(simd::load(r2.at(i, 0) + j, count)), count);
    }
  };
  for (Index j = 0; j < r2.cols; j += kLanes) prepare(0, j, r2.cols - j);
  for (Index i = 0; i < r2.rows; ++i) {
    const double* in = kAhead ? phi[0].at(i, 0) : r2.at(i, 0);
    Index j = 0;
    for (; j + kSideBySide * kLanes <= r2.cols; j += kSideBySide * kLanes) {
      Pack values[kSideBySide][Count];
#pragma GCC unroll 4
      for (int k = 0; k < kSideBySide; ++k) {
        formula.template evaluate<PackMath>(simd::load(in + j + k * kLanes), values[k]);
      }
#pragma GCC unroll 4
      for (int k = 0; k < kSideBySide; ++k) prepare(i + 1, j + k * kLanes, kLanes);
#pragma GCC unroll 10
      for (int e = 0; e < kSideBySide * Count; ++e) {
        const int k = e / Count, n = e % Count;
        simd::store(phi[n].at(i, 0) + j + k * kLanes, values[k][n]);
      }
    }
    for (; j < r2.cols; j += kLanes) {
      Pack values[Count];
      formula.template evaluate<PackMath>(simd::load(in + j, r2.cols - j), values);
      prepare(i + 1, j, r2.cols - j);
      for (int n = 0; n < Count; ++n) simd::store(phi[n].at(i, 0) + j, values[n], r2.cols - j);
    }
  }
}

}  // namespace

Profile::Profile(Family family, double shape) : family_(family), shape_(shape) {
  if (family == Family::kMatern) {
    expect(shape == 0.5 || shape == 1.5 || shape == 2.5 || shape == 3.5,
           "nu must be 0.5, 1.5, 2.5 or 3.5.");
  } else if (family == Family::kRationalQuadratic) {
    expect(shape > 0 && shape < kInfinity, "shape must be positive and finite.");
  }
}

template <int Count>
void Profile::evaluate(ConstView r2, const std::array<View, Count>& phi) const {
  const auto with = [&](auto formula) { evaluate_tile<Count>(formula, r2, phi); };
  if (family_ == Family::kGaussian) return with(formulas::Gaussian{});
  if (family_ == Family::kRationalQuadratic) {
    if (shape_ == 1) return with(formulas::RationalQuadratic<true>{1});
    return with(formulas::RationalQuadratic<false>{shape_});
  }
  if (shape_ == 0.5) return with(formulas::Matern<0>{});
  if (shape_ == 1.5) return with(formulas::Matern<1>{});
  return shape_ == 2.5 ? with(formulas::Matern<2>{}) : with(formulas::Matern<3>{});
}

template void Profile::evaluate<1>(ConstView, const std::array<View, 1>&) const;
template void Profile::evaluate<2>(ConstView, const std::array<View, 2>&) const;
template void Profile::evaluate<3>(ConstView, const std::array<View, 3>&) const;
template void Profile::evaluate<5>(ConstView, const std::array<View, 5>&) const;

void Profile::shape_slope(int n, ConstView r2, View out) const {
  const formulas::RationalQuadratic<false> formula{shape_};
  for (Index i = 0; i < r2.rows; ++i) {
    for (Index j = 0; j < r2.cols; j += kLanes) {
      const Pack slope = formula.shape_slope<PackMath>(n, simd::load(r2.at(i, j), r2.cols - j));
      simd::store(out.at(i, j), slope, r2.cols - j);
    }
  }
}

}  // namespace opkern
