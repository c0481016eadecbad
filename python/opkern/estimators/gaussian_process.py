"""Gaussian process regression: kernel ridge that learns its parameters and knows its errors."""

import warnings
from collections.abc import Collection
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, as_flag, as_integer, is_auto
from opkern.estimators._backend import BackendName, read_backend
from opkern.estimators._centres import CentredFit
from opkern.estimators._expansion import check_names, kernel_for
from opkern.estimators._gp.centred import CentredUncertainty, DataStream
from opkern.estimators._gp.copies import without_copies
from opkern.estimators._gp.data import Data, check_layout
from opkern.estimators._gp.default import default_kernel
from opkern.estimators._gp.learning import Learner, progress_of_search
from opkern.estimators._gp.prediction import ProcessRegressor
from opkern.estimators._gp.summary import describe
from opkern.estimators._gp.uncertainty import Uncertainty
from opkern.estimators._noise import as_alpha, dwarfing_complaint
from opkern.estimators._solver import Seed, SolverName, SolverOptions, solution_warnings
from opkern.estimators._system import System
from opkern.kernels import Separable
from opkern.kernels._learnable import parameters
from opkern.kernels.base import Kernel


class GaussianProcess(ProcessRegressor):
    """Gaussian process regression for one or many outputs, any of which may be missing.

    The model is ``y = u·(f(x) + b) + noise``, where f has the kernel as its covariance and b has a
    flat prior. Its mean is that of ``KernelRidge(kernel_, alpha=noise_)``. ``print`` shows what a
    fitted model learned.

    Parameters
    ----------
    kernel : Kernel, optional
        From ``opkern.kernels``; ``Matern()`` by default, in a ``Separable`` for several outputs.
        That has a ``rank`` if there are too few rows to learn every correlation.
    noise : float, array-like of shape (T,) or "auto", default="auto"
        The noise variance of an observation of weight 1, or a start for it. Without ``optimize``,
        "auto" is ``KernelRidge``'s automatic alpha.
    optimize : bool, default=True
        Whether to learn the kernel's parameters and the noise, by maximum restricted likelihood.
        A term that has no learned factor or B gets an amplitude, and a scalar kernel gets one for
        each output. Copies of one measurement count once in this.
    fixed : collection of str, default=()
        What to keep as given: "noise", "amplitude", and names from ``kernel.get_params()``, such
        as "base__length_scale".
    n_restarts : int, default=0
        Further searches from random starts. The best one is kept.
    fit_intercept : bool, default=True
        Whether there is a b, as for ``KernelRidge``. Variances include its uncertainty.
    solver : {"auto", "cholesky", "spectral", "cg"}, default="auto"
        How the mean is computed, as for ``KernelRidge``.
    tol : float, default=1e-6
        Conjugate gradients stops at this relative residual.
    max_iter : int, optional
        The most iterations of conjugate gradients.
    centers : int or array-like of shape (m, d), optional
        Limits the mean to the span of the kernel at m points, as for ``KernelRidge``. Variances
        add back what that span misses. Time grows as n·m², and the model keeps no rows.
    max_memory : int or str, optional
        Bytes, or a size such as "2GB". The default is half of what the process may still use.
    n_jobs : int, optional
        The number of threads. None and -1 are every core that the process may use.
    backend : {"local", "dask"}, default="local"
        "dask" solves for the mean of large data, and predicts it, on the workers of the current
        ``distributed.Client``. Learning and variances stay in this process.
    random_state : int, RandomState or None, default=0
        Seeds the restarts, the choice of centres and the preconditioner.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does so on a terminal or in a notebook, once a
        call has run for two seconds.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel with its learned parameters. An amplitude is a ``Scaled`` round its term, and
        those of a scalar kernel's outputs are the diagonal B of a ``Separable``.
    noise_ : ndarray of shape (T,)
        The noise variances. With directions there is one, (1,).
    log_marginal_likelihood_ : float
        The restricted log likelihood. Where ``inference_method_`` is "neighbors", it is a sum over
        blocks of near rows, and with ``centers`` it is that of the kernel within their span.
    learning_method_ : {"exact", "blocks"} or None
        Which likelihood was maximised: "blocks" is for data too large to factorise many times.
    inference_method_ : {"exact", "neighbors", "centers"}
        Where standard deviations come from. "neighbors" is for data too large to factorise; the
        mean is still exact.
    X_fit_, dual_coef_, intercept_, solver_, n_iter_, residual_, n_features_in_, feature_names_in_
        As for ``KernelRidge``. A well-conditioned factorisation's residual is that of some rows.

    Examples
    --------
    The second output was not measured, so it stays less certain than the first:

    >>> import numpy as np
    >>> from opkern import GaussianProcess
    >>> from opkern.kernels import Gaussian, Separable
    >>> kernel = Separable(Gaussian(1.0), B=[[1.0, 0.5], [0.5, 1.0]])
    >>> model = GaussianProcess(kernel, noise=1.0, optimize=False, fit_intercept=False)
    >>> mean, std = model.fit([[0.0]], [[2.0, np.nan]]).predict([[0.0]], return_std=True)
    >>> mean.round(6), (std**2).round(6)
    (array([[1. , 0.5]]), array([[0.5  , 0.875]]))
    """

    kernel_: Kernel
    log_marginal_likelihood_: float
    learning_method_: str | None
    inference_method_: str

    def __init__(
        self,
        kernel: Kernel | None = None,
        noise: ArrayLike | Literal["auto"] = "auto",
        *,
        optimize: bool = True,
        fixed: Collection[str] = (),
        n_restarts: int = 0,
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
        self.noise = noise
        self.optimize = optimize
        self.fixed = fixed
        self.n_restarts = n_restarts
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
        y_std: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. A column that a ``Task`` kernel reads may hold strings.
        y : array-like of shape (n,) or (n, T)
            The outputs. NaN, ``pd.NA`` and masked entries were not observed.
        sample_weight : array-like of shape (n,), or with two axes that broadcast to (n, T)
            Divides the noise of each row or entry. A weight of 0 drops the observation.
        directions : array-like of shape (n, T), optional
            ``y[i]`` is then one reading, the dot product of ``directions[i]`` with the T outputs.
        y_std : float, or array-like shaped as ``sample_weight``, optional
            Known errors. An observation's variance is ``y_std² + noise / weight``.

        Returns
        -------
        self
        """
        options = SolverOptions.read(self.solver, self.tol, self.max_iter, self.random_state)
        backend = read_backend(self.backend)
        if self.centers is not None and self.backend != "local":
            raise ValueError(
                f'With centers, GaussianProcess needs backend="local", got {self.backend!r}; '
                "KernelRidge fits centres on a cluster."
            )
        given = backend.collect(X, y, sample_weight, directions, y_std)
        kernel = kernel_for(self.kernel, given[0])
        stream = None if self.centers is None else DataStream(kernel, *given)
        data = Data.read(kernel, *given) if stream is None else stream.sample(options.seed)
        if self.kernel is None:
            kernel = default_kernel(data.targets, as_flag(self.optimize, "optimize"))
        uncertainty: Uncertainty | CentredUncertainty
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            system, noise, method, terms = self._parameters(kernel, data, options.seed, run)
            kernel = system.bound.kernel
            if stream is None:
                uncertainty = Uncertainty(kernel, data, noise, self.fit_intercept, options, system)
                fitted = uncertainty.fit(backend, run)
            else:
                centres = CentredFit(
                    kernel, stream.stream, self.centers, self.fit_intercept, options.seed, run
                ).centres
                uncertainty = CentredUncertainty(centres, noise, options)
                uncertainty, fitted = uncertainty.with_chunks(stream.chunks(), run)
        self._store_process(uncertainty, *fitted, learning_method_=method, _terms=terms)
        return self

    def update(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        directions: ArrayLike | None = None,
        y_std: ArrayLike | None = None,
    ) -> Self:
        """Add observations, keeping ``kernel_`` and ``noise_``. Each costs n², and a fit n³.

        Parameters
        ----------
        X, y, sample_weight, directions, y_std
            The new observations, as for ``fit``.

        Returns
        -------
        self
        """
        if "_bound" not in self.__dict__:
            check_is_fitted(self, "_bound")
        backend, earlier = read_backend(self.backend), self._uncertainty
        given = backend.collect(X, y, sample_weight, directions, y_std)
        self._read_queries(given[0])
        added = Data.read(self.kernel_, *given)
        name = "y" if directions is None else "directions"
        check_names(name, added.targets.output_names, self._output_names)
        check_layout(earlier.system.targets, added.targets)
        uncertainty: Uncertainty | CentredUncertainty
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            if isinstance(earlier, Uncertainty):
                uncertainty = earlier.with_data(earlier.data.followed_by(added))
                fitted = uncertainty.fit(backend, run, earlier)
            else:
                uncertainty, fitted = earlier.with_chunks([added], run)
        self._store_process(uncertainty, *fitted)
        return self

    def __str__(self) -> str:
        if "_bound" not in self.__dict__:
            return repr(self)
        lines = [
            *describe(self.kernel_, self.noise_, self._input_names, self._output_names),
            f"log marginal likelihood: {self.log_marginal_likelihood_:.2f}",
            f"learning: {self.learning_method_ or 'none'}; inference: {self.inference_method_}",
        ]
        return "\n  ".join([repr(self), *lines])

    def _parameters(
        self, kernel: Kernel, data: Data, seed: int, run: _core.Run
    ) -> tuple[System, Array, str | None, list[Kernel]]:
        """What to condition on, how it was learned, and the kernel's terms as the user has them."""
        optimize = as_flag(self.optimize, "optimize")
        n_restarts = as_integer(self.n_restarts, "n_restarts", low=0)
        distinct = without_copies(data, kernel) if optimize else data
        system = System.adapted(kernel, distinct.observations, self.fit_intercept)
        kernel, diagonal = system.bound.kernel, system.diagonal(run)
        fixed, shape = _as_fixed(self.fixed, kernel), data.targets.values.shape[1:]
        noise = as_alpha(self.noise, system, diagonal, "noise")
        if not optimize:
            for complaint in (
                kernel._idle_complaint(data.rows),
                dwarfing_complaint(noise, data.noise(noise), system, diagonal, "noise"),
            ):
                if complaint:
                    warnings.warn(complaint, stacklevel=3)
            return system, np.full(shape, noise), None, kernel._terms()

        call = running(self.n_jobs, self.max_memory, self.verbose)  # with a bar of its own
        with call as own_run:
            learner = Learner(fixed, n_restarts, seed, own_run, progress_of_search(call))
            learned = learner.learn(
                system, distinct, np.full(shape, noise), not is_auto(self.noise)
            )
        if not learned.converged:
            advice = "raise n_restarts, give other starting values, or fix some parameters."
            message = f"The search for the parameters did not converge; {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        found, terms = learned.kernel, learned.kernel._terms()
        if isinstance(found, Separable) and not isinstance(kernel, Separable):
            terms = [found._replace(base=term) for term in found.base._terms()]
        system = System(found, data.observations, self.fit_intercept)
        return system, np.full(shape, learned.noise), learned.method, terms

    def _store_process(
        self,
        uncertainty: Uncertainty | CentredUncertainty,
        solution: _core.Solution,
        likelihood: float,
        **attributes: Any,
    ) -> None:
        for warning in solution_warnings(solution, uncertainty.options, uncertainty.system.targets):
            warnings.warn(warning, stacklevel=3)
        self._store_fit(
            uncertainty.system,
            solution.coefficients,
            solution.intercept + uncertainty.offset,
            noise_=uncertainty.level.copy(),
            log_marginal_likelihood_=likelihood,
            inference_method_=uncertainty.method,
            solver_=solution.solver,
            n_iter_=max(1, solution.iterations),
            residual_=solution.residual,
            _uncertainty=uncertainty,
            **attributes,
        )


def _as_fixed(fixed: Any, kernel: Kernel) -> set[str]:
    if isinstance(fixed, tuple) and not fixed:
        return set()
    names = [fixed] if isinstance(fixed, str) else fixed
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'fixed must be a list of names, such as ["noise"], got {fixed!r}.')
    known = ["noise", "amplitude", *("__".join(path) for path, _, _ in parameters(kernel))]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"fixed has the name {unknown[0]!r}, which is not learned; use {known}.")
    return set(names)
