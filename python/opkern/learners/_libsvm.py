"""scikit-learn's support vector solvers, run on Gram matrices from the core.

A solver reads a stored matrix, but only the support vectors' part of it matters. So a large problem
is solved on a working set of rows, which grows until no row outside it is within the margin. The
optimality conditions then hold on every row, and the solution is that of the whole problem.
"""

import copy
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import config_context

from opkern import _core
from opkern._validation import Array, Indices
from opkern.learners._binding import checked_diagonal

_WHOLE_ROWS = 2000  # up to here, one solve is quicker than several
_FIRST_ROWS = 1000
_GROWTH = 4
_DENSE_SHARE = 0.4  # and so it is if this share of the rows are within the margin
_MOST_PRUNINGS = 20
_QUICK_ROWS = 500  # a solve on fewer is not worth a thread
_THREADED_ROWS = 100  # on fewer, scikit-learn's checks, which hold the GIL, are most of a solve
_CACHE_BYTES = 2**28  # for libsvm's own copies of rows
_SINGLE_LIMIT = 1e38  # those copies are in float32
_CLUSTERED = (
    1e-2  # squared distances under this share of a squared norm would lose two digits there
)


class Machine(NamedTuple):
    """A solver's result, in scikit-learn's layout."""

    support: Indices
    coefficients: Array  # (1 or classes − 1, support vectors)
    intercepts: Array


Excess: TypeAlias = Callable[[Machine], Array]
"""How far each row lies inside a classifier's margin, or outside a regressor's tube."""


class MarginProblem(NamedTuple):
    """A scalar kernel's points with their targets, and their positive weights or None."""

    core: _core.Kernel
    points: _core.Points
    targets: Array | Indices
    weights: Array | None

    def values(self, machine: Machine, run: _core.Run) -> Array:
        """The function of a machine that has only one, at every point."""
        values = np.full(self.points.size, machine.intercepts[0])
        if machine.support.size:
            support = self.points.take(machine.support)
            product = _core.product(self.core, self.points, support, machine.coefficients.T, run)
            values += product[:, 0]
        return values

    def solve(
        self,
        solver: Any,
        excess: Excess,
        required: Indices,
        run: _core.Run,
    ) -> Machine:
        """Fit ``solver``, an estimator of scikit-learn's. Every working set has ``required``."""
        checked_diagonal(self.core, self.points, run, _SINGLE_LIMIT)
        n, budget = self.points.size, run.max_memory
        most = _most_rows(solver, budget)
        if n <= min(_WHOLE_ROWS, most):
            return self._solve_on(solver, None, run)
        # Rows come into view in a random order. The solution for a sample's rows is close to that
        # for a few times as many, so few of those are within its margin.
        order, visible = np.random.default_rng(0).permutation(n), n
        while visible > max(min(_FIRST_ROWS, most // 2), 1):
            visible = -(-visible // _GROWTH)
        working = np.union1d(required, order[:visible])
        for round_number in itertools.count():
            machine = self._solve_on(solver, working, run)
            is_sample, visible = visible < n, min(_GROWTH * visible, n)
            distances = excess(machine)
            distances[working] = np.minimum(distances[working], 0)
            distances[order[visible:]] = -np.inf
            violators = int(np.count_nonzero(distances > solver.tol / 2))
            if visible == n and not violators:
                break
            # Idle rows leave a sample, or to make room. In the end none does, so there is no cycle.
            crowded = len(working) + violators > most and round_number < _MOST_PRUNINGS
            kept = np.union1d(required, machine.support) if is_sample or crowded else working
            if is_sample and len(kept) + violators > _DENSE_SHARE * n and n <= most:
                return self._solve_on(solver, None, run)
            if len(kept) >= most:
                raise MemoryError(
                    f"max_memory allows {budget / 1e9:.3g} GB, which is enough to solve for {most} "
                    "rows at once, but this machine has more support vectors; raise it, fit fewer "
                    "rows, or use KernelRidge, which does not store the matrix."
                )
            # The rows that nearly violate come too, since the next solution may reach them.
            distances[kept] = -np.inf
            count = min(violators + (violators + len(kept)) // 4 + 100, min(most, n) - len(kept))
            working = np.union1d(kept, np.argsort(-distances)[:count])
        return machine

    def _solve_on(self, solver: Any, rows: Indices | None, run: _core.Run) -> Machine:
        points, targets, weights = self.points, self.targets, self.weights
        if rows is not None:
            points, targets = points.take(rows), targets[rows]
            weights = None if weights is None else weights[rows]
        fit = partial(_fit, solver, *_shifted_gram(self.core, points, run), targets, weights)
        machine = fit() if points.size < _QUICK_ROWS else _interruptibly([fit], 1)[0]
        return machine if rows is None else machine._replace(support=rows[machine.support])


def solve_together(
    solver: Any,
    core: _core.Kernel,
    points: _core.Points,
    targets: Array,
    weights: Array | None,
    share: float,
    run: _core.Run,
) -> list[Machine] | None:
    """A machine for each column of ``targets``, which has NaN in gaps, on one Gram matrix.

    The threads take a column each. The result is None if memory is short, or if working sets are
    quicker, given that this ``share`` of the rows may be support vectors.
    """
    n, count = targets.shape
    threads = min(run.threads, count) if n >= _THREADED_ROWS else 1
    matrices = 1 + threads * bool(np.isnan(targets).any())  # a column with gaps copies its part
    most = _most_rows(solver, run.max_memory, threads) / math.sqrt(matrices)
    if n > most or (n > _WHOLE_ROWS and share <= _DENSE_SHARE):
        return None
    checked_diagonal(core, points, run, _SINGLE_LIMIT)
    gram, origin = _shifted_gram(core, points, run)

    def fit(column: int) -> Machine:
        rows = np.flatnonzero(~np.isnan(targets[:, column]))
        part = gram if len(rows) == n else gram[np.ix_(rows, rows)]
        own = None if weights is None else weights[rows, column]
        machine = _fit(copy.copy(solver), part, origin[rows], targets[rows, column], own)
        return machine._replace(support=rows[machine.support])

    calls = [partial(fit, column) for column in range(count)]
    return [call() for call in calls] if n < _THREADED_ROWS else _interruptibly(calls, threads)


def _most_rows(solver: Any, budget: float, solvers: int = 1) -> int:
    """Give that many solvers their caches, and count the rows whose matrix fits beside those."""
    cache = min(budget / 8 / solvers, _CACHE_BYTES)
    solver.cache_size = cache / 2**20
    return math.isqrt(int(budget - solvers * cache) // 8)


def _shifted_gram(core: _core.Kernel, points: _core.Points, run: _core.Run) -> tuple[Array, Array]:
    """The Gram matrix about an origin o in feature space, and each point's product with o.

    libsvm rounds the matrix to float32, which loses the differences between points that lie close
    together and far from 0. Then o is the first point, and otherwise 0. A machine's coefficients
    add up to 0, so that changes only its intercept.
    """
    gram = _core.gram(core, points, None, run)
    first = gram[0].copy()
    if (gram.diagonal() - 2 * first).max() + first[0] >= _CLUSTERED * first[0]:
        return gram, np.zeros(len(gram))
    gram -= first
    gram -= (first - first[0])[:, None]
    return gram, first


def _fit(
    solver: Any, gram: Array, origin: Array, targets: Array | Indices, weights: Array | None
) -> Machine:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        solver.fit(gram, targets, weights)
    support, intercepts = solver.support_.astype(np.int64), solver.intercept_
    if origin[0] and support.size:
        at_origin = solver.dual_coef_ * origin[support]
        if len(intercepts) == 1:
            intercepts = intercepts - at_origin.sum()
        else:
            # Row j of a class's coefficients is for its machine with the j-th of the other classes.
            classes = np.arange(len(at_origin) + 1)
            by_class = at_origin @ (targets[support, None] == classes)
            first, second = np.triu_indices(len(classes), 1)
            intercepts = intercepts - by_class[second - 1, first] - by_class[first, second]
    return Machine(support, solver.dual_coef_, intercepts)


def _interruptibly(calls: Sequence[Callable[[], Machine]], threads: int) -> list[Machine]:
    """libsvm never looks for Ctrl-C, so it runs on threads that can be left behind.

    An executor's threads would keep the process from ending.
    """
    outcomes: list[Future[Machine]] = [Future() for _ in calls]
    waiting = iter([*zip(calls, outcomes, strict=True)])

    def work() -> None:
        for call, outcome in waiting:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(call())
                except Exception as error:
                    outcome.set_exception(error)

    try:
        for _ in range(threads):
            threading.Thread(target=work, daemon=True).start()
        return [outcome.result() for outcome in outcomes]
    finally:
        for outcome in outcomes:
            outcome.cancel()
