"""A scalar kernel times a matrix that couples the outputs."""

from typing import Any

from numpy.typing import ArrayLike

from opkern import _core
from opkern._validation import Array, as_integer, as_semidefinite, is_auto
from opkern.coupling import from_outputs
from opkern.kernels._jet import Jet
from opkern.kernels._sample import Sample
from opkern.kernels._twin import Twin
from opkern.kernels.base import Kernel


class Separable(Kernel):
    """``base(x, t)·B[p, q]``. A sum of these is the linear model of coregionalisation.

    Parameters
    ----------
    base : Kernel
        A scalar kernel.
    B : array-like of shape (T, T) or "auto", default="auto"
        Symmetric and positive semidefinite. "auto" is ``opkern.coupling.from_outputs(Y)``.
    rank : int, optional
        Where B is learned, it has the form ``W Wᵀ + diag(κ)`` with this many columns in W.
        The kernel's values do not depend on it.
    """

    _part_names = ("base",)
    _keeps_symmetry = True

    def __init__(self, base: Kernel, B: ArrayLike = "auto", rank: int | None = None) -> None:
        self.base = base
        self.B = B
        self.rank = rank

    def _coupling(self) -> Array:
        if is_auto(self.B):
            raise ValueError(
                'Separable still has B="auto"; call kernel.adapt(X, Y) to set it from the data, '
                "or pass a matrix."
            )
        if self.rank is not None:
            as_integer(self.rank, "rank")
        return as_semidefinite(self.B, "B")

    def _automatic(self, sample: Sample) -> dict[str, Any]:
        if not is_auto(self.B):
            return {}
        if (Y := sample.outputs()) is None:
            raise ValueError(
                'B="auto" is set from a Y with one column for each output, and there is none here '
                "(readings along directions do not count); pass Y, or a matrix as B."
            )
        return {"B": from_outputs(Y)}

    def _build(self, example: Jet) -> Twin:
        base = self._build_scalar("base", example)
        return Twin(_core.separable(base.core, self._coupling()), base.points)
