#include "linalg/blas.hpp"

#include <cstdint>
#include <vector>

namespace opkern::blas {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "a 64-bit integer's address must also serve as a 32-bit one's");
using Int = std::int64_t;

struct Routines {
  void *gemm, *syrk, *trsm, *trmm, *potrf, *syevd, *geqrt;
};
Routines single_precision, double_precision;
Int largest_integer = 0;

template <class T>
const Routines& routines() {
  return std::is_same_v<T, float> ? single_precision : double_precision;
}

// Fortran takes everything by address.
template <class Argument>
void* address(Argument& argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    return const_cast<void*>(static_cast<const void*>(argument));
  } else {
    if constexpr (std::is_integral_v<Argument> && sizeof(Argument) > 1) {
      static_assert(sizeof(Argument) == sizeof(Int));
      if (argument > largest_integer) {
        throw OutOfMemory("a matrix is too large for this BLAS's 32-bit integers; use fewer rows.");
      }
    }
    return &argument;
  }
}

template <class... Arguments>
void call(void* routine, Arguments... arguments) {
  reinterpret_cast<void (*)(decltype(address(arguments))...)>(routine)(address(arguments)...);
}

template <class T>
char transposition(ViewOf<T> v) {
  return v.by_columns() ? 'N' : 'T';
}

template <class T>
Int leading(ViewOf<T> v) {
  if (!v.by_columns()) v = v.t();
  return std::max<Int>({v.col_step, v.rows, 1});
}

template <class T>
void triangular(void* routine, In<T> t, Side side, ViewOf<T> b) {
  if (b.rows == 0 || b.cols == 0) return;
  const char stored = (side == Side::kLower) == t.by_columns() ? 'L' : 'U';
  const bool left = b.by_columns();
  const char transposed = t.by_columns() == left ? 'N' : 'T';
  if (!left) b = b.t();
  call(routine, left ? 'L' : 'R', stored, transposed, 'N', b.rows, b.cols, T(1), t.data, leading(t),
       b.data, leading(b));
}

}  // namespace

void load(const std::function<void*(const std::string&)>& find, int integer_bytes) {
  const auto find_all = [&](const std::string& p) -> Routines {
    return {find(p + "gemm"),  find(p + "syrk"),  find(p + "trsm"), find(p + "trmm"),
            find(p + "potrf"), find(p + "syevd"), find(p + "geqrt")};
  };
  single_precision = find_all("s");
  double_precision = find_all("d");
  largest_integer = integer_bytes == 4 ? INT32_MAX : INT64_MAX;
}

template <class T>
void gemm(double alpha, In<T> a, In<T> b, double beta, ViewOf<T> c) {
  if (c.rows == 0 || c.cols == 0) return;
  if (!c.by_columns()) return gemm<T>(alpha, b.t(), a.t(), beta, c.t());
  call(routines<T>().gemm, transposition(a), transposition(b), c.rows, c.cols, a.cols, T(alpha),
       a.data, leading(a), b.data, leading(b), T(beta), c.data, leading(c));
}

template <class T>
void syrk(double alpha, In<T> a, double beta, ViewOf<T> c) {
  if (c.rows == 0) return;
  call(routines<T>().syrk, c.by_columns() ? 'L' : 'U', transposition(a), c.rows, a.cols, T(alpha),
       a.data, leading(a), T(beta), c.data, leading(c));
}

template <class T>
void trsm(In<T> t, Side side, ViewOf<T> b) {
  // Libraries solve far more slowly than they multiply, so halve down to small blocks.
  constexpr Index kSmall = 32;
  if (t.rows <= kSmall || b.cols < kSmall) return triangular<T>(routines<T>().trsm, t, side, b);
  const Index half = round_up(t.rows / 2, 8);
  Range first{0, half}, second{half, t.rows - half};
  if (side == Side::kUpper) std::swap(first, second);
  trsm<T>(t.block(first, first), side, b.row_block(first));
  gemm<T>(-1, t.block(second, first), b.row_block(first), 1, b.row_block(second));
  trsm<T>(t.block(second, second), side, b.row_block(second));
}

template <class T>
void trmm(In<T> t, Side side, ViewOf<T> b) {
  triangular<T>(routines<T>().trmm, t, side, b);
}

template <class T>
bool potrf(ViewOf<T> a) {
  Int info = 0;
  call(routines<T>().potrf, 'L', a.rows, a.data, leading(a), &info);
  return info == 0;
}

Vector syevd(View a) {
  const Int n = a.rows, work_size = 1 + 70 * n + 2 * n * n, integer_size = 3 + 5 * n;
  Vector values(n), work(work_size);
  std::vector<Int> integers(integer_size);
  Int info = 0;
  call(double_precision.syevd, 'V', 'L', n, a.data, leading(a), values.data(), work.data(),
       work_size, integers.data(), integer_size, &info);
  if (info != 0) throw std::invalid_argument("the kernel's values are not finite; rescale X or y.");
  return values;
}

void geqrt(View a, View t) {
  Vector work(t.rows * a.cols);
  Int info = 0;
  call(double_precision.geqrt, a.rows, a.cols, t.rows, a.data, leading(a), t.data, leading(t),
       work.data(), &info);
}

#define OPKERN_INSTANTIATE(T)                                     \
  template void gemm<T>(double, In<T>, In<T>, double, ViewOf<T>); \
  template void syrk<T>(double, In<T>, double, ViewOf<T>);        \
  template void trsm<T>(In<T>, Side, ViewOf<T>);                  \
  template void trmm<T>(In<T>, Side, ViewOf<T>);                  \
  template bool potrf<T>(ViewOf<T>);
OPKERN_INSTANTIATE(float)
OPKERN_INSTANTIATE(double)

}  // namespace opkern::blas
