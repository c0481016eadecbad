#include "operators/expansion.hpp"

#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

// The entries of a contiguous matrix, row after row.
template <class T>
ViewOf<T> as_column(ViewOf<T> matrix) {
  const Index size = matrix.rows * matrix.cols;
  return {matrix.data, size, 1, 1, size};
}

}  // namespace

Expansion::Expansion(const Run& run, KernelPtr kernel, PointsPtr z, ConstView coefficients)
    : kernel_(std::move(kernel)), z_(std::move(z)), outputs_(coefficients.cols) {
  for (Term& term : kernel_->terms(z_)) {
    const ConstView given = term.separable() ? coefficients : as_column(coefficients);
    // Thin products read columns, and wide ones rows.
    const bool thin = given.cols <= kThinColumns;
    const Buffer<double> storage(thin ? given.rows : given.cols, thin ? given.cols : given.rows);
    const View own = thin ? View(storage) : storage.t();
    if (term.separable() && kernel_->outputs() > 1) {
      own.fill(0);
      multiply_add<double>(run, 1, given, term.coupling, own);
    } else {
      copy(given, own);
    }
    Matrix weights = has_small_weights(*term.kernel, *term.points, own.cols)
                         ? feature_weights(run, *term.kernel, *term.points, own)
                         : Matrix();
    parts_.push_back({std::move(term), storage, own, std::move(weights)});
  }
}

void Expansion::evaluate(const Run& run, const PointsPtr& x, bool derivative, View out) const {
  const Stage stage(run, "multiplying");
  out.fill(0);
  if (out.rows == 0 || out.cols == 0 || z_->size == 0) return;
  // A lone term that reads the kernel's own points spares a copy of its coupling.
  const bool own_points = parts_.size() == 1 && parts_[0].term.points == z_;
  const std::vector<Term> queries =
      own_points ? std::vector<Term>{{nullptr, x, {}}} : kernel_->terms(x);
  const bool apart = outputs_ > 1 && outputs_ <= kThinColumns;
  Matrix by_columns = Matrix::Zero(apart ? out.rows : 0, outputs_);
  for (std::size_t t = 0; t < parts_.size(); ++t) {
    const auto& [term, storage, coefficients, weights] = parts_[t];
    const Span rows = Span(*queries[t].points).differentiated(derivative);
    const View sum = coefficients.cols == 1 ? as_column(out) : apart ? View(by_columns) : out;

    if (weights.size() > 0 && term.kernel->feature_count(*rows.points) == weights.rows()) {
      add_features(run, *term.kernel, rows, weights, sum);
    } else {
      add_product(run, stage, *term.kernel, rows, *term.points, coefficients, sum);
    }
  }
  if (apart) Eigen::Map<RowMatrix>(out.data, out.rows, out.cols) += by_columns;
}

}  // namespace opkern
