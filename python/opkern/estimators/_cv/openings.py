"""Which held-out values have no prediction, because the rows left do not fix their intercept."""

import numpy as np
from numpy.typing import NDArray

from opkern._validation import Array, Indices
from opkern.estimators._observations import Targets

_NEGLIGIBLE = 1e-10  # as a share of what all rows say about one direction of the intercept


def opened_by_split(
    targets: Targets, basis: Array, train: Indices, test: Indices
) -> NDArray[np.bool_]:
    """A mask shaped as the test rows' values. ``basis`` spans the intercepts."""
    if _any_row_suffices(targets, basis):
        return np.zeros((len(test), targets.values.shape[1]), bool)
    return _InterceptRows(targets, basis).in_split(train, test)


def opened_by_groups(targets: Targets, basis: Array, labels: Indices) -> NDArray[np.bool_]:
    """A mask shaped as all values, when each group of rows is left out in turn."""
    if _any_row_suffices(targets, basis) and np.count_nonzero(labels):
        return np.zeros(targets.values.shape, bool)
    return _InterceptRows(targets, basis).in_groups(labels)


def _any_row_suffices(targets: Targets, basis: Array) -> bool:
    return not basis.size or (targets.weights is None and targets.directions is None)


class _InterceptRows:
    """The rows of U, in coordinates where all observations together have ``UᵀU = I``.

    What is open even then is 0 in every fit, and has no coordinate.
    """

    def __init__(self, targets: Targets, basis: Array) -> None:
        self._seen = ~np.isnan(targets.values)
        self._by_row = targets.directions is not None
        if len(basis) < targets.n_outputs:  # a scalar kernel's intercept serves each output
            basis = np.eye(targets.n_outputs, targets.n_outputs * basis.shape[1])
        # One row for each reading, or else one for each output.
        self._U = basis if targets.directions is None else targets.directions @ basis
        self._whiten()

    def in_split(self, train: Indices, test: Indices) -> NDArray[np.bool_]:
        shares, directions = np.linalg.eigh(self._normal(train))
        U = self._U[test] if self._by_row else self._U
        unknown = np.square(U @ directions[:, shares < _NEGLIGIBLE]).sum(axis=1)
        is_open = unknown > _NEGLIGIBLE * np.square(U).sum(axis=1)
        return is_open[:, None] if self._by_row else np.tile(is_open, (len(test), 1))

    def in_groups(self, labels: Indices) -> NDArray[np.bool_]:
        # Only a group whose leverages add up to 1 can hold all that is known about a direction.
        if self._by_row:
            leverage = self._seen * np.square(self._U).sum(axis=1, keepdims=True)
        else:
            leverage = self._seen / np.maximum(self._seen.sum(axis=0), 1) * self._U.any(axis=1)
        totals = np.zeros((labels.max() + 1, leverage.shape[1]))
        np.add.at(totals, labels, leverage)
        mask = np.zeros(self._seen.shape, bool)
        for label in np.flatnonzero((totals > 1 - 1e-6).any(axis=1)):
            train, test = np.flatnonzero(labels != label), np.flatnonzero(labels == label)
            mask[test] = self.in_split(train, test)
        return mask

    def _normal(self, rows: Indices | slice) -> Array:
        seen = self._seen[rows]
        U = self._U[rows][seen[:, 0]] if self._by_row else self._U[seen.any(axis=0)]
        normal: Array = U.T @ U
        return normal

    def _whiten(self) -> None:
        normal = self._normal(slice(None))
        scale = np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1.0))
        values, vectors = np.linalg.eigh(normal / np.outer(scale, scale))
        kept = values > 1e-12
        self._U = self._U / scale @ (vectors[:, kept] / np.sqrt(values[kept]))
