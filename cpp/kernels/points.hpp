// Inputs as kernels read them: prepared once, in a tree that mirrors the kernel's.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <vector>

#include "linalg/memory.hpp"

namespace opkern {

// From this many columns, distances come from a matrix product.
constexpr Index kWideFrom = 33;

// One row of numbers per point. Copies share the storage.
class Table {
 public:
  Table() = default;
  // `rows` has contiguous rows, and stays valid while `owner` lives.
  Table(ConstView rows, std::shared_ptr<const void> owner);
  explicit Table(RowMatrix rows);

  explicit operator bool() const { return bool(shared_); }
  Index width() const { return rows_.cols; }
  const ConstView& rows() const { return rows_; }
  // The same numbers with contiguous columns, each followed by a SIMD pack of zeros. They are
  // transposed at first use, which queries never need.
  ConstView columns() const;
  Table take(std::span<const Index> indices) const;

  // What `make` derives from the table for `user`: made at first use, and kept while both live.
  const void* derived(const std::shared_ptr<const void>& user,
                      const std::function<std::shared_ptr<const void>()>& make) const;

 private:
  struct Shared {
    std::shared_ptr<const void> owner;
    std::once_flag transposed;
    Buffer<double> columns;
    std::shared_mutex lock;
    std::vector<std::pair<std::weak_ptr<const void>, std::shared_ptr<const void>>> derived;
  };
  ConstView rows_;
  std::shared_ptr<Shared> shared_;
};

// Compressed rows, with ascending columns in each.
struct SparseRows {
  Index width = 0;
  std::vector<Index> start, column;
  std::vector<double> value;

  SparseRows take(std::span<const Index> indices) const;
};

struct Points;
using PointsPtr = std::shared_ptr<const Points>;

struct Points {
  Index size = 0;
  Table values;
  Table frames;  // d rows of values.width() per point: the derivatives by the original coordinates
  Table tangent, frames_tangent;  // the derivatives of those two along one input direction
  std::shared_ptr<const SparseRows> sparse;  // in place of values
  std::vector<PointsPtr> parts;              // each with a whole number of rows per point

  bool holds_directions = false;  // which are not compared pair by pair

  static PointsPtr dense(Table values, Table tangent = {}, Table frames = {},
                         Table frames_tangent = {});
  static PointsPtr from_sparse(SparseRows rows);
  static PointsPtr nested(Index size, std::vector<PointsPtr> parts);

  // The points of a projected kernel.
  static PointsPtr with_directions(PointsPtr points, Table directions);

  Index width() const { return sparse ? sparse->width : values.width(); }
  PointsPtr take(std::span<const Index> indices) const;

  // An estimate of the work to compare two points, for plans.
  Flops pair_cost() const;
  // Whether a tile has a set-up cost that only large tiles repay.
  bool prefers_large_tiles() const;
  bool has_frames() const;
  bool has_layout_of(const Points& other) const;
};

// Consecutive points: one argument of a kernel. With `derivative` set, the kernel is differentiated
// in this argument along the points' tangent.
struct Span {
  const Points* points;
  Range range;
  bool derivative = false;

  Span(const Points& points, Range range, bool derivative = false)
      : points(&points), range(range), derivative(derivative) {}
  Span(const Points& points) : Span(points, {0, points.size}) {}

  Index size() const { return range.size; }
  Span slice(Range r) const { return {*points, {range.begin + r.begin, r.size}, derivative}; }
  Span differentiated(bool on = true) const { return {*points, range, on}; }
  bool is(const Span& other) const {
    return points == other.points && range.begin == other.range.begin && size() == other.size() &&
           derivative == other.derivative;
  }
  Span plain() const { return differentiated(false); }
  Span part(Index k) const {
    const Points& inner = *points->parts[k];
    const Index repeat = inner.size / points->size;
    return {inner, {range.begin * repeat, range.size * repeat}, derivative};
  }

  ConstView rows(const Table& table) const { return table.rows().row_block(range); }
  ConstView rows() const { return rows(points->values); }
  ConstView columns(const Table& table) const { return table.columns().row_block(range); }
  ConstView columns() const { return columns(points->values); }

  // The table that a function linear in this argument reads; it is empty for a tangent of zero.
  const Table& linear_argument() const { return derivative ? points->tangent : points->values; }
};

// Throws std::invalid_argument unless `condition` holds.
void expect(bool condition, const char* message);

}  // namespace opkern
