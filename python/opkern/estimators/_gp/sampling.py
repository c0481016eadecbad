"""Drawing from a normal distribution whose covariance may be singular."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf

from opkern._validation import Array
from opkern.estimators._chunks import allocate


class Sources(NamedTuple):
    """The vector ``Σ_j f_j ⊗ mixing[:, j] + shared @ z``, for independent f_j and a standard z."""

    mixing: Array  # (T, J)
    covariances: Array  # of the f_j, (J, m, m)
    shared: Array  # (mT, q)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(mT, count). It uses the covariances up."""
        covariances = self.covariances
        n_sources, m, _ = covariances.shape
        draws = allocate((m, n_sources, count))
        changes = np.flatnonzero((covariances[1:] != covariances[:-1]).any(axis=(1, 2))) + 1
        for first, end in zip([0, *changes], [*changes, n_sources], strict=True):
            own = _draw(covariances[first], (end - first) * count, rng)
            draws[:, first:end] = own.reshape(m, -1, count)
        mixed = draws if self.mixing.size == 1 else self.mixing @ draws
        mixed = mixed.reshape(-1, count)
        if q := self.shared.shape[1]:
            mixed += self.shared @ rng.standard_normal((q, count))
        return mixed


def _draw(covariance: Array, count: int, rng: np.random.Generator) -> Array:
    """Pivoting takes a singular matrix, as smooth functions at close points make."""
    std = np.sqrt(covariance.diagonal())
    divisors = np.where(std > 0, std, 1)
    covariance /= divisors
    covariance /= divisors[:, None]
    factor, pivots, rank, _ = dpstrf(covariance.T, lower=1, overwrite_a=1)
    draws = np.empty((len(std), count))
    draws[pivots - 1] = np.tril(factor[:, :rank]) @ rng.standard_normal((rank, count))
    draws *= std[:, None]
    return draws
