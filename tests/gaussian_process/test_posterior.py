"""Covariances, samples and updates against the dense formulas, for fixed parameters."""

import numpy as np
import pytest
from sklearn import gaussian_process

from opkern import GaussianProcess, KernelRidge
from opkern import kernels as k
from opkern.estimators._gp import uncertainty
from support import reference
from support.catalogue import B2, B3, CATALOGUE, GRID
from support.checks import assert_close
from support.reference.process import Process, blocks_of

MANY = np.diag(np.arange(1.0, 13)) + 0.5
# Each takes another route through the core: (kernel, outputs, whether y has gaps).
ROUTES = {
    "scalar": (k.Matern(1.0), 1, False),
    "scalar on three outputs": (k.Matern(1.0) + k.Linear(), 3, False),
    "scalar with gaps": (k.Matern(1.0) + k.Linear(), 3, True),
    "separable": (k.Separable(k.Matern(1.0), B3), 3, False),
    "separable with gaps": (k.Separable(k.Matern(1.0), B3), 3, True),
    "many outputs": (k.Separable(k.Matern(1.0), MANY), 12, False),
    "shared intercept": (k.FunctionValued(k.Matern(1.0), k.Matern(1.0), GRID), 4, False),
    "helmholtz": (k.CurlFree(k.Gaussian(1.0)) + k.DivergenceFree(k.Matern(2.0, 3.5)), 2, True),
}


def fixed(kernel, noise=0.1, **options):
    return GaussianProcess(kernel, noise, optimize=False, **options)


def draw(rng, route, n):
    kernel, T, has_gaps = ROUTES[route]
    Y = rng.normal(size=(n, T)) + 3
    Y[1:][(rng.random((n - 1, T)) < 0.3) & has_gaps] = np.nan
    return kernel, rng.normal(size=(n, 2)), Y, rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_every_form_of_covariance(rng, route, fit_intercept):
    kernel, X, Y, weights = draw(rng, route, 60 if route == "many outputs" else 260)
    T, Z = Y.shape[1], rng.normal(size=(800 // Y.shape[1], 2))
    noise = np.linspace(0.1, 0.3, T)
    model = fixed(kernel, noise, fit_intercept=fit_intercept).fit(X, Y, weights)
    expected = Process(kernel, X, Y, noise, weights, fit_intercept=fit_intercept)
    mean, cov = expected.predict(Z)
    assert model.log_marginal_likelihood_ == pytest.approx(expected.log_likelihood, rel=1e-10)
    assert_close(model.predict(Z), mean, 1e-9)
    assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-9)
    assert_close(model.predict(Z, return_cov="blocks")[1], blocks_of(cov, T), 1e-9)
    assert_close(model.predict(Z, return_std=True)[1] ** 2, cov.diagonal().reshape(-1, T), 1e-9)


@pytest.mark.parametrize("intercept", ["each", "shared"])
def test_many_outputs_on_a_band_and_then_on_an_eigensystem(rng, intercept, Z):
    n, T = 300, 10
    kernel = k.Separable(k.Matern(1.0), MANY[:T, :T])
    if intercept == "shared":
        kernel = k.FunctionValued(k.Matern(1.0), k.Matern(1.0), np.arange(T))
    X, Y, weights = rng.normal(size=(n, 2)), rng.normal(size=(n, T)) + 3, rng.uniform(0.5, 2, n)
    options = {"noise": np.linspace(0.1, 0.3, T)}
    model = fixed(kernel, **options).fit(X, Y, weights)
    process = Process(kernel, X, Y, sample_weight=weights, **options)
    mean, cov = process.predict(Z)
    assert model.log_marginal_likelihood_ == pytest.approx(process.log_likelihood, rel=1e-10)
    assert model.residual_ < 1e-12
    assert_close(model.predict(Z), mean, 1e-9)
    for is_banded in (True, False):
        assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-9)
        assert_close(model.predict(Z, return_cov="blocks")[1], blocks_of(cov, T), 1e-9)
        assert_close(model.predict(Z, return_std=True)[1].ravel() ** 2, cov.diagonal(), 1e-9)
        assert (model._uncertainty._factorised.patience < np.inf) == is_banded
        model.predict(np.tile(Z, (300, 1)), return_std=True)


@pytest.mark.parametrize("route", ROUTES)
def test_parts(rng, route, Z):
    kernel, X, Y, weights = draw(rng, route, 30)
    model, T = fixed(kernel).fit(X, Y, weights), Y.shape[1]
    process = Process(kernel, X, Y, 0.1, weights)
    expected = [process.predict(Z, term, with_intercept=False) for term in kernel._terms()]
    expected.append(process.predict(Z, 0 * kernel))
    covs = np.array([blocks_of(cov, T) for _, cov in expected])
    parts, std = model.predict_parts(Z, return_std=True)
    assert_close(parts, [mean for mean, _ in expected], 1e-9)
    assert_close(std**2, covs.diagonal(axis1=2, axis2=3), 1e-9)
    assert_close(model.predict_parts(Z, return_cov="blocks")[1], covs, 1e-9)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("name", [name for name, e in CATALOGUE.items() if e.differentiable])
def test_jacobian_covariance_is_that_of_differences(rng, name, has_gaps):
    entry = CATALOGUE[name]
    X, Z = entry.points(rng, 8), entry.points(rng, 2)
    d, T = X.shape[1], max(reference.n_outputs(entry.kernel, X), 1 + has_gaps)
    Y = rng.normal(size=(len(X), T))
    Y[0, 0] = np.nan if has_gaps else 0
    model = fixed(entry.kernel, "auto").fit(X, Y)
    _, blocks = model.predict_jacobian(Z, return_cov="blocks")
    _, std = model.predict_jacobian(Z, return_std=True)
    scale = np.abs(blocks).max() + 1e-3
    assert_close(std.reshape(2, -1) ** 2, blocks.diagonal(axis1=1, axis2=2), 1e-9, scale)

    step = 1e-4 * X.std()
    for z, block in zip(Z, blocks, strict=True):
        cov = model.predict(z + step * np.vstack([np.eye(d), -np.eye(d)]), return_cov=True)[1]
        difference = np.hstack([np.eye(d), -np.eye(d)]) / (2 * step)
        cov = cov.reshape(2 * d, T, 2 * d, T)
        expected = np.einsum("ci,ipjq,ej->pcqe", difference, cov, difference, optimize=True)
        assert_close(block, expected.reshape(T * d, T * d), 1e-2, scale)


@pytest.mark.parametrize("centers", [None, 40])
@pytest.mark.parametrize("layout", ["one output", "complete", "gaps", "directions"])
@pytest.mark.parametrize("d", [3, 37])
def test_a_radial_kernels_jacobian_errors_equal_those_of_the_general_route(rng, d, layout, centers):
    X, Z = rng.normal(size=(530, d)) + 1e3, rng.normal(size=(1300 // d, d)) + 1e3
    Z[0], Y = X[0], rng.normal(size=(530, 2))
    kernel = 2 * k.Matern(np.append(np.inf, np.linspace(2, 6, d - 1)), nu=1.5)
    kernel, arguments = {
        "one output": (kernel, {"y": Y[:, 0]}),
        "complete": (k.Separable(kernel, B2), {"y": Y}),
        "gaps": (k.Separable(kernel, B2), {"y": np.where(Y > 0.5, np.nan, Y)}),
        "directions": (kernel, {"y": X[:, 0], "directions": Y}),
    }[layout]
    options = {"centers": centers and X[:centers]}
    models = [fixed(own, **options).fit(X, **arguments) for own in (kernel, kernel.on(range(d)))]
    for form in ({"return_std": True}, {"return_cov": "blocks"}):
        assert_close(*(model.predict_jacobian(Z, **form)[1] for model in models), 1e-9)


@pytest.mark.parametrize("gaps_come_later", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_update_equals_a_fit_to_all(rng, route, gaps_come_later, Z):
    kernel, X, Y, weights = draw(rng, route, 330 if route != "many outputs" else 250)
    noise = np.linspace(0.1, 0.3, Y.shape[1])
    if gaps_come_later and route != "many outputs":
        Y[-5:, 0] = np.nan
    model = fixed(kernel, noise).fit(X[:100], Y[:100], weights[:100])
    for rows in (slice(100, 245), slice(245, 247), slice(247, None)):
        assert model.update(X[rows], Y[rows], weights[rows]) is model
    whole = fixed(kernel, noise).fit(X, Y, weights)
    assert model.residual_ < 1e-12
    assert model.log_marginal_likelihood_ == pytest.approx(whole.log_marginal_likelihood_, 1e-11)
    np.testing.assert_array_equal(model.X_fit_, X)
    assert_close(model.dual_coef_, whole.dual_coef_, 1e-9)
    assert_close(model.predict(Z, return_cov=True)[1], whole.predict(Z, return_cov=True)[1], 1e-9)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_update_evaluates_only_the_new_rows(rng, n_outputs):
    """Diagonals and the residual take some dozens of rows each, and a new factor half of all."""
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return np.exp(-np.abs(A - B.T))

    X, Y = rng.normal(size=(1501, 1)), rng.normal(size=(1501, n_outputs))
    model = fixed(k.Separable(k.Custom(counted), B2[:n_outputs, :n_outputs])).fit(X[1:], Y[1:])
    by_fit = sum(entries)
    model.update(X[:1], Y[:1])
    assert sum(entries) - by_fit < n_outputs * 1500 * 300 < n_outputs * 1500**2 / 2 < by_fit


def test_update_keeps_what_was_learned_and_takes_known_errors_and_directions(X, Y, Z, rng):
    U, errors = rng.normal(size=Y.shape), rng.uniform(0, 0.3, len(X))
    y = (U * Y).sum(axis=1)
    model = GaussianProcess().fit(X[:40], y[:40], directions=U[:40])
    kernel, noise = model.kernel_, model.noise_
    model.update(X[40:], y[40:], directions=U[40:], y_std=errors[40:])
    errors[:40] = 0
    mean, cov = Process(kernel, X, y, noise, directions=U, y_std=errors).predict(Z)
    assert_close(model.predict(Z), mean, 1e-7)
    assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-7)


def test_equals_scikit_learn(X, Y, Z):
    theirs = gaussian_process.GaussianProcessRegressor(
        gaussian_process.kernels.Matern(1.5, nu=2.5), alpha=0.1, optimizer=None
    ).fit(X, Y)
    ours = fixed(k.Matern(1.5), fit_intercept=False).fit(X, Y)
    assert_close(ours.predict(Z, return_std=True), theirs.predict(Z, return_std=True), 1e-10)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood_value_)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "spectral", "cg"])
def test_without_learning_it_is_kernel_ridge(X, Y, Z, solver):
    model = fixed(k.Separable(k.Matern()), "auto", solver=solver).fit(X, Y)
    ridge = KernelRidge(k.Separable(k.Matern())).fit(X, Y)
    assert model.solver_ == ("spectral" if solver == "auto" else solver)
    assert model.learning_method_ is None
    assert_close(model.noise_, ridge.alpha_, 0)
    assert_close(model.predict(Z), ridge.predict(Z), 1e-5)


@pytest.mark.parametrize("method", ["exact", "neighbors"])
@pytest.mark.parametrize("layout", ["complete", "gaps", "directions", "projection", "one point"])
def test_new_grid(X, rng, Z, layout, method, monkeypatch):
    def kernel(grid):
        if layout == "projection":
            return k.Projection(k.Matern(1.0), grid)
        return k.FunctionValued(k.Matern(1.0), k.Matern(1.0), grid)

    for constant in ("_FACTORISE_LIMIT", "_SOLVE_WORK", "_COLUMN_WORK") * (method == "neighbors"):
        monkeypatch.setattr(uncertainty, constant, 0)
    grid, extra = GRID[:1] if layout == "one point" else GRID, [0.1, 2.0, 3.0]
    T, Y = len(grid), rng.normal(size=(len(X), len(grid)))
    Y[::3, 0] = np.nan if layout == "gaps" else 1
    given, padded = {"y": Y}, {"y": np.pad(Y, ((0, 0), (0, 3)), constant_values=np.nan)}
    if layout == "directions":
        given, padded = ({"y": X[:, 0], "directions": U} for U in (Y, np.nan_to_num(padded["y"])))
    cov = Process(kernel([*grid, *extra]), X, noise=0.1, **padded).predict(Z)[1]
    cov = cov.reshape(7, T + 3, 7, T + 3)[:, T:, :, T:].reshape(21, 21)
    model = fixed(kernel(grid), tol=1e-10).fit(X, **given)
    assert model.inference_method_ == method
    assert_close(model.predict(Z, return_cov=True, grid=extra)[1], cov, 1e-9)
    assert_close(model.predict(Z, return_cov="blocks", grid=extra)[1], blocks_of(cov, 3), 1e-9)
    assert_close(model.predict(Z, True, grid=extra)[1].ravel() ** 2, cov.diagonal(), 1e-9)


def test_a_new_grid_keeps_a_separable_problem_small(rng):
    X, days = rng.random((100, 2)), np.arange(200.0)
    model = fixed(k.FunctionValued(k.Matern(1.0), k.Matern(30.0), days), max_memory="100MB")
    model.fit(X, rng.random((100, 200)))
    assert_close(
        model.predict(X, True, grid=days[::9]), np.array(model.predict(X, True))[..., ::9], 1e-7
    )


def test_centres_refuse_error_bars_on_a_new_grid(X, rng):
    model = fixed(k.FunctionValued(k.Matern(1.0), k.Matern(1.0), GRID), centers=9)
    with pytest.raises(ValueError, match="no uncertainty on a new grid"):
        model.fit(X, rng.random((50, 4))).predict(X, return_std=True, grid=[0.5])


def test_interval_adds_the_noise_and_known_errors(X, Y, Z):
    model, errors = fixed(k.Matern(1.0), [0.1, 0.2]).fit(X, Y), np.arange(7.0)
    mean, std = model.predict(Z, return_std=True)
    reach = 1.6448536269514722 * np.sqrt(std**2 + [0.1, 0.2] + errors[:, None] ** 2)
    assert_close(model.predict_interval(Z, 0.9, errors), [mean - reach, mean + reach], 1e-12)


def test_samples_have_the_posterior_moments(X, Y, Z):
    unit = np.array([1.0, 1e-9])
    kernel = k.Separable(k.Gaussian(1.0), B2 * np.outer(unit, unit))
    model, Z = fixed(kernel, 0.1 * unit**2).fit(X, Y * unit), np.vstack([Z, Z[:1]])
    mean, cov = model.predict(Z, return_cov=True)
    samples, std = model.sample_y(Z, 40_000), np.sqrt(cov.diagonal())
    assert samples.shape == (8, 2, 40_000)
    assert_close(samples.mean(axis=2), mean, 0.02, std.reshape(8, 2))
    assert_close(np.cov(samples.reshape(16, -1)), cov, 0.03, np.outer(std, std))
    np.testing.assert_array_equal(model.sample_y(Z, 2), model.sample_y(Z, 2))
    assert not np.allclose(model.sample_y(Z, 2), model.sample_y(Z, 2, random_state=1))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_samples_on_every_route(rng, route, fit_intercept, Z):
    kernel, X, Y, weights = draw(rng, route, 12)
    model = fixed(kernel, fit_intercept=fit_intercept).fit(X, Y, weights)
    mean, cov = Process(kernel, X, Y, 0.1, weights, fit_intercept=fit_intercept).predict(2 * Z[:4])
    samples, std = model.sample_y(2 * Z[:4], 40_000).reshape(len(cov), -1), np.sqrt(cov.diagonal())
    assert_close(samples.mean(axis=1), mean.ravel(), 0.025, std)
    assert_close(np.cov(samples), cov, 0.03, np.outer(std, std))


def test_samples_of_many_outputs_need_no_joint_matrix(rng):
    X, Z = rng.random((30, 2)), rng.random((100, 2))
    model = fixed(k.Separable(k.Matern(1.0)), max_memory="60MB").fit(X, rng.random((30, 100)))
    assert model.sample_y(Z, 3).shape == (100, 100, 3)
    with pytest.raises(MemoryError, match=r"Drawing functions at 1000 points.*fewer points"):
        model.sample_y(np.tile(Z, (10, 1)))


def test_a_sampled_residual_is_of_the_size_of_the_whole(rng):
    X, y = rng.normal(size=(900, 2)), rng.normal(size=900)
    model = fixed(k.Gaussian(1.0), 1e-3).fit(X, y)
    whole = np.linalg.norm(y - model.predict(X) - 1e-3 * model.dual_coef_) / np.linalg.norm(y)
    assert 0.1 * whole < model.residual_ < 10 * whole


def test_a_query_does_not_depend_on_the_others(rng):
    model = fixed(k.Gaussian(1.0)).fit(np.arange(5.0)[:, None], rng.normal(size=5))
    together = np.array(model.predict([[2.5], [1e9]], return_std=True))
    assert_close(together[:, :1], model.predict([[2.5]], return_std=True), 1e-14)


def test_a_missing_output_is_less_certain():
    kernel = k.Separable(k.Gaussian(1.0), [[1, 0.5], [0.5, 1]])
    model = fixed(kernel, 1.0, fit_intercept=False).fit([[0.0]], [[2, np.nan]])
    mean, std = model.predict([[0.0]], return_std=True)
    assert_close([mean[0], std[0] ** 2], [[1, 0.5], [0.5, 0.875]], 1e-14)


@pytest.mark.filterwarnings("ignore:The system is singular")
def test_no_negative_variance():
    x = np.linspace(0, 20, 25)[:, None]
    model = fixed(k.Polynomial(2), 1e-10, fit_intercept=False).fit(x, x[:, 0] ** 2)
    mean, std = model.predict(x + 0.1, return_std=True)
    assert_close(mean, (x[:, 0] + 0.1) ** 2, 1e-6)
    assert 0 <= std.min() <= std.max() < 1e-3
    assert model.predict(x, return_cov=True)[1].diagonal().min() >= 0


def test_repeats_without_noise_count_as_their_mean():
    with pytest.warns(UserWarning, match="singular"):
        model = fixed(k.Gaussian(1.0), 0, fit_intercept=False).fit([[0], [0], [50]], [1, 3, 7])
    assert_close(model.predict([[0], [50], [25]], return_std=True), [[2, 7, 0], [0, 0, 1]], 1e-6)


@pytest.mark.parametrize("route", ROUTES)
def test_a_large_mean_costs_no_digits(rng, route, Z):
    kernel, X, Y, _ = draw(rng, route, 30)
    Y = (Y + 1e9) - 1e9
    near, far = fixed(kernel).fit(X, Y), fixed(kernel).fit(X, Y + 1e9)
    assert_close(far.predict(Z) - 1e9, near.predict(Z), 1e-7)
    assert far.log_marginal_likelihood_ == pytest.approx(near.log_marginal_likelihood_, abs=1e-8)
