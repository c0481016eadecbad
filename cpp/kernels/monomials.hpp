// The features of a power: (φ·ψ)ᵖ = m(φ)·m(ψ), where m lists the monomials of degree p, each times
// the root of its multinomial coefficient.
#pragma once

#include <optional>

#include "linalg/view.hpp"

namespace opkern {

// Nothing if there are more than any feature-space solve could use.
std::optional<Index> monomial_count(Index variables, Index degree);

// Each row of `out` is m of that row of `values`, or if `tangent` is given, m's derivative along
// it. All have contiguous rows.
void monomials(ConstView values, ConstView tangent, Index degree, View out);

}  // namespace opkern
