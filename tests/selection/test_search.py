"""What ``KernelRidgeCV`` chooses, in any units, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.estimator_checks import parametrize_with_checks

from opkern import KernelRidge, KernelRidgeCV
from opkern import kernels as k
from support.checks import assert_close

ALPHAS = np.geomspace(1e-4, 10, 11)


@pytest.fixture
def X(rng):
    return rng.uniform(-2, 2, size=(60, 2))


@pytest.fixture
def Y(X, rng):
    """A nearly exact output, and a noisy one."""
    return np.sin(X) + X[:, ::-1] ** 2 + [0.003, 1.0] * rng.normal(size=X.shape)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([KernelRidgeCV(), KernelRidgeCV([k.Linear(), k.Gaussian(3.0)], cv=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("weights", "expected"), [([1, 1, 2], [3.5, 3.25, 1]), ([1, 0, 2], [4, 3.25, 0.5])]
)
def test_weighted_leave_one_out_by_hand(weights, expected):
    model = KernelRidgeCV(k.Linear(), [1], fit_intercept=False)
    assert_close(model.fit([[1]] * 3, [1, 2, 6], weights).cv_predictions_, expected, 1e-13)


@pytest.mark.parametrize("per_output", [False, True])
def test_a_linear_kernel_is_scikit_learns_ridge_cv(X, Y, per_output):
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    ours = KernelRidgeCV(k.Linear(), ALPHAS, alpha_per_output=per_output).fit(X, Y)
    theirs = RidgeCV(ALPHAS, alpha_per_target=per_output, store_cv_results=True).fit(X, Y)
    np.testing.assert_array_equal(ours.alpha_, theirs.alpha_)
    assert_close(ours.cv_errors_[0], theirs.cv_results_.mean(axis=(0, 1)), 1e-10)
    assert_close(ours.predict(X), theirs.predict(X), 1e-10)


@pytest.mark.parametrize("cv", [None, [(range(40), range(40, 60))]])
def test_each_output_chooses_as_if_alone(X, Y, cv):
    Y[::5, 0] = np.nan
    model = KernelRidgeCV(k.Gaussian(1.0), ALPHAS, cv=cv, alpha_per_output=True).fit(X, Y)
    assert model.alpha_[0] < model.alpha_[1]
    for p in range(2):
        alone = KernelRidgeCV(k.Gaussian(1.0), ALPHAS, cv=cv).fit(X, Y[:, p])
        assert model.alpha_[p] == alone.alpha_
        np.testing.assert_allclose(model.cv_predictions_[:, p], alone.cv_predictions_, atol=1e-7)


def test_the_best_candidate_wins(X, Y):
    kernels = [k.Linear(), k.Gaussian(2.0), k.Separable(k.Laplace(0.3))]
    model = KernelRidgeCV(kernels, ALPHAS).fit(X, Y)
    alone = [KernelRidgeCV(kernel, ALPHAS).fit(X, Y).cv_errors_[0] for kernel in kernels]
    assert_close(model.cv_errors_, alone, 1e-12)
    assert isinstance(model.kernel_, k.Gaussian)
    assert model.alpha_ == ALPHAS[model.cv_errors_[1].argmin()]


def test_the_grid_widens_for_every_candidate(X):
    y = np.sin(X).sum(axis=1)
    model = KernelRidgeCV([k.Linear(), k.Gaussian(2.0)]).fit(X, y)
    assert 1e-12 <= model.alphas_[0] <= model.alpha_ < 1e-8
    assert model.cv_errors_.shape == (2, len(model.alphas_))
    assert np.isfinite(model.cv_errors_[0]).all()
    assert_close(np.diff(np.log10(model.alphas_)), np.full(len(model.alphas_) - 1, 1 / 3), 1e-12)


@pytest.mark.parametrize("kernel", [k.Matern(), k.Gaussian()], ids=repr)
def test_the_least_alpha_is_chosen_on_merit_and_not_for_its_rounding(kernel, X, rng):
    Z = rng.uniform(-1.8, 1.8, size=(500, 2))
    y, truth = np.square(X).sum(axis=1), np.square(Z).sum(axis=1)
    model = KernelRidgeCV(kernel).fit(X, y)
    cautious = KernelRidgeCV(kernel, np.geomspace(1e-9, 1, 28)).fit(X, y)
    reordered = KernelRidge(model.kernel_, model.alpha_).fit(X[::-1], y[::-1])
    error = np.std(model.predict(Z) - truth)
    assert model.alpha_ < 1e-11
    assert error < 0.7 * np.std(cautious.predict(Z) - truth)
    assert np.std(model.predict(Z) - reordered.predict(Z)) < 0.02 * error


def test_the_grid_widens_upwards_for_pure_noise():
    X, y = np.arange(40.0)[:, None], (-1.0) ** np.arange(40)
    model = KernelRidgeCV(k.Gaussian(30.0)).fit(X, y)
    assert 1e6 < model.alpha_ <= model.alphas_[-1] <= 1e12


@pytest.mark.parametrize("frequency", [0.3, 3, 40])
def test_the_length_scale_is_near_the_best_of_a_fine_grid(frequency, rng):
    X = rng.uniform(0, 5, size=(200, 1))
    y = np.sin(frequency * X[:, 0]) + 0.05 * rng.normal(size=200)
    found = KernelRidgeCV(k.Gaussian()).fit(X, y).cv_errors_.min()
    fine = KernelRidgeCV([k.Gaussian(s) for s in np.geomspace(0.02, 20, 19)]).fit(X, y)
    assert found < 1.15 * fine.cv_errors_.min()


def test_only_automatic_scales_move_and_by_one_factor(X, Y):
    kernel = k.Gaussian(0.7) + 2.0 * k.Matern().on([0]) * k.Gaussian().on([1])
    found, start = KernelRidgeCV(kernel).fit(X, Y).kernel_.get_params(), kernel.adapt(X)
    scales = {n: v for n, v in start.get_params().items() if n.endswith("length_scale")}
    ratios = [float(np.squeeze(found[name] / value)) for name, value in sorted(scales.items())]
    assert ratios[0] == 1 != ratios[1] == pytest.approx(ratios[2])


def test_automatic_alphas_follow_each_outputs_diagonal(X, Y):
    model = KernelRidgeCV(k.Separable(k.Matern(2.0), np.diag([1.0, 100.0]))).fit(X, Y)
    assert_close(model.alphas_[:, 1], 100 * model.alphas_[:, 0], 1e-12)
    assert_close(model.alpha_, model.alphas_[model.cv_errors_.argmin()], 1e-15)


@pytest.mark.parametrize("kernel", [None, k.Separable(k.Matern())], ids=repr)
def test_meuse_in_any_units(data, kernel):
    X, Y = data.meuse()
    units = np.geomspace(1e-6, 1e9, Y.shape[1])
    first, second = KernelRidgeCV(kernel).fit(X, Y), KernelRidgeCV(kernel).fit(X / 1000, Y * units)
    spread = np.nanstd(Y, axis=0)
    assert_close(second.predict((X + 30) / 1000) / units, first.predict(X + 30), 1e-8, spread)
    assert_close(second.cv_errors_.min(), first.cv_errors_.min(), 1e-9)


@pytest.mark.parametrize("automatic", [False, True])
def test_weights_and_alphas_scale_together(X, Y, rng, automatic):
    weights = rng.uniform(0.5, 2, len(X))
    small, large = (
        KernelRidgeCV(k.Matern(2.0), "auto" if automatic else unit * ALPHAS).fit(
            X, Y, unit * weights
        )
        for unit in (1, 1e10)
    )
    assert_close(large.cv_errors_, small.cv_errors_, 1e-9)
    assert_close(large.predict(X), small.predict(X), 1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_outputs_scale_and_shift(X, Y, scale, offset):
    plain, moved = KernelRidgeCV().fit(X, Y), KernelRidgeCV().fit(X, scale * Y + offset)
    assert moved.alpha_ == plain.alpha_
    assert_close((moved.cv_predictions_ - offset) / scale, plain.cv_predictions_, 1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_copied_rows_leave_together(X, Y, rng, convert):
    Y[::7, 0] = Y[5] = np.nan
    originals = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 4, 60)))
    moved = convert(X[originals] + 1e-9 * rng.normal(size=(len(originals), 2)))
    model = KernelRidgeCV(alphas=ALPHAS).fit(moved, Y[originals])
    told = KernelRidgeCV(alphas=ALPHAS).fit(moved, Y[originals], groups=originals)
    assert model.cv_method_ == "leave-group-out"
    assert_close(model.cv_errors_, told.cv_errors_, 1e-9)
    assert_close(model.cv_predictions_, told.cv_predictions_, 1e-9)
    singly = KernelRidgeCV(alphas=ALPHAS, cv=LeaveOneOut()).fit(moved, Y[originals])
    assert singly.cv_errors_.min() < 0.7 * model.cv_errors_.min()


@pytest.mark.parametrize("name", ["replicates", "coarse values", "a table", "one copy"])
def test_other_repeats_leave_one_by_one(name, X, rng):
    counts = {"a table": 15, "one copy": [2] + 59 * [1]}.get(name, 4)
    X = np.repeat(X, counts, axis=0)
    y = np.sin(X).sum(axis=1)
    if name in ("replicates", "coarse values"):
        y = (y + 0.3 * rng.normal(size=len(X))).round(0 if name == "coarse values" else 12)
    assert KernelRidgeCV(k.Matern(1.0)).fit(X, y).cv_method_ == "leave-one-out"


def test_california_with_its_copied_rows(data):
    table = data.load("california_gps.csv")
    X = np.column_stack([table["latitude"], table["longitude"]])
    Y = np.column_stack([table[f"velocity_{axis}"] for axis in ("north", "east", "up")])
    stations = np.unique(X.round(3), axis=0, return_inverse=True)[1].ravel()
    train = np.random.default_rng(0).random(len(X))[stations] < 0.3
    model = KernelRidgeCV().fit(X[train], Y[train])
    assert model.score(X[~train], Y[~train]) > 0.58  # 0.50 if copies predict each other
    assert model.cv_errors_.min() > 0.25  # and 0.02


def test_one_sample():
    model = KernelRidgeCV().fit([[1.0, 2.0]], [[4, -1]])
    assert_close(model.predict([[0.0, 5.0]]), [[4, -1]], 1e-14)
    assert model.alpha_ == pytest.approx(0.03)
    assert np.isnan(model.cv_predictions_).all()


@pytest.mark.parametrize("constant", [0.0, 7.3])
def test_constants_change_nothing(X, Y, constant):
    plain = KernelRidgeCV().fit(X, Y)
    wide_X, wide_Y = (np.column_stack([a, np.full(len(X), constant)]) for a in (X, Y))
    wide = KernelRidgeCV().fit(wide_X, wide_Y)
    assert wide.alpha_ == pytest.approx(plain.alpha_, rel=1e-12)
    assert_close(wide.kernel_.length_scale[:2], plain.kernel_.length_scale, 1e-12)
    # A BLAS may round two columns and three differently, and the condition number is n / alpha.
    rounding = np.finfo(float).eps * len(X) / plain.alpha_
    assert_close(wide.predict(wide_X)[:, :2], plain.predict(X), max(rounding, 1e-9))
    flat = KernelRidgeCV().fit(X, wide_Y[:, 2])
    assert flat.alpha_ == pytest.approx(0.03)
    assert_close(flat.predict(X + 1), wide_Y[:, 2], 1e-13, 10)


@pytest.mark.parametrize("convert", [np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_containers(X, Y, convert):
    Y[::3, 1], groups = np.nan, np.arange(len(X)) % 7
    plain = KernelRidgeCV(k.Matern(1.0)).fit(X, Y, groups=groups)
    labels = pd.Series([f"site {g}" if g else 0 for g in groups])
    other = KernelRidgeCV(k.Matern(1.0)).fit(convert(X), pd.DataFrame(Y), groups=labels)
    assert_close(other.cv_predictions_, plain.cv_predictions_, 1e-9)
    assert_close(pickle.loads(pickle.dumps(other)).predict(convert(X)), plain.predict(X), 1e-9)


@pytest.mark.parametrize("cv", [None, [(range(40), range(40, 60))]])
def test_tasks_in_long_format(X, Y, cv):
    frame = pd.DataFrame({"task": list("abc") * 20, "x": X[:, 0]})
    kernels = [k.Task(rho=rho).on(["task"]) * k.Matern().on(["x"]) for rho in (0.0, 0.9)]
    model = KernelRidgeCV(kernels, cv=cv).fit(frame, np.sin(2 * X[:, 0]) + 0.01 * Y[:, 1])
    assert model.cv_errors_[1].min() < model.cv_errors_[0].min()
    assert model.score(frame, np.sin(2 * X[:, 0])) > 0.99


@pytest.mark.parametrize("kernel", [k.Separable(k.Matern(1.0)), "curves"], ids=str)
def test_many_coupled_outputs_need_no_matrix_of_all_entries(kernel, rng):
    X, grid = rng.normal(size=(200, 2)), np.linspace(0, 1, 60)
    Y = np.sin(X[:, :1] + 3 * grid) + 0.1 * rng.normal(size=(200, 60))
    kernel = k.FunctionValued(k.Matern(1.0), k.Matern(0.3), grid) if kernel == "curves" else kernel
    model = KernelRidgeCV(kernel, ALPHAS, max_memory="20MB").fit(X, Y)
    assert model.cv_method_ == "leave-one-out"
    without = KernelRidge(model.kernel_, model.alpha_).fit(X[1:], Y[1:])
    assert_close(model.cv_predictions_[:1], without.predict(X[:1]), 1e-6)


def test_progress_names_the_candidate(X, Y, capsys):
    KernelRidgeCV([k.Linear(), k.Matern()], verbose=True).fit(X, Y)
    assert "kernel 2 of 2 at 0.35 × the length scale" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "groups", "error", "message"),
    [
        ({"alphas": []}, None, ValueError, "alphas must list"),
        ({"alphas": [[1.0, 2.0]]}, None, ValueError, "alpha_per_output"),
        ({"alphas": [1, -1]}, None, ValueError, "alphas contains -1"),
        ({"alphas": "all"}, None, ValueError, "alphas must be"),
        ({"alphas": None}, None, TypeError, "alphas must be"),
        ({"kernel": []}, None, ValueError, "kernel is an empty list"),
        ({"kernel": [k.Linear(), "rbf"]}, None, TypeError, r"kernel\[1\]"),
        ({"cv": 1}, None, ValueError, "cv must be an integer of at least 2"),
        ({"cv": 61}, None, ValueError, "cv=61 is more than the 60 sample"),
        ({"cv": 3}, [0, 1] * 30, ValueError, "cv=3 is more than the 2 group"),
        ({"cv": "loo"}, None, TypeError, "cv must be None"),
        ({"cv": []}, None, ValueError, "cv gave no splits"),
        ({"cv": [([0, 1], [60])]}, None, ValueError, "cv must list rows of X"),
        ({"cv": [([], [1])]}, None, ValueError, "needs training rows"),
        ({}, [0, 1], ValueError, r"groups must have shape \(60,\)"),
        ({}, [0] * 60, ValueError, "groups has one value"),
        ({}, [0, np.nan] * 30, ValueError, "groups has a missing label"),
        ({}, ["a", None] * 30, ValueError, "groups has a missing label"),
        ({"alpha_per_output": "yes"}, None, TypeError, "alpha_per_output must be"),
        ({"alpha_per_output": True, "kernel": k.Separable(k.Linear())}, None, ValueError, "couple"),
    ],
)
def test_refusals_leave_the_earlier_fit(X, Y, parameters, groups, error, message):
    model = KernelRidgeCV(k.Linear()).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(error, match=message):
        model.set_params(**parameters).fit(X, Y, groups=groups)
    np.testing.assert_array_equal(model.predict(X), before)
