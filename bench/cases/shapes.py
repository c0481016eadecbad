"""KernelRidge on random data of other shapes and containers: a fit, and a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bench import costs
from bench.case import Array, Case, Job, Side, Work, opkern_side
from bench.peers.numpy_models import CoupledRidge, RidgeWithGaps

ALPHA = 0.1


def as_frame(X: Array) -> Any:
    import pandas as pd

    return pd.DataFrame(X).add_prefix("x")


def thinned(X: Array) -> Any:
    """About 50 entries in each row, with its norm kept."""
    share = 50 / X.shape[1]
    return sparse.csr_array(X * (np.random.default_rng(1).random(X.shape) < share) / share**0.5)


@dataclass(frozen=True)
class Shape:
    """``kind`` is "gaussian", "gaps", "coupled" or "linear"."""

    name: str
    kind: str
    n: int
    d: int
    outputs: int = 1
    container: Callable[[Array], Any] = np.asarray

    def data(self) -> tuple[Any, Array, Any]:
        """X, Y, and as many queries."""
        random = np.random.default_rng(0)
        X, Z = random.normal(size=(2, self.n, self.d)) / np.sqrt(self.d)
        Y = np.sin(X @ random.normal(size=(self.d, self.outputs)))
        Y += 0.1 * random.normal(size=Y.shape)
        if self.kind == "gaps":
            Y[random.random(Y.shape) < 0.1] = np.nan
        return self.container(X), Y, self.container(Z)

    def coupling(self) -> Array:
        steps = np.arange(self.outputs)
        return np.exp(np.abs(np.subtract.outer(steps, steps)) / -10)

    def ours(self) -> Any:
        from opkern import KernelRidge
        from opkern.kernels import Gaussian, Linear, Separable

        if self.kind == "linear":
            return KernelRidge(Linear(), ALPHA)
        kernel = Separable(Gaussian(1), self.coupling()) if self.kind == "coupled" else Gaussian(1)
        return KernelRidge(kernel, ALPHA, fit_intercept=False)

    def peer(self) -> Any:
        from sklearn.kernel_ridge import KernelRidge
        from sklearn.linear_model import Ridge

        if self.kind == "coupled":
            return CoupledRidge(self.coupling(), ALPHA)
        if self.kind == "gaps":
            return RidgeWithGaps(ALPHA)
        if self.kind == "linear":
            return Ridge(ALPHA, tol=1e-6)
        return KernelRidge(ALPHA, kernel="rbf", gamma=0.5)

    def work(self, fitting: bool) -> Work:
        n, d, T = self.n, 50 if self.container is thinned else self.d, self.outputs
        if self.kind == "linear":
            return Work(n * d * (min(n, d) + 4 * T if fitting else 2 * T), 8 * n * d * fitting)
        if fitting:
            return Work(costs.entries(n * n / 2, d, 2 * T) + costs.cholesky(n, single=True))
        return Work(costs.entries(n * n, d, T))


SHAPES = (
    Shape("tiny", "gaussian", 10, 1),
    Shape("frame", "gaussian", 100, 8, container=as_frame),
    Shape("float32", "gaussian", 1_000, 300, container=partial(np.asarray, dtype=np.float32)),
    Shape("sparse", "gaussian", 1_500, 5_000, container=thinned),
    Shape("wide", "gaussian", 1_500, 1_000),
    Shape("outputs", "gaussian", 1_500, 8, 365),
    Shape("gaps", "gaps", 2_000, 8, 4),
    Shape("coupled", "coupled", 4_000, 12, 4),
    Shape("curves", "coupled", 500, 8, 365),
    Shape("few-curves", "coupled", 35, 2, 365),
    Shape("linear-long", "linear", 100_000, 20),
    Shape("linear-wide", "linear", 5_000, 500),
    Shape("linear-outputs", "linear", 5_000, 50, 100),
    Shape("linear-sparse", "linear", 10_000, 2_000, container=thinned),
)


def job(shape: Shape, make: Callable[[], Any], fitting: bool) -> Job:
    model, (X, Y, Z) = make(), shape.data()
    if fitting:
        return Job(lambda: model.fit(X, Y), lambda fitted: np.ravel(fitted.predict(Z)))
    return Job(partial(model.fit(X, Y).predict, Z), np.ravel)


def shape_case(shape: Shape, fitting: bool) -> Case:
    peer = "NumPy" if shape.kind in ("coupled", "gaps") else "scikit-learn"
    return Case(
        f"{shape.name}-{'fit' if fitting else 'predict'}",
        f"{shape.kind}, n = {shape.n:,}, d = {shape.d:,}, T = {shape.outputs}",
        opkern_side(partial(job, shape, shape.ours, fitting)),
        (Side(peer, partial(job, shape, shape.peer, fitting), target=2),),
        shape.work(fitting),
        reference=peer,
        tolerance=1e-3 if shape.name == "float32" else 1e-5,  # the peer computes in float32
        alternate=False,
    )


CASES = tuple(shape_case(shape, fitting) for shape in SHAPES for fitting in (True, False))
