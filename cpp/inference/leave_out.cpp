#include "inference/leave_out.hpp"

#include "inference/downdate.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"

namespace opkern {
namespace {

constexpr double kBatchBytes = 1 << 26;
constexpr double kBatchColumns = 1024;  // enough for a matrix product; more only leave the cache
constexpr double kUnresolved = 2e12;

std::vector<Index> distinct(std::vector<Index> ascending) {
  ascending.erase(std::ranges::unique(ascending).begin(), ascending.end());
  return ascending;
}

}  // namespace

Placement::Placement(const Problem& problem, const std::vector<Index>& independent_group)
    : columns(independent_group.empty() ? std::vector<Index>{0} : independent_group) {
  const Index step = independent_group.empty() ? 1 : problem.noise.cols();
  for (Index e = 0; e < problem.noise.size(); e += step) {
    if (problem.noise.data()[e + columns[0]] < kInfinity) entries.push_back(e);
  }
}

std::vector<Index> Placement::first_observations(const Problem& problem,
                                                 const std::vector<Index>& points) const {
  std::vector<Index> first;
  for (const Index i : points)
    first.push_back(std::ranges::lower_bound(entries, i * problem.y.cols()) - entries.begin());
  return first;
}

// The outputs that share one system. A separable one is solved as shifts of its scalar factor.
class LeaveOut::Part {
 public:
  Part(const Run& run, const Problem& problem, const std::vector<Index>& columns,
       const std::vector<Index>& starts, Index path_length)
      : problem_(problem),
        reduction_(run, problem, columns, /*drop_null_directions=*/true),
        placement_(problem, columns),
        system_(reduction_.system()),
        per_point_(system_.size() < std::ssize(placement_.entries)
                       ? system_.size() / problem.points->size
                       : 0),
        spectral_(problem.directions.size() > 0 || per_point_ ? nullptr
                                                              : whole_spectral(run, system_)),
        family_(spectral_ ? spectral_->scalar() : system_),
        shared_(system_.intercept.size() > 0 && family_.intercept.size() == 0),
        groups_(first_of_groups(starts)),
        root_(family_.noise.cwiseSqrt()) {
    Matrix y = system_.y;
    system_.intercept.remove_from(run, y);  // so that a large mean costs no digits
    if (spectral_) {
      const Index T = spectral_->basis().rows();
      y = multiply(run, {y.data(), family_.size(), T, T, 1}, spectral_->basis());
    }
    const Matrix U = shared_ ? Matrix::Ones(y.rows(), 1) : family_.intercept.dense();
    free_ = {y.cols(), U.cols()};
    rhs_.resize(y.rows(), free_.end());
    rhs_.leftCols(y.cols()) = y, rhs_.rightCols(U.cols()) = U;
    rhs_.array().colwise() /= root_.array();

    const Index shifts = std::ssize(family_.shifts);
    const double widest = double(free_.size + ceil_div(y.cols(), shifts));
    const double request_bytes =
        8 * (double(groups_.block_numbers()) + double(y.rows()) * (2 * widest + 40));
    const double room = std::min(kBatchBytes, run.max_memory() / 8) / request_bytes;
    const Index enough = round_up(Index(kBatchColumns / widest) + 1, run.threads());
    batch_ = std::clamp<Index>(Index(room), 1, enough);
    working_bytes = double(batch_) * request_bytes;
    plan = plan_resolvent(run, family_, groups_, path_length * shifts,
                          run.max_memory() - working_bytes);
    for (Index g = 0; g < groups_.count(); ++g)
      blocks_cost_ += std::pow(groups_[g].size + 5, 3) / 3;
    plan.cost += double(path_length * shifts) * blocks_cost_;
  }

  void write_residuals(const Run& run, const Vector& multiples, View out, bool keep) {
    if (!resolvent_) resolvent_ = plan.make(run, family_, groups_, rhs_);
    if (spectral_ && inverse_basis_.size() == 0) inverse_basis_ = inverse_basis(run);
    const Index shifts = std::ssize(family_.shifts), n = problem_.y.rows(), T = problem_.y.cols();
    const auto as_y = [&](Index m) { return View(out.at(0, m), n, T, 1, n); };
    if (!spectral_) {
      evaluate(run, multiples, [&](Index m, Index k, ConstView residuals, const InterceptEffect&) {
        place(residuals, k, as_y(m));
      });
    }
    // A rotation back needs all the columns of one multiple.
    const Partition chunks{spectral_ ? multiples.size() : 0, std::max<Index>(batch_ / shifts, 1)};
    for (Index c = 0; c < chunks.count(); ++c) {
      std::vector<Outcome> outcomes(chunks[c].size);
      for (Outcome& outcome : outcomes)
        outcome = {Matrix(n, T), std::vector<InterceptEffect>(shared_ ? T : 0)};
      evaluate(run, multiples.segment(chunks[c].begin, chunks[c].size),
               [&](Index m, Index k, ConstView residuals, const InterceptEffect& effect) {
                 outcomes[m].residuals.col(k) = residuals.col(0);
                 if (shared_) outcomes[m].effects[k] = effect;
               });
      for (Index m = 0; m < chunks[c].size; ++m)
        rotate_back(run, outcomes[m], as_y(chunks[c].begin + m));
    }
    if (!keep) resolvent_.reset();
  }

  ResolventPlan plan;
  double working_bytes;

 private:
  // Of one multiple of the noise, for each column of the family.
  struct Outcome {
    Matrix residuals;
    std::vector<InterceptEffect> effects;  // for a shared intercept
  };

  // Takes a multiple's index, a column of the family, and that column's whitened residuals.
  using Receiver = std::function<void(Index, Index, ConstView, const InterceptEffect&)>;

  std::vector<Index> first_of_groups(std::vector<Index> starts) const {
    if (spectral_) return starts;
    if (!per_point_) return distinct(placement_.first_observations(problem_, starts));
    for (Index& start : starts) start *= per_point_;
    return starts;
  }

  static std::unique_ptr<Spectral> whole_spectral(const Run& run, const System& system) {
    std::unique_ptr<Spectral> spectral = Spectral::of(run, system);
    return spectral && !spectral->singular() ? std::move(spectral) : nullptr;
  }

  // G_aa·A_aa is an observation's variance over its variance given all others. Unlike a pivot, it
  // shows every null vector.
  bool resolved(const Shift& shift, double* blocks) const {
    for (Index g = 0; g < groups_.count() && !plan.low_rank; ++g) {
      for (Index i = 0, a = groups_[g].begin; i < groups_[g].size; ++i, ++a) {
        const double variance = shift.gain * family_.diagonal[a] / family_.noise[a] + shift.noise;
        if (!(groups_.block(blocks, g)(i, i) * variance < kUnresolved)) return false;
      }
    }
    return true;
  }

  void evaluate(const Run& run, const Vector& multiples, const Receiver& receive) const {
    const Partition batches{multiples.size() * std::ssize(family_.shifts), batch_};
    Buffer<double> storage;
    for (Index b = 0; b < batches.count(); ++b)
      evaluate(run, multiples, batches[b], storage, receive);
  }

  // Job j is the family's shift j % shifts, at multiple j / shifts.
  void evaluate(const Run& run, const Vector& multiples, Range jobs, Buffer<double>& storage,
                const Receiver& receive) const {
    const Index shifts = std::ssize(family_.shifts);
    std::vector<Resolvent::Request> requests;
    Index columns = 0;
    for (Index j = jobs.begin; j < jobs.end(); ++j) {
      const Shift& shift = family_.shifts[j % shifts];
      std::vector<Index> own = family_.columns_of[j % shifts];
      for (Index k = free_.begin; k < free_.end(); ++k) own.push_back(k);
      const Range place{columns, std::ssize(own)};
      requests.push_back(
          {{shift.gain, shift.noise * multiples[j / shifts]}, std::move(own), place});
      columns = place.end();
    }
    if (storage.cols < columns) storage = Buffer<double>(rhs_.rows(), columns);
    Resolvent::Answer answer{storage.col_block({0, columns}),
                             Matrix::Zero(groups_.block_numbers(), jobs.size),
                             std::vector<char>(jobs.size)};
    resolvent_->evaluate(run, requests, answer);
    const Flops work = 20 * double(jobs.size) * blocks_cost_ + 50 * double(rhs_.rows() * columns);
    run.parallel_for(jobs.size, work, [&](Index r) {
      const View solved = answer.solved.col_block(requests[r].solved);
      InterceptEffect effect;
      const bool regular = !answer.singular[r] &&
                           resolved(requests[r].shift, &answer.blocks(0, r)) &&
                           downdate(run, groups_, ConstView(rhs_).col_block(free_),
                                    &answer.blocks(0, r), solved, shared_ ? &effect : nullptr);
      if (!regular) solved.fill(NAN);
      for (Index k = 0; k < solved.cols - free_.size; ++k) {
        receive((jobs.begin + r) / shifts, requests[r].columns[k], solved.col_block({k, 1}),
                shared_ && regular ? effect.of_column(k) : InterceptEffect{});
      }
    });
  }

  // So far each combination of outputs has an intercept of its own. Together they may lie only in
  // the span of W = Vᵀ·U, so each group gets their least-squares fit, weighted by their precisions.
  void share_intercept(const Run& run, Outcome& outcome) const {
    const Matrix& V = spectral_->basis();
    Matrix table(V.rows(), system_.intercept.size());
    for (Index p = 0; p < V.rows(); ++p) table.row(p) = system_.intercept.row(p);
    const Matrix W = multiply(run, ConstView(V).t(), table);
    Vector own(V.cols()), precision(V.cols());
    for (Index g = 0; g < groups_.count(); ++g) {
      for (Index k = 0; k < V.cols(); ++k)
        own[k] = outcome.effects[k].estimates(g, 0), precision[k] = outcome.effects[k].precision[g];
      const Matrix weighted = (precision.asDiagonal() * W).transpose();
      const Matrix root = inverse_root(run, multiply(run, weighted, W), kEpsilon);
      const Vector along = root.transpose().lazyProduct(weighted.lazyProduct(own).eval());
      const Vector excess = own - W.lazyProduct(root.lazyProduct(along).eval());
      for (Index k = 0; k < V.cols(); ++k) {
        for (Index a = groups_[g].begin; a < groups_[g].end(); ++a)
          outcome.residuals(a, k) += outcome.effects[k].slope[a] * excess[k];
      }
    }
  }

  // V⁻¹, from the diagonal matrix Vᵀ·M·V, with M the sum of the coupling and the outputs' noise.
  Matrix inverse_basis(const Run& run) const {
    const Matrix& V = spectral_->basis();
    Matrix M = family_.diagonal.mean() * system_.observed.terms()[0].coupling;
    M.diagonal() += system_.noise.head(V.rows()) / family_.noise[0];
    Matrix inverse = multiply(run, ConstView(V).t(), M);
    for (Index k = 0; k < V.cols(); ++k) inverse.row(k) /= inverse.row(k).dot(V.col(k));
    return inverse;
  }

  void rotate_back(const Run& run, Outcome& outcome, View out) const {
    Matrix& residuals = outcome.residuals;
    if (shared_ && residuals.allFinite()) share_intercept(run, outcome);
    residuals.array().colwise() *= root_.array();
    out.fill(0);
    multiply_add<double>(run, 1, residuals, inverse_basis_, out);
  }

  void place(ConstView whitened, Index k, View out) const {
    const auto residuals = whitened.col(0) * root_.array();
    if (per_point_) return place_with_null_directions(residuals, out);
    const Index column = placement_.columns[k];
    if (system_.observed.kernel()->outputs() == 1 && system_.size() == out.rows) {
      out.col(column) = residuals;
      return;
    }
    for (Index a = 0; a < system_.size(); ++a)
      out(placement_.entries[a] / out.cols, placement_.entries[a] % out.cols + column) =
          residuals[a];
  }

  // A point is read along D = W·V, with W whitening its noise and V orthonormal. W times any
  // prediction f lies in the span of V, so f = W⁻²·D·(Dᵀ·f), and the rest of y is all residual.
  void place_with_null_directions(const Vector& residuals, View out) const {
    Solution along = empty_solution(problem_);
    reduction_.write(system_.y - residuals, Matrix::Zero(system_.intercept.size(), 1), along);
    for (Index i = 0; i < out.rows; ++i) {
      const double least = problem_.noise.row(i).minCoeff();
      for (Index p = 0; p < out.cols; ++p)
        out(i, p) = problem_.y(i, p) - along.coefficients(i, p) * (problem_.noise(i, p) / least);
    }
  }

  const Problem& problem_;
  Reduction reduction_;
  Placement placement_;
  const System& system_;
  Index per_point_;  // observations, if the kernel's null directions were dropped; else 0
  std::unique_ptr<Spectral> spectral_;
  const Shifted& family_;
  bool shared_;  // the intercept couples the family's columns
  Groups groups_;
  Vector root_;  // of the family's noise
  Matrix rhs_;   // y and then U, whitened
  Range free_;   // U's columns there
  Matrix inverse_basis_;
  Index batch_;  // requests at a time
  Flops blocks_cost_ = 0;
  std::unique_ptr<Resolvent> resolvent_;
};

LeaveOut::LeaveOut(const Run& run, Problem problem, const std::vector<Index>& starts,
                   Index path_length)
    : problem_(std::move(problem)) {
  double kept = 0, working = 0;
  for (const std::vector<Index>& columns : independent_groups(problem_)) {
    const Part& part =
        *parts_.emplace_back(std::make_unique<Part>(run, problem_, columns, starts, path_length));
    cost_ += part.plan.cost;
    bytes_ = std::max(bytes_, part.plan.bytes + part.working_bytes);
    kept += part.plan.bytes;
    working = std::max(working, part.working_bytes);
  }
  keep_ = kept + working <= run.max_memory();
}

LeaveOut::~LeaveOut() = default;

bool LeaveOut::low_rank() const { return parts_[0]->plan.low_rank; }

void LeaveOut::residuals(const Run& run, const Vector& multiples, View out) {
  run.require(bytes_, "Leaving out in closed form", "pass cv=5, or raise max_memory");
  if (!problem_.noise.allFinite()) out.fill(0);
  for (const auto& part : parts_) part->write_residuals(run, multiples, out, keep_);
}

Matrix weighted_squares(const Run& run, ConstView residuals, ConstView weights) {
  const Index n = weights.rows;
  Matrix by_columns(n, weights.cols), sums(residuals.cols, weights.cols);
  copy(weights, View(by_columns));
  run.parallel_for(sums.rows(), 20 * double(n * sums.size()), [&](Index m) {
    for (Index p = 0; p < sums.cols(); ++p)
      sums(m, p) = (by_columns.col(p).array() * residuals.col(m).segment(p * n, n).square()).sum();
  });
  return sums;
}

}  // namespace opkern
