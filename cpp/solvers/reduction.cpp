#include "solvers/reduction.hpp"

#include <numeric>

#include "kernels/families.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

bool is_scalar(const Problem& problem) {
  return problem.kernel->outputs() == 1 && problem.directions.size() == 0;
}

// Those of the `candidates` among the noise's columns that are multiples of the first.
std::vector<Index> proportional(const RowMatrix& noise, std::vector<Index> candidates) {
  const Index first = candidates[0];
  const double* reference = nullptr;  // the first row that has the first column
  for (Index i = 0; i < noise.rows() && candidates.size() > 1; ++i) {
    const double own = noise(i, first);
    const auto row = ConstView(noise).row(i);
    if (i > 0 && std::equal(row.begin(), row.end(), &noise(i - 1, 0))) continue;
    if (!reference && own < kInfinity) reference = row.data();
    std::erase_if(candidates, [&](Index k) {
      if (own == kInfinity || row[k] == kInfinity) return own != row[k];
      return !(std::abs(row[k] - reference[k] / reference[first] * own) <= 4 * kEpsilon * row[k]);
    });
  }
  return candidates;
}

}  // namespace

std::vector<std::vector<Index>> independent_groups(const Problem& problem) {
  if (!is_scalar(problem)) return {{}};
  std::vector<Index> rest(problem.y.cols());
  std::iota(rest.begin(), rest.end(), 0);
  std::vector<std::vector<Index>> groups;
  while (!rest.empty()) {
    const std::vector<Index>& group = groups.emplace_back(proportional(problem.noise, rest));
    std::erase_if(rest, [&](Index k) { return std::ranges::binary_search(group, k); });
  }
  return groups;
}

Solution empty_solution(const Problem& problem) {
  const Index outputs = problem.outputs();
  return {{}, RowMatrix::Zero(problem.points->size, outputs), Vector::Zero(outputs), {}};
}

Reduction::Reduction(const Run& run, const Problem& problem, std::vector<Index> columns,
                     bool drop_null_directions)
    : problem_(problem), columns_(std::move(columns)) {
  if (is_scalar(problem)) {
    reduce_scalar(run);
  } else if (problem.directions.size() > 0) {
    reduce_directions(run, problem.directions, problem.y.col(0), problem.noise.col(0));
  } else if (!drop_null_directions || !reduce_null_directions(run)) {
    reduce_entries(run);
  }
}

void Reduction::reduce_scalar(const Run& run) {
  const Index first = columns_[0], n = problem_.points->size;
  for (Index i = 0; i < n; ++i) {
    if (problem_.noise(i, first) < kInfinity) rows_.push_back(i);
  }
  const Index size = std::ssize(rows_);
  expect(size > 0, "an output has no observations.");
  std::vector<Shift> shifts;
  for (const Index k : columns_)
    shifts.push_back({1, problem_.noise(rows_[0], k) / problem_.noise(rows_[0], first)});
  Matrix y(size, std::ssize(columns_));
  if (y.size() == problem_.y.size()) {
    copy(ConstView(problem_.y), View(y));
  } else {
    y = problem_.y(rows_, columns_);
  }
  Vector noise = problem_.noise(rows_, first);
  finish(run, {problem_.kernel, size == n ? problem_.points : problem_.points->take(rows_)},
         std::move(noise), {problem_.intercept_basis, size}, shifts, std::move(y));
}

void Reduction::reduce_entries(const Run& run) {
  std::vector<Index> entries, outputs;
  for (Index e = 0; e < problem_.noise.size(); ++e) {
    if (problem_.noise.data()[e] < kInfinity) {
      entries.push_back(e);
      outputs.push_back(e % problem_.y.cols());
    }
  }
  const Observed observed(problem_.kernel, problem_.points, std::move(entries));
  const auto observed_part = [&](const RowMatrix& all) {
    return observed.select({all.data(), all.size(), 1, 1, all.size()});
  };
  finish(run, observed, observed_part(problem_.noise),
         {problem_.intercept_basis, observed.size(), std::move(outputs)}, {{}},
         observed_part(problem_.y));
}

void Reduction::reduce_directions(const Run& run, RowMatrix directions, const Vector& y,
                                  Vector noise) {
  expect(noise.allFinite(), "every row with a direction must be observed.");
  const Index n = problem_.points->size, T = problem_.kernel->outputs(),
              count = directions.cols() / T;
  const Matrix U = multiply(run, {directions.data(), n * count, T, T, 1}, problem_.intercept_basis);
  directions_ = Table(std::move(directions));
  finish(run,
         {kernels::projected(problem_.kernel, count),
          Points::with_directions(problem_.points, directions_)},
         std::move(noise), {U, n * count}, {{}}, y);
}

// K(x, x)·u = 0 implies K(z, x)·u = 0 for every z. In coordinates that whiten the noise, such
// directions decouple from the rest, and their coefficients are a null vector of the kernel.
bool Reduction::reduce_null_directions(const Run& run) {
  const Index n = problem_.points->size, T = problem_.kernel->outputs();
  if (!problem_.points->has_frames() || !problem_.noise.allFinite() || n * T < 200) return false;
  RowMatrix blocks(n * T, T);
  diagonal_blocks(run, *problem_.kernel, *problem_.points, *problem_.points, blocks);
  const Matrix& basis = problem_.intercept_basis;

  std::vector<Matrix> whitened(n);  // each point's eigenvectors, as directions
  std::vector<Index> nullity(n);
  Matrix spectra(T, n);
  run.parallel_for(n, 100.0 * double(n * T * T * T), [&](Index i) {
    const Vector whiten = (problem_.noise.row(i).minCoeff() / problem_.noise.row(i).array()).sqrt();
    // The intercept's directions are kept too.
    const Matrix block = blocks.middleRows(i * T, T);
    const Matrix seen =
        block + block.diagonal().mean() * multiply(run, basis, ConstView(basis).t());
    const Eigensystem own = eigensystem(run, whiten.asDiagonal() * seen * whiten.asDiagonal());
    whitened[i] = whiten.asDiagonal() * own.vectors;
    nullity[i] = (own.values.array() < null_share(T) * own.values[T - 1]).count();
    spectra.col(i) = own.values / std::max(own.values[T - 1], 1e-300);
  });
  // Only a clear gap in most points' spectra tells structure from small eigenvalues.
  const Index count = T - std::ranges::min(nullity);
  if (count == T || count == 0 || median(spectra.row(T - count)) < 1e-7) return false;

  RowMatrix directions(n, count * T);
  Vector y(n * count), noise(n * count);
  for (Index a = 0; a < n * count; ++a) {
    const Index i = a / count;
    const auto direction = whitened[i].col(T - count + a % count);
    directions.row(i).segment(a % count * T, T) = direction;
    y[a] = direction.dot(problem_.y.row(i));
    noise[a] = problem_.noise.row(i).minCoeff();
  }
  reduce_directions(run, std::move(directions), y, std::move(noise));
  return true;
}

void Reduction::finish(const Run& run, Observed observed, Vector noise, Intercept intercept,
                       const std::vector<Shift>& shifts, Matrix y) {
  expect(observed.size() > 0, "an output has no observations.");
  const Matrix& given = problem_.intercept_basis;
  basis_ = multiply(run, given, intercept.drop_open_part(run));
  for (Index p = 0; p < given.rows(); ++p) {
    if (basis_.row(p).squaredNorm() < (1 - 1e-9) * given.row(p).squaredNorm())
      open_outputs_.push_back(p);
  }
  system_.emplace(System{{run, std::move(observed), std::move(noise), std::move(intercept), shifts},
                         std::move(y)});
}

Options Reduction::translate(const Options& options) const {
  Options own = options;
  if (options.neighbours && !rows_.empty()) {
    own.neighbours = [&](std::vector<Index> order, Index count) {
      for (Index& i : order) i = rows_[i];
      return options.neighbours(order, count);
    };
  }
  if (!options.remote) return own;
  own.remote = [&](ConstView in) {
    // Calls visit(a, e, u) for each entry e of all points that observation a reads, with weight u.
    const Observed& observed = system_->observed;
    const Index T = problem_.kernel->outputs();
    const auto visit_entries = [&](auto visit) {
      for (Index a = 0; a < observed.size(); ++a) {
        if (!directions_) visit(a, rows_.empty() ? observed.entry(a) : rows_[a], 1.0);
        for (Index p = 0; directions_ && p < T; ++p) {
          visit(a, observed.point(a) * T + p,
                directions_.rows()(observed.point(a), observed.output(a) * T + p));
        }
      }
    };
    Matrix all = Matrix::Zero(problem_.points->size * T, in.cols),
           out = Matrix::Zero(in.rows, in.cols);
    visit_entries([&](Index a, Index e, double u) {
      for (Index k = 0; k < in.cols; ++k) all(e, k) += u * in(a, k);
    });
    const Matrix image = options.remote(all);
    expect(image.rows() == all.rows() && image.cols() == all.cols(),
           "a product must be shaped as its argument.");
    visit_entries([&](Index a, Index e, double u) { out.row(a) += u * image.row(e); });
    return out;
  };
  return own;
}

void Reduction::write(const Matrix& coefficients, const Matrix& intercept,
                      Solution& solution) const {
  solution.open_outputs = open_outputs_;
  if (is_scalar(problem_)) {
    if (coefficients.size() == solution.coefficients.size()) {
      copy(ConstView(coefficients), View(solution.coefficients));
    } else {
      solution.coefficients(rows_, columns_) = coefficients;
    }
    solution.intercept(columns_) = basis_.lazyProduct(intercept).row(0);
    return;
  }
  solution.intercept = basis_.lazyProduct(intercept.col(0));
  const Observed& observed = system_->observed;
  const Index T = problem_.kernel->outputs();
  for (Index a = 0; a < observed.size(); ++a) {
    const Index i = observed.point(a), p = observed.output(a);
    if (directions_) {
      View(solution.coefficients).row(i) +=
          coefficients(a, 0) * directions_.rows().row(i).segment(p * T, T);
    } else {
      solution.coefficients(i, p) = coefficients(a, 0);
    }
  }
}

}  // namespace opkern
