#include "kernels/distance_tiles.hpp"

#include "linalg/simd.hpp"

namespace opkern {
namespace {

using simd::kLanes;
using simd::Pack;

constexpr Index kRows = 4;              // of x at a time
constexpr double kLargestNorm = 1e100;  // past it, sums of squares could overflow

// What is summed over the columns: a squared difference, with one scale for all that is applied
// last or with its column's own, or a product.
enum class Summand { kOneScale, kOwnScale, kProduct };

// R rows of x against P packs of z, in registers.
template <Summand S, int R, int P>
OPKERN_INLINE void sum_block(ConstView x, ConstView z, const double* inverse, View out) {
  Pack sums[R][P] = {};
  for (Index c = 0; c < x.cols; ++c) {
    for (int p = 0; p < P; ++p) {
      const Pack right = simd::load(z.data + c * z.col_step + p * kLanes);
      for (int r = 0; r < R; ++r) {
        const double left = x.data[r * x.row_step + c];
        Pack difference = left - right;
        if constexpr (S == Summand::kOwnScale) difference *= inverse[c];
        sums[r][p] += S == Summand::kProduct ? left * right : difference * difference;
      }
    }
  }
  const double scale = S == Summand::kOneScale ? inverse[0] * inverse[0] : 1;
#pragma GCC unroll 12
  for (int e = 0; e < R * P; ++e) {
    const int r = e / P, p = e % P;
    simd::store(out.data + r * out.row_step + p * kLanes, sums[r][p] * scale,
                P == 1 ? out.cols : kLanes);
  }
}

template <Summand S, int R, int P>
void sum_rows(ConstView x, ConstView z, const double* inverse, View out) {
  Index j = 0;
  for (; j + P * kLanes <= z.rows; j += P * kLanes) {
    const Range cols{j, P * kLanes};
    sum_block<S, R, P>(x, z.row_block(cols), inverse, out.col_block(cols));
  }
  for (; j < z.rows; j += kLanes) {
    const Range cols{j, z.rows - j};
    sum_block<S, R, 1>(x, z.row_block(cols), inverse, out.col_block(cols));
  }
}

template <Summand S>
void sum_tile(ConstView x, ConstView z, const double* inverse, View out) {
  Index i = 0;
  for (; i + 4 <= x.rows; i += 4)
    sum_rows<S, 4, 2>(x.row_block({i, 4}), z, inverse, out.row_block({i, 4}));
  for (; i < x.rows; ++i) sum_rows<S, 1, 8>(x.row_block({i, 1}), z, inverse, out.row_block({i, 1}));
}

// kRows rows against P packs of z. `x` has −2 times those rows, column by column, and then their
// norms, as z has its own. False if an entry cancelled.
template <int P>
OPKERN_INLINE bool product_block(const double* x, ConstView z, View out) {
  const Index width = z.cols - 1;
  const double* norms = x + width * kRows;
  Pack sums[kRows][P];
  for (int e = 0; e < kRows * P; ++e)
    sums[e / P][e % P] = norms[e / P] + simd::load(z.at(0, width) + e % P * kLanes);
  for (Index c = 0; c < width; ++c) {
    Pack right[P];
    for (int p = 0; p < P; ++p) right[p] = simd::load(z.data + c * z.col_step + p * kLanes);
    for (int e = 0; e < kRows * P; ++e) sums[e / P][e % P] += x[c * kRows + e / P] * right[e % P];
  }
  // Only a z near x can cancel, and its norm is then about x's.
  simd::Bits signs{};
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) {
    Pack least = sums[r][0];
    for (int p = 0; p < P; ++p) {
      simd::store(out.data + r * out.row_step + p * kLanes, sums[r][p]);
      least = sums[r][p] < least ? sums[r][p] : least;
    }
    signs |= (simd::Bits)(least - 2 * kCancelled * norms[r]);
  }
  return !simd::any_negative((Pack)signs);
}

}  // namespace

void exact_distances(ConstView x, ConstView z, InverseScales inverse, View out) {
  (inverse.uniform ? sum_tile<Summand::kOneScale>
                   : sum_tile<Summand::kOwnScale>)(x, z, inverse.values, out);
}

void narrow_products(ConstView x, ConstView z, View out) {
  sum_tile<Summand::kProduct>(x, z, nullptr, out);
}

CentredPoints::CentredPoints(ConstView columns, Eigen::ArrayXd inverse)
    : original_(columns),
      inverse_(std::move(inverse)),
      centre_(columns.cols),
      scaled_(columns.rows, columns.cols + 1) {
  auto norms = scaled_.col(columns.cols);
  norms.setZero();
  for (Index c = 0; c < columns.cols; ++c) {
    centre_[c] = columns.col(c).mean();
    scaled_.col(c) = (columns.col(c) - centre_[c]) * inverse_[c];
    norms += scaled_.col(c).square();
  }
  in_range_ = (norms < kLargestNorm).all();
}

void CentredPoints::distances(ConstView x, Range range, View out) const {
  const Index width = x.cols;
  const auto exact = [&](Range rows, Range cols) {
    exact_distances(x.row_block(rows), original_.row_block({range.begin + cols.begin, cols.size}),
                    {inverse_.data(), false}, out.block(rows, cols));
  };
  const Scratch packed(1, (width + 1) * kRows);
  Index i = 0;
  for (; in_range_ && i + kRows <= x.rows; i += kRows) {
    const Range rows{i, kRows};
    Eigen::Map<Eigen::Array<double, kRows, Eigen::Dynamic>> left(packed.data, kRows, width + 1);
    Eigen::Array<double, kRows, 1> norms = Eigen::Array<double, kRows, 1>::Zero();
    for (Index c = 0; c < width; ++c) {
      const Eigen::Array<double, kRows, 1> scaled =
          (Eigen::Array4d(x(i, c), x(i + 1, c), x(i + 2, c), x(i + 3, c)) - centre_[c]) *
          inverse_[c];
      left.col(c) = -2 * scaled;
      norms += scaled.square();
    }
    left.col(width) = norms;
    Index j = 0;
    const auto sweep = [&]<int P>() {
      for (; j + P * kLanes <= range.size; j += P * kLanes) {
        const Range cols{j, P * kLanes};
        const ConstView right = scaled_.row_block({range.begin + j, cols.size});
        if (!product_block<P>(packed.data, right, out.block(rows, cols))) [[unlikely]]
          exact(rows, cols);
      }
    };
    if ((norms < kLargestNorm).all()) {
      sweep.template operator()<3>();
      sweep.template operator()<1>();
    }
    if (j < range.size) exact(rows, {j, range.size - j});
  }
  if (i < x.rows) exact({i, x.rows - i}, {0, range.size});
}

}  // namespace opkern
