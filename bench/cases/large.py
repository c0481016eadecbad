"""Exact fits past the reach of a dense matrix, and fits on centres."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bench import costs
from bench.case import Array, Case, Job, Side, Work, assert_close, memory_under, opkern_side
from bench.cases.fit import ALPHA, KIN40K_SCALE, kin40k
from bench.peers.numpy_kernels import distances, gaussian, gaussian_triangle
from tests.support import datasets

DENSE_N, PROTEIN_N, PLANE_N = 18_000, 41_000, 100_000
PLANE_SCALE = 0.05
SGEMM_N, SGEMM_SCALE, SGEMM_CENTRES = 200_000, 4.0, 4_000
MILLION_CENTRES = 5_000

Formula = Callable[[Array, Array], Array]


def checked_rows(X: Array) -> slice:
    """About 200 of the equations. No dense solve fits, so a solution is put back into these."""
    return slice(None, None, len(X) // 200)


def our_exact(
    kernel: Any, formula: Formula, alpha: float, X: Array, Y: Array, **options: Any
) -> Job:
    from opkern import KernelRidge

    def check(model: Any) -> float:
        rows, C = checked_rows(X), model.dual_coef_
        return assert_close(formula(X[rows], X) @ C + alpha * C[rows] + model.intercept_, Y[rows])

    return Job(partial(KernelRidge(kernel, alpha, max_memory="2GB", **options).fit, X, Y), check)


def our_kin40k(**options: Any) -> Job:
    from opkern.kernels import Gaussian

    formula = partial(gaussian, length_scale=KIN40K_SCALE)
    return our_exact(Gaussian(KIN40K_SCALE), formula, ALPHA, *kin40k(36_000), **options)


def warm_up() -> None:
    """Import the library, as every process has before its first fit."""
    import_module("opkern.estimators._dask.backend")


def loopback_client(workers: int) -> Any:
    """A client of its own one-thread worker processes."""
    from distributed import Client

    warm_up()  # before the cluster sets OMP_NUM_THREADS=1 here, which opkern reads at import
    client = Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client.run(warm_up)
    return client


def our_kin40k_on_dask() -> Job:
    client = loopback_client(2)
    return replace(our_kin40k(backend="dask"), before=partial(client.wait_for_workers, 2))


def our_protein() -> Job:
    from opkern.kernels import Matern

    def formula(X: Array, Z: Array) -> Array:
        s = distances(X, Z, np.sqrt(5) / 2)
        return np.asarray((1 + s + s * s / 3) * np.exp(-s))

    X, y = datasets.protein()
    return our_exact(Matern(2), formula, 0.1, X[:PROTEIN_N], y[:PROTEIN_N])


def dense_cholesky() -> Job:
    """Only the factorisation is timed, since only its time grows as n³."""
    X, y = kin40k(DENSE_N)
    matrix: list[Array] = []

    def assemble() -> None:
        matrix.append(gaussian_triangle(X, KIN40K_SCALE))
        np.fill_diagonal(matrix[0], 1 + ALPHA)

    def check(factor: Any) -> float:
        rows, c = checked_rows(X), cho_solve(factor, y, check_finite=False)
        return assert_close(gaussian(X[rows], X, KIN40K_SCALE) @ c + ALPHA * c[rows], y[rows])

    return Job(
        lambda: cho_factor(matrix.pop(), lower=True, overwrite_a=True, check_finite=False),
        check,
        before=assemble,
    )


def scaled_cholesky(n: int, target: float) -> tuple[Side]:
    return (Side("Cholesky, scaled", dense_cholesky, target=target, scale=(n / DENSE_N) ** 3),)


def plane_waves(X: Array) -> Array:
    return np.asarray(np.sin(X @ [[12, 5], [7, -15]]))


def plane() -> tuple[Array, Array]:
    """Scattered points in the unit square, and two noisy waves on them."""
    random = np.random.default_rng(0)
    X = random.random((PLANE_N, 2))
    return X, plane_waves(X) + 0.1 * random.standard_normal(X.shape)


def plane_formula(X: Array, Z: Array) -> Array:
    s = distances(X, Z, np.sqrt(3) / PLANE_SCALE)
    return np.asarray((1 + s) * np.exp(-s))


def our_plane() -> Job:
    from opkern.kernels import Matern

    return our_exact(Matern(PLANE_SCALE, nu=1.5), plane_formula, ALPHA, *plane())


def our_plane_product() -> Job:
    from opkern.kernels import Matern

    X, Y = plane()
    operator, rows = Matern(PLANE_SCALE, nu=1.5).operator(X), checked_rows(X)
    return Job(
        lambda: operator @ Y,
        lambda product: assert_close(product[rows], plane_formula(X[rows], X) @ Y, 1e-9),
    )


def our_plane_process() -> Job:
    from opkern import GaussianProcess

    (X, Y), Z = plane(), np.random.default_rng(1).random((10_000, 2))

    def check(found: tuple[Array, Array]) -> float:
        """The errors against the waves themselves are about as large as the error bars say."""
        mean, std = found
        spread = np.sqrt(np.mean(((mean - plane_waves(Z)) / std) ** 2))
        return assert_close(spread, np.ones(()), 0.5)

    process = GaussianProcess(max_memory="2GB")
    return Job(lambda: process.fit(X, Y).predict(Z, return_std=True), check)


def held_out_job(model: Any, X: Array, Y: Array, n: int) -> Job:
    """Time a fit to the first n rows, and answer with the RMSE on the rest."""
    return Job(
        lambda: model.fit(X[:n], Y[:n]),
        lambda fitted: np.sqrt(np.mean((fitted.predict(X[n:]) - Y[n:]) ** 2)),
    )


def excess(rmse: Array, expected: Array) -> float:
    """By what fraction an RMSE is above the expected one. A lower one is no error."""
    return float(rmse / expected - 1)


def sgemm() -> tuple[Array, Array]:
    X, Y = datasets.sgemm()
    order = datasets.permutation(len(X))
    return X[order], Y[order]


def our_centres() -> Job:
    from opkern import KernelRidge
    from opkern.kernels import Gaussian

    model = KernelRidge(Gaussian(SGEMM_SCALE), ALPHA, centers=SGEMM_CENTRES)
    return held_out_job(model, *sgemm(), SGEMM_N)


def sklearn_centres() -> Job:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    features = Nystroem(gamma=0.5 / SGEMM_SCALE**2, n_components=SGEMM_CENTRES, random_state=0)
    return held_out_job(make_pipeline(features, Ridge(ALPHA, copy_X=False)), *sgemm(), SGEMM_N)


def our_million(n: int) -> Job:
    from opkern import KernelRidge
    from opkern.kernels import Gaussian

    random = np.random.default_rng(0)
    directions = random.standard_normal((10, 4)) / 3
    X = random.standard_normal((10_000 + n, 10))[::-1].copy()  # every n is tested on the same rows
    Y = np.sin(X @ directions)
    Y[:n] += 0.1 * random.standard_normal((n, 4))
    return held_out_job(KernelRidge(Gaussian(3), ALPHA, centers=MILLION_CENTRES), X, Y, n)


def centres_work(n: int, d: int, centres: int) -> Work:
    """A preconditioner from 8 rows per centre, then 12 passes with four outputs each way."""
    return Work(8 * centres**3 + 12 * costs.entries(n * centres, d, 8))


CENTRES = Case(
    "centres",
    "SGEMM, 200,000 × 4, `Gaussian(4)`, alpha 0.01, 4,000 centres",
    opkern_side(our_centres),
    (Side("scikit-learn", sklearn_centres, target=8),),
    centres_work(SGEMM_N, 14, SGEMM_CENTRES),
    reference="scikit-learn",
    tolerance=0.01,
    error=excess,
    goals=(memory_under(1),),
)

CASES = (
    Case(
        "exact-36k",
        "kin40k, 36,000 rows, `Gaussian(2)`, alpha 0.01, in 2 GB",
        opkern_side(our_kin40k),
        scaled_cholesky(36_000, target=8),
        Work(costs.iterative(36_000, 8, rank=3_000, iterations=19)),
        reference=None,
    ),
    Case(
        "exact-36k-dask",
        "exact-36k on two one-thread Dask workers; the memory is the client's",
        Side("opkern", our_kin40k_on_dask, package="distributed", cores=2),
        (Side("two local threads", our_kin40k, package="opkern", target=0.8, cores=2),),
        Work(costs.iterative(36_000, 8, rank=3_000, iterations=19)),
        reference=None,
    ),
    Case(
        "exact-protein",
        "protein, 41,000 rows, `Matern(2)`, alpha 0.1, in 2 GB",
        opkern_side(our_protein),
        scaled_cholesky(PROTEIN_N, target=12),
        Work(costs.iterative(PROTEIN_N, 9, rank=1_000, iterations=15)),
        reference=None,
    ),
    Case(
        "exact-100k",
        "100,000 points in a square, two outputs, `Matern(0.05, nu=1.5)`, alpha 0.01, in 2 GB",
        opkern_side(our_plane),
        (Side("15 of our products", our_plane_product, package="opkern", target=1, scale=15),),
        Work(costs.iterative(PLANE_N, 2, rank=0, iterations=7, columns=2)),
        reference=None,
    ),
    Case(
        "process-100k",
        "the same data: `GaussianProcess()` learns, fits, and predicts 10,000 points with errors",
        opkern_side(our_plane_process),
        (Side("3 exact fits", our_plane, package="opkern", target=1, scale=3),),
        Work(costs.iterative(PLANE_N, 2, rank=0, iterations=3, columns=2)),
        reference=None,
        goals=(memory_under(2),),
    ),
    CENTRES,
    Case(
        "centres-1m",
        "1,000,000 random points, d = 10, four outputs, 5,000 centres",
        opkern_side(partial(our_million, 1_000_000)),
        (Side("11 fits to 100,000", partial(our_million, 100_000), "opkern", target=1, scale=11),),
        centres_work(1_000_000, 10, MILLION_CENTRES),
        reference="11 fits to 100,000",
        tolerance=0.01,
        error=excess,
        goals=(memory_under(2),),
    ),
)
