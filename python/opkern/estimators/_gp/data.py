"""The observations of a Gaussian process, with their known errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from opkern._validation import Array, Indices, Rows, as_floats, as_non_negative, dense
from opkern.estimators._merging import Merged
from opkern.estimators._noise import noise_of
from opkern.estimators._observations import Observations, Targets
from opkern.estimators._system import System
from opkern.kernels.base import Kernel
from opkern.kernels.separable import Separable


class Data(NamedTuple):
    """Observations that share no memory with the user's."""

    observations: Observations
    known: Array | None  # y_std², shaped as the targets' values

    @classmethod
    def read(
        cls, kernel: Kernel, X: Any, y: Any, sample_weight: Any, directions: Any, y_std: Any
    ) -> "Data":
        """Validate the arguments of ``fit``."""
        observations = Observations.read(kernel, X, y, sample_weight, directions)
        targets = observations.targets.take(np.arange(observations.rows.shape[0]))
        observations = observations._replace(targets=targets)
        if y_std is None:
            return cls(observations, None)
        observed = observations.on_all_rows(targets.values, np.nan)
        known = as_variances(y_std, observed.shape, ~np.isnan(observed))
        return cls(observations, known if observations.kept is None else known[observations.kept])

    @property
    def rows(self) -> Rows:
        return self.observations.rows

    @property
    def targets(self) -> Targets:
        return self.observations.targets

    @property
    def size(self) -> int:
        """The number of observed values."""
        return int(np.count_nonzero(~np.isnan(self.targets.values)))

    def noise(self, level: float | Array) -> Array:
        """``y_std² + level / weight``, which is infinite where nothing was observed."""
        noise = noise_of(level, self.targets)
        return noise if self.known is None else noise + self.known

    def take(self, indices: Indices) -> "Data":
        """Some of the observed rows."""
        rows, targets = self.rows[indices], self.targets.take(indices)
        observations = self.observations._replace(
            rows=rows, targets=targets, all_rows=rows, kept=None
        )
        return Data(observations, None if self.known is None else self.known[indices])

    def without(self, entries: NDArray[np.bool_]) -> "Data":
        """The data less some entries of the values, and less the rows that this leaves empty."""
        targets = self.targets
        seen = ~(np.isnan(targets.values) | entries)
        kept = np.flatnonzero(seen.any(axis=1))
        if entries[kept].any():
            weights = np.where(seen, 1.0 if targets.weights is None else targets.weights, 0.0)
            values = np.where(seen, targets.values, np.nan)
            targets = targets._replace(values=values, weights=weights)
        return Data(self.observations._replace(targets=targets), self.known).take(kept)

    def merged(self, level: Array) -> tuple["Data", Merged | None]:
        """Repeated observations as their means, if two without noise make the matrix singular.

        The means have the right noise for this ``level`` alone.
        """
        if level.all() or (merged := Merged.of(self.observations, self.noise(level))) is None:
            return self, None
        known = 0.0 if self.known is None else self.known
        n_noiseless = np.zeros(merged.noise.shape)
        np.add.at(n_noiseless, merged.groups, (level + known == 0) & ~np.isnan(self.targets.values))
        if n_noiseless.max() < 2:
            return self, None
        weights = np.zeros(merged.noise.shape)
        given = self.targets.weights
        np.add.at(weights, merged.groups, 1.0 if given is None else given)
        targets = merged.observations.targets._replace(weights=weights)
        data = Data(merged.observations._replace(targets=targets), None)
        if self.known is None:
            return data, merged
        rest = np.subtract(
            merged.noise, data.noise(level), out=np.zeros_like(weights), where=weights > 0
        )
        return data._replace(known=rest.clip(min=0)), merged

    def followed_by(self, later: "Data") -> "Data":
        """These observations, and then others with the same columns."""
        pair, first = (self, later), self.observations
        targets = Targets.stacked([self.targets, later.targets])
        all_rows = stack_rows(first.all_rows, later.observations.all_rows)
        is_kept = np.concatenate(
            [data.observations.on_all_rows(np.ones(data.rows.shape[0]), 0.0) for data in pair]
        )
        kept = None if is_kept.all() else np.flatnonzero(is_kept)
        rows = all_rows if kept is None else all_rows[kept]
        observations = first._replace(rows=rows, targets=targets, all_rows=all_rows, kept=kept)
        if self.known is None and later.known is None:
            return Data(observations, None)
        known = [np.zeros_like(d.targets.values) if d.known is None else d.known for d in pair]
        return Data(observations, np.vstack(known))


def joint_system(system: System) -> System:
    """The system with a scalar kernel written as ``k·I``, so that it has every output."""
    T = system.targets.n_outputs
    if system.bound.n_outputs == T:
        return system
    kernel = Separable(system.bound.kernel, np.eye(T))
    return System(kernel, system.observations, system.intercept_basis.size > 0)


def rough_intercept(targets: Targets, basis: Array) -> Array:
    """The least-squares b, (T,)."""
    values, directions = targets.values, targets.directions
    if directions is None:
        seen = ~np.isnan(values)
        means = np.where(seen, values, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        design, values = basis * seen.any(axis=0).reshape(-1, 1), means
    else:
        design, values = directions @ basis, values[:, 0]
    intercept: Array = basis @ np.linalg.lstsq(design, values)[0]
    return intercept


def check_layout(fitted: Targets, added: Targets) -> None:
    """Refuse observations that are of other outputs, or read in another way."""
    if _layout(added) != _layout(fitted):
        raise ValueError(
            f"The model was fitted on {_layout(fitted)}, but update got {_layout(added)}; "
            "pass the new observations in the same form."
        )


def as_variances(y_std: Any, shape: tuple[int, ...], used: Any = True) -> Array:
    """The squares of standard deviations that are one number, one per row, or have two axes."""
    given = as_floats(y_std, "y_std")
    try:
        spread = np.broadcast_to(given[:, None] if given.ndim == 1 else given, shape)
    except ValueError:
        raise ValueError(
            f"y_std has shape {given.shape}; pass one number, one for each of the {shape[0]} "
            f"row(s), or an array with two axes that broadcasts to {shape}."
        ) from None
    return as_non_negative(np.where(used, spread, 0.0), "y_std") ** 2


def _layout(targets: Targets) -> str:
    kind = "output(s)" if targets.directions is None else "column(s) of directions"
    return f"{targets.n_outputs} {kind}"


def stack_rows(first: Rows, second: Rows) -> Rows:
    """Both, in the layout of the first."""
    if isinstance(first, np.ndarray):
        return np.vstack([first, dense(second)])
    return sparse.vstack([first, sparse.csr_array(second)], format="csr")
