#include "linalg/finite.hpp"

#include <Eigen/Core>

namespace opkern {

// 0·x is 0 for a finite x, and NaN otherwise. Eigen's allFinite does not vectorise.
bool all_finite(const double* values, Index count) {
  return (Eigen::Map<const Eigen::ArrayXd>(values, count) * 0.0).sum() == 0;
}

}  // namespace opkern
