"""Past the dense limit, and with centres, ``KernelRidgeCV`` fits folds."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from opkern import KernelRidge, KernelRidgeCV
from opkern import kernels as k
from opkern.estimators._cv import search
from opkern.estimators._cv.candidates import Candidate
from opkern.estimators._cv.pilot import Pilot
from support.checks import assert_close


def waves(rng, n):
    X = rng.uniform(-2, 2, size=(n, 2))
    return X, np.sin(2 * X) + X[:, ::-1] + 0.1 * rng.normal(size=X.shape)


def test_folds_replace_what_memory_forbids(rng):
    X, Y = waves(rng, 1500)
    exact = KernelRidgeCV(k.Gaussian(1.0)).fit(X, Y)
    folds = KernelRidgeCV(k.Gaussian(1.0), max_memory="8MB").fit(X, Y)
    assert (exact.cv_method_, folds.cv_method_) == ("leave-one-out", "folds")
    assert folds.cv_errors_.min() == pytest.approx(exact.cv_errors_.min(), rel=0.05)
    chosen = np.isclose(exact.alphas_, folds.alpha_, rtol=1e-9, atol=0)
    assert exact.cv_errors_[0, chosen].item() < 1.01 * exact.cv_errors_.min()
    with pytest.raises(MemoryError, match="cv=5"):
        KernelRidgeCV(k.Gaussian(1.0), cv=LeaveOneOut(), max_memory="8MB").fit(X, Y)


@pytest.mark.parametrize("frequency", [0.5, 150])
def test_a_sample_shortens_the_search_and_does_not_mislead_it(frequency, rng, monkeypatch):
    """Smooth data need an alpha far from the automatic one. Fine detail is noise to the sample."""
    X = rng.uniform(0, 5, size=(900, 1))
    y = np.sin(frequency * X[:, 0]) + 0.003 * rng.normal(size=900)
    monkeypatch.setattr(search, "_MOST_OPERATIONS", 0)
    fits, fit = [], Candidate.fit
    monkeypatch.setattr(Candidate, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    advised, count = KernelRidgeCV().fit(X, y), len(fits)
    monkeypatch.setattr(Pilot, "of", lambda *_: None)
    unadvised = KernelRidgeCV().fit(X, y)
    assert advised.cv_method_ == "folds"
    assert advised.cv_errors_.min() < 1.05 * unadvised.cv_errors_.min()
    assert count < (0.6 if frequency < 1 else 1.2) * (len(fits) - count)


@pytest.mark.parametrize("name", ["a rare output", "directions", "tasks", "sparse"])
def test_a_sample_keeps_what_the_kernel_needs(name, rng, monkeypatch):
    X, Y = waves(rng, 450)
    rare = np.where((np.arange(450) >= 448)[:, None] | [True, False], Y, np.nan)
    U, frame = rng.normal(size=Y.shape), pd.DataFrame(X).assign(task=list("abc") * 150)
    kernel, arguments = {
        "a rare output": (k.Matern(), (X, rare)),
        "directions": (k.Matern(), (X, (U * Y).sum(axis=1), None, U)),
        "tasks": (k.Task().on(["task"]) * k.Matern().on([0, 1]), (frame, Y[:, 0])),
        "sparse": (k.Matern(), (sparse.csr_array(X), Y, None, None, np.arange(450) // 3)),
    }[name]
    exact = KernelRidgeCV(kernel, alpha_per_output=name == "a rare output").fit(*arguments)
    monkeypatch.setattr(search, "_MOST_OPERATIONS", 0)
    folds = clone(exact).fit(*arguments)
    assert folds.cv_method_ == "folds"
    assert folds.cv_errors_.min() == pytest.approx(exact.cv_errors_.min(), rel=0.2)


def test_folds_replace_what_takes_too_long(rng):
    X, Y = waves(rng, 13_000)
    model = KernelRidgeCV(k.Gaussian(1.0), np.geomspace(0.1, 1, 5), max_memory="1TB").fit(
        X, Y[:, 0]
    )
    assert model.cv_method_ == "folds"
    assert np.std(model.cv_predictions_ - Y[:, 0]) == pytest.approx(0.1, rel=0.05)


def test_a_kernel_of_finite_rank_has_no_dense_limit(rng):
    X, Y = waves(rng, 50_000)
    model = KernelRidgeCV(k.Linear(), [10.0], max_memory="200MB").fit(X + 1e6, Y)
    assert model.cv_method_ == "leave-one-out"
    without = KernelRidge(k.Linear(), 10.0).fit(X[1:], Y[1:])
    assert_close(model.cv_predictions_[:1], without.predict(X[:1]), 1e-8)


def test_automatic_folds_keep_groups_whole(rng):
    X, y = np.repeat(rng.normal(size=(60, 8)), 3, axis=0), np.repeat(rng.normal(size=60), 3)
    model = KernelRidgeCV(k.Gaussian(2.0), [1e-3], centers=60)
    assert model.fit(X, y).cv_errors_.min() < 0.3  # each value is copied from its repeats
    assert model.fit(X, y, groups=np.arange(180) // 3).cv_errors_.min() > 0.9


@pytest.mark.parametrize(
    "kernel", [k.Matern(1.0), k.Separable(k.Matern(1.0), [[1, 0.5], [0.5, 1]])]
)
@pytest.mark.parametrize("given", [False, True])
def test_centres_equal_refitting_with_them(kernel, given, rng):
    X, Y = waves(rng, 300)
    options = {"centers": X[:30] if given else 30, "tol": 1e-10}
    model = KernelRidgeCV(kernel, [0.01, 1, 100], cv=3, **options).fit(X, Y)
    chosen = KernelRidge(kernel, model.alpha_, **options)
    assert_close(model.cv_predictions_, cross_val_predict(chosen, X, Y, cv=KFold(3)), 1e-7)
    assert_close(model.predict(X), chosen.fit(X, Y).predict(X), 1e-10)
    assert model.X_fit_.shape == (30, 2)


def test_centres_search_the_length_scale_on_a_mapped_file(rng, tmp_path):
    X, Y = waves(rng, 10_000)
    Y[::3, 0] = np.nan
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    model = KernelRidgeCV(k.Gaussian(), centers=60).fit(np.load(tmp_path / "X.npy", "r"), Y)
    assert model.cv_method_ == "folds"
    assert np.nanstd(model.cv_predictions_ - Y) == pytest.approx(0.1, rel=0.05)
