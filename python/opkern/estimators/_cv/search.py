"""The search over alphas, over a common factor of the length scales, and over candidates."""

import enum
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from opkern._runtime import running
from opkern._validation import Array, Indices
from opkern.estimators._cv.candidates import Candidate
from opkern.estimators._cv.closed_form import ClosedForm
from opkern.estimators._cv.errors import HeldOut, mean_error
from opkern.estimators._cv.factors import explore_factors
from opkern.estimators._cv.refits import Refits
from opkern.estimators._cv.splits import Splits

Validator: TypeAlias = ClosedForm | Refits

# The dense limit: one reduction for about 11,000 observations. Past it, iterative fits are cheaper.
_MOST_OPERATIONS = 5e12
_FEW_SPLITS = 20  # that may each be fitted
_MANY_ROWS = 10_000  # of which one fold is enough to tell length scales apart
_WORTH_A_FIT = 1e-3  # the share of the error that must have fallen, to widen the grid at scale
_LARGE_GROUP = 100  # rows, whose block costs more than a fit in feature space
_RANKS = 1e11  # in a factor of e


class _Refit(enum.Enum):
    """Why a candidate's splits are fitted one by one."""

    BY_CHOICE = enum.auto()  # they are no partition, or that is quicker
    AT_SCALE = enum.auto()  # it is past the dense limit, or has centres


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
        self, search: "Search", candidate: Candidate, validator: Validator, factor: float
    ) -> None:
        self.candidate, self.validator, self.factor = candidate, validator, factor
        self.system, self.unit = candidate.scaled(factor)
        self._search = search
        self._positions = self.positions = self.best = np.empty(0, np.int64)
        self._errors = self.values = np.empty((0, len(self.unit)))
        self.error = np.nan

    def cover(self, positions: Indices) -> None:
        """Try these positions, which include those so far, and more while the best is at an end."""
        if len(positions) == len(self.positions):
            return
        grid = self._search.grid
        self._search.announce(self)
        path = self.validator.path(self.system, self.unit, grid.to_the_limit)
        missing = positions if not len(self.positions) else _without(positions, self.positions)
        while True:
            before = self.error
            for outcome in path(grid.multiples(missing, self.unit)):
                count = len(outcome.errors)
                self._record(missing[:count], outcome)
                missing = missing[count:]
            self.positions = positions
            if self._search.at_scale and self.error > (1 - _WORTH_A_FIT) * before:
                return
            # Where every alpha is singular, only larger ones can help.
            best = positions[-1:] if self.error == np.inf else self.best
            positions = grid.widened(positions, best, self._search.at_scale)
            if len(positions) == len(self.positions):
                return
            missing = _without(positions, self.positions)

    def errors(self) -> Array:
        """The mean over the outputs, at each position."""
        return mean_error(self._errors[self._positions.argsort()])

    def _record(self, positions: Indices, outcome: HeldOut) -> None:
        known, search = len(self._positions), self._search
        self._positions = np.concatenate([self._positions, positions])
        self._errors = np.concatenate([self._errors, outcome.errors])
        scores = self._errors if search.per_output else mean_error(self._errors)[:, None]
        # Of equal errors, the alpha nearest to the automatic one wins.
        multiples = search.grid.multiples(self._positions, self.unit)
        order = np.abs(np.log(multiples + 1e-300)).argsort(kind="stable")
        winners = order[_rank(scores[order]).argmin(axis=0)]
        if search.per_output:
            columns = np.arange(len(winners))
            newest = outcome.values[np.maximum(winners - known, 0), :, columns].T
            self.values = np.where(winners >= known, newest, self.values) if known else newest
            self.best = self._positions[winners]
            self.error = float(mean_error(self._errors[winners, columns]))
        elif (index := winners[0]) >= known:
            self.values = outcome.values[index - known].copy(order="K")
            self.best = self._positions[winners].repeat(len(self.unit))
            self.error = float(scores[index, 0])


class Search:
    """Decides how to validate, and finds each candidate's best trial.

    Attributes
    ----------
    splits
        Those that are used: folds in place of automatic splits that are past the dense limit.
    """

    def __init__(
        self,
        candidates: Sequence[Candidate],
        splits: Splits,
        per_output: bool,
        call: running,
    ) -> None:
        self.grid, self.per_output, self.splits = candidates[0].settings.grid, per_output, splits
        self._candidates, self._call = candidates, call
        self._stage = ""
        self._exact = [self._closed_form(candidate) for candidate in candidates]
        self.at_scale = _Refit.AT_SCALE in self._exact
        if self.at_scale and splits.method != "folds":
            self.splits = splits.merged(candidates[0].settings.options.seed)

    def run(self) -> list[Trial]:
        """The best trial of each candidate, all on the same grid."""
        trials = []
        for candidate, exact in zip(self._candidates, self._exact, strict=True):
            validator: Validator
            if isinstance(exact, ClosedForm) and not self.at_scale:
                validator = exact
            else:
                validator = Refits(candidate, self.splits, self._advance)
            trials.append(self._best_scale(candidate, validator))
        while len(ends := {(t.positions[0], t.positions[-1]) for t in trials}) > 1:
            shared = np.arange(min(low for low, _ in ends), max(high for _, high in ends) + 1)
            for trial in trials:
                trial.cover(shared)
        return trials

    def announce(self, trial: Trial) -> None:
        """Name the progress bar."""
        self._stage = "validating"
        if len(self._candidates) > 1:
            number = self._candidates.index(trial.candidate) + 1
            self._stage += f" kernel {number} of {len(self._candidates)}"
        if trial.candidate.scalable:
            self._stage += f" at {trial.factor:.2g} × the length scale"
        self._advance(0, 1)

    def _advance(self, start: float, end: float) -> None:
        self._call.begin_part(self._stage, start, end)

    def _closed_form(self, candidate: Candidate) -> ClosedForm | _Refit:
        labels, count = self.splits.labels, self.splits.size
        if candidate.settings.centers is not None:
            return _Refit.AT_SCALE
        if labels is None:
            return _Refit.BY_CHOICE
        exact = ClosedForm(candidate, labels, len(self.grid.start(None, narrow=False)))
        if self.splits.method == "folds" and count > _FEW_SPLITS:
            return exact  # the user's own splits are too many to fit, whatever this costs
        if exact.low_rank and count <= _FEW_SPLITS and len(labels) > _LARGE_GROUP * count:
            return _Refit.BY_CHOICE
        fits = exact.bytes <= candidate.settings.run.max_memory
        return exact if fits and exact.cost <= _MOST_OPERATIONS else _Refit.AT_SCALE

    def _best_scale(self, candidate: Candidate, validator: Validator) -> Trial:
        best: Trial | None = None

        def attempt(validator: Validator, factor: float) -> Trial:
            trial = Trial(self, candidate, validator, factor)
            trial.cover(self.grid.start(None if best is None else best.best, self.at_scale))
            return trial

        if not candidate.scalable:
            return attempt(validator, 1.0)
        quick = validator
        if self.at_scale and len(candidate.targets.values) >= _MANY_ROWS:
            quick = Refits(candidate, self.splits.first(), self._advance)

        def log_error(factor: float) -> float:
            nonlocal best
            trial = attempt(quick, factor)
            best = trial if best is None else winner([best, trial])
            return float(_rank(np.array(trial.error)))

        explore_factors(log_error)
        assert best is not None
        return best if quick is validator else attempt(validator, best.factor)


def winner(trials: Sequence[Trial]) -> Trial:
    """The first of those with the least error."""
    if len(trials) == 1:
        return trials[0]
    return trials[int(_rank(np.array([trial.error for trial in trials])).argmin())]
