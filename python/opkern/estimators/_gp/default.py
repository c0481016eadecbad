"""The kernel that ``GaussianProcess`` takes when it is given none."""

import numpy as np

from opkern.coupling import from_outputs
from opkern.estimators._observations import Targets
from opkern.kernels.base import Kernel
from opkern.kernels.radial import Matern
from opkern.kernels.separable import Separable

_FEW_OUTPUTS = 5  # these are always coupled freely
_LEAST_RANK = 3  # gaps, and few eigenvalues, blur the threshold
_ROWS_PER_RANK = 5


def default_kernel(targets: Targets, is_learned: bool) -> Kernel:
    """``Matern()``, in a ``Separable`` for several outputs."""
    T = targets.n_outputs
    if T == 1:
        return Matern()
    if targets.directions is not None:
        return Separable(Matern(), np.eye(T))
    return Separable(Matern(), rank=_supported_rank(targets) if is_learned else None)


def _supported_rank(targets: Targets) -> int | None:
    """None, unless there are more correlations to learn than rows.

    A free B could then fit the noise's chance correlations, which is worth T²/4 in likelihood, by
    taking length scales under the rows' spacing. So it gets only the principal components of y that
    stand clear of the others, by Gavish and Donoho's threshold for singular values.
    """
    T = targets.n_outputs
    n = int(np.count_nonzero(~np.isnan(targets.values))) // T
    if T <= _FEW_OUTPUTS or n >= T * (T - 1) // 2:
        return None
    B = from_outputs(targets.values)
    deviations = np.sqrt(B.diagonal())
    count = max(min(T, n - 1), 1)
    values = np.linalg.eigvalsh(B / np.outer(deviations, deviations))[-count:]
    threshold = np.polyval([0.56, -0.95, 1.82, 1.43], count / max(T, n)) ** 2 * np.median(values)
    rank = max(int(np.count_nonzero(values > threshold)), _LEAST_RANK)
    return max(min(rank, n // _ROWS_PER_RANK), 1)
