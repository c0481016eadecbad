// The exact posterior of a separable problem, from factorisations of its components.
#pragma once

#include "inference/components.hpp"

namespace opkern {

// Null if a component is singular.
std::unique_ptr<ExactPosterior> decoupled_posterior(const Run& run, EvidencePtr evidence,
                                                    const Components& components, Purpose purpose,
                                                    const ExactPosterior* earlier);

}  // namespace opkern
