"""Copied rows, which must be left out together: each predicts the others at any length scale."""

from collections.abc import Sequence

import numpy as np

from opkern._repeats import group_rows
from opkern._validation import Array, Indices
from opkern.estimators._copies import GRID_SHIFTS, by_chance, columns_read, places_of
from opkern.estimators._cv.candidates import Candidate

_LEAST_SHARE = 0.05  # of the rows; fewer copies do not sway the choice
# With fewer distinct rows, or more copies of each, the data are a table of known cases, and new
# rows will be among those too.
_FEWEST_DISTINCT, _MOST_COPIES = 20, 10


def copy_labels(candidates: Sequence[Candidate]) -> Indices | None:
    """A number for each row of X, equal for copies; None if there are too few to matter."""
    observations = candidates[0].survey.observations
    rows, (values, _, directions, _, _) = observations.rows, observations.targets
    n = len(values)
    ranked = np.sort(np.fmax.reduce(values, axis=1))
    if np.count_nonzero(ranked[1:] == ranked[:-1]) < _LEAST_SHARE * n:
        return None
    kernels = [candidate.survey.bound.kernel for candidate in candidates]
    columns = sorted(set().union(*(columns_read(kernel, rows) for kernel in kernels)))
    original = np.arange(n)
    for shift in GRID_SHIFTS:
        places = places_of(rows, directions, columns, shift)
        if places.max() + 1 < n and any(_has_copies(places, column) for column in values.T):
            groups, firsts = group_rows(
                np.column_stack([places, np.nan_to_num(values, nan=np.inf)])
            )
            original = firsts[groups[original]]
    distinct = len(np.unique(original))
    if not max(_FEWEST_DISTINCT, n / _MOST_COPIES) <= distinct <= (1 - _LEAST_SHARE) * n:
        return None
    labels = np.arange(observations.all_rows.shape[0])
    kept = labels if observations.kept is None else observations.kept
    labels[kept] = kept[original]
    return np.unique(labels, return_inverse=True)[1]


def _has_copies(places: Indices, values: Array) -> bool:
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[np.lexsort((values[rows], places[rows]))]
    is_repeat = np.diff(places[rows]) == 0
    is_tie = is_repeat & (np.diff(values[rows]) == 0)
    return bool(is_tie.any()) and not by_chance(values[rows], is_repeat)
