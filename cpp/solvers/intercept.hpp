// The matrix U, which takes the intercept's free numbers to the observations.
#pragma once

#include <vector>

#include "linalg/view.hpp"

namespace opkern {

// Row a of U is a row of a small table, so that many outputs need no dense matrix.
class Intercept {
 public:
  // Row a is table.row(row_of[a]). Without `row_of` it is row a, or the table's only row.
  Intercept(RowMatrix table, Index rows, std::vector<Index> row_of = {});
  static Intercept none(Index rows) { return {RowMatrix(1, 0), rows}; }
  static Intercept constant(Index rows) { return {RowMatrix::Ones(1, 1), rows}; }

  Index size() const { return table_.cols(); }
  Index row_of(Index a) const { return !row_of_.empty() ? row_of_[a] : table_.rows() == 1 ? 0 : a; }
  auto row(Index a) const { return table_.row(row_of(a)); }
  Matrix dense() const;

  // Restricts the free numbers to those that the observations determine. The result takes the
  // remaining ones to the original ones, and is orthonormal.
  Matrix drop_open_part(const Run& run);

  // Row row_of(a) of this is row a of U·b.
  Matrix levels(const Run& run, const Matrix& b) const;
  // Uᵀ·values, and values −= U·b.
  Matrix transposed_times(const Run& run, ConstView values) const;
  void subtract(const Run& run, const Matrix& b, View values) const;

  // Sets the weights of the least-squares fits below.
  void weigh(const Run& run, const Vector& weights);
  // W·U.
  Matrix weighted() const { return size() > 0 ? Matrix(weights_.asDiagonal() * dense()) : dense(); }
  // (Uᵀ·W·U)⁻¹·moments.
  Matrix solve_normal(const Run& run, const Matrix& moments) const;
  // Takes U's fit off each column of `values`, and returns it.
  Matrix remove_from(const Run& run, Matrix& values) const;

 private:
  // The sums of `values` over the rows that share a row of the table. No weights means 1.
  Matrix totals(ConstView values, const Vector& weights) const;
  Matrix normal_matrix(const Run& run, const Vector& weights) const;

  RowMatrix table_;
  Index rows_;
  std::vector<Index> row_of_;
  Vector weights_;
  Matrix inverse_root_;
};

}  // namespace opkern
