"""The routes that many outputs, or few features, open, against the dense reference."""

import numpy as np
import pytest
from scipy import sparse

import opkern as ok
from opkern import kernels as k
from support import reference
from support.catalogue import B2
from support.checks import assert_close, finite_differences


@pytest.mark.parametrize("kernel", [k.Gaussian(1.5), k.Linear()], ids=repr)
@pytest.mark.parametrize("T", [15, 16, 41])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_each_of_many_outputs_has_its_own_intercept_and_unit(kernel, T, fit_intercept, rng):
    X, Z, weights = rng.normal(size=(60, 3)), rng.normal(size=(7, 3)), rng.uniform(0.1, 5, 60)
    Y, units = rng.normal(size=(60, T)) + 5 * rng.normal(size=T), np.logspace(-9, 9, T)
    Y[:, 3] = 0
    model = ok.KernelRidge(kernel, 0.1, fit_intercept=fit_intercept).fit(X, Y * units, weights)
    expected = reference.fit(kernel, X, Y, 0.1, sample_weight=weights, fit_intercept=fit_intercept)
    assert_close(model.predict(Z) / units, expected.predict(Z), 1e-10)
    assert_close(model.predict(Z[:1]) / units, expected.predict(Z[:1]), 1e-10)
    assert 0 < model.residual_ < 1e-9


@pytest.mark.parametrize("T", [3, 4, 5, 9, 33])
@pytest.mark.parametrize("n", [1, 8, 9, 10, 70])
def test_shifts_that_fill_simd_lanes_or_do_not(n, T, rng):
    X, Y, root = rng.normal(size=(n, 2)), rng.normal(size=(n, T)), rng.normal(size=(T, T))
    kernel, alpha = k.Separable(k.Matern(1.0), root @ root.T), rng.uniform(0.05, 0.2, T)
    model = ok.KernelRidge(kernel, alpha, solver="spectral").fit(X, Y)
    assert_close(model.predict(X + 0.1), reference.fit(kernel, X, Y, alpha).predict(X + 0.1), 1e-9)


def test_jacobians_of_many_outputs_of_a_scalar_derivative_kernel(rng):
    X, Y, Z = rng.normal(size=(20, 1)), rng.normal(size=(20, 12)), rng.normal(size=(5, 1))
    model = ok.KernelRidge(k.CurlFree(k.Gaussian(1.0)), 0.1).fit(X, Y)
    slopes = (model.predict(Z + 1e-5) - model.predict(Z - 1e-5)) / 2e-5
    assert_close(model.predict_jacobian(Z)[:, :, 0], slopes, 1e-7)


@pytest.mark.parametrize(
    "kernel",
    [k.Linear(), 2 * k.Linear() + k.Constant(3), k.Separable(k.Linear(), B2) + k.Constant(1)],
    ids=repr,
)
@pytest.mark.parametrize(("n", "d"), [(300, 20), (1100, 700), (900, 5000)])
@pytest.mark.parametrize("gaps", [False, True])
def test_sparse_features(kernel, n, d, gaps, rng):
    X = sparse.csr_array(rng.normal(size=(n, d)) * (rng.random((n, d)) < 6 / d))
    Y = rng.normal(size=(n, 2))
    if gaps:
        Y[rng.random(Y.shape) < 0.2] = np.nan
    expected = reference.fit(kernel, X.toarray(), Y, 2.0).predict(X[:30].toarray())
    assert_close(ok.KernelRidge(kernel, 2.0).fit(X, Y).predict(X[:30]), expected, 1e-5)


def test_sparse_linear_fits_cost_what_their_entries_do(rng):
    n, d = 100_000, 200_000  # the Gram matrix would take 80 GB, and the normal matrix 320
    rows, columns = np.arange(n).repeat(4), rng.integers(d, size=4 * n)
    X, y = sparse.csr_array((rng.normal(size=4 * n), (rows, columns)), (n, d)), rng.normal(size=n)
    model = ok.KernelRidge(k.Linear(), 5.0, max_memory="300MB").fit(X, y)
    fitted = X @ (X.T @ model.dual_coef_) + model.intercept_
    assert np.linalg.norm(fitted + 5 * model.dual_coef_ - y) <= 1e-6 * np.linalg.norm(y)
    assert_close(model.predict(X), fitted, 1e-12)


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("alpha", [1e-3, 1e-7])
def test_close_shifts_share_a_factorisation(coupled, alpha, rng):
    X, Y, base = rng.normal(size=(2600, 12)), rng.normal(size=(2600, 4)), k.Matern(3.0)
    gains = np.array([1.0, 1.5, 2.2, 3.5])
    kernel, alphas = (
        (k.Separable(base, np.diag(gains)), alpha) if coupled else (base, alpha / gains)
    )
    model = ok.KernelRidge(kernel, alphas).fit(X, Y)
    assert (model.solver_, model.n_iter_ < 20) == ("cg", True)
    expected = ok.KernelRidge(base, alpha / gains, solver="cholesky").fit(X, Y)
    assert_close(model.predict(X[:50] + 0.1), expected.predict(X[:50] + 0.1), 1e-5)


@pytest.mark.parametrize(("d", "degree"), [(1, 1), (1, 7), (2, 4), (5, 3), (12, 2)])
@pytest.mark.parametrize("offset", [0, 1.5])
def test_a_polynomial_is_fitted_in_its_monomials(d, degree, offset, rng):
    X, y, Z = rng.uniform(-1, 1, (400, d)), rng.normal(size=400), rng.uniform(-1, 1, (200, d))
    kernel = k.Polynomial(degree, offset)
    model = ok.KernelRidge(kernel, 0.3).fit(X, y)
    assert model.solver_ == "features"
    assert_close(model.predict(Z), reference.fit(kernel, X, y, 0.3).predict(Z), 1e-8)
    assert_close(model.predict_jacobian(Z), finite_differences(model.predict, Z), 1e-7)


def test_jacobians_of_sums_with_more_columns_than_outputs(rng):
    X, Y, Z = rng.normal(size=(30, 5)), rng.normal(size=(30, 2)), rng.normal(size=(4, 5))
    kernel = k.Separable(k.Linear(), B2) + 3 * (k.Matern(2.0) + k.Constant()) + k.Gaussian(1.0)
    model = ok.KernelRidge(kernel, 0.3).fit(X, Y)
    assert_close(model.predict_jacobian(Z), finite_differences(model.predict, Z), 1e-8)


@pytest.mark.parametrize("alpha", [0, 1e-14, 1e-10, 1e-6])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_feature_beside_the_intercept(alpha, weighted, rng):
    X, y = rng.normal(size=(500, 3)), rng.normal(size=500)
    X[:, 1] = 0.1
    weights = rng.uniform(0.5, 2, 500) if weighted else np.ones(500)
    model = ok.KernelRidge(k.Linear() + k.Constant(0.7), alpha).fit(X, y, weights)
    root = np.sqrt(weights)
    assert_close(model.predict(X), X @ np.linalg.lstsq(root[:, None] * X, root * y)[0], 1e-6)


@pytest.mark.parametrize(
    "base", [k.Linear(), k.Separable(k.Linear(), B2), k.Polynomial(2)], ids=repr
)
def test_jacobians_along_the_directions_of_a_finite_rank_reduction(base, rng):
    X = rng.normal(size=(130, 5))
    model = ok.KernelRidge(k.ScalarReduction(base, 2), 0.3).fit(X, X[:, 0] * X[:, 3])
    assert_close(model.predict_jacobian(X[:70]), finite_differences(model.predict, X[:70]), 1e-8)


def test_hashed_columns_cost_nothing_where_they_are_empty(rng):
    narrow = sparse.csr_array(rng.random((600, 400)) * (rng.random((600, 400)) < 0.02))
    # A weight for each column would take 9 TB.
    X = sparse.csr_array(
        (narrow.data, narrow.indices.astype(int) << 31, narrow.indptr), (600, 2**40)
    )
    y = rng.normal(size=600)
    expected = reference.fit(k.Linear(), narrow.toarray(), y, 1.0).predict(narrow.toarray())
    assert_close(ok.KernelRidge(k.Linear(), 1.0, solver="cg").fit(X, y).predict(X), expected, 1e-5)


def test_coefficients_cannot_part_from_the_predictions(rng):
    model = ok.KernelRidge().fit(rng.normal(size=(9, 2)), rng.normal(size=9))
    with pytest.raises(ValueError, match="read-only"):
        model.dual_coef_ *= 2
