"""A Gaussian process that sees its data through some centres. It keeps sums, not the rows."""

import copy
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from opkern import _core
from opkern._validation import Array, Indices, Rows
from opkern.estimators._gp.data import Data, as_variances, joint_system, rough_intercept
from opkern.estimators._gp.query import Conditioned, Query
from opkern.estimators._observations import informative_rows
from opkern.estimators._solver import SolverOptions
from opkern.estimators._stream import LocalStream
from opkern.estimators._system import System
from opkern.kernels.base import Kernel

# The parameters come from at most this many random rows, and entries of X.
_SAMPLE_ROWS, _SAMPLE_ENTRIES = 100_000, 2**22


class DataStream:
    """The arguments of ``fit``, read a chunk at a time."""

    def __init__(
        self, kernel: Kernel, X: Any, y: Any, sample_weight: Any, directions: Any, y_std: Any
    ) -> None:
        self.stream = LocalStream(kernel, X, y, sample_weight, directions)
        self._known = None
        if y_std is not None:
            targets = self.stream.all_targets
            known = as_variances(y_std, targets.values.shape, ~np.isnan(targets.values))
            self._known = known if (kept := informative_rows(targets)) is None else known[kept]

    def sample(self, seed: int) -> Data:
        """Random rows, which observe every output that any row does."""
        size, width = self.stream.size, max(self.stream.take(slice(1)).rows.size, 1)
        count = min(size, _SAMPLE_ROWS, max(_SAMPLE_ENTRIES // width, 1000))
        drawn = np.random.default_rng(seed).choice(size, count, replace=False)
        return self._take(np.union1d(drawn, self.stream.essential_rows()))

    def chunks(self) -> Iterator[Data]:
        """Every row, in order."""
        for start in range(0, self.stream.size, self.stream.step):
            yield self._take(slice(start, start + self.stream.step))

    def _take(self, indices: Indices | slice) -> Data:
        return Data(
            self.stream.take(indices), None if self._known is None else self._known[indices]
        )


class CentredUncertainty:
    """The counterpart of ``Uncertainty``. ``system`` is the kernel on the centres."""

    method = "centers"

    def __init__(self, system: System, level: Array, options: SolverOptions) -> None:
        self.system, self.level, self.options = system, level, options
        # Taken off y before it is squared, so that a large mean costs no digits.
        self.offset = rough_intercept(system.targets, joint_system(system).intercept_basis)
        self._moments: Array | None = None
        self._log_noise = 0.0  # Σ log(2π·noise)
        self._solved: tuple[_core.InducingFeatures, Conditioned] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_solved": None}

    def with_chunks(
        self, chunks: Iterable[Data], run: _core.Run
    ) -> tuple["CentredUncertainty", tuple[_core.Solution, float]]:
        """The process given these data too, with its mean less ``offset``, and its likelihood."""
        joint, features = joint_system(self.system), self._features(run)
        later = copy.copy(self)
        size = features.moments_size
        moments = np.zeros((size, size)) if self._moments is None else self._moments.copy()
        later._moments = moments
        for chunk in chunks:
            targets, noise = chunk.targets, chunk.noise(self.level)
            directions = targets.directions
            offset = self.offset if directions is None else (directions @ self.offset)[:, None]
            centred = chunk.observations._replace(
                targets=targets._replace(values=targets.values - offset)
            )
            features.add_moments(joint.problem_on(centred, noise), moments, run)
            later._log_noise += np.log(2 * math.pi * noise[np.isfinite(noise)]).sum()
        posterior = _core.InducingPosterior(features, moments, run)
        later._solved = features, Conditioned(posterior, joint.bound)
        likelihood = posterior.partial_log_likelihood - later._log_noise / 2
        return later, (posterior.solution, likelihood)

    def pointwise(self, query: Query, rows: Rows, run: _core.Run) -> Array:
        """See ``Conditioned.pointwise``."""
        return self.conditioned(rows.shape[0], run).pointwise(query, rows, run)

    def conditioned(self, n_points: int, run: _core.Run) -> Conditioned:
        """The posterior, which is the same for any number of queries."""
        solved = self._solved = self._solved or self.with_chunks((), run)[0]._solved
        assert solved is not None
        return solved[1]

    def _features(self, run: _core.Run) -> _core.InducingFeatures:
        if self._solved is not None:
            return self._solved[0]
        joint = joint_system(self.system)
        return _core.InducingFeatures(joint.core, joint.bound.points, joint.intercept_basis, run)
