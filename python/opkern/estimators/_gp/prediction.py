"""The prediction side of ``GaussianProcess``: means with their uncertainty."""

from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from opkern._runtime import running
from opkern._validation import Array, Rows, as_flag, as_integer, as_number
from opkern.estimators._chunks import fill_in_chunks
from opkern.estimators._expansion import ExpansionRegressor
from opkern.estimators._gp.centred import CentredUncertainty
from opkern.estimators._gp.data import as_variances
from opkern.estimators._gp.query import Query
from opkern.estimators._gp.uncertainty import Uncertainty
from opkern.estimators._solver import Seed, as_seed
from opkern.kernels._bound import BoundKernel
from opkern.kernels.algebra import Scaled
from opkern.kernels.base import Kernel
from opkern.kernels.function_valued import as_grid, with_extra_grid

Spread: TypeAlias = Literal["std", "blocks", "cov"]

_CHUNK_ENTRIES = 2**20  # of the queries, times their outputs and directions


class ProcessRegressor(ExpansionRegressor):
    """A subclass's ``fit`` also stores the attributes annotated below."""

    noise_: Array
    _uncertainty: Uncertainty | CentredUncertainty
    _terms: list[Kernel]  # of the kernel as the user wrote it

    def predict(  # type: ignore[override]
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool | Literal["blocks"] = False,
        grid: ArrayLike | None = None,
    ) -> Any:
        """Predict every output, with the uncertainty of the function itself, not of a new reading.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.
        return_std : bool, default=False
            Also return standard deviations.
        return_cov : bool or "blocks", default=False
            Also return the covariance of all predictions, or that of each point's outputs.
        grid : array-like of shape (S,) or (S, d'), optional
            For ``Projection`` and ``FunctionValued`` kernels: where to sample the output
            function, in place of the kernel's own grid. T below is then S.

        Returns
        -------
        mean : ndarray of shape (m,) or (m, T)
        std : ndarray, shaped as the mean
            Only with ``return_std``.
        cov : ndarray of shape (m * T, m * T) or (m, T, T)
            Only with ``return_cov``. Output p of point i has the index ``i * T + p``.
        """
        if (spread := _as_spread(return_std, return_cov, allow_full=True)) is None:
            return super().predict(X, grid)
        rows = self._read_queries(X)
        mean = self._mean(rows) if grid is None else self._predict_on_grid(rows, grid)
        query = Query(blocks=spread == "blocks")
        if grid is not None:
            if isinstance(self._uncertainty, CentredUncertainty):
                raise ValueError(
                    "A model with centers has no uncertainty on a new grid; put those points in "
                    "the kernel's grid, with NaN in y, or leave centers out."
                )
            wider = with_extra_grid(self._bound.kernel, as_grid(grid))
            query = query._replace(term=wider, extra_outputs=mean.shape[1])
        wanted = slice(-query.extra_outputs, None)
        if spread == "cov":
            with running(self.n_jobs, self.max_memory, self.verbose) as run:
                cov = self._uncertainty.conditioned(len(mean), run).joint(query, rows, run)
            by_output = cov.reshape(len(mean), -1, len(mean), len(cov) // len(mean))
            return mean, by_output[:, wanted, :, wanted].reshape(mean.size, mean.size)
        found = self._pointwise(query, rows)
        if spread == "blocks":
            return mean, found[:, wanted, wanted]
        return mean, np.sqrt(found, out=found)[:, wanted].reshape(mean.shape)

    def predict_interval(
        self, X: ArrayLike, level: float = 0.95, y_std: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Bound a new measurement of weight 1, noise included.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.
        level : float, default=0.95
            The probability that the measurement lies in its interval.
        y_std : float, array-like of shape (m,), or broadcastable to (m, T), optional
            The new measurements' known errors, which add to the learned noise.

        Returns
        -------
        low, high : ndarray of shape (m,) or (m, T)
        """
        if not 0 < as_number(level, "level") < 1:
            raise ValueError(f"level must lie between 0 and 1, got {level}; pass 0.95 for 95%.")
        mean, std = self.predict(X, return_std=True)
        variance = std.reshape(len(mean), -1) ** 2 + self.noise_
        if y_std is not None:
            variance += as_variances(y_std, variance.shape)
        reach = ndtri((1 + level) / 2) * np.sqrt(variance).reshape(mean.shape)
        return mean - reach, mean + reach

    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: Seed = 0) -> Array:
        """Draw functions from the posterior, without measurement noise.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            Where to evaluate them.
        n_samples : int, default=1
            How many to draw.
        random_state : int, RandomState or None, default=0
            The seed.

        Returns
        -------
        ndarray of shape (m, n_samples) or (m, T, n_samples)
        """
        count = as_integer(n_samples, "n_samples")
        rng = np.random.default_rng(as_seed(random_state))
        rows = self._read_queries(X)
        mean = self._mean(rows)
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            sources = self._uncertainty.conditioned(len(mean), run).sources(rows, run)
            samples = sources.draw(count, rng).reshape(*mean.shape, count)
        samples += mean[..., None]
        return samples

    def predict_jacobian(
        self, X: ArrayLike, return_std: bool = False, return_cov: Literal[False, "blocks"] = False
    ) -> Any:
        """Differentiate the prediction by each column of ``X``.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.
        return_std : bool, default=False
            Also return standard deviations.
        return_cov : False or "blocks", default=False
            Also return the covariance of each point's Jacobian.

        Returns
        -------
        jacobian : ndarray of shape (m, d) or (m, T, d)
        std : ndarray, shaped as the Jacobian
            Only with ``return_std``.
        cov : ndarray of shape (m, T * d, T * d)
            Only with ``return_cov``. Entry [p, c] of a Jacobian has the index ``p * d + c``.
        """
        spread = _as_spread(return_std, return_cov, allow_full=False)
        mean = super().predict_jacobian(X)
        if spread is None:
            return mean
        query = Query(jacobian=True, blocks=spread == "blocks")
        found = self._pointwise(query, self._read_queries(X))
        order = np.arange(found.shape[1]).reshape(mean.shape[-1], -1).T.ravel()
        if query.blocks:
            return mean, found[:, order[:, None], order]
        return mean, np.sqrt(found[:, order]).reshape(mean.shape)

    def predict_parts(
        self, X: ArrayLike, return_std: bool = False, return_cov: Literal[False, "blocks"] = False
    ) -> Any:
        """Split the prediction among the terms of a sum kernel.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.
        return_std : bool, default=False
            Also return each part's standard deviations.
        return_cov : False or "blocks", default=False
            Also return, for each part, the covariance of each point's outputs.

        Returns
        -------
        parts : ndarray of shape (terms + 1, m) or (terms + 1, m, T)
            Each term's part, then the intercept. They add up to ``predict(X)``.
        std : ndarray, shaped as the parts
            Only with ``return_std``. Parts are correlated, so their variances do not add up.
        cov : ndarray of shape (terms + 1, m, T, T)
            Only with ``return_cov``.
        """
        spread = _as_spread(return_std, return_cov, allow_full=False)
        rows = self._read_queries(X)
        whole = self._bound
        bounds = (whole if t is whole.kernel else BoundKernel(t, whole.rows) for t in self._terms)
        means = [self._in_chunks(bound.apply, rows) for bound in bounds]
        parts = np.stack([*means, np.broadcast_to(self._intercept, means[0].shape)])
        parts = parts if self._output_shape else parts[:, :, 0]
        if spread is None:
            return parts
        query = Query(with_intercept=False, blocks=spread == "blocks")
        found = [self._pointwise(query._replace(term=term), rows) for term in self._terms]
        only_intercept = Query(Scaled(self._bound.kernel, 0.0), blocks=query.blocks)
        of_intercept = self._pointwise(only_intercept, rows[:1])
        stacked = np.stack([*found, np.broadcast_to(of_intercept, found[0].shape)])
        return parts, stacked if query.blocks else np.sqrt(stacked).reshape(parts.shape)

    def _mean(self, rows: Rows) -> Array:
        values = self._values(rows)
        return values if self._output_shape else values.reshape(-1)

    def _pointwise(self, query: Query, rows: Rows) -> Array:
        m, d = rows.shape
        n_outputs = len(self._intercept) + query.extra_outputs
        entries = (m * d * d if query.jacobian else max(rows.size, m)) * n_outputs
        step = max(_CHUNK_ENTRIES * m // entries, 1)
        call = running(self.n_jobs, self.max_memory, self.verbose)
        with call as run:
            if m <= step:
                return self._uncertainty.pointwise(query, rows, run)
            evaluate = partial(self._uncertainty.pointwise, query, run=run)
            return fill_in_chunks(evaluate, rows, step, call, "computing variances")


def _as_spread(return_std: object, return_cov: object, allow_full: bool) -> Spread | None:
    as_flag(return_std, "return_std")
    is_flag = isinstance(return_cov, bool | np.bool_)
    is_blocks = isinstance(return_cov, str) and return_cov == "blocks"
    if not (is_blocks or (is_flag and (allow_full or not return_cov))):
        allowed = 'True, False or "blocks"' if allow_full else 'False or "blocks"'
        raise ValueError(f"return_cov must be {allowed} here, got {return_cov!r}.")
    if return_std and return_cov:
        raise ValueError(
            "Pass return_std or return_cov, not both; the standard deviations are the roots of "
            "the covariance's diagonal."
        )
    return "std" if return_std else "blocks" if is_blocks else "cov" if return_cov else None
