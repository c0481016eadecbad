"""Rows at one place: copies of a measurement, true replicates, and repeats without noise."""

import numpy as np
import pytest
from scipy import sparse

from opkern import GaussianProcess, KernelRidge
from opkern import kernels as k
from opkern.estimators._gp import learning, uncertainty
from support.catalogue import B2
from support.checks import assert_close
from support.reference.process import Process


def assert_learned_alike(found, expected, X, tolerance=1e-2):
    assert_close(found.noise_, expected.noise_, tolerance, expected.noise_)
    assert_close(found.kernel_(X), expected.kernel_(X), tolerance)


def take(arguments, rows):
    return {name: value[rows] for name, value in arguments.items()}


@pytest.fixture
def copied(X, rng):
    """Every row, and then many of them again."""
    return np.append(np.arange(len(X)), rng.integers(len(X), size=90))


@pytest.mark.parametrize(
    "layout", ["one output", "two outputs", "gaps", "weights", "errors", "directions", "replicates"]
)
def test_copies_change_nothing_that_is_learned(X, Y, Z, rng, copied, layout):
    U = rng.normal(size=Y.shape)
    arguments = {"X": X, "y": Y} | {
        "one output": {"y": Y[:, 0]},
        "two outputs": {},
        "gaps": {"y": np.where((U > 1) & [True, False], np.nan, Y)},
        "weights": {"sample_weight": rng.uniform(0.5, 2, Y.shape)},
        "errors": {"y_std": rng.uniform(0, 0.05, len(X))},
        "directions": {"y": (U * Y).sum(axis=1), "directions": U},
        "replicates": {"X": np.tile(X[:25], (2, 1)), "y": np.tile(Y[:25], (2, 1)) + 0.1 * U},
    }[layout]
    given = take(arguments, copied)
    model = GaussianProcess().fit(**given)
    assert_learned_alike(model, GaussianProcess().fit(**arguments), X)
    process = Process(model.kernel_, noise=model.noise_, **given)
    assert model.log_marginal_likelihood_ == pytest.approx(process.log_likelihood, abs=1e-6)
    assert_close(model.predict(Z).ravel(), process.predict(Z)[0].ravel(), 1e-7)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_copies_may_differ_in_the_last_digits_of_their_place(X, Y, rng, copied, container):
    moved = X[copied] + 3e-5 * rng.normal(size=(len(copied), 2))
    found = GaussianProcess(k.Matern(1.0)).fit(container(moved), Y[copied])
    assert_learned_alike(found, GaussianProcess(k.Matern(1.0)).fit(X, Y), X)


def test_copies_may_differ_in_columns_that_the_kernel_does_not_read(X, Y, copied):
    kernel, numbered = k.Matern().on([0, 1]), np.column_stack([X[copied], range(len(copied))])
    found = GaussianProcess(kernel).fit(numbered, Y[copied])
    assert_learned_alike(found, GaussianProcess(kernel).fit(X, Y), X)


def test_the_most_precise_copy_counts(X, Y):
    errors = np.repeat([1.0, 0.05], len(X))
    found = GaussianProcess().fit(np.tile(X, (2, 1)), np.tile(Y, (2, 1)), y_std=errors)
    assert_learned_alike(found, GaussianProcess().fit(X, Y, y_std=0.05), X)


def test_one_output_may_be_copied_while_another_is_measured_again(X, Y, rng):
    X, Y = np.tile(X, (2, 1)), np.vstack([Y, Y + [0, 0.1] * rng.normal(size=Y.shape)])
    found = GaussianProcess().fit(X, Y)
    Y[50:, 0] = np.nan
    assert_learned_alike(found, GaussianProcess().fit(X, Y), X)


def test_copies_with_centres_blocks_and_updates(X, Y, Z, copied, monkeypatch):
    plain = GaussianProcess().fit(X, Y)
    centred = GaussianProcess(centers=X).fit(X[copied], Y[copied])
    assert_learned_alike(centred, plain, X)
    plain.update(X[copied[50:]], Y[copied[50:]])
    assert_close(centred.predict(Z, return_std=True), plain.predict(Z, return_std=True), 1e-3)
    monkeypatch.setattr(learning, "_EXACT_LIMIT", 0)
    blocks = GaussianProcess().fit(X[copied], Y[copied])
    assert blocks.learning_method_ == "blocks"
    assert_learned_alike(blocks, GaussianProcess().fit(X, Y), X)


@pytest.mark.parametrize("kind", ["exact", "rounded", "binary", "rare", "log counts", "rain"])
def test_replicates_tell_the_noise_even_if_they_agree_by_chance(rng, kind):
    places, count = 40, 8
    x = np.repeat(np.linspace(0, 6, places), count)
    wave, chance = np.sin(x), rng.random(len(x))
    y = {
        "exact": wave + 0.3 * rng.normal(size=len(x)),
        "rounded": np.round(300 * wave + 0.6 * rng.normal(size=len(x))),
        "binary": 1.0 * (chance < 0.5 + 0.4 * wave),
        "rare": 1.0 * (chance < 0.02),
        "log counts": np.log1p(rng.poisson(4 + 3 * wave)),
        "rain": rng.exponential(size=len(x)) * (chance < 0.3 + 0.2 * wave),
    }[kind]
    pooled = y.reshape(places, count).var(axis=1, ddof=1).mean()
    assert GaussianProcess().fit(x[:, None], y).noise_ == pytest.approx([pooled], rel=0.1)


def test_copies_of_coarse_values_count_once(X, Y, copied):
    grades = np.round(Y[:, 0])
    found = GaussianProcess().fit(X[copied], grades[copied])
    assert_learned_alike(found, GaussianProcess().fit(X, grades), X)


@pytest.fixture
def repeated(X, Y, rng):
    """Twenty places, twice each with other values and weights, and their weighted means."""
    weights = rng.uniform(0.5, 2, (2, 20, 1))
    values = Y[:20] + 0.1 * rng.normal(size=(2, 20, 2))
    means = (weights * values).sum(axis=0) / weights.sum(axis=0)
    return (np.tile(X[:20], (2, 1)), values.reshape(40, 2), weights.ravel()), (X[:20], means)


@pytest.mark.parametrize("method", ["exact", "neighbors", "update"])
def test_repeats_without_noise_are_their_weighted_mean(repeated, Z, method, monkeypatch):
    (given, means), kernel = repeated, k.Separable(k.Matern(1.0), B2)
    process = Process(kernel, *means, 0.0)
    model = GaussianProcess(kernel, 0, optimize=False)
    if method == "neighbors":
        monkeypatch.setattr(uncertainty, "_FACTORISE_LIMIT", 0)
    first = 20 if method == "update" else 0
    fit = model.fit(*(array[:first] for array in given)).update if first else model.fit
    with pytest.warns(UserWarning, match="weighted mean"):
        fit(*(array[first:] for array in given))
    with pytest.warns(UserWarning, match="weighted mean"):
        assert_close(model.dual_coef_, KernelRidge(kernel, 0).fit(*given).dual_coef_, 1e-8)
    mean, cov = process.predict(Z)
    assert_close(model.predict(Z), mean, 1e-9)
    assert_close(model.predict(Z, return_std=True)[1].ravel() ** 2, cov.diagonal(), 1e-9)
    if method != "neighbors":
        assert model.log_marginal_likelihood_ == pytest.approx(process.log_likelihood, abs=1e-7)


def test_learning_without_noise_sees_the_means_of_repeats(repeated, X):
    model = GaussianProcess(noise=0, fixed=["noise"])
    expected = model.fit(*repeated[1]).kernel_(X)
    with pytest.warns(UserWarning, match="weighted mean"):
        assert_close(model.fit(*repeated[0]).kernel_(X), expected, 2e-2)


def test_only_some_repeats_need_lack_noise(X, Y, Z, rng):
    X, errors = np.tile(X[:25], (2, 1)), rng.uniform(0.1, 0.3, Y.shape)
    errors[:5, 0], Y[25:30, 1] = 0, np.nan
    model = GaussianProcess(k.Matern(1.0), [0, 0.1], optimize=False).fit(X, Y, y_std=errors)
    process = Process(k.Matern(1.0), X, Y, [0, 0.1], y_std=errors)
    mean, cov = process.predict(Z)
    assert_close(model.predict(Z), mean, 1e-9)
    assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-9)
    assert model.log_marginal_likelihood_ == pytest.approx(process.log_likelihood, abs=1e-7)
