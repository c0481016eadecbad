"""The strongest cycle in some data, as a start for a period."""

import numpy as np

from opkern._validation import Array

_MOST_ROWS = 1000
_OVERSAMPLING = 8  # frequencies for each further cycle across the data
_FEWEST_CYCLES = 2


def strongest_period(x: Array, values: Array) -> float | None:
    """The peak of the periodogram of ``values`` (n, T), which may have gaps, less their trend."""
    rows = np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]
    most_cycles = min(len(np.unique(x)), _MOST_ROWS) // 2
    if most_cycles <= _FEWEST_CYCLES:
        return None
    x, values, span = (x[rows] - x.min()) / np.ptp(x), values[rows], float(np.ptp(x))
    seen = ~np.isnan(values)
    means = np.where(seen, values, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    rest, trend = np.where(seen, values - means, 0), np.vander(x, 3)
    rest -= trend @ np.linalg.lstsq(trend, rest)[0]
    sizes = np.linalg.norm(rest, axis=0)
    rest /= np.where(sizes > 0, sizes, 1)
    # A wave of k + f cycles is the product of one of k and one of f, which saves most of them.
    whole = np.arange(_FEWEST_CYCLES, most_cycles)
    fractions = np.arange(_OVERSAMPLING) / _OVERSAMPLING
    waves = np.exp(2j * np.pi * np.outer(whole, x))
    power = [
        (np.abs(waves @ (np.exp(2j * np.pi * f * x)[:, None] * rest)) ** 2).sum(axis=1)
        for f in fractions
    ]
    return span / float(np.add.outer(fractions, whole).flat[np.argmax(power)])
