"""A search on a sample, in closed form, which tells a costly search on all rows where to start."""

import numpy as np

from opkern._validation import Indices
from opkern.estimators._cv.candidates import Candidate, observed_rows
from opkern.estimators._cv.closed_form import ClosedForm
from opkern.estimators._cv.factors import EXPLAINS_LITTLE, explore_factors
from opkern.estimators._cv.trial import Trial
from opkern.estimators._stream import reach_of

_MOST_ROWS, _FEWEST_ROWS = 2000, 100
_LARGEST_SHARE = 1 / 3
_MOST_OPERATIONS = 4e10  # for one length scale
# Too small an alpha costs a sample little and more rows much, so the largest good one is advised.
_AS_GOOD = 0.01


class Pilot:
    """What suits a sample of one candidate's rows. Each trial is made when it is first needed."""

    def __init__(self, sample: Candidate, validator: ClosedForm) -> None:
        self._sample, self._validator = sample, validator
        self._found: dict[float, tuple[float, Indices]] = {}  # by factor: log error, positions

    @classmethod
    def of(cls, candidate: Candidate, labels: Indices) -> "Pilot | None":
        """None if no sample of a useful size is cheap. ``labels`` are the groups to leave out."""
        settings, observed = candidate.settings, observed_rows(candidate.targets)
        reach = reach_of(candidate.targets.take(observed))
        essential = observed[:1] if reach is None else observed[reach.argmax(axis=0)]
        order = np.random.default_rng(settings.options.seed).permutation(observed)
        size = min(_MOST_ROWS, int(_LARGEST_SHARE * len(order)))
        while size >= _FEWEST_ROWS:
            rows = np.union1d(order[:size], essential)
            sample = candidate.sample(rows)
            validator = ClosedForm(sample, np.unique(labels[rows], return_inverse=True)[1])
            if validator.cost <= _MOST_OPERATIONS and validator.bytes <= settings.run.max_memory:
                return cls(sample, validator)
            size = size * 2 // 3
        return None

    def best_factor(self) -> float:
        """Of the length scales; 1 if the sample looks like noise, as fine detail does."""
        explore_factors(lambda factor: self._try(factor)[0], 1.0)
        factor = min(self._found, key=lambda factor: self._found[factor][0])
        return factor if self._found[factor][0] < EXPLAINS_LITTLE else 1.0

    def best_positions(self, factor: float) -> Indices | None:
        """On the grid of alphas, for each column of y; None if the sample looks like noise."""
        error, positions = self._try(factor)
        return positions if error < EXPLAINS_LITTLE else None

    def _try(self, factor: float) -> tuple[float, Indices]:
        if factor not in self._found:
            trial = Trial(self._sample, self._validator, factor, narrow=False)
            trial.cover(self._sample.settings.grid.start(None, narrow=False))
            self._found[factor] = trial.log_error, trial.nearly_best(_AS_GOOD)
        return self._found[factor]
