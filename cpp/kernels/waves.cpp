#include "kernels/waves.hpp"

#include <numbers>

#include "linalg/memory.hpp"
#include "linalg/simd.hpp"

namespace opkern {

void waves(const Run& run, ConstView angles, ConstView amplitudes, View out) {
  const Index T = amplitudes.rows, count = angles.cols;
  const Partition chunks{angles.rows, ceil_div(1 << 16, count * T)};
  run.parallel_for(chunks.count(), double(out.rows) * double(out.cols) * 30, [&](Index c) {
    const Scratch pairs(1, 2 * round_up(count, simd::kLanes));
    for (Index i = chunks[c].begin; i < chunks[c].end(); ++i) {
      for (Index w = 0; w < count; w += simd::kLanes) {
        const auto [cosine, sine] =
            simd::wave(simd::load(angles.at(i, w), count - w) * (std::numbers::inv_pi / 2));
        for (int lane = 0; lane < simd::kLanes; ++lane) {
          pairs.data[2 * (w + lane)] = cosine[lane];
          pairs.data[2 * (w + lane) + 1] = -sine[lane];
        }
      }
      for (Index p = 0; p < T; ++p)
        out.row(i * T + p) = amplitudes.row(p) * pairs.row(0).head(out.cols);
    }
  });
}

}  // namespace opkern
