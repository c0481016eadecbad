// Solving in feature space, in O(n·W²), for a kernel J = Φ·Φᵀ with W features.
#pragma once

#include "solvers/system.hpp"

namespace opkern {

// Whether the normal matrix of this many features is clearly smaller than the Gram matrix.
inline bool few_features(double count, Index unknowns) { return count <= 0.75 * double(unknowns); }

// An inverse that keeps Uᵀ·c = 0, and refers to its family.
class FeatureInverse : public Inverse {
 public:
  // If the noise is too small for the exact inverse to be refined, this one gives the coefficients
  // of least norm with the same predictions, and so does not solve the system itself.
  bool least_norm = false;
  bool singular = false;
  // In that case, the largest relative error that rounding those coefficients put into the
  // predictions of any solve so far. It is large where the features' scales differ widely.
  mutable double rounding_error = 0;
};

// The family's kernel must have features. A `truncated` inverse drops the directions that are null
// in J to working precision, even where scaled features would resolve them.
std::shared_ptr<const FeatureInverse> feature_inverse(const Run& run, const Shifted& family,
                                                      bool truncated);

}  // namespace opkern
