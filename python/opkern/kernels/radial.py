"""Scalar kernels of the scaled distance ``r = ‖(x − t) / length_scale‖``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opkern import _core
from opkern._validation import Array, Indices, as_number, as_positive, as_scales, is_auto
from opkern.kernels._idle import idle_complaint
from opkern.kernels._jet import Jet
from opkern.kernels._sample import Sample
from opkern.kernels._twin import Twin
from opkern.kernels.base import Kernel


class DistanceKernel(Kernel):
    """A kernel whose ``length_scale`` is one number, one per column, or "auto"."""

    length_scale: ArrayLike

    def _scales(self, n_columns: int) -> Array:
        if is_auto(self.length_scale):
            raise ValueError(
                f'{type(self).__name__} still has length_scale="auto"; '
                "call kernel.adapt(X) to set it from the data, or pass a number."
            )
        return as_scales(self.length_scale, "length_scale", n_columns, allow_infinite=True)

    def _automatic(self, sample: Sample) -> dict[str, Any]:
        return {"length_scale": sample.length_scale()} if is_auto(self.length_scale) else {}

    def _coordinates(self, sample: Sample) -> Iterator[Array]:
        rows, _ = sample.load()
        if isinstance(rows, np.ndarray):
            yield (rows - rows[0]) / self._scales(rows.shape[1])

    def _is_invariant(self, permutations: Indices) -> bool:
        # Automatic scales of columns that a group exchanges are equal only up to rounding.
        scales = self._scales(permutations.shape[1])
        return scales.size == 1 or np.allclose(scales[permutations], scales, rtol=1e-13, atol=0)


class Radial(DistanceKernel):
    """A profile applied to r. These are the bases that derivative kernels accept."""

    def __init__(self, length_scale: ArrayLike = "auto") -> None:
        self.length_scale = length_scale

    def _profile(self) -> _core.Profile:
        raise NotImplementedError

    def _smoothness(self) -> float:
        """Matérn's nu: the kernel has continuous derivatives of every order under 2·nu."""
        return np.inf

    def _draw_precisions(
        self, rng: np.random.Generator, count: int, *, tilted: bool
    ) -> tuple[Array, float]:
        """Draw τ such that the kernel is ``E exp(−τ r²/2)``, and return the draws and 1.

        If ``tilted``, draw from that density times τ, and return its normaliser ``E τ``.
        """
        raise NotImplementedError

    def _build(self, example: Jet) -> Twin:
        profile, scales = self._profile(), self._scales(example.width)
        if example.field:
            self._require_derivatives(2, "A derivative kernel")
            core = _core.gradient_field(example.field, profile, scales, example.dimension)
        else:
            core = _core.radial(profile, scales)
        make_points = Jet.dense_points if example.field else Jet.points

        def points(jet: Jet) -> _core.Points:
            if jet.tangent is not None:
                self._require_derivatives(3 if jet.field else 1, "The Jacobian")
            return make_points(jet)

        return Twin(core, points)

    def _require_derivatives(self, order: int, purpose: str) -> None:
        if order >= 2 * (nu := self._smoothness()):
            raise ValueError(
                f"{purpose} needs a smoother kernel than {type(self).__name__} (nu={nu}), which is "
                "not differentiable enough where two points meet; use Gaussian, or "
                f"Matern(nu={nu + 1})."
            )

    def _idleness(self, sample: Sample) -> str | None:
        rows, _ = sample.load()
        core = _core.radial(self._profile(), self._scales(rows.shape[1]))
        return idle_complaint(core, Jet(rows).points(), rows, self)


class Gaussian(Radial):
    """``exp(−r²/2)``, for very smooth functions.

    Parameters
    ----------
    length_scale : float, array-like of shape (d,) or "auto", default="auto"
        ``r = ‖(x − t) / length_scale‖``; inf ignores a column. "auto" is ``√d`` times each
        column's standard deviation.
    """

    def _profile(self) -> _core.Profile:
        return _core.Profile("gaussian")

    def _draw_precisions(
        self, rng: np.random.Generator, count: int, *, tilted: bool
    ) -> tuple[Array, float]:
        return np.ones(count), 1.0


class _MaternFamily(Radial):
    def _profile(self) -> _core.Profile:
        return _core.Profile("matern", self._smoothness())

    def _draw_precisions(
        self, rng: np.random.Generator, count: int, *, tilted: bool
    ) -> tuple[Array, float]:
        nu = self._smoothness()
        return nu / rng.gamma(nu - tilted, size=count), nu / (nu - 1) if tilted else 1.0


class Laplace(_MaternFamily):
    """``exp(−r)``, for functions that are continuous but rough. It is ``Matern(nu=0.5)``.

    Parameters
    ----------
    length_scale : float, array-like of shape (d,) or "auto", default="auto"
        As for ``Gaussian``.
    """

    def _smoothness(self) -> float:
        return 0.5


class Matern(_MaternFamily):
    """``p(s)·exp(−s)`` with ``s = √(2·nu)·r``; for nu = 2.5, ``p(s) = 1 + s + s²/3``.

    Parameters
    ----------
    length_scale : float, array-like of shape (d,) or "auto", default="auto"
        As for ``Gaussian``.
    nu : {0.5, 1.5, 2.5, 3.5}, default=2.5
        The smoothness: larger values give smoother functions.
    """

    def __init__(self, length_scale: ArrayLike = "auto", nu: float = 2.5) -> None:
        self.length_scale = length_scale
        self.nu = nu

    def _smoothness(self) -> float:
        nu = as_number(self.nu, "nu")
        if nu not in (0.5, 1.5, 2.5, 3.5):
            raise ValueError(
                f"nu must be 0.5, 1.5, 2.5 or 3.5, got {nu:g}; for a smoother kernel use Gaussian."
            )
        return nu


class RationalQuadratic(Radial):
    """``(1 + r²/(2·shape))^(−shape)``, a mixture of Gaussians of many length scales.

    Parameters
    ----------
    length_scale : float, array-like of shape (d,) or "auto", default="auto"
        As for ``Gaussian``.
    shape : float, default=1
        Positive. Small values give long tails, and large ones approach ``Gaussian``.
    """

    def __init__(self, length_scale: ArrayLike = "auto", shape: float = 1) -> None:
        self.length_scale = length_scale
        self.shape = shape

    def _profile(self) -> _core.Profile:
        return _core.Profile("rational_quadratic", as_positive(self.shape, "shape"))

    def _draw_precisions(
        self, rng: np.random.Generator, count: int, *, tilted: bool
    ) -> tuple[Array, float]:
        return rng.gamma(self.shape + tilted, 1 / self.shape, size=count), 1.0
