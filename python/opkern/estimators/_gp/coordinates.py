"""Unconstrained coordinates θ for each kind of parameter.

A change of the data's units only shifts them, so the search takes the same path in any units.
"""

from typing import Protocol

import numpy as np
from scipy import linalg

from opkern._validation import Array, Indices

_LEAST_EIGENVALUE = 0.01  # of a starting correlation matrix: a singular one is a saddle point


class Coordinates(Protocol):
    """A smooth map from θ to a parameter's entries, flattened."""

    reach: Array  # how far each coordinate may go from where the data put it

    def encode(self, value: Array) -> Array:
        """The θ of a value, or of one near it."""

    def decode(self, theta: Array) -> Array:
        """The value."""

    def pull(self, theta: Array, gradient: Array) -> Array:
        """The gradient by θ, from that by the value."""


class Logarithms:
    """Positive numbers. Entries with equal ``ties`` stay equal, and 0 and inf stay as they are."""

    def __init__(self, value: Array, reach: float, ties: Indices | None = None) -> None:
        self._value = value.flatten()
        self._free = np.flatnonzero((self._value > 0) & (self._value < np.inf))
        self._first, self._group = self._free, np.arange(len(self._free))
        if ties is not None:
            _, first, self._group = np.unique(ties[self._free], True, True)
            self._first = self._free[first]
        self._is_plain = ties is None and len(self._free) == value.size
        self.reach = np.full(len(self._first), reach)

    def encode(self, value: Array) -> Array:
        return np.log(value.ravel()[self._first])

    def decode(self, theta: Array) -> Array:
        if self._is_plain:
            return np.exp(theta)
        value = self._value.copy()
        value[self._free] = np.exp(theta)[self._group]
        return value

    def pull(self, theta: Array, gradient: Array) -> Array:
        if self._is_plain:
            return np.exp(theta) * gradient
        slopes: Array = np.exp(theta) * np.bincount(self._group, gradient[self._free], len(theta))
        return slopes


class Correlation:
    """``rho = sin²θ``, so that 0 and 1 are ordinary points, which a search reaches quickly."""

    reach = np.array([np.inf])

    def encode(self, value: Array) -> Array:
        inside: Array = value.ravel().clip(_LEAST_EIGENVALUE, 1 - _LEAST_EIGENVALUE)
        return np.arcsin(np.sqrt(inside))

    def decode(self, theta: Array) -> Array:
        return np.sin(theta) ** 2

    def pull(self, theta: Array, gradient: Array) -> Array:
        return gradient * np.sin(2 * theta)


class Covariance:
    """``B = D F Fᵀ D``, with log variances for D and with F's rows scaled to unit length.

    F is lower triangular, or ``[W, diag(√κ)]`` with ``rank`` columns in W, or, for a rank of 0,
    the identity. Its entries take any sign, so a singular B is an ordinary point too.
    """

    def __init__(self, size: int, rank: int | None, reach: float) -> None:
        self._size = size
        self._rank = 0 if size == 1 else None if rank is None or rank >= size else rank
        if self._rank is None:
            self._free = np.tri(size, dtype=bool)
        else:
            diagonal = np.eye(size, dtype=bool) & (self._rank > 0)
            self._free = np.hstack([np.ones((size, self._rank), dtype=bool), diagonal])
        self.reach = np.repeat([reach, np.inf], [size, int(self._free.sum())])

    def encode(self, value: Array) -> Array:
        deviations, correlations = _standardised(value.reshape(self._size, -1))
        if self._rank is None:
            factor = np.linalg.cholesky(correlations)
        else:
            W, rest = _low_rank_factor(correlations, self._rank)
            factor = np.hstack([W, np.diag(rest)])
        return np.concatenate([2 * np.log(deviations), factor[self._free]])

    def decode(self, theta: Array) -> Array:
        root = self._root(theta)[0]
        return (root @ root.T).ravel()

    def pull(self, theta: Array, gradient: Array) -> Array:
        root, stretch = self._root(theta)
        by_entry = gradient.reshape(self._size, -1)
        by_root = (by_entry + by_entry.T) @ root
        along = (by_root * root).sum(axis=1)
        by_factor = stretch * (by_root - root * (along * np.exp(-theta[: self._size]))[:, None])
        return np.concatenate([along / 2, by_factor[self._free]])

    def _root(self, theta: Array) -> tuple[Array, Array]:
        """``D F``, and what each row of θ's factor was multiplied by."""
        factor = np.eye(*self._free.shape) if self._rank == 0 else np.zeros(self._free.shape)
        factor[self._free] = theta[self._size :]
        stretch = np.sqrt(np.exp(theta[: self._size]) / (factor**2).sum(axis=1))[:, None]
        return stretch * factor, stretch


class RelativeCovariance:
    """``B = eˢ·(A F Fᵀ Aᵀ + diag(a·φ)²)``, where A holds the scaled principal axes of a start.

    F is lower triangular with ``rank`` columns. If that is fewer than all, φ is free too, and a is
    what those columns leave of the start. Outputs that move together pin B's weak directions far
    more tightly than its strong ones; measured against a start of the right shape, all are alike.
    """

    def __init__(self, start: Array, rank: int | None, reach: float) -> None:
        size, (deviations, correlations) = len(start), _standardised(start)
        values, vectors = np.linalg.eigh(correlations)
        vectors, roots = vectors[:, ::-1], np.sqrt(values[::-1])
        self._axes = deviations[:, None] * vectors * roots
        self._inverse = (vectors / roots).T / deviations
        self._rank = min(rank or size, size)
        self._free = np.tri(size, self._rank, dtype=bool)
        self._rest = np.zeros(0)
        if self._rank < size:
            self._rest = deviations * _low_rank_factor(correlations, self._rank)[1]
        self._end = 1 + np.count_nonzero(self._free)  # of F in θ
        self.reach = np.append(reach, np.full(self._end - 1 + len(self._rest), np.inf))

    def encode(self, value: Array) -> Array:
        deviations, correlations = _standardised(value.reshape(self._axes.shape))
        if self._rest.size:
            root, rest = _low_rank_factor(correlations, self._rank)
            rest = deviations * rest / self._rest
        else:
            root, rest = linalg.cholesky(correlations, lower=True), self._rest
        factor = linalg.qr((self._inverse @ (deviations[:, None] * root)).T, mode="r")[0].T
        factor *= np.where(factor.diagonal() < 0, -1, 1)
        scale = np.mean(factor.diagonal() ** 2)
        return np.append(np.log(scale), np.append(factor[self._free], rest) / np.sqrt(scale))

    def decode(self, theta: Array) -> Array:
        root, rest = self._roots(theta)
        value = (root @ root.T).ravel()
        value[:: len(root) + 1][: len(rest)] += rest**2
        return value

    def pull(self, theta: Array, gradient: Array) -> Array:
        (root, rest), by_entry = self._roots(theta), gradient.reshape(self._axes.shape)
        by_root, by_rest = (
            (by_entry + by_entry.T) @ root,
            2 * by_entry.diagonal()[: len(rest)] * rest,
        )
        by_scale = (np.vdot(by_root, root) + by_rest @ rest) / 2
        by_others = np.append((self._axes.T @ by_root)[self._free], by_rest * self._rest)
        return np.append(by_scale, np.exp(theta[0] / 2) * by_others)

    def _roots(self, theta: Array) -> tuple[Array, Array]:
        """``A F`` and ``a·φ``, each times the root of eˢ."""
        factor, scaled = np.zeros(self._free.shape), np.exp(theta[0] / 2) * theta
        factor[self._free] = scaled[1 : self._end]
        return self._axes @ factor, self._rest * scaled[self._end :]


def _standardised(B: Array) -> tuple[Array, Array]:
    """Positive standard deviations, and correlations that are safely definite."""
    deviations = np.sqrt(np.where(B.diagonal() > 0, B.diagonal(), 1e-6 * B.max() or 1.0))
    correlations = B / np.outer(deviations, deviations)
    np.fill_diagonal(correlations, 1)
    correlations += _LEAST_EIGENVALUE * (np.eye(len(B)) - correlations)
    return deviations, correlations


def _low_rank_factor(correlations: Array, rank: int) -> tuple[Array, Array]:
    """Leading principal components, each pointing one fixed way, and the deviations they leave."""
    size = len(correlations)
    values, vectors = np.linalg.eigh(correlations)
    # Uncorrelated outputs have coordinate axes as components, where no correlation has a slope.
    tilt = 0.05 * np.cos(np.outer(np.arange(size) + 0.5, np.arange(rank)) * np.pi / size)
    leading = vectors[:, ::-1][:, :rank]
    W = leading * np.where((leading * tilt).sum(axis=0) < 0, -1, 1)
    W = W * np.sqrt(values[::-1][:rank] - values[: size - rank].mean()) + tilt
    rest = (1 - (W**2).sum(axis=1)).clip(min=_LEAST_EIGENVALUE)
    return W, np.sqrt(rest)
