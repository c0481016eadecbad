"""A Gaussian process by dense linear algebra, with every observation a point and a direction."""

import numpy as np
from scipy import linalg

from support.reference.kernels import gram
from support.reference.model import intercept_basis


class Process:
    """The posterior for a fixed kernel and noise. The data must determine the intercept."""

    def __init__(
        self, kernel, X, y, noise, sample_weight=None, directions=None, y_std=0, fit_intercept=True
    ):
        self.kernel, self.X = kernel, X
        Y = np.reshape(y, (len(X), -1))
        self.T = Y.shape[1] if directions is None else directions.shape[1]
        weights = np.broadcast_to(_by_row(1 if sample_weight is None else sample_weight), Y.shape)
        seen = (~np.isnan(Y) & (weights > 0)).ravel()
        variances = _by_row(y_std) ** 2 + np.asarray(noise) / np.where(weights > 0, weights, 1)
        readings = np.eye(Y.size) if directions is None else linalg.block_diag(*directions)
        self.readings = readings[seen]
        self.basis = np.zeros((self.T, 0))
        if fit_intercept and (basis := intercept_basis(kernel, X, self.T)).size:
            # The likelihood is defined for a basis of zeros and ones.
            groups = np.unique(basis @ basis.T > 1e-9, axis=1)
            self.basis = groups[:, groups.any(axis=0)].astype(float)

        A = self.readings @ self.gram(kernel, X, X) @ self.readings.T
        A += np.diag(variances.ravel()[seen])
        self.U = self.readings @ np.tile(self.basis, (len(X), 1))
        factors = linalg.lu_factor(A)
        self.solve = lambda values: linalg.lu_solve(factors, values)
        self.normal = self.U.T @ self.solve(self.U)
        values = Y.ravel()[seen]
        self.b = np.linalg.solve(self.normal, self.U.T @ self.solve(values))
        self.c = self.solve(values - self.U @ self.b)
        determinants = (
            np.log(np.abs(factors[0].diagonal())).sum() + np.linalg.slogdet(self.normal)[1]
        )
        constant = (len(values) - len(self.b)) * np.log(2 * np.pi)
        self.log_likelihood = -(self.c @ values + determinants + constant) / 2

    def gram(self, kernel, X, Z):
        K = gram(kernel, X, Z)
        return K if len(K) == len(X) * self.T else np.kron(K, np.eye(self.T))

    def predict(self, Z, term=None, with_intercept=True):
        """The mean (m, T) and the covariance (mT, mT) of the process, or of one of its terms."""
        kernel = self.kernel if term is None else term
        k = self.readings @ self.gram(kernel, self.X, Z)
        u = with_intercept * np.tile(self.basis, (len(Z), 1))
        r = u.T - self.U.T @ self.solve(k)
        cov = self.gram(kernel, Z, Z) - k.T @ self.solve(k) + r.T @ np.linalg.solve(self.normal, r)
        return (k.T @ self.c + u @ self.b).reshape(len(Z), -1), cov


def blocks_of(cov, size):
    """The blocks along the diagonal, (count, size, size)."""
    count = len(cov) // size
    return np.einsum("ipiq->ipq", cov.reshape(count, size, count, size))


def _by_row(values):
    values = np.asarray(values, dtype=float)
    return values[:, None] if values.ndim == 1 else values
