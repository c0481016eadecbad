#include "linalg/multiply.hpp"

#include <vector>

#include "linalg/simd.hpp"

namespace opkern {
namespace {

using blas::In;

// c += alpha·a·b for R contiguous rows of a and K contiguous columns of b: R·K dot products.
template <class T, int R, int K>
void add_dots(T alpha, In<T> a, In<T> b, ViewOf<T> c) {
  constexpr Index kLanes = simd::Lanes<T>::kCount;
  simd::PackOf<T> sums[R][K] = {};
  Index j = 0;
  for (; j + kLanes <= a.cols; j += kLanes) {
    simd::PackOf<T> right[K];
    for (int k = 0; k < K; ++k) right[k] = simd::load(b.data + k * b.col_step + j);
    for (int r = 0; r < R; ++r) {
      const auto left = simd::load(a.data + r * a.row_step + j);
      for (int k = 0; k < K; ++k) sums[r][k] += left * right[k];
    }
  }
  T totals[R][K];
#pragma GCC unroll 12
  for (int e = 0; e < R * K; ++e) totals[e / K][e % K] = simd::sum(sums[e / K][e % K]);
  for (; j < a.cols; ++j) {
    for (int e = 0; e < R * K; ++e) totals[e / K][e % K] += a(e / K, j) * b(j, e % K);
  }
  for (int e = 0; e < R * K; ++e) c(e / K, e % K) += alpha * totals[e / K][e % K];
}

// c += alpha·a·b for R contiguous columns of a and K contiguous columns of c.
template <class T, int R, int K>
void add_columns(T alpha, In<T> a, In<T> b, ViewOf<T> c) {
  constexpr Index kLanes = simd::Lanes<T>::kCount;
  T weights[R][K];
  for (int e = 0; e < R * K; ++e) weights[e / K][e % K] = alpha * b(e / K, e % K);
  Index i = 0;
  for (; i + kLanes <= a.rows; i += kLanes) {
    simd::PackOf<T> sums[K];
    for (int k = 0; k < K; ++k) sums[k] = simd::load(c.data + k * c.col_step + i);
    for (int r = 0; r < R; ++r) {
      const auto left = simd::load(a.data + r * a.col_step + i);
      for (int k = 0; k < K; ++k) sums[k] += left * weights[r][k];
    }
    for (int k = 0; k < K; ++k) simd::store(c.data + k * c.col_step + i, sums[k]);
  }
  for (; i < a.rows; ++i) {
    for (int e = 0; e < R * K; ++e) c(i, e % K) += a(i, e / K) * weights[e / K][e % K];
  }
}

// Takes R contiguous lines of a through every column of b while they are in cache.
template <class T, int R>
void add_lines(T alpha, In<T> a, In<T> b, ViewOf<T> c, Index first) {
  const Range lines{first, R};
  const auto add = [&]<int K>(Index column) {
    const Range columns{column, K};
    if (a.col_step == 1) {
      add_dots<T, R, K>(alpha, a.row_block(lines), b.col_block(columns), c.block(lines, columns));
    } else {
      add_columns<T, R, K>(alpha, a.col_block(lines), b.block(lines, columns),
                           c.col_block(columns));
    }
  };
  Index k = 0;
  for (; k + 3 <= b.cols && b.cols - k != 4; k += 3) add.template operator()<3>(k);
  for (; k + 2 <= b.cols; k += 2) add.template operator()<2>(k);
  if (k < b.cols) add.template operator()<1>(k);
}

// Rows per task that give every thread a few, in sizes at which the BLAS is efficient.
Index task_rows(const Run& run, Index rows, Index most) {
  const Index tasks = round_up(ceil_div(rows, most), run.threads());
  return round_up(ceil_div(rows, tasks), 16);
}

}  // namespace

template <class T>
void multiply_add(double alpha, In<T> a, In<T> b, ViewOf<T> c) {
  if (c.rows == 1 && c.cols > kThinColumns) return multiply_add<T>(alpha, b.t(), a.t(), c.t());
  const bool by_rows = a.col_step == 1;
  if (b.cols > kThinColumns || (by_rows ? b.row_step : c.row_step) != 1) {
    return blas::gemm<T>(alpha, a, b, 1, c);
  }
  const Index lines = by_rows ? a.rows : a.cols;
  Index line = 0;
  for (; line + 4 <= lines; line += 4) add_lines<T, 4>(T(alpha), a, b, c, line);
  for (; line < lines; ++line) add_lines<T, 1>(T(alpha), a, b, c, line);
}

template <class T>
void multiply_add(const Run& run, double alpha, In<T> a, In<T> b, ViewOf<T> c) {
  if (c.rows == 0 || c.cols == 0 || a.cols == 0) return;
  if (c.cols > c.rows && c.cols > kThinColumns) {
    return multiply_add<T>(run, alpha, b.t(), a.t(), c.t());
  }
  const bool thin = c.cols <= kThinColumns;
  const Flops work = 2.0 * double(a.rows) * double(a.cols) * double(std::max(b.cols, kThinColumns));
  // Long sums go in pieces: thin ones keep b in cache, and wide ones stay interruptible.
  const Partition inner{a.cols, 4096};
  if (c.rows <= 256 && inner.count() > 1) {
    return parallel_sum<T>(run, inner.count(), work, c, [&](Index k, ViewOf<T> partial) {
      multiply_add<T>(alpha, a.col_block(inner[k]), b.row_block(inner[k]), partial);
    });
  }
  const Partition rows{c.rows, task_rows(run, c.rows, thin && a.by_columns() ? 4096 : 512)};
  run.parallel_for(rows.count(), work, [&](Index i) {
    for (Index k = 0; k < inner.count(); ++k) {
      multiply_add<T>(alpha, a.block(rows[i], inner[k]), b.row_block(inner[k]),
                      c.row_block(rows[i]));
      run.poll();
    }
  });
}

Matrix multiply(const Run& run, ConstView a, ConstView b) {
  Matrix c = Matrix::Zero(a.rows, b.cols);
  multiply_add<double>(run, 1, a, b, c);
  return c;
}

std::pair<Index, Index> triangle_entry(Index index) {
  auto i = static_cast<Index>((std::sqrt(8.0 * double(index) + 1) - 1) / 2);
  return {i, index - i * (i + 1) / 2};
}

template <class T>
void add_gram(const Run& run, In<T> a, ViewOf<T> c) {
  if (a.rows == 0 || a.cols == 0) return;
  const Flops work = double(a.rows) * double(a.cols) * double(a.cols) + double(a.rows) * 50;
  const Partition inner{a.rows, 2048};
  if (a.cols <= 384) {
    return parallel_sum<T>(run, inner.count(), work, c, [&](Index k, ViewOf<T> partial) {
      blas::syrk<T>(1, a.row_block(inner[k]).t(), 1, partial);
    });
  }
  // Strips of the triangle, longest first, so that the threads finish together.
  const Partition strips{a.cols,
                         std::clamp<Index>(round_up(a.cols / 4 / run.threads(), 32), 96, 384)};
  run.parallel_for(strips.count(), work, [&](Index s) {
    const Range strip = strips[s], below{strip.end(), a.cols - strip.end()};
    for (Index k = 0; k < inner.count(); ++k) {
      const In<T> right = a.block(inner[k], strip);
      blas::syrk<T>(1, right.t(), 1, c.block(strip, strip));
      blas::gemm<T>(1, a.block(inner[k], below).t(), right, 1, c.block(below, strip));
      run.poll();
    }
  });
}

template <class T>
void parallel_sum(const Run& run, Index terms, Flops work, ViewOf<T> out,
                  const std::type_identity_t<std::function<void(Index, ViewOf<T>)>>& add) {
  const Index lanes = std::min(terms, run.lanes(work));
  std::vector<MatrixOf<T>> partials(std::max<Index>(lanes - 1, 0));
  run.parallel_for(lanes, work, [&](Index lane) {
    if (lane > 0) partials[lane - 1].setZero(out.rows, out.cols);
    for (Index t = lane; t < terms; t += lanes) {
      add(t, lane == 0 ? out : ViewOf<T>(partials[lane - 1]));
      if (terms > lanes) run.poll();
    }
  });
  for (const MatrixOf<T>& partial : partials) {
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < out.rows; ++i) out(i, j) += partial(i, j);
    }
  }
}

#define OPKERN_INSTANTIATE(T)                                                 \
  template void multiply_add<T>(double, In<T>, In<T>, ViewOf<T>);             \
  template void multiply_add<T>(const Run&, double, In<T>, In<T>, ViewOf<T>); \
  template void add_gram<T>(const Run&, In<T>, ViewOf<T>);                    \
  template void parallel_sum<T>(const Run&, Index, Flops, ViewOf<T>,          \
                                const std::function<void(Index, ViewOf<T>)>&);
OPKERN_INSTANTIATE(float)
OPKERN_INSTANTIATE(double)

}  // namespace opkern
