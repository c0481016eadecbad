#include "linalg/stream.hpp"

#include "linalg/memory.hpp"
#include "linalg/simd.hpp"

namespace opkern {
namespace {

constexpr Index kLine = 8;  // numbers in a cache line; only whole lines can skip the cache

void stream_rows(ConstView from, View to) {
  for (Index i = 0; i < to.rows; ++i) {
    const double* source = from.at(i, 0);
    double* line = to.at(i, 0);
    const auto to_boundary =
        Index(-reinterpret_cast<std::uintptr_t>(line) / sizeof(double) % kLine);
    const Index first = std::min(to_boundary, to.cols),
                last = first + (to.cols - first) / kLine * kLine;
    for (Index j = 0; j < first; ++j) line[j] = source[j];
    for (Index j = first; j < last; j += simd::kLanes)
      simd::stream(line + j, simd::load(source + j));
    for (Index j = last; j < to.cols; ++j) line[j] = source[j];
  }
}

}  // namespace

void stream(ConstView from, View to) {
  if (from.col_step == 1) {
    stream_rows(from, to);
  } else {
    const Partition strips{to.rows, kLine};
    for (Index s = 0; s < strips.count(); ++s) {
      const Scratch turned(strips[s].size, to.cols);
      copy(from.row_block(strips[s]), View(turned));
      stream_rows(turned, to.row_block(strips[s]));
    }
  }
  simd::finish_streams();
}

}  // namespace opkern
