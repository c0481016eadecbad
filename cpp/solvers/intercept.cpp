#include "solvers/intercept.hpp"

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "linalg/symmetric.hpp"

namespace opkern {

Intercept::Intercept(RowMatrix table, Index rows, std::vector<Index> row_of)
    : table_(std::move(table)), rows_(rows), row_of_(std::move(row_of)) {}

Matrix Intercept::dense() const {
  if (table_.rows() == 1) return table_.replicate(rows_, 1);
  Matrix U(rows_, size());
  for (Index a = 0; a < rows_; ++a) U.row(a) = row(a);
  return U;
}

Matrix Intercept::normal_matrix(const Run& run, const Vector& weights) const {
  const RowMatrix weighted = totals(weights, {}).col(0).asDiagonal() * table_;
  return multiply(run, ConstView(table_).t(), weighted);
}

Matrix Intercept::drop_open_part(const Run& run) {
  const Matrix normal = normal_matrix(run, Vector::Ones(rows_));
  const Matrix root = inverse_root(run, normal, 100 * null_share(rows_));
  if (root.cols() == size()) return Matrix::Identity(size(), size());
  // normal·root spans the row space of U; make it orthonormal.
  Matrix kept = multiply(run, normal, root);
  for (Index j = 0; j < kept.cols(); ++j) {
    for (int pass = 0; pass < 2; ++pass) {  // the second takes off what rounding left
      for (Index k = 0; k < j; ++k) kept.col(j) -= kept.col(k).dot(kept.col(j)) * kept.col(k);
    }
    kept.col(j).normalize();
  }
  table_ = multiply(run, table_, kept);
  return kept;
}

Matrix Intercept::totals(ConstView values, const Vector& weights) const {
  Matrix sums = Matrix::Zero(table_.rows(), values.cols);
  const bool weighted = weights.size() > 0;
  for (Index k = 0; k < values.cols && size() > 0; ++k) {
    if (table_.rows() == 1 && values.by_columns()) {
      sums(0, k) = weighted ? (values.col(k) * weights.array()).sum() : values.col(k).sum();
    } else {
      for (Index a = 0; a < rows_; ++a)
        sums(row_of(a), k) += values(a, k) * (weighted ? weights[a] : 1);
    }
  }
  return sums;
}

Matrix Intercept::transposed_times(const Run& run, ConstView values) const {
  return multiply(run, ConstView(table_).t(), totals(values, {}));
}

Matrix Intercept::levels(const Run& run, const Matrix& b) const { return multiply(run, table_, b); }

void Intercept::subtract(const Run& run, const Matrix& b, View values) const {
  if (size() == 0) return;
  const Matrix fitted = levels(run, b);
  for (Index k = 0; k < values.cols; ++k) {
    if (table_.rows() == 1 && values.by_columns()) {
      values.col(k) -= fitted(0, k);
    } else {
      for (Index a = 0; a < rows_; ++a) values(a, k) -= fitted(row_of(a), k);
    }
  }
}

void Intercept::weigh(const Run& run, const Vector& weights) {
  weights_ = weights;
  inverse_root_ = inverse_root(run, normal_matrix(run, weights), kEpsilon);
}

Matrix Intercept::solve_normal(const Run& run, const Matrix& moments) const {
  return multiply_by_square(run, inverse_root_, moments);
}

Matrix Intercept::remove_from(const Run& run, Matrix& values) const {
  if (size() == 0) return Matrix(0, values.cols());
  const Matrix b =
      solve_normal(run, multiply(run, ConstView(table_).t(), totals(values, weights_)));
  subtract(run, b, values);
  return b;
}

}  // namespace opkern
