"""Kernel ridge regression that chooses its kernel and alpha by cross-validation."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from opkern._runtime import running
from opkern._validation import Array, as_flag
from opkern.estimators._backend import BackendName, read_backend
from opkern.estimators._cv.candidates import Candidate, Settings
from opkern.estimators._cv.copies import copy_labels
from opkern.estimators._cv.grid import read_grid
from opkern.estimators._cv.search import Search
from opkern.estimators._cv.splits import Splits
from opkern.estimators._cv.trial import winner
from opkern.estimators._expansion import ExpansionRegressor, kernel_for
from opkern.estimators._solver import Seed, SolverName, SolverOptions, solution_warnings
from opkern.kernels.base import Kernel, as_kernel


class KernelRidgeCV(ExpansionRegressor):
    """``KernelRidge`` with the kernel, length scale and alpha that predict held-out data best.

    The held-out predictions are exact, with the intercept refitted, but come from a closed form:
    all alphas together cost about one reduction of the kernel's matrix. Where that would pass
    ``max_memory`` or about 11,000 unknowns, and with ``centers``, five folds are fitted instead.

    Parameters
    ----------
    kernel : Kernel or list of Kernel, optional
        The candidates; ``Matern()`` by default. The length scales that a candidate leaves at
        "auto" are searched too, by one common factor.
    alphas : array-like of shape (n_alphas,) or "auto", default="auto"
        "auto" is three values a decade round the automatic alpha times the mean weight. It is
        widened while the best lies at an end, as far as 1e-12 and 1e12 of the kernel's diagonal.
    cv : int, scikit-learn splitter or list of (train, test) rows, optional
        By default each row is left out with all its outputs, or each group if ``fit`` gets
        ``groups``. If many rows are copies of others, those leave together too. A count is
        ``KFold``, which does not shuffle, or ``GroupKFold`` with groups.
    alpha_per_output : bool, default=False
        Whether each output chooses its own alpha. It needs scalar kernels.
    fit_intercept, solver, tol, max_iter, centers, max_memory, n_jobs, verbose
        As for ``KernelRidge``.
    backend : {"local", "dask"}, default="local"
        As for ``KernelRidge``, but Dask arrays are brought to the client, and the closed form
        runs there.
    random_state : int, RandomState or None, default=0
        As for ``KernelRidge``. It also seeds the five folds.

    Attributes
    ----------
    kernel_ : Kernel
        The winner, with every "auto" set.
    alpha_ : float or ndarray of shape (T,)
        An array if it differs between the outputs, or they chose separately.
    alphas_ : ndarray of shape (n_alphas,) or (n_alphas, T)
        Those tried with the winner. An automatic grid has a column for each output if the kernel's
        diagonal differs between them.
    cv_errors_ : ndarray of shape (n_candidates, n_alphas)
        Each output's weighted mean squared error over its variance, averaged, with each candidate
        at its best length scale. It is inf where an automatic alpha is lost to rounding.
    cv_predictions_ : ndarray shaped as y
        The winner's held-out predictions, also of entries that were not observed. They are NaN
        where the rows left do not determine the intercept, and where no split tests the row.
    cv_method_ : {"leave-one-out", "leave-group-out", "folds"}
        How the errors were measured.
    X_fit_, dual_coef_, intercept_, solver_, n_iter_, residual_, n_features_in_, feature_names_in_
        Those of ``KernelRidge(kernel_, alpha_)`` on all the data.

    Examples
    --------
    >>> from opkern import KernelRidgeCV
    >>> from opkern.kernels import Linear
    >>> model = KernelRidgeCV(Linear(), [1.0], fit_intercept=False)
    >>> model.fit([[1], [1], [1]], [1, 2, 6], sample_weight=[1, 1, 2]).cv_predictions_
    array([3.5 , 3.25, 1.  ])
    """

    def __init__(
        self,
        kernel: Kernel | Sequence[Kernel] | None = None,
        alphas: ArrayLike | Literal["auto"] = "auto",
        *,
        cv: Any = None,
        alpha_per_output: bool = False,
        fit_intercept: bool = True,
        solver: SolverName = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        centers: int | ArrayLike | None = None,
        max_memory: float | str | None = None,
        n_jobs: int | None = None,
        backend: BackendName = "local",
        random_state: Seed = 0,
        verbose: bool | Literal["auto"] = "auto",
    ) -> None:
        self.kernel = kernel
        self.alphas = alphas
        self.cv = cv
        self.alpha_per_output = alpha_per_output
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.centers = centers
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        directions: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the parameters, then fit all the data. A failure leaves an earlier fit whole.

        Parameters
        ----------
        X, y, sample_weight, directions
            As for ``KernelRidge.fit``. The weights apply to the held-out errors too.
        groups : array-like of shape (n,), optional
            Rows with the same label are left out together, as repeated sites and points along
            one trajectory should be.

        Returns
        -------
        self
        """
        options = SolverOptions.read(self.solver, self.tol, self.max_iter, self.random_state)
        kernels, grid = self._kernels(), read_grid(self.alphas)
        per_output = as_flag(self.alpha_per_output, "alpha_per_output")
        backend = read_backend(self.backend)
        X, y, sample_weight, directions, groups = backend.collect(
            X, y, sample_weight, directions, groups
        )
        call = running(self.n_jobs, self.max_memory, self.verbose)
        with call as run:
            settings = Settings(
                self.fit_intercept, self.centers, grid, per_output, options, backend, run
            )
            candidates = [Candidate(k, X, y, sample_weight, directions, settings) for k in kernels]
            if per_output:
                _require_separate_outputs(candidates)
            targets = candidates[0].targets
            if self.cv is None and groups is None and self.centers is None:
                groups = copy_labels(candidates)
            splits = Splits.read(self.cv, X, y, groups, len(targets.values))
            search = Search(candidates, splits, call)
            trials = search.run()
            best = winner(trials)
            alpha = grid.chosen(best.best, best.unit)
            call.begin_part("refitting", 0, 1)
            model = best.candidate.fit_all(best.system, alpha)
            predictions = best.validator.predictions(best.values, alpha, model)
            if complaint := best.system.bound.kernel._idle_complaint(best.system.bound.rows):
                warnings.warn(complaint, stacklevel=2)
        for warning in solution_warnings(model.solution, options, targets):
            warnings.warn(warning, stacklevel=2)
        alphas: Array = grid.alphas(best.positions, best.unit)
        alike = len(alpha) == 1 or bool(np.ptp(best.unit) <= 1e-12 * best.unit[0])
        separate = len(alpha) > 1 and (per_output or not alike)
        one_axis = targets.directions is not None or not targets.output_shape
        self._store_fit(
            model.system,
            model.solution.coefficients,
            model.solution.intercept,
            alpha_=alpha if separate else float(alpha[0]),
            alphas_=alphas[:, 0].copy() if alike else alphas,
            cv_errors_=np.array([trial.errors() for trial in trials]),
            cv_predictions_=predictions[:, 0] if one_axis else predictions,
            cv_method_=search.splits.method,
            solver_=model.solution.solver,
            n_iter_=max(1, model.solution.iterations),
            residual_=model.solution.residual,
        )
        return self

    def _kernels(self) -> list[Kernel]:
        if not isinstance(self.kernel, list | tuple):
            return [kernel_for(self.kernel, None)]
        if not self.kernel:
            raise ValueError("kernel is an empty list; pass at least one candidate, or None.")
        return [as_kernel(kernel, f"kernel[{i}]") for i, kernel in enumerate(self.kernel)]


def _require_separate_outputs(candidates: list[Candidate]) -> None:
    if any(candidate.survey.core.n_outputs > 1 for candidate in candidates):
        raise ValueError(
            "alpha_per_output=True needs outputs that are fitted separately, but a matrix-valued "
            "kernel or directions couple them; pass False, or learn a noise for each output with "
            "GaussianProcess."
        )
