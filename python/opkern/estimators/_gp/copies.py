"""Copies of one measurement, which learning must count once.

Two readings at one place that agree to the last digit have an unbounded likelihood as the noise
falls to 0.
"""

import numpy as np
from numpy.typing import NDArray

from opkern._validation import Indices
from opkern.estimators._copies import GRID_SHIFTS, by_chance, columns_read, places_of
from opkern.estimators._gp.data import Data
from opkern.kernels.base import Kernel


def without_copies(data: Data, kernel: Kernel) -> Data:
    """The data with only the most precise reading of each measurement."""
    ranked = np.sort(data.targets.values, axis=0)
    if (ranked[1:] == ranked[:-1]).any():
        columns = columns_read(kernel, data.rows)
        for shift in GRID_SHIFTS:
            places = places_of(data.rows, data.targets.directions, columns, shift)
            if places.max() + 1 < len(places):
                data = data.without(_copies(data, places))
    return data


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
        if is_tie[:, output].any() and not by_chance(column[rows], is_repeat):
            is_copy[:, output] = is_tie[:, output]
    whole_rows = (is_tie == seen).all(axis=1) & is_copy.any(axis=1)
    # Gaps cost a separable problem its structure, so entries go alone only where they would
    # outweigh their output's true replicates.
    is_copy &= is_copy[~whole_rows].sum(axis=0) > n_replicates
    copies: NDArray[np.bool_] = is_copy | whole_rows[:, None]
    return copies
