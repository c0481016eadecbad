#include "linalg/band.hpp"

#include "linalg/multiply.hpp"
#include "linalg/simd.hpp"
#include "linalg/symmetric.hpp"

namespace opkern {
namespace {

constexpr Index kTwoPacks = 2 * simd::kLanes;

// c += a·b for R rows of a, in either order, and kTwoPacks contiguous columns of b and c.
template <int R>
OPKERN_INLINE void add_rows(ConstView a, ConstView b, View c) {
  simd::Pack sums[R][2] = {};
  for (Index j = 0; j < a.cols; ++j) {
    const simd::Pack left = simd::load(b.at(j, 0)), right = simd::load(b.at(j, 0) + simd::kLanes);
#pragma GCC unroll 6
    for (int r = 0; r < R; ++r) sums[r][0] += a(r, j) * left, sums[r][1] += a(r, j) * right;
  }
#pragma GCC unroll 12
  for (int e = 0; e < 2 * R; ++e) {
    double* out = c.at(e / 2, 0) + e % 2 * simd::kLanes;
    simd::store(out, simd::load(out) + sums[e / 2][e % 2]);
  }
}

// The same for all rows and columns. For so few columns, the BLAS would spend a third of its time
// copying a.
void add_narrow_product(ConstView a, ConstView b, View c) {
  const auto add = [&]<int R>(Index i) {
    for (Index k = 0; k < b.cols; k += kTwoPacks) {
      add_rows<R>(a.row_block({i, R}), b.col_block({k, kTwoPacks}),
                  c.block({i, R}, {k, kTwoPacks}));
    }
  };
  Index i = 0;
  for (; i + 6 <= a.rows; i += 6) add.template operator()<6>(i);
  for (; i + 2 <= a.rows; i += 2) add.template operator()<2>(i);
  if (i < a.rows) add.template operator()<1>(i);
}

// Overwrites a band with its Cholesky factor; false if a pivot is not above `floor`. LAPACK's makes
// two calls for each column, which cost more than a narrow band's arithmetic.
bool factorize_band(Matrix& band, double floor) {
  const Index width = band.rows() - 1, n = band.cols();
  for (Index j = 0; j < n; ++j) {
    double* __restrict column = &band(0, j);
    if (!(column[0] > floor)) return false;
    const double inverse = 1 / std::sqrt(column[0]);
    for (Index k = 0; k <= width; ++k) column[k] *= inverse;
    for (Index k = 1; k <= std::min(width, n - 1 - j); ++k) {
      double* __restrict later = &band(0, j + k);
      for (Index i = k; i <= width; ++i) later[i - k] -= column[k] * column[i];
    }
  }
  return true;
}

// b = (L·Lᵀ)⁻¹·b for up to K columns, side by side. LAPACK takes them one at a time.
template <int K>
void solve_band(const Matrix& factor, View b, bool lower_only) {
  const Index width = factor.rows() - 1, n = factor.cols();
  Eigen::Array<double, K, Eigen::Dynamic> x = Eigen::Array<double, K, Eigen::Dynamic>::Zero(K, n);
  const View own = View(x).t().col_block({0, b.cols});
  copy(b, own);
  for (Index i = 0; i < n; ++i) {
    Eigen::Array<double, K, 1> rest = x.col(i);
    for (Index k = std::min(width, i); k > 0; --k) rest -= factor(k, i - k) * x.col(i - k);
    x.col(i) = rest * (1 / factor(0, i));
  }
  for (Index i = n - 1; i >= 0 && !lower_only; --i) {
    Eigen::Array<double, K, 1> rest = x.col(i);
    for (Index k = std::min(width, n - 1 - i); k > 0; --k) rest -= factor(k, i) * x.col(i + k);
    x.col(i) = rest * (1 / factor(0, i));
  }
  copy(own, b);
}

}  // namespace

BandReduction::BandReduction(const Run& run, Buffer<double> a)
    : a_(std::move(a)), width_(width(size())) {
  const Stage stage(run, "reducing");
  const Index n = size();
  band_.setZero(width_ + 1, n);
  for (Index first = 0; first < n; first += width_) {
    const Range cols{first, std::min(width_, n - first)}, below{cols.end(), n - cols.end()};
    if (below.size > 1) {
      const Index count = std::min(width_, below.size);
      blas::geqrt(a_.block(below, cols), t_.emplace_back(Matrix::Zero(count, count)));
    }
    for (Index j = first; j < cols.end(); ++j) {
      const Index count = std::min(width_ + 1, n - j);
      band_.col(j).head(count) = a_.col(j).segment(j, count);
    }
    if (below.size <= 1) continue;
    const View v = reflectors(std::ssize(t_) - 1);
    for (Index j = 0; j < v.cols; ++j) {
      v.col(j).head(j).setZero();
      v(j, j) = 1;
    }
    update_trailing(run, v, t_.back(), a_.block(below, below));
    stage.advance(1 - std::pow(double(below.size) / double(n), 3));
  }
}

Index BandReduction::width(Index size) {
  // A wider band is reduced a little sooner, but makes every shift dearer.
  return size < 200 ? 8 : size < 1500 ? 16 : size < 6000 ? 32 : 48;
}

View BandReduction::reflectors(Index k) const {
  const Index top = (k + 1) * width_;
  return a_.block({top, size() - top}, {k * width_, t_[k].rows()});
}

// With Y = V·T and W = A·Y − ½·V·(Yᵀ·A·Y), the reflected matrix is A − V·Wᵀ − W·Vᵀ.
void BandReduction::update_trailing(const Run& run, ConstView v, ConstView t, View a) const {
  const Index n = a.rows, k = v.cols;
  const Flops work = 2.0 * double(n) * double(n) * double(k);
  const Partition tiles{n, std::clamp<Index>(round_up(n / 8, 48), 48, 144)};
  Matrix y_by_rows = Matrix::Zero(round_up(k, kTwoPacks), n), image = y_by_rows;
  const View y = View(y_by_rows).t();
  multiply_add<double>(run, 1, v, t, y.col_block({0, k}));

  parallel_sum<double>(
      run, tiles.count() * (tiles.count() + 1) / 2, work, image, [&](Index e, View sum) {
        const auto [i, j] = triangle_entry(e);
        const View tile = a.block(tiles[i], tiles[j]);
        if (i == j) {
          mirror_lower(tile);
        } else {
          add_narrow_product(tile.t(), y.row_block(tiles[i]), sum.t().row_block(tiles[j]));
        }
        add_narrow_product(tile, y.row_block(tiles[j]), sum.t().row_block(tiles[i]));
      });
  Matrix v_w_v(n, 3 * k);  // [V W V], so that the update is one product
  const View w = View(v_w_v).col_block({k, k});
  copy(View(image).t().col_block({0, k}), w);
  multiply_add<double>(run, -0.5, v, multiply(run, y.col_block({0, k}).t(), w), w);
  for (const Index first : {Index(0), 2 * k}) copy(v, View(v_w_v).col_block({first, k}));

  const Partition strips{n, std::clamp<Index>(round_up(n / 10, 48), 48, 288)};
  run.parallel_for(strips.count(), work, [&](Index j) {
    const Range cols = strips[j], rows{cols.begin, n - cols.begin};
    blas::gemm<double>(-1, View(v_w_v).block(rows, {0, 2 * k}),
                       View(v_w_v).block(cols, {k, 2 * k}).t(), 1, a.block(rows, cols));
  });
}

void BandReduction::reflect(const Run& run, View b, bool transposed) const {
  const Index panels = std::ssize(t_);
  const Index tasks = round_up(ceil_div(b.cols, 256), run.threads());
  const Partition columns{b.cols, std::max<Index>(ceil_div(b.cols, tasks), 1)};
  const Flops work = 2.0 * double(size()) * double(size()) * double(b.cols);
  run.parallel_for(columns.count(), work, [&](Index c) {
    for (Index step = 0; step < panels; ++step) {
      const Index k = transposed ? step : panels - 1 - step;
      const ConstView v = reflectors(k), t = t_[k];
      const View part = b.block({size() - v.rows, v.rows}, columns[c]);
      Matrix along = Matrix::Zero(v.cols, part.cols);
      multiply_add<double>(1, v.t(), part, along);
      blas::trmm<double>(transposed ? t.t() : t,
                         transposed ? blas::Side::kLower : blas::Side::kUpper, along);
      multiply_add<double>(-1, v, along, part);
      run.poll();
    }
  });
}

// (I − Y₁·V₁ᵀ)·(I − Y₂·V₂ᵀ) = I − [Y₁, Y₂ − Y₁·V₁ᵀ·Y₂]·[V₁, V₂]ᵀ, with Y = V·T.
std::pair<Matrix, Matrix> BandReduction::merged(const Run& run, Range panels) const {
  const Index rows = reflectors(panels.begin).rows;
  const Index count = (panels.size - 1) * width_ + t_[panels.end() - 1].rows();
  Matrix v = Matrix::Zero(rows, count), y = v;
  for (Index k = 0; k < panels.size; ++k) {
    const ConstView own = reflectors(panels.begin + k);
    const Range below{rows - own.rows, own.rows}, cols{k * width_, own.cols}, left{0, cols.begin};
    copy(own, View(v).block(below, cols));
    const View next = View(y).block(below, cols);
    multiply_add<double>(run, 1, own, t_[panels.begin + k], next);
    multiply_add<double>(run, -1, View(y).col_block(left),
                         multiply(run, View(v).block(below, left).t(), next),
                         View(y).col_block(cols));
  }
  return {std::move(v), std::move(y)};
}

// The last reflections come first: the product so far then fills only a trailing block, which lies
// to the right of the reflectors that are still needed.
Buffer<double> BandReduction::take_basis(const Run& run) {
  const Stage stage(run, "reducing");
  const Index n = size();
  Index formed = n;  // the first row and column of that block
  const auto extend_to = [&](Index first) {
    a_.block({first, n - first}, {first, formed - first}).fill(0);
    a_.block({first, formed - first}, {formed, n - formed}).fill(0);
    for (Index j = first; j < formed; ++j) a_(j, j) = 1;
    formed = first;
  };
  const Partition batches{std::ssize(t_),
                          std::max<Index>(std::min<Index>(n / 16, 128) / width_, 1)};
  for (Index b = batches.count() - 1; b >= 0; --b) {
    const auto reflection = merged(run, batches[b]);
    const ConstView v = reflection.first, y = reflection.second;
    extend_to(n - v.rows);
    const View trailing = a_.block({formed, v.rows}, {formed, v.rows});
    const Partition columns{v.rows,
                            ceil_div(v.rows, round_up(ceil_div(v.rows, 384), run.threads()))};
    run.parallel_for(columns.count(), 4.0 * double(v.rows * v.rows * v.cols), [&](Index c) {
      const View part = trailing.col_block(columns[c]);
      const Scratch along(part.cols, v.cols);
      blas::gemm<double>(1, v.t(), part, 0, along.t());
      blas::gemm<double>(-1, y, along.t(), 1, part);
    });
    stage.advance(std::pow(double(v.rows) / double(n), 3));
  }
  extend_to(0);
  return std::move(a_);
}

std::optional<Matrix> solve_shifted(const Matrix& band, double gain, double noise, View b,
                                    bool lower_only) {
  Matrix factor = gain * band;
  factor.row(0).array() += noise;
  if (!factorize_band(factor, 8 * kEpsilon * std::max(factor.row(0).maxCoeff(), 0.0))) return {};
  const Partition columns{b.cols, 24};
  for (Index c = 0; c < columns.count(); ++c)
    (columns[c].size > 4 ? solve_band<24> : solve_band<4>)(factor, b.col_block(columns[c]),
                                                           lower_only);
  return factor;
}

}  // namespace opkern
