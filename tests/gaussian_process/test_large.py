"""Past the dense limit, which a small max_memory brings down to sizes that can be checked."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from opkern import GaussianProcess, KernelRidge
from opkern import kernels as k
from opkern.estimators._gp import uncertainty
from support import reference
from support.catalogue import B2, CATALOGUE
from support.checks import assert_close
from support.reference.process import Process, blocks_of

_ROUGH = k.Matern(0.05, nu=1.5)
# (kernel, columns, outputs, share of the last output that is missing)
PROBLEMS = {
    "rough": (_ROUGH, 2, 1, 0),
    "line": (k.Laplace(0.1), 1, 2, 0.5),
    "smooth": (k.Gaussian(0.3), 2, 1, 0),
    "two scales": (0.1 * _ROUGH + k.Gaussian(0.5), 2, 1, 0),
    "six columns": (k.Matern(0.7), 6, 1, 0),
    "linear": (k.Linear(), 3, 1, 0),
    "rare output": (k.Separable(_ROUGH, B2), 2, 2, 0.9),
}


def waves(rng, n, d=2, T=2):
    X = rng.random((n, d))
    return X, np.sin(X @ rng.normal(0, 8, (d, T))) + 0.1 * rng.normal(size=(n, T))


def both_ways(kernel, X, Y, max_memory="16MB"):
    exact, large = (
        GaussianProcess(kernel, 0.01, optimize=False, max_memory=limit).fit(X, Y)
        for limit in (None, max_memory)
    )
    assert (exact.inference_method_, large.inference_method_) == ("exact", "neighbors")
    return exact, large


@pytest.mark.parametrize("name", PROBLEMS)
def test_standard_deviations_are_within_two_percent(rng, name, monkeypatch):
    monkeypatch.setattr(uncertainty, "_NEIGHBOURS_SHARE", np.inf)  # as where exact ones are dear
    kernel, d, T, missing = PROBLEMS[name]
    X, Y = waves(rng, 2500, d, T)
    Y[rng.random(len(Y)) < missing, -1] = np.nan
    exact, large = both_ways(kernel, X, Y)
    Z = np.vstack([rng.uniform(-0.1, 1.1, (20, d)), np.full(d, 5)])
    (mean, std), (large_mean, large_std) = (m.predict(Z, return_std=True) for m in (exact, large))
    assert_close(large_mean, mean, 1e-4)
    assert_close(large_std, std, 0.02, std)


def test_neighbourhoods_settle_where_the_kernel_is_local(rng, monkeypatch):
    monkeypatch.setattr(uncertainty, "_NEIGHBOURS_SHARE", np.inf)
    (X, Y), options = waves(rng, 2500), {"kernel": k.Separable(_ROUGH, B2), "optimize": False}
    exact = GaussianProcess(noise=0.01, **options).fit(X, Y)
    monkeypatch.setattr(uncertainty, "_FACTORISE_LIMIT", 0)
    large = GaussianProcess(noise=0.01, **options).fit(X, Y)
    monkeypatch.delattr(uncertainty._core, "iterative_posterior")
    Z = rng.uniform(0.1, 0.9, (30, 2))
    for method in ("predict", "predict_jacobian"):
        expected, found = (getattr(m, method)(Z, return_cov="blocks")[1] for m in (exact, large))
        std = np.sqrt(expected.diagonal(axis1=1, axis2=2))
        assert_close(found, expected, 0.02, std[:, :, None] * std[:, None])
    assert large.inference_method_ == "neighbors"
    assert large._uncertainty._factorised is None


@pytest.mark.parametrize("layout", ["known errors", "directions"])
def test_dense_data_are_merged_into_bins(rng, monkeypatch, layout):
    """Each variance averages hundreds of rows here, more than a summary of single rows can hold."""
    monkeypatch.setattr(uncertainty, "_NEIGHBOURS_SHARE", np.inf)
    X, Y = waves(rng, 2500, d=1)
    arguments = {"y": Y, "y_std": rng.uniform(0, 2, Y.shape)}
    if layout == "directions":
        arguments = {"y": Y[:, 0], "directions": np.hstack([np.cos(30 * X), np.sin(30 * X)])}
    exact, large = (
        GaussianProcess(k.Matern(0.3), 1.0, optimize=False, max_memory=limit).fit(X, **arguments)
        for limit in (None, "24MB")
    )
    assert large.inference_method_ == "neighbors"
    monkeypatch.delattr(uncertainty._core, "iterative_posterior")
    Z = np.linspace(0, 1, 9)[:, None]
    std = exact.predict(Z, return_std=True)[1]
    assert_close(large.predict(Z, return_std=True)[1], std, 0.02, std)


def test_joint_covariances_are_exact_and_parts_are_close(rng, Z):
    X, Y = waves(rng, 2200, T=1)
    exact, large = both_ways(0.1 * _ROUGH + k.Gaussian(0.5), X, Y)
    large = pickle.loads(pickle.dumps(large))
    assert_close(large.predict(Z, return_cov=True)[1], exact.predict(Z, return_cov=True)[1], 1e-5)
    std = exact.predict_parts(Z, return_std=True)[1]
    assert_close(large.predict_parts(Z, return_std=True)[1], std, 0.02, std)


@pytest.mark.parametrize("layout", ["complete", "gaps", "directions"])
@pytest.mark.parametrize(
    "name", ["matern-2.5", "separable", "separable-singular", "function-valued", "helmholtz"]
)
def test_iterative_solves_match_the_dense_formulas(rng, name, layout, monkeypatch):
    for constant in ("_FACTORISE_LIMIT", "_NEIGHBOURS_SHARE", "_SOLVE_WORK", "_COLUMN_WORK"):
        monkeypatch.setattr(uncertainty, constant, 0)
    kernel, points = CATALOGUE[name].kernel, CATALOGUE[name].points
    X, Z = points(rng, 400), points(rng, 5)
    T = max(reference.n_outputs(kernel, X), 2)
    arguments = {"y": rng.normal(size=(400, T)), "noise": np.linspace(0.1, 0.3, T)}
    if layout == "gaps":
        arguments["y"][rng.random((400, T)) < 0.4] = np.nan
    elif layout == "directions":
        arguments = {"y": rng.normal(size=400), "directions": rng.normal(size=(400, T)), "noise": 1}
    cov = Process(kernel, X, **arguments).predict(Z)[1]
    model = GaussianProcess(kernel, arguments.pop("noise"), optimize=False).fit(X, **arguments)
    assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-6)
    assert_close(model.predict(Z, return_cov="blocks")[1], blocks_of(cov, T), 1e-6)
    assert_close(model.predict(Z, return_std=True)[1].ravel() ** 2, cov.diagonal(), 1e-6)
    assert model._uncertainty._factorised is None


def test_many_small_calls_earn_a_factorisation(rng, monkeypatch):
    monkeypatch.setattr(uncertainty, "_FACTORISE_LIMIT", 0)
    monkeypatch.setattr(uncertainty, "_SOLVE_WORK", 10)
    X, Y = waves(rng, 600, T=1)
    model, has_factor = GaussianProcess(_ROUGH, 0.01, optimize=False).fit(X, Y), []
    for row in X[:9]:
        model.predict([row], return_cov=True)
        has_factor.append(model._uncertainty._factorised is not None)
    assert (has_factor[0], has_factor[-1]) == (False, True)


def test_blocks_learn_what_the_exact_likelihood_does(rng):
    X = rng.random((1800, 2))
    K = reference.gram(k.Matern([0.05, 0.1]), X)
    y = np.linalg.cholesky(K + 0.04 * np.eye(len(X))) @ rng.normal(size=len(X))
    exact, large = (GaussianProcess(max_memory=limit).fit(X, y) for limit in (None, "12MB"))
    assert (exact.learning_method_, large.learning_method_) == ("exact", "blocks")
    scales = exact.kernel_.base.length_scale
    assert_close(large.kernel_.base.length_scale, scales, 0.1, scales)
    assert_close(large.noise_, exact.noise_, 0.05)
    ridge = KernelRidge(large.kernel_, large.noise_).fit(X, y)
    assert_close(large.predict(X), ridge.predict(X), 1e-4)


def test_update_may_cross_the_limit(rng, Z):
    X, Y = waves(rng, 2200, T=1)
    model = GaussianProcess(_ROUGH, 0.01, optimize=False, max_memory="16MB").fit(X[:99], Y[:99])
    assert model.update(X[99:], Y[99:]).inference_method_ == "neighbors"
    assert_close(model.predict(Z), KernelRidge(_ROUGH, 0.01).fit(X, Y).predict(Z), 1e-4)


def projected(kernel, centres):
    """The kernel within the span of its sections at the centres."""
    inverse = np.linalg.pinv(reference.gram(kernel, centres), 1e-12, hermitian=True)

    def function(A, B):
        return reference.gram(kernel, A, centres) @ inverse @ reference.gram(kernel, centres, B)

    return k.Custom(function, reference.n_outputs(kernel, centres))


@pytest.mark.parametrize("layout", ["complete", "gaps", "directions"])
@pytest.mark.parametrize(
    "name", ["matern-2.5", "linear", "separable", "separable-singular", "helmholtz", "custom"]
)
def test_centres_match_the_dense_formulas(rng, name, layout):
    kernel, points = CATALOGUE[name].kernel, CATALOGUE[name].points
    X, centres, Z = points(rng, 60), points(rng, 9), points(rng, 5)
    T = max(reference.n_outputs(kernel, X), 1 if layout == "complete" else 2)
    arguments = {"y": rng.normal(size=(60, T)) + 4, "y_std": rng.random(60)}
    if layout == "gaps":
        arguments["y"][rng.random((60, T)) < 0.4] = np.nan
    elif layout == "directions":
        arguments |= {"y": rng.normal(size=60), "directions": rng.normal(size=(60, T))}
    inside = projected(kernel, centres)
    process = Process(inside, X, noise=0.2, **arguments)
    mean, cov = process.predict(Z)
    cov += process.gram(kernel, Z, Z) - process.gram(inside, Z, Z)

    model = GaussianProcess(kernel, 0.2, optimize=False, centers=centres)
    model.fit(X[:40], **{key: value[:40] for key, value in arguments.items()})
    model.update(X[40:], **{key: value[40:] for key, value in arguments.items()})
    assert model.inference_method_ == "centers"
    assert model.log_marginal_likelihood_ == pytest.approx(process.log_likelihood, abs=1e-7)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_close(copy.predict(Z), mean, 1e-8)
        assert_close(copy.predict(Z, return_cov=True)[1], cov, 1e-8)
        assert_close(copy.predict(Z, return_cov="blocks")[1], blocks_of(cov, T), 1e-8)


@pytest.mark.parametrize("kernel", [None, k.Linear() + k.Matern()])
def test_centres_at_every_row_give_the_exact_model(X, Y, Z, kernel):
    Y = Y * [1e-9, 1] + [0, 1e6]
    exact = GaussianProcess(kernel).fit(X, Y)
    centred = GaussianProcess(kernel, centers=np.vstack([X, X[:3]])).fit(X, Y)
    assert centred.log_marginal_likelihood_ == pytest.approx(exact.log_marginal_likelihood_, 1e-6)
    unit = Y.std(axis=0)
    assert_close(centred.predict(Z, True), exact.predict(Z, True), 1e-5, unit)
    assert_close(centred.predict_parts(Z, True), exact.predict_parts(Z, True), 1e-4, unit)
    assert_close(
        centred.predict_jacobian(Z, True), exact.predict_jacobian(Z, True), 1e-4, unit[:, None]
    )


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_count_of_centres_gives_the_mean_of_kernel_ridge(rng, container):
    X, Y = waves(rng, 1300)
    model = GaussianProcess(centers=60, max_memory="5MB").fit(container(X), Y)
    ridge = KernelRidge(model.kernel_, model.noise_, centers=60).fit(container(X), Y)
    assert model.X_fit_.shape == (60, 2)
    assert_close(model.predict(X), ridge.predict(X), 1e-4)


def test_centres_warn_of_an_open_intercept_and_refuse_what_cannot_fit(X, Y, rng):
    Y[:, 1] = np.nan
    with pytest.warns(UserWarning, match="intercept open, in column 1"):
        model = GaussianProcess(k.Separable(k.Matern(), B2), optimize=False, centers=9).fit(X, Y)
    assert model.intercept_[1] == 0
    with pytest.raises(MemoryError, match="fewer centers"):
        model.set_params(centers=rng.random((5000, 2)), max_memory="100MB").fit(X, Y)
