// The leading eigenpairs of a scalar kernel's Gram matrix.
#pragma once

#include <optional>

#include "kernels/kernel.hpp"

namespace opkern {

struct Eigenpairs {
  Vector values;     // descending; one that is only rounding error is 0, and so is its vector
  Matrix vectors;    // the entry of largest size in each is positive
  Vector row_means;  // of K, if it was centred
};

// The `count` largest pairs of K, or of P·K·P if `centred`, where P takes off the mean. K is stored
// only where that is allowed and quicker. Without a count: those that are not 0, and at least one.
Eigenpairs leading_eigenpairs(const Run& run, const KernelPtr& kernel, const PointsPtr& points,
                              std::optional<Index> count, bool centred);

}  // namespace opkern
