// A fitted function, f = Σ_j K(·, z_j)·c_j, with all that does not depend on the query done once.
#pragma once

#include "kernels/kernel.hpp"

namespace opkern {

class Expansion {
 public:
  // `coefficients` has a contiguous row for each point of z: of the kernel's outputs, or of any
  // length if the kernel is scalar. It is copied.
  Expansion(const Run& run, KernelPtr kernel, PointsPtr z, ConstView coefficients);

  const Kernel& kernel() const { return *kernel_; }
  const Points& points() const { return *z_; }
  Index outputs() const { return outputs_; }

  // out = f(x), or its derivative along x's tangent. It is contiguous, with a row for each point.
  void evaluate(const Run& run, const PointsPtr& x, bool derivative, View out) const;

 private:
  struct Part {
    Term term;
    Buffer<double> storage;
    View coefficients;  // times B for a separable term, and as one column for any other
    Matrix weights;     // Φ(z)ᵀ·coefficients, or empty
  };

  KernelPtr kernel_;
  PointsPtr z_;
  Index outputs_;
  std::vector<Part> parts_;
};

}  // namespace opkern
