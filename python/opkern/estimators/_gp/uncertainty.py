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
from opkern.kernels.base import Kernel

# In operations. ``fit`` factorises up to the first; past it, the likelihood is summed over blocks.
_FACTORISE_LIMIT = 12_000**3 / 3
_BLOCK_COST = 500**3 / 3
# For each pair of observations: an iterative solve, and each further column of it.
_SOLVE_WORK, _COLUMN_WORK = 600, 30
_NEIGHBOURS_SHARE = 0.5  # of the exact variances' work, that neighbourhoods may take
# Shares of the diagonal, which are added in turn to the noise of a singular matrix.
_JITTERS = 10.0 ** np.arange(-14, -3)
_TRUSTED_RESIDUAL = 1e-7
_POINTS_PER_CALL = 50  # what a call to a banded posterior costs before its first point


class Uncertainty:
    """A kernel and a noise level on their data. A pickle has no factorisation."""

    offset = 0.0  # its solutions have the whole intercept

    def __init__(
        self,
        kernel: Kernel,
        data: Data,
        level: Array,
        fit_intercept: bool,
        options: SolverOptions,
        system: System | None = None,
    ) -> None:
        """``system`` spares binding the kernel to the data again. Pickles hold the rest."""
        system = system or System(kernel, data.observations, fit_intercept)
        self.system, self.data, self.level, self.options = system, data, level, options
        self._fit_intercept = fit_intercept
        self.method: Literal["exact", "neighbors"] = "exact"
        # What is conditioned on: the same, unless repeats without noise had to be merged.
        self._distinct, self._merged = data.merged(level)
        self._system = system if self._merged is None else self._system_on(self._distinct)
        self._joint, self._noise = joint_system(self._system), self._distinct.noise(level)
        self._factorised: _core.ExactPosterior | None = None
        self._iterative: _core.Posterior | None = None
        self._is_jittered = False
        # Many small calls repay a costlier set-up, just as one large call does.
        self._spent = 0.0  # on iterative solves, in operations
        self._n_asked = 0

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.system.bound.kernel, self.data, self.level, self._fit_intercept
        return Uncertainty, (*arguments, self.options), {"method": self.method}

    def fit(
        self, backend: Backend, run: _core.Run, earlier: "Uncertainty | None" = None
    ) -> tuple[_core.Solution, float]:
        """The mean and the log likelihood. ``earlier`` has the first rows of these data."""
        previous = None if earlier is None or self._merged is not None else earlier._factorised
        solution, likelihood = self._direct_fit(run, previous)
        if solution is None:
            solution = backend.solve(self._system, self._noise, self.options, run)
        if self._merged is not None:
            solution.coefficients = self._merged.spread(solution.coefficients)
            solution.singular = True
        return solution, likelihood

    def pointwise(self, query: Query, rows: Rows, run: _core.Run) -> Array:
        """See ``Conditioned.pointwise``."""
        m, directions = rows.shape[0], rows.shape[1] if query.jacobian else 1
        if self.method == "exact" or self._factorised is not None:
            return self.conditioned(m * directions, run).pointwise(query, rows, run)
        price = _NEIGHBOURS_SHARE * min(self._exact_work(m * directions, run)) / m
        found, unsettled = self._neighbourhoods.pointwise(query, rows, price, run)
        if unsettled.size:
            exact = self.conditioned(unsettled.size * directions, run)
            found[unsettled] = exact.pointwise(query, rows[unsettled], run)
        return found

    def conditioned(self, n_points: int, run: _core.Run) -> Conditioned:
        """The exact posterior, in the form that is cheapest for so many queries."""
        if self.method == "neighbors" and self._factorised is None:
            by_factor, by_solves = self._exact_work(n_points, run)
            self._spent += by_solves
            if self._spent < by_factor:
                return Conditioned(self._solving(run), self._joint.bound)
        self._n_asked += n_points + _POINTS_PER_CALL
        if (posterior := self._factorised) is None or posterior.patience < self._n_asked:
            posterior = self._factorised = None  # frees its memory first
            posterior = self._factorise(run, for_queries=True)
        return Conditioned(posterior, self._joint.bound)

    def with_data(self, data: Data) -> "Uncertainty":
        """The same process on other data."""
        kernel = self.system.bound.kernel
        return Uncertainty(kernel, data, self.level, self._fit_intercept, self.options)

    def _system_on(self, data: Data) -> System:
        return System(self.system.bound.kernel, data.observations, self._fit_intercept)

    def _direct_fit(
        self, run: _core.Run, previous: _core.ExactPosterior | None
    ) -> tuple[_core.Solution | None, float]:
        """The likelihood, and the mean if a factorisation gives one that can be trusted."""
        flops, size = self._noise.size**3 / 3, 64.0 * self._noise.size**2  # enough for any route
        if flops > min(_BLOCK_COST, _FACTORISE_LIMIT) or 2 * size > run.max_memory:
            flops, size, _ = _core.exact_cost(self._problem(), run)
        if size > run.max_memory or (flops > _FACTORISE_LIMIT and previous is None):
            self.method = "neighbors"
            return None, self._block_likelihood(flops, size, run)
        posterior = self._factorise(run, previous if 2 * size < run.max_memory else None)
        if self.options.solver == "auto" and not self._is_jittered:
            solution = posterior.solution(run)
            if solution.residual <= _TRUSTED_RESIDUAL:
                return solution, posterior.log_likelihood
        return None, posterior.log_likelihood

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        joint, fit_intercept, options = self._joint, self._fit_intercept, self.options

        def condition(data: Data, run: _core.Run) -> Conditioned:
            local = Uncertainty(joint.bound.kernel, data, np.ones(1), fit_intercept, options)
            return local.conditioned(0, run)

        return Neighbourhoods(self._distinct, self._noise, joint, condition)

    def _problem(self, jitter: float | Array = 0.0) -> _core.Problem:
        return self._joint.problem(self._noise + jitter)

    def _jitters(self, run: _core.Run) -> Iterator[float | Array]:
        """No jitter, and then more and more."""
        yield 0.0
        diagonal = self._joint.diagonal(run)
        for share in _JITTERS:
            yield share * (diagonal + diagonal.mean(axis=0))
        raise ValueError(
            f"kernel is not positive semidefinite on these data, got {self.system.bound.kernel!r}; "
            "check it with opkern.diagnose."
        )

    def _factorise(
        self, run: _core.Run, earlier: _core.ExactPosterior | None = None, for_queries: bool = False
    ) -> _core.ExactPosterior:
        jitters, posterior = self._jitters(run), None
        while posterior is None:
            jitter = next(jitters)
            self._is_jittered = isinstance(jitter, np.ndarray)
            posterior = _core.exact_posterior(self._problem(jitter), run, earlier, for_queries)
        self._factorised = posterior
        return posterior

    def _solving(self, run: _core.Run) -> _core.Posterior:
        if self._iterative is None:
            _, tol, max_iter, seed = self.options
            neighbours = self._joint.neighbour_search(run)
            self._iterative = _core.iterative_posterior(
                self._problem(), run, tol, max_iter, seed, neighbours
            )
        return self._iterative

    def _exact_work(self, n_points: int, run: _core.Run) -> tuple[float, float]:
        """For the variances at that many points: by a factorisation, and by iterative solves."""
        flops, size, per_point = _core.exact_cost(self._problem(), run)
        by_factor = flops + per_point * n_points if size <= run.max_memory else np.inf
        pairs = float(self._noise.size) * len(self._noise)
        columns = n_points * min(per_point, pairs * self.data.targets.n_outputs)
        return by_factor, _SOLVE_WORK * pairs + _COLUMN_WORK * columns

    def _block_likelihood(self, flops: float, size: float, run: _core.Run) -> float:
        order = spatial_order(embed(self.system.bound.kernel, self._distinct.rows))
        count = block_count(len(order), flops, _BLOCK_COST, size, run)
        jitters, value = self._jitters(run), -np.inf
        while value == -np.inf:
            problem = self._problem(next(jitters))
            value = _core.likelihood(problem, cut(order, count), run, True, False)[0]
        return value
