#include "kernels/kernel.hpp"

#include "linalg/multiply.hpp"

namespace opkern {

Kernel::Kernel(Index outputs, Index own_parameters, const std::vector<KernelPtr>& parts)
    : outputs_(outputs), parameters_(own_parameters) {
  expect(outputs >= 1 && outputs < (1 << 24), "a kernel has from 1 to 16 million outputs.");
  for (const KernelPtr& part : parts) {
    parameters_ += part->parameters_;
    serial_ |= part->serial_;
    large_tiles_ |= part->large_tiles_;
  }
}

Index Kernel::tile_points(const Points& points) const {
  const Index side = serial_ ? 1024 : large_tiles_ || points.prefers_large_tiles() ? 512 : 256;
  return std::max<Index>(side / outputs_, 1);
}

Flops Kernel::block_cost(const Points& points) const {
  constexpr Flops kHostCall = 300;  // what NumPy takes for one entry of a simple kernel
  const Flops entry = serial_ ? kHostCall : points.has_frames() ? points.pair_cost() : 10;
  return points.pair_cost() + entry * double(outputs_ * outputs_);
}

void Kernel::own_blocks(Span x, View out) const { paired_blocks(*this, x, x, out); }

void Kernel::apply(Span x, Span z, double scale, Flow flow, Flow mirror) const {
  const Index side = tile_points(*z.points);
  // A thin product runs from the cache, a few rows at a time, unless tiles are costly to set up.
  const bool strips = flow.in.cols <= kThinColumns && side * outputs_ <= 256;
  const Partition rows{x.size(), strips ? std::max<Index>(side / 16, 1) : side};
  const Partition cols{z.size(), side};
  for (Index j = 0; j < cols.count(); ++j) {
    for (Index i = 0; i < rows.count(); ++i) {
      const Range r = entries(rows[i], outputs_), c = entries(cols[j], outputs_);
      const Scratch tile(r.size, c.size);
      block(x.slice(rows[i]), z.slice(cols[j]), tile);
      multiply_add<double>(scale, tile, flow.in.row_block(c), flow.out.row_block(r));
      if (mirror)
        multiply_add<double>(scale, tile.t(), mirror.in.row_block(r), mirror.out.row_block(c));
    }
  }
}

void Kernel::apply_features(Span x, double scale, bool transposed, Flow flow) const {
  const Index count = feature_count(*x.points);
  const Partition chunks{x.size(), std::max<Index>((1 << 15) / (count * outputs_ + 1), 1)};
  for (Index c = 0; c < chunks.count(); ++c) {
    const Scratch phi(chunks[c].size * outputs_, count);
    features(x.slice(chunks[c]), phi);
    const Flow part = through_block(flow, transposed, entries(chunks[c], outputs_), {0, count});
    multiply_add<double>(scale, transposed ? phi.t() : View(phi), part.in, part.out);
  }
}

std::vector<Term> Kernel::terms(const PointsPtr& points) const {
  if (outputs_ == 1) return {{shared_from_this(), points, Matrix::Ones(1, 1)}};
  std::vector<Term> found = matrix_terms(points);
  if (std::ranges::any_of(found, &Term::separable)) return found;
  return {{shared_from_this(), points, {}}};
}

void paired_blocks(const Kernel& kernel, Span x, Span z, View out) {
  // Small square tiles along the diagonal waste less than a call for every point would.
  const Index T = kernel.outputs();
  const Partition groups{x.size(), std::max<Index>((kernel.serial() ? 64 : 8) / T, 1)};
  for (Index g = 0; g < groups.count(); ++g) {
    const Scratch tile(groups[g].size * T, groups[g].size * T);
    kernel.block(x.slice(groups[g]), z.slice(groups[g]), tile);
    for (Index a = 0; a < tile.rows; ++a) {
      for (Index q = 0; q < T; ++q) out(groups[g].begin * T + a, q) = tile(a, a / T * T + q);
    }
  }
}

void chain_rule(const Kernel& inner, Span x, Span z, View out,
                const std::function<void(ConstView, View, View)>& slopes) {
  const Scratch value(out.rows, out.cols), first(out.rows, out.cols), second(out.rows, out.cols);
  inner.block(x.plain(), z.plain(), value);
  slopes(value, first, second);
  inner.block(x, z, out);
  for (Index i = 0; i < out.rows; ++i) out.row(i) *= first.row(i);
  if (!x.derivative || !z.derivative) return;
  const View along_x = value, along_z = first;
  inner.block(x, z.plain(), along_x);
  inner.block(x.plain(), z, along_z);
  for (Index i = 0; i < out.rows; ++i)
    out.row(i) += second.row(i) * along_x.row(i) * along_z.row(i);
}

double inner_product(ConstView a, ConstView b) {
  double total = 0;
  for (Index i = 0; i < a.rows; ++i) total += (a.row(i) * b.row(i)).sum();
  return total;
}

}  // namespace opkern
