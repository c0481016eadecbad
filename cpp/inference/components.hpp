// A separable problem as independent scalar ones. Component j observes the combination V[:, j] of
// the outputs, and has the covariance A_j = gain_j·k + diag(noise_j).
#pragma once

#include "inference/posterior.hpp"

namespace opkern {

// Components that have one matrix.
struct Group {
  double gain;
  std::vector<Index> rows;  // the points observed
  Vector noise;             // at those
  std::vector<Index> members;

  // Sets each member's column of `found` as ComponentSolver::explain does, to leftᵀ·right.
  void set_products(const Run& run, ConstView left, ConstView right, Index width,
                    Matrix& found) const;
};

struct Components {
  Observed scalar;  // k at every point
  Matrix basis;     // V
  std::vector<Group> groups;
  bool shifted;  // every group has every row, and their noises are proportional

  // Nothing unless the problem is spectral, or its outputs are independent.
  static std::optional<Components> of(const Run& run, const Evidence& evidence);

  Vector gains() const;
  Observed observed_by(const Group& group) const {
    return std::ssize(group.rows) == scalar.size() ? scalar : scalar.take(group.rows);
  }

  // One eigensystem costs about as much as this many Cholesky factors with their inverses.
  static constexpr Index kFactorsPerEigensystem = 9;
  bool by_eigensystem(const Run& run) const;
  Cost cost(const Run& run) const;
};

// Solves with each component's matrix. Arguments have a row for every point, observed or not.
class ComponentSolver {
 public:
  virtual ~ComponentSolver() = default;

  // Column j of the result is A_j⁻¹·values.
  virtual Matrix solve(const Run& run, const Vector& values) const = 0;
  // Column j is kᵀ·A_j⁻¹·k within each run of `width` columns of k, flattened by rows. Only each
  // run's lower triangle counts.
  virtual Matrix explain(const Run& run, ConstView k, Index width) const = 0;
};

// One that has factorised them.
class ComponentInverses : public ComponentSolver {
 public:
  // Null if a component is singular to working precision.
  static std::unique_ptr<ComponentInverses> of(const Run& run, const Components& components,
                                               Purpose purpose, const ComponentInverses* earlier);

  virtual bool singular() const = 0;
  // As ExactPosterior's.
  virtual double patience() const { return kInfinity; }
  // Σ_j log|A_j|.
  virtual double log_determinant() const = 0;
  // Column j of the result is A_j⁻¹·values[:, j].
  virtual Matrix solve_each(const Run& run, const Matrix& values) const = 0;

  // The gradient of −½·Σ_j log|A_j|. It uses the inverses up.
  struct Slopes {
    Vector kernel, gains;
    Matrix noise;
  };
  virtual Slopes determinant_gradient(const Run& run) && = 0;
};

}  // namespace opkern
