"""Moving the origin of linear terms to the data, where a free intercept absorbs the change.

Far from the origin, ``x·t`` rounds away the differences between rows: at 1.7e9, every digit.
"""

import numpy as np

from opkern._validation import Rows, dense
from opkern.kernels.algebra import Scaled, Sum
from opkern.kernels.base import Kernel
from opkern.kernels.columns import OnColumns
from opkern.kernels.dot import Linear
from opkern.kernels.maps import Affine
from opkern.kernels.separable import Separable
from opkern.kernels.warped import Warped

_FAR = 1e3  # times the rows' range; the products lose the square of this in precision
_SPARSEST = 64  # entries for each stored one, past which rows are not made dense to be centred


def with_centred_linear_terms(kernel: Kernel, rows: Rows) -> Kernel:
    """The kernel itself, unless it has a ``Linear`` term whose rows are far from the origin."""
    if isinstance(kernel, Linear):
        if not isinstance(rows, np.ndarray):
            if rows.shape[0] * rows.shape[1] > _SPARSEST * rows.nnz or not _may_be_far(rows):
                return kernel
            rows = dense(rows)
        if _may_be_far(rows) and 0 < np.ptp(rows, axis=0).max() < np.abs(rows[0]).max() / _FAR:
            return Warped(kernel, Affine(b=-rows.mean(axis=0)))
    elif isinstance(kernel, Sum | Scaled | Separable | OnColumns):
        if isinstance(kernel, OnColumns):
            rows = rows[:, kernel._positions(rows.shape[1])]
        changes = {
            name: centred
            for name, part in kernel._parts()
            if (centred := with_centred_linear_terms(part, rows)) is not part
        }
        if changes:
            return kernel._replace(**changes)
    return kernel


def _may_be_far(rows: Rows) -> bool:
    """Two rows nearly always show that the range is wide."""
    first, last = dense(rows[[0, -1]])
    return bool(np.abs(last - first).max() < np.abs(first).max() / _FAR)
