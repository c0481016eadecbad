"""The alphas to try. Each has a position, a whole number, that is the same for every kernel."""

import math
from typing import Any, TypeAlias

import numpy as np

from opkern._validation import Array, Indices, as_non_negative, is_auto
from opkern.estimators._noise import AUTO_SHARE

_PER_DECADE = 3
_LIMITS = (
    math.ceil(_PER_DECADE * math.log10(1e-12 / AUTO_SHARE)),
    math.floor(_PER_DECADE * math.log10(1e12 / AUTO_SHARE)),
)


class GivenGrid:
    """The user's numbers, for all outputs alike."""

    to_the_limit = True

    def __init__(self, alphas: Any) -> None:
        if alphas is None or isinstance(alphas, str | bool):
            error = ValueError if isinstance(alphas, str) else TypeError
            raise error(f'alphas must be "auto" or a list of numbers, got {alphas!r}.')
        self._values = np.array(as_non_negative(alphas, "alphas"), ndmin=1)
        if self._values.ndim != 1 or not self._values.size:
            raise ValueError(
                f"alphas must list one or more numbers, got shape {self._values.shape}; "
                "to let outputs differ, pass alpha_per_output=True."
            )

    def unit(self, automatic: Array) -> Array:
        """The alpha of which the others are multiples, from a kernel's automatic one."""
        return np.full(len(automatic), math.exp(np.add.reduce(np.log(automatic)) / len(automatic)))

    def multiples(self, positions: Indices, unit: Array) -> Array:
        multiples: Array = self._values[positions] / unit[0]
        return multiples

    def alphas(self, positions: Indices, unit: Array) -> Array:
        """(positions, outputs)."""
        return self._values[positions, None].repeat(len(unit), axis=1)

    def chosen(self, best: Indices, unit: Array) -> Array:
        """Each output's alpha at its own position."""
        return self._values[best]

    def widened(self, positions: Indices, best: Indices, narrow: bool) -> Indices:
        return positions

    def start(self, best: Indices | None, narrow: bool) -> Indices:
        return np.arange(len(self._values))


class AutomaticGrid:
    """Multiples of the automatic alpha, evenly spaced in their logarithm."""

    to_the_limit = False

    def unit(self, automatic: Array) -> Array:
        return automatic

    def multiples(self, positions: Indices, unit: Array) -> Array:
        return 10.0 ** (positions / _PER_DECADE)

    def alphas(self, positions: Indices, unit: Array) -> Array:
        return self.multiples(positions, unit)[:, None] * unit

    def chosen(self, best: Indices, unit: Array) -> Array:
        return self.multiples(best, unit) * unit

    def start(self, best: Indices | None, narrow: bool) -> Indices:
        """The positions to try first, given those that were ``best`` for a similar kernel.

        ``narrow`` is for when each alpha costs a fit.
        """
        if not narrow:
            return np.arange(-4 * _PER_DECADE, 2 * _PER_DECADE)
        if best is None:
            return _between(-2, 2)
        best = best.clip(*_LIMITS)
        return _between(best.min() - 1, best.max() + 1)

    def widened(self, positions: Indices, best: Indices, narrow: bool) -> Indices:
        """The positions, with more at each end that holds one of the best."""
        low, high, step = positions[0], positions[-1], 2 if narrow else 2 * _PER_DECADE
        return _between(low - step * (best.min() == low), high + step * (best.max() == high))


def _between(low: int, high: int) -> Indices:
    return np.arange(max(low, _LIMITS[0]), min(high, _LIMITS[1]) + 1)


Grid: TypeAlias = GivenGrid | AutomaticGrid


def read_grid(alphas: Any) -> Grid:
    """Validate the user's parameter."""
    return AutomaticGrid() if is_auto(alphas) else GivenGrid(alphas)
