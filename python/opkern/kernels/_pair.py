"""A kernel between two given sets of points: the work behind its public calls."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Rows, as_finite
from opkern.kernels._jet import Jet
from opkern.kernels._twin import Twin


class Pair:
    """``K(x, z)``. No ``z`` means ``x`` itself, for which the core does half the work."""

    __slots__ = ("_core", "_work", "_x", "_z", "m", "n", "n_outputs")

    def __init__(self, twin: Twin, x: Jet, z: Rows | None) -> None:
        self._core = twin.core
        self._x = twin.points(x)
        self._z = None if z is None else twin.points(Jet(z))
        self.n, self.n_outputs = x.size, twin.core.n_outputs
        self.m = self.n if z is None else z.shape[0]
        # Two operations of the estimate are a multiplication, and a profile needs no BLAS.
        self._work = self.n * self.m * self._x.pair_cost / 4

    def matrix(self, n_jobs: int | None, max_memory: int | str | None) -> Array:
        """The block Gram matrix."""
        with running(n_jobs, max_memory, False, self._work) as run:
            return _core.gram(self._core, self._x, self._z, run)

    def diagonal(self) -> Array:
        """Its diagonal, where there is no ``z``."""
        with running(work=self._work) as run:
            return _core.diagonal(self._core, self._x, run)

    def apply(self, C: Any, n_jobs: int | None) -> Array:
        """The product with the user's coefficients, which have a row for each point of z."""
        coefficients = as_finite(C, "C")
        m, T, shape = self.m, self.n_outputs, coefficients.shape
        if not (shape == (m, T) or (T == 1 and shape[:1] == (m,) and len(shape) <= 2)):
            raise ValueError(
                f"C must have shape ({m}, {T}), a row for each point of Z and a column for each "
                f"output, got {shape}."
            )
        product = self._product(self._x, self._z, coefficients.reshape(m * T, -1), n_jobs)
        return product.reshape(self.n, *shape[1:])

    def operator(self, n_jobs: int | None) -> LinearOperator:
        """The matrix as an operator."""

        def multiply(left: _core.Points, right: _core.Points | None, vectors: Any) -> Array:
            columns = as_finite(vectors, "the operator's argument").reshape(len(vectors), -1)
            return self._product(left, right, columns, n_jobs)

        def forward(vectors: Any) -> Array:
            return multiply(self._x, self._z, vectors)

        def backward(vectors: Any) -> Array:
            return forward(vectors) if self._z is None else multiply(self._z, self._x, vectors)

        shape = (self.n * self.n_outputs, self.m * self.n_outputs)
        return LinearOperator(
            shape, forward, rmatvec=backward, matmat=forward, rmatmat=backward, dtype=np.float64
        )

    def _product(
        self, left: _core.Points, right: _core.Points | None, columns: Array, n_jobs: int | None
    ) -> Array:
        with running(n_jobs, None, False, self._work + self.n * columns.size) as run:
            return _core.product(self._core, left, right, columns, run)
