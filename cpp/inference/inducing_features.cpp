#include "inference/inducing.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/symmetric.hpp"
#include "operators/gram.hpp"
#include "solvers/low_rank.hpp"

namespace opkern {
namespace {

constexpr Index kPanel = 1024;  // entries of the data at a time

// W with Wᵀ·B·W = I, turned so that B·W is B's Cholesky factor. That leaves LAPACK no choice of
// signs or bases, so stored moments mean the same on every machine. The turn is a QR factorisation
// that skips dependent rows without reordering the others, which no library's does.
Matrix triangular_whitening(const Run& run, const Matrix& B) {
  const Matrix W = inverse_root(run, B, null_share(B.rows())), root = multiply(run, B, W);
  Matrix turn = Matrix::Zero(W.cols(), W.cols());
  for (Index p = 0, found = 0; p < B.rows() && found < W.cols(); ++p) {
    Vector rest = root.row(p);
    for (int pass = 0; pass < 2; ++pass) rest -= multiply_by_square(run, turn, rest);
    if (rest.norm() > 1e-10 * root.row(p).norm()) turn.col(found++) = rest.normalized();
  }
  return multiply(run, W, turn);
}

}  // namespace

InducingFeatures::InducingFeatures(const Run& run, KernelPtr kernel, PointsPtr centres,
                                   Matrix intercept_basis)
    : kernel_(std::move(kernel)), centres_(std::move(centres)), basis_(std::move(intercept_basis)) {
  kernel_->check(*centres_);
  expect(centres_->size > 0 && basis_.rows() == kernel_->outputs(),
         "there must be a centre, and a row of the intercept's basis for each output.");
  const Observed whole(kernel_, centres_);
  separable_ = whole.separable();
  run.require(bytes(), "A posterior of " + std::to_string(whole.size()) + " values at its centres",
              "use fewer centers, or raise max_memory");
  const Observed inner = separable_ ? whole.scalar_factor() : whole;
  mixing_ = separable_ ? triangular_whitening(run, whole.terms()[0].coupling) : Matrix::Ones(1, 1);
  const Vector diagonal = inner.diagonal(run);
  scale_ = (diagonal.array() > 0).select(diagonal.array().rsqrt(), 0);
  const Index size = inner.size();
  double ridge = 8 * null_share(size);
  factor_ = factorize_with_ridge<double>(
      run, size, ridge, inner.assembly_work(double(size * size) / 2),
      [&](Range rows, Range cols, View tile) {
        inner.block(rows, inner, cols, tile);
        for (Index j = 0; j < cols.size; ++j)
          tile.col(j) *= scale_.segment(rows.begin, rows.size).array() * scale_[cols.begin + j];
      });
}

double InducingFeatures::bytes() const {
  const auto m = double(centres_->size), all = m * double(kernel_->outputs());
  const double own = separable_ ? m * (4 * m + 8 * all) : 4 * all * all;
  return own + all * (12 * all + 32 * kPanel);
}

Buffer<double> InducingFeatures::whitened(const Run& run, const Kernel& inner, Span x,
                                          const Points& centres) const {
  const Buffer<double> values(factor_.size(), x.size() * inner.outputs());
  gram(run, inner, x, centres, values.t());
  for (Index k = 0; k < values.cols; ++k) values.col(k) *= scale_.array();
  factor_.solve_lower(run, values);
  return values;
}

Buffer<double> InducingFeatures::features(const Run& run, const Query& query, Range range) const {
  if (!separable_) return whitened(run, *query.kernel, query.span(range), *query.training);
  const Term term = query.separable_term(query.points);
  const Buffer<double> scalar = whitened(run, *term.kernel, {*term.points, range, query.derivative},
                                         *query.separable_term(query.training).points);
  const Matrix mixed = multiply(run, term.coupling, mixing_);
  const Index T = mixed.rows(), rank = mixed.cols();
  const Buffer<double> found(count(), range.size * T);
  for (Index k = 0; k < found.cols; ++k) {
    for (Index a = 0; a < found.rows; ++a)
      found(a, k) = scalar(a / rank, k / T) * mixed(k % T, a % rank);
  }
  return found;
}

void InducingFeatures::add_moments(const Run& run, const Problem& problem, View moments) const {
  check_arguments(*kernel_, *problem.points, *centres_);
  expect(moments.rows == moments_size() && moments.cols == moments_size() &&
             problem.kernel->outputs() == kernel_->outputs() &&
             problem.outputs() == kernel_->outputs(),
         "the moments and the problem must suit the features.");
  const bool by_output = separable_ && problem.directions.size() == 0;
  by_output ? add_separable(run, problem, moments) : add_general(run, problem, moments);
}

void InducingFeatures::add_general(const Run& run, const Problem& problem, View moments) const {
  const Index T = kernel_->outputs(), M = count(), q = basis_.cols(), columns = problem.y.cols();
  const Query at_data{kernel_, centres_, problem.points, false, false, 0};
  const Partition panels{problem.points->size, std::max<Index>(kPanel / T, 1)};
  const Buffer<double> v(moments_size(), panels.step * columns);
  const Stage stage(run, "summing over the data");
  for (Index p = 0; p < panels.count(); ++p) {
    const Buffer<double> phi = features(run, at_data, panels[p]);
    Index filled = 0;
    for (Index e = 0; e < panels[p].size * columns; ++e) {
      const Index own = e / columns, i = panels[p].begin + own, k = e % columns;
      if (problem.noise(i, k) == kInfinity) continue;
      auto column = v.col(filled++);
      column.setZero();
      for (Index output = 0; output < T; ++output) {
        const double u =
            problem.directions.size() > 0 ? problem.directions(i, output) : output == k;
        if (u == 0) continue;
        column.head(M) += u * phi.col(own * T + output);
        column.segment(M, q) += u * basis_.row(output).transpose().array();
      }
      column[M + q] = problem.y(i, k);
      column /= std::sqrt(problem.noise(i, k));
    }
    add_gram<double>(run, v.col_block({0, filled}).t(), moments);
    stage.advance(double(p + 1) / double(panels.count()));
  }
}

// For one output, each entry of v is a multiple of an entry of [the scalar features; 1; y]. So a
// row costs m² for each group of outputs with proportional noise, and not T³·m².
void InducingFeatures::add_separable(const Run& run, const Problem& problem, View moments) const {
  const Index T = kernel_->outputs(), m = factor_.size(), rank = mixing_.cols(), M = count();
  const Term rows = kernel_->terms(problem.points)[0], cols = kernel_->terms(centres_)[0];
  const auto groups =
      independent_groups({rows.kernel, rows.points, problem.y, problem.noise, {}, {}});
  std::vector<Matrix> sums(groups.size(), Matrix::Zero(m + 1 + T, m + 1 + T));
  const Partition panels{problem.points->size, kPanel};
  const Buffer<double> v(m + 1 + T, kPanel);
  const Stage stage(run, "summing over the data");
  for (Index p = 0; p < panels.count(); ++p) {
    const Buffer<double> phi = whitened(run, *rows.kernel, {*rows.points, panels[p]}, *cols.points);
    for (std::size_t g = 0; g < groups.size(); ++g) {
      Index filled = 0;
      for (Index i = panels[p].begin; i < panels[p].end(); ++i) {
        const double weight = 1 / std::sqrt(problem.noise(i, groups[g][0]));
        if (weight == 0) continue;
        v.col(filled).head(m) = weight * phi.col(i - panels[p].begin);
        v.col(filled).tail(1 + T).setZero();
        v(m, filled) = weight;
        for (const Index k : groups[g]) v(m + 1 + k, filled) = weight * problem.y(i, k);
        ++filled;
      }
      add_gram<double>(run, v.col_block({0, filled}).t(), sums[g]);
    }
    stage.advance(double(p + 1) / double(panels.count()));
  }

  Matrix multiples(T, moments_size());
  multiples << multiply(run, rows.coupling, mixing_).replicate(1, m), basis_, Vector::Ones(T);
  std::vector<Index> source(moments_size(), m);
  for (Index a = 0; a < M; ++a) source[a] = a / rank;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    Index seen;
    if (problem.noise.col(groups[g][0]).minCoeff(&seen) == kInfinity) continue;
    for (const Index k : groups[g]) {
      const double ratio = problem.noise(seen, groups[g][0]) / problem.noise(seen, k);
      source.back() = m + 1 + k;
      run.parallel_for(moments_size(), 10.0 * double(M * M), [&](Index b) {
        const double right = ratio * multiples(k, b);
        for (Index a = b; a < moments_size(); ++a)
          moments(a, b) += sums[g](source[a], source[b]) * multiples(k, a) * right;
      });
    }
  }
}

RowMatrix InducingFeatures::coefficients(const Run& run, const Vector& weights) const {
  const Index rank = mixing_.cols();
  Matrix found =
      multiply(run, {weights.data(), factor_.size(), rank, rank, 1}, ConstView(mixing_).t());
  factor_.solve_upper(run, found);
  const RowMatrix scaled = scale_.asDiagonal() * found;
  return Eigen::Map<const RowMatrix>(scaled.data(), centres_->size, kernel_->outputs());
}

}  // namespace opkern
