"""The search over alphas, over a common factor of the length scales, and over candidates."""

import enum
from collections.abc import Sequence

import numpy as np

from opkern._runtime import running
from opkern._validation import Indices
from opkern.estimators._cv.candidates import Candidate
from opkern.estimators._cv.closed_form import ClosedForm
from opkern.estimators._cv.factors import explore_factors
from opkern.estimators._cv.grid import AutomaticGrid
from opkern.estimators._cv.pilot import Pilot
from opkern.estimators._cv.refits import Refits
from opkern.estimators._cv.splits import Splits
from opkern.estimators._cv.trial import Trial, Validator, winner

# The dense limit: one reduction for about 11,000 observations. Past it, iterative fits are cheaper.
_MOST_OPERATIONS = 5e12
_FEW_SPLITS = 20  # that may each be fitted
_MANY_ROWS = 10_000  # of which one fold is enough to tell length scales apart
_LARGE_GROUP = 100  # rows, whose block costs more than a fit in feature space


class _Refit(enum.Enum):
    """Why a candidate's splits are fitted one by one."""

    BY_CHOICE = enum.auto()  # they are no partition, or that is quicker
    AT_SCALE = enum.auto()  # it is past the dense limit, or has centres


class Search:
    """Decides how to validate, and finds each candidate's best trial.

    Attributes
    ----------
    splits
        Those that are used: folds in place of automatic splits that are past the dense limit.
    """

    def __init__(self, candidates: Sequence[Candidate], splits: Splits, call: running) -> None:
        self.splits, self._labels = splits, splits.labels
        self._candidates, self._call = candidates, call
        self._stage = ""
        self._exact = [self._closed_form(candidate) for candidate in candidates]
        self._at_scale = _Refit.AT_SCALE in self._exact
        if self._at_scale and splits.method != "folds":
            self.splits = splits.merged(candidates[0].settings.options.seed)

    def run(self) -> list[Trial]:
        """The best trial of each candidate, all on the same grid."""
        trials = []
        for candidate, exact in zip(self._candidates, self._exact, strict=True):
            validator: Validator
            if isinstance(exact, ClosedForm) and not self._at_scale:
                validator = exact
            else:
                validator = Refits(candidate, self.splits, self._advance)
            trials.append(self._best_scale(candidate, validator))
        while len(ends := {(t.positions[0], t.positions[-1]) for t in trials}) > 1:
            shared = np.arange(min(low for low, _ in ends), max(high for _, high in ends) + 1)
            for trial in trials:
                if len(trial.positions) < len(shared):
                    self._cover(trial, shared)
        return trials

    def _cover(self, trial: Trial, positions: Indices) -> None:
        """``trial.cover``, under its name on the progress bar."""
        self._stage = "validating"
        if len(self._candidates) > 1:
            number = self._candidates.index(trial.candidate) + 1
            self._stage += f" kernel {number} of {len(self._candidates)}"
        if trial.candidate.scalable:
            self._stage += f" at {trial.factor:.2g} × the length scale"
        self._advance(0, 1)
        trial.cover(positions)

    def _advance(self, start: float, end: float) -> None:
        self._call.begin_part(self._stage, start, end)

    def _closed_form(self, candidate: Candidate) -> ClosedForm | _Refit:
        labels, count = self.splits.labels, self.splits.size
        if candidate.settings.centers is not None:
            return _Refit.AT_SCALE
        if labels is None:
            return _Refit.BY_CHOICE
        exact = ClosedForm(candidate, labels)
        if self.splits.method == "folds" and count > _FEW_SPLITS:
            return exact  # the user's own splits are too many to fit, whatever this costs
        if exact.low_rank and count <= _FEW_SPLITS and len(labels) > _LARGE_GROUP * count:
            return _Refit.BY_CHOICE
        fits = exact.bytes <= candidate.settings.run.max_memory
        return exact if fits and exact.cost <= _MOST_OPERATIONS else _Refit.AT_SCALE

    def _pilot(self, candidate: Candidate) -> Pilot | None:
        """An exact fit to a sample says little of a fit on centres, and may cost more."""
        _, centers, grid, *_ = candidate.settings
        has_choice = candidate.scalable or isinstance(grid, AutomaticGrid)
        if not (self._at_scale and has_choice) or centers is not None or self._labels is None:
            return None
        self._call.begin_part("validating on a sample", 0, 1)
        return Pilot.of(candidate, self._labels)

    def _best_scale(self, candidate: Candidate, validator: Validator) -> Trial:
        pilot = self._pilot(candidate)
        best: Trial | None = None

        def expected(factor: float) -> Indices | None:
            """The best positions so far, moved as the sample's move between the two factors."""
            advised = pilot.best_positions(factor) if pilot else None
            if best is None:
                return advised
            before = pilot.best_positions(best.factor) if pilot else None
            return best.best if advised is None or before is None else best.best + advised - before

        def attempt(validator: Validator, factor: float) -> Trial:
            trial = Trial(candidate, validator, factor, narrow=self._at_scale)
            self._cover(trial, candidate.settings.grid.start(expected(factor), self._at_scale))
            return trial

        if not candidate.scalable:
            return attempt(validator, 1.0)
        quick = validator
        if self._at_scale and len(candidate.targets.values) >= _MANY_ROWS:
            quick = Refits(candidate, self.splits.first(), self._advance)

        def log_error(factor: float) -> float:
            nonlocal best
            trial = attempt(quick, factor)
            best = trial if best is None else winner([best, trial])
            return trial.log_error

        explore_factors(log_error, pilot.best_factor() if pilot else 1.0)
        assert best is not None
        return best if quick is validator else attempt(validator, best.factor)
