"""What the search finds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from opkern import GaussianProcess, KernelRidge
from opkern import kernels as k
from opkern.estimators._gp import learning, search
from opkern.estimators._gp.objective import Objective
from support import reference
from support.catalogue import B3, molecules
from support.checks import assert_close


def draw(rng, kernel, X, noise):
    """A function from the prior, and noisy readings of it."""
    K = reference.gram(kernel, X)
    f = np.linalg.cholesky(K + 1e-10 * np.eye(len(K))) @ rng.normal(size=len(K))
    f = f.reshape(len(X), -1)
    return f, f + np.sqrt(noise) * rng.normal(size=f.shape)


def correlations(B):
    return B / np.sqrt(np.outer(B.diagonal(), B.diagonal()))


def test_a_known_process_is_recovered_and_intervals_cover(rng):
    scales, noise, n = np.array([0.06, 0.15]), np.array([0.04, 0.1, 0.02]), 700
    X = rng.random((1500, 2))
    f, Y = draw(rng, k.Separable(k.Matern(scales), B3), X, noise)
    model = GaussianProcess().fit(X[:n], np.where(rng.random((n, 3)) < 0.2, np.nan, Y[:n] + 10))
    assert_close(model.kernel_.base.length_scale, scales, 0.12, scales)
    assert_close(model.noise_, noise, 0.2, noise)
    assert_close(model.kernel_.B.diagonal(), B3.diagonal(), 0.35, B3.diagonal())
    assert_close(correlations(model.kernel_.B), correlations(B3), 0.15)
    low, high = model.predict_interval(X[n:])
    assert 0.93 <= np.mean((low < Y[n:] + 10) & (Y[n:] + 10 < high)) <= 0.97
    mean, std = model.predict(X[n:], return_std=True)
    assert 0.93 <= np.mean(np.abs(mean - 10 - f[n:]) < 1.96 * std) <= 0.97


def test_a_period_and_the_tasks_correlation_are_recovered(rng):
    X = np.column_stack([rng.integers(30, size=400), rng.uniform(0, 10, 400)])
    truth = k.Task(rho=0.8).on([0]) * k.Periodic(2.0, 0.7).on([1])
    start = k.Task().on([0]) * k.Periodic(2.05).on([1])
    found = GaussianProcess(start).fit(X, draw(rng, truth, X, 0.01)[1]).kernel_.base
    assert found.k1.base.rho == pytest.approx(0.8, abs=0.12)
    assert found.k2.base.period == pytest.approx(2.0, abs=0.01)


def test_known_errors_leave_only_the_rest_as_noise(rng):
    X, errors = rng.uniform(0, 10, (500, 1)), rng.uniform(0, 0.6, 500)
    y = np.sin(X[:, 0]) + np.hypot(errors, 0.2) * rng.normal(size=500)
    assert GaussianProcess().fit(X, y, y_std=errors).noise_ == pytest.approx([0.04], rel=0.3)


def test_opposite_outputs(rng):
    x = np.linspace(0, 6, 40)[:, None]
    Y = np.hstack([np.sin(x), -np.sin(x)]) + 0.01 * rng.normal(size=(40, 2))
    assert correlations(GaussianProcess().fit(x, Y).kernel_.B)[0, 1] < -0.99


@pytest.mark.parametrize("kernel", [None, k.Matern(), k.Linear() + k.Gaussian(), k.Matern(1.0)])
def test_units_do_not_matter(X, Y, Z, kernel):
    unit, offset = np.array([1e-12, 1e9]), np.array([0, 1e12])
    inputs = np.array([1e3, 1e-4]) if kernel is None else 1e3
    plain = GaussianProcess(kernel).fit(X, Y).predict(Z, return_std=True)
    model = GaussianProcess(kernel).fit(X * inputs, Y * unit + offset)
    mean, std = model.predict(Z * inputs, return_std=True)
    assert_close([(mean - offset) / unit, std / unit], plain, 1e-3, 1.0)


@pytest.mark.parametrize("kernel", [None, k.Matern(), k.Linear() + k.Gaussian()])
def test_the_mean_is_that_of_kernel_ridge(X, Y, Z, kernel):
    Y[::3, 0] = np.nan
    model = GaussianProcess(kernel).fit(X, Y)
    ridge = KernelRidge(model.kernel_, model.noise_).fit(X, Y)
    assert_close(model.predict(Z), ridge.predict(Z), 1e-8)
    assert_close(model.predict_parts(Z).sum(axis=0), model.predict(Z), 1e-10)


def test_a_scalar_kernel_has_an_amplitude_for_each_output_and_keeps_its_parts(X, Y, Z):
    model = GaussianProcess(k.Linear() + k.Gaussian()).fit(X, Y * [1, 100])
    B = model.kernel_.B
    assert B[0, 1] == 0
    assert 3e3 < B[1, 1] / B[0, 0] < 3e4
    assert model.predict_parts(Z, return_std=True)[1].shape == (3, 7, 2)


def test_rank_limits_the_coupling(rng):
    X = rng.normal(size=(40, 1))
    Y = np.sin(X * [1, 1.2, 2, 2.3]) + 0.05 * rng.normal(size=(40, 4))
    B = GaussianProcess(k.Separable(k.Matern(), rank=1)).fit(X, Y).kernel_.B
    assert B[0, 1] * B[2, 3] == pytest.approx(B[0, 2] * B[1, 3])


def mixed_waves(seed, n, d, T):
    """Noisy readings of outputs that mix three waves, and exact values elsewhere."""
    rng = np.random.default_rng(seed)
    X, waves, mixing = rng.normal(size=(n, d)), rng.normal(size=(d, 3)), rng.normal(size=(3, T))
    noise, Z = 0.1 * rng.normal(size=(n, T)), rng.normal(size=(300, d))
    return (X, np.sin(X @ waves) @ mixing + noise), (Z, np.sin(Z @ waves) @ mixing)


@pytest.mark.parametrize("seed", [1, 2])
def test_many_outputs_on_few_rows_do_not_pass_their_noise_off_as_signal(seed):
    train, test = mixed_waves(seed, 40, 2, 40)
    model = GaussianProcess().fit(*train)
    assert model.score(*test) > 0.94
    assert np.median(model.noise_) == pytest.approx(0.01, rel=0.3)


def test_a_free_coupling_gets_a_smooth_start():
    train, test = mixed_waves(4, 20, 1, 9)
    assert GaussianProcess(k.Separable(k.Matern())).fit(*train).score(*test) > 0.94


@pytest.mark.parametrize("rank", [None, 3])
def test_outputs_that_move_together_take_few_evaluations(rank, monkeypatch):
    evaluations = []
    original = Objective.__call__
    monkeypatch.setattr(Objective, "__call__", lambda *a: evaluations.append(1) or original(*a))
    GaussianProcess(k.Separable(k.Matern(), rank=rank)).fit(*mixed_waves(0, 100, 3, 20)[0])
    assert len(evaluations) < 350


def test_fixed_parameters_stay(X, Y):
    kernel = k.Separable(k.RationalQuadratic([1.0, 2.0]), [[2.0, 1.0], [1.0, 2.0]])
    names = ["base__length_scale", "B", "noise"]
    model = GaussianProcess(kernel, [0.1, 0.2], fixed=names).fit(X, Y)
    found = model.kernel_.base
    assert (model.noise_.tolist(), found.B.tolist()) == ([0.1, 0.2], kernel.B)
    assert found.base.length_scale.tolist() == [1, 2]
    assert found.base.shape != 1 != model.kernel_.factor
    model.set_params(fixed=[*names, "amplitude", "base__shape"]).fit(X, Y)
    assert_close(model.kernel_(X), kernel(X), 0)


def test_one_length_scale_stays_one(X, Y):
    found = GaussianProcess(k.Matern(3.0)).fit(X, Y[:, 0]).kernel_.base.length_scale
    assert isinstance(found, float)
    assert found != 3


@pytest.mark.parametrize("kernel", [k.Matern(), k.Gaussian()])
def test_data_without_noise_are_interpolated(kernel):
    x = np.linspace(0, 6, 40)[:, None]
    model = GaussianProcess(kernel).fit(x, np.sin(x[:, 0]))
    assert_close(model.predict(x[:-1] + 0.07), np.sin(x[:-1, 0] + 0.07), 3e-4)


def test_one_sample():
    mean, std = GaussianProcess().fit([[1.0]], [[4, -1]]).predict([[2.0]], return_std=True)
    assert_close(mean, [[4, -1]], 1e-14)
    assert np.all((std > 0.1) & np.isfinite(std))


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_a_constant_output_or_column_changes_nothing_else(X, Y, Z, constant):
    alone = GaussianProcess().fit(X, Y[:, 0]).predict(Z, return_std=True)
    Y[:, 1] = constant
    model = GaussianProcess().fit(np.insert(X, 1, 7, axis=1), Y)
    mean, std = model.predict(np.insert(Z, 1, 8, axis=1), return_std=True)
    assert_close([mean[:, 0], std[:, 0]], alone, 1e-3)
    assert_close([mean[:, 1], std[:, 1]], [[constant] * 7, [0] * 7], 1e-6, 1.0)


def test_an_unobserved_output_warns_of_its_intercept(X, Y, Z):
    Y[:, 1] = np.nan
    with pytest.warns(UserWarning, match="intercept open, in column 1"):
        model = GaussianProcess().fit(X, Y)
    assert_close(model.predict(Z)[:, 0], GaussianProcess().fit(X, Y[:, 0]).predict(Z), 1e-3)
    with pytest.raises(ValueError, match="never observed in column 1"):
        GaussianProcess(k.Matern()).fit(X, Y)


def test_a_learned_force_field_turns_with_the_molecule(rng):
    R, rotation = molecules(rng, 20), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    kernel = k.CurlFree(k.Warped(k.Matern(0.6), k.InverseDistances()))
    forces = draw(rng, kernel, R, 0.01)[1]

    def turned(vectors):
        return (vectors.reshape(-1, 3) @ rotation).reshape(vectors.shape)

    model = GaussianProcess(2.0 * kernel).fit(R[:15], forces[:15])
    assert np.ptp(model.noise_) == 0
    assert_close(model.predict(turned(R[15:])), turned(model.predict(R[15:])), 1e-8)


def test_random_features_take_the_scales_of_their_kernel(X, Y):
    exact = GaussianProcess(k.Gaussian()).fit(X, Y[:, 0]).kernel_.base
    features = (
        GaussianProcess(k.RandomFeatures(k.Gaussian([0.1, 9]), 30)).fit(X, Y[:, 0]).kernel_.base
    )
    assert_close(features.kernel.length_scale, exact.length_scale, 1e-3)


@pytest.mark.parametrize(("n", "unit"), [(150, 1), (150, 1e7), (520, 1)])
@pytest.mark.parametrize("shape", ["sine", "harmonic", "trend and gaps"])
def test_a_period_is_found_without_a_start(rng, shape, n, unit):
    x, kernel = rng.uniform(0, 100, (n, 1)), k.Periodic()
    angle = 2 * np.pi * x / 7.3
    y = np.sin(angle) + 2 * np.cos(2 * angle) * (shape == "harmonic")
    if shape == "trend and gaps":
        y, kernel = np.hstack([y + x / 5, 3 - y]), kernel + k.Matern()
        y[:70, 1] = np.nan
    model = GaussianProcess(kernel).fit(x * unit, y + 0.1 * rng.normal(size=y.shape))
    (period,) = (v for name, v in model.kernel_.get_params().items() if name.endswith("period"))
    assert period == pytest.approx(7.3 * unit, rel=0.01)


def test_restarts_find_a_period_that_one_search_misses(rng):
    X = rng.uniform(0, 10, (60, 1)) * [1, 0]  # the periodogram is for one column
    y = np.sin(2 * np.pi * X[:, 0]) + 0.05 * rng.normal(size=60)
    one, many = (GaussianProcess(k.Periodic(1.35), n_restarts=n).fit(X, y) for n in (0, 30))
    assert many.log_marginal_likelihood_ > one.log_marginal_likelihood_ + 20


def test_the_warm_start_reaches_the_optimum_of_a_plain_search(rng, monkeypatch):
    X = rng.random((600, 3))
    y = np.sin(6 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=600)
    warm = GaussianProcess().fit(X, y).log_marginal_likelihood_
    monkeypatch.setattr(learning, "_WORTH_A_WARM_START", np.inf)
    assert warm == pytest.approx(GaussianProcess().fit(X, y).log_marginal_likelihood_, abs=0.05)


def test_a_search_leaves_a_plateau(X, Y, monkeypatch):
    best = GaussianProcess().fit(X, Y[:, 0]).log_marginal_likelihood_
    monkeypatch.setattr(learning._Climb, "best_of", lambda _, thetas: thetas[0] + [0, 0, 9, 0])
    assert GaussianProcess().fit(X, Y[:, 0]).log_marginal_likelihood_ == pytest.approx(best)


def test_an_unfinished_search_warns(X, Y, monkeypatch):
    monkeypatch.setattr(search, "_MOST_ITERATIONS", 2)
    with pytest.warns(ConvergenceWarning, match="did not converge.*n_restarts"):
        GaussianProcess().fit(X, Y)


def test_the_printout_names_columns_and_outputs(X, Y):
    model = GaussianProcess()
    assert str(model) == "GaussianProcess()"
    model.fit(pd.DataFrame(X, columns=["east", "north"]), pd.DataFrame(Y, columns=["Cd", "Zn"]))
    text, (east, north) = str(model), model.kernel_.base.length_scale
    assert f"east {east:.4g}, north {north:.4g}" in text
    assert f"noise standard deviation: Cd {model.noise_[0] ** 0.5:.4g}" in text
    row = ["Cd", "1.00", f"{correlations(model.kernel_.B)[0, 1]:.2f}"]
    assert row in [line.split() for line in text.splitlines()]
