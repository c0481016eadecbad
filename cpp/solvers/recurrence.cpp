#include "solvers/recurrence.hpp"

namespace opkern {

Row Recurrence::dots(const Matrix& a, const Matrix& b) const {
  const Row each = a.cwiseProduct(b).colwise().sum();
  return coupled_ ? Row::Constant(each.size(), each.sum()) : each;
}

void Recurrence::turn(const Matrix& residual, Matrix z) {
  Row energy = dots(residual, z);
  if (direction_.size() > 0) {
    // Polak and Ribière's form tolerates a preconditioner that rounds.
    const Row beta = active_.select(-step_ * dots(z, image_) / energy_, 0);
    z += direction_ * beta.matrix().asDiagonal();
  }
  direction_ = std::move(z);
  energy_ = std::move(energy);
}

void Recurrence::step(Matrix image, Matrix& solution, Matrix& residual) {
  image_ = std::move(image);
  const Row curvature = dots(direction_, image_);
  broke_down_ |= (active_ && energy_ <= 0).any();
  continue_only(curvature > 0 && energy_ > 0);  // else rounding has broken the iteration
  step_ = active_.select(energy_ / curvature, 0);
  solution += direction_ * step_.matrix().asDiagonal();
  residual -= image_ * step_.matrix().asDiagonal();
}

}  // namespace opkern
