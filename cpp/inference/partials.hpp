// A query for the gradient of a process whose kernel is radial(x, z)·B.
#pragma once

#include "inference/query.hpp"
#include "kernels/profile.hpp"

namespace opkern {

// Its points are the d axes of each of `points` in turn. They share that point's distances, so a
// pair costs O(d) in all, and not for each axis. With `blocks`, each point's axes are one group.
Query gradient_query(const Profile& profile, const Vector& length_scale, const Matrix& B,
                     PointsPtr training, const Points& points, bool blocks);

}  // namespace opkern
