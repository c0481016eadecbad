"""GaussianProcess on public data sets."""

import numpy as np
import pytest

from opkern import GaussianProcess
from opkern.kernels import CurlFree, DivergenceFree, Matern
from support.checks import assert_close


@pytest.mark.parametrize("unit", [1, 1000], ids=["kilometres", "metres"])
def test_jura_cadmium(data, unit):
    table = data.load("jura.csv")
    X, hidden = unit * np.column_stack([table["Xloc"], table["Yloc"]]), table["split"] != "train"
    Y = np.log(np.column_stack([table["Cd"], table["Ni"], table["Zn"]]))
    Y[hidden, 0] = np.nan
    cadmium = np.exp(GaussianProcess().fit(X, Y).predict(X[hidden])[:, 0])
    assert np.abs(cadmium - table["Cd"][hidden]).mean() == pytest.approx(0.409, abs=0.002)


def test_meuse_in_any_units(data):
    (X, Y), unit = data.meuse(), np.array([1e-6, 1, 1e3, 1e9])
    plain = GaussianProcess().fit(X, Y).predict(X + 30, return_std=True)
    converted = GaussianProcess().fit(X / 1000, Y * unit).predict((X + 30) / 1000, return_std=True)
    assert_close(converted / unit, plain, 1e-5, Y.std(axis=0))


@pytest.fixture
def stations(data):
    """Places, velocities and their errors, and each row's site in a shuffled numbering."""
    table, axes = data.load("california_gps.csv"), ("east", "north", "up")
    X = np.column_stack([table["longitude"], table["latitude"]])
    Y, errors = (np.column_stack([table[f"{k}_{a}"] for a in axes]) for k in ("velocity", "std"))
    site = np.unique(X.round(2), axis=0, return_inverse=True)[1].ravel()
    return X, Y, errors, data.permutation(site.max() + 1)[site]


def test_california_intervals_cover_held_out_sites(stations):
    X, Y, errors, site = stations
    first = np.unique(site, return_index=True)[1]
    train, test = first[:550], first[550:]
    model = GaussianProcess().fit(X[train], Y[train], y_std=errors[train])
    low, high = model.predict_interval(X[test], y_std=errors[test])
    assert np.mean((low < Y[test]) & (Y[test] < high), axis=0).min() >= 0.9
    assert model.score(X[test], np.where([1, 1, 0], Y[test], np.nan)) > 0.9


@pytest.mark.parametrize("with_errors", [False, True])
def test_california_as_given_with_its_copied_rows(stations, with_errors):
    """Most stations stand several times, millimetres apart, with one velocity."""
    X, Y, errors, site = stations
    Y, errors = Y[:, :2], errors[:, :2] * with_errors
    train, test = np.flatnonzero(site < 450), site >= 450
    distinct = train[np.unique(Y[train], axis=0, return_index=True)[1]]
    model, cleaned = (GaussianProcess().fit(X[i], Y[i], y_std=errors[i]) for i in (train, distinct))
    assert_close(model.noise_, cleaned.noise_, 0.02, cleaned.noise_)
    assert model.score(X[test], Y[test]) > max(cleaned.score(X[test], Y[test]) - 0.02, 0.9)
    low, high = model.predict_interval(X[test], y_std=errors[test])
    assert np.mean((low < Y[test]) & (Y[test] < high)) >= 0.9


def test_gulf_currents_split_into_rotation_and_divergence(data):
    (X, Y), order = data.gulf_currents(), data.permutation(544)
    train, test = order[:100], order[100:]
    model = GaussianProcess(DivergenceFree(Matern()) + CurlFree(Matern())).fit(X[train], Y[train])
    parts, std = model.predict_parts(X[test], return_std=True)
    assert np.sqrt(np.mean((parts.sum(axis=0) - Y[test]) ** 2)) < 0.078
    rotational, divergent, _ = np.sqrt(np.mean(parts**2, axis=(1, 2)))
    assert rotational > 3 * divergent > 0
    # The eddies stand well clear of their error bars, and the divergent flow does not.
    assert rotational > 2 * std[0].mean() > 0
    assert divergent < 2 * std[1].mean()
