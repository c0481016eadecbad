// Symmetric eigenproblems.
#pragma once

#include "linalg/view.hpp"

namespace opkern {

struct Eigensystem {
  Vector values;  // ascending
  Matrix vectors;

  // Drops the pairs whose value is not above `share` of the largest, and returns their number.
  Index keep_above(double share);

  // The memory that finding one takes: the matrix, and LAPACK's workspace of twice as much.
  static double bytes(Index size) { return 24.5 * double(size) * double(size); }
};

// Reads the lower triangle of `a`.
Eigensystem eigensystem(const Run& run, Matrix a);

// The share of the largest eigenvalue under which one of a matrix of this size is rounding error.
inline double null_share(Index size) { return 8 * kEpsilon * std::sqrt(double(size)); }

// W with W·Wᵀ a pseudo-inverse of the positive semidefinite `a`. The rank is judged at unit
// diagonal, so it does not depend on the rows' units.
Matrix inverse_root(const Run& run, const Matrix& a, double share);

}  // namespace opkern
