#include "operators/gram.hpp"

#include "linalg/multiply.hpp"
#include "linalg/stream.hpp"
#include "linalg/symmetric.hpp"

namespace opkern {
namespace {

Flops matrix_work(const Kernel& kernel, Span x, Span z) {
  return kernel.parallel_work(double(x.size()) * double(z.size()) * kernel.block_cost(*z.points));
}

}  // namespace

void check_arguments(const Kernel& kernel, const Points& x, const Points& z) {
  kernel.check(x);
  if (&x == &z) return;
  kernel.check(z);
  expect(x.has_layout_of(z), "the two sets of points differ in their columns or their kind.");
}

void gram(const Run& run, const Kernel& kernel, Span x, Span z, View out) {
  if (x.size() == 0 || z.size() == 0) return;
  const Stage stage(run, "assembling");
  const Index T = kernel.outputs(), side = kernel.tile_points(*z.points);
  const Flops work = matrix_work(kernel, x, z);

  const Index strips = round_up(ceil_div(x.size(), side), run.lanes(work));
  const Partition rows{x.size(), round_up(ceil_div(x.size(), strips), T == 1 ? 8 : 1)};
  // Writing the mirror image costs more than computing a cheap entry again.
  constexpr Flops kCheapEntry = 25, kCheapPair = 40;
  const bool cheap = kernel.block_cost(*z.points) < kCheapEntry * double(T * T) &&
                     z.points->pair_cost() < kCheapPair;
  if (!x.is(z) || cheap) {
    // A few rows at a time are written while the pages just cleared for them are in the cache.
    const bool small_tiles = side * T <= 256;
    const Partition cols{z.size(), small_tiles ? 2 * side : side};
    return run.parallel_for(rows.count(), work, [&](Index i) {
      const Partition lines{rows[i].size, small_tiles ? ceil_div(16, T) : side};
      for (Index t = 0; t < lines.count() * cols.count(); ++t) {
        const Range line = lines[t / cols.count()], r{rows[i].begin + line.begin, line.size},
                    c = cols[t % cols.count()];
        kernel.block(x.slice(r), z.slice(c), out.block(entries(r, T), entries(c, T)));
        if (c.end() == z.size() || !small_tiles) stage.advance(double(i) / double(rows.count()));
      }
    });
  }

  // Fresh memory is cleared at its first touch, which threads do best on stretches of their own.
  constexpr Index kPage = 512;
  run.parallel_for(rows.count(), double(out.rows) * double(out.cols), [&](Index i) {
    const View strip = out.row_block(entries(rows[i], T));
    for (Index a = 0; a < strip.rows; ++a) {
      for (Index b = 0; b < strip.cols; b += kPage) strip(a, b) = 0;
    }
  });

  const bool uncached = 8.0 * double(out.rows) * double(out.cols) > kLargestCache;
  const Index tiles = rows.count() * (rows.count() + 1) / 2;
  run.parallel_for(tiles, work, [&](Index t) {
    const auto [i, j] = triangle_entry(t);
    const Range r = entries(rows[i], T), c = entries(rows[j], T);
    const Scratch tile(r.size, c.size);
    kernel.block(x.slice(rows[i]), z.slice(rows[j]), tile);
    if (i == j) mirror_lower(tile.t());
    if (uncached) {
      stream(tile, out.block(r, c));
      if (i != j) stream(tile.t(), out.block(c, r));
    } else {
      copy(View(tile), out.block(r, c));
      if (i != j) copy(tile.t(), out.block(c, r));
    }
    stage.advance(double(t) / double(tiles));
  });
}

void diagonal_blocks(const Run& run, const Kernel& kernel, Span x, Span z, View out) {
  const Partition chunks{x.size(), kernel.tile_points(*x.points)};
  const Flops work = kernel.parallel_work(8 * double(x.size()) * kernel.block_cost(*x.points));
  run.parallel_for(chunks.count(), work, [&](Index c) {
    const View blocks = out.row_block(entries(chunks[c], kernel.outputs()));
    if (x.is(z) && !x.derivative) return kernel.own_blocks(x.slice(chunks[c]), blocks);
    paired_blocks(kernel, x.slice(chunks[c]), z.slice(chunks[c]), blocks);
  });
}

Vector diagonal(const Run& run, const Kernel& kernel, const PointsPtr& x) {
  const Index T = kernel.outputs();
  Vector found = Vector::Zero(x->size * T);
  for (const Term& term : kernel.terms(x)) {
    const Index own = term.kernel->outputs();
    const Partition chunks{x->size, std::max<Index>((1 << 18) / (own * own), 1)};
    for (Index c = 0; c < chunks.count(); ++c) {
      const Span span(*term.points, chunks[c]);
      RowMatrix blocks(span.size() * own, own);
      diagonal_blocks(run, *term.kernel, span, span, blocks);
      Eigen::Map<RowMatrix> sums(&found[chunks[c].begin * T], span.size(), T);
      if (T == 1) {
        sums += blocks;
      } else if (term.separable()) {
        sums += blocks.col(0) * term.coupling.diagonal().transpose();
      } else {
        for (Index i = 0; i < span.size(); ++i)
          sums.row(i) += blocks.middleRows(i * T, T).diagonal();
      }
    }
  }
  return found;
}

Vector gram_gradient(const Run& run, const Kernel& kernel, Span x, Span z, bool symmetric,
                     const std::function<void(Range, Range, View)>& weights) {
  Vector gradient = Vector::Zero(kernel.parameters());
  if (gradient.size() == 0) return gradient;
  // The backward step holds several planes at once, so its tiles are smaller.
  const Index T = kernel.outputs(), side = ceil_div(kernel.tile_points(*z.points), 2);
  const Partition rows{x.size(), side}, cols{z.size(), side};
  const Index tiles =
      symmetric ? rows.count() * (rows.count() + 1) / 2 : rows.count() * cols.count();
  parallel_sum<double>(run, tiles, 3 * matrix_work(kernel, x, z), gradient, [&](Index t, View sum) {
    const auto [i, j] =
        symmetric ? triangle_entry(t) : std::pair(t / cols.count(), t % cols.count());
    const Scratch tile(rows[i].size * T, cols[j].size * T);
    weights(rows[i], cols[j], tile);
    if (symmetric && i != j) {
      for (Index a = 0; a < tile.rows; ++a) tile.row(a) *= 2;
    }
    kernel.backward(x.slice(rows[i]), z.slice(cols[j]), tile, sum.data);
  });
  return gradient;
}

}  // namespace opkern
