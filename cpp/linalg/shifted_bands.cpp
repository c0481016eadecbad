// LAPACK makes a call for each few numbers of a narrow band. Here each SIMD lane has one shift.
#include "linalg/shifted_bands.hpp"

#include "linalg/memory.hpp"
#include "linalg/simd.hpp"

namespace opkern {
namespace {

using simd::kLanes;
using simd::Pack;

// Gaussian elimination of one pack of shifts. Lanes past b's columns solve the identity.
bool solve_pack(const Matrix& band, Pack gain, Pack noise, View b) {
  const Index n = band.cols(), height = band.rows();
  const Scratch storage(1, n * (height + 1) * kLanes);
  Pack *const a = reinterpret_cast<Pack*>(storage.data), *const x = a + n * height;
  for (Index e = 0; e < n * height; ++e) a[e] = gain * band.data()[e];
  for (Index j = 0; j < n; ++j) {
    a[j * height] += noise;
    for (Index k = 0; k < kLanes; ++k) x[j][k] = k < b.cols ? b(j, k) : 0;
  }
  const Pack rounding = 8 * kEpsilon * (gain * band.row(0).maxCoeff() + noise);
  for (Index j = 0; j < n; ++j) {
    const Pack* __restrict column = a + j * height;
    if (simd::any_negative((Pack) ~(column[0] > rounding))) return false;
    const Pack inverse = 1.0 / column[0];
    const Index reach = std::min(height, n - j);
    for (Index k = 1; k < reach; ++k) {
      const Pack multiplier = column[k] * inverse;
      Pack* __restrict later = a + (j + k) * height;
      for (Index i = k; i < reach; ++i) later[i - k] -= multiplier * column[i];
      x[j + k] -= multiplier * x[j];
    }
  }
  for (Index j = n - 1; j >= 0; --j) {
    Pack rest = x[j];
    for (Index k = std::min(height, n - j) - 1; k > 0; --k) rest -= a[j * height + k] * x[j + k];
    x[j] = rest / a[j * height];
    for (Index k = 0; k < b.cols; ++k) b(j, k) = x[j][k];
  }
  return true;
}

}  // namespace

bool solve_shifted_bands(const Run& run, const Matrix& band, const Vector& gains,
                         const Vector& noises, View b) {
  const Partition packs{b.cols, kLanes};
  std::atomic<bool> definite{true};
  run.parallel_for(packs.count(), 3.0 * double(b.cols * band.size() * band.rows()), [&](Index p) {
    const Range own = packs[p];
    const Pack gain = simd::load(&gains[own.begin], own.size);
    Pack noise = simd::load(&noises[own.begin], own.size);
    for (Index k = own.size; k < kLanes; ++k) noise[k] = 1;
    if (!solve_pack(band, gain, noise, b.col_block(own))) definite = false;
  });
  return definite;
}

}  // namespace opkern
