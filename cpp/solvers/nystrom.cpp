#include "solvers/nystrom.hpp"

#include "linalg/multiply.hpp"
#include "operators/gram.hpp"
#include "solvers/nystrom_preconditioner.hpp"
#include "solvers/recurrence.hpp"

namespace opkern {
namespace {

// K(x, z)·C for coefficients with one row per point.
RowMatrix times(const Run& run, const Kernel& kernel, const PointsPtr& x, const PointsPtr& z,
                const RowMatrix& C) {
  if (kernel.outputs() == 1) return product(run, kernel, x, z, Matrix(C));
  const Matrix column = product(run, kernel, x, z, {C.data(), C.size(), 1, 1, C.size()});
  return Eigen::Map<const RowMatrix>(column.data(), x->size, C.cols());
}

// Turns the values f + b at some rows into Σ u·(y − u·(f + b))/s over each row's observations.
void weigh_residuals(const Problem& problem, Index first, bool with_y, View values) {
  for (Index i = 0; i < values.rows; ++i) {
    const auto residual = [&](Index k, double fitted) {
      const double noise = problem.noise(first + i, k);
      return noise < kInfinity ? ((with_y ? problem.y(first + i, k) : 0) - fitted) / noise : 0;
    };
    if (problem.directions.size() == 0) {
      for (Index k = 0; k < values.cols; ++k) values(i, k) = residual(k, values(i, k));
      continue;
    }
    const auto u = problem.directions.row(first + i);
    double fitted = 0;
    for (Index p = 0; p < values.cols; ++p) fitted += u[p] * values(i, p);
    const double pull = residual(0, fitted);
    for (Index p = 0; p < values.cols; ++p) values(i, p) = pull * u[p];
  }
}

}  // namespace

RowMatrix nystrom_moments(const Run& run, const Problem& problem, const PointsPtr& centres,
                          const RowMatrix& function, bool with_y) {
  const Kernel& kernel = *problem.kernel;
  const Index n = problem.points->size, m = centres->size, T = problem.outputs();
  check_arguments(kernel, *centres, *problem.points);
  expect(function.rows() == m + 1 && function.cols() == T,
         "a function has a row for each centre and one for the intercept, and a column for each "
         "output.");
  const std::vector<Term> terms = kernel.terms(problem.points);
  if (terms.size() > 1 || !terms[0].separable()) {
    RowMatrix values = times(run, kernel, problem.points, centres, function.topRows(m));
    values.rowwise() += function.row(m);
    weigh_residuals(problem, 0, with_y, values);
    RowMatrix moments(m + 1, T);
    moments << times(run, kernel, centres, problem.points, values), values.colwise().sum();
    return moments;
  }

  // Each panel of the scalar kernel serves the product and then its transpose.
  const Term &rows = terms[0], cols = kernel.terms(centres)[0];
  const auto mixed = [&](ConstView C) {
    Matrix result(C.rows, C.cols);
    copy(C, View(result));
    return kernel.outputs() == 1 ? result : multiply(run, result, rows.coupling);
  };
  const Matrix coefficients = mixed(ConstView(function).row_block({0, m}));
  const Index side = rows.kernel->tile_points(*cols.points);
  const Partition panels{
      n, side > 256 || T > kThinColumns ? std::clamp<Index>((1 << 20) / m, 16, side) : 16};
  const Partition tiles{m, side};
  const Flops work = kernel.parallel_work(double(n) * double(m) * pair_cost(kernel, centres, 2));
  Matrix sums = Matrix::Zero(m + 1, T);
  parallel_sum<double>(run, panels.count(), work, sums, [&](Index p, View sum) {
    const Index height = panels[p].size;
    const Scratch storage(tiles.count() * height, tiles.step);
    const auto tile = [&](Index j) {
      return storage.block({j * height, height}, {0, tiles[j].size});
    };
    Matrix values = function.row(m).replicate(height, 1);
    for (Index j = 0; j < tiles.count(); ++j) {
      rows.kernel->block({*rows.points, panels[p]}, {*cols.points, tiles[j]}, tile(j));
      multiply_add<double>(1, tile(j), ConstView(coefficients).row_block(tiles[j]), values);
    }
    weigh_residuals(problem, panels[p].begin, with_y, values);
    for (Index j = tiles.count() - 1; j >= 0; --j)
      multiply_add<double>(1, tile(j).t(), values, sum.row_block(tiles[j]));
    for (Index k = 0; k < T; ++k) sum(m, k) += values.col(k).sum();
  });
  sums.topRows(m) = mixed(ConstView(sums).row_block({0, m}));
  return sums;
}

Solution solve_nystrom(const Run& run, const Problem& sample, const PointsPtr& centres,
                       const Moments& moments, const Options& options) {
  constexpr Index kDefaultIterations = 500, kPatience = 30;
  check_arguments(*sample.kernel, *centres, *sample.points);
  expect(centres->size > 0, "there must be at least one centre.");
  const Index m = centres->size;
  const NystromPreconditioner preconditioner(run, sample, centres);
  const Stage stage(run, "solving");

  const auto gradient = [&](const RowMatrix& function, bool with_y) {
    RowMatrix total = moments(function, with_y);
    expect(total.rows() == function.rows() && total.cols() == function.cols(),
           "moments must be shaped as the function.");
    total.topRows(m) -= times(run, *sample.kernel, centres, centres, function.topRows(m));
    return total;
  };
  Matrix function = Matrix::Zero(m + 1, sample.outputs());
  function.row(m) = preconditioner.start().intercept;
  Matrix residual = gradient(function, true), best = function;
  Recurrence recurrence(function.cols(), /*coupled=*/sample.kernel->outputs() > 1);
  recurrence.turn(residual, preconditioner.solve(run, residual));
  const Row initial = recurrence.energy().max(1e-300);
  Row least = recurrence.energy() / initial;

  Solution solution = preconditioner.start();
  const double target = std::pow(std::max(options.tolerance, kEpsilon), 2);
  const Index allowed = options.max_iterations.value_or(kDefaultIterations);
  recurrence.continue_only(least > target);
  for (Index since_best = 0;
       recurrence.running() && solution.iterations < allowed && since_best < kPatience;
       ++solution.iterations, ++since_best) {
    recurrence.step(-gradient(recurrence.direction(), false), function, residual);
    recurrence.turn(residual, preconditioner.solve(run, residual));
    const Row shares = recurrence.energy() / initial;
    for (Index k = 0; k < shares.size(); ++k) {
      if (shares[k] < least[k]) {
        least[k] = shares[k];
        best.col(k) = function.col(k);
        since_best = 0;
      }
    }
    recurrence.continue_only(least > target);
    stage.advance(std::clamp(std::log(least.maxCoeff()) / std::log(target), 0.0, 1.0),
                  std::sqrt(least.maxCoeff()));
  }
  solution.coefficients = best.topRows(m);
  solution.intercept = best.row(m);
  solution.method = Method::kNystrom;
  solution.residual = std::sqrt(least.max(0.0).maxCoeff());
  solution.converged = solution.residual <= options.tolerance;
  return solution;
}

}  // namespace opkern
