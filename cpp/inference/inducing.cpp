#include "inference/inducing.hpp"

#include <numbers>

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "solvers/low_rank.hpp"

namespace opkern {
namespace {

// The outputs whose intercept is not within the range of `normal`.
std::vector<Index> open_outputs(const Run& run, const Matrix& basis, const Matrix& normal,
                                const Matrix& root) {
  const Matrix left = multiply(run, basis, multiply(run, normal, root));
  const Matrix right = multiply(run, basis, root);
  std::vector<Index> open;
  for (Index p = 0; p < basis.rows(); ++p) {
    if (left.row(p).dot(right.row(p)) < (1 - 1e-9) * basis.row(p).squaredNorm()) open.push_back(p);
  }
  return open;
}

}  // namespace

InducingPosterior::InducingPosterior(const Run& run,
                                     std::shared_ptr<const InducingFeatures> features,
                                     ConstView moments)
    : Posterior(features->centres().size, features->kernel().outputs()),
      features_(std::move(features)) {
  const Matrix& basis = features_->intercept_basis();
  const Index M = features_->count(), q = basis.cols();
  expect(moments.rows == M + q + 1 && moments.cols == moments.rows,
         "the moments must suit the features.");
  // The prior's precision is 1, unless rounding in the moments is larger.
  double prior = 1;
  for (Index a = 0; a < M; ++a) prior = std::max(prior, kEpsilon * moments(a, a));
  precision_ = factorize_with_ridge<double>(
      run, M, prior, double(M * M),
      [&](Range rows, Range cols, View tile) { copy(moments.block(rows, cols), tile); });

  // With w integrated out, `rest` is [U y]ᵀ·A⁻¹·[U y].
  Matrix half(M, q + 1), rest(q + 1, q + 1);
  copy(moments.block({M, q + 1}, {0, M}).t(), View(half));
  precision_.solve_lower(run, half);
  copy(moments.block({M, q + 1}, {M, q + 1}), View(rest));
  rest = Matrix(rest.selfadjointView<Eigen::Lower>()) - multiply(run, ConstView(half).t(), half);

  const Matrix normal = rest.topLeftCorner(q, q);
  const Matrix root = inverse_root(run, normal, 100 * null_share(M));
  const bool is_open = root.cols() < q;
  const auto log_determinant = [&](Matrix square) {
    return InterceptPosterior::of(run, Matrix(0, square.cols()), square).log_determinant;
  };
  intercept_ = {root, multiply(run, basis, root),
                is_open ? -log_determinant(multiply(run, ConstView(root).t(), root))
                        : log_determinant(normal)};
  if (is_open) solution_.open_outputs = open_outputs(run, basis, normal, root);

  const Matrix along = multiply(run, ConstView(root).t(), Matrix(rest.topRightCorner(q, 1)));
  overlap_ = multiply(run, ConstView(half).col_block({0, q}), root);
  Vector weights = half.col(q) - multiply(run, overlap_, along);
  precision_.solve_upper(run, weights);
  solution_.coefficients = features_->coefficients(run, weights);
  solution_.intercept = multiply(run, intercept_.levels, along);
  solution_.method = Method::kNystrom;

  double deviance = intercept_.log_determinant + rest(q, q) - along.squaredNorm() -
                    double(root.cols()) * std::log(2 * std::numbers::pi);
  for (Index a = 0; a < M; ++a) deviance += 2 * std::log(precision_.diagonal(a));
  partial_log_likelihood_ = -deviance / 2;
}

Posterior::Batches InducingPosterior::batches(const Run& run, Index outputs) const {
  expect(outputs == features_->kernel().outputs(), "with centres, a query has no further outputs.");
  return direct_batches(run, std::max<Index>(features_->count(), 1), outputs, features_->bytes());
}

// The data explain the features' prior variance, less what remains of it.
void InducingPosterior::explain(const Run& run, const Query& query, Range range, View out) const {
  const Buffer<double> phi = features_->features(run, query, range);
  add_products(run, -1, phi, phi, out);
  precision_.solve_lower(run, phi);
  add_products(run, 1, phi, phi, out);
  intercept_.add_covariance(run, query, multiply(run, ConstView(overlap_).t(), phi), out);
}

}  // namespace opkern
