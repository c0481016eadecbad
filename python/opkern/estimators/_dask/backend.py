"""The backend whose products run on a Dask cluster. The solver itself stays on the client."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from opkern import _core
from opkern._runtime import memory_limit, running
from opkern._validation import Array, Rows
from opkern.estimators._backend import Backend
from opkern.estimators._dask.cluster import Cluster
from opkern.estimators._dask.products import Products
from opkern.estimators._dask.stream import from_dask_array, spread, whole_rows
from opkern.estimators._expansion import Evaluate
from opkern.estimators._solver import SolverOptions
from opkern.estimators._stream import LocalStream, Stream
from opkern.estimators._system import System
from opkern.kernels.base import Kernel


class DaskBackend(Backend):
    def __init__(self) -> None:
        self.cluster = Cluster()

    def holds(self, X: object) -> bool:
        return isinstance(X, da.Array)

    def collect(self, *arguments: Any) -> tuple[Any, ...]:
        remote = {i: value for i, value in enumerate(arguments) if self.holds(value)}
        sized = (whole_rows(value, "data") for value in remote.values())
        if (needed := sum(value.nbytes for value in sized)) > (limit := memory_limit(None)):
            raise MemoryError(
                f"The Dask arrays hold {needed / 1e9:.3g} GB, and the client, which must read "
                f"them whole, has room for {limit / 1e9:.3g} GB; search on a sample, then fit "
                "KernelRidge(kernel_, alpha_, centers=...) to all the rows."
            )
        (local,) = da.compute(remote)
        return tuple(local.get(i, value) for i, value in enumerate(arguments))

    def solve(
        self, system: System, noise: Array, options: SolverOptions, run: _core.Run
    ) -> _core.Solution:
        products = partial(Products, self.cluster)
        return system.solve(noise, options, run, products, sum(self.cluster.threads))

    def stream(self, kernel: Kernel, X: Any, y: Any, sample_weight: Any, directions: Any) -> Stream:
        if self.holds(X):
            return from_dask_array(self.cluster, kernel, X, y, sample_weight, directions)
        return super().stream(kernel, X, y, sample_weight, directions)

    def spread(self, kernel: Kernel, local: LocalStream) -> Stream:
        return spread(self.cluster, kernel, local)

    def in_chunks(
        self, evaluate: Evaluate, coefficients: Array, rows: Rows, most_rows: int
    ) -> Array:
        """``evaluate(chunk, coefficients, run)`` for the client's rows, a chunk on each thread."""
        cluster = self.cluster
        m = rows.shape[0]
        step = cluster.even_step(m, most_rows)
        model = cluster.send((evaluate, coefficients))
        chunks = cluster.gather(
            cluster.submit(_evaluate, model, cluster.send(rows[start : start + step], on=i), on=i)
            for i, start in enumerate(range(0, m, step))
        )
        return np.concatenate(chunks)

    def lazily(self, predict: Callable[[Any], Array], X: Any) -> Any:
        """``predict`` of each block, as a Dask array. ``predict`` must not call the cluster."""
        X = whole_rows(X, "X")
        example = predict(X[:1].compute())  # refuses bad input now, and gives the shape
        model, apply = self.cluster.send(predict), delayed(_apply)
        return da.concatenate(
            [
                da.from_delayed(apply(model, block), (size, *example.shape[1:]), np.float64)
                for block, size in zip(X.to_delayed().ravel(), X.chunks[0], strict=True)
                if size
            ]
        )


def _evaluate(model: tuple[Evaluate, Array], rows: Rows) -> Array:
    evaluate, coefficients = model
    with running(1) as run:
        return evaluate(rows, coefficients, run)


def _apply(predict: Callable[[Any], Array], block: Any) -> Array:
    return predict(block)
