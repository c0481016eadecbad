"""GaussianProcess as an estimator: conventions, containers, refusals and resources."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from opkern import GaussianProcess
from opkern import kernels as k
from support.checks import assert_close


def is_about_repeats(check):
    return "sample_weight_equivalence" in check.func.__name__


@parametrize_with_checks([GaussianProcess()])
def test_estimator_checks(estimator, check):
    # A weight of 2 halves one reading's noise. The mean is that of two equal readings, but two
    # readings that agree would also say that the noise is small, so what is learned differs.
    check(GaussianProcess(optimize=False) if is_about_repeats(check) else estimator)


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 3)])
def test_uncertainty_has_the_shape_of_the_mean(rng, shape):
    X, T = rng.normal(size=(6, 2)), np.prod(shape[1:], dtype=int)
    model, Z, one = GaussianProcess().fit(X, rng.normal(size=shape)), X[:3], (3, *shape[1:])
    assert model.noise_.shape == (T,)
    assert np.shape(model.predict(Z, return_std=True)) == (2, *one)
    assert np.shape(model.predict_interval(Z)) == (2, *one)
    assert np.shape(model.predict_jacobian(Z, return_std=True)) == (2, *one, 2)
    assert np.shape(model.predict_parts(Z, return_std=True)) == (2, 2, *one)
    assert model.sample_y(Z).shape == (*one, 1)
    assert model.predict(Z, return_cov=True)[1].shape == (3 * T, 3 * T)
    assert model.predict(Z, return_cov="blocks")[1].shape == (3, T, T)


@pytest.mark.parametrize("container", [sparse.csr_array, np.asfortranarray, np.ndarray.tolist])
def test_containers(X, Y, Z, container):
    def answers(wrap, later):
        model = GaussianProcess(k.Matern(1.0)).fit(wrap(X[:45]), Y[:45])
        model.update(later(X[45:]), Y[45:])
        jacobian_std = model.predict_jacobian(later(Z), return_std=True)[1]
        return np.hstack([*model.predict(later(Z), return_std=True), jacobian_std[:, 0]])

    expected = answers(np.array, np.array)
    assert_close(answers(container, np.array), expected, 1e-4)
    assert_close(answers(np.array, container), expected, 1e-4)


def test_the_model_keeps_its_own_data_and_can_be_pickled(X, Y, Z, rng):
    errors, weights = rng.uniform(0, 0.1, Y.shape), rng.uniform(1, 2, Y.shape)
    model = GaussianProcess().fit(X, Y, weights, y_std=errors)
    expected = model.predict(Z, return_std=True)
    for array in (X, Y, errors, weights):
        array += 1
    assert_close(pickle.loads(pickle.dumps(model)).predict(Z, return_std=True), expected, 1e-12)


def test_labels_in_a_frame(X, Y):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(site=["north", "south"] * 25)
    model = GaussianProcess(k.Task().on(["site"]) * k.Matern().on(["a", "b"])).fit(frame, Y[:, 0])
    new = frame.assign(site="west")
    before = model.predict(new, return_std=True)[1]
    assert model.update(new, Y[:, 0]).predict(new, return_std=True)[1].mean() < before.mean()
    with pytest.raises(ValueError, match="same columns in the same order"):
        model.update(frame[["b", "a", "site"]], Y[:, 0])


def test_known_errors_may_be_missing_where_y_is(X, Y, Z):
    Y[:5], Y[7, 0] = np.nan, np.nan
    model = GaussianProcess(optimize=False)
    expected = model.fit(X, Y, y_std=0.2).predict(Z)
    assert_close(model.fit(X, Y, y_std=0 * Y + 0.2).predict(Z), expected, 1e-14)


@pytest.mark.parametrize(
    ("options", "arguments", "error", "message"),
    [
        ({"fixed": ["length"]}, {}, ValueError, "'length'.*base__length_scale"),
        ({"fixed": 3}, {}, TypeError, "fixed must be a list"),
        ({"noise": -1.0}, {}, ValueError, "noise"),
        ({"noise": [1, 2, 3]}, {}, ValueError, r"noise has shape \(3,\)"),
        ({"optimize": "yes"}, {}, TypeError, "optimize"),
        ({"n_restarts": -1}, {}, ValueError, "n_restarts"),
        ({}, {"y_std": -1}, ValueError, "y_std"),
        ({}, {"y_std": np.nan}, ValueError, "y_std"),
        ({}, {"y_std": [1, 2]}, ValueError, r"y_std has shape \(2,\)"),
        (
            {"kernel": k.Custom(lambda A, B: 1 + (A[:, :1] - B[:, 0]) ** 2), "optimize": False},
            {},
            ValueError,
            "semi",
        ),
    ],
)
def test_a_refused_fit_leaves_the_earlier_one(X, Y, Z, options, arguments, error, message):
    model = GaussianProcess().fit(X, Y)
    expected = model.predict(Z, return_std=True)
    with pytest.raises(error, match=message):
        model.set_params(**options).fit(X, Y, **arguments)
    assert_close(model.predict(Z, return_std=True), expected, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, Z: m.predict(Z, return_std=True, return_cov=True), "not both"),
        (lambda m, Z: m.predict(Z, return_cov="full"), "return_cov.*'full'"),
        (lambda m, Z: m.predict_parts(Z, return_cov=True), 'False or "blocks"'),
        (lambda m, Z: m.predict_interval(Z, level=95), "level.*95"),
        (lambda m, Z: m.sample_y(Z, 0), "n_samples"),
        (lambda m, Z: m.update(Z, Z[:, 0]), r"fitted on 2 output\(s\), but update got 1"),
        (lambda m, Z: m.update(Z, Z[:, 0], directions=Z), "directions"),
        (lambda m, Z: m.update(Z[:, :1], Z), "2 features"),
    ],
)
def test_refused_calls(X, Y, Z, call, message):
    with pytest.raises(ValueError, match=message):
        call(GaussianProcess(optimize=False).fit(X, Y), Z)


def test_update_needs_a_fit(X, Y):
    with pytest.raises(NotFittedError):
        GaussianProcess().update(X, Y)


def test_idle_parameters_warn_if_they_are_not_learned(X, Y):
    with pytest.warns(UserWarning, match="spacing"):
        GaussianProcess(k.Gaussian(1e-6), optimize=False).fit(X, Y)


def test_a_covariance_past_max_memory_is_refused(X, Y):
    model = GaussianProcess(optimize=False, max_memory="100MB").fit(X, Y)
    with pytest.raises(MemoryError, match=r"320 GB.*return_std"):
        model.predict(np.zeros((100_000, 2)), return_cov=True)


def test_progress(X, Y, capsys):
    GaussianProcess(verbose=True).fit(X, Y)
    assert "learning" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory in /proc")
@pytest.mark.parametrize(("n", "T", "m"), [(2000, 100, 2000), (300, 1, 2_000_000)])
def test_standard_deviations_take_little_memory(n, T, m):
    code = f"""
import numpy as np
from opkern import GaussianProcess

def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000

rng = np.random.default_rng(0)
X, Y, Z = rng.random(({n}, 2)), rng.random(({n}, {T})), rng.random(({m}, 2))
before = peak_megabytes()
_, std = GaussianProcess(optimize=False).fit(X, Y).predict(Z, return_std=True)
assert std.min() > 0
print(peak_megabytes() - before)
"""
    assert float(subprocess.check_output([sys.executable, "-c", code], timeout=300)) < 200
