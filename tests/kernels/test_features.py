"""Kernels of finite rank: their features, their fits, and random features as estimates."""

import numpy as np
import pytest

from opkern import KernelRidge, _core
from opkern import kernels as k
from support import reference
from support.catalogue import B2, CATALOGUE, SCALES, cloud, waves
from support.checks import assert_close

ESTIMATED = {
    "gaussian": k.Gaussian(SCALES),
    "laplace": k.Laplace(1.5),
    "matern-1.5": k.Matern(SCALES, nu=1.5),
    "matern-3.5": k.Matern(1.2, nu=3.5),
    "rational-quadratic": k.RationalQuadratic(1.3, shape=0.7),
    "separable": k.Separable(k.Matern(1.5), B2),
    "curl-free": k.CurlFree(k.Gaussian(SCALES)),
    "curl-free-matern": k.CurlFree(k.Matern(1.5, nu=3.5)),
    "divergence-free": k.DivergenceFree(k.RationalQuadratic(SCALES, shape=2.0)),
    "helmholtz": k.CurlFree(k.Gaussian(1.0)) + 3.0 * k.DivergenceFree(k.Gaussian(2.0)),
    "scalar-plus-matrix": k.Gaussian(0.8) + k.Separable(k.Gaussian(2.0), B2),
}


@pytest.mark.parametrize(
    "name", [name for name in CATALOGUE if name.startswith(("linear", "features", "random"))]
)
def test_features_multiply_to_the_gram_matrix(name, rng):
    kernel, X = CATALOGUE[name].kernel, CATALOGUE[name].points(rng, 9)
    features = kernel.features(X)
    assert features.shape[::2] == (9, reference.n_outputs(kernel, X))
    rows = features.transpose(0, 2, 1).reshape(-1, features.shape[1])
    assert_close(rows @ rows.T, kernel(X), 1e-12)


def estimates(kernel, X, n_features, draws):
    return np.array([k.RandomFeatures(kernel, n_features, seed)(X) for seed in range(draws)])


@pytest.mark.parametrize("name", ESTIMATED)
def test_random_features_have_no_bias(name, rng):
    kernel, X = ESTIMATED[name], 0.7 * cloud(rng, 4)
    draws = estimates(kernel, X, 60, draws=150)
    standard_error = draws.std(axis=0) / np.sqrt(len(draws))
    assert_close(draws.mean(axis=0), reference.gram(kernel, X), 4.5, standard_error + 1e-13)


@pytest.mark.parametrize("name", ESTIMATED)
def test_error_falls_as_one_over_the_root_of_the_number_of_features(name, rng):
    kernel, X = ESTIMATED[name], cloud(rng, 12)
    few, many = (
        np.median(
            np.linalg.norm(estimates(kernel, X, W, 9) - reference.gram(kernel, X), axis=(1, 2))
        )
        for W in (60, 3840)
    )
    assert 8 / 1.7 < few / many < 8 * 1.7


def test_random_state_decides_the_features(rng):
    X = cloud(rng, 5)
    first, again, other = (k.RandomFeatures(k.Matern(1.0), 20, seed)(X) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 0.01


@pytest.mark.parametrize(
    "kernel",
    [k.Linear(), k.Features(waves), k.RandomFeatures(k.Separable(k.Gaussian(1.0), B2), 20)],
    ids=["linear", "features", "random-features"],
)
def test_large_fit_is_ridge_regression_on_the_features(kernel, rng):
    n, alpha = 20_000, np.array([0.5, 20.0])
    X, Z, weights = cloud(rng, n), cloud(rng, 8), rng.uniform(0.5, 2, size=n)
    Y = 3 + np.sin(X[:, :2]) + 0.1 * cloud(rng, n, 2)
    Y[rng.random(Y.shape) < 0.2] = np.nan
    model = KernelRidge(kernel, alpha, max_memory="300MB").fit(X, Y, weights)
    assert model.solver_ == "features"

    def design(P):
        """(n, 2, W + 2): the features of each output, then the intercept's."""
        features = kernel.features(P).transpose(0, 2, 1)
        features = np.kron(features, np.eye(2)) if features.shape[1] == 1 else features
        return np.concatenate([features, np.tile(np.eye(2), (len(P), 1, 1))], axis=2)

    observed = ~np.isnan(Y)
    A, precision = design(X)[observed], (weights[:, None] / alpha)[observed]
    penalty = np.diag([1.0] * (A.shape[1] - 2) + [0.0, 0.0])
    theta = np.linalg.solve(A.T * precision @ A + penalty, A.T * precision @ Y[observed])
    assert_close(model.predict(Z), design(Z) @ theta, 1e-8)


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 34])
@pytest.mark.parametrize("reach", [1e-9, 7, 1e6])
def test_waves_are_cosines_a_quarter_turn_apart(count, reach, rng):
    angles = rng.uniform(-reach, reach, (300, (count + 1) // 2))
    amplitudes = rng.normal(size=(3, count))
    pairs = np.stack([np.cos(angles), -np.sin(angles)], axis=2).reshape(300, 1, -1)[:, :, :count]
    waves = _core.waves(angles, amplitudes, _core.Run(2, 10**9))
    assert_close(waves, (pairs * amplitudes).reshape(-1, count), 4e-16 * (1 + reach))
