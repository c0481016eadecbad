#include "inference/query.hpp"

#include "linalg/symmetric.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

constexpr Index kStrip = 96;  // rows of a group's matrix for each task

// visit(matrix, first, strip) for each strip of rows of each group's matrix, whose first row is
// that row of `out`. Within a group the longest strips go first.
template <class Visit>
void for_each_strip(const Run& run, View out, Flops work, Visit visit) {
  const Partition groups{out.rows, out.cols}, strips{out.cols, kStrip};
  const auto one = [&](Index group, Index s) {
    visit(out.row_block(groups[group]), groups[group].begin, strips[strips.count() - 1 - s]);
  };
  if (strips.count() == 1) {
    for (Index g = 0; g < groups.count(); ++g) one(g, 0);
    return;
  }
  run.parallel_for(groups.count() * strips.count(), work,
                   [&](Index task) { one(task / strips.count(), task % strips.count()); });
}

}  // namespace

Term Query::separable_term(const PointsPtr& at) const {
  std::vector<Term> terms = kernel->terms(at);
  expect(terms.size() == 1 && terms[0].separable(), "the query's kernel must be separable too.");
  return std::move(terms[0]);
}

void Query::prior(const Run& run, Range range, View out) const {
  const Index T = kernel->outputs();
  if (group == 1) return diagonal_blocks(run, *kernel, span(range), span(range), out);
  if (group > 1) {
    const Partition groups{range.size, group};
    for (Index g = 0; g < groups.count(); ++g) {
      const Span own = span(range).slice(groups[g]);
      gram(run, *kernel, own, own, out.row_block(entries(groups[g], T)));
    }
    return;
  }
  Eigen::Map<Matrix> variances(out.data, T, range.size);
  variances.setZero();
  for (const Term& term : kernel->terms(points)) {
    const Index own = term.kernel->outputs();
    const Span at(*term.points, range, derivative);
    RowMatrix blocks(range.size * own, own);
    diagonal_blocks(run, *term.kernel, at, at, blocks);
    for (Index i = 0; i < range.size; ++i) {
      if (term.separable()) {
        variances.col(i) += blocks(i, 0) * term.coupling.diagonal();
      } else {
        variances.col(i) += blocks.middleRows(i * T, T).diagonal();
      }
    }
  }
}

void add_products(const Run& run, double sign, ConstView left, ConstView right, View out) {
  if (left.rows == 0) return;
  if (out.cols == 1) {
    for (Index k = 0; k < left.cols; ++k) out(k, 0) += sign * (left.col(k) * right.col(k)).sum();
    return;
  }
  const Flops work = double(out.rows) * double(out.cols) * double(left.rows + 10);
  for_each_strip(run, out, work, [&](View matrix, Index first, Range strip) {
    multiply_add<double>(run, sign, left.col_block({first + strip.begin, strip.size}).t(),
                         right.col_block({first, strip.end()}),
                         matrix.block(strip, {0, strip.end()}));
  });
}

void tidy(const Run& run, View out) {
  for (Index a = 0; out.cols == 1 && a < out.rows; ++a) out(a, 0) = std::max(out(a, 0), 0.0);
  if (out.cols == 1) return;
  const Flops work = 20 * double(out.rows) * double(out.cols);
  for_each_strip(run, out, work, [&](View matrix, Index, Range strip) {
    const Range before{0, strip.begin};
    for (Index a = strip.begin; a < strip.end(); ++a) matrix(a, a) = std::max(matrix(a, a), 0.0);
    mirror_lower(matrix.block(strip, strip));
    copy(matrix.block(strip, before).t(), matrix.block(before, strip));
  });
}

InterceptPosterior InterceptPosterior::of(const Run& run, const Matrix& basis, Matrix normal) {
  Matrix root = Matrix::Identity(normal.rows(), normal.rows());
  double log_determinant = 0;
  if (normal.size() > 0 && !blas::potrf<double>(normal)) {
    log_determinant = NAN;
  } else if (normal.size() > 0) {
    blas::trsm<double>(ConstView(normal).t(), blas::Side::kUpper, root);
    log_determinant = 2 * normal.diagonal().array().log().sum();
  }
  return {root, multiply(run, basis, root), log_determinant};
}

Matrix InterceptPosterior::levels_for(const Query& query) const {
  Matrix found = levels.row(0).replicate(query.kernel->outputs(), 1);
  found.topRows(levels.rows()) = levels;
  return found;
}

Matrix InterceptPosterior::deviation(const Query& query, Matrix seen) const {
  const Index T = query.kernel->outputs();
  if (!query.with_intercept) return seen;
  const Matrix transposed = levels_for(query).transpose();
  for (Index first = 0; first < seen.cols(); first += T) seen.middleCols(first, T) -= transposed;
  return seen;
}

void InterceptPosterior::add_covariance(const Run& run, const Query& query, Matrix seen,
                                        View out) const {
  const Matrix r = deviation(query, std::move(seen));
  add_products(run, 1, r, r, out);
}

}  // namespace opkern
