// Direct solvers for a family of shifted matrices. Each result keeps Uᵀ·c = 0, refers to its
// family, and is null if a matrix is singular to the working precision.
#pragma once

#include "linalg/band.hpp"
#include "solvers/system.hpp"

namespace opkern {

// The Cholesky factor of one matrix, scaled to a unit diagonal: A = E⁻¹·L·Lᵀ·E⁻¹.
template <class T>
struct CholeskyFactor {
  Vector scale;  // E
  Triangle<T> factor;

  static std::optional<CholeskyFactor> of(const Run& run, const Shifted& family,
                                          const Shift& shift);
  void solve(const Run& run, Matrix& values) const;
};

// One factorisation per shift. In float32 it is a preconditioner for refinement.
template <class T>
InversePtr cholesky_inverse(const Run& run, const Shifted& family);

// The shifts in groups, within each of which gain/noise varies by a factor of at most `spread`.
std::vector<std::vector<Index>> close_shifts(const Shifted& family, double spread);
// One factorisation per group, at its middle. As a preconditioner it leaves a condition number of
// √spread.
template <class T>
InversePtr shared_cholesky_inverse(const Run& run, const Shifted& family, double spread);

// S^(−½)·J·S^(−½), with S the family's noise, in banded form.
BandReduction reduce_to_band(const Run& run, const Shifted& family);
// One reduction for all shifts.
InversePtr band_inverse(const Run& run, const Shifted& family);

// Drops each matrix's null space, and so gives the limit of vanishing noise. Never null.
InversePtr pseudo_inverse(const Run& run, const Shifted& family);

}  // namespace opkern
