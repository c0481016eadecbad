#include "inference/iterative.hpp"

#include "inference/decoupling.hpp"
#include "linalg/multiply.hpp"
#include "solvers/planner.hpp"

namespace opkern {
namespace {

// Column k of the result is (J + shifts[k].noise·diag(noise))⁻¹·values[:, k].
Matrix solve_columns(const Run& run, const Observed& observed, const Vector& noise,
                     const std::vector<Shift>& shifts, Matrix values, const Options& options) {
  const System system{{run, observed, noise, Intercept::none(observed.size()), shifts},
                      std::move(values)};
  Fit fit = plan_and_solve(run, system, options);
  if (!fit.converged) {
    throw std::runtime_error(
        "the solver for the variances did not converge; raise max_iter or max_memory, or use "
        "centers.");
  }
  return std::move(fit.coefficients);
}

// A solver keeps about twenty vectors for each column, and its preconditioner needs room too.
Index batch_points(const Run& run, double numbers_per_point) {
  const double bytes = 8 * (20 + run.threads()) * numbers_per_point;
  return Index(std::clamp(run.max_memory() / 2 / bytes, 1.0, 4096.0));
}

class IterativePosterior final : public Posterior {
 public:
  IterativePosterior(const Run& run, EvidencePtr evidence, const Options& options)
      : Posterior(*evidence), evidence_(std::move(evidence)), options_(options) {
    const Intercept& U = evidence_->system().intercept;
    solved_ = U.size() > 0 ? solve(run, U.dense()) : U.dense();
    intercept_ = InterceptPosterior::of(run, evidence_->reduction().intercept_basis(),
                                        U.size() > 0 ? U.transposed_times(run, solved_) : Matrix());
    solved_ = multiply(run, solved_, intercept_.root);
  }

 private:
  Matrix solve(const Run& run, Matrix values) const {
    const System& system = evidence_->system();
    const std::vector<Shift> shifts(values.cols());
    return solve_columns(run, system.observed, system.noise, shifts, std::move(values), options_);
  }

  Batches batches(const Run& run, Index outputs) const override {
    return {
        batch_points(run, double(evidence_->problem().points->size * outputs) * double(outputs)),
        0};
  }

  void explain(const Run& run, const Query& query, Range range, View out) const override {
    const Buffer<double> k = evidence_->cross(run, query, range);
    Matrix values(k.rows, k.cols);
    copy(View(k), View(values));
    add_products(run, -1, k, solve(run, std::move(values)), out);
    intercept_.add_covariance(run, query, multiply(run, ConstView(solved_).t(), k), out);
  }

  EvidencePtr evidence_;
  Options options_;
  InterceptPosterior intercept_;
  Matrix solved_;  // A⁻¹·U·root
};

// A point takes one scalar system for each group of components, in place of T systems of all the
// outputs. Shifts of one matrix share its products and its preconditioner.
class IterativeComponents final : public ComponentSolver {
 public:
  IterativeComponents(const Run& run, Components components, const Options& options)
      : components_(std::move(components)),
        options_(options),
        trace_(components_.scalar.diagonal(run).sum()) {}

  Index groups() const { return std::ssize(components_.groups); }

  Matrix solve(const Run& run, const Vector& values) const override {
    Matrix found = Matrix::Zero(values.size(), components_.basis.cols());
    for_each_group(run, values, [&](const Group& group, ConstView, ConstView solved) {
      for (const Index j : group.members) found.col(j)(group.rows) = solved.col(0).matrix();
    });
    return found;
  }

  Matrix explain(const Run& run, ConstView k, Index width) const override {
    Matrix found = Matrix::Zero(k.cols * width, components_.basis.cols());
    for_each_group(run, k, [&](const Group& group, ConstView own, ConstView solved) {
      group.set_products(run, own, solved, width, found);
    });
    return found;
  }

 private:
  // visit(group, the group's rows of `values`, its A⁻¹ times those).
  template <class Visit>
  void for_each_group(const Run& run, ConstView values, Visit visit) const {
    const Partition families{groups(), components_.shifted ? groups() : 1};
    for (Index f = 0; f < families.count(); ++f) {
      const auto family =
          std::span(components_.groups).subspan(families[f].begin, families[f].size);
      const Group& first = family[0];
      Matrix own(std::ssize(first.rows), values.cols);
      for (Index c = 0; c < values.cols; ++c) own.col(c) = values.col(c)(first.rows);
      std::vector<Shift> shifts;
      for (const Group& group : family)
        shifts.insert(shifts.end(), values.cols, {1, level(group) / level(first)});
      Matrix solved = solve_columns(run, components_.observed_by(first), first.noise / gain(first),
                                    shifts, own.replicate(1, families[f].size), options_for(first));
      for (Index g = 0; g < families[f].size; ++g) {
        solved.middleCols(g * values.cols, values.cols) /= gain(family[g]);
        visit(family[g], own, ConstView(solved).col_block({g * values.cols, values.cols}));
      }
    }
  }

  // Solvers take gains of 1, so a gain of 0 becomes one that rounding hides.
  double gain(const Group& group) const {
    return std::max(group.gain, kEpsilon * group.noise.minCoeff() / (trace_ > 0 ? trace_ : 1));
  }
  double level(const Group& group) const { return group.noise[0] / gain(group); }

  Options options_for(const Group& group) const {
    Options own = options_;
    if (!own.neighbours) return own;
    own.neighbours = [&](std::vector<Index> order, Index count) {
      for (Index& i : order) i = group.rows[i];
      return options_.neighbours(order, count);
    };
    return own;
  }

  Components components_;
  Options options_;
  double trace_;
};

class DecoupledIterativePosterior final : public Posterior {
 public:
  DecoupledIterativePosterior(const Run& run, const Evidence& evidence,
                              const Components& components, const Options& options)
      : Posterior(evidence),
        solver_(run, components, options),
        parts_(run, components, solver_, evidence.reduction().intercept_basis()) {}

 private:
  Batches batches(const Run& run, Index) const override {
    return {batch_points(run, double(parts_.scalar.size()) * double(solver_.groups())), 0};
  }
  void explain(const Run& run, const Query& query, Range range, View out) const override {
    parts_.explain(run, query, range, out);
  }
  const Decoupling* decoupling() const override { return &parts_; }

  IterativeComponents solver_;
  Decoupling parts_;
};

}  // namespace

std::unique_ptr<Posterior> iterative_posterior(const Run& run, Problem problem,
                                               const Options& options) {
  const auto evidence = std::make_shared<const Evidence>(run, std::move(problem));
  if (const auto components = Components::of(run, *evidence))
    return std::make_unique<DecoupledIterativePosterior>(run, *evidence, *components, options);
  return std::make_unique<IterativePosterior>(run, evidence, options);
}

}  // namespace opkern
