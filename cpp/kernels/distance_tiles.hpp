// Tiles of squared distances and inner products between narrow points, computed in registers.
#pragma once

#include "linalg/memory.hpp"

namespace opkern {

// ‖x‖² + ‖z‖² − 2·x·z has lost three digits where it is under this share of the norms.
constexpr double kCancelled = 1e-3;

// 1/ℓ for each column.
struct InverseScales {
  const double* values;
  bool uniform;  // all are values[0], and may be applied to the sum
};

// out(i, j) = ‖(x_i − z_j)/ℓ‖², from differences. x has contiguous rows; z has contiguous columns,
// each followed by a SIMD pack that may be read.
void exact_distances(ConstView x, ConstView z, InverseScales inverse, View out);
// out(i, j) = x_i·z_j, for the same layouts.
void narrow_products(ConstView x, ConstView z, View out);

// Points less their mean, in units of ℓ. A distance to them takes one operation a column in place
// of two or three.
class CentredPoints {
 public:
  // `columns` is laid out as z above, and must outlive this.
  CentredPoints(ConstView columns, Eigen::ArrayXd inverse);

  // The same as exact_distances for these points' rows in `range`, to which it turns wherever
  // cancellation would show.
  void distances(ConstView x, Range range, View out) const;

 private:
  ConstView original_;
  Eigen::ArrayXd inverse_, centre_;
  Buffer<double> scaled_;  // the last column has the squared norms
  bool in_range_;
};

}  // namespace opkern
