// Products of sparse rows.
#pragma once

#include "kernels/points.hpp"

namespace opkern {

// out(i, j) = Σ_c scale(c)²·x_ic·z_jc, in time proportional to the columns that pairs share.
// `scales` has one entry, or one per column.
void sparse_products(Span x, Span z, const Vector& scales, View out);

// out += scale·X·in, or with `transposed`, scale·Xᵀ·in, for the rows X of x.
void sparse_multiply_add(Span x, double scale, bool transposed, ConstView in, View out);

// Calls visit(c, x_ic − z_jc) for each column that either row stores.
template <class Visit>
void visit_differences(Span x, Index i, Span z, Index j, Visit visit) {
  const SparseRows &a = *x.points->sparse, &b = *z.points->sparse;
  Index e = a.start[x.range.begin + i], f = b.start[z.range.begin + j];
  const Index e_end = a.start[x.range.begin + i + 1], f_end = b.start[z.range.begin + j + 1];
  while (e < e_end || f < f_end) {
    const Index in_a = e < e_end ? a.column[e] : a.width, in_b = f < f_end ? b.column[f] : b.width;
    const Index c = std::min(in_a, in_b);
    visit(c, (in_a == c ? a.value[e++] : 0) - (in_b == c ? b.value[f++] : 0));
  }
}

}  // namespace opkern
