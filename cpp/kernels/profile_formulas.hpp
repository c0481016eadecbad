// Radial profiles φ. Each is written once, as a function of r² that gives φ and its first Count − 1
// derivatives by s = r²/2. V is a number or a SIMD pack, and Math has its elementary functions.
// A formula with an `argument` takes argument(r²) in place of r².
#pragma once

namespace opkern::formulas {

// φ = exp(−s).
struct Gaussian {
  template <class Math, int Count, class V>
  void evaluate(V r2, V (&phi)[Count]) const {
    phi[0] = Math::exp(r2, -0.5);
    for (int n = 1; n < Count; ++n) phi[n] = -phi[n - 1];
  }
};

// ν = K + ½. With u = √(2ν)·r and the reverse Bessel polynomials θ_m, φ = θ_K(u)·e⁻ᵘ/θ_K(0). A
// derivative lowers the index and multiplies by −2ν, and θ_(−m−1) = θ_m/u^(2m+1). The singular
// derivatives are 0 at r = 0: kernels that exist there multiply them by higher powers of r.
template <int K>
struct Matern {
  template <class V>
  static V bessel_polynomial(int m, V u) {
    if (m == 0) return V{} + 1.0;
    if (m == 1) return u + 1.0;
    return m == 2 ? (u + 3.0) * u + 3.0 : ((u + 6.0) * u + 15.0) * u + 15.0;
  }

  static constexpr double kTwoNu = 2 * K + 1, kAtZero = K < 2 ? 1 : K == 2 ? 3 : 15;

  template <class Math, class V>
  V argument(V r2) const {
    return Math::sqrt(Math::min(r2, 1e6) * kTwoNu);
  }

  template <class Math, int Count, class V>
  void evaluate(V u, V (&phi)[Count]) const {
    const V inverse = u > 1e-30 ? 1.0 / u : V{};
    V factor = Math::exp(u, -1.0) * (1 / kAtZero);
    for (int n = 0; n < Count; ++n) {
      if (n > K) factor *= n == K + 1 ? inverse : inverse * inverse;
      phi[n] = factor * bessel_polynomial(n <= K ? K - n : n - K - 1, u);
      factor *= -kTwoNu;
    }
  }
};

// φ = (1 + s/a)^(−a). `Reciprocal` is the case a = 1, which needs no logarithm.
template <bool Reciprocal>
struct RationalQuadratic {
  double a;

  template <class Math, int Count, class V>
  void evaluate(V r2, V (&phi)[Count]) const {
    const V ratio = Math::min(r2 * (0.5 / a), 1e300), inverse = 1.0 / (ratio + 1.0);
    phi[0] = Reciprocal ? inverse : Math::exp(Math::log1p(ratio), -a);
    for (int n = 1; n < Count; ++n) phi[n] = phi[n - 1] * inverse * (-(a + n - 1) / a);
  }

  // ∂ log|φ⁽ⁿ⁾| / ∂a.
  template <class Math, class V>
  V shape_slope(int n, V r2) const {
    const V ratio = Math::min(r2 * (0.5 / a), 1e300);
    V slope = ratio / (ratio + 1.0) * ((a + n) / a) - Math::log1p(ratio);
    for (int m = 1; m < n; ++m) slope += 1 / (a + m) - 1 / a;
    return slope;
  }
};

}  // namespace opkern::formulas
