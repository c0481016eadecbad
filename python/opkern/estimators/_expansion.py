"""The prediction side of every estimator whose function is ``Σ_j K(·, x_j) c_j + b``."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Rows, column_names
from opkern.estimators._backend import BackendName, remote_backend
from opkern.estimators._chunks import fill_in_chunks
from opkern.estimators._observations import Targets
from opkern.estimators._system import System
from opkern.estimators.scoring import mean_r2
from opkern.kernels._bound import BoundKernel
from opkern.kernels.base import Kernel, as_kernel
from opkern.kernels.radial import Matern, Radial
from opkern.kernels.separable import Separable

# Queries are prepared (mapped, differentiated, repeated for each output) a chunk at a time. A chunk
# has about this many input entries times outputs, and enough rows to keep every thread busy.
_CHUNK_ENTRIES = 2**21
_LEAST_CHUNK_ROWS = 512

Evaluate: TypeAlias = Callable[[Rows, Array, _core.Run], Array]


class Expansion(BaseEstimator):
    """A subclass has the parameters annotated below, and ends its ``fit`` with ``_store``."""

    n_jobs: int | None
    max_memory: float | str | None
    verbose: bool | Literal["auto"]
    backend: BackendName = "local"  # for those without that parameter

    _bound: BoundKernel
    _coefficients: Array  # (bound rows, T)
    _intercept: Array  # (T,)
    _input_names: list[Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _store(self, bound: BoundKernel, input_names: list[Any] | None, **attributes: Any) -> None:
        """Replace the fitted state in one step, so that an interrupt leaves the old or the new."""
        state = dict(
            self.__dict__,
            kernel_=bound.kernel,
            n_features_in_=bound.rows.shape[1],
            _bound=bound,
            _input_names=input_names,
        )
        state.update(attributes)
        for name in attributes.keys() & {"dual_coef_", "_coefficients"}:
            attributes[name].flags.writeable = False  # predictions keep what they derive from it
        if input_names is not None and all(isinstance(name, str) for name in input_names):
            state["feature_names_in_"] = np.array(input_names, dtype=object)
        else:
            state.pop("feature_names_in_", None)
        self.__dict__ = state

    def _read_queries(self, X: Any) -> Rows:
        # scikit-learn's checks cost more than a small prediction, so they run only to complain.
        if "_bound" not in self.__dict__:
            check_is_fitted(self, "_bound")
        if (names := column_names(X)) != self._input_names:
            check_names("X", names, self._input_names)
            validate_data(self, X, reset=False, skip_check_array=True)
        rows = self._bound.kernel._read(X)
        if rows.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=False, skip_check_array=True)
        return rows

    def _values(self, rows: Rows) -> Array:
        """The function with its intercept, (m, T)."""
        values = self._in_chunks(self._bound.apply, rows)
        values += self._intercept
        return values

    def _in_chunks(self, evaluate: Evaluate, rows: Rows) -> Array:
        """``evaluate(rows, coefficients, run)``, whose result has one entry per row."""
        result = self._evaluate(evaluate, rows)
        if not _core.all_finite(result):
            raise ValueError(
                f"The prediction overflows at row {np.argwhere(~np.isfinite(result))[0, 0]} of X, "
                "which is too far from the training rows; check its units."
            )
        return result

    def _evaluate(self, evaluate: Evaluate, rows: Rows) -> Array:
        m = rows.shape[0]
        # Sparse rows count their stored entries, unless they are made dense to meet dense ones.
        stored = m * rows.shape[1] if isinstance(self._bound.rows, np.ndarray) else rows.size
        entries = max(m, stored) * self._bound.n_outputs
        step = max(_LEAST_CHUNK_ROWS, _CHUNK_ENTRIES * m // entries)
        if m > _LEAST_CHUNK_ROWS and (remote := remote_backend(self.backend)):
            return remote.in_chunks(evaluate, self._coefficients, rows, step)
        work = entries * self._coefficients.size if _is_radial(self._bound.kernel) else math.inf
        call = running(self.n_jobs, self.max_memory, self.verbose, work)
        with call as run:
            if m <= _LEAST_CHUNK_ROWS or entries <= _CHUNK_ENTRIES:
                return evaluate(rows, self._coefficients, run)
            return fill_in_chunks(
                lambda chunk: evaluate(chunk, self._coefficients, run),
                rows,
                step,
                call,
                "predicting",
            )


class ExpansionRegressor(MultiOutputMixin, RegressorMixin, Expansion):
    """A regressor's predictions and score. ``_store_fit`` keeps the solution of a ``System``."""

    _output_shape: tuple[int, ...]
    _output_names: list[Any] | None

    def predict(self, X: ArrayLike, grid: ArrayLike | None = None) -> Array:
        """Predict every output.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.
        grid : array-like of shape (S,) or (S, d'), optional
            For ``Projection`` and ``FunctionValued`` kernels: where to sample the output
            function, in place of the kernel's own grid.

        Returns
        -------
        ndarray of shape (m,), (m, T) or (m, S)
            It has one axis if ``y`` had one in ``fit``, and there were no directions. With
            ``backend="dask"``, a Dask array gives a Dask array that is yet to be computed.
        """
        if (remote := remote_backend(self.backend)) and remote.holds(X):
            on_worker = copy.copy(self)
            on_worker.backend, on_worker.n_jobs, on_worker.verbose = "local", 1, False
            return cast(Array, remote.lazily(partial(on_worker.predict, grid=grid), X))
        rows = self._read_queries(X)
        if grid is not None:
            return self._predict_on_grid(rows, grid)
        values = self._values(rows)
        return values if self._output_shape else values.reshape(-1)

    def predict_jacobian(self, X: ArrayLike) -> Array:
        """Differentiate the prediction by each column of ``X``.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (m, T, d)
            The shape of ``predict(X)``, then d: (m, d) if the prediction has one axis.
        """
        rows = self._read_queries(X)
        jacobian = self._in_chunks(self._bound.jacobian, rows)
        return jacobian if self._output_shape else jacobian[:, 0]

    def predict_potential(self, X: ArrayLike) -> Array:
        """Compute the function whose gradient is the prediction, for a ``CurlFree`` kernel.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (m,)
            The potential, which is fixed only up to a constant.
        """
        rows = self._read_queries(X)
        potential = self._in_chunks(self._bound.potential, rows)
        potential += rows @ self._intercept
        return potential

    def predict_parts(self, X: ArrayLike) -> Array:
        """Split the prediction among the terms of a sum kernel.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (terms + 1, m, T)
            Each term's part, then the intercept. Each has the shape of ``predict(X)``, and they
            add up to it.
        """
        rows = self._read_queries(X)

        def by_row(chunk: Rows, coefficients: Array, run: _core.Run) -> Array:
            return self._bound.parts(chunk, coefficients, run).swapaxes(0, 1)

        terms = self._in_chunks(by_row, rows).swapaxes(0, 1)
        parts = np.concatenate([terms, np.broadcast_to(self._intercept, terms[:1].shape)])
        return parts if self._output_shape else parts[:, :, 0]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        directions: ArrayLike | None = None,
    ) -> float:
        """Compute R² on the observed entries of each output, and average it over the outputs.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The test points.
        y : array-like of shape (m,) or (m, T)
            The true values, with NaN where nothing was observed. Outputs with fewer than two
            observations are left out.
        sample_weight : array-like of shape (m,), or broadcastable to (m, T), optional
            The weight of each row or entry.
        directions : array-like of shape (m, T), optional
            ``y[i]`` is compared with ``directions[i] @ predict(X)[i]``.

        Returns
        -------
        float
        """
        predictions = np.asarray(self.predict(X))
        targets = Targets.read(y, len(predictions), sample_weight, directions)
        name = "y" if directions is None else "directions"
        check_names(name, targets.output_names, self._output_names)
        return mean_r2(targets, predictions)

    def _store_fit(
        self, system: System, coefficients: Array, intercept: Array, **attributes: Any
    ) -> None:
        observations, targets = system.observations, system.targets
        dual_coef = observations.on_all_rows(coefficients, 0.0)
        self._store(
            system.bound,
            observations.input_names,
            X_fit_=observations.all_rows,
            dual_coef_=dual_coef if targets.output_shape else dual_coef[:, 0],
            intercept_=intercept if targets.output_shape else intercept.item(),
            _coefficients=coefficients,
            _intercept=intercept,
            _output_shape=targets.output_shape,
            _output_names=targets.output_names,
            **attributes,
        )

    def _predict_on_grid(self, rows: Rows, grid: ArrayLike) -> Array:
        def sample(chunk: Rows, coefficients: Array, run: _core.Run) -> Array:
            return self._bound.on_grid(chunk, coefficients, grid, run)

        values = self._in_chunks(sample, rows)
        if np.ptp(self._intercept):
            raise ValueError(
                "grid needs one intercept for all outputs, but a term of this kernel gives each "
                "its own; move that term inside Projection or FunctionValued, or pass "
                "fit_intercept=False."
            )
        values += self._intercept[0]
        return values


def kernel_for(kernel: object, X: object) -> Kernel:
    """An estimator's ``kernel`` parameter, or its default, as a kernel that can read ``X``."""
    return Matern() if kernel is None else as_kernel(kernel, "kernel")._with_positions(X)


def _is_radial(kernel: Kernel) -> bool:
    """Whether the data's shapes bound the work. Another kernel's maps may add many columns."""
    return isinstance(kernel.base if isinstance(kernel, Separable) else kernel, Radial)


def check_names(name: str, columns: list[Any] | None, fitted: list[Any] | None) -> None:
    """Refuse a DataFrame whose columns are not those of the fit."""
    if columns is not None and fitted is not None and columns != fitted:
        raise ValueError(
            f"{name} has the columns {columns}, but the model was fitted on {fitted}; "
            "pass the same columns in the same order."
        )
