// Chooses how much preconditioner to buy. The factor shows how fast the spectrum falls while it
// grows, so the plan is revised after each block, and given up early if a direct solve is cheaper.
#pragma once

#include "solvers/low_rank.hpp"

namespace opkern {

struct Budget {
  Flops product;  // for one product with the system
  Flops rival;    // for the best direct solve; infinite if there is none
  double bytes;   // for the preconditioner
  double tolerance;
  std::uint64_t seed;
  NeighbourSearch neighbours;  // may be absent
  bool try_single;             // whether float32 may be used where it looks safe
};

struct Preconditioning {
  InversePtr inverse;  // null if the rival is cheaper
  double iterations = 0;
  Flops application = 0;
  bool single = false;
};

// The result refers to `family`.
Preconditioning precondition(const Run& run, const Shifted& family, const Budget& budget);

// The classical bound for a condition number of 1 + level, and a product for the true residual.
double expected_iterations(double level, double tolerance);

// An estimate of the largest eigenvalue of E·J·E, from the absolute sums of a few rows.
double estimate_largest(const Run& run, const Observed& observed, const Vector& whiten);

// Whether float32 can precondition a matrix with this condition number.
inline bool fits_single_precision(double condition) { return 6e-8 * condition < 0.1; }

}  // namespace opkern
