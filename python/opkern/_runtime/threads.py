"""How many threads a call may use."""

import os
from functools import lru_cache
from numbers import Integral
from time import monotonic

import joblib

from opkern import _core

# Read once, as OpenMP does: starting a local Dask cluster sets it to 1, for its workers.
_OMP_NUM_THREADS = os.environ.get("OMP_NUM_THREADS", "")


def thread_count(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for, never more than the process has cores.

    None and -1 are all the cores, or ``OMP_NUM_THREADS`` if that is less; -2 is one fewer.
    """
    cores, default = _cores_and_default(int(monotonic()))
    if n_jobs is None:
        return default
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | Integral):
        raise TypeError(
            f"n_jobs must be an integer or None, got {n_jobs!r}; pass None for every core."
        )
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; pass a number of threads, or None for every core.")
    return int(min(n_jobs, cores) if n_jobs > 0 else max(1, default + 1 + n_jobs))


@lru_cache(maxsize=1)
def _cores_and_default(second: int) -> tuple[int, int]:
    """Cached for a second, since reading the cgroup's files costs more than a small call."""
    # joblib honours affinity and cgroup quotas, but a pinned thread's affinity is one core.
    cores = _core.bound_cores or joblib.cpu_count()
    outermost = _OMP_NUM_THREADS.partition(",")[0].strip()
    asked = int(outermost) if outermost.isdecimal() else 0
    return cores, min(asked, cores) or cores
