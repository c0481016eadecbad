// Exact residuals of the fits that each leave out one group of points, without making those fits.
#pragma once

#include "inference/resolvent.hpp"
#include "solvers/reduction.hpp"
#include "solvers/spectral.hpp"

namespace opkern {

class LeaveOut {
 public:
  // Group g is the points from starts[g] to starts[g + 1]. `path_length` is about the number of
  // multiples that will be asked for. Nothing large is computed yet.
  LeaveOut(const Run& run, Problem problem, const std::vector<Index>& starts, Index path_length);
  LeaveOut(const LeaveOut&) = delete;
  ~LeaveOut();

  const Problem& problem() const { return problem_; }
  // Estimates for such a path.
  Flops cost() const { return cost_; }
  double bytes() const { return bytes_; }
  // Whether it works in feature space, where a fit costs less than a large group's block.
  bool low_rank() const;

  // Column m of `out` gets y less its held-out prediction, one column of y after another, with the
  // noise multiplied by multiples[m]. It has 0 where nothing was observed, and NaN where the matrix
  // is singular to working precision. Where a group's absence opens the intercept, that part of it
  // is arbitrary.
  void residuals(const Run& run, const Vector& multiples, View out);

 private:
  class Part;

  Problem problem_;
  std::vector<std::unique_ptr<Part>> parts_;
  Flops cost_ = 0;
  double bytes_ = 0;
  bool keep_ = true;  // all parts' resolvents fit in memory together
};

// Entry (m, p) is the weighted sum of squares of y's column p in column m of LeaveOut's residuals.
Matrix weighted_squares(const Run& run, ConstView residuals, ConstView weights);

// What the fits without each group predict elsewhere: row i is the prediction at query i, for group
// group_of[i], which ascends. `residuals` are LeaveOut's for the problem's own noise.
RowMatrix held_out_predictions(const Run& run, const Problem& problem,
                               const std::vector<Index>& starts, ConstView residuals,
                               const PointsPtr& queries, const std::vector<Index>& group_of);

// Where a reduction's observations lie in the problem's y: observation a of the system's column k
// is at index entries[a] + columns[k] of its numbers. A matrix-valued kernel has the one column 0.
struct Placement {
  std::vector<Index> entries, columns;

  Placement(const Problem& problem, const std::vector<Index>& independent_group);
  // The first observation at or after each of some points.
  std::vector<Index> first_observations(const Problem& problem,
                                        const std::vector<Index>& points) const;
};

}  // namespace opkern
