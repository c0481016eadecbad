"""Maps of the inputs that know their derivatives, for ``Warped`` and ``Transformed``."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Indices, as_finite, as_positive, as_rows, dense
from opkern.kernels._jet import Jet

MapLike: TypeAlias = Callable[[Array], Any]


class Map(BaseEstimator):
    """A function from (n, d) to (n, D) with its first and second derivatives."""

    def __call__(self, X: ArrayLike) -> Array:
        """Map each row.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The points.

        Returns
        -------
        ndarray of shape (n, D)
        """
        return self._evaluate(dense(as_rows(X)), with_frames=False)[0]

    def jacobian(self, X: ArrayLike) -> Array:
        """Differentiate the map at each row.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The points.

        Returns
        -------
        ndarray of shape (n, D, d)
        """
        values, frames = self._evaluate(dense(as_rows(X)), with_frames=True)
        assert frames is not None
        return np.broadcast_to(frames, (len(values), *frames.shape[1:])).transpose(0, 2, 1).copy()

    def _evaluate(self, X: Array, *, with_frames: bool) -> tuple[Array, Array | None]:
        """The images, and if asked the transposed Jacobians: (n, d, D), or (1, d, D) if equal."""
        raise NotImplementedError

    def _frames_tangent(self, X: Array, tangent: Array) -> Array:
        """The derivative of the frames along ``tangent``, (n, d, D)."""
        raise NotImplementedError

    def _induced(self, permutations: Indices) -> Indices | None:
        """How permuting the input's columns permutes the image's, if that is all it does."""
        return None


class Affine(Map):
    """``x ↦ A x + b``.

    Parameters
    ----------
    A : array-like of shape (D, d) or float, optional
        A number multiplies every column. The identity by default.
    b : array-like of shape (D,) or float, optional
        Zero by default.
    """

    def __init__(self, A: ArrayLike | None = None, b: ArrayLike | None = None) -> None:
        self.A = A
        self.b = b

    def _evaluate(self, X: Array, *, with_frames: bool) -> tuple[Array, Array | None]:
        d = X.shape[1]
        A = as_finite(1.0 if self.A is None else self.A, "A")
        if A.ndim and (A.ndim != 2 or A.shape[1] != d or not A.size):
            raise ValueError(f"A must have shape (D, {d}) for {d} input column(s), got {A.shape}.")
        values = X @ A.T if A.ndim else X * A
        if self.b is not None:
            b = as_finite(self.b, "b")
            if b.shape not in ((), values.shape[1:]):
                raise ValueError(
                    f"b must have shape {values.shape[1:]}, as A x has, got {b.shape}."
                )
            values += b
        if not with_frames:
            return values, None
        return values, (A.T if A.ndim else A * np.eye(d))[None]

    def _frames_tangent(self, X: Array, tangent: Array) -> Array:
        return np.zeros((*X.shape, self(X[:1]).shape[1]))


class InverseDistances(Map):
    """The coordinates of N atoms, ``[x_1, y_1, z_1, x_2, …]``, to every ``1/‖r_a − r_b‖``.

    Pairs a < b come in the order of ``numpy.triu_indices``. The image does not change when the
    molecule is moved, rotated or mirrored.
    """

    def _evaluate(self, X: Array, *, with_frames: bool) -> tuple[Array, Array | None]:
        if X.shape[1] % 3 or X.shape[1] < 6:
            raise ValueError(
                "InverseDistances needs three columns for each of at least two atoms, got "
                f"{X.shape[1]} column(s); pass coordinates.reshape(n, -1)."
            )
        with running(work=0) as run:
            values, frames = _core.inverse_distances(X, with_frames, run)
        if not _core.all_finite(values):
            row, pair = np.argwhere(~np.isfinite(values))[0]
            a, b = np.transpose(np.triu_indices(X.shape[1] // 3, 1))[pair]
            raise ValueError(
                f"Atoms {a} and {b} coincide in row {row} of X, so their inverse distance is inf; "
                "remove that row."
            )
        return values, frames

    def _frames_tangent(self, X: Array, tangent: Array) -> Array:
        n, n_atoms = len(X), X.shape[1] // 3
        a, b = np.triu_indices(n_atoms, 1)
        atoms, moves = X.reshape(n, n_atoms, 3), tangent.reshape(n, n_atoms, 3)
        offset, move = atoms[:, a] - atoms[:, b], moves[:, a] - moves[:, b]
        squared = (offset**2).sum(axis=2, keepdims=True)
        # The gradient by atom a is −δ/‖δ‖³; along u it changes by (3δ(δ·u)/‖δ‖² − u)/‖δ‖³.
        along = (offset * move).sum(axis=2, keepdims=True)
        change = ((3 * offset * along / squared - move) / squared**1.5).transpose(1, 0, 2)
        frames = np.zeros((n, n_atoms, 3, len(a)))
        frames[:, a, :, np.arange(len(a))] = change
        frames[:, b, :, np.arange(len(a))] = -change
        return frames.reshape(n, 3 * n_atoms, len(a))

    def _induced(self, permutations: Indices) -> Indices | None:
        atoms = permutations[:, ::3] // 3
        if not np.array_equal(permutations, expand_blocks(atoms, 3)):
            return None
        a, b = np.triu_indices(atoms.shape[1], 1)
        pair = np.zeros((atoms.shape[1],) * 2, dtype=np.int64)
        pair[a, b] = pair[b, a] = np.arange(len(a))
        return pair[atoms[:, a], atoms[:, b]]


class LonLat(Map):
    """``[longitude, latitude]`` in degrees to a point in space, so that distances are chords.

    Parameters
    ----------
    radius : float, default=6371
        The sphere's radius, which sets the unit of length scales: kilometres on Earth by default.
    """

    def __init__(self, radius: float = 6371) -> None:
        self.radius = radius

    def _derivative(self, X: Array, by_longitude: int, by_latitude: int) -> Array:
        """A partial derivative of the image, of these orders, per degree."""
        angles = np.radians(X)
        cos, sin = np.cos(angles), np.sin(angles)
        for column in (0,) * by_longitude + (1,) * by_latitude:
            cos[:, column], sin[:, column] = -np.radians(sin[:, column]), np.radians(cos[:, column])
        point: Array = np.column_stack([cos[:, 1] * cos[:, 0], cos[:, 1] * sin[:, 0], sin[:, 1]])
        if by_longitude:
            point[:, 2] = 0
        return as_positive(self.radius, "radius") * point

    def _evaluate(self, X: Array, *, with_frames: bool) -> tuple[Array, Array | None]:
        if X.shape[1] != 2:
            raise ValueError(
                f"LonLat needs the two columns [longitude, latitude], got {X.shape[1]}; "
                "choose them with .on(...)."
            )
        if (latitude := X[np.abs(X[:, 1]).argmax(), 1]) > 90 or latitude < -90:
            raise ValueError(
                f"LonLat got the latitude {latitude:g}, outside -90 to 90 degrees; "
                "order the columns as [longitude, latitude]."
            )
        if not with_frames:
            return self._derivative(X, 0, 0), None
        frames = np.stack([self._derivative(X, 1, 0), self._derivative(X, 0, 1)], axis=1)
        return self._derivative(X, 0, 0), frames

    def _frames_tangent(self, X: Array, tangent: Array) -> Array:
        east, north = tangent[:, :1], tangent[:, 1:]
        mixed = self._derivative(X, 1, 1)
        by_longitude = east * self._derivative(X, 2, 0) + north * mixed
        return np.stack([by_longitude, east * mixed + north * self._derivative(X, 0, 2)], axis=1)


def expand_blocks(permutations: Indices, block: int) -> Indices:
    """Permutations of blocks as permutations of the columns in them."""
    columns: Indices = permutations[:, :, None] * block + np.arange(block)
    return columns.reshape(len(permutations), -1)


def push_forward(function: MapLike, jet: Jet, name: str) -> Jet:
    """The jet's image under a map, by the chain rule. ``name`` is the map's, for errors."""
    X = dense(jet.values)
    if not isinstance(function, Map):
        return Jet(_call(function, jet, name))
    values, jacobian = function._evaluate(X, with_frames=bool(jet.field) or jet.tangent is not None)
    if jacobian is None:
        return Jet(values)
    tangent = None if jet.tangent is None else (jet.tangent[:, None] @ jacobian)[:, 0]
    if not jet.field:
        return Jet(values, tangent)

    def through_frames(derivatives: Array) -> Array:
        return derivatives if jet.frames is None else jet.frames @ derivatives

    frames_tangent = None
    if jet.tangent is not None:
        frames_tangent = through_frames(function._frames_tangent(X, jet.tangent))
        if jet.frames_tangent is not None:
            frames_tangent += jet.frames_tangent @ jacobian
    return Jet(values, tangent, jet.field, through_frames(jacobian), frames_tangent)


def _call(function: MapLike, jet: Jet, name: str) -> Array:
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"{name} must be a function or a map such as Affine(), got {function!r}.")
    fix = "use Affine, InverseDistances or LonLat"
    if jet.field:
        raise ValueError(
            f"A derivative kernel needs the Jacobian of {name}, which {function!r} lacks; {fix}."
        )
    jet.refuse_tangent(f"{name} is a function whose derivative is unknown", fix)
    # The function gets a copy and its result is copied, since it may write to either.
    images = as_finite(function(dense(jet.values).copy()), f"the result of {name}")
    if images.ndim != 2 or len(images) != jet.size or not images.size:
        raise ValueError(
            f"{name} must return one row for each point, shape ({jet.size}, D), got {images.shape}."
        )
    return images.copy()
