"""Time ``solver="auto"`` beside each forced solver: ``python -m bench.planner [rows ...]``."""

import itertools
import sys
import time
import warnings

import numpy as np

from bench.case import Array
from opkern import KernelRidge
from opkern.kernels import Gaussian, Matern

SIZES = (1_500, 5_000)
# A forced iteration that needs more is no rival, and would take long to show it.
MOST_ITERATIONS = 100


def seconds(model: KernelRidge, X: Array, y: Array) -> float:
    """The time of a fit, or infinity if it does not reach the tolerance."""
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < 3 and sum(times) < 0.2:
            start = time.perf_counter()
            model.fit(X, y)
            times.append(time.perf_counter() - start)
    return min(times) if model.residual_ <= model.tol else np.inf


def main() -> None:
    random, losses = np.random.default_rng(1), []
    sizes = [int(argument) for argument in sys.argv[1:]] or SIZES
    for n, d, rough, alpha in itertools.product(sizes, (2, 5, 12), (0, 1), (1e-1, 1e-3, 1e-6)):
        X = random.normal(size=(n, d))
        y = np.sin(X.sum(axis=1)) + 0.1 * random.normal(size=n)
        scale = round(0.4 * d**0.5 / (2 if d == 2 else 1), 2)
        kernel = Matern(scale, nu=1.5) if rough else Gaussian(scale)
        auto = KernelRidge(kernel, alpha, verbose=False)
        chosen = seconds(auto, X, y)
        direct = seconds(KernelRidge(kernel, alpha, solver="cholesky", verbose=False), X, y)
        forced = KernelRidge(kernel, alpha, solver="cg", max_iter=MOST_ITERATIONS, verbose=False)
        # Where "auto" has ruled iteration out, a forced one is tried only if it is quick.
        iterative = seconds(forced, X, y) if auto.solver_ == "cg" or direct < 1 else np.inf
        losses.append(chosen / min(direct, iterative))
        print(
            f"n={n} d={d} {kernel!r} alpha={alpha:g}: auto ({auto.solver_}) {chosen:.3f} s, "
            f"cholesky {direct:.3f} s, cg {iterative:.3f} s, loss {losses[-1]:.2f}",
            flush=True,
        )
    print(
        f"auto over the best forced solver: median {np.median(losses):.2f}, worst {max(losses):.2f}"
    )


if __name__ == "__main__":
    main()
