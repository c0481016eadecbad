"""SVR beside scikit-learn's, for each output and on the scalar reduction."""

import numpy as np
import pytest
from sklearn import svm

from opkern import SVR
from opkern.kernels import DivergenceFree, Gaussian, Linear, Matern, Separable
from support import reference
from support.catalogue import B3
from support.checks import assert_close, finite_differences

TOL = 1e-8


@pytest.fixture
def Y(X, rng):
    """Three outputs with offsets, a third of whose entries are missing, and all of a row."""
    values = np.sin(X @ B3) + np.array([0, 5, -20]) + 0.1 * rng.normal(size=X.shape)
    values[rng.random(X.shape) < 1 / 3] = values[0] = np.nan
    return values


@pytest.mark.parametrize(
    ("kernel", "parameters"), [(Gaussian(2.0), {"gamma": 1 / 8}), (Linear(), {"kernel": "linear"})]
)
def test_a_scalar_kernel_is_scikit_learn_for_each_output(X, Y, Z, rng, kernel, parameters):
    weights = rng.uniform(0.5, 2, Y.shape)
    model = SVR(kernel, 3, 0.2, tol=TOL).fit(X, Y, weights)
    support = set()
    for p, seen in enumerate(~np.isnan(Y.T)):
        theirs = svm.SVR(C=3, epsilon=0.2, tol=TOL, **parameters)
        theirs.fit(X[seen], Y[seen, p], weights[seen, p])
        assert_close(model.predict(Z)[:, p], theirs.predict(Z), 1e-6, scale=1)
        support |= set(np.flatnonzero(seen)[theirs.support_])
    assert model.support_.tolist() == sorted(support)


@pytest.mark.parametrize("kernel", [Separable(Matern(2.0), B3), DivergenceFree(Gaussian(1.5))])
def test_a_matrix_kernel_is_one_machine_on_the_observed_entries(X, Y, Z, rng, kernel):
    weights, seen, medians = rng.uniform(0.5, 2, Y.shape), ~np.isnan(Y), np.nanmedian(Y, axis=0)
    theirs = svm.SVR(kernel="precomputed", C=2, tol=TOL)
    gram = reference.gram(kernel, X)[np.ix_(seen.ravel(), seen.ravel())]
    theirs.fit(gram, (Y - medians)[seen], weights[seen])
    expected = theirs.predict(reference.gram(kernel, Z, X)[:, seen.ravel()]).reshape(-1, 3)
    model = SVR(kernel, 2, tol=TOL).fit(X, Y, weights)
    assert_close(model.predict(Z), expected + medians, 1e-6, scale=1)


@pytest.mark.parametrize("columns", [1, [1], [0, 1, 2]])
def test_attributes_give_the_prediction_in_the_shape_of_y(X, Y, Z, columns):
    model = SVR().fit(X, Y[:, columns])
    expected = model.kernel_.apply(Z, model.support_vectors_, model.dual_coef_) + model.intercept_
    assert expected.shape[1:] == Y[:, columns].shape[1:]
    assert_close(model.predict(Z), expected, 1e-13)
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)
    assert_close(model.predict_jacobian(Z), finite_differences(model.predict, Z), 1e-7)


@pytest.mark.parametrize("kernel", [Gaussian(1.5), Separable(Gaussian(1.5), B3)])
def test_an_offset_in_y_only_shifts_the_prediction(X, Y, Z, kernel):
    plain, shifted = (SVR(kernel, tol=TOL).fit(X, Y + offset).predict(Z) for offset in (0, 1e9))
    assert_close(shifted - 1e9, plain, 1e-5, scale=1)


@pytest.mark.parametrize(("epsilon", "max_memory"), [(0.2, "20MB"), (0.02, None)])
def test_working_sets_solve_the_whole_problem(Z, rng, epsilon, max_memory):
    X = rng.normal(size=(2500, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=len(X))
    ours = SVR(Gaussian(1.0), 0.5, epsilon, tol=1e-6, max_memory=max_memory).fit(X, y)
    theirs = svm.SVR(gamma=0.5, C=0.5, epsilon=epsilon, tol=1e-6).fit(X, y)
    assert_close(ours.predict(Z), theirs.predict(Z), 1e-4)


@pytest.mark.parametrize(("n", "max_memory"), [(150, None), (150, "300kB"), (2050, None)])
def test_outputs_solved_side_by_side_are_as_if_alone(Z, rng, n, max_memory):
    X = rng.normal(size=(n, 3))
    Y, weights = np.sin(X) + 0.3 * rng.normal(size=X.shape), rng.uniform(0.5, 1, X.shape)
    Y[::4, 2] = np.nan
    model = SVR(Gaussian(1.0), 0.2, tol=1e-6, max_memory=max_memory).fit(X, Y, weights)
    for p, seen in enumerate(~np.isnan(Y.T)):
        theirs = svm.SVR(gamma=0.5, C=0.2, tol=1e-6).fit(X[seen], Y[seen, p], weights[seen, p])
        assert_close(model.predict(Z)[:, p], theirs.predict(Z), 1e-4)


@pytest.mark.parametrize("kernel", [None, Separable(Matern(), np.eye(2))])
def test_one_sample_is_predicted_without_support_vectors(Z, kernel):
    model = SVR(kernel).fit(Z[:1], [[4, -1]])
    assert_close(model.predict(Z), np.tile([4.0, -1.0], (len(Z), 1)), 1e-15)
    assert (model.support_vectors_.shape, model.dual_coef_.shape) == ((0, 3), (0, 2))


def test_a_tube_wider_than_the_data_warns(X):
    with pytest.warns(UserWarning, match="epsilon=0.1, so the fit is constant"):
        SVR().fit(X, 1e-3 * X[:, 0])
    with pytest.warns(UserWarning, match="y in column 2 never leaves the tube"):
        SVR().fit(X, X * [1, 0, 1e-3])


def test_a_cost_too_small_for_the_units_of_y_warns_and_names_one_that_fits(X):
    Y = np.column_stack([X[:, 0], 1e5 * X[:, 0]])
    with pytest.warns(UserWarning, match=r"C=1 is too small for the size of y in column 1") as said:
        SVR().fit(X, Y)
    C = float(str(said[0].message).rpartition("=")[2].rstrip("."))
    assert SVR(C=C).fit(X, Y[:, 1]).score(X, Y[:, 1]) > 0.95


@pytest.mark.parametrize("offset", [3e3, 1.7e9])
@pytest.mark.parametrize("columns", [0, [0, 1, 2]])
def test_a_linear_fit_does_not_depend_on_the_origin(X, Y, Z, offset, columns):
    near, far = (SVR(Linear(), tol=1e-6).fit(X + o, Y[:, columns]) for o in (0, offset))
    assert_close(far.predict(Z + offset), near.predict(Z), 1e-4, scale=1)


def test_an_output_that_is_never_observed(X, Y, Z):
    Y[:, 1] = np.nan
    with pytest.raises(ValueError, match="never observed in column 1"):
        SVR().fit(X, Y)
    coupling = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    with pytest.warns(UserWarning, match="never observed in column 1"):
        model = SVR(Separable(Matern(), coupling)).fit(X, Y)
    predictions = model.predict(Z)
    assert_close(predictions[:, 1], (predictions[:, 0] - model.intercept_[0]) / 2, 1e-12)
