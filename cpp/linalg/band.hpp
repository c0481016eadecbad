// A = Q·B·Qᵀ with B banded: after one reduction, each shift of A is a cheap banded solve.
#pragma once

#include <optional>
#include <vector>

#include "linalg/memory.hpp"

namespace opkern {

// Unlike a reduction to tridiagonal form, this one is all matrix products, and so runs at the
// machine's rate on every thread.
class BandReduction {
 public:
  // Takes over `a`, of which the lower triangle is read.
  BandReduction(const Run& run, Buffer<double> a);
  static Flops cost(Index size) { return 2.0 * std::pow(double(size), 3); }
  // The number of B's diagonals below the main one.
  static Index width(Index size);

  Index size() const { return a_.rows; }
  // B(j + k, j) is band()(k, j).
  const Matrix& band() const { return band_; }

  // b = Qᵀ·b and b = Q·b.
  void to_band(const Run& run, View b) const { reflect(run, b, true); }
  void from_band(const Run& run, View b) const { reflect(run, b, false); }

  // Forms Q in the reduction's own storage, for 4n³/3 operations. Only band() remains valid.
  Buffer<double> take_basis(const Run& run);

 private:
  // Panel k's reflection is I − V·T·Vᵀ on the rows below the band; V stands in a_.
  View reflectors(Index k) const;
  // The product of some consecutive reflections as one: its V, and V·T.
  std::pair<Matrix, Matrix> merged(const Run& run, Range panels) const;
  void update_trailing(const Run& run, ConstView v, ConstView t, View trailing) const;
  void reflect(const Run& run, View b, bool transposed) const;

  Buffer<double> a_;
  Index width_;
  Matrix band_;
  std::vector<Matrix> t_;
};

// b = (gain·B + noise·I)⁻¹·b. Returns that matrix's Cholesky factor, stored as the band is, or
// nothing if it is singular to working precision. With `lower_only`, b = L⁻¹·b for that factor.
std::optional<Matrix> solve_shifted(const Matrix& band, double gain, double noise, View b,
                                    bool lower_only = false);

}  // namespace opkern
