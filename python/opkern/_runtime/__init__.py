"""The resources that a call to the core runs with: threads, memory, BLAS and a progress bar."""

import math
from contextvars import ContextVar
from typing import Literal

from opkern import _core
from opkern._runtime import blas
from opkern._runtime.memory import memory_limit
from opkern._runtime.progress import progress_bar
from opkern._runtime.threads import thread_count

__all__ = ["memory_limit", "running", "thread_count"]

# BLAS runs a product of this many multiplications on one thread of its own accord.
_TINY_WORK = 2**18

_enclosing_threads: ContextVar[int | None] = ContextVar("threads", default=None)


class running:  # a class, because contextlib's generators cost microseconds on every call
    """``with running(...) as run:`` gives the ``_core.Run`` that the core's functions take.

    The first three arguments are those of the estimators. BLAS has one thread inside the block.
    Setting that limit costs more than a tiny call, which can skip it by giving its ``work`` in
    multiplications. Blocks may overlap across Python threads. They may nest, as they do for a
    kernel's maps, and an inner one without ``n_jobs`` has the outer one's threads.
    """

    __slots__ = ("_bar", "_blas_threads", "_limits_blas", "_run", "_token")

    def __init__(
        self,
        n_jobs: int | None = None,
        max_memory: float | str | None = None,
        verbose: bool | Literal["auto"] = False,
        work: float = math.inf,
    ) -> None:
        self._limits_blas = work > _TINY_WORK
        self._bar = progress_bar(verbose)
        threads = (n_jobs is None and _enclosing_threads.get()) or thread_count(n_jobs)
        self._run = _core.Run(threads, memory_limit(max_memory), self._bar)

    def begin_part(self, stage: str, start: float, end: float) -> None:
        """For a job of many calls: the next ones take its bar from ``start`` to ``end``."""
        if self._bar is not None:
            self._bar.begin_part(stage, start, end)

    def __enter__(self) -> _core.Run:
        if self._limits_blas:
            self._blas_threads = blas.hold()
        self._token = _enclosing_threads.set(self._run.threads)
        return self._run

    def __exit__(self, *exception: object) -> None:
        _enclosing_threads.reset(self._token)
        if self._limits_blas:
            blas.release(self._blas_threads)
        if self._bar is not None:
            self._bar.close()
