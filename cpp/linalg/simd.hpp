// One SIMD layer for every instruction set, on the compiler's vector types.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define OPKERN_INLINE inline __attribute__((always_inline))

namespace opkern::simd {

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

template <class T>
struct Lanes {
  typedef T Pack __attribute__((vector_size(kBytes)));
  static constexpr int kCount = kBytes / sizeof(T);
};
template <class T>
using PackOf = typename Lanes<T>::Pack;
using Pack = PackOf<double>;
using Bits = PackOf<std::uint64_t>;
constexpr int kLanes = Lanes<double>::kCount;

template <class T>
OPKERN_INLINE PackOf<T> load(const T* from) {
  PackOf<T> pack;
  std::memcpy(&pack, from, kBytes);
  return pack;
}

template <class T>
OPKERN_INLINE void store(T* to, PackOf<T> pack) {
  // A typed store, unlike memcpy, tells the compiler that no pointer or size has changed.
  typedef T Unaligned __attribute__((vector_size(kBytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(to) = pack;
}

// An aligned store that bypasses the cache. Other threads see it after finish_streams.
OPKERN_INLINE void stream(double* to, Pack pack) {
#if defined(__AVX512F__)
  _mm512_stream_pd(to, pack);
#elif defined(__AVX2__)
  _mm256_stream_pd(to, pack);
#elif defined(__SSE2__)
  _mm_stream_pd(to, pack);
#else
  store(to, pack);
#endif
}

OPKERN_INLINE void finish_streams() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

// Reads the first min(count, kLanes) numbers; the other lanes are 0.
OPKERN_INLINE Pack load(const double* from, std::ptrdiff_t count) {
  if (count >= kLanes) [[likely]]
    return load(from);
  Pack pack{};
  for (int lane = 0; lane < kLanes; ++lane) pack[lane] = lane < count ? from[lane] : 0;
  return pack;
}

// Writes the first min(count, kLanes) numbers.
OPKERN_INLINE void store(double* to, Pack pack, std::ptrdiff_t count) {
  if (count >= kLanes) [[likely]]
    return store(to, pack);
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) to[lane] = pack[lane];
  }
}

template <class T>
OPKERN_INLINE PackOf<T> broadcast(T value) {
  return value - PackOf<T>{};
}

template <class P>
OPKERN_INLINE auto sum(P pack) {
  constexpr int kCount = sizeof(P) / sizeof(pack[0]);
  if constexpr (kCount == 2) {
    return pack[0] + pack[1];
  } else {
    typedef decltype(+pack[0]) Half __attribute__((vector_size(sizeof(P) / 2)));
    Half halves[2];
    std::memcpy(halves, &pack, sizeof(P));
    return sum(halves[0] + halves[1]);
  }
}

OPKERN_INLINE Pack min(Pack x, double bound) {
  const Pack bounds = broadcast(bound);
  return x < bounds ? x : bounds;
}

OPKERN_INLINE Pack sqrt(Pack x) {
#if defined(__AVX512F__)
  return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(x);
#elif defined(__SSE2__)
  return _mm_sqrt_pd(x);
#else
  return (Pack)vsqrtq_f64((float64x2_t)x);
#endif
}

// Whether any lane has its sign bit set.
OPKERN_INLINE bool any_negative(Pack x) {
#if defined(__AVX512F__)
  return _mm512_movepi64_mask((__m512i)x) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_pd(x) != 0;
#else
  return (((Bits)x)[0] | ((Bits)x)[1]) >> 63;
#endif
}

constexpr double kLog2E = 1.4426950408889634;

// 2^x for x ≤ 1000, to 5e-16. Results under 2^-900 are 0, so that no subnormal number follows.
OPKERN_INLINE Pack exp2(Pack x) {
  constexpr double kRound = 0x1.8p52;  // adding it leaves round(x) in the low bits
  const Pack shifted = x + kRound;
  const Pack r = x - (shifted - kRound);
  // 2^r on [-1/2, 1/2] by a Chebyshev fit of degree 10, in two halves for a shorter chain.
  const Pack r2 = r * r;
  Pack even = r2 * 7.070977866508138e-09 + 1.3215451633221434e-06;
  Pack odd = r2 * 1.0205905413765595e-07 + 1.5252672924850737e-05;
  even = even * r2 + 1.5403530424776529e-04;
  odd = odd * r2 + 1.3333558200794592e-03;
  even = even * r2 + 9.618129107618665e-03;
  odd = odd * r2 + 5.550410866465167e-02;
  even = even * r2 + 0.24022650695910075;
  odd = odd * r2 + 0.6931471805599462;
  const Pack mantissa = odd * r + (even * r2 + 1.0);
  const Bits result = (Bits)mantissa + ((Bits)shifted << 52);
  return (Pack)(result & (Bits)(x > -900.0));
}

OPKERN_INLINE Pack exp(Pack x) { return exp2(x * kLog2E); }

// log(1 + x) for finite x ≥ 0, accurate near 0.
OPKERN_INLINE Pack log1p(Pack x) {
  // 1 + x = 2^e·m with m in [√½, √2), and log m = 2·atanh(s) with s = (m − 1)/(m + 1).
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcd, kTwoTo52 = 0x4330000000000000;
  const Pack whole = x + 1.0;
  const Bits exponent = ((Bits)whole - kRootHalf) >> 52;
  const Pack e = (Pack)(exponent | kTwoTo52) - 0x1p52;
  const Pack f = e == 0.0 ? x : (Pack)((Bits)whole - (exponent << 52)) - 1.0;
  const Pack s = f / (f + 2.0), s2 = s * s, s4 = s2 * s2;
  const Pack even = (((s4 * (2.0 / 17) + 2.0 / 13) * s4 + 2.0 / 9) * s4 + 2.0 / 5) * s4 + 2.0;
  const Pack odd = (((s4 * (2.0 / 19) + 2.0 / 15) * s4 + 2.0 / 11) * s4 + 2.0 / 7) * s4 + 2.0 / 3;
  return e * 0.6931471805599453 + s * (odd * s2 + even);
}

struct Wave {
  Pack cosine, sine;
};

// The cosine and sine of 2π·turns, to 3e-16. Whole turns come off exactly.
OPKERN_INLINE Wave wave(Pack turns) {
  constexpr double kRound = 0x1.8p52, kWhole = 0x1p48, kQuarterTurn = 1.5707963267948966;
  // Past kWhole a number has no digits left for its phase.
  const Pack quarters = (turns > kWhole) | (turns < -kWhole) ? turns * 0.0 : turns * 4.0;
  const Pack shifted = quarters + kRound;
  const Pack r = (quarters - (shifted - kRound)) * kQuarterTurn, r2 = r * r;
  // Taylor's series on [−π/4, π/4], by Horner's rule.
  Pack cosine = broadcast(1.0), sine = cosine;
#pragma GCC unroll 8
  for (int k = 16; k > 0; k -= 2) {
    cosine = 1.0 - r2 * (1.0 / (k * (k - 1))) * cosine;
    sine = 1.0 - r2 * (1.0 / (k * (k + 1))) * sine;
  }
  sine *= r;
  // An odd number of quarter turns takes (c, s) to (−s, c), and a half turn changes both signs.
  const auto odd = ((Bits)shifted & 1) != 0;
  const Bits sign = (Bits)shifted >> 1 << 63;
  return {(Pack)((Bits)(odd ? -sine : cosine) ^ sign), (Pack)((Bits)(odd ? cosine : sine) ^ sign)};
}

}  // namespace opkern::simd
