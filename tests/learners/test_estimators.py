"""What all four learners promise: scikit-learn's conventions, any container, clear refusals."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from opkern import SVC, SVR, KernelPCA, KernelPerceptron
from opkern.kernels import Custom, Gaussian, LatentSemantic, Linear, Matern, Polynomial, Separable
from support.catalogue import B2, cauchy
from support.checks import assert_close

# At libsvm's usual tolerance, a weight of 2 and a repeated row agree only to that tolerance.
LEARNERS = [SVC(tol=1e-12), SVR(tol=1e-12), KernelPCA(n_components=2), KernelPerceptron()]


@pytest.fixture(params=LEARNERS, ids=lambda learner: type(learner).__name__)
def learner(request):
    return clone(request.param)


@pytest.fixture
def y(X, label):
    return label(X, 3)


def answer(model, X):
    names = ("decision_function", "transform", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


@pytest.mark.filterwarnings("ignore:(y.* never leaves the tube|C=1 is too small)")
@parametrize_with_checks([*LEARNERS, KernelPCA(LatentSemantic(2))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", [Gaussian(2.0), LatentSemantic(2)], ids=repr)
def test_any_container_gives_the_same_model(learner, kernel, X, y, Z):
    X = np.round(64 * X) / 64
    expected = answer(learner.set_params(kernel=kernel).fit(X, y), Z)
    read_only = X.copy()
    read_only.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    containers = [X.tolist(), X.astype(np.float32), np.asfortranarray(X), strided, read_only]
    for given in [*containers, sparse.csc_matrix(X), pd.DataFrame(X)]:
        learner.fit(given, pd.Series(y))
        for queries in (Z, sparse.csr_array(Z)):
            assert_close(answer(learner, queries), expected, 1e-6)


@pytest.mark.parametrize("kernel", [Matern(), LatentSemantic(2)], ids=repr)
def test_a_model_keeps_its_own_data_and_no_solver(learner, kernel, X, y, Z):
    expected = answer(learner.set_params(kernel=kernel).fit(X, y), Z)
    X[:], y[:] = 0, 0
    stored = pickle.dumps(learner)
    assert b"sklearn.svm" not in stored
    np.testing.assert_array_equal(answer(learner, Z), expected)
    np.testing.assert_array_equal(answer(pickle.loads(stored), Z), expected)


def test_defaults_ignore_the_units_and_offsets_of_x(learner, X, y, Z):
    expected = answer(learner.fit(X, y), Z)
    units, offsets = np.array([1e-6, 1, 1e6]), np.array([0, 1e5, 0])
    assert_close(answer(learner.fit(X * units + offsets, y), Z * units + offsets), expected, 1e-5)


def test_many_queries_equal_few(learner, X, y, Z):
    learner.fit(X[:20], y[:20])
    assert_close(answer(learner, np.tile(Z, (22_000, 1)))[-len(Z) :], answer(learner, Z), 1e-12)


def test_fits_in_several_threads_agree(learner, label, rng, Z):
    X = rng.normal(size=(520, 3))
    y = label(X, 3)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: answer(clone(learner).fit(X, y), Z), range(4)))
    for found in answers[1:]:
        np.testing.assert_array_equal(found, answers[0])


def test_a_grid_search_reaches_the_kernel(X, y):
    search = GridSearchCV(SVC(Gaussian(), 10), {"kernel__length_scale": [2.0, 1e4]}).fit(X, y)
    assert search.best_params_ == {"kernel__length_scale": 2.0}


def test_an_idle_length_scale_warns_at_the_call(learner, X, y):
    with pytest.warns(UserWarning, match="spacing") as caught:
        learner.set_params(kernel=Gaussian(1e-4)).fit(X, y)
    assert caught[0].filename == __file__


def test_a_refused_fit_leaves_the_earlier_one(learner, X, y, Z):
    def broken(A, B):
        return cauchy(A, B) * np.nan

    expected = answer(learner.fit(X, y), Z)
    for kernel, rows, error, message in [
        ("rbf", X, TypeError, "kernel must be a kernel"),
        (Separable(Matern(), B2), X, ValueError, "2 outputs"),
        (Polynomial(9), X * 1e30, ValueError, "scale the inputs"),
        (Custom(broken), X, ValueError, "NaN|finite"),
        (None, X * np.nan, ValueError, "X contains NaN"),
        (None, X[:0], ValueError, "X has 0 sample"),
    ]:
        with pytest.raises(error, match=message):
            learner.set_params(kernel=kernel).fit(rows, y)
    np.testing.assert_array_equal(answer(learner, Z), expected)


def test_columns_in_another_order_are_refused(learner, X, y):
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"\['c', 'b', 'a'\]"):
        answer(learner.fit(frame, y), frame[list("cba")])


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (SVC(C=0), ValueError, "C must be positive, got 0"),
        (SVC(C="1"), TypeError, "C must be a real number"),
        (SVC(tol=5), ValueError, "tol=5"),
        (SVC(class_weight={0: -1}), ValueError, "class_weight"),
        (SVC(class_weight="even"), ValueError, "class_weight"),
        (SVR(epsilon=-1), ValueError, "epsilon must be at least 0"),
        (SVR(tol=0), ValueError, "tol must be positive"),
        (KernelPCA(Linear(), 1.5), ValueError, "n_components must be an integer"),
        (KernelPerceptron(max_iter=0), ValueError, "max_iter"),
        (KernelPerceptron(shuffle="no"), TypeError, "shuffle"),
    ],
)
def test_bad_parameters(X, y, model, error, message):
    with pytest.raises(error, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("classifier", [SVC, KernelPerceptron])
def test_bad_labels(X, y, classifier):
    for labels, message in [
        (y[1:], "y has 89 labels but X has 90"),
        (0 * y, "only one class"),
        (np.where(y, y, np.nan), "y contains NaN"),
        (np.ma.masked_equal(y, 0), "y has masked"),
        (pd.Series(["a", "b", None] * 30, dtype=object), "y has a missing label"),
        (pd.Series(["a", "b", None] * 30, dtype="string"), "y has a missing label"),
        (X[:, 0], "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            classifier().fit(X, labels)


def test_ctrl_c_does_not_wait_for_libsvm(rng, monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def endless(*_):
        os.kill(os.getpid(), signal.SIGINT)
        released.wait(30)
        finished.set()

    monkeypatch.setattr(svm.SVR, "fit", endless)
    with pytest.raises(KeyboardInterrupt):
        SVR().fit(rng.normal(size=(600, 2)), rng.normal(size=600))
    assert not finished.is_set()
    released.set()


def test_ctrl_c_stops_an_endless_perceptron(X, rng):
    model, y = KernelPerceptron(Linear(), 10**15), rng.integers(2, size=len(X))
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "classes_")
