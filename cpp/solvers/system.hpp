// Linear systems as solvers see them.
#pragma once

#include "operators/observed.hpp"
#include "solvers/intercept.hpp"
#include "solvers/problem.hpp"

namespace opkern {

// The matrix gain·J + noise·diag(S).
struct Shift {
  double gain = 1, noise = 1;

  bool operator==(const Shift&) const = default;
};

// A family of matrices that differ by a shift, each serving some columns of a right-hand side, and
// the constraint Uᵀ·c = 0 that they share.
struct Shifted {
  Observed observed;  // J
  Vector diagonal;    // of J
  Vector noise;       // S
  Intercept intercept;
  std::vector<Shift> shifts;                   // distinct
  std::vector<std::vector<Index>> columns_of;  // each shift

  Shifted(const Run& run, Observed observed, Vector noise, Intercept intercept,
          const std::vector<Shift>& of_column);

  Index size() const { return observed.size(); }
  Index columns() const;
  Vector diagonal_of(const Shift& shift) const {
    return shift.gain * diagonal + shift.noise * noise;
  }
  // The largest gain/noise.
  double strongest() const;

  // A size for each observation that is proportional to the noise within an output, and as large as
  // the matrix's diagonal, however small the noise.
  Vector typical_sizes(const Shift& shift) const;

  // The gain and the noise of each of `count` columns. A single shift serves any number.
  std::pair<Vector, Vector> of_columns(Index count) const;

  // Calls visit(s, columns) with the columns of `values` that shift s serves, and keeps its
  // changes. A single shift serves any number of columns.
  void for_each_shift(Matrix& values, const std::function<void(Index, Matrix&)>& visit) const;
};

double median(Vector values);

// The family with gains of 1, and its right-hand side.
struct System : Shifted {
  Matrix y;
};

struct Fit : Summary {
  Matrix coefficients;      // shaped as y
  Matrix intercept;         // the free numbers × y's columns
  bool broke_down = false;  // rounding made the preconditioner indefinite
};

// An exact or approximate solver: a factorisation, or a preconditioner.
class Inverse {
 public:
  virtual ~Inverse() = default;
  virtual void solve(const Run& run, Matrix& values) const = 0;
};
using InversePtr = std::shared_ptr<const Inverse>;

// Makes any inverse M keep Uᵀ·c = 0: z = M·r − M·U·(Uᵀ·M·U)⁻¹·Uᵀ·M·r. If `columns` is over 1, M
// differs between that many columns, and U has one column.
InversePtr constrained(const Run& run, InversePtr inverse, const Intercept& intercept,
                       Index columns);
InversePtr constrained(const Run& run, InversePtr inverse, const Shifted& family);

// Solves in the precision T: calls solve(columns), with each column scaled into that type's range.
template <class T, class Solve>
void in_precision(Matrix& values, Solve solve) {
  if constexpr (std::is_same_v<T, double>) {
    solve(values);
  } else {
    const Vector scale = values.cwiseAbs().colwise().maxCoeff().cwiseMax(1e-300);
    MatrixOf<T> narrow = (values * scale.cwiseInverse().asDiagonal()).template cast<T>();
    solve(narrow);
    values = narrow.template cast<double>() * scale.asDiagonal();
  }
}

}  // namespace opkern
