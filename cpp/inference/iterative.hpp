// Exact covariances where no factorisation fits: each batch of queries is a linear system.
#pragma once

#include "inference/posterior.hpp"

namespace opkern {

std::unique_ptr<Posterior> iterative_posterior(const Run& run, Problem problem,
                                               const Options& options);

}  // namespace opkern
