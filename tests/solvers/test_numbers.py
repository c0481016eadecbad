"""Inputs on which rounding, units or repeats lead a careless solver astray."""

import re

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from opkern import KernelRidge
from opkern import kernels as k
from support import reference
from support.catalogue import B3, cloud, wide
from support.checks import assert_close

GAUSSIAN = k.Gaussian(1)


@pytest.fixture(params=["auto", "cholesky", "spectral", "cg"])
def solver(request):
    return request.param


@pytest.fixture
def ridge(solver):
    def make(kernel=GAUSSIAN, alpha=0.1, fit_intercept=False):
        return KernelRidge(kernel, alpha, fit_intercept=fit_intercept, solver=solver, tol=1e-11)

    return make


@pytest.fixture(params=[GAUSSIAN, k.Separable(GAUSSIAN, B3)], ids=["scalar", "coupled"])
def kernel(request):
    return request.param


@pytest.fixture
def sample(rng):
    """Inputs, three outputs and queries."""
    X = cloud(rng, 90)
    return X, np.sin(X) + 0.1 * cloud(rng, 90), cloud(rng, 10)


@pytest.mark.parametrize(("start", "dtype"), [(1.7e9, np.float64), (30000, np.float32)])
@pytest.mark.parametrize("d", [1, 3, 300])
def test_neighbours_far_from_the_origin(start, dtype, d):
    X = np.full((2, d), start, dtype=dtype)
    X[1, d // 2] += 1
    for value in [GAUSSIAN(X)[0, 1], GAUSSIAN(X[:1], X[1:]), GAUSSIAN.apply(X[:1], X, [0, 1])]:
        assert value.item() == pytest.approx(np.exp(-0.5), rel=1e-14)


@pytest.mark.parametrize("d", [3, 300])
@pytest.mark.parametrize("radial", [GAUSSIAN, k.Matern(0.7, nu=1.5), k.Laplace(1.3)])
def test_shifting_all_points_changes_nothing(ridge, radial, d, rng):
    # On a binary lattice the shift itself is exact.
    X, y = np.round(wide(rng, 80, d) * 1024) / 1024, rng.normal(size=70)
    here, there = (ridge(radial).fit(P[:70], y).predict(P[70:]) for P in (X, X + 1.7e9))
    assert_close(there, here, 1e-9)


@pytest.mark.parametrize("d", [1, 300])
def test_a_distant_query_does_not_disturb_the_others(d, rng):
    model = KernelRidge(GAUSSIAN, 0.1).fit(2.5 + wide(rng, 20, d), rng.normal(size=20))
    queries = np.repeat([[2.5], [1e9]], d, axis=1)
    assert_close(model.predict(queries), [*model.predict(queries[:1]), model.intercept_], 1e-13)


def test_repeated_points_with_noise(ridge):
    model = ridge(alpha=1).fit([[0], [0], [50]], [1, 3, 7])
    assert_close(model.predict([[0], [50]]), [4 / 3, 3.5], 1e-10)


@pytest.mark.filterwarnings("ignore:.*singular")
@pytest.mark.parametrize(("weights", "mean"), [(None, 2), ([3, 1, 1], 1.5)])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_repeated_points_without_noise_count_as_their_mean(ridge, weights, mean, fit_intercept):
    model = ridge(alpha=0, fit_intercept=fit_intercept).fit([[0], [0], [50]], [1, 3, 7], weights)
    assert_close(model.predict([[0], [50]]), [mean, 7], 1e-10)


@pytest.mark.filterwarnings("ignore:.*singular")
def test_repeats_without_noise_are_averaged_for_each_output(ridge, kernel, rng):
    sites, Y = 2 * cloud(rng, 3), cloud(rng, 30)
    model = ridge(kernel, alpha=0).fit(np.repeat(sites, 10, axis=0), Y)
    assert_close(model.predict(sites), Y.reshape(3, 10, 3).mean(axis=1), 1e-9)


def test_no_noise_interpolates(ridge, sample):
    X, Y, Z = sample
    kernel = k.Separable(k.Matern(1.0, nu=1.5), B3)
    model = ridge(kernel, alpha=0, fit_intercept=True).fit(X, Y)
    assert_close(model.predict(X), Y, 1e-9)
    assert_close(model.predict(Z), reference.fit(kernel, X, Y, 0).predict(Z), 1e-8)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "spectral"])
def test_a_singular_system_gives_least_squares_and_a_warning(ridge, sample, rng):
    (X, Y, Z), weights = sample, rng.uniform(0.5, 2, size=90)
    with pytest.warns(Warning, match="singular"):
        model = ridge(k.Custom(lambda x, z: x @ z.T + 1), alpha=0).fit(X, Y, weights)
    root = np.sqrt(weights)[:, None]
    theta = np.linalg.lstsq(root * np.column_stack([X, np.ones(90)]), root * Y)[0]
    assert_close(model.predict(Z), Z @ theta[:3] + theta[3], 1e-8)
    in_feature_space = KernelRidge(k.Polynomial(1), alpha=0).fit(X, Y, weights)
    assert_close(in_feature_space.predict(Z), Z @ theta[:3] + theta[3], 1e-8)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "spectral"])
@pytest.mark.parametrize("alpha", [1e-3, 1e-5, 1e-7, 1e-10])
def test_direct_solvers_leave_the_residual_of_a_float64_solve(ridge, alpha, rng):
    X = cloud(rng, 600, 2)
    y = np.sin(X).sum(axis=1) + 0.01 * rng.normal(size=600)
    A = reference.gram(GAUSSIAN, X) + alpha * np.eye(600)
    c = ridge(alpha=alpha).set_params(tol=1e-6).fit(X, y)
    direct = c.n_iter_ == 0 or c.solver_ == "cholesky"
    bound = 1e-14 * np.linalg.norm(A, 1) * np.linalg.norm(c.dual_coef_)
    assert np.linalg.norm(A @ c.dual_coef_ - y) <= (bound if direct else 1e-6 * np.linalg.norm(y))


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("factor", [0, 1e-12, 1e12, 1e-100, 1e100])
def test_predictions_scale_with_the_outputs(ridge, kernel, sample, factor, fit_intercept):
    X, Y, Z = sample
    model = ridge(kernel, fit_intercept=fit_intercept).fit(X, factor * Y)
    expected = reference.fit(kernel, X, Y, 0.1, fit_intercept=fit_intercept).predict(Z)
    assert_close(model.predict(Z), factor * expected, 1e-9)


def test_predictions_shift_with_the_outputs(ridge, kernel, sample):
    X, Y, Z = sample
    Y = (Y + 1e9) - 1e9
    model, expected = ridge(kernel, fit_intercept=True), reference.fit(kernel, X, Y, 0.1)
    assert_close(model.fit(X, Y + 1e9).dual_coef_, expected.dual_coef, 1e-8)
    assert_close(model.predict(Z) - 1e9, expected.predict(Z), 3e-7, scale=1)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_huge_output_does_not_cost_the_others_digits(ridge, sample, fit_intercept):
    (X, Y, Z), units = sample, np.array([1, 1e9, 0])
    expected = reference.fit(GAUSSIAN, X, Y, 0.1, fit_intercept=fit_intercept).predict(Z)
    model = ridge(fit_intercept=fit_intercept).fit(X, Y * units)
    assert_close(model.predict(Z), expected * units, 1e-9, units)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(
    ("solver", "gaps"),
    [(solver, gaps) for solver in ("auto", "cholesky", "cg") for gaps in (0, 0.3)]
    + [("spectral", 0)],
)
def test_coupled_outputs_may_have_any_units(ridge, sample, gaps, fit_intercept, rng):
    (X, Y, Z), D = sample, np.array([1, 1e9, 1e-9])
    Y[rng.random(Y.shape) < gaps] = np.nan
    plain = reference.fit(k.Separable(GAUSSIAN, B3), X, Y, 0.1, fit_intercept=fit_intercept)
    model = ridge(k.Separable(GAUSSIAN, B3 * np.outer(D, D)), 0.1 * D**2, fit_intercept)
    assert_close(model.fit(X, Y * D).predict(Z), plain.predict(Z) * D, 1e-9, D)


@pytest.mark.parametrize("factor", [1e10, 1e-10])
def test_weights_and_alpha_scale_together(ridge, kernel, sample, factor, rng):
    (X, Y, Z), weights = sample, rng.uniform(0.2, 5, size=90)
    model = ridge(kernel, 0.1 * factor, fit_intercept=True).fit(X, Y, factor * weights)
    expected = reference.fit(kernel, X, Y, 0.1, sample_weight=weights)
    assert_close(model.predict(Z), expected.predict(Z), 1e-9)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "spectral"])
def test_weights_of_very_different_sizes(ridge, kernel, sample, rng):
    (X, Y, Z), weights = sample, 10 ** rng.uniform(-12, 3, size=90)
    model = ridge(kernel, fit_intercept=True).fit(X, Y, weights)
    expected = reference.fit(kernel, X, Y, 0.1, sample_weight=weights)
    assert_close(model.predict(Z), expected.predict(Z), 1e-8)


@pytest.mark.parametrize("tile", [4, 8, 16, 32, 64, 128, 256, 512, 1024])
def test_accuracy_does_not_jump_at_any_size(tile, rng):
    kernel, X, Y = k.Matern(1.5), cloud(rng, tile + 1), cloud(rng, tile + 1, 2)
    K = reference.gram(kernel, X)
    for n in (tile - 1, tile, tile + 1):
        for solver in ("auto", "cholesky", "spectral", "cg"):
            model = KernelRidge(kernel, 0.05, solver=solver, tol=1e-11).fit(X[:n], Y[:n])
            C = model.dual_coef_
            assert_close(K[:n, :n] @ C + 0.05 * C + model.intercept_, Y[:n], 1e-10)
            assert_close(C.sum(axis=0), np.zeros(2), 1e-12, np.abs(C).sum())


def numbers_in(warning):
    return [float(text) for text in re.findall(r"\d+\.?\d*(?:e[-+]?\d+)?", str(warning.message))]


def test_an_unreachable_tolerance_stops_with_the_residual_reached(kernel, sample):
    X, Y, Z = sample
    with pytest.warns(ConvergenceWarning) as caught:
        model = KernelRidge(kernel, 0.1, solver="cg", tol=1e-30).fit(X, Y)
    assert 1e-30 < model.residual_ < 1e-12
    assert model.n_iter_ < 500
    assert pytest.approx(model.residual_, rel=0.1, abs=0) in numbers_in(caught[0])
    assert_close(model.predict(Z), reference.fit(kernel, X, Y, 0.1).predict(Z), 1e-10)


def test_a_length_scale_that_isolates_every_point_is_warned_of(ridge):
    X = 250.0 * np.arange(30)[:, None]
    with pytest.warns(UserWarning, match="length_scale") as caught:
        ridge().fit(X, np.sin(X[:, 0]))
    assert pytest.approx(250, rel=0.01) in numbers_in(caught[0])


@pytest.mark.parametrize("kernel", [None, k.Separable(k.Matern())], ids=["default", "coupled"])
def test_defaults_do_not_depend_on_units(data, kernel, rng):
    (X, Y), units = data.meuse(), np.array([1e-6, 1e3, 1, 1e9])
    Y[rng.random(Y.shape) < 0.2] = np.nan
    in_metres = KernelRidge(kernel).fit(X[:120], Y[:120]).predict(X[120:])
    in_kilometres = KernelRidge(kernel).fit(X[:120] / 1e3, Y[:120] * units).predict(X[120:] / 1e3)
    assert_close(in_kilometres / units, in_metres, 1e-9, in_metres.max(axis=0))
