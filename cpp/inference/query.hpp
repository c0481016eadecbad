// A request for covariances, and the layout of its answer.
#pragma once

#include "kernels/kernel.hpp"

namespace opkern {

// Values of the process, or of one of its terms, whose covariance is wanted. The answer has
// contiguous rows, one per output of each point, and width() columns. Until `tidy`, only the lower
// triangle of each group's matrix counts.
struct Query {
  // Between them, and with the process. Any outputs past the process's share its first intercept.
  KernelPtr kernel;
  PointsPtr training;   // the problem's points, as this kernel reads them
  PointsPtr points;     // where they are
  bool derivative;      // differentiated along the points' tangent
  bool with_intercept;  // b is added
  Index group;          // each run of this many points gets a covariance matrix; 0 for variances

  Index width() const { return std::max<Index>(group * kernel->outputs(), 1); }
  Span span(Range range) const { return {*points, range, derivative}; }
  // The kernel's one term, on `points` or `training`, for a process that is separable.
  Term separable_term(const PointsPtr& at) const;
  // out = the prior covariance at `range` of the points.
  void prior(const Run& run, Range range, View out) const;
};

// out += sign·leftᵀ·right within each run of out.cols columns, for a symmetric result.
void add_products(const Run& run, double sign, ConstView left, ConstView right, View out);

// Completes an answer: mirrors each group's matrix, and lifts variances that rounding took under 0.
void tidy(const Run& run, View out);

// What is unknown about the intercept, whose prior is flat.
struct InterceptPosterior {
  Matrix root;                 // root·rootᵀ = (Uᵀ·A⁻¹·U)⁻¹, the covariance of b's free numbers
  Matrix levels;               // basis·root, where `basis` takes those numbers to the outputs
  double log_determinant = 0;  // of Uᵀ·A⁻¹·U; NaN if that is singular

  static InterceptPosterior of(const Run& run, const Matrix& basis, Matrix normal);

  // `levels`, with a row for each of the query's outputs.
  Matrix levels_for(const Query& query) const;
  // r = rootᵀ·(Uᵀ·A⁻¹·k − u), given its first term. It adds rᵀ·r to the query's covariance.
  Matrix deviation(const Query& query, Matrix seen) const;
  void add_covariance(const Run& run, const Query& query, Matrix seen, View out) const;
};

}  // namespace opkern
