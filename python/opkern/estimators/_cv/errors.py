"""The error that is minimised: each output's weighted mean squared error over its variance."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opkern import _core
from opkern._moments import mean_and_variance
from opkern._validation import Array
from opkern.estimators._observations import Targets

_BATCH_NUMBERS = 2**22


class HeldOut(NamedTuple):
    """The outcome for m alphas."""

    errors: Array  # (m, columns of y): inf for a singular matrix, NaN if nothing was tested
    values: Array  # (m, rows, columns of y), from which the held-out predictions follow


Path: TypeAlias = Callable[[Array], Iterator[HeldOut]]
"""From multiples of one alpha to their outcomes, some at a time."""


def batches(multiples: Array, numbers_each: int, run: _core.Run) -> list[Array]:
    """Runs of multiples whose values take little memory."""
    step = max(int(min(_BATCH_NUMBERS, run.max_memory / 128)) // numbers_each, 1)
    return [multiples[start : start + step] for start in range(0, len(multiples), step)]


def error_coefficients(targets: Targets, counts: NDArray[Any]) -> Array:
    """What an entry's squared errors add to its output's error, if it is tested ``counts`` times.

    They are NaN for an output of which nothing is tested.
    """
    weights = counts > 0 if targets.weights is None else targets.weights * (counts > 0)
    totals = np.einsum("ip,ip->p", weights, counts, dtype=np.float64)
    totals[totals == 0] = np.nan
    coefficients: Array = weights / (totals * _variance(targets))
    return coefficients


def mean_error(errors: Array) -> Array:
    """The mean over the outputs that were tested, on the last axis."""
    mean: Array = np.add.reduce(errors, axis=-1) / errors.shape[-1]
    if np.count_nonzero(np.isnan(mean)):
        tested = ~np.isnan(errors)
        count = tested.sum(axis=-1)
        mean = np.where(tested, errors, 0.0).sum(axis=-1) / np.where(count > 0, count, np.nan)
    return mean


def _variance(targets: Targets) -> Array:
    """Of each column. A constant one is measured against its own size instead."""
    values, weights = targets.values, targets.weights
    if weights is None:
        mean, deviations = values[0], values - values[0]  # the mean matters only for a constant
        deviations -= np.add.reduce(deviations) / len(values)
        variance: Array = np.einsum("ip,ip->p", deviations, deviations) / len(values)
    else:
        mean, variance = mean_and_variance(values, weights)
    if np.count_nonzero(variance) == len(variance):
        return variance
    return np.where(variance > 0, variance, np.where(mean**2 > 0, mean**2, 1.0))
