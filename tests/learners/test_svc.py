"""SVC beside scikit-learn's, on whole Gram matrices and on working sets."""

import numpy as np
import pandas as pd
import pytest
from sklearn import svm

from opkern import SVC
from opkern.kernels import Constant, Custom, Gaussian, Linear, Matern, Polynomial, Task
from support import reference
from support.catalogue import cauchy
from support.checks import assert_close

TOL = 1e-8


@pytest.mark.parametrize("n_classes", [2, 3, 11])
@pytest.mark.parametrize(
    ("kernel", "parameters"),
    [
        (Gaussian(2.0), {"gamma": 1 / 8}),
        (Linear(), {"kernel": "linear"}),
        (Polynomial(2, 1.5), {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 1}),
        (Custom(cauchy), {"kernel": cauchy}),
    ],
)
def test_equals_scikit_learn(X, Z, label, rng, kernel, parameters, n_classes):
    y, weights = label(X, n_classes), rng.uniform(0.5, 2, len(X))
    ours = SVC(kernel, 3, tol=TOL).fit(X, y, weights)
    theirs = svm.SVC(C=3, tol=TOL, **parameters).fit(X, y, weights)
    assert_close(ours.decision_function(Z), theirs.decision_function(Z), 1e-6)
    np.testing.assert_array_equal(ours.predict(Z), theirs.predict(Z))
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)
    np.testing.assert_array_equal(ours.support_vectors_, X[theirs.support_])
    assert_close(ours.dual_coef_, theirs.dual_coef_, 1e-5)
    assert_close(ours.intercept_, theirs.intercept_, 1e-5)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5.0, "b": 0.5}])
def test_class_weights_and_text_labels(X, Z, label, class_weight):
    y = np.array(list("aaabbc"))[label(X, 6)]
    ours = SVC(Gaussian(2.0), tol=TOL, class_weight=class_weight).fit(X, y.tolist())
    theirs = svm.SVC(gamma=1 / 8, tol=TOL, class_weight=class_weight).fit(X, y)
    assert_close(ours.decision_function(Z), theirs.decision_function(Z), 1e-6)
    np.testing.assert_array_equal(ours.predict(Z), theirs.predict(Z))


def test_a_weight_of_zero_drops_the_row_and_even_its_class(X, Z, label):
    y = label(X, 4)
    kept = (y != 1) & (np.arange(len(X)) % 5 > 0)
    model, alone = SVC().fit(X, y, kept * 1.0), SVC().fit(X[kept], y[kept])
    assert model.classes_.tolist() == [0, 2, 3]
    assert_close(model.decision_function(Z), alone.decision_function(Z), 1e-6)
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("n", "noise", "max_memory"),
    [(2000, 0.1, None), (2001, 0.1, None), (2001, 3, None), (3000, 0, "20MB")],
    ids=["whole", "working-set", "mostly-support", "matrix-does-not-fit"],
)
def test_working_sets_solve_the_whole_problem(Z, label, rng, n_classes, n, noise, max_memory):
    X = rng.normal(size=(n, 3))
    y, weights = label(X, n_classes, noise), rng.uniform(0.5, 2, n)
    ours = SVC(Gaussian(1.0), 2, tol=1e-6, max_memory=max_memory).fit(X, y, weights)
    theirs = svm.SVC(C=2, gamma=0.5, tol=1e-6).fit(X, y, weights)
    assert_close(ours.decision_function(Z), theirs.decision_function(Z), 1e-4)
    np.testing.assert_array_equal(X[ours.support_], ours.support_vectors_)


def test_a_class_with_one_row_among_thousands_is_kept(label, rng):
    X = rng.normal(size=(2500, 3))
    y = label(X, 2, 0)
    X[1234], y[1234] = 9, 2
    assert SVC(Gaussian(1.0), 10).fit(X, y).predict(X[[1234]]).tolist() == [2]


def test_too_many_support_vectors_for_the_memory_are_refused(rng):
    with pytest.raises(MemoryError, match=r"max_memory allows 0.002 GB"):
        SVC(max_memory="2MB").fit(rng.normal(size=(1500, 3)), rng.integers(2, size=1500))


def test_prediction_reads_only_the_support_vectors(X, Z, label):
    pairs = []

    def counted(A, B):
        pairs.append(len(A) * len(B))
        return cauchy(A, B)

    for n_classes in (2, 3):
        model = SVC(Custom(counted), 100).fit(X, label(X, n_classes, 0))
        pairs.clear()
        model.predict(Z)
        assert sum(pairs) == len(Z) * len(model.support_) < len(Z) * len(X)


def test_tasks_in_a_data_frame_share_what_they_learn(rng):
    def draw(n):
        X, task = rng.normal(size=(n, 2)), rng.integers(8, size=n)
        frame = pd.DataFrame({"site": np.array(list("abcdefgh"))[task], "u": X[:, 0], "v": X[:, 1]})
        return frame, np.sin(2 * X[:, 0]) + X[:, 1] + (task - 3.5) / 3 > 0

    def fit(rho):
        return SVC(Task(rho=rho).on("site") * Matern().on(["u", "v"]), 10, tol=TOL).fit(X, y)

    (X, y), (Z, truth) = draw(160), draw(2000)
    model = fit(0.8)
    assert model.score(Z, truth) > max(fit(0).score(Z, truth), fit(1).score(Z, truth))
    x, z = (frame.assign(site=frame["site"].map(ord)).to_numpy() for frame in (X, Z[:50]))
    theirs = svm.SVC(C=10, kernel="precomputed", tol=TOL).fit(reference.gram(model.kernel_, x), y)
    expected = theirs.decision_function(reference.gram(model.kernel_, z, x))
    assert_close(model.decision_function(Z[:50]), expected, 1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("kernel", "offset"), [(Linear(), 3e3), (Linear(), 1.7e9), (Linear() + Constant(1e8), 0)]
)
def test_a_shift_in_feature_space_changes_no_decision(X, Z, label, n_classes, kernel, offset):
    y = label(X, n_classes)
    near, far = SVC(Linear(), tol=1e-6).fit(X, y), SVC(kernel, tol=1e-6).fit(X + offset, y)
    assert_close(far.decision_function(Z + offset), near.decision_function(Z), 1e-4, scale=1)
