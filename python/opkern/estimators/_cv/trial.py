"""One kernel at one length scale, along the grid of alphas."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from opkern._validation import Array, Indices
from opkern.estimators._cv.candidates import Candidate
from opkern.estimators._cv.closed_form import ClosedForm
from opkern.estimators._cv.errors import HeldOut, mean_error
from opkern.estimators._cv.refits import Refits

Validator: TypeAlias = ClosedForm | Refits

# A narrow grid grows only if its last step gained this share of the error and of what is explained.
_WORTH_A_FIT = 5e-3
_RANKS = 1e11  # in a factor of e


def _rank(errors: Array) -> Array:
    """Errors in an order in which those that differ by rounding are equal, and NaN comes last."""
    rank: Array = np.rint(np.log(np.fmin(errors, np.inf) + 1e-26) * _RANKS) / _RANKS
    return rank


def _without(positions: Indices, run: Indices) -> Indices:
    outside: Indices = positions[(positions < run[0]) | (positions > run[-1])]
    return outside


class Trial:
    """One kernel's errors on the grid, and the held-out values at its best alpha.

    Attributes
    ----------
    positions
        Those that it has tried, which are consecutive.
    best
        The best position for each column of y; the same for all unless they choose separately.
    values
        ``HeldOut.values`` at those positions.
    error
        The mean error there.
    """

    def __init__(
        self, candidate: Candidate, validator: Validator, factor: float, narrow: bool
    ) -> None:
        """``narrow`` is for when each alpha costs a fit."""
        self.candidate, self.validator, self.factor = candidate, validator, factor
        self.system, self.unit = candidate.scaled(factor)
        self._narrow = narrow
        self._positions = self.positions = self.best = np.empty(0, np.int64)
        self._errors = self.values = np.empty((0, len(self.unit)))
        self.error = np.nan

    def cover(self, positions: Indices) -> None:
        """Try these positions, which include those so far, and more while the best is at an end."""
        grid = self.candidate.settings.grid
        path = self.validator.path(self.system, self.unit, grid.to_the_limit)
        missing = positions if not len(self.positions) else _without(positions, self.positions)
        while True:
            for outcome in path(grid.multiples(missing, self.unit)):
                count = len(outcome.errors)
                self._record(missing[:count], outcome)
                missing = missing[count:]
            self.positions = positions
            if self._narrow and self._has_levelled_off():
                return
            # Where every alpha is singular, only larger ones can help.
            best = positions[-1:] if self.error == np.inf else self.best
            positions = grid.widened(positions, best, self._narrow)
            if len(positions) == len(self.positions):
                return
            missing = _without(positions, self.positions)

    @property
    def log_error(self) -> float:
        """Equal for errors that differ by rounding."""
        return float(_rank(np.array(self.error)))

    def nearly_best(self, share: float) -> Indices:
        """For each column of y, the last position whose error is within a share of the least."""
        scores = self._scores()
        is_near = ~(scores > (1 + share) * scores.min(axis=0))
        last = np.where(is_near, self._positions[:, None], self.positions[0]).max(axis=0)
        return np.broadcast_to(last, self.best.shape)

    def errors(self) -> Array:
        """The mean over the outputs, at each position."""
        return mean_error(self._errors[self._positions.argsort()])

    def _has_levelled_off(self) -> bool:
        is_inner = (self._positions > self.positions[0]) & (self._positions < self.positions[-1])
        inner = mean_error(self._scores()[is_inner].min(axis=0, initial=np.inf))
        return bool(inner < self.error + _WORTH_A_FIT * self.error * max(1 - self.error, 0.1))

    def _scores(self) -> Array:
        """What is minimised: a column for each output, or one for them all."""
        separately = self.candidate.settings.per_output
        return self._errors if separately else mean_error(self._errors)[:, None]

    def _record(self, positions: Indices, outcome: HeldOut) -> None:
        known, settings = len(self._positions), self.candidate.settings
        self._positions = np.concatenate([self._positions, positions])
        self._errors = np.concatenate([self._errors, outcome.errors])
        scores = self._scores()
        # Of equal errors, the alpha nearest to the automatic one wins.
        multiples = settings.grid.multiples(self._positions, self.unit)
        order = np.abs(np.log(multiples + 1e-300)).argsort(kind="stable")
        winners = order[_rank(scores[order]).argmin(axis=0)]
        if settings.per_output:
            columns = np.arange(len(winners))
            newest = outcome.values[np.maximum(winners - known, 0), :, columns].T
            self.values = np.where(winners >= known, newest, self.values) if known else newest
            self.best = self._positions[winners]
            self.error = float(mean_error(self._errors[winners, columns]))
        elif (index := winners[0]) >= known:
            self.values = outcome.values[index - known].copy(order="K")
            self.best = self._positions[winners].repeat(len(self.unit))
            self.error = float(scores[index, 0])


def winner(trials: Sequence[Trial]) -> Trial:
    """The first of those with the least error."""
    if len(trials) == 1:
        return trials[0]
    return trials[int(_rank(np.array([trial.error for trial in trials])).argmin())]
