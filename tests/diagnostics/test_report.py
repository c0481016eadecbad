"""The arguments of ``diagnose``, and how its report reads and draws."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from opkern import KernelRidge, KernelRidgeCV, approximation_curve, diagnose
from opkern import kernels as k
from support.catalogue import GRID, RANK_ONE
from support.verdicts import assert_sound

G = k.Gaussian(0.5)
SQUARE = ([0, 0], [1, 1])
TIED = k.Separable(G, np.ones((2, 2)))
HOSTILE = r"<script>alert(1)</script> $\nonsense$ &"


def rmse(errors):
    return np.sqrt(np.nanmean(errors**2))


def test_the_box_is_the_domain_or_else_bounds_the_data(rng):
    X = rng.random((1000, 3))
    assert np.array_equal(diagnose(G, X).domain, [X.min(axis=0), X.max(axis=0)])
    assert np.array_equal(diagnose(G, X, domain=(0, [1, 2, 3])).domain, [[0, 0, 0], [1, 2, 3]])
    assert diagnose(k.Periodic(1), X).verdict == "universal"
    assert diagnose(k.Periodic(1), X, domain=(0, 1)).verdict == "not universal"


def test_a_constant_column_is_widened(rng):
    X = np.column_stack([rng.random(20), np.full(20, 1e20)])
    assert diagnose(G, X).verdict == "universal"
    for kernel in (G.on([0]), k.Gaussian()):
        report = diagnose(kernel, X)
        assert report.verdict == "not universal"
        assert_sound(report)
    assert "does not vary" in report.reasons[0]


def test_a_column_of_tasks_ranges_over_its_labels(rng):
    X = pd.DataFrame({"age": rng.random(30), "school": rng.choice(["a", "b", "c"], 30)})
    y = rng.normal(size=30)
    by_age = k.Matern().on(["age"])
    assert diagnose(k.Task().on(["school"]) * by_age, X, y).verdict == "universal"
    report = diagnose(k.Task(RANK_ONE, labels=["c", "a", "b"]).on(["school"]) * by_age, X, y)
    assert report.verdict == "not universal"
    assert "'school'" in report.reasons[0]
    assert np.abs(report.kernel(report.witness.points) @ report.witness.weights).max() < 1e-14
    additive = diagnose(k.Task().on(["school"]) + by_age, X, y)
    for repair in (report.repair, additive.repair):
        assert diagnose(repair, X).verdict == "universal"
        assert KernelRidge(repair).fit(X, y).predict(X).shape == y.shape


def test_wide_sparse_rows_get_a_small_witness(rng):
    X = sparse.random_array((200, 50_000), density=1e-3, random_state=rng, format="csr")
    report = diagnose(k.Linear(), X, rng.normal(size=200))
    assert report.verdict == "not universal"
    assert report.witness.points.shape == (3, 50_000)
    assert report.repair_cv_error > 0


def test_a_huge_witness_is_refused_but_the_verdict_stands():
    report = diagnose(k.Warped(k.Polynomial(8), np.sin), domain=(np.zeros(30), 1))
    assert report.verdict == "not universal"
    with pytest.raises(MemoryError, match="verdict and its reasons stand"):
        _ = report.witness


def test_a_repair_keeps_the_grid(rng):
    X, Y = rng.random((20, 2)), rng.random((20, 4))
    repair = diagnose(k.FunctionValued(k.Linear(), G, GRID), X).repair
    assert KernelRidge(repair).fit(X, Y).predict(X, grid=[0.1, 0.2]).shape == (20, 2)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_errors_are_those_of_cross_validation(grouped, rng):
    X = rng.random((60, 2))
    Y = np.sin(4 * X) + 0.05 * rng.normal(size=X.shape)
    Y[::7, 0] = np.nan
    groups = np.array(list("abcdef") * 10) if grouped else None
    report = diagnose(TIED, X, Y, groups=groups)
    for kernel, error in ((TIED, report.cv_error), (report.repair, report.repair_cv_error)):
        model = KernelRidgeCV(kernel).fit(X, Y, groups=groups)
        assert error == pytest.approx(rmse(model.cv_predictions_ - Y))
    assert "The limit hurts" in " ".join(str(report).split())


def test_a_true_constraint_does_not_hurt(rng):
    X = rng.random((40, 2))
    Y = np.sin(4 * X[:, :1]) + 0.1 * rng.normal(size=(40, 2))
    report = diagnose(TIED, X, Y)
    assert report.cv_error < 1.05 * report.repair_cv_error
    assert "hurts" not in str(report)


def test_large_data_are_subsampled_for_cross_validation_only(rng):
    X = rng.random((50_000, 2))
    Y = np.sin(4 * X)
    report = diagnose(TIED, X, Y)
    assert report.cv_rows <= 1000
    assert report.error_floor == pytest.approx(np.std(Y[:, 0] - Y[:, 1]) / 2)


def test_too_few_rows_leave_no_held_out_error():
    report = diagnose(TIED, [[0.0]], [[4.0, -1.0]])
    assert report.error_floor == pytest.approx(0)
    assert report.cv_error is report.repair_cv_error is None


def test_an_output_that_is_never_observed(rng):
    X, Y = rng.random((20, 1)), rng.random((20, 2))
    Y[:, 1] = np.nan
    assert diagnose(G, X, Y).cv_error == diagnose(G, X, Y[:, 0]).cv_error


def test_the_arguments_are_left_alone(rng):
    X, Y = rng.random((20, 2)), rng.random((20, 2))
    X.flags.writeable = Y.flags.writeable = False
    kernel = k.Separable(k.Matern(), np.ones((2, 2)))
    diagnose(kernel, X, Y)
    assert kernel.base.length_scale == "auto"
    assert (kernel.B == 1).all()


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({}, ValueError, "pass X, or domain"),
        ({"kernel": "rbf", "domain": (0, 1)}, TypeError, "kernel must be a kernel"),
        ({"domain": 1}, TypeError, "domain must be a pair"),
        ({"domain": (0, 1, 2)}, ValueError, "domain has parts of shape"),
        ({"domain": ([0, 0], [1, 1, 1])}, ValueError, "domain has parts of shape"),
        ({"domain": ([0, 2], [1, 1])}, ValueError, "low 2 above high 1 in column 1"),
        ({"domain": (0, np.inf)}, ValueError, "domain contains inf"),
        ({"X": np.eye(3), "domain": SQUARE}, ValueError, "of X, which has 3"),
        ({"X": [[np.nan]]}, ValueError, "X contains NaN"),
        ({"Y": [1], "domain": (0, 1)}, ValueError, "pass X too"),
        ({"X": np.eye(3), "Y": np.eye(3)}, ValueError, "2 outputs but Y has 3"),
        ({"X": np.eye(3), "Y": np.eye(2)}, ValueError, "2 rows but X has 3"),
        ({"X": np.eye(2), "groups": [0, 1]}, ValueError, "pass Y too"),
        ({"X": np.eye(2), "Y": np.eye(2), "groups": [0]}, ValueError, "groups must have shape"),
        ({"kernel": k.Task(np.eye(2)), "X": np.eye(999, 1, -1) * 7}, ValueError, "the label 7"),
        ({"kernel": k.Gaussian(-1), "domain": (0, 1)}, ValueError, "length_scale must be positive"),
    ],
)
def test_refusals(arguments, error, words):
    with pytest.raises(error, match=words):
        diagnose(**{"kernel": TIED} | arguments)


def test_bound_refuses_a_target_of_another_shape():
    with pytest.raises(ValueError, match=r"g must give shape \(1, 2\)"):
        diagnose(TIED, domain=SQUARE).witness.bound(lambda X: X[:, 0])


def test_names_stay_text(rng):
    X = pd.DataFrame(rng.random((10, 2)), columns=["x", HOSTILE])
    report = diagnose(G.on(["x"]), X)
    assert repr(HOSTILE) in " ".join(str(report).split())
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    left, right = Figure().subplots(1, 2)
    report.plot(left)
    approximation_curve(G, np.sin, (0, 1), [4, 8]).plot(right, label=HOSTILE)
    left.figure.draw_without_rendering()  # fails if anything is read as a formula
    assert "script" in left.get_xlabel()
    assert right.get_legend().get_texts()[0].get_text() == HOSTILE


@pytest.mark.parametrize(
    ("kernel", "label"),
    [
        (G, ""),
        (TIED, "output"),
        (k.WithGradient(G), "column 0"),
        (G.on([0]) + G.on([1]), "column 0"),
        (k.CurlFree(G), "column 0"),
    ],
)
def test_the_witness_is_drawn_on_the_given_axes(kernel, label):
    ax = Figure().add_subplot()
    assert diagnose(kernel, domain=SQUARE).plot(ax) is ax
    assert ax.get_xlabel() == label
    ax.figure.draw_without_rendering()


def test_the_errors_are_drawn(rng):
    report = diagnose(TIED, rng.random((20, 2)), rng.random((20, 2)))
    heights = [bar.get_height() for bar in report.plot(Figure().add_subplot()).patches]
    assert heights == [report.error_floor, report.cv_error, report.repair_cv_error]
    with pytest.raises(ValueError, match="pass Y to diagnose"):
        diagnose(TIED, domain=SQUARE).plot(kind="errors")


def test_the_curve_is_drawn_with_its_bound_in_a_new_figure():
    from matplotlib import pyplot

    curve = approximation_curve(k.Linear(), np.exp, (0, 1), [4, 8])
    ax = curve.plot()
    pyplot.close(ax.figure)
    assert np.array_equal(ax.lines[0].get_ydata(), curve.errors)
    assert ax.lines[1].get_ydata()[0] == curve.bound


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"opkern\[plot\]"):
        diagnose(G, domain=SQUARE).plot()


def not_a_kernel(X, Z):
    return 1 + np.abs(X[:, :1] - Z[:, 0])


@pytest.mark.parametrize(
    "kernel",
    [TIED, k.Linear(), G.on([0]), k.CurlFree(G), k.RandomFeatures(G, 6), k.Custom(not_a_kernel)],
    ids=lambda kernel: type(kernel).__name__,
)
def test_a_report_and_its_witness_survive_pickling(kernel):
    report = diagnose(kernel, domain=SQUARE)
    unread = pickle.loads(pickle.dumps(report))
    expected = report.witness.refine()
    read, witness = pickle.loads(pickle.dumps((report, report.witness)))
    assert repr(unread) == repr(report)
    for copy in (unread.witness, read.witness, witness):
        np.testing.assert_array_equal(copy.refine().points, expected.points)
        np.testing.assert_array_equal(copy.refine().weights, expected.weights)
