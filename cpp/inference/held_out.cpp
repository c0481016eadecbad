// A fit without a group is the full fit to a y in which that group's values are replaced by their
// held-out predictions. So one factorisation gives all such fits, each as one more right-hand side.
#include <numeric>

#include "inference/leave_out.hpp"
#include "linalg/eigensystem.hpp"
#include "operators/gram.hpp"
#include "solvers/direct.hpp"

namespace opkern {
namespace {

constexpr Index kFitsAtOnce = 128;

InversePtr exact_inverse(const Run& run, const System& system, const Spectral* spectral) {
  const Shifted& family = spectral ? spectral->scalar() : system;
  InversePtr inverse =
      (family.shifts.size() > 1 ? band_inverse : cholesky_inverse<double>)(run, family);
  if (!inverse) {
    run.require(Eigensystem::bytes(family.size()), "Dropping a singular system's null space",
                "raise alpha, or raise max_memory");
    inverse = pseudo_inverse(run, family);
  }
  return spectral ? spectral->inverse(run, inverse) : inverse;
}

// The runs of equal values.
std::vector<Range> runs_of(const std::vector<Index>& values) {
  std::vector<Range> runs;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (i == 0 || values[i] != values[i - 1]) runs.push_back({i, 0});
    ++runs.back().size;
  }
  return runs;
}

}  // namespace

RowMatrix held_out_predictions(const Run& run, const Problem& problem,
                               const std::vector<Index>& starts, ConstView residuals,
                               const PointsPtr& queries, const std::vector<Index>& group_of) {
  const Stage stage(run, "predicting the gaps");
  const std::vector<std::vector<Index>> independent = independent_groups(problem);
  expect(independent.size() == 1 && independent[0].size() <= 1, "pass one output at a time.");
  const Reduction reduction(run, problem, independent[0], /*drop_null_directions=*/false);
  const System& system = reduction.system();
  const Placement placement(problem, independent[0]);
  const std::vector<Index> first = placement.first_observations(problem, starts);
  const std::unique_ptr<Spectral> spectral = Spectral::of(run, system);
  const InversePtr inverse = exact_inverse(run, system, spectral.get());
  Matrix y = system.y;
  const Matrix mean = system.intercept.remove_from(run, y);

  const Index T = problem.kernel->outputs();
  RowMatrix predictions(queries->size, T);
  const std::vector<Range> runs = runs_of(group_of);
  const Partition batches{std::ssize(runs), kFitsAtOnce};
  for (Index b = 0; b < batches.count(); ++b) {
    const std::span<const Range> own(&runs[batches[b].begin], batches[b].size);
    Matrix values = y.replicate(1, own.size());
    for (Index k = 0; k < values.cols(); ++k) {
      const Index g = group_of[own[k].begin];
      for (Index a = first[g]; a < first[g + 1]; ++a)
        values(a, k) -= residuals.data[placement.entries[a]];
    }
    Matrix coefficients = values;
    inverse->solve(run, coefficients);
    Matrix intercepts = mean.replicate(1, own.size());
    if (system.intercept.size() > 0) {
      values -= system.observed.apply(run, coefficients) + system.noise.asDiagonal() * coefficients;
      intercepts += system.intercept.remove_from(run, values);
    }
    for (Index k = 0; k < values.cols(); ++k) {
      Solution fit = empty_solution(problem);
      reduction.write(coefficients.col(k), intercepts.col(k), fit);
      std::vector<Index> rows(own[k].size);
      std::iota(rows.begin(), rows.end(), own[k].begin);
      const Index count = fit.coefficients.size();
      const Matrix f = product(run, *problem.kernel, queries->take(rows), problem.points,
                               {fit.coefficients.data(), count, 1, 1, count});
      for (Index i = 0; i < own[k].size; ++i)
        predictions.row(rows[i]) = f.middleRows(i * T, T).col(0) + fit.intercept;
    }
    stage.advance(double(b + 1) / double(batches.count()));
  }
  return predictions;
}

}  // namespace opkern
