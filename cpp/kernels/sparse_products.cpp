#include "kernels/sparse_products.hpp"

#include <bit>
#include <bitset>
#include <utility>

namespace opkern {
namespace {

// A tile's entries grouped by column. Columns are hashed, so its size follows the entries alone.
class InvertedIndex {
 public:
  struct Entry {
    Index row;
    double value;
  };

  explicit InvertedIndex(Span z) {
    const SparseRows& rows = *z.points->sparse;
    const Index first = rows.start[z.range.begin], count = rows.start[z.range.end()] - first;
    slots_.resize(std::bit_ceil(std::size_t(2 * std::min(count, rows.width) + 2)));
    shift_ = 64 - std::countr_zero(slots_.size());
    std::vector<Slot*> slot_of(count);
    for (Index e = 0; e < count; ++e) {
      slot_of[e] = &slots_[find(rows.column[first + e])];
      slot_of[e]->column = rows.column[first + e];
      ++slot_of[e]->count;
      present_.set(rows.column[first + e] % present_.size());
    }
    Index next = 0;
    for (Slot& slot : slots_) {
      slot.first = next;
      next += std::exchange(slot.count, 0);
    }
    entries_.resize(count);
    for (Index j = 0, e = 0; j < z.size(); ++j) {
      for (; first + e < rows.start[z.range.begin + j + 1]; ++e) {
        entries_[slot_of[e]->first + slot_of[e]->count++] = {j, rows.value[first + e]};
      }
    }
  }

  // A quick test that spares a small index most searches.
  bool may_hold(Index column) const { return present_[column % present_.size()]; }

  std::span<const Entry> in_column(Index column) const {
    const Slot& slot = slots_[find(column)];
    return {entries_.data() + slot.first, std::size_t(slot.count)};
  }

 private:
  struct Slot {
    Index column = -1, first = 0, count = 0;
  };

  std::size_t find(Index column) const {
    std::size_t at = std::uint64_t(column) * 0x9e3779b97f4a7c15 >> shift_;
    while (slots_[at].column >= 0 && slots_[at].column != column)
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  std::vector<Slot> slots_;
  std::vector<Entry> entries_;
  std::bitset<1 << 14> present_;
  int shift_;
};

}  // namespace

void sparse_products(Span x, Span z, const Vector& scales, View out) {
  // Indexing an entry costs several times what looking one up does, so the smaller side is indexed.
  if (4 * x.size() < z.size()) {
    std::swap(x, z);
    out = out.t();
  }
  const SparseRows& rows = *x.points->sparse;
  const InvertedIndex index(z);
  out.fill(0);
  for (Index i = 0; i < x.size(); ++i) {
    for (Index e = rows.start[x.range.begin + i]; e < rows.start[x.range.begin + i + 1]; ++e) {
      if (!index.may_hold(rows.column[e])) continue;
      const double scale = scales[scales.size() == 1 ? 0 : rows.column[e]];
      const double left = rows.value[e] * scale * scale;  // its square may be out of range
      for (const auto& [j, right] : index.in_column(rows.column[e])) out(i, j) += left * right;
    }
  }
}

void sparse_multiply_add(Span x, double scale, bool transposed, ConstView in, View out) {
  const SparseRows& rows = *x.points->sparse;
  const Index* column = rows.column.data();
  const double* value = rows.value.data();
  for (Index i = 0; i < x.size(); ++i) {
    const Index first = rows.start[x.range.begin + i], last = rows.start[x.range.begin + i + 1];
    for (Index k = 0; k < in.cols; ++k) {
      if (transposed) {
        const double weight = scale * in(i, k);
        for (Index e = first; e < last; ++e) out(column[e], k) += weight * value[e];
      } else {
        double total = 0;
#pragma omp simd reduction(+ : total)
        for (Index e = first; e < last; ++e) total += value[e] * in(column[e], k);
        out(i, k) += scale * total;
      }
    }
  }
}

}  // namespace opkern
