// Components that are shifts of one matrix. With S the noise that all share, one reduction
// S^(−½)·k·S^(−½) = Q·Λ·Qᵀ serves them all, so many outputs take no more memory than one.
#pragma once

#include "inference/components.hpp"

namespace opkern {

// Λ is diagonal.
std::unique_ptr<ComponentInverses> shared_eigensystem(const Run& run, const Components& components);

// Λ is banded. That is found several times sooner, and makes each query several times dearer.
std::unique_ptr<ComponentInverses> shared_band(const Run& run, const Components& components);

}  // namespace opkern
