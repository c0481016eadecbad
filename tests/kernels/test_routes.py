"""The core's routes: every tile's edge, wide and sparse inputs, and distant or crowded points."""

import numpy as np
import pytest
from scipy import sparse

from opkern import KernelRidge
from opkern import kernels as k
from support import reference
from support.catalogue import B2, CATALOGUE, cloud, wide
from support.checks import assert_close
from support.problems import random_matrix_kernel, random_scalar_kernel

EDGES = [1, 2, *(2**power + offset for power in range(2, 10) for offset in (-1, 0, 1))]
RADIAL = [k.Gaussian, k.Laplace, k.Matern, k.RationalQuadratic]


def assert_follows_the_formula(kernel, X, Z, rng, tolerance=1e-12):
    for arguments in [(X,), (X, Z)]:
        K = reference.gram(kernel, *arguments)
        C = rng.normal(size=(K.shape[1], 3))
        assert_close(kernel(*arguments), K, tolerance)
        assert_close(kernel.operator(*arguments) @ C, K @ C, 10 * tolerance)
    assert_close(kernel.diag(X), np.diag(reference.gram(kernel, X)), tolerance)


@pytest.mark.parametrize(
    "name",
    ["matern-2.5", "gaussian-wide", "linear", "separable-wide", "divergence-free", "product"],
)
def test_sizes_round_every_tile(name, rng):
    kernel, X = CATALOGUE[name].kernel, CATALOGUE[name].points(rng, max(EDGES))
    K, T = reference.gram(kernel, X), reference.n_outputs(kernel, X)
    C = rng.normal(size=len(K))
    for n, m in zip(EDGES, EDGES[::-1], strict=True):
        for arguments, block in [
            ((X[:n],), K[: n * T, : n * T]),
            ((X[:n], X[:m]), K[: n * T, : m * T]),
        ]:
            c = C[: block.shape[1]]
            assert_close(kernel(*arguments), block, 1e-12, np.abs(K).max())
            assert_close(kernel.operator(*arguments) @ c, block @ c, 1e-11, np.abs(K).max())


def test_every_number_of_coefficient_columns(rng):
    kernel, X, Z = k.Matern(1.0), cloud(rng, 70), cloud(rng, 45)
    for columns in [*range(1, 19), 31, 32, 33, 64, 65, 257]:
        for other in (Z, X):
            C = rng.normal(size=(len(other), columns))
            assert_close(kernel.apply(X, other, C), reference.gram(kernel, X, other) @ C, 1e-12)


@pytest.mark.parametrize("family", RADIAL)
@pytest.mark.parametrize("d", [1, 2, 4, 7, 8, 9, 16, 17, 31, 32, 33, 64, 300])
def test_every_width_with_repeated_and_close_points(family, d, rng):
    X = 100 + wide(rng, 41, d)
    X[1], X[2] = X[0], X[0] + 1e-7 * wide(rng, 1, d)
    Z = np.vstack([X[:5], 100 + wide(rng, 18, d)])
    assert_follows_the_formula(family(rng.uniform(0.7, 1.5, d)), X, Z, rng, 1e-11)


@pytest.mark.parametrize("field", [k.CurlFree, k.DivergenceFree, k.WithGradient])
@pytest.mark.parametrize("d", [2, 3, 4, 5, 8, 9, 32, 33])
def test_fields_of_every_width(field, d, rng):
    X = 100 + wide(rng, 11, d)
    X[1] = X[0] + 1e-7
    kernel = field(k.Matern(rng.uniform(0.7, 1.5, d), nu=1.5))
    assert_follows_the_formula(kernel, X, np.vstack([X[:2], 100 + wide(rng, 5, d)]), rng, 1e-11)


@pytest.mark.parametrize("family", RADIAL)
@pytest.mark.parametrize("d", [3, 50])
def test_clusters_far_apart_keep_their_digits(family, d, rng):
    X = wide(rng, 40, d) + 1e6 * rng.integers(3, size=(40, 1))
    assert_follows_the_formula(family(1.0), X, X[::3] + 0.01, rng, 1e-11)


@pytest.mark.parametrize("family", RADIAL)
def test_tails_are_accurate_until_they_vanish(family):
    kernel, origin = family(1.0), np.zeros((1, 1))
    X = np.concatenate([np.linspace(0, 35, 500), np.logspace(-12, 100, 500)])[:, None]
    expected = reference.gram(kernel, X, origin)
    np.testing.assert_allclose(kernel(X, origin), expected, rtol=1e-12, atol=1e-100)


@pytest.mark.parametrize("seed", range(60))
def test_random_nestings(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(2, 5))
    if seed % 2:
        kernel = random_scalar_kernel(rng, d, depth=4)
    else:
        kernel = random_matrix_kernel(rng, d, d + int(rng.integers(2)), depth=3)
    assert_follows_the_formula(kernel, cloud(rng, 35, d), cloud(rng, 18, d), rng)


SPARSE_KERNELS = {
    "gaussian": k.Gaussian(2.0),
    "laplace": k.Laplace(2.0),
    "matern-scales": k.Matern(np.linspace(1, 3, 60)),
    "linear": k.Linear(),
    "polynomial": k.Polynomial(2),
    "gaussian-of": k.GaussianOf(k.Linear(), 2.0),
    "periodic": k.Periodic(3.0, 2.0),
    "nested": k.Separable(k.Gaussian(1.0).on([5, 1, 30]) + 0.5 * k.Linear(), B2),
}


def sparse_points(rng, n):
    """Sixty columns, with an empty row and a repeated one."""
    X = rng.normal(size=(n, 60)) * (rng.random((n, 60)) < 0.1)
    X[0], X[1] = 0, X[2]
    return X


@pytest.mark.parametrize("name", SPARSE_KERNELS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sparse.csr_array, sparse.csr_matrix),
        (sparse.csc_matrix, sparse.coo_array),
        (sparse.csr_array, np.asarray),
        (np.asarray, sparse.csr_array),
    ],
)
def test_sparse_input_gives_the_dense_values(name, left, right, rng):
    X = sparse_points(rng, 70)
    Z = np.vstack([sparse_points(rng, 33), X[:4]])
    assert_follows_the_formula(SPARSE_KERNELS[name], left(X), right(Z), rng)


def test_sparse_rows_may_be_unsorted_and_hold_duplicates():
    values, columns = np.array([1.0, 2.0, 0.5, 0.0, -1.0]), np.array([3, 0, 3, 1, 2])
    X = sparse.csr_array((values.copy(), columns.copy(), [0, 3, 5]), shape=(2, 4))
    expected = reference.gram(k.Gaussian(2.0), [[2, 0, 0, 1.5], [0, 0, -1, 0]])
    assert_close(k.Gaussian(2.0)(X), expected, 1e-14)
    np.testing.assert_array_equal(X.data, values)
    np.testing.assert_array_equal(X.indices, columns)


def test_sparse_input_is_not_made_dense(rng):
    X = sparse_points(rng, 300)
    rows = sparse.csr_array(X)
    # As a dense array this would take 140 GB.
    spread = sparse.csr_array((rows.data, rows.indices * 10**6, rows.indptr), (300, 6 * 10**7))
    kernel = k.Gaussian(2.0) + k.Linear()
    assert_close(kernel(spread), reference.gram(kernel, X), 1e-12)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize("name", ["gaussian", "linear", "nested"])
def test_sparse_fit_is_the_dense_solve(name, solver, rng):
    kernel, X, Z = SPARSE_KERNELS[name], sparse_points(rng, 150), sparse_points(rng, 9)
    Y = rng.normal(size=(150, 2))
    Y[rng.random(Y.shape) < 0.2] = np.nan
    model = KernelRidge(kernel, 0.1, solver=solver, tol=1e-11).fit(sparse.csr_array(X), Y)
    expected = reference.fit(kernel, X, Y, 0.1).predict(Z)
    assert_close(model.predict(sparse.csr_array(Z)), expected, 1e-8)
    assert_close(model.predict(Z), expected, 1e-8)


@pytest.mark.parametrize("n", [2_896, 2_901])
def test_a_gram_matrix_too_large_for_the_cache(n, rng):
    X, kernel = rng.normal(size=(n, 6)), k.Matern(2.0)
    K = kernel(X)
    np.testing.assert_array_equal(K, K.T)
    assert_close(K, kernel(X, X.copy()), 1e-13)
    assert_close(K[::97], reference.gram(kernel, X[::97], X), 1e-13)
