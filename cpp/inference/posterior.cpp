#include "inference/posterior.hpp"

#include <numbers>

#include "inference/decoupled.hpp"
#include "inference/decoupling.hpp"
#include "inference/dense.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

Problem with_one_column(Problem problem) {
  expect(problem.kernel->outputs() == problem.y.cols() || problem.directions.size() > 0,
         "inference needs a kernel with one output for each column of y.");
  return problem;
}

}  // namespace

Evidence::Evidence(const Run& run, Problem problem)
    : problem_(with_one_column(std::move(problem))),
      reduction_(run, problem_, {0}, /*drop_null_directions=*/false) {
  expect(problem_.noise.array().isFinite().rowwise().any().all(),
         "inference needs an observation in every row.");
}

Buffer<double> Evidence::cross(const Run& run, const Query& query, Range range) const {
  const Kernel& kernel = *query.kernel;
  const Observed& observed = system().observed;
  const RowMatrix& directions = problem_.directions;
  const Index T = kernel.outputs(), n = query.training->size;
  const Buffer<double> found(observed.size(), range.size * T);
  if (observed.size() == n * T && directions.size() == 0) {
    gram(run, kernel, query.span(range), *query.training, found.t());
    return found;
  }
  const Partition strips{range.size, std::max<Index>(16 / T, 1)};
  const Flops work = double(range.size) * double(n) * kernel.block_cost(*query.training);
  run.parallel_for(strips.count(), kernel.parallel_work(work), [&](Index s) {
    const Buffer<double> all(n * T, strips[s].size * T);
    gram(run, kernel, query.span(range).slice(strips[s]), *query.training, all.t());
    for (Index k = 0; k < all.cols; ++k) {
      double* column = found.at(0, strips[s].begin * T + k);
      for (Index a = 0; a < observed.size(); ++a) {
        const double* of_point = all.at(observed.point(a) * T, k);
        column[a] = directions.size() == 0
                        ? of_point[observed.output(a)]
                        : directions.row(a).dot(Vector::Map(of_point, directions.cols()));
      }
    }
  });
  return found;
}

void Posterior::check(const Query& query) const {
  expect(query.kernel->outputs() >= outputs_ && query.training->size == training_size_,
         "a query's kernel must have the problem's outputs and training points.");
  check_arguments(*query.kernel, *query.points, *query.training);
}

void Posterior::covariance(const Run& run, const Query& query, View out) const {
  check(query);
  const Stage stage(run, "computing variances");
  const Index m = query.points->size;
  const Batches wanted = batches(run, query.kernel->outputs());
  const Flops work = query.kernel->parallel_work(wanted.work_per_point * double(m));
  // Each thread gets as many chunks, unless there is only one, whose steps the threads then share.
  const Index count =
      m <= wanted.points ? 1 : round_up(ceil_div(m, wanted.points), run.lanes(work));
  const Partition chunks{
      m, round_up(std::max<Index>(ceil_div(m, count), 1), std::max<Index>(query.group, 1))};
  run.parallel_for(chunks.count(), work, [&](Index c) {
    const View own = out.row_block(entries(chunks[c], query.kernel->outputs()));
    query.prior(run, chunks[c], own);
    explain(run, query, chunks[c], own);
    tidy(run, own);
    stage.advance(double(c) / double(chunks.count()));
  });
}

std::optional<Sources> Posterior::sources(const Run& run, const Query& query) const {
  check(query);
  if (!decoupling() || query.points->size == 0 || query.kernel->outputs() > outputs_) return {};
  const auto m = double(query.points->size), T = double(outputs_);
  run.require(16 * m * (T * (m + T) + double(training_size_)),
              "Drawing functions at " + std::to_string(query.points->size) + " points",
              "ask for fewer points, or raise max_memory");
  const Stage stage(run, "computing variances");
  return decoupling()->sources(run, query);
}

Posterior::Batches Posterior::direct_batches(const Run& run, Index size, Index columns,
                                             double held) {
  // Columns: enough for a matrix product's full rate, and for a small solve to repay its set-up.
  constexpr double kFewest = 16;
  const double most = std::clamp(24'000 / double(size), 240.0, 1200.0);
  const double affordable = (run.max_memory() - held) / (32.0 * double(size) * run.threads());
  return {std::max<Index>(Index(std::clamp(affordable, kFewest, most)) / columns, 1),
          double(size) * double(size + 30) * double(columns)};
}

ExactPosterior::ExactPosterior(const Run& run, EvidencePtr evidence)
    : Posterior(*evidence),
      evidence_(std::move(evidence)),
      centred_(evidence_->system().y),
      rough_intercept_(evidence_->system().intercept.remove_from(run, centred_)) {}

std::unique_ptr<ExactPosterior> ExactPosterior::of(const Run& run, Problem problem, Purpose purpose,
                                                   bool decouple, const ExactPosterior* earlier) {
  const auto evidence = std::make_shared<const Evidence>(run, std::move(problem));
  const auto components = decouple ? Components::of(run, *evidence) : std::nullopt;
  run.require((components ? components->cost(run) : dense_cost(*evidence)).bytes,
              "Factorising " + std::to_string(evidence->system().size()) + " observations",
              "use centers, or raise max_memory");
  auto posterior = components ? decoupled_posterior(run, evidence, *components, purpose, earlier)
                              : dense_posterior(run, evidence, earlier);
  return posterior && std::isfinite(posterior->log_likelihood()) ? std::move(posterior) : nullptr;
}

Cost ExactPosterior::cost(const Run& run, Problem problem) {
  const Evidence evidence(run, std::move(problem));
  const auto components = Components::of(run, evidence);
  return components ? components->cost(run) : dense_cost(evidence);
}

void ExactPosterior::set_fit(Matrix coefficients, const Matrix& intercept, double deviance) {
  coefficients_ = std::move(coefficients);
  fine_intercept_ = intercept;
  const auto freedom = double(coefficients_.rows() - intercept.rows());
  log_likelihood_ = -(deviance + freedom * std::log(2 * std::numbers::pi)) / 2;
}

Solution ExactPosterior::solution(const Run& run) const {
  Solution found = empty_solution(evidence_->problem());
  evidence_->reduction().write(coefficients_, rough_intercept_ + fine_intercept_, found);
  found.method = method();
  found.residual = residual(run);
  return found;
}

// At a unit diagonal ‖A‖ ≤ N, so a factorisation leaves a residual of at most about N·eps·‖c‖.
// Where that is harmless, a sample saves evaluating the whole kernel again.
double ExactPosterior::residual(const Run& run) const {
  constexpr Index kSampledPoints = 48;
  constexpr double kHarmless = 1e-8;
  const System& system = evidence_->system();
  const Observed& observed = system.observed;
  const Vector scale = system.diagonal_of({}).array().rsqrt();
  const double size = scale.cwiseProduct(centred_).norm();
  if (size == 0) return 0;
  Matrix rest = centred_ - system.noise.cwiseProduct(coefficients_);
  system.intercept.subtract(run, fine_intercept_, rest);
  const double bound = double(system.size()) * kEpsilon * coefficients_.cwiseQuotient(scale).norm();
  const Index n = observed.points()->size, step = n / kSampledPoints;
  if (step < 3 || !(bound < kHarmless * size))
    return scale.cwiseProduct(rest - observed.apply(run, coefficients_)).norm() / size;

  std::vector<Index> rows;  // the last point, which an update has added, is among them
  for (Index a = 0; a < system.size(); ++a) {
    if ((n - 1 - observed.point(a)) % step == 0) rows.push_back(a);
  }
  const Observed sample = observed.take(rows);
  const Vector missed =
      rest.col(0)(rows) - sample.select(product(run, *observed.kernel(), sample.points(),
                                                observed.points(), observed.spread(coefficients_)));
  const double share = double(rows.size()) / double(system.size());
  return missed.cwiseProduct(Vector(scale(rows))).norm() / std::sqrt(share) / size;
}

}  // namespace opkern
