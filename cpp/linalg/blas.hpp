// Single-threaded BLAS and LAPACK on views. The host program supplies the routines, so the library
// links to none and the process holds one copy.
#pragma once

#include <functional>
#include <string>

#include "linalg/view.hpp"

namespace opkern::blas {

// `find(name)` returns a routine with Fortran's calling convention and integers of `integer_bytes`.
void load(const std::function<void*(const std::string&)>& find, int integer_bytes);

template <class T>
using In = std::type_identity_t<ViewOf<const T>>;

// c = alpha·a·b + beta·c.
template <class T>
void gemm(double alpha, In<T> a, In<T> b, double beta, ViewOf<T> c);

// The lower triangle of c = alpha·a·aᵀ + beta·c.
template <class T>
void syrk(double alpha, In<T> a, double beta, ViewOf<T> c);

enum class Side { kLower, kUpper };

// b = t⁻¹·b, for the given triangle of t. Transposed views give the other three products.
template <class T>
void trsm(In<T> t, Side side, ViewOf<T> b);

// b = t·b, likewise.
template <class T>
void trmm(In<T> t, Side side, ViewOf<T> b);

// The routines below take contiguous columns.

// Overwrites a's lower triangle with its Cholesky factor; false if it is not positive definite.
template <class T>
bool potrf(ViewOf<T> a);

// Overwrites a, given by its lower triangle, with its eigenvectors; the values ascend.
Vector syevd(View a);

// QR factorisation with Q = I − V·t·Vᵀ: a gets R and, below it, V. t has min(rows, cols) rows.
void geqrt(View a, View t);

}  // namespace opkern::blas
