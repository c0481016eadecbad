// Covariances of a separable process, from its components. No (n·T)² matrix is formed.
//
// Only the intercept couples the components. In component j it is a constant, e_jᵀ·b with
// e_j = basisᵀ·V[:, j], so all that it needs is h_j = A_j⁻¹·1.
#pragma once

#include "inference/components.hpp"

namespace opkern {

struct Decoupling {
  // `solver` must outlive this. `basis` takes the intercept's free numbers to the outputs.
  Decoupling(const Run& run, const Components& components, const ComponentSolver& solver,
             const Matrix& basis);

  // As Posterior's.
  void explain(const Run& run, const Query& query, Range range, View out) const;
  Sources sources(const Run& run, const Query& query) const;

  // With an intercept for each output the components are independent, and `levels` is diagonal.
  bool independent() const { return levels.cols() == levels.rows(); }

  const ComponentSolver& solver;
  Observed scalar;
  Matrix V;
  Vector gains;
  Matrix H;  // h_j, as columns
  InterceptPosterior intercept;
  Matrix levels;  // row j is e_jᵀ·root
};

}  // namespace opkern
