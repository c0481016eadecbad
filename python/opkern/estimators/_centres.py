"""Fits in the span of the kernel's sections at some centres (Nyström)."""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from opkern import _core
from opkern._validation import Array, Indices, Rows, as_integer, column_names, dense
from opkern.estimators._noise import noise_of
from opkern.estimators._observations import Observations
from opkern.estimators._solver import SolverOptions
from opkern.estimators._stream import Stream
from opkern.estimators._system import System
from opkern.kernels.base import Kernel

# "auto" values and the centres come from at most this many random rows, and entries of X.
_SURVEY_ROWS = 100_000
_SURVEY_ENTRIES = 2**22
_DRAWN_ROWS = 2**23  # more than any sample needs; the stream may have far more
_CANDIDATES_PER_CENTRE = 4
# The normal equations square the condition number, so an alpha under this share of the kernel's
# weighted trace is rounding error in them.
_LEAST_ALPHA = 1e-13
# The work of one kernel entry in a pass, in operations of a matrix product.
_ENTRY_WORK = 110


class CentredFit:
    """A kernel adapted to a stream, and its centres; ``solve`` fits it for any alpha.

    Attributes
    ----------
    survey
        The kernel on a random sample of the rows, from which "auto" values are set.
    centres
        The kernel on the centres, which predicts.
    """

    def __init__(
        self,
        kernel: Kernel,
        stream: Stream,
        centers: Any,
        fit_intercept: bool,
        seed: int,
        run: _core.Run,
    ) -> None:
        self._stream = stream
        self._order = np.random.default_rng(seed).choice(
            stream.size, min(stream.size, _DRAWN_ROWS), replace=False
        )
        first = stream.take(self._order[:1])
        self._most_rows = _SURVEY_ENTRIES // max(first.rows.size, 1)
        count = as_integer(centers, "centers") if isinstance(centers, Real) else 0
        candidates = max(_CANDIDATES_PER_CENTRE * count, 1000)
        surveyed = self._random_rows(max(min(_SURVEY_ROWS, self._most_rows), candidates))
        observations = stream.take(surveyed)
        self.survey = System.adapted(kernel, observations, fit_intercept)
        self._own_rows = np.empty(0, np.int64)  # of the stream, that are centres
        if count:
            _core.require_nystrom_memory(min(count, stream.size), run)
            pool = np.searchsorted(surveyed, np.sort(self._order[:candidates]))
            points = self.survey.bound.points.take(pool)
            chosen = np.sort(pool[_core.spread_centres(self.survey.core, points, count, seed, run)])
            rows, self._own_rows = observations.rows[chosen], surveyed[chosen]
        else:
            rows = _given_centres(kernel, centers, observations)
        at_centres = observations._replace(rows=rows, all_rows=rows)
        self.centres = System(self.survey.bound.kernel, at_centres, fit_intercept)

    def least_alpha(self, diagonal: Array) -> Array:
        """For each output, given the survey's diagonal. ``solve`` needs at least this much."""
        values, weights = self.survey.targets.values, self.survey.targets.weights
        weighted = (
            np.broadcast_to(diagonal, values.shape) if weights is None else diagonal * weights
        )
        least: Array = _LEAST_ALPHA * self._stream.size * weighted.mean(axis=0)
        return np.maximum(least, 1e-150)

    def solve(self, alpha: float | Array, options: SolverOptions, run: _core.Run) -> _core.Solution:
        """The coefficients at the centres, and the intercept."""
        sample, stands_for = self._preconditioning_sample()
        noise = noise_of(alpha, sample.targets) / stands_for[:, None]
        return _core.solve_nystrom(
            self.centres.problem_on(sample, noise),
            self.centres.bound.points,
            partial(self._stream.moments, self.centres, alpha, run=run),
            run,
            options.tol,
            options.max_iter,
        )

    def _random_rows(self, count: int) -> Indices:
        return np.union1d(self._order[:count], self._stream.essential_rows())

    def _preconditioning_sample(self) -> tuple[Observations, Array]:
        """Random rows, and those that may be the only ones near a centre or of an output."""
        certain = np.union1d(self._own_rows, self._stream.essential_rows())
        others = self._stream.size - len(certain)
        drawn = self._order[~np.isin(self._order, certain)][: self._sample_size()]
        rows = np.union1d(certain, drawn)
        stands_for = np.where(np.isin(rows, certain), 1.0, others / max(len(drawn), 1))
        return self._stream.take(rows), stands_for

    def _sample_size(self) -> int:
        """The size with the least work: s·m² for s rows, then passes of n·m entries.

        With s rows for each unknown, a pass divides the error by about √s.
        """
        n, m = self._stream.size, self.centres.bound.points.size
        targets = self.survey.targets
        unknowns = m * (targets.n_outputs if targets.directions is not None else 1)

        def work(size: int) -> float:
            passes = 3 if size >= n else 2 + 28 / math.log(size / unknowns)
            return size * unknowns + passes * n * _ENTRY_WORK

        sizes = [unknowns * ratio for ratio in (4, 6, 8, 12, 16, 32, 64, 256, 1024)]
        allowed = [size for size in (*sizes, n) if size <= max(self._most_rows, sizes[2])]
        return min((min(size, n) for size in allowed), key=work)


def _given_centres(kernel: Kernel, centers: Any, like: Observations) -> Rows:
    """A copy of the user's centres, in the layout of the training rows."""
    names = column_names(centers)
    if names is not None and like.input_names is not None and names != like.input_names:
        raise ValueError(
            f"centers has the columns {names}, but X has {like.input_names}; "
            "pass the same columns in the same order."
        )
    rows = kernel._read(centers, "centers")
    if rows.shape[1] != like.rows.shape[1]:
        raise ValueError(
            f"centers has {rows.shape[1]} column(s) but X has {like.rows.shape[1]}; "
            "pass a count, or points like the rows of X."
        )
    return (dense(rows) if isinstance(like.rows, np.ndarray) else sparse.csr_array(rows)).copy()
