"""KernelPCA beside scikit-learn's and a dense eigensolver, on each of its routes."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition

from opkern import KernelPCA
from opkern.kernels import (
    Constant,
    Custom,
    Gaussian,
    Laplace,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Task,
)
from support.catalogue import cauchy
from support.checks import assert_close


def assert_leading_pairs(model, X, count):
    """True where eigenvalues repeat too, and the vectors are not unique."""
    K = model.kernel_(X)
    K = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
    values, vectors = model.eigenvalues_, model.eigenvectors_
    assert_close(values, np.linalg.eigvalsh(K)[::-1][:count], 1e-11)
    assert_close(K @ vectors, vectors * values, 1e-10, values[0])
    assert_close(vectors.T @ vectors, np.diag(values > 0) * 1.0, 1e-9)


@pytest.mark.parametrize(("n", "count"), [(30, 4), (69, 3), (70, 3), (400, 9), (600, 40)])
@pytest.mark.parametrize(
    ("kernel", "parameters"),
    [
        (Gaussian(2.0), {"kernel": "rbf", "gamma": 1 / 8}),
        (Linear(), {"kernel": "linear"}),
        (Polynomial(3, 1.5), {"kernel": "poly", "degree": 3, "coef0": 1.5, "gamma": 1}),
    ],
)
def test_equals_scikit_learn(rng, kernel, parameters, n, count):
    X, Z = rng.normal(size=(n, 5)) + 1, rng.normal(size=(7, 5))
    ours = KernelPCA(kernel, count)
    theirs = decomposition.KernelPCA(count, eigen_solver="dense", **parameters)
    assert_close(ours.fit_transform(X), theirs.fit_transform(X), 1e-8)
    assert_close(ours.transform(Z), theirs.transform(Z), 1e-8)
    assert_close(ours.transform(X), ours.fit_transform(X), 1e-9)
    assert_close(ours.eigenvalues_, theirs.eigenvalues_, 1e-11)


@pytest.mark.parametrize("max_memory", [None, "1.5MB"], ids=["stored", "matrix-free"])
@pytest.mark.parametrize("kernel", [Matern(), Laplace(0.3), Custom(cauchy)], ids=repr)
def test_slow_and_fast_spectra(rng, kernel, max_memory):
    X = rng.normal(size=(700, 3))
    assert_leading_pairs(KernelPCA(kernel, 10, max_memory=max_memory).fit(X), X, 10)


def test_sparse_rows_equal_dense_ones(rng):
    X = sparse.random_array((500, 800), density=0.02, random_state=rng, format="csr")
    for kernel in (Linear(), Gaussian(3.0)):
        assert_leading_pairs(KernelPCA(kernel, 7).fit(X), X, 7)


def test_every_copy_of_a_repeated_eigenvalue_is_found(rng):
    design = rng.normal(size=(40, 2))
    X = np.column_stack([np.arange(14).repeat(40), np.tile(design, (14, 1))])
    model = KernelPCA(Task(rho=0).on([0]) * Laplace(1.0).on([1, 2]), 15).fit(X)
    assert np.ptp(model.eigenvalues_[:13]) < 1e-10
    assert_leading_pairs(model, X, 15)


@pytest.mark.parametrize("copies", [1, 100])
def test_null_components_are_zero(copies):
    X = np.tile([[1, 2], [2, 4], [3, 6]], (copies, 1))
    model = KernelPCA(Linear(), 3)
    components = model.fit_transform(X)
    assert_close(np.abs(components[:3, 0]), np.sqrt([5, 0, 5]), 1e-13)
    assert not components[:, 1:].any()
    assert not model.transform([[7, -1]])[:, 1:].any()
    assert_close(model.transform(X), components, 1e-13)


@pytest.mark.parametrize("n", [1, 5, 300])
@pytest.mark.parametrize("kernel", [Gaussian(), Linear(), Constant(0), Constant(3)], ids=repr)
def test_equal_rows_have_no_components(Z, kernel, n):
    model = KernelPCA(kernel, 2).fit(np.full((n, 3), 0.1))
    np.testing.assert_array_equal(model.transform(Z), np.zeros((len(Z), min(n, 2))))


def test_the_default_keeps_every_component_with_variance(X):
    assert KernelPCA(Linear()).fit_transform(X).shape == (len(X), 3)
    assert KernelPCA(Laplace()).fit_transform(X).shape == (len(X), len(X) - 1)


@pytest.mark.parametrize("n", [20, 300])
def test_offsets_and_units_cost_no_digits(rng, n):
    X = rng.integers(100, size=(n, 3)) * 1.0
    expected = KernelPCA(Linear(), 3).fit_transform(X)
    assert_close(KernelPCA(Linear(), 3).fit(X + 1.7e9).transform(X + 1.7e9), expected, 1e-10)
    for unit in (1e-100, 1e100):
        assert_close(KernelPCA(Linear(), 3).fit_transform(X * unit) / unit, expected, 1e-10)


def test_all_components_of_many_rows_are_refused_at_once(rng):
    with pytest.raises(MemoryError, match="lower n_components"):
        KernelPCA(max_memory="100MB").fit(rng.normal(size=(20_000, 2)))


@pytest.mark.parametrize("seed", range(40))
def test_random_kernels_on_grids_repeats_and_clusters(seed):
    rng = np.random.default_rng(seed)
    side, scale, count = rng.integers(5, 8), 10 ** rng.uniform(-0.4, 2.5), rng.integers(1, 30)
    grid = np.indices([side] * 3).reshape(3, -1).T * 1.0
    X = [grid, grid % 2, rng.normal(size=grid.shape), grid % 2 * 50 + grid / side][seed % 4]
    kernel = [Gaussian(scale), Laplace(scale), Polynomial(2), Periodic(side)][rng.integers(4)]
    model = KernelPCA(kernel, count).fit(X)
    K = kernel(X)
    centred = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
    values, vectors = model.eigenvalues_, model.eigenvectors_
    assert_close(values, np.linalg.eigvalsh(centred)[::-1][:count], 1e-13, np.trace(K))
    assert_close(centred @ vectors, vectors * values, 1e-11, np.trace(K))


@pytest.mark.parametrize(("count", "found"), [(None, 3), (40, 40)])
def test_a_kernel_of_low_rank_needs_no_matrix_for_all_its_components(count, found, rng):
    X = rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 5))
    model = KernelPCA(Linear(), count, max_memory="100MB").fit(X)
    expected = np.zeros(found)
    expected[:3] = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3] ** 2
    assert_close(model.eigenvalues_, expected, 1e-10)


def test_a_linear_term_far_from_the_origin(X, Z):
    kernel = 2.0 * Linear() + Gaussian(1.0)
    near, far = (KernelPCA(kernel, 3).fit(X + offset) for offset in (0, 1.7e9))
    assert_close(far.transform(Z + 1.7e9), near.transform(Z), 1e-5)
