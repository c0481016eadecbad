// Matrix-free products.
#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

// The work for a pair of points, for a kernel taken as one piece.
Flops piece_cost(const Kernel& kernel, const Points& points, Index columns) {
  const auto T = double(kernel.outputs());
  if (kernel.serial()) return kernel.block_cost(points);
  if (T == 1) return points.pair_cost() + 3 * double(columns);
  // A derivative kernel makes several passes over the coordinates.
  const double passes = points.has_frames() ? 9 : 3;
  return std::min(passes * points.pair_cost() * double(columns),
                  kernel.block_cost(points) + 3 * T * T * double(columns));
}

// The work of a product with Φ or Φᵀ at `size` points like these.
Flops feature_work(const Kernel& kernel, const Points& like, Index size, Index columns) {
  const double per_entry = like.sparse ? 20 * double(columns) : 8 + 2 * double(columns);
  return double(size * kernel.outputs()) * (kernel.feature_entries(like) + 4) * per_entry +
         40 * double(kernel.feature_count(like)) * double(columns);
}

// The work of K(x, z)·in through the features, for this many points on both sides together.
Flops work_through_features(const Kernel& kernel, const Points& like, Index size, Index columns) {
  return has_small_weights(kernel, like, columns) ? feature_work(kernel, like, size, columns)
                                                  : kInfinity;
}

// Points at a time: few enough to poll for Ctrl-C, and at least one share for each thread.
Partition feature_chunks(const Run& run, Span x, Flops work) {
  const Index count = round_up(Index(work / 1e8) + 1, run.lanes(work));
  return {x.size(), std::max<Index>(ceil_div(x.size(), count), 1)};
}

}  // namespace

void add_product(const Run& run, const Stage& stage, const Kernel& kernel, Span x, Span z,
                 ConstView in, View out, Share share) {
  const Index T = kernel.outputs();
  const Flops pair_work = piece_cost(kernel, *z.points, in.cols);
  // A lone query takes as long to read the coefficients as several would to use them.
  const Flops total = double(z.size()) * (double(x.size()) * pair_work + 10 * double(in.cols));
  // Directions that move with a query have no features.
  if (work_through_features(kernel, *z.points, x.size() + z.size(), in.cols) < total &&
      kernel.feature_count(*x.points) == kernel.feature_count(*z.points)) {
    if (share.index == 0) add_features(run, kernel, x, feature_weights(run, kernel, z, in), out);
    return;
  }

  // Tiles are as large as Ctrl-C allows: a structured product also has work per point.
  const Flops work = kernel.parallel_work(total);
  const auto longest = Index(std::sqrt(2e9 / pair_work)) + 1;
  const Index side = std::min(std::max<Index>(kernel.tile_points(*z.points), 256), longest);
  // Shares may run with different numbers of threads, and must agree on the tiles.
  const Index strips =
      round_up(ceil_div(x.size(), side), x.size() >= 64 && share.count == 1 ? run.lanes(work) : 1);
  const Partition rows{x.size(), round_up(ceil_div(x.size(), strips), 4)};
  const auto add_tile = [&](Range i, Range j, View sum, bool mirrored) {
    const Flow whole{in, sum};
    const Range r = entries(i, T), c = entries(j, T);
    kernel.apply(x.slice(i), z.slice(j), 1, whole.slice(c, r),
                 mirrored ? whole.slice(r, c) : Flow{});
  };

  if (x.points == z.points && !x.derivative) {
    const Index tiles = rows.count() * (rows.count() + 1) / 2;
    return parallel_sum<double>(run, ceil_div(tiles - share.index, share.count), work / 2, out,
                                [&](Index own, View sum) {
                                  const Index t = own * share.count + share.index;
                                  const auto [i, j] = triangle_entry(t);
                                  add_tile(rows[i], rows[j], sum, i != j);
                                  if (j == 0) stage.advance(double(t) / double(tiles));
                                });
  }
  if (share.index > 0) return;
  // A few queries take long rows of z at once, and share z among the threads.
  const Partition cols{z.size(), x.size() < 16 && in.cols <= kThinColumns ? 4 * side : side};
  if (rows.count() < run.lanes(work)) {
    return parallel_sum<double>(run, cols.count(), work, out, [&](Index j, View sum) {
      for (Index i = 0; i < rows.count(); ++i) add_tile(rows[i], cols[j], sum, false);
    });
  }
  run.parallel_for(rows.count(), work, [&](Index i) {
    for (Index j = 0; j < cols.count(); ++j) {
      add_tile(rows[i], cols[j], out, false);
      if (j % 4 == 3 || rows[i].size >= 16) stage.advance(double(i) / double(rows.count()));
    }
  });
}

bool has_small_weights(const Kernel& kernel, const Points& points, Index columns) {
  constexpr double kSmall = 1 << 20;
  const Index count = kernel.feature_count(points);
  const double stored = double(points.size * kernel.outputs()) * kernel.feature_entries(points);
  return count > 0 && double(count) * double(columns) <= std::max(stored, kSmall);
}

Matrix feature_weights(const Run& run, const Kernel& kernel, Span z, ConstView in) {
  const Flops work = feature_work(kernel, *z.points, z.size(), in.cols);
  const Partition chunks = feature_chunks(run, z, work);
  Matrix weights = Matrix::Zero(kernel.feature_count(*z.points), in.cols);
  parallel_sum<double>(run, chunks.count(), work, weights, [&](Index j, View sum) {
    const Flow flow{in.row_block(entries(chunks[j], kernel.outputs())), sum};
    kernel.apply_features(z.slice(chunks[j]), 1, true, flow);
  });
  return weights;
}

void add_features(const Run& run, const Kernel& kernel, Span x, ConstView weights, View out) {
  const Flops work = feature_work(kernel, *x.points, x.size(), weights.cols);
  const Partition chunks = feature_chunks(run, x, work);
  run.parallel_for(chunks.count(), work, [&](Index i) {
    const Flow flow{weights, out.row_block(entries(chunks[i], kernel.outputs()))};
    kernel.apply_features(x.slice(chunks[i]), 1, false, flow);
  });
}

Matrix product(const Run& run, const Kernel& kernel, const PointsPtr& x, const PointsPtr& z,
               ConstView in, bool derivative, Share share) {
  const Stage stage(run, "multiplying");
  const Index T = kernel.outputs(), n = x->size, m = z->size;
  Matrix out = Matrix::Zero(n * T, in.cols);
  if (out.size() == 0 || m == 0) return out;
  const std::vector<Term> left = kernel.terms(x), right = x == z ? left : kernel.terms(z);
  Matrix by_output;  // `in` with one column for each output of each of its columns
  for (std::size_t t = 0; t < left.size(); ++t) {
    const Term& term = left[t];
    const Span rows(*term.points, {0, n}, derivative), cols(*right[t].points);
    if (T == 1 || !term.separable()) {
      add_product(run, stage, *term.kernel, rows, cols, in, out, share);
      continue;
    }
    // (k ⊗ B)·vec(C) = vec(k·C·B).
    if (by_output.size() == 0) {
      by_output.resize(m, T * in.cols);
      for (Index k = 0; k < in.cols; ++k) {
        copy(ConstView(in.at(0, k), m, T, T, 1), View(by_output).col_block({k * T, T}));
      }
    }
    Matrix mixed = Matrix::Zero(n, by_output.cols());
    add_product(run, stage, *term.kernel, rows, cols, by_output, mixed, share);
    for (Index k = 0; k < in.cols; ++k) {
      multiply_add<double>(run, 1, View(mixed).col_block({k * T, T}), term.coupling,
                           View(&out(0, k), n, T, T, 1));
    }
  }
  return out;
}

Flops pair_cost(const Kernel& kernel, const PointsPtr& points, Index columns) {
  Flops cost = 0;
  for (const Term& term : kernel.terms(points)) {
    cost +=
        piece_cost(*term.kernel, *term.points, columns * (term.separable() ? kernel.outputs() : 1));
  }
  return cost;
}

Flops product_cost(const Kernel& kernel, const PointsPtr& points, Index columns) {
  const Index n = points->size;
  Flops cost = 0;
  for (const Term& term : kernel.terms(points)) {
    const Index own = columns * (term.separable() ? kernel.outputs() : 1);
    // Separable terms evaluate each pair once; a derivative kernel's two directions share nothing.
    const double pairs = double(n) * double(n) / (term.separable() ? 2 : 1);
    const Flops pair_work =
        piece_cost(*term.kernel, *term.points, own) + 3 * double(columns * kernel.outputs());
    cost +=
        std::min(pairs * pair_work, work_through_features(*term.kernel, *term.points, 2 * n, own));
  }
  return cost;
}

}  // namespace opkern
