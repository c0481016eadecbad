"""Copies of one measurement, which learning must count once.

Two readings at one place that agree to the last digit have an unbounded likelihood as the noise
falls to 0. They are true replicates only if the values are so coarse that they agree by chance, and
then other replicates show it: those differ by one step, or take values that recur elsewhere.
"""

import numpy as np
from numpy.typing import NDArray

from opkern._repeats import group_rows
from opkern._validation import Array, Indices
from opkern.estimators._gp.data import Data
from opkern.kernels.base import Kernel

# A place is a cell of this share of the spacing of evenly spread rows, and at most that share of
# each column's range. So the records of one station may differ in the last digits of its position.
_OF_SPACING, _OF_RANGE = 0.01, 1e-3
_GRID_SHIFTS = (0.25, 0.75)  # the second grid joins what the first one's edges part
_NEAR_MISSES = 0.25  # for each tie; chance gives at least a half, and mostly about two


def without_copies(data: Data, kernel: Kernel) -> Data:
    """The data with only the most precise reading of each measurement."""
    ranked = np.sort(data.targets.values, axis=0)
    if (ranked[1:] == ranked[:-1]).any():
        columns = sorted({column for column, _ in kernel._readers([*range(data.rows.shape[1])])})
        for shift in _GRID_SHIFTS:
            places = _places(data, columns, shift)
            if places.max() + 1 < len(places):
                data = data.without(_copies(data, places))
    return data


def _places(data: Data, columns: list[int], shift: float) -> Indices:
    """A number for each row's place, as the kernel reads it, and its direction."""
    rows, directions = data.rows[:, columns], data.targets.directions
    if isinstance(rows, np.ndarray):
        rows = np.floor(rows / _cells(np.ptp(rows, axis=0), len(rows)) + shift)
    else:
        ranges = (rows.max(axis=0) - rows.min(axis=0)).toarray().ravel()
        rows.data = np.floor(rows.data / _cells(ranges, rows.shape[0])[rows.indices] + shift)
    places = group_rows(rows)[0]
    return places if directions is None else group_rows(np.column_stack([places, directions]))[0]


def _cells(ranges: Array, n_rows: int) -> Array:
    spacing = n_rows ** (-1 / max(int(np.count_nonzero(ranges)), 1))
    return np.where(ranges > 0, ranges * min(_OF_SPACING * spacing, _OF_RANGE), np.inf)


def _copies(data: Data, places: Indices) -> NDArray[np.bool_]:
    """Which entries of the values are copies."""
    values, weights = data.targets.values, data.targets.weights
    seen = ~np.isnan(values)
    precision = np.zeros(len(values)) if weights is None else weights.sum(axis=1)
    known = np.zeros(len(values)) if data.known is None else data.known.sum(axis=1)
    best_first = np.lexsort((-precision, known, -seen.sum(axis=1)))
    is_tie, is_copy = np.zeros_like(seen), np.zeros_like(seen)
    n_replicates = np.zeros(values.shape[1])
    for output, column in enumerate(values.T):
        rows = best_first[seen[best_first, output]]
        rows = rows[np.lexsort((column[rows], places[rows]))]
        is_repeat, gaps = np.diff(places[rows]) == 0, np.diff(column[rows])
        is_tie[rows[1:], output] = is_repeat & (gaps == 0)
        n_replicates[output] = np.count_nonzero(gaps[is_repeat])
        if is_tie[:, output].any() and not _by_chance(column[rows], is_repeat):
            is_copy[:, output] = is_tie[:, output]
    whole_rows = (is_tie == seen).all(axis=1) & is_copy.any(axis=1)
    # Gaps cost a separable problem its structure, so entries go alone only where they would
    # outweigh their output's true replicates.
    is_copy &= is_copy[~whole_rows].sum(axis=0) > n_replicates
    copies: NDArray[np.bool_] = is_copy | whole_rows[:, None]
    return copies


def _by_chance(values: Array, is_repeat: NDArray[np.bool_]) -> bool:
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
