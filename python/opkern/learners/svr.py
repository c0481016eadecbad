"""Support vector regression for one or many outputs."""

import warnings
from functools import partial
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import svm

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Indices, as_number, as_positive
from opkern.estimators._expansion import ExpansionRegressor, kernel_for
from opkern.estimators._observations import Observations, Targets
from opkern.estimators._system import System
from opkern.kernels._bound import BoundKernel
from opkern.kernels.base import Kernel
from opkern.learners._binding import near_origin, warn_if_idle
from opkern.learners._libsvm import Machine, MarginProblem, solve_together

_OUT_OF_REACH = 2  # times the most that the function could move


class SVR(ExpansionRegressor):
    """Support vector regression: scikit-learn's solver on any kernel, with gaps allowed in ``y``.

    The fit minimises ``C · Σ weight · max(|y − f(x) − b| − epsilon, 0) + ‖f‖²/2`` over the observed
    entries. A scalar kernel has one machine for each output. A matrix kernel has one for all of
    them, on its scalar reduction; b is then each output's median plus one shared constant.

    Parameters
    ----------
    kernel : Kernel, optional
        From ``opkern.kernels``; ``Matern()`` by default.
    C : float, default=1
        The cost of an error beyond ``epsilon``. Larger values fit the training data more closely.
    epsilon : float, default=0.1
        The error that costs nothing, in the units of ``y``.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold to this, in the units of ``y``.
    max_memory : int or str, optional
        Bytes, or a size such as "2GB". The default is half of what the process may still use.
    n_jobs : int, optional
        The number of threads; every core that the process may use by default.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar, as for ``KernelRidge``.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of the kernel, with every "auto" set from the data.
    support_ : ndarray of shape (s,)
        The rows of ``X`` that are support vectors for any output.
    support_vectors_ : ndarray or sparse array of shape (s, d)
        Those rows, with text labels as numbers. The model keeps no others.
    dual_coef_ : ndarray of shape (s,) or (s, T)
        ``predict(X)`` is ``kernel_.apply(X, support_vectors_, dual_coef_) + intercept_``.
    intercept_ : float or ndarray of shape (T,)
        b.
    n_features_in_ : int
        d.
    feature_names_in_ : ndarray of shape (d,)
        The columns of ``X``, if it was a DataFrame and they are all strings.

    Examples
    --------
    One wild value does not move the line:

    >>> from opkern import SVR
    >>> from opkern.kernels import Linear
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 400, 6, 8]
    >>> SVR(Linear(), C=100, epsilon=0).fit(X, y).predict([[2], [5]]).round(2)
    array([ 4., 10.])
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        C: float = 1,
        epsilon: float = 0.1,
        *,
        tol: float = 1e-3,
        max_memory: float | str | None = None,
        n_jobs: int | None = None,
        verbose: bool | Literal["auto"] = "auto",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.epsilon = epsilon
        self.tol = tol
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. A column that a ``Task`` kernel reads may hold strings.
        y : array-like of shape (n,) or (n, T)
            The outputs. NaN, ``pd.NA`` and masked entries were not observed.
        sample_weight : array-like of shape (n,), or with two axes that broadcast to (n, T)
            A factor on ``C`` for each row or entry. A weight of 0 drops the observation.

        Returns
        -------
        self
        """
        solver = svm.SVR(
            kernel="precomputed",
            C=as_positive(self.C, "C"),
            epsilon=as_number(self.epsilon, "epsilon", low=0),
            tol=as_positive(self.tol, "tol"),
        )
        kernel = kernel_for(self.kernel, X)
        observations = Observations.read(kernel, X, y, sample_weight, None)
        targets = observations.targets
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            system = System(observations.adapt(kernel), observations, False)
            bound = near_origin(system.bound)
            warn_if_idle(bound, stacklevel=3)
            coefficients, intercept = _solve(solver, bound, targets.values, targets.weights, run)
            diagonal = system.diagonal(run)
            support = np.flatnonzero(coefficients.any(axis=1))
            # The core needs a point even where the function is constant.
            stored = support if support.size else np.zeros(1, np.int64)
            predictor = BoundKernel(bound.kernel, bound.rows[stored])
        if unseen := np.flatnonzero(np.isnan(intercept)).tolist():
            intercept[unseen] = 0
            warnings.warn(
                f"y is never observed in {targets.describe(unseen)}, so the intercept there is set "
                "to 0; add observations to find it.",
                stacklevel=2,
            )
        for complaint in (
            _tube_complaint(solver, coefficients, bound.n_outputs, targets, intercept),
            _reach_complaint(solver, diagonal, targets, intercept),
        ):
            if complaint:
                warnings.warn(complaint, stacklevel=2)
        coefficients = coefficients[stored]
        dual_coef = coefficients[: len(support)]
        self._store(
            predictor,
            observations.input_names,
            support_=support if observations.kept is None else observations.kept[support],
            support_vectors_=predictor.rows if support.size else predictor.rows[:0],
            dual_coef_=dual_coef if targets.output_shape else dual_coef[:, 0],
            intercept_=intercept if targets.output_shape else intercept.item(),
            _coefficients=coefficients,
            _intercept=intercept,
            _output_shape=targets.output_shape,
            _output_names=targets.output_names,
        )
        return self


def _solve(
    solver: svm.SVR, bound: BoundKernel, Y: Array, weights: Array | None, run: _core.Run
) -> tuple[Array, Array]:
    """Coefficients shaped as Y, and intercepts that are NaN for an output never observed."""
    seen, T = ~np.isnan(Y), Y.shape[1]
    intercept = np.array([_median(Y[seen[:, p], p]) for p in range(T)])
    Y, coefficients = Y - intercept, np.zeros(Y.shape)
    share = 0.0  # of the rows that were support vectors for the last output
    for outputs in np.arange(T).reshape(-1, bound.n_outputs):
        if bound.n_outputs == 1 and (first := outputs[0]) < T - 1:
            rest = Y[:, first:], None if weights is None else weights[:, first:]
            if machines := solve_together(solver, bound.core, bound.points, *rest, share, run):
                for p, (support, dual_coef, constant) in enumerate(machines, first):
                    coefficients[support, p] = dual_coef[0]
                    intercept[p] += constant[0]
                break
        rows, own = np.nonzero(seen[:, outputs])
        columns = outputs[own]
        core, points = bound.core, bound.points.take(rows)
        if bound.n_outputs > 1:
            core = _core.scalar_reduction(core)
            points = _core.Points.nested(len(rows), [points, _core.Points(np.eye(T)[own])])
        problem = MarginProblem(
            core, points, Y[rows, columns], None if weights is None else weights[rows, columns]
        )
        excess = partial(_beyond_tube, problem, solver.epsilon, run)
        support, dual_coef, constant = problem.solve(solver, excess, np.zeros(1, np.int64), run)
        coefficients[rows[support], columns[support]] = dual_coef[0]
        intercept[outputs] += constant
        share = len(support) / len(Y)
    return coefficients, intercept


def _tube_complaint(
    solver: svm.SVR, coefficients: Array, n_coupled: int, targets: Targets, intercept: Array
) -> str | None:
    """A warning's text, if a machine has no support vector though its outputs vary."""
    is_constant = ~coefficients.any(axis=0 if n_coupled == 1 else None)
    if not np.count_nonzero(is_constant):
        return None
    idle = np.flatnonzero(is_constant & (np.abs(targets.values - intercept) > 0).any(axis=0))
    if not idle.size:
        return None
    return (
        f"y{_where(idle, targets)} never leaves the tube of epsilon={solver.epsilon:g}, so the fit "
        "is constant; lower epsilon and tol to the size of the noise, or scale y up."
    )


def _where(outputs: Indices, targets: Targets) -> str:
    return f" in {targets.describe(outputs.tolist())}" if len(outputs) < targets.n_outputs else ""


def _reach_complaint(
    solver: svm.SVR, diagonal: Array, targets: Targets, intercept: Array
) -> str | None:
    """A warning's text, if C keeps the function far from most values of some output.

    No coefficient passes C times its weight, so ``|f(x)| ≤ C·√K(x, x)·Σ weight·√K(x_j, x_j)``.
    """
    norms = np.sqrt(np.abs(diagonal))
    totals = (norms if targets.weights is None else norms * targets.weights).sum(axis=0)
    reach = solver.C * norms * (totals if diagonal.shape[1] == 1 else totals.sum())
    misses = np.abs(targets.values - intercept)
    is_far = (misses > solver.epsilon + _OUT_OF_REACH * reach) & (reach > 0)
    if not np.count_nonzero(is_far):
        return None
    idle = np.flatnonzero(2 * is_far.sum(axis=0) > (~np.isnan(misses)).sum(axis=0))
    if not idle.size:
        return None
    sensible = np.nanmedian(misses[:, idle]) / norms.mean() ** 2
    return (
        f"C={solver.C:g} is too small for the size of y{_where(idle, targets)}, so the fit is "
        f"nearly constant; C and epsilon are in the units of y, so standardise it, or try "
        f"C={sensible:.1g}."
    )


def _beyond_tube(problem: MarginProblem, epsilon: float, run: _core.Run, machine: Machine) -> Array:
    distances: Array = np.abs(problem.targets - problem.values(machine, run)) - epsilon
    return distances


def _median(values: Array) -> float:
    return float(np.median(values)) if values.size else np.nan
