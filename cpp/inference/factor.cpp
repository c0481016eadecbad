#include "inference/factor.hpp"

#include <numeric>

#include "linalg/inverse.hpp"
#include "linalg/symmetric.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

Range overlap(Range a, Range b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max<Index>(std::min(a.end(), b.end()) - begin, 0)};
}

Range within(Range part, Range whole) { return {part.begin - whole.begin, part.size}; }

// Copies what the triangle stores of a block: at least its entries on or below the diagonal.
void read_lower(const Triangle<double>& triangle, Range rows, Range cols, View out) {
  const Partition& tiles = triangle.tiles();
  for (Index i = rows.begin / tiles.step; i < tiles.count() && tiles[i].begin < rows.end(); ++i) {
    const Range r = overlap(rows, tiles[i]), c = overlap(cols, {0, tiles[i].end()});
    if (r.size == 0 || c.size == 0) continue;
    copy(triangle.strip(i).block(within(r, tiles[i]), c),
         out.block(within(r, rows), within(c, cols)));
  }
}

// A block of the symmetric matrix that is on the diagonal, or wholly below it.
void read_symmetric(const Triangle<double>& triangle, Range rows, Range cols, View out) {
  read_lower(triangle, rows, cols, out);
  if (rows.begin == cols.begin) mirror_lower(out);
}

// Σ weights ∘ ∂J/∂θ, for symmetric weights with one row per observation.
Vector weighted_gradient(const Run& run, const Kernel& kernel, const Observed& observed,
                         const Triangle<double>& weights) {
  const Points& points = *observed.points();
  const Index T = kernel.outputs();
  std::vector<Index> first(points.size + 1);  // each point's first observation
  for (Index a = 0; a < observed.size(); ++a) ++first[observed.point(a) + 1];
  std::partial_sum(first.begin(), first.end(), first.begin());
  const auto observations = [&](Range r) {
    return Range{first[r.begin], first[r.end()] - first[r.begin]};
  };
  return gram_gradient(run, kernel, points, points, true, [&](Range x, Range z, View tile) {
    const Range rows = observations(x), cols = observations(z);
    if (observed.complete()) return read_symmetric(weights, rows, cols, tile);
    const Scratch packed(rows.size, cols.size);
    read_symmetric(weights, rows, cols, packed);
    tile.fill(0);
    for (Index a = 0; a < rows.size; ++a) {
      double* line = tile.at(observed.entry(rows.begin + a) - x.begin * T, 0);
      for (Index b = 0; b < cols.size; ++b) {
        line[observed.entry(cols.begin + b) - z.begin * T] = packed.at(a, 0)[b];
      }
    }
  });
}

void scale_rows(const Vector& scale, View values) {
  for (Index k = 0; k < values.cols; ++k) values.col(k) *= scale.array();
}

}  // namespace

std::optional<Factor> Factor::of(const Run& run, Observed observed, double gain, Vector noise,
                                 const Factor* earlier) {
  const Shifted family(run, observed, noise, Intercept::none(observed.size()), {{gain, 1}});
  auto cholesky = earlier && earlier->begins(gain, noise)
                      ? earlier->extended(run, family)
                      : CholeskyFactor<double>::of(run, family, family.shifts[0]);
  if (!cholesky) return {};
  return Factor(std::move(observed), gain, std::move(noise), std::move(*cholesky));
}

bool Factor::begins(double gain, const Vector& noise) const {
  if (noise.size() < size()) return false;
  const Eigen::ArrayXd own = gain * noise_, other = gain_ * noise.head(size());
  return ((own - other).abs() <= 1e-11 * own).all();
}

// At a unit diagonal, L's old rows stay. The new ones are [(L⁻¹·A₁₂)ᵀ, the Schur complement's L].
std::optional<CholeskyFactor<double>> Factor::extended(const Run& run,
                                                       const Shifted& family) const {
  const Shift shift = family.shifts[0];
  const Range old{0, size()}, added{size(), family.size() - size()};
  const Vector scale = family.diagonal_of(shift).array().rsqrt();
  if (added.size == 0) return CholeskyFactor<double>{scale, cholesky_.factor};
  const double border_bytes = 8.0 * double(family.size()) * double(added.size);
  run.require(2 * Triangle<double>::bytes(family.size()) + border_bytes,
              "Extending a factor of " + std::to_string(size()) + " observations",
              "fit again on all the data, or raise max_memory");

  std::vector<Index> fresh(added.size);
  std::iota(fresh.begin(), fresh.end(), added.begin);
  const Buffer<double> border(family.size(), added.size);
  family.observed.cross(run, family.observed.take(fresh), border);
  for (Index k = 0; k < added.size; ++k) {
    border.col(k) *= scale.array() * (shift.gain * scale[added.begin + k]);
    border(added.begin + k, k) = 1;
  }
  const View side = border.row_block(old);
  cholesky_.factor.solve_lower(run, side);
  Triangle<double> corner(added.size);
  corner.assemble(run, double(added.size) * border_bytes / 8, [&](Range r, Range c, View tile) {
    copy(border.row_block(added).block(r, c), tile);
    blas::gemm<double>(-1, side.col_block(r).t(), side.col_block(c), 1, tile);
  });
  if (!corner.factorize(run)) return {};
  for (Index a = 0; a < added.size; ++a) {
    if (!(std::pow(corner.diagonal(a), 2) > 16 * kEpsilon)) return {};
  }

  CholeskyFactor<double> whole{scale, Triangle<double>(family.size())};
  whole.factor.assemble(run, Triangle<double>::bytes(size()), [&](Range r, Range c, View tile) {
    read_lower(cholesky_.factor, r, c, tile);
    const Range rows = overlap(r, added), left = overlap(c, old), right = overlap(c, added);
    if (rows.size == 0) return;
    const View below = tile.row_block(within(rows, r));
    if (left.size > 0)
      copy(side.t().block(within(rows, added), left), below.col_block(within(left, c)));
    if (right.size > 0)
      read_lower(corner, within(rows, added), within(right, added),
                 below.col_block(within(right, c)));
  });
  return whole;
}

double Factor::log_determinant() const {
  double half = 0;
  for (Index a = 0; a < size(); ++a)
    half += std::log(cholesky_.factor.diagonal(a) / cholesky_.scale[a]);
  return 2 * half;
}

void Factor::whiten(const Run& run, View values) const {
  scale_rows(cholesky_.scale, values);
  cholesky_.factor.solve_lower(run, values);
}

void Factor::whiten_transposed(const Run& run, View values) const {
  cholesky_.factor.solve_upper(run, values);
  scale_rows(cholesky_.scale, values);
}

Gradient Factor::gradient(const Run& run, const Kernel& kernel, const Matrix& R) && {
  Triangle<double>& weights = cholesky_.factor;
  const Vector& scale = cholesky_.scale;
  invert_factor(run, weights);
  inverse_from_inverted_factor(run, weights);
  const ConstView columns(R);
  weights.assemble(run, Triangle<double>::bytes(size()), [&](Range r, Range c, View tile) {
    for (Index j = 0; j < c.size; ++j)
      tile.col(j) *= scale.segment(r.begin, r.size).array() * (-scale[c.begin + j] / 2);
    if (R.cols() > 0)
      blas::gemm<double>(0.5, columns.row_block(r), columns.row_block(c).t(), 1, tile);
  });
  Gradient found{weighted_gradient(run, kernel, observed_, weights), Vector(size())};
  for (Index a = 0; a < size(); ++a) found.noise[a] = weights.diagonal(a);
  return found;
}

}  // namespace opkern
