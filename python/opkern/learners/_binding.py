"""From a learner's ``kernel`` parameter to a checked kernel on its training rows."""

import warnings

import numpy as np

from opkern import _core
from opkern._validation import Array, Rows
from opkern.kernels import Affine, Linear, Warped
from opkern.kernels._bound import BoundKernel
from opkern.kernels._centring import with_centred_linear_terms
from opkern.kernels.base import Kernel


def bind_scalar(kernel: Kernel, rows: Rows, learner: str) -> BoundKernel:
    """An adapted kernel on its rows, if it is scalar. Call it from the public function."""
    bound = BoundKernel(kernel, rows)
    if bound.n_outputs != 1:
        raise ValueError(
            f"kernel must be scalar for {learner}, got {kernel!r}, which has {bound.n_outputs} "
            "outputs; for several tasks, add a column of labels and use Task, or wrap the kernel "
            "in ScalarReduction."
        )
    warn_if_idle(bound, stacklevel=4)
    return bound


def warn_if_idle(bound: BoundKernel, stacklevel: int) -> None:
    """Warn if the length scales let no training row see another."""
    if complaint := bound.kernel._idle_complaint(bound.rows):
        warnings.warn(complaint, stacklevel=stacklevel)


def about_mean(bound: BoundKernel) -> BoundKernel:
    """For a method that ignores shifts in feature space: ``Linear`` without the rows' offset.

    Taking it off the rows keeps the digits that taking it off their products would cancel.
    """
    if type(bound.kernel) is not Linear or not isinstance(bound.rows, np.ndarray):
        return near_origin(bound)
    return BoundKernel(Warped(bound.kernel, Affine(b=-bound.rows.mean(axis=0))), bound.rows)


def near_origin(bound: BoundKernel) -> BoundKernel:
    """The same for any linear terms, but only if the rows are so far out that it matters."""
    kernel = with_centred_linear_terms(bound.kernel, bound.rows)
    return bound if kernel is bound.kernel else BoundKernel(kernel, bound.rows)


def checked_diagonal(
    core: _core.Kernel, points: _core.Points, run: _core.Run, limit: float = 1e300
) -> Array:
    """The Gram matrix's diagonal, which bounds every entry, if it stays under ``limit``."""
    diagonal = _core.diagonal(core, points, run)
    if not (largest := diagonal.max()) < limit:
        raise ValueError(
            f"kernel reaches {largest:.3g} on these rows, and must stay under {limit:g}; "
            "scale the inputs or the kernel down."
        )
    return diagonal
