"""Telling copies of one measurement from true replicates.

Two readings at one place that agree to the last digit are true replicates only if the values are so
coarse that they agree by chance, and then other replicates show it: those differ by one step, or
take values that recur elsewhere.
"""

import numpy as np
from numpy.typing import NDArray

from opkern._repeats import group_rows
from opkern._validation import Array, Indices, Rows
from opkern.kernels.base import Kernel
from opkern.kernels.columns import OnColumns

# A place is a cell of this share of the spacing of evenly spread rows, and at most that share of
# each column's range. So the records of one station may differ in the last digits of its position.
_OF_SPACING, _OF_RANGE = 0.01, 1e-3
GRID_SHIFTS = (0.25, 0.75)  # the second grid joins what the first one's edges part
_NEAR_MISSES = 0.25  # for each tie; chance gives at least a half, and mostly about two


def columns_read(kernel: Kernel, rows: Rows) -> list[int]:
    """Those that make up a place. Sparse rows may have millions that are empty."""
    width = rows.shape[1]
    used = range(width) if isinstance(rows, np.ndarray) else np.unique(rows.indices).tolist()
    if not _chooses_columns(kernel):
        return list(used)
    return sorted({column for column, _ in kernel._readers([*range(width)])}.intersection(used))


def _chooses_columns(kernel: Kernel) -> bool:
    return isinstance(kernel, OnColumns) or any(_chooses_columns(p) for _, p in kernel._parts())


def places_of(rows: Rows, directions: Array | None, columns: list[int], shift: float) -> Indices:
    """A number for each row's place in these columns, and its direction."""
    rows = rows[:, columns or [0]]
    if isinstance(rows, np.ndarray):
        # Twice the quartiles' distance is the range of even rows, and no outlier stretches it.
        least, low, high, most = np.quantile(rows, [0, 0.25, 0.75, 1], axis=0)
        ranges = np.minimum(most - least, np.where(high > low, 2 * (high - low), np.inf))
        rows = np.floor(rows / _cells(ranges, len(rows)) + shift)
    else:
        ranges = (rows.max(axis=0) - rows.min(axis=0)).toarray().ravel()
        rows.data = np.floor(rows.data / _cells(ranges, rows.shape[0])[rows.indices] + shift)
    places = group_rows(rows)[0]
    return places if directions is None else group_rows(np.column_stack([places, directions]))[0]


def _cells(ranges: Array, n_rows: int) -> Array:
    spacing = n_rows ** (-1 / max(int(np.count_nonzero(ranges)), 1))
    return np.where(ranges > 0, ranges * min(_OF_SPACING * spacing, _OF_RANGE), np.inf)


def by_chance(values: Array, is_repeat: NDArray[np.bool_]) -> bool:
    """Whether chance explains the ties among one output's readings, sorted by place and value.

    ``is_repeat`` marks the neighbouring pairs that share a place.
    """
    gaps = np.diff(values)
    starts = np.flatnonzero(np.append(True, ~is_repeat | (gaps != 0)))
    levels, level = np.unique(values, return_inverse=True)
    n_places = np.bincount(level[starts])[level]  # where each reading's value occurs
    is_replicate = is_repeat & (gaps != 0)
    is_step = is_replicate & (gaps < (1 + 1e-6) * np.diff(levels).min(initial=np.inf))
    recurs = is_replicate & (np.maximum(n_places[1:], n_places[:-1]) > 1)
    # Some pair is the closest even among exact values, so one step alone shows nothing.
    near_misses = np.count_nonzero(recurs | (is_step & (np.count_nonzero(is_step) > 1)))
    tied = starts[np.diff(starts, append=len(values)) > 1]
    # A tie at a value that most places have, such as the 0 of a rare event, is no surprise.
    return bool(near_misses >= _NEAR_MISSES * np.sum(1 - n_places[tied] / len(starts)))
