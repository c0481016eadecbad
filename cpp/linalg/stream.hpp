// Writing results that are too large for any cache.
#pragma once

#include "linalg/view.hpp"

namespace opkern {

constexpr double kLargestCache = 64e6;  // bytes

// to = from, without first reading `to` from memory as an ordinary store does. `to` has contiguous
// rows.
void stream(ConstView from, View to);

}  // namespace opkern
