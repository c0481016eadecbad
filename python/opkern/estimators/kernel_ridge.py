"""Kernel ridge regression with scalar or matrix-valued kernels."""

import warnings
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from opkern._runtime import running
from opkern._validation import Array
from opkern.estimators._backend import BackendName, read_backend
from opkern.estimators._centres import CentredFit
from opkern.estimators._expansion import ExpansionRegressor, kernel_for
from opkern.estimators._noise import as_alpha, dwarfing_complaint, noise_of
from opkern.estimators._observations import Observations
from opkern.estimators._solver import Seed, SolverName, SolverOptions, solution_warnings
from opkern.estimators._system import System
from opkern.kernels.base import Kernel


class KernelRidge(ExpansionRegressor):
    """Kernel ridge regression for one or many outputs, any of which may be missing.

    An observation reads the function at a point ``x`` along a direction ``u``; for the entry
    ``y[i, p]`` that is the p-th unit vector. The fit finds the f and b that minimise::

        Σ weight · (y − u·(f(x) + b))² / alpha  +  ‖f‖²

    where the norm is the kernel's. The intercept b is not penalised.

    Parameters
    ----------
    kernel : Kernel, optional
        From ``opkern.kernels``; ``Matern()`` by default. A scalar kernel fits each output alone,
        and a matrix-valued one, such as ``Separable``, lets them inform each other.
    alpha : float, array-like of shape (T,) or "auto", default="auto"
        The noise variance of an observation of weight 1, in the kernel's units. "auto" is 3% of
        the kernel's weighted mean diagonal, for each output. 0 interpolates, through the weighted
        mean of repeated observations.
    fit_intercept : bool, default=True
        Whether to fit b. Each output has its own, unless that would break what the kernel
        promises, such as a force field that turns with its molecule.
    solver : {"auto", "cholesky", "spectral", "cg"}, default="auto"
        How the model is computed; all give the same one. "spectral" is for a separable kernel and
        complete ``y``. "cg" (conjugate gradients) does not need to store the matrix.
    tol : float, default=1e-6
        Conjugate gradients stops at this residual, relative to ``y`` less its mean.
    max_iter : int, optional
        The most iterations of conjugate gradients; by default the solver chooses.
    centers : int or array-like of shape (m, d), optional
        Limits f to the span of the kernel at m points (Nyström), so that time grows as n·m and
        memory as m². A count picks well-spread training rows. This is the only approximation, and
        it has a solver of its own.
    max_memory : int or str, optional
        Bytes, or a size such as "2GB". The default is half of what the process may still use.
        A solver that needs more raises ``MemoryError`` before it starts. The copy of the data,
        the result and about 5 MB of tiles for each thread come on top.
    n_jobs : int, optional
        The number of threads. None and -1 are every core that the process may use, and -2 is
        one fewer.
    backend : {"local", "dask"}, default="local"
        "dask" computes the products with the kernel, in ``fit`` and ``predict``, on the workers of
        the current ``distributed.Client``. With ``centers`` the data may then be Dask arrays, of
        which the client sees only a sample. ``n_jobs`` and ``max_memory`` remain the client's.
    random_state : int, RandomState or None, default=0
        Seeds the choice of centres, and the preconditioner, which changes the result only within
        ``tol``.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does so on a terminal or in a notebook, once a
        call has run for two seconds.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of the kernel, with every "auto" set from the data.
    alpha_ : float or ndarray of shape (T,)
        An array if alpha was given for several outputs, or chosen for them.
    X_fit_ : ndarray or sparse array of shape (n, d)
        A copy of the training inputs, or the centres, with text labels as numbers.
    dual_coef_ : ndarray of shape (n,) or (n, T)
        ``predict(X)`` is ``kernel_.apply(X, X_fit_, dual_coef_) + intercept_``. It is read-only.
    intercept_ : float or ndarray of shape (T,)
        b, or zeros without ``fit_intercept``.
    solver_ : {"cholesky", "spectral", "cg", "features", "nystrom"}
        The solver that ran. "features" is the primal solve for a kernel of finite rank.
    n_iter_ : int
        The number of iterations, which is 1 for a direct solve.
    residual_ : float
        The linear system's residual, relative to ``y`` less its mean. After a direct solve with a
        scalar kernel and 16 outputs or more, it is that of a random sum of the outputs.
    n_features_in_ : int
        d.
    feature_names_in_ : ndarray of shape (d,)
        The columns of ``X``, if it was a DataFrame and they are all strings.

    Examples
    --------
    The second output was not measured, and borrows from the first:

    >>> import numpy as np
    >>> from opkern import KernelRidge
    >>> from opkern.kernels import Gaussian, Separable
    >>> kernel = Separable(Gaussian(1.0), B=[[1.0, 0.5], [0.5, 1.0]])
    >>> model = KernelRidge(kernel, alpha=1.0, fit_intercept=False)
    >>> model.fit([[0.0]], [[2.0, np.nan]]).predict([[0.0]]).round(6)
    array([[1. , 0.5]])
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        alpha: ArrayLike | Literal["auto"] = "auto",
        *,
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
        self.alpha = alpha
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
    ) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. A column that a ``Task`` kernel reads may hold strings.
        y : array-like of shape (n,) or (n, T)
            The outputs. NaN, ``pd.NA`` and masked entries were not observed.
        sample_weight : array-like of shape (n,), or with two axes that broadcast to (n, T)
            The weight of each row or entry; 1 by default. A weight of 0 drops the observation.
        directions : array-like of shape (n, T), optional
            ``y[i]`` is then one reading, the dot product of ``directions[i]`` with the T outputs.
            The directions are not normalised, and ``alpha`` is one number.

        Returns
        -------
        self
        """
        options = SolverOptions.read(self.solver, self.tol, self.max_iter, self.random_state)
        kernel = kernel_for(self.kernel, X)
        backend = read_backend(self.backend)
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            if self.centers is None:
                observations = Observations.read(kernel, X, y, sample_weight, directions)
                system = System.adapted(kernel, observations, self.fit_intercept)
                alpha, noise = self._checked_alpha(system, system.diagonal(run), 1.0)
                solution = backend.solve(system, noise, options, run)
            else:
                stream = backend.stream(kernel, X, y, sample_weight, directions)
                fit = CentredFit(
                    kernel, stream, self.centers, self.fit_intercept, options.seed, run
                )
                diagonal = fit.survey.diagonal(run)
                alpha, _ = self._checked_alpha(fit.survey, diagonal, len(diagonal) / stream.size)
                solution = fit.solve(np.maximum(alpha, fit.least_alpha(diagonal)), options, run)
                system = fit.centres
        for warning in solution_warnings(solution, options, system.targets):
            warnings.warn(warning, stacklevel=2)
        self._store_fit(
            system,
            solution.coefficients,
            solution.intercept,
            alpha_=alpha,
            solver_=solution.solver,
            n_iter_=max(1, solution.iterations),
            residual_=solution.residual,
        )
        return self

    def _checked_alpha(
        self, system: System, diagonal: Array, share: float
    ) -> tuple[float | Array, Array]:
        """alpha and the noise, warning if the fit is idle. ``system`` has that share of rows."""
        alpha = as_alpha(self.alpha, system, diagonal)
        noise = noise_of(alpha, system.targets)
        for complaint in (
            system.bound.kernel._idle_complaint(system.bound.rows),
            dwarfing_complaint(alpha, noise * share, system, diagonal),
        ):
            if complaint:
                warnings.warn(complaint, stacklevel=3)
        return alpha, noise
