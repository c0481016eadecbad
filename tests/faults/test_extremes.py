"""Offsets, units and distances at which a formula taken literally rounds away or overflows."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import opkern as ok
from opkern import kernels as k
from support import reference
from support.catalogue import B2
from support.checks import assert_close

REGRESSORS = {
    "ridge": lambda kernel: ok.KernelRidge(kernel, 1.0),
    "cholesky": lambda kernel: ok.KernelRidge(kernel, 1.0, solver="cholesky"),
    "search": lambda kernel: ok.KernelRidgeCV(kernel, [1.0]),
    "process": lambda kernel: ok.GaussianProcess(kernel, 1.0, optimize=False),
}


def lattice(rng, n, d):
    """Points to which an offset is added exactly."""
    return np.round(rng.normal(size=(n, d)) * 1024) / 1024


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("offset", [1e6, 1.7e9])
@pytest.mark.parametrize(("n", "d"), [(20, 30), (50, 30), (200, 3)])
def test_a_linear_kernel_far_from_the_origin_is_ridge_regression(name, offset, n, d, rng):
    X, y, Z = lattice(rng, n, d), rng.normal(size=n), lattice(rng, 5, d)
    model = REGRESSORS[name](k.Linear()).fit(X + offset, y)
    expected = Ridge(1.0).fit(X, y).predict(Z)
    assert_close(model.predict(Z + offset), expected, 1e-11)
    expansion = model.kernel_.apply(Z + offset, model.X_fit_, model.dual_coef_)
    assert_close(expansion + model.intercept_, expected, 1e-11)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_trend_in_timestamps_inside_a_sum(name, rng, tmp_path):
    kernel = k.Separable(2 * k.Linear().on([1]), B2) + k.Gaussian(2.0)
    X, Y, Z, offset = lattice(rng, 40, 2), rng.normal(size=(40, 2)), lattice(rng, 5, 2), [0, 1.7e9]
    ok.save(REGRESSORS[name](kernel).fit(X + offset, Y), tmp_path / "model")
    expected = reference.fit(kernel, X, Y, 1.0).predict(Z)
    assert_close(ok.load(tmp_path / "model").predict(Z + offset), expected, 1e-11)


def test_the_origin_stays_where_no_intercept_absorbs_its_move(rng):
    X, Y = rng.normal(size=(20, 2)) + 1e4, rng.normal(size=(20, 2))
    assert isinstance(
        ok.KernelRidge(k.Linear(), 1, fit_intercept=False).fit(X, Y).kernel_, k.Linear
    )
    Y[:, 1] = np.nan
    with pytest.warns(UserWarning, match="intercept open"):
        model = ok.KernelRidge(k.Separable(k.Linear(), B2), 1).fit(X, Y)
    assert isinstance(model.kernel_.base, k.Linear)


@pytest.mark.parametrize("estimator", [ok.KernelRidge, ok.KernelRidgeCV, ok.GaussianProcess])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_units_whose_squares_are_out_of_range(estimator, container, unit, rng):
    X, Z = rng.normal(size=(40, 2)), rng.normal(size=(5, 2))
    y = np.sin(X).sum(axis=1) + 0.1 * rng.normal(size=40)
    plain, scaled = (estimator().fit(container(X * factor), y) for factor in (1, unit))
    assert_close(scaled.predict(Z * unit), plain.predict(Z), 1e-6)
    assert_close(scaled.predict_jacobian(Z * unit) * unit, plain.predict_jacobian(Z), 1e-6)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_derivative_kernel_whose_values_are_out_of_range_is_refused(unit, rng):
    X = rng.normal(size=(10, 2))
    with pytest.raises(ValueError, match=r"length_scale.*rescale X"):
        ok.KernelRidge(k.CurlFree(k.Gaussian())).fit(X * unit, X)


@pytest.mark.parametrize("field", [k.CurlFree, k.DivergenceFree, k.WithGradient])
@pytest.mark.parametrize("radial", [k.Gaussian(1), k.Matern(0.5), k.RationalQuadratic(1, 2)])
def test_a_field_returns_to_its_intercept_however_far_away(field, radial, rng):
    kernel, X, far = field(radial), rng.normal(size=(9, 2)), np.array([[1e200, -1e200]])
    Y = rng.normal(size=(9, len(kernel.diag(far))))
    model = ok.GaussianProcess(kernel, 0.1, optimize=False).fit(X, Y)
    assert not kernel(X, far).any()
    assert not model.predict_jacobian(far).any()
    mean, std = model.predict(far, return_std=True)
    assert_close(mean[0], model.intercept_, 0)
    assert_close(std, model.predict([[1e9, 1e9]], return_std=True)[1], 1e-12)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [k.Laplace(1), k.Separable(k.Laplace(1), B2)])
def test_many_repeats_without_noise_cost_only_the_distinct_rows(container, kernel, rng):
    sites, Y = rng.normal(size=(50, 2)), rng.normal(size=(400, 50, 2))
    weights = rng.uniform(0.1, 2, Y.shape) * (rng.random(Y.shape) < 0.7)
    X = container(np.tile(sites, (400, 1)))
    model = ok.KernelRidge(kernel, 0, max_memory="10MB")
    with pytest.warns(UserWarning, match="weighted mean"):
        model.fit(X, Y.reshape(-1, 2), weights.reshape(-1, 2))
    assert_close(model.predict(sites), np.average(Y, axis=0, weights=weights), 1e-10)


def test_readings_are_merged_only_along_the_same_direction():
    directions = [[1, 0], [0, 1], [1, 0]]
    model = ok.KernelRidge(k.Separable(k.Gaussian(1), B2), 0, fit_intercept=False)
    with pytest.warns(UserWarning, match="weighted mean"):
        model.fit(np.zeros((3, 1)), [1, 7, 3], directions=directions)
    assert_close(model.predict([[0]]), [[2, 7]], 1e-12)


def test_a_sparse_width_that_would_overflow_is_refused():
    X = sparse.csr_array(([1.0, 2.0], [0, 5], [0, 1, 2]), shape=(2, 2**62))
    with pytest.raises(ValueError, match=r"at most 2\^48 columns"):
        ok.KernelRidge(k.Linear(), 1).fit(X, [1, 2])


def test_a_long_sum_prints_each_term_a_few_times():
    class Counted(float):
        prints = 0

        def __repr__(self):
            Counted.prints += 1
            return "2.0"

    kernel, text = k.Matern(Counted(2)), "Matern(length_scale=2.0)"
    for _ in range(12):
        kernel, text = kernel + k.Linear(), f"Sum(k1={text}, k2=Linear())"
    assert repr(kernel) == text
    assert "Matern" in repr(ok.KernelRidge(kernel))
    assert Counted.prints < 20


def test_a_kernel_at_the_end_of_the_range_is_refused(rng):
    X = rng.normal(size=(6, 3))
    kernel = k.Separable(k.Gaussian(1), 1e306 * B2)
    with pytest.raises(ValueError, match="rescale"):
        ok.KernelRidge(kernel, 1e-3, solver="cg").fit(X, np.where(np.eye(6, 2), np.nan, X[:, :2]))


@pytest.mark.parametrize(
    ("container", "options"), [(sparse.csr_array, {}), (np.asarray, {"centers": 10})]
)
def test_sparse_rows_and_centres_far_from_the_origin(container, options, rng):
    X, y, offset = lattice(rng, 200, 3), rng.normal(size=200), [1.7e9, 0, 0]
    model = ok.KernelRidge(k.Linear(), 1.0, **options).fit(container(X + offset), y)
    assert_close(model.predict(container(X + offset)), Ridge(1.0).fit(X, y).predict(X), 1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_linear_columns_whose_scales_no_coefficients_can_bridge(container, rng):
    X, y = rng.normal(size=(500, 3)), rng.normal(size=500)
    with pytest.warns(UserWarning, match="like scales"):
        model = ok.KernelRidge(k.Linear(), 1.0).fit(container(X * [1e9, 1, 1]), y)
    widest = Ridge(0.0).fit(X[:, :1], y).predict(X[:, :1])
    assert_close(model.predict(container(X * [1e9, 1, 1])), widest, 1e-8)
    X *= [1e4, 1, 1]
    model.fit(container(X), y)
    assert_close(model.predict(container(X)), Ridge(1.0).fit(X, y).predict(X), 1e-5)


def test_a_prediction_that_overflows_is_refused(rng):
    model = ok.KernelRidge(k.Polynomial(3), 1.0).fit(rng.normal(size=(9, 2)), rng.normal(size=9))
    for predict in (model.predict, model.predict_jacobian):
        with pytest.raises(ValueError, match="overflows at row 1"):
            predict([[0, 0], [1e305, 1]])


@pytest.mark.parametrize("alpha", [0, 1e-8, 1])
def test_a_polynomial_in_raw_years_keeps_its_leading_part(alpha, rng):
    X = np.column_stack([rng.uniform(1990, 2020, 300), rng.normal(size=300) / 10])
    y = X[:, 0] - 2005 + rng.normal(size=300)
    with pytest.warns(UserWarning, match="singular"):
        model = ok.KernelRidge(k.Polynomial(3), alpha).fit(X, y)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 1.1


@pytest.mark.parametrize("fill", [False, True])
def test_skewed_columns_do_not_make_distinct_rows_copies(fill, rng):
    x = rng.normal(size=(400, 1))
    X = np.vstack([[-9999], x[1:]]) if fill else np.exp(2 * x)
    y = np.maximum(np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=400), 0)
    assert ok.KernelRidgeCV(k.Matern(0.3)).fit(X, y).cv_method_ == "leave-one-out"


def test_sparse_rows_far_from_the_origin_have_their_components(rng):
    X = lattice(rng, 50, 2)
    far = ok.KernelPCA(k.Linear(), 2).fit(sparse.csr_array(X + 1e8))
    assert_close(far.eigenvalues_, ok.KernelPCA(k.Linear(), 2).fit(X).eigenvalues_, 1e-9)
