// A check of users' numbers at the speed of reading them.
#pragma once

#include "runtime/run.hpp"

namespace opkern {

bool all_finite(const double* values, Index count);

}  // namespace opkern
