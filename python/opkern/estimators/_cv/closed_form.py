"""Exact leave-group-out along a path of alphas, from one reduction of the kernel's matrix."""

from collections.abc import Iterator

import numpy as np

from opkern import _core
from opkern._validation import Array, Indices
from opkern.estimators._cv.candidates import Candidate, Model, observed_rows
from opkern.estimators._cv.errors import HeldOut, Path, batches, error_coefficients
from opkern.estimators._cv.openings import opened_by_groups
from opkern.estimators._noise import noise_of
from opkern.estimators._observations import Observations, Targets
from opkern.estimators._system import System

_LEAST_MULTIPLE, _LARGEST_MULTIPLE = 1e-150, 1e100  # the core takes neither 0 nor inf
# Where rounding hides an alpha, this multiple of the unit stands for the limit from above.
_RESOLVED_MULTIPLE = 3e-8


class ClosedForm:
    """One candidate's groups. ``path`` gives the errors for one scaling of its kernel.

    Attributes
    ----------
    cost, bytes, low_rank
        Those of ``_core.LeaveOut`` for one path, which are known before any work.
    """

    def __init__(self, candidate: Candidate, labels: Indices) -> None:
        self._candidate, self._labels = candidate, labels
        self._path_length = len(candidate.settings.grid.start(None, narrow=False))
        self._run = candidate.settings.run
        targets, rows = candidate.targets, observed_rows(candidate.targets)
        self._rows = rows[labels[rows].argsort(kind="stable")]  # as the core reads them
        self._in_order = not np.count_nonzero(self._rows != rows)
        self._starts = _starts(labels[self._rows])
        self._opened = opened_by_groups(targets, candidate.survey.intercept_basis, labels)
        coefficients = error_coefficients(targets, ~self._opened)
        self._unexplained = 0 * coefficients[0]  # NaN if nothing is tested
        if len(rows) < len(labels):
            # A reading along a zero direction is predicted as 0, whatever the fit.
            rest = np.delete(coefficients * np.nan_to_num(targets.values) ** 2, rows, axis=0)
            self._unexplained += rest.sum(axis=0)
        self._as_given = self._in_order and len(rows) == len(labels)
        self._coefficients = coefficients if self._as_given else coefficients[self._rows]
        first = self._prepare(candidate.survey, candidate.unit)
        self.cost, self.bytes, self.low_rank = first.cost, first.bytes, first.low_rank
        self._unused = {candidate.survey: first}  # given away, as it grows large with use

    def path(self, system: System, unit: Array, to_the_limit: bool) -> Path:
        """For alphas that are multiples of ``unit``. A singular one has an infinite error.

        With ``to_the_limit`` it gets that of a slightly larger alpha instead, as 0 needs.
        """
        core = self._unused.pop(system, None) or self._prepare(system, unit)
        coefficients, run = self._coefficients, self._run

        def outcomes(multiples: Array) -> Iterator[HeldOut]:
            multiples = np.minimum(np.maximum(multiples, _LEAST_MULTIPLE), _LARGEST_MULTIPLE)
            for batch in batches(multiples, coefficients.size, run):
                errors, residuals = core.residuals(batch, coefficients, run)
                if np.count_nonzero(np.isnan(errors)):
                    hidden = (batch < _RESOLVED_MULTIPLE) & np.isnan(residuals).any(axis=(1, 2))
                    if to_the_limit and hidden.any():
                        limit = core.residuals(np.array([_RESOLVED_MULTIPLE]), coefficients, run)
                        errors[hidden], residuals[hidden] = limit
                    errors[np.isnan(errors)] = np.inf
                yield HeldOut(errors + self._unexplained, residuals)

        return outcomes

    def predictions(self, residuals: Array, alpha: Array, full: Model) -> Array:
        """Every entry's held-out prediction, from the residuals at ``alpha`` and the full fit."""
        targets = self._candidate.targets
        by_row = residuals
        if not self._as_given:
            by_row = np.full(targets.values.shape, np.nan)
            by_row[self._rows] = residuals
        predictions: Array = np.subtract(targets.values, by_row, order="C")
        if np.count_nonzero(gaps := np.isnan(predictions) & ~self._opened):
            rows = np.flatnonzero(gaps.any(axis=1))
            filled = self._candidate.predict(full, rows)
            if full.system.core.n_outputs > 1 or targets.directions is not None:
                self._refill(filled, rows, full.system, targets, by_row, alpha)
            else:
                for p in np.flatnonzero(gaps.any(axis=0)):
                    own = slice(p, p + 1)
                    column = targets.columns(own)
                    self._refill(
                        filled[:, own], rows, full.system, column, by_row[:, own], alpha[own]
                    )
            predictions[gaps] = filled[gaps[rows]]
        predictions[self._opened] = np.nan
        return predictions

    def _prepare(self, system: System, unit: Array) -> _core.LeaveOut:
        if self._in_order:
            problem = system.problem(noise_of(unit, system.targets))
        else:
            problem = self._problem(system, self._rows, self._candidate.targets, unit)
        return _core.LeaveOut(problem, self._starts, self._path_length, self._run)

    def _refill(
        self,
        filled: Array,
        rows: Indices,
        system: System,
        targets: Targets,
        residuals: Array,
        alpha: Array,
    ) -> None:
        """Replace the full fit's values at gaps whose group took part in it. One system's worth."""
        labels, seen = self._labels, ~np.isnan(targets.values)
        training = self._rows[seen[self._rows].any(axis=1)]
        present = np.unique(labels[training])
        asked = np.flatnonzero(~seen[rows].all(axis=1) & np.isin(labels[rows], present))
        if not asked.size or not np.isfinite(residuals[training]).all():
            return
        asked = asked[np.argsort(labels[rows[asked]], kind="stable")]
        queries = rows[asked]
        vectors = _core.held_out_predictions(
            self._problem(system, training, targets, alpha),
            _starts(labels[training]),
            residuals[training],
            system.bound.points_for(self._candidate.rows(queries)),
            np.searchsorted(present, labels[queries]),
            self._run,
        )
        filled[asked] = self._candidate.read_along(vectors, queries)

    def _problem(
        self, system: System, rows: Indices, targets: Targets, alpha: Array
    ) -> _core.Problem:
        inputs, own = self._candidate.rows(rows), targets.take(rows)
        return system.problem_on(
            Observations(inputs, own, inputs, None, None), noise_of(alpha, own)
        )


def _starts(sorted_labels: Indices) -> Indices:
    """Where each run of equal labels begins, and then the end."""
    is_start = np.empty(len(sorted_labels) + 1, bool)
    is_start[0] = is_start[-1] = True
    is_start[1:-1] = sorted_labels[1:] != sorted_labels[:-1]
    return is_start.nonzero()[0]
