#include "solvers/problem.hpp"

#include "kernels/families.hpp"
#include "linalg/finite.hpp"
#include "operators/gram.hpp"
#include "solvers/features.hpp"
#include "solvers/planner.hpp"
#include "solvers/reduction.hpp"

namespace opkern {
namespace {

// Every solver reads each entry at least twice. Where a scalar factor is costly (wide or sparse
// rows, or the host's function) and memory is ample, it is evaluated once, and then looked up.
std::optional<Problem> tabulated(const Run& run, const Problem& problem) {
  constexpr Flops kCostly = 150;
  const std::vector<Term> terms = problem.kernel->terms(problem.points);
  const Term& term = terms[0];
  const Index n = problem.points->size, features = term.kernel->feature_count(*term.points);
  const bool costly = term.points->sparse || term.kernel->block_cost(*term.points) > kCostly;
  if (terms.size() > 1 || !term.separable() || !costly ||
      32 * double(n) * double(n) > run.max_memory() ||
      (has_small_weights(*term.kernel, *term.points, problem.y.cols()) &&
       few_features(std::min(double(features), term.kernel->feature_entries(*term.points)), n))) {
    return {};
  }
  RowMatrix values(n, n);
  gram(run, *term.kernel, *term.points, *term.points, values);
  Problem table = problem;
  table.points = Points::dense(Table(Vector::LinSpaced(n, 0, double(n - 1))));
  table.kernel = kernels::lookup(std::move(values));
  if (problem.kernel->outputs() > 1) table.kernel = kernels::separable(table.kernel, term.coupling);
  return table;
}

}  // namespace

void Problem::check() const {
  kernel->check(*points);
  const Index T = kernel->outputs();
  expect(points->size > 0 && y.rows() == points->size && y.cols() > 0,
         "y must have one row per point.");
  expect(noise.rows() == y.rows() && noise.cols() == y.cols(), "noise must be shaped as y.");
  expect(intercept_basis.rows() == T && intercept_basis.cols() <= T && intercept_basis.allFinite(),
         "the intercept's basis must have one row per output.");
  if (directions.size() > 0) {
    expect(directions.rows() == y.rows() && directions.cols() == T && y.cols() == 1,
           "directions must have one row per value of y, and one column per output.");
  } else {
    expect(T == 1 || y.cols() == T, "y must have one column per output.");
  }
  expect(noise.minCoeff<Eigen::PropagateNaN>() > 0, "noise must be positive.");
  expect(
      all_finite(y.data(), y.size()) || (noise.array() == kInfinity || y.array().isFinite()).all(),
      "y must be finite where it is observed.");
}

Solution solve(const Run& run, const Problem& problem, const Options& options) {
  if (const std::optional<Problem> table =
          options.remote ? std::nullopt : tabulated(run, problem)) {
    Options rest = options;
    rest.bytes_in_use += 8 * std::pow(double(problem.points->size), 2);
    return solve(run, *table, rest);
  }
  Solution solution = empty_solution(problem);
  for (const std::vector<Index>& columns : independent_groups(problem)) {
    const Reduction reduction(run, problem, columns, /*drop_null_directions=*/true);
    const Fit fit = plan_and_solve(run, reduction.system(), reduction.translate(options));
    reduction.write(fit.coefficients, fit.intercept, solution);
    // The least exact method names the whole.
    if (solution.method != Method::kConjugateGradients) solution.method = fit.method;
    solution.iterations = std::max(solution.iterations, fit.iterations);
    solution.residual = std::max(solution.residual, fit.residual);
    solution.converged &= fit.converged;
    solution.singular |= fit.singular;
  }
  return solution;
}

}  // namespace opkern
