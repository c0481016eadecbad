#include "inference/likelihood.hpp"

#include "inference/posterior.hpp"

namespace opkern {
namespace {

Likelihood without_slopes(const Problem& problem, double value) {
  return {value, Vector::Zero(problem.kernel->parameters()),
          RowMatrix::Zero(problem.noise.rows(), problem.noise.cols())};
}

Likelihood whole_likelihood(const Run& run, const Problem& problem, bool decouple,
                            bool with_gradient) {
  Likelihood found = without_slopes(problem, -kInfinity);
  const auto posterior = ExactPosterior::of(run, problem, Purpose::kMuchUse, decouple, nullptr);
  if (!posterior) return found;
  found.value = posterior->log_likelihood();
  if (!with_gradient) return found;
  const Gradient gradient = std::move(*posterior).gradient(run);
  expect(gradient.kernel.size() == found.by_kernel.size(),
         "only a separable node can be decoupled.");
  found.by_kernel = gradient.kernel;
  const Observed& observed = posterior->evidence().system().observed;
  for (Index a = 0; a < observed.size(); ++a)
    found.by_noise.data()[observed.entry(a)] = gradient.noise[a];
  return found;
}

// The problem on some of its rows.
Problem take(const Problem& problem, std::span<const Index> rows) {
  const auto in_range = [&](Index i) { return 0 <= i && i < problem.points->size; };
  expect(!rows.empty() && std::ranges::all_of(rows, in_range), "a block must list rows.");
  const auto of = [&](const RowMatrix& all) {
    RowMatrix part(all.size() > 0 ? std::ssize(rows) : 0, all.cols());
    for (Index i = 0; i < part.rows(); ++i) part.row(i) = all.row(rows[i]);
    return part;
  };
  return {problem.kernel,    problem.points->take(rows), of(problem.y),
          of(problem.noise), problem.intercept_basis,    of(problem.directions)};
}

}  // namespace

Likelihood likelihood(const Run& run, const Problem& problem,
                      const std::vector<std::vector<Index>>& blocks, bool decouple,
                      bool with_gradient) {
  if (blocks.empty()) return whole_likelihood(run, problem, decouple, with_gradient);
  const Stage stage(run, "summing the likelihood");
  Flops work = 0;
  for (const auto& rows : blocks) work += std::pow(double(rows.size()), 3);
  std::vector<Likelihood> parts(blocks.size());
  run.parallel_for(std::ssize(blocks), problem.kernel->parallel_work(work), [&](Index b) {
    parts[b] = whole_likelihood(run, take(problem, blocks[b]), decouple, with_gradient);
    stage.advance(double(b) / double(blocks.size()));
  });
  Likelihood total = without_slopes(problem, 0);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    total.value += parts[b].value;
    total.by_kernel += parts[b].by_kernel;
    for (Index i = 0; i < parts[b].by_noise.rows(); ++i)
      total.by_noise.row(blocks[b][i]) += parts[b].by_noise.row(i);
  }
  return total;
}

}  // namespace opkern
