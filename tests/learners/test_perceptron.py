"""KernelPerceptron beside a plain loop and scikit-learn's averaged linear perceptron."""

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

from opkern import KernelPerceptron
from opkern.kernels import Custom, Gaussian, Linear, Polynomial
from support import reference
from support.catalogue import cauchy
from support.checks import assert_close


def averaged_coefficients(K, y, passes):
    current = np.zeros((len(y), y.max() + 1))
    total = current.copy()
    for i in np.tile(np.arange(len(y)), passes):
        scores = K[i] @ current
        others = np.where(np.arange(len(scores)) == y[i], -np.inf, scores)
        if scores[y[i]] <= others.max():
            current[i, y[i]] += 1
            current[i, others.argmax()] -= 1
        total += current
    return total / (passes * len(y))


@pytest.mark.parametrize("max_memory", [None, 24_000], ids=["cached", "evicting"])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("kernel", [Gaussian(0.5), Polynomial(2), Custom(cauchy)], ids=repr)
def test_equals_the_plain_loop(X, Z, label, kernel, n_classes, max_memory):
    y, offset = label(X, n_classes, 1), np.diag(reference.gram(kernel, X)).mean()
    coefficients = averaged_coefficients(reference.gram(kernel, X) + offset, y, 20)
    scores = (reference.gram(kernel, Z, X) + offset) @ coefficients
    model = KernelPerceptron(kernel, 20, shuffle=False, max_memory=max_memory).fit(X, y)
    assert_close(model.decision_function(Z), scores[:, 1] if n_classes == 2 else scores, 1e-11)
    np.testing.assert_array_equal(model.predict(Z), scores.argmax(axis=1))
    np.testing.assert_array_equal(model.support_, np.flatnonzero(coefficients.any(axis=1)))


def test_wide_rows_whose_whole_matrix_is_computed_midway(rng):
    X, y, kernel = rng.normal(size=(300, 200)), rng.integers(3, size=300), Gaussian(14.0)
    coefficients = averaged_coefficients(reference.gram(kernel, X) + 1, y, 5)
    model = KernelPerceptron(kernel, 5, shuffle=False).fit(X, y)
    assert_close(model.dual_coef_, coefficients[coefficients.any(axis=1)], 1e-11)


def test_a_linear_kernel_equals_scikit_learns_averaged_perceptron(Z, label, rng):
    X = rng.normal(size=(700, 3))
    y = label(X, 2)
    shared = {"max_iter": 7, "fit_intercept": False, "shuffle": False}
    theirs = SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", eta0=1, tol=None, average=True
    )
    expected = theirs.set_params(**shared).fit(X, y).decision_function(Z)
    ours = KernelPerceptron(Linear(), **shared).fit(X, y)
    assert_close(ours.decision_function(Z), expected, 1e-10)
    assert (ours.n_iter_, ours.n_mistakes_ > 0) == (7, True)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_separable_classes_end_the_loop(X, Z, label, n_classes):
    y = label(X, n_classes, 0)
    model = KernelPerceptron(Gaussian(0.7), 10**30).fit(X, y)
    assert (model.n_mistakes_, model.score(X, y)) == (0, 1)
    assert model.n_iter_ < 100
    expected = model.kernel_.apply(Z, model.support_vectors_, model.dual_coef_) + model.intercept_
    assert_close(model.decision_function(Z), expected, 1e-13)
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)


def test_the_intercept_follows_the_units(X, Z, label):
    y = label(X, 3)
    plain, scaled = (KernelPerceptron(Linear()).fit(c * X, y).predict(c * Z) for c in (1, 2**-20))
    np.testing.assert_array_equal(scaled, plain)


def test_the_seed_chooses_the_order(X, label):
    y = label(X, 2)
    first, again, other = (KernelPerceptron(random_state=s).fit(X, y).support_ for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
