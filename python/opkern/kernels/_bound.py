"""A kernel bound to its training rows, and the functions ``Σ_j K(·, z_j) c_j`` that they span."""

from typing import Any

import numpy as np
from scipy import sparse

from opkern import _core
from opkern._validation import Array, Rows, dense
from opkern.kernels._gradients import gradients, split_leaf
from opkern.kernels._jet import DENSE_ENTRIES, Jet
from opkern.kernels.base import Kernel
from opkern.kernels.fields import potential_kernel
from opkern.kernels.function_valued import as_grid, with_extra_grid

# New grid points are taken this many at a time, since a block's cost grows as its size squared.
_GRID_POINTS = 256


class BoundKernel:
    """An adapted kernel on fixed rows, which the caller must not change. It can be pickled.

    In the methods, ``rows`` come from ``kernel._read`` and have the training rows' columns, in
    either layout. ``coefficients`` is (n, T), with any T for a scalar kernel, and must not change
    either. No result includes an intercept.

    Attributes
    ----------
    core, points
        The kernel and the training points, for the core.
    n_outputs
        1 for a scalar kernel.
    shares_alpha
        Whether "auto" alpha is one value for all outputs, as for a vector field.
    """

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        jet = Jet(rows)
        self.kernel = kernel
        self.rows = rows
        self._twin = kernel._build(jet)
        self.core = self._twin.core
        self.points = self._twin.points(jet)
        self.n_outputs = self.core.n_outputs
        self._last: tuple[Array, _core.Expansion] | None = None
        self.shares_alpha = self._twin.is_vector_field

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundKernel, (self.kernel, self.rows)

    def intercept_basis(self) -> Array:
        """Orthogonal columns that span the allowed intercepts, (n_outputs, q)."""
        return self._twin.intercept.basis(self.n_outputs)

    def points_for(self, rows: Rows, *, is_query: bool = True) -> _core.Points:
        """Other rows, to be paired with ``points``. A query can only be the left argument."""
        is_dense = isinstance(self.rows, np.ndarray)
        if isinstance(rows, np.ndarray) != is_dense:
            rows = dense(rows) if is_dense else sparse.csr_array(rows)
        return self._twin.points(Jet(rows, is_query=is_query))

    def apply(self, rows: Rows, coefficients: Array, run: _core.Run) -> Array:
        """The function's values, (m, T)."""
        if not isinstance(rows, np.ndarray) and isinstance(self.rows, np.ndarray):
            step = max(DENSE_ENTRIES // rows.shape[1], 1)
            chunks = (dense(rows[i : i + step]) for i in range(0, rows.shape[0], step))
            return np.vstack([self.apply(chunk, coefficients, run) for chunk in chunks])
        return self._expansion(coefficients, run).evaluate(self.points_for(rows), run)

    def parts(self, rows: Rows, coefficients: Array, run: _core.Run) -> Array:
        """The values of each term of a sum kernel, (terms, m, T)."""
        terms = (BoundKernel(term, self.rows) for term in self.kernel._terms())
        return np.stack([term.apply(rows, coefficients, run) for term in terms])

    def jacobian(self, rows: Rows, coefficients: Array, run: _core.Run) -> Array:
        """The derivatives by each column, (m, T, d); 0 for a column of ``Task`` labels."""
        values = dense(rows)
        if not isinstance(self.rows, np.ndarray):
            return BoundKernel(self.kernel, dense(self.rows)).jacobian(values, coefficients, run)
        (m, d), T = values.shape, coefficients.shape[1]
        jacobian = np.zeros((m, T, d))
        splits = [split_leaf(term, T) for term in self.kernel._terms()] if d > T else [None]
        if all(splits):
            for leaf, B in filter(None, splits):
                jacobian += gradients(leaf, values, self.rows, coefficients @ B, run)
            return jacobian
        for column in range(d):
            tangent = np.zeros((m, d))
            tangent[:, column] = 1
            jacobian[:, :, column] = self.derivative(values, tangent, coefficients, run)
        return jacobian

    def derivative(self, rows: Rows, tangent: Array, coefficients: Array, run: _core.Run) -> Array:
        """The derivative along each row's tangent, (m, T). All rows must be dense."""
        points = self._twin.points(Jet(rows, tangent, is_query=True))
        return self._expansion(coefficients, run).evaluate(points, run, derivative=True)

    def potential(self, rows: Rows, coefficients: Array, run: _core.Run) -> Array:
        """The g whose gradient is ``apply``, (m,). An intercept b adds ``rows @ b`` to it."""
        joint = BoundKernel(potential_kernel(self.kernel), self.rows)
        if coefficients.shape[1] != self.rows.shape[1]:
            raise ValueError(
                f"A potential needs one output for each column of X, but the model has "
                f"{coefficients.shape[1]} outputs and {self.rows.shape[1]} column(s)."
            )
        return joint.apply(rows, np.pad(coefficients, ((0, 0), (1, 0))), run)[:, 0].copy()

    def on_grid(self, rows: Rows, coefficients: Array, grid: Any, run: _core.Run) -> Array:
        """The values at the S points of the user's new ``grid``, (m, S).

        The kernels that have a grid share one intercept among their outputs.
        """
        points = as_grid(grid)
        blocks = []
        for start in range(0, len(points), _GRID_POINTS):
            # The new points are further outputs whose coefficients are zero.
            extra = points[start : start + _GRID_POINTS]
            wider = BoundKernel(with_extra_grid(self.kernel, extra), self.rows)
            if wider.n_outputs != coefficients.shape[1] + len(extra):
                raise ValueError("grid needs a model with one output for each point of its grid.")
            values = wider.apply(rows, np.pad(coefficients, ((0, 0), (0, len(extra)))), run)
            blocks.append(values[:, -len(extra) :])
        return np.hstack(blocks)

    def _expansion(self, coefficients: Array, run: _core.Run) -> _core.Expansion:
        """The last one is kept, since a fitted model asks with the same array every time."""
        last = self._last
        if last is None or last[0] is not coefficients:
            expansion = _core.Expansion(self.core, self.points, coefficients, run)
            last = self._last = coefficients, expansion
        return last[1]
