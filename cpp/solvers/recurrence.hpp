// The steps of preconditioned conjugate gradients, for many columns at once. Its users supply the
// products and the preconditioner, and decide when each column stops.
#pragma once

#include "linalg/view.hpp"

namespace opkern {

using Row = Eigen::Array<double, 1, Eigen::Dynamic>;

class Recurrence {
 public:
  // Each column has an iteration of its own, unless they are `coupled`, and so one long vector.
  Recurrence(Index columns, bool coupled)
      : active_(Flags::Constant(columns, true)), coupled_(coupled) {}

  // Finds the next direction, given the residual and its preconditioned form z.
  void turn(const Matrix& residual, Matrix z);
  const Matrix& direction() const { return direction_; }
  // residualᵀ·z, at the last turn.
  const Row& energy() const { return energy_; }

  // Moves to the minimum along the direction, given its product with the matrix.
  void step(Matrix image, Matrix& solution, Matrix& residual);

  using Flags = Eigen::Array<bool, 1, Eigen::Dynamic>;
  // The other columns stop for good.
  void continue_only(const Flags& columns) { active_ = active_ && columns; }
  bool running() const { return active_.any(); }
  // Whether rounding made the preconditioner indefinite.
  bool broke_down() const { return broke_down_; }

 private:
  Row dots(const Matrix& a, const Matrix& b) const;

  Flags active_;
  bool coupled_, broke_down_ = false;
  Matrix direction_, image_;
  Row energy_, step_;
};

}  // namespace opkern
