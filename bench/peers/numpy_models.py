"""Estimators with ``Gaussian(1)`` in NumPy, for problems that scikit-learn does not take."""

from typing import Self

import numpy as np
from scipy.linalg import eigh

from bench.case import Array
from bench.peers.numpy_kernels import gaussian, gaussian_triangle
from bench.peers.numpy_solvers import coupled_ridge, ridge

FACTORISATIONS_PER_EIGENSYSTEM = 20


class Model:
    X: Array
    weights: Array

    def predict(self, Z: Array) -> Array:
        return gaussian(Z, self.X, 1) @ self.weights


class CoupledRidge(Model):
    """A separable kernel: a factorisation for each output, or one eigensystem for many."""

    def __init__(self, B: Array, alpha: float) -> None:
        self.B, self.alpha = B, alpha

    def fit(self, X: Array, Y: Array) -> Self:
        self.X, G = X, gaussian_triangle(X, 1)
        if len(self.B) < FACTORISATIONS_PER_EIGENSYSTEM:
            self.weights = coupled_ridge(G, self.B, Y, self.alpha)
            return self
        values, Q = eigh(G, overwrite_a=True, check_finite=False, driver="evd")
        scales, V = eigh(self.B, check_finite=False, driver="evd")
        shrunk = (Q.T @ Y @ V) * scales / (np.outer(values, scales) + self.alpha)
        self.weights = Q @ shrunk @ V.T
        return self


class RidgeWithGaps(Model):
    """Each output alone, on the rows that have it."""

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def fit(self, X: Array, Y: Array) -> Self:
        self.X, self.weights, G = X, np.zeros(Y.shape), gaussian(X, X, 1)
        for weights, y in zip(self.weights.T, Y.T, strict=True):
            rows = np.flatnonzero(~np.isnan(y))
            weights[rows] = ridge(G[rows].take(rows, axis=1).T, y[rows], self.alpha)
        return self
