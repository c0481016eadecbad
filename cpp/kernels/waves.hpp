// Fourier features.
#pragma once

#include "linalg/view.hpp"

namespace opkern {

// Wave w of point i is the cosine of angles(i, w), and then the cosine a quarter turn later:
// out(i·T + p, 2w + k) = amplitudes(p, 2w + k)·cos(angles(i, w) + k·π/2). The last wave may lack
// its second column. All have contiguous rows.
void waves(const Run& run, ConstView angles, ConstView amplitudes, View out);

}  // namespace opkern
