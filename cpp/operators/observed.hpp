// The Gram matrix of observations: the operator that solvers see. They know no kernel.
#pragma once

#include "kernels/kernel.hpp"
#include "linalg/triangle.hpp"

namespace opkern {

// A kernel at some outputs of some points.
class Observed {
 public:
  // `entries` lists i·T + p for each observation, ascending. Without it, every entry is observed.
  Observed(KernelPtr kernel, PointsPtr points);
  Observed(KernelPtr kernel, PointsPtr points, std::vector<Index> entries);

  const KernelPtr& kernel() const { return kernel_; }
  const PointsPtr& points() const { return points_; }
  const std::vector<Term>& terms() const { return terms_; }
  Index size() const {
    return complete_ ? points_->size * kernel_->outputs() : std::ssize(entries_);
  }
  bool complete() const { return complete_; }
  Index entry(Index a) const { return complete_ ? a : entries_[a]; }
  Index point(Index a) const { return entry(a) / kernel_->outputs(); }
  Index output(Index a) const { return entry(a) % kernel_->outputs(); }

  // Whether the kernel is k·B for several outputs; if so, k at every point.
  bool separable() const {
    return kernel_->outputs() > 1 && terms_.size() == 1 && terms_[0].separable();
  }
  Observed scalar_factor() const { return {terms_[0].kernel, terms_[0].points}; }

  // The observations listed, in ascending order, on a copy of their points.
  Observed take(std::span<const Index> observations) const;

  // Between one row per observation and one per entry, with zeros where nothing is observed.
  Matrix spread(ConstView values) const;
  Matrix select(ConstView all_entries) const;
  // Between one number per observation and one per output: the sums, and each output's own number.
  Eigen::ArrayXd output_totals(const Vector& values) const;
  Vector for_each_output(const Eigen::ArrayXd& numbers) const;

  // out(a, b) = the kernel between observation rows.begin + a of these and cols.begin + b of
  // `other`, which has the same kernel. Any storage order and precision. On this thread.
  template <class T>
  void block(Range rows, const Observed& other, Range cols, ViewOf<T> out) const;
  // The whole of that matrix, on the run's threads.
  void cross(const Run& run, const Observed& other, View out) const;

  Vector diagonal(const Run& run) const;
  Matrix apply(const Run& run, ConstView in) const;

  // Estimates for plans: the work for one entry of a block, and for a product.
  Flops entry_cost() const;
  Flops apply_cost(Index columns) const;
  // The same for an entry of a lone column, which needs its point's whole column of blocks.
  Flops column_entry_cost() const;
  // The `work` to tell Run::parallel_for for this many entries.
  Flops assembly_work(double entries) const {
    return kernel_->parallel_work(entries * entry_cost());
  }

 private:
  // The longest run of `range`'s first observations that lies within one tile of points.
  Range first_tile(Range range, Index side) const;
  void tile(Range rows, const Observed& other, Range cols, View out) const;

  KernelPtr kernel_;
  PointsPtr points_;
  std::vector<Term> terms_;
  std::vector<Index> entries_;
  bool complete_;
};

}  // namespace opkern
