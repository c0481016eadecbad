"""Jacobians in one pass over the pairs for each output, in place of one for each column."""

import numpy as np

from opkern import _core
from opkern._validation import Array
from opkern.kernels._jet import Jet
from opkern.kernels.algebra import Scaled
from opkern.kernels.base import Kernel
from opkern.kernels.dot import Constant, Linear
from opkern.kernels.fields import WithGradient
from opkern.kernels.radial import Radial
from opkern.kernels.separable import Separable


def split_leaf(kernel: Kernel, n_outputs: int) -> tuple[Kernel, Array] | None:
    """The kernel as ``leaf(x, t)·B``, if the leaf is one that ``gradients`` takes."""
    if isinstance(kernel, Linear | Constant):
        return kernel, np.eye(n_outputs)
    if isinstance(kernel, Radial):
        scales = np.asarray(kernel.length_scale)  # second derivatives divide by their squares
        in_range = ((scales > 1e-100) & ((scales < 1e100) | np.isinf(scales))).all()
        return (kernel, np.eye(n_outputs)) if in_range and kernel._smoothness() > 1 else None
    if not isinstance(kernel, Scaled | Separable) or not (
        inner := split_leaf(kernel.base, n_outputs)
    ):
        return None
    leaf, B = inner
    if isinstance(kernel, Scaled):
        return leaf, kernel.factor * B
    coupling = kernel._coupling()
    # The base of a Separable is scalar, so its matrix is a multiple of the identity.
    return leaf, B[0, 0] * coupling if len(coupling) > 1 else B * coupling


def gradients(leaf: Kernel, queries: Array, rows: Array, weights: Array, run: _core.Run) -> Array:
    """Of ``Σ_j leaf(·, rows[j])·weights[j]``, in a shape that broadcasts to (m, T, d)."""
    (m, d), (n, T) = queries.shape, weights.shape
    if not isinstance(leaf, Radial):
        return weights.T @ rows if isinstance(leaf, Linear) else np.zeros((T, d))
    joint = WithGradient(leaf)._build(Jet(rows))
    padded = np.zeros((n, d + 1, T))
    padded[:, 0] = weights
    x, z = joint.points(Jet(queries, is_query=True)), joint.points(Jet(rows))
    product = _core.product(joint.core, x, z, padded.reshape(-1, T), run)
    return product.reshape(m, d + 1, T)[:, 1:].transpose(0, 2, 1)
