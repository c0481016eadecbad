"""Held-out predictions and errors equal those of really refitting, on every route."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

from opkern import KernelRidge, KernelRidgeCV
from opkern import kernels as k
from support import reference
from support.catalogue import CATALOGUE
from support.checks import assert_close
from support.problems import SEEDS, random_coupling, random_problem
from support.refitting import cross_validate, group_splits

pytestmark = pytest.mark.filterwarnings("ignore:The (data leave part|length scale)")


def check(model, X, y, splits, sample_weight=None, directions=None, groups=None, tolerance=1e-8):
    """Compare the winner's predictions, and the errors of the first and last alphas."""
    model.fit(X, y, sample_weight, directions, groups)

    def refit(alpha):
        return cross_validate(
            model.kernel_, X, y, alpha, splits, sample_weight, directions, model.fit_intercept
        )

    expected, _ = refit(model.alpha_)
    np.testing.assert_array_equal(np.isnan(model.cv_predictions_), np.isnan(expected))
    scale = max(np.nanmax(np.abs(y)), np.abs(np.nan_to_num(expected)).max())
    assert_close(np.nan_to_num(model.cv_predictions_), np.nan_to_num(expected), tolerance, scale)
    for index in {0, len(model.alphas_) - 1}:
        errors = refit(model.alphas_[index])[1]
        expected = np.nan if np.isnan(errors).all() else np.nanmean(errors)
        assert model.cv_errors_[0, index] == pytest.approx(
            expected, rel=100 * tolerance, nan_ok=True
        )


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_random_problems(seed):
    p, rng = random_problem(seed), np.random.default_rng(seed)
    n = min(len(p.X), int(rng.integers(2, 24)))
    weights = p.sample_weight
    if weights is not None and len(weights) == len(p.X):
        weights = weights[:n]
    directions = None if p.directions is None else p.directions[:n]
    alphas = np.mean(p.alpha) * np.geomspace(1, 30, rng.choice([1, 8, 200]))
    groups, cv, splits = None, None, group_splits(np.arange(n))
    if n > 3 and (kind := rng.integers(3)):
        if kind == 1:
            groups = rng.permutation(n) % rng.integers(2, n)
            splits = group_splits(groups)
        else:
            cv, alphas = ShuffleSplit(3, test_size=0.3, train_size=0.5, random_state=0), alphas[:3]
            splits = list(cv.split(p.X[:n]))
    model = KernelRidgeCV(p.kernel, alphas, cv=cv, fit_intercept=p.fit_intercept)
    check(model, p.X[:n], p.y[:n], splits, weights, directions, groups)


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_kernel(name, rng):
    entry = CATALOGUE[name]
    X = entry.points(rng, 9)
    Y = rng.normal(size=(9, reference.n_outputs(entry.kernel, X)))
    level = np.diag(reference.gram(entry.kernel, X)).mean()
    model = KernelRidgeCV(entry.kernel, level * np.geomspace(0.01, 1, 8))
    check(model, X, Y, group_splits(np.arange(9)))


def kernels(rng):
    grid = np.linspace(0, 1, 3)
    return {
        "scalar": k.Matern(1.5),
        "separable": k.Separable(k.Matern(1.5), random_coupling(rng, 3)),
        "shared intercept": k.FunctionValued(k.Matern(1.5), k.Laplace(1.0), grid),
        "field": k.CurlFree(k.Gaussian(1.0)),
        "features": k.Linear(),
        "separable features": k.Separable(k.Linear(), random_coupling(rng, 3)),
    }


# One alpha is factorised, a dozen share a band reduction, and hundreds an eigensystem.
@pytest.mark.parametrize("count", [1, 12, 400])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", kernels(np.random.default_rng(0)))
def test_groups_of_uneven_size(name, gaps, count, rng):
    groups = rng.permutation(np.repeat(np.arange(5), [1, 2, 13, 50, 5]))
    X, Y = rng.normal(size=(71, 3)), 10 + rng.normal(size=(71, 3))
    if gaps:
        Y[rng.random(Y.shape) < 0.3] = np.nan
    weights = rng.uniform(0.5, 2, 71) * (rng.random(71) < 0.9)
    model = KernelRidgeCV(kernels(rng)[name], np.geomspace(0.05, 5, count))
    check(model, X, Y, group_splits(groups), weights, groups=groups)
    assert model.cv_method_ == "leave-group-out"


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("n", [2, 3, 8, 9, 10, 17, 47, 48, 49, 191, 192, 193, 241, 385, 515, 1030])
def test_sizes_round_the_tiles(n, count, rng):
    X, y = rng.normal(size=(n, 2)), rng.normal(size=n)
    model = KernelRidgeCV(k.Matern(0.5), np.geomspace(0.01, 1, count), fit_intercept=False)
    model.fit(X, y)
    G = np.linalg.inv(reference.gram(model.kernel_, X) + model.alpha_ * np.eye(n))
    assert_close(model.cv_predictions_, y - G @ y / G.diagonal(), 1e-9, 1.0)


@pytest.mark.parametrize("name", ["scalar", "separable", "features"])
@pytest.mark.parametrize(
    "cv",
    [3, KFold(4, shuffle=True, random_state=1), LeaveOneOut(), TimeSeriesSplit(3)],
    ids=repr,
)
def test_splitters(cv, name, rng):
    X, Y = rng.normal(size=(20, 3)), rng.normal(size=(20, 3))
    Y[rng.random(Y.shape) < 0.2] = np.nan
    splits = list((KFold(cv) if cv == 3 else cv).split(X))
    for given in (cv, splits):
        model = KernelRidgeCV(kernels(rng)[name], [0.1, 1.0, 10.0], cv=given)
        check(model, X, Y, splits)
        assert model.cv_method_ == "folds"


def test_a_count_keeps_groups_whole(rng):
    X, y, groups = rng.normal(size=(30, 2)), rng.normal(size=30), rng.choice(list("abcdefg"), 30)
    splits = list(GroupKFold(3).split(X, y, groups))
    check(KernelRidgeCV(k.Matern(1.0), [0.1, 1], cv=3), X, y, splits, groups=groups)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_force_field_without_its_null_directions(grouped, count, rng):
    X, Y = np.eye(4, 3).ravel() + 0.1 * rng.normal(size=(17, 12)), rng.normal(size=(17, 12))
    kernel = k.CurlFree(k.Warped(k.Matern(1.0), k.InverseDistances()))
    groups = rng.permutation(17) % 5 if grouped else np.arange(17)
    model = KernelRidgeCV(kernel, np.geomspace(0.01, 1, count))
    weights = rng.uniform(0.5, 2, Y.shape)
    check(model, X, Y, group_splits(groups), weights, groups=groups)


def test_a_force_field_is_validated_at_an_alpha_under_its_null_directions_rounding(rng):
    X, Y = np.eye(4, 3).ravel() + 0.1 * rng.normal(size=(20, 12)), rng.normal(size=(20, 12))
    kernel = k.CurlFree(k.Warped(k.Matern(3.0), k.InverseDistances()))
    model = KernelRidgeCV(kernel, [1e-15]).fit(X, Y)
    without = KernelRidge(kernel, 1e-15).fit(X[1:], Y[1:])
    assert_close(model.cv_predictions_[:1], without.predict(X[:1]), 1e-6)


def test_a_scalar_kernel_with_directions(rng):
    X, y, directions = rng.normal(size=(15, 2)), rng.normal(size=15), rng.normal(size=(15, 3))
    directions[1:, 2] = 0  # only the first row fixes the last output's intercept
    directions[4], y[7] = 0, np.nan
    groups = np.arange(15) // 2
    model = KernelRidgeCV(k.Matern(1.0), np.geomspace(0.1, 1, 8))
    check(model, X, y, group_splits(groups), directions=directions, groups=groups)
    assert np.flatnonzero(np.isnan(model.cv_predictions_)).tolist() == [0]


@pytest.mark.parametrize("name", ["scalar", "separable"])
def test_an_output_seen_in_one_group_has_no_prediction_there(name, rng):
    X, Y, groups = rng.normal(size=(12, 3)), rng.normal(size=(12, 3)), np.arange(12) // 3
    Y[2:, 1] = np.nan
    model = KernelRidgeCV(kernels(rng)[name], np.geomspace(0.1, 1, 8))
    check(model, X, Y, group_splits(groups), groups=groups)
    assert np.argwhere(np.isnan(model.cv_predictions_)).tolist() == [[0, 1], [1, 1], [2, 1]]


def test_one_heavy_row_costs_the_others_no_digits(rng):
    X, y, weights = rng.normal(size=(40, 2)), rng.normal(size=40), np.ones(40)
    weights[3] = 1e14
    model = KernelRidgeCV(k.Matern(1.0), np.geomspace(0.1, 1, 12))
    check(model, X, y, group_splits(np.arange(40)), weights)


@pytest.mark.parametrize("kernel", [k.Gaussian(0.3), k.Linear()], ids=repr)
def test_alpha_zero_is_the_limit_from_above(kernel, rng):
    X, y = np.repeat(rng.normal(size=(8, 3)), [1, 1, 1, 1, 2, 2, 3, 3], axis=0), rng.normal(size=14)
    model = KernelRidgeCV(kernel, [0.0, *np.geomspace(0.1, 10, 8)]).fit(X, y)
    _, errors = cross_validate(kernel, X, y, 1e-8, group_splits(np.arange(14)))
    assert model.cv_errors_[0, 0] == pytest.approx(errors[0], rel=1e-5)


def test_it_predicts_as_the_refitted_model(rng):
    X, Y, Z = rng.normal(size=(30, 2)), rng.normal(size=(30, 2)), rng.normal(size=(5, 2))
    Y[::4, 0], Y[3] = np.nan, np.nan
    model = KernelRidgeCV(k.Separable(k.Matern())).fit(X, Y + np.sin(2 * X))
    refitted = KernelRidge(model.kernel_, model.alpha_).fit(X, Y + np.sin(2 * X))
    assert_close(model.predict(Z), refitted.predict(Z), 1e-12)
    assert_close(model.dual_coef_, refitted.dual_coef_, 1e-12)
    assert_close(model.predict_jacobian(Z), refitted.predict_jacobian(Z), 1e-12)
