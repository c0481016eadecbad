// The restricted log likelihood and its gradient, of all observations or summed over blocks.
#pragma once

#include "solvers/problem.hpp"

namespace opkern {

struct Likelihood {
  double value = 0;  // −∞ if a matrix is singular to working precision
  Vector by_kernel;
  RowMatrix by_noise;  // shaped as the problem's noise
};

// Each block of rows counts as independent of the others, with an intercept of its own; no blocks
// means all rows together. `decouple` promises that the kernel is a kernels::separable node.
Likelihood likelihood(const Run& run, const Problem& problem,
                      const std::vector<std::vector<Index>>& blocks, bool decouple,
                      bool with_gradient);

}  // namespace opkern
