"""The options of the core's solver, and the warnings that its result calls for."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from opkern import _core
from opkern._validation import as_choice, as_integer, as_positive
from opkern.estimators._observations import Targets

SolverName: TypeAlias = Literal["auto", "cholesky", "spectral", "cg"]
Seed: TypeAlias = int | np.random.RandomState | None

_SOLVERS: tuple[SolverName, ...] = get_args(SolverName)
_COUNT_LIMIT = 2**31  # so that seeds and iteration counts fit the core's integers


class SolverOptions(NamedTuple):
    """The arguments of ``_core.solve`` that follow the problem and the run."""

    solver: SolverName
    tol: float
    max_iter: int | None
    seed: int

    @classmethod
    def read(cls, solver: Any, tol: Any, max_iter: Any, random_state: Any) -> "SolverOptions":
        """Validate an estimator's parameters."""
        name = as_choice(solver, "solver", _SOLVERS)
        if max_iter is not None:
            max_iter = min(as_integer(max_iter, "max_iter"), _COUNT_LIMIT - 1)
        return cls(name, as_positive(tol, "tol"), max_iter, as_seed(random_state))


def as_seed(random_state: Any) -> int:
    """A seed for the core, from a ``random_state`` parameter."""
    if isinstance(random_state, (int, Integral)):
        return as_integer(random_state, "random_state", low=0) % _COUNT_LIMIT
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_COUNT_LIMIT))
    raise TypeError(
        f"random_state must be an integer, a RandomState or None, got {random_state!r}."
    )


def solution_warnings(
    solution: _core.Solution, options: SolverOptions, targets: Targets
) -> Iterator[Warning]:
    """What the user should know about a solution."""
    if not solution.converged:
        yield ConvergenceWarning(
            f"The solver stopped after {solution.iterations} iterations at a relative residual of "
            f"{solution.residual:.2e}, above tol={options.tol:g}; raise max_iter, tol or alpha, "
            'or pass solver="cholesky".'
        )
    if solution.singular:
        yield UserWarning(
            "The system is singular to working precision, so its null space was dropped, and "
            "repeated observations count as their weighted mean; raise alpha to avoid this, or "
            "bring the columns of a linear kernel to like scales."
        )
    if open_outputs := solution.open_outputs:
        yield UserWarning(
            f"The data leave part of the intercept open, in {targets.describe(open_outputs)} of "
            "the outputs, and that part is set to 0; add observations that reach it, or pass "
            "fit_intercept=False."
        )
