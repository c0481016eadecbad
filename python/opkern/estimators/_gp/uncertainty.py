"""A Gaussian process on all of its data: its likelihood, its mean and its covariances."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np

from opkern import _core
from opkern._validation import Array, Rows
from opkern.estimators._backend import Backend
from opkern.estimators._gp.data import Data, joint_system
from opkern.estimators._gp.geometry import block_count, cut, embed, spatial_order
from opkern.estimators._gp.neighbourhoods import Neighbourhoods
from opkern.estimators._gp.query import Conditioned, Query
from opkern.estimators._solver import SolverOptions
from opkern.estimators._system import System
from opkern.kernels._bound import BoundKernel
from opkern.kernels.base import Kernel

# In operations. ``fit`` factorises up to the first; past it, the likelihood is summed over blocks.
_FACTORISE_LIMIT = 12_000**3 / 3
_BLOCK_COST = 500**3 / 3
# For each pair of observations: an iterative solve, and each further column of it.
_SOLVE_WORK, _COLUMN_WORK = 600, 30
_NEIGHBOURS_SHARE = 0.25  # of the exact variances' work, that neighbourhoods may use up
# Shares of the diagonal, which are added in turn to the noise of a singular matrix.
_JITTERS = 10.0 ** np.arange(-14, -3)
_TRUSTED_RESIDUAL = 1e-7


class Uncertainty:
    """A kernel and a noise level on their data. A pickle leaves out the factorisation."""

    offset = 0.0  # its solutions have the whole intercept

    def __init__(
        self, kernel: Kernel, data: Data, level: Array, fit_intercept: bool, options: SolverOptions
    ) -> None:
        self.data, self.level = data, level
        self.fit_intercept, self.options = fit_intercept, options
        self.system = System(kernel, data.observations, fit_intercept)
        # What is conditioned on: the same, unless repeats without noise had to be merged.
        self._distinct, self._merged = data.merged(level)
        distinct = self._distinct.observations
        self.joint_system = joint_system(
            self.system if self._merged is None else System(kernel, distinct, fit_intercept)
        )
        self.method: Literal["exact", "neighbors"] = "exact"
        self._factorised: _core.ExactPosterior | None = None
        self._is_jittered = False

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.system.bound.kernel, self.data, self.level, self.fit_intercept
        return Uncertainty, (*arguments, self.options), {"method": self.method}

    def fit(
        self, backend: Backend, run: _core.Run, earlier: "Uncertainty | None" = None
    ) -> tuple[_core.Solution, float]:
        """The mean and the log likelihood. ``earlier`` has the first rows of these data."""
        solution, likelihood = self._fit(backend, run, earlier)
        if self._merged is not None:
            solution.coefficients = self._merged.spread(solution.coefficients)
            solution.singular = True
        return solution, likelihood

    def pointwise(self, query: Query, rows: Rows, run: _core.Run) -> Array:
        """See ``Conditioned.pointwise``."""
        if self.method == "exact" or self._factorised is not None:
            return self._exact(0, run).pointwise(query, rows, run)
        per_row = self.data.targets.n_outputs * (rows.shape[1] if query.jacobian else 1)
        budget = _NEIGHBOURS_SHARE * min(self._exact_work(rows.shape[0] * per_row, run))
        found, unsettled = self._neighbourhoods.pointwise(query, rows, budget, run)
        if unsettled.size:
            exact = self._exact(unsettled.size * per_row, run)
            found[unsettled] = exact.pointwise(query, rows[unsettled], run)
        return found

    def joint(self, rows: Rows, run: _core.Run) -> Array:
        """See ``Conditioned.joint``. It is always exact."""
        return self._exact(rows.shape[0] * self.data.targets.n_outputs, run).joint(rows, run)

    def with_data(self, data: Data) -> "Uncertainty":
        """The same process on other data."""
        kernel = self.system.bound.kernel
        return Uncertainty(kernel, data, self.level, self.fit_intercept, self.options)

    def with_more_outputs(self, kernel: Kernel) -> "Uncertainty":
        """The same process for a kernel that has further outputs, which nothing observes."""
        T = BoundKernel(kernel, self.data.rows[:1]).n_outputs
        level = np.pad(self.level, (0, (T - len(self.level)) * (len(self.level) > 1)), "edge")
        wider = Uncertainty(kernel, self.data.padded(T), level, self.fit_intercept, self.options)
        wider.method = self.method
        return wider

    def _fit(
        self, backend: Backend, run: _core.Run, earlier: "Uncertainty | None"
    ) -> tuple[_core.Solution, float]:
        flops, size = _core.exact_cost(self._problem(), run)
        previous = None if earlier is None or self._merged is not None else earlier._factorised
        if size <= run.max_memory and (flops <= _FACTORISE_LIMIT or previous is not None):
            posterior = self._factorise(run, previous if 2 * size < run.max_memory else None)
            if self.options.solver == "auto" and not self._is_jittered:
                solution = posterior.solution(run)
                if solution.residual <= _TRUSTED_RESIDUAL:
                    return solution, posterior.log_likelihood
            likelihood = posterior.log_likelihood
        else:
            self.method = "neighbors"
            likelihood = self._block_likelihood(flops, size, run)
        system = System(self.system.bound.kernel, self._distinct.observations, self.fit_intercept)
        return backend.solve(system, self._noise, self.options, run), likelihood

    @cached_property
    def _noise(self) -> Array:
        return self._distinct.noise(self.level)

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        kernel = self.joint_system.bound.kernel
        fit_intercept, options = self.fit_intercept, self.options

        def condition(data: Data, run: _core.Run) -> Conditioned:
            return Uncertainty(kernel, data, np.ones(1), fit_intercept, options)._exact(0, run)

        return Neighbourhoods(self._distinct, self._noise, self.joint_system, condition)

    def _problem(self, jitter: float | Array = 0.0) -> _core.Problem:
        return self.joint_system.problem(self._noise + jitter)

    def _jitters(self, run: _core.Run) -> Iterator[float | Array]:
        """No jitter, and then more and more."""
        yield 0.0
        diagonal = self.joint_system.diagonal(run)
        for share in _JITTERS:
            yield share * (diagonal + diagonal.mean(axis=0))
        raise ValueError(
            f"kernel is not positive semidefinite on these data, got {self.system.bound.kernel!r}; "
            "check it with opkern.diagnose."
        )

    def _factorise(
        self, run: _core.Run, earlier: _core.ExactPosterior | None = None
    ) -> _core.ExactPosterior:
        jitters = self._jitters(run)
        while self._factorised is None:
            jitter = next(jitters)
            self._is_jittered = bool(np.any(jitter))
            self._factorised = _core.exact_posterior(self._problem(jitter), run, earlier)
        return self._factorised

    def _exact_work(self, n_columns: int, run: _core.Run) -> tuple[float, float]:
        """For that many variances: by a factorisation, and by iterative solves."""
        flops, size = _core.exact_cost(self._problem(), run)
        pairs = float(self.data.rows.shape[0]) ** 2 * self.data.targets.values.shape[1]
        by_factor = flops + pairs * n_columns if size <= run.max_memory else np.inf
        return by_factor, pairs * (_SOLVE_WORK + _COLUMN_WORK * n_columns)

    def _exact(self, n_columns: int, run: _core.Run) -> Conditioned:
        if self.method == "neighbors" and self._factorised is None:
            by_factor, by_solves = self._exact_work(n_columns, run)
            if by_solves < by_factor:
                _, tol, max_iter, seed = self.options
                neighbours = self.joint_system.neighbour_search(run)
                posterior = _core.iterative_posterior(
                    self._problem(), run, tol, max_iter, seed, neighbours
                )
                return Conditioned(posterior, self.joint_system.bound)
        return Conditioned(self._factorise(run), self.joint_system.bound)

    def _block_likelihood(self, flops: float, size: float, run: _core.Run) -> float:
        order = spatial_order(embed(self.system.bound.kernel, self._distinct.rows))
        count = block_count(len(order), flops, _BLOCK_COST, size, run)
        jitters, value = self._jitters(run), -np.inf
        while value == -np.inf:
            problem = self._problem(next(jitters))
            value = _core.likelihood(problem, cut(order, count), run, True, False)[0]
        return value
