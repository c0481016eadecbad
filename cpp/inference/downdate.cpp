// Let c = G·(y − U·b) be the full fit's coefficients, and choose the intercept's basis so that
// Uᵀ·G·U = I. For a group with the block G_gg = L·Lᵀ, put a = L⁻¹·c_g and Z = L⁻¹·(G·U)_g. Without
// the group, b falls by δ = (I − Zᵀ·Z)⁻¹·Zᵀ·a, and the group's residuals are L⁻ᵀ·(a + Z·δ).
#include "inference/downdate.hpp"

#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"

namespace opkern {
namespace {

constexpr Index kInline = 12;  // up to this size, loops beat a call to the BLAS
// A pivot of I − Zᵀ·Z vanishes where the other groups leave part of the intercept open.
constexpr double kOpen = 16 * kEpsilon;

// A Cholesky factorisation in which a pivot that is not above `floor` drops its unknown. False if
// there was one.
bool factorize_inline(View a, double floor) {
  bool definite = true;
  for (Index j = 0; j < a.rows; ++j) {
    for (Index k = 0; k < j; ++k) {
      for (Index i = j; i < a.rows; ++i) a(i, j) -= a(i, k) * a(j, k);
    }
    definite &= a(j, j) > floor;
    a(j, j) = a(j, j) > floor ? std::sqrt(a(j, j)) : kInfinity;
    for (Index i = j + 1; i < a.rows; ++i) a(i, j) /= a(j, j);
  }
  return definite;
}

void solve_lower(ConstView l, View b) {
  if (l.rows > kInline && b.cols > 2) return blas::trsm<double>(l, blas::Side::kLower, b);
  for (Index k = 0; k < b.cols; ++k) {
    double* x = b.at(0, k);
    for (Index j = 0; j < l.rows; ++j) {
      const double known = x[j] /= l(j, j), *column = l.at(0, j);
      for (Index i = j + 1; i < l.rows; ++i) x[i] -= column[i] * known;
    }
  }
}

void solve_upper(ConstView l, View b) {
  if (l.rows > kInline && b.cols > 2) return blas::trsm<double>(l.t(), blas::Side::kUpper, b);
  for (Index k = 0; k < b.cols; ++k) {
    for (Index j = l.rows - 1; j >= 0; --j) {
      double rest = b(j, k);
      for (Index i = j + 1; i < l.rows; ++i) rest -= l(i, j) * b(i, k);
      b(j, k) = rest / l(j, j);
    }
  }
}

// c = alpha·a·b + beta·c.
void product(double alpha, ConstView a, ConstView b, double beta, View c) {
  if (a.cols > 0 && c.rows * c.cols * a.cols > kInline * kInline)
    return blas::gemm<double>(alpha, a, b, beta, c);
  for (Index j = 0; j < c.cols; ++j) {
    for (Index i = 0; i < c.rows; ++i) {
      double sum = 0;
      for (Index k = 0; k < a.cols; ++k) sum += a(i, k) * b(k, j);
      c(i, j) = alpha * sum + beta * c(i, j);
    }
  }
}

// For groups of one, the formulas come to c_g / (G_gg − ‖(G·U)_g‖²). c is yet to lose G·U·b.
bool downdate_singletons(ConstView GU, const Matrix& b, const double* blocks, View c) {
  const Eigen::Map<const Eigen::ArrayXd> G(blocks, c.rows);
  if (!(G > 0).all()) return false;
  Eigen::ArrayXd scale = G;
  for (Index j = 0; j < GU.cols; ++j) scale -= GU.col(j).square();
  scale = (scale > kOpen * G).select(scale, G).inverse();
  for (Index k = 0; k < c.cols; ++k) {
    for (Index j = 0; j < GU.cols; ++j) c.col(k) -= b(j, k) * GU.col(j);
    c.col(k) *= scale;
  }
  return true;
}

}  // namespace

bool downdate(const Run& run, const Groups& groups, ConstView U, double* blocks, View solved,
              InterceptEffect* effect) {
  const Index columns = solved.cols - U.cols;
  const View c = solved.col_block({0, columns}), GU = solved.col_block({columns, U.cols});
  const Matrix moments = multiply(run, U.t(), solved);
  if (!moments.allFinite()) return false;
  const Matrix root = inverse_root(run, moments.rightCols(U.cols), kEpsilon);
  const Index q = root.cols();
  if (q < U.cols) return false;
  copy(ConstView(multiply(run, GU, root)), GU);
  const Matrix b = multiply(run, ConstView(root).t(), moments.leftCols(columns));
  if (groups.singletons() && !effect) return downdate_singletons(GU, b, blocks, c);
  multiply_add<double>(run, -1, GU, b, c);

  if (effect) *effect = {Matrix(groups.count(), columns), Vector(groups.count()), {}};
  Matrix remaining = Matrix::Zero(q, q), fall = Matrix::Zero(q, columns);
  for (Index g = 0; g < groups.count(); ++g) {
    const View l = groups.block(blocks, g), both = solved.row_block(groups[g]);
    const View a = c.row_block(groups[g]), Z = GU.row_block(groups[g]);
    if (!(l.rows > kInline ? blas::potrf<double>(l) : factorize_inline(l, 0))) return false;
    solve_lower(l, both);
    if (q > 0) {
      remaining.setIdentity();
      product(-1, Z.t(), Z, 1, remaining);
      product(1, Z.t(), a, 0, fall);
      if (effect) effect->precision[g] = remaining(0, 0) / (root(0, 0) * root(0, 0));
      factorize_inline(remaining, kOpen);
      solve_lower(remaining, fall);
      solve_upper(remaining, fall);
      product(1, Z, fall, 1, a);
    }
    solve_upper(l, effect ? both : a);
    if (effect) effect->estimates.row(g) = root(0, 0) * (b - fall);
    if (l.rows > 16 * kInline) run.poll();
  }
  if (effect) effect->slope = GU.col(0) / root(0, 0);
  return true;
}

}  // namespace opkern
