"""GaussianProcess on random data: error bars, draws, updates, and learning on few rows."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from bench import costs
from bench.case import Array, Case, Job, Side, Work, assert_close, opkern_side
from bench.cases.learn import our_process, shortfall
from bench.peers.numpy_kernels import gaussian

NOISE, D = 0.03, 20


def waves(n: int, outputs: int = 1, d: int = D) -> tuple[Array, Array, Array]:
    """X, outputs that mix three waves, and 1,000 queries."""
    random = np.random.default_rng(0)
    X, Z = (random.normal(size=(size, d)) / np.sqrt(d) for size in (n, 1000))
    Y = np.sin(X @ random.normal(size=(d, 3))) @ random.normal(size=(3, outputs))
    return X, (Y + 0.1 * random.normal(size=Y.shape)).squeeze(), Z


def ours(B: Array | None = None) -> Any:
    from opkern import GaussianProcess
    from opkern.kernels import Gaussian, Separable

    kernel = Gaussian(1.0) if B is None else Separable(Gaussian(1.0), B)
    return GaussianProcess(kernel, NOISE, optimize=False, fit_intercept=False)


def theirs() -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    return GaussianProcessRegressor(kernels.RBF(1.0), alpha=NOISE, optimizer=None)


def error_bars(make: Callable[[], Any], n: int, outputs: int, m: int) -> Job:
    (X, Y, Z), model = waves(n, outputs), make()
    return Job(lambda: model.fit(X, Y).predict(Z[:m], return_std=True))


def numpy_coupled(n: int, outputs: int) -> Job:
    """The eigenvectors of the scalar kernel and of B diagonalise the whole matrix."""
    X, Y, Z = waves(n, outputs)

    def call() -> tuple[Array, Array]:
        gains, V = linalg.eigh(B)
        values, Q = linalg.eigh(gaussian(X, X, 1.0), overwrite_a=True, driver="evd")
        shares, cross = gains / (np.outer(values, gains) + NOISE), gaussian(Z, X, 1.0) @ Q
        mean = cross @ (shares * (Q.T @ Y @ V)) @ V.T
        return mean, np.sqrt((gains * (1 - cross**2 @ shares)) @ V.T**2)

    B = np.cov(Y.T)
    return Job(call)


def our_coupled(n: int, outputs: int) -> Job:
    return error_bars(partial(ours, np.cov(waves(n, outputs)[1].T)), n, outputs, 1000)


def draws(make: Callable[[], Any]) -> Job:
    """The two sides draw differently, so each checks the spread of its own."""
    X, Y, Z = waves(1000, 5)
    model, Z = make().fit(X, Y), Z[:200]

    def check(samples: Array) -> float:
        mean, std = model.predict(Z, return_std=True)
        spread = np.std((samples - mean[..., None]) / std[..., None])
        return assert_close(np.asarray(spread), np.ones(()), 0.05)

    return Job(lambda: model.sample_y(Z, 20), check)


def our_update(n: int) -> Job:
    X, y, Z = waves(n + 1)
    model = ours().fit(X[:n], y[:n])
    return Job(lambda: copy.copy(model).update(X[n:], y[n:]), lambda later: later.predict(Z))


def numpy_update(n: int) -> Job:
    """Border the Cholesky factor with one row, and solve again."""
    X, y, Z = waves(n + 1)
    factor = linalg.cholesky(gaussian(X[:n], X[:n], 1.0) + NOISE * np.eye(n), lower=True)

    def call() -> Any:
        cross = gaussian(X[n:], X[:n], 1.0)[0]
        row = linalg.solve_triangular(factor, cross, lower=True, check_finite=False)
        bordered = np.empty((n + 1, n + 1), order="F")
        bordered[:n, :n], bordered[n] = factor, [*row, np.sqrt(1 + NOISE - row @ row)]
        return linalg.cho_solve((bordered, True), y, check_finite=False)

    return Job(call, lambda coefficients: gaussian(Z, X, 1.0) @ coefficients)


def sklearn_learn(n: int) -> Job:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    X, y, _ = waves(n, d=1)
    process = GaussianProcessRegressor(1.0 * kernels.Matern(nu=2.5) + kernels.WhiteKernel(NOISE))
    return Job(lambda: process.fit(X, y), lambda model: model.log_marginal_likelihood_value_)


def error_bars_case(name: str, n: int, outputs: int, m: int) -> Case:
    return Case(
        name,
        f"{n:,} × {outputs} random values, d = {D}: `GaussianProcess` fits, and gives {m:,} errors",
        opkern_side(partial(error_bars, ours, n, outputs, m)),
        (Side("scikit-learn", partial(error_bars, theirs, n, outputs, m), target=2),),
        Work(costs.cholesky(n) + n * n * (m + 2 * outputs) + costs.entries(n * (n / 2 + m), D)),
        reference="scikit-learn",
    )


CASES = (
    error_bars_case("process-100", 100, 1, 10),
    error_bars_case("process-2k", 2000, 1, 1000),
    error_bars_case("process-outputs", 1000, 100, 1000),
    Case(
        "process-coupled",
        "the same for 2,000 × 100 values and a `Separable` kernel",
        opkern_side(partial(our_coupled, 2000, 100)),
        (Side("NumPy", partial(numpy_coupled, 2000, 100), target=2),),
        Work(4 * costs.cholesky(2000) + 2 * 2000**2 * 1000),  # a band, and the queries' rotation
        reference="NumPy",
    ),
    Case(
        "process-draws",
        "20 draws of five outputs at 200 points, from 1,000 rows",
        opkern_side(partial(draws, ours)),
        (Side("scikit-learn", partial(draws, theirs), target=2, compared=False),),
        Work(200 * 1000 * (1000 + 200) + costs.entries(200 * 1000, D)),
        reference=None,
    ),
    Case(
        "process-update",
        "one more row for a process on 3,000",
        opkern_side(partial(our_update, 3000)),
        (Side("NumPy", partial(numpy_update, 3000), target=2),),
        Work(bytes=4 * 3000**2),
        reference="NumPy",
    ),
    Case(
        "learn-100",
        "100 random rows, d = 1, `GaussianProcess` with a Matérn kernel",
        opkern_side(lambda: our_process(*waves(100, d=1)[:2], fit_intercept=False)),
        (Side("scikit-learn", partial(sklearn_learn, 100), target=2),),
        Work(),
        reference="scikit-learn",
        tolerance=0.05,
        error=shortfall,
    ),
)
