#include "inference/decoupling.hpp"

#include <Eigen/LU>

#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

// Output p of a query has the covariance M[p, j]·k with component j, for M = B·V.
struct Crossed {
  Crossed(const Run& run, const Decoupling& parts, const Query& query, Range range) {
    const Term term = query.separable_term(query.points);
    const Buffer<double> k(parts.scalar.size(), range.size);
    gram(run, *term.kernel, {*term.points, range, query.derivative},
         *query.separable_term(query.training).points, k.t());
    M = multiply(run, ConstView(term.coupling).col_block({0, parts.V.rows()}), parts.V);
    if (parts.levels.size() > 0) sums = multiply(run, k.t(), parts.H);
    explained = parts.solver.explain(run, k, std::max<Index>(query.group, 1));
  }

  Matrix M;
  Matrix sums;       // kᵀ·h_j, with a row for each point
  Matrix explained;  // kᵀ·A_j⁻¹·k
};

// rootᵀ·Uᵀ·A⁻¹·k.
Matrix seen_by_intercept(const Run& run, const Decoupling& parts, const Crossed& crossed,
                         Index points) {
  const Index T = crossed.M.rows(), q = parts.levels.cols();
  Matrix seen(q, points * T);
  for (Index k = 0; k < q; ++k) {
    const Matrix own =
        parts.independent()
            ? Matrix(crossed.M.col(k) * parts.levels(k, k) * crossed.sums.col(k).transpose())
            : multiply(run, Matrix(crossed.M * parts.levels.col(k).asDiagonal()),
                       ConstView(crossed.sums).t());
    seen.row(k) = own.reshaped();
  }
  return seen;
}

// The intercept adds Σ_j (ℓ_j·sums_j·M[p, j] − levels[p, j])² to the variance of output p. Once
// that square is expanded, all points share each matrix product.
void add_independent_intercepts(const Run& run, const Decoupling& parts, const Query& query,
                                Crossed& crossed, View variances) {
  const Matrix seen = crossed.sums * parts.levels.diagonal().asDiagonal();
  crossed.explained -= seen.cwiseAbs2();
  if (!query.with_intercept) return;
  const Matrix levels = parts.intercept.levels_for(query);
  multiply_add<double>(run, -2, seen, ConstView(Matrix(crossed.M.cwiseProduct(levels))).t(),
                       variances);
  const Eigen::ArrayXd own = levels.rowwise().squaredNorm();
  for (Index i = 0; i < variances.rows; ++i) variances.row(i) += own;
}

// The block of points a and b loses M·diag(explained[a, b])·Mᵀ. Its row p is a row of `explained`
// times one matrix, so the same row of many blocks is one product.
void subtract_blocks(const Run& run, const Crossed& crossed, Index width, View out) {
  const Index T = crossed.M.rows(), points = out.rows / T;
  const ConstView explained(crossed.explained);
  const Partition runs{points, width == 1 ? points : 64};
  const Flops work = double(out.rows) * double(out.cols) * double(T + 20);
  run.parallel_for(runs.count() * T, work, [&](Index task) {
    const Range own = runs[runs.count() - 1 - task / T];
    const Index p = task % T;
    const Matrix weights = crossed.M.row(p).asDiagonal() * crossed.M.transpose();
    if (width == 1) {
      return multiply_add<double>(-1, explained, weights,
                                  {out.at(p, 0), points, T, T * out.row_step, 1});
    }
    for (Index a = own.begin; a < own.end(); ++a) {
      const Index count = a % width + 1;
      multiply_add<double>(-1, explained.row_block({a * width, count}), weights,
                           {out.at(a * T + p, 0), count, T, T, 1});
    }
  });
}

}  // namespace

Decoupling::Decoupling(const Run& run, const Components& components, const ComponentSolver& solver,
                       const Matrix& basis)
    : solver(solver), scalar(components.scalar), V(components.basis), gains(components.gains()) {
  H = basis.cols() > 0 ? solver.solve(run, Vector::Ones(scalar.size()))
                       : Matrix::Zero(scalar.size(), V.cols());
  const Matrix e = multiply(run, ConstView(V).t(), basis);
  const Vector totals = H.colwise().sum();
  intercept = InterceptPosterior::of(
      run, basis, multiply(run, ConstView(e).t(), Matrix(totals.asDiagonal() * e)));
  levels = multiply(run, e, intercept.root);
  if (!independent()) return;
  // Any rotation of a root is a root. This one gives each component a free number of its own.
  const Matrix rotation = levels.transpose() * totals.cwiseSqrt().asDiagonal();
  intercept.root = multiply(run, intercept.root, rotation);
  intercept.levels = multiply(run, intercept.levels, rotation);
  levels = totals.array().rsqrt().matrix().asDiagonal();
}

void Decoupling::explain(const Run& run, const Query& query, Range range, View out) const {
  const Index T = query.kernel->outputs();
  Crossed crossed(run, *this, query, range);
  const View variances(out.data, range.size, T, T, 1);
  if (query.group == 0 && independent()) {
    add_independent_intercepts(run, *this, query, crossed, variances);
  } else {
    intercept.add_covariance(run, query, seen_by_intercept(run, *this, crossed, range.size), out);
  }
  if (query.group > 0) return subtract_blocks(run, crossed, query.group, out);
  multiply_add<double>(run, -1, crossed.explained, ConstView(Matrix(crossed.M.cwiseAbs2())).t(),
                       variances);
}

// f = V⁻ᵀ·(the components), and given b those are independent.
Sources Decoupling::sources(const Run& run, const Query& query) const {
  const Index m = query.points->size;
  Crossed crossed(run, *this, query, {0, m});
  const Term term = query.separable_term(query.points);
  Matrix prior(m, m);
  gram(run, *term.kernel, *term.points, *term.points, View(prior).t());
  Sources found{V.transpose().partialPivLu().inverse() * gains.cwiseSqrt().asDiagonal(),
                std::move(crossed.explained),
                intercept.deviation(query, seen_by_intercept(run, *this, crossed, m))};
  for (Index j = 0; j < V.cols(); ++j) {
    found.covariances.col(j) = prior.reshaped() - gains[j] * found.covariances.col(j);
    tidy(run, {&found.covariances(0, j), m, m, m, 1});
  }
  return found;
}

}  // namespace opkern
