// Many shifts of one banded matrix, each with a right-hand side of its own.
#pragma once

#include "linalg/view.hpp"

namespace opkern {

// Column k of b becomes (gains[k]·B + noises[k]·I)⁻¹ times itself, where B(j + i, j) is band(i, j).
// False if a matrix is singular to working precision. No factor is kept: it costs less to repeat.
bool solve_shifted_bands(const Run& run, const Matrix& band, const Vector& gains,
                         const Vector& noises, View b);

}  // namespace opkern
