"""``backend="dask"`` on a cluster of worker processes gives the answers of the local fit."""

import os
import pickle
import sys
from unittest.mock import patch

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from scipy import sparse

from opkern import GaussianProcess, KernelRidge, KernelRidgeCV
from opkern import kernels as k
from opkern._runtime import threads
from opkern.estimators import _centres
from opkern.estimators._dask.cluster import Cluster
from opkern.estimators._gp import uncertainty
from support.checks import assert_close

B = [[1.0, 0.6], [0.6, 2.0]]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Without an address of its own, the scheduler's health pages would take a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        patch.dict(os.environ),
        LocalCluster(  # it sets thread limits here for its workers
            n_workers=2, threads_per_worker=1, processes=True, scheduler_kwargs=scheduler, **options
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def X(rng):
    return rng.uniform(-2, 2, size=(700, 2))


@pytest.fixture
def Y(X, rng):
    return np.sin(2 * X) + X[:, ::-1] + 0.1 * rng.normal(size=X.shape)


def arguments(name, X, Y, rng):
    """A kernel, and the arguments of ``fit``."""
    gaps = np.where(rng.random(Y.shape) < 0.3, np.nan, Y)
    gaps[:400, 0], gaps[350:] = np.nan, np.where([True, False], gaps[350:], np.nan)
    directions, weights = rng.normal(size=X.shape), rng.uniform(0.5, 2, len(X))
    frame = pd.DataFrame({"task": np.where(X[:, 1] > 0, "a", "b"), "x": X[:, 0]})
    return {
        "scalar": (k.Matern(), X, Y[:, 0]),
        "scalar with gaps": (k.Matern(), X, gaps, weights),
        "separable": (k.Separable(k.Matern()), X, Y, [[1.0, 3.0]]),
        "separable with gaps": (k.Separable(k.Matern(), B), X, gaps, weights),
        "field": (k.CurlFree(k.Matern()) + k.DivergenceFree(k.Matern()), X, Y),
        "directions": (k.Matern(), X, (directions * Y).sum(axis=1), None, directions),
        "sparse": (k.Matern(), sparse.csr_array(X), Y),
        "labels": (k.Task().on(["task"]) * k.Matern().on(["x"]), frame, pd.DataFrame(Y)),
        "function": (k.Warped(k.Matern(), lambda rows: np.tanh(rows / 2)), X, Y),
    }[name]


def both(kernel, **options):
    return (KernelRidge(kernel, tol=1e-9, backend=b, **options) for b in ("local", "dask"))


def workers_that_ran(name, tasks):
    return {task["worker"] for task in tasks.data if name in str(task["key"])}


ARRAYS = ["scalar", "scalar with gaps", "separable", "separable with gaps", "field", "directions"]


@pytest.mark.parametrize("centers", [None, 40])
@pytest.mark.parametrize("name", [*ARRAYS, "sparse", "labels", "function"])
def test_the_same_model(client, name, centers, X, Y, rng):
    kernel, *data = arguments(name, X, Y, rng)
    local, remote = (model.fit(*data) for model in both(kernel, centers=centers))
    assert_close(remote.predict(data[0]), local.predict(data[0]), 1e-7)
    assert remote.solver_ == ("nystrom" if centers else "cg")


@pytest.mark.parametrize("name", ARRAYS)
def test_dask_arrays_with_centres(client, name, X, Y, rng):
    kernel, *data = arguments(name, X, Y, rng)
    local, remote = both(kernel, centers=40)
    blocks = da.from_array(X, chunks=((300, 0, 1, 399), 1)), da.from_array(data[1], chunks=250)
    remote.fit(*blocks, *data[2:])
    np.testing.assert_array_equal(remote.X_fit_, local.fit(*data).X_fit_)
    lazy = remote.predict(blocks[0])
    assert isinstance(lazy, da.Array)
    assert_close(lazy.compute(), local.predict(X), 1e-7)
    assert remote.score(*blocks, *data[2:]) == pytest.approx(local.score(*data))


def test_many_blocks_of_unknown_size_and_some_unobserved(client, X, Y):
    Y[:100], keep = np.nan, X[:, 0] < 1.5
    local, remote = both(k.Matern(), centers=20)
    mask = da.from_array(keep, chunks=30)
    remote.fit(da.from_array(X, chunks=30)[mask], da.from_array(Y, chunks=30)[mask])
    assert_close(remote.predict(X[:5]), local.fit(X[keep], Y[keep]).predict(X[:5]), 1e-7)


def test_only_a_sample_of_a_dask_array_reaches_the_client(client, monkeypatch):
    monkeypatch.setattr(_centres, "_SURVEY_ENTRIES", 20_000)
    received, gather = [], Cluster.gather

    def measured(self, futures):
        results = gather(self, futures)
        received.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(Cluster, "gather", measured)
    X = da.random.default_rng(0).uniform(size=(400_000, 4), chunks=(100_000, 4))
    model = KernelRidge(k.Gaussian(), centers=30, backend="dask").fit(X, X[:, 0] ** 2)
    assert sum(received) < X.nbytes / 10
    rows = X.compute()
    local = KernelRidge(k.Gaussian(), centers=30).fit(rows, rows[:, 0] ** 2)
    assert_close(model.predict(rows[:9]), local.predict(rows[:9]), 1e-6)


@pytest.mark.parametrize(("centers", "task"), [(None, "product_share"), (40, "moments")])
def test_every_worker_takes_part(client, centers, task, X, Y):
    with get_task_stream(client) as tasks:
        KernelRidge(centers=centers, backend="dask").fit(X, Y).predict(X)
    assert len(workers_that_ran(task, tasks)) == len(workers_that_ran("evaluate", tasks)) == 2


def test_starting_a_cluster_leaves_the_clients_threads(monkeypatch, cluster):
    monkeypatch.setattr(threads.joblib, "cpu_count", lambda: 8)
    uncached = threads._cores_and_default.__wrapped__
    after = uncached(0)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert uncached(0) == after


def test_other_predictions(client, X, Y):
    local, remote = (m.fit(X, Y) for m in both(k.Matern() + k.Linear()))
    assert_close(remote.predict_jacobian(X), local.predict_jacobian(X), 1e-6)
    assert_close(remote.predict_parts(X), local.predict_parts(X), 1e-6)


def test_values_larger_than_a_task_should_be(client, rng):
    value, cluster = rng.normal(size=2_000_000), Cluster()
    np.testing.assert_array_equal(cluster.gather([cluster.send(value)])[0], value)


@pytest.mark.parametrize("centers", [None, 30])
def test_cross_validation(client, centers, X, Y):
    options = {"cv": [(range(500), range(500, 700))], "centers": centers, "tol": 1e-9}
    local = KernelRidgeCV(k.Matern(2.0), [0.01, 1], **options).fit(X, Y)
    remote = KernelRidgeCV(k.Matern(2.0), [0.01, 1], backend="dask", **options)
    remote.fit(da.from_array(X, chunks=300), da.from_array(Y, chunks=200))
    assert_close(remote.cv_errors_, local.cv_errors_, 1e-6)
    assert_close(remote.predict(X), local.predict(X), 1e-7)


def test_repeats_without_noise_count_as_their_mean(client):
    model = KernelRidge(k.Gaussian(1.0), 0, fit_intercept=False, backend="dask")
    with pytest.warns(UserWarning, match="weighted mean"):
        model.fit([[0], [0], [50]], [1, 3, 7])
    assert model.solver_ == "cg"
    assert_close(model.predict([[0], [50]]), [2, 7], 1e-9)


@pytest.mark.parametrize("data", ["exact", "centres", "dask arrays"])
def test_a_worker_dies_in_mid_fit(client, data, X, Y, monkeypatch, tmp_path):
    """It ends itself inside a task of the second product, when it holds part of the data."""
    armed, client_process = tmp_path / "armed", os.getpid()

    def gaussian(A, Z):
        if os.getpid() != client_process:
            try:
                os.rename(armed, armed.with_name("fired"))
                os._exit(1)
            except FileNotFoundError:
                pass
        return np.exp(-np.square(A[:, None] - Z).sum(axis=2) / 2)

    products, total = [], Cluster.total

    def arm_after_the_first(self, futures):
        products.append(total(self, futures))
        if len(products) == 1:
            armed.touch()
        return products[-1]

    monkeypatch.setattr(Cluster, "total", arm_after_the_first)
    local, remote = both(k.Custom(gaussian), centers=None if data == "exact" else 30)
    remote.fit(da.from_array(X, chunks=200) if data == "dask arrays" else X, Y)
    assert (tmp_path / "fired").exists()
    assert_close(remote.predict(X), local.fit(X, Y).predict(X), 1e-7)


def test_bad_dask_arrays_are_refused(client, X, Y):
    model, blocks = KernelRidge(centers=10, backend="dask"), da.from_array(X, chunks=300)
    with pytest.raises(ValueError, match="y has 699 rows but X has 700"):
        model.fit(blocks, Y[1:])
    with pytest.raises(ValueError, match="X must have two axes"):
        model.fit(blocks[:, 0], Y)
    with pytest.raises(ValueError, match="Nothing is observed"):
        model.fit(blocks, np.nan * Y)
    with pytest.raises(ValueError, match=r"(?s)y contains inf at \[5, 0\].*block 1"):
        model.fit(blocks, np.where(np.arange(700)[:, None] == 305, np.inf, Y))
    with pytest.raises(MemoryError, match="search on a sample"):
        KernelRidgeCV(centers=10, backend="dask").fit(da.ones((10**12, 2), chunks=10**11), Y)
    with pytest.raises(ValueError, match="has 1 features"):
        model.fit(blocks, Y).predict(blocks[:, :1])


def test_a_model_can_leave_its_cluster(cluster, X, Y):
    with Client(cluster):
        model = pickle.loads(pickle.dumps(KernelRidge(backend="dask").fit(X, Y)))
        expected = model.predict(X)
    for call in (lambda: model.fit(X, Y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match=r"client = Client\(\)"):
            call()
    assert_close(model.set_params(backend="local").predict(X), expected, 1e-12)


def test_without_dask_the_error_names_the_extra(X, Y, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"opkern\[dask\]"):
        KernelRidge(backend="dask").fit(X, Y)


def test_an_unknown_backend(X, Y):
    with pytest.raises(ValueError, match="backend must be one of"):
        KernelRidge(backend="gpu").fit(X, Y)


@pytest.mark.parametrize("name", ["scalar with gaps", "separable", "field", "directions", "labels"])
def test_a_large_process_solves_its_mean_on_the_workers(client, name, X, Y, rng, monkeypatch):
    monkeypatch.setattr(uncertainty, "_FACTORISE_LIMIT", 0)
    kernel, *data = arguments(name, X, Y, rng)
    local, remote = (
        GaussianProcess(kernel, optimize=False, tol=1e-9, backend=b) for b in ("local", "dask")
    )
    with get_task_stream(client) as tasks:
        remote.fit(*data, y_std=0.1).update(*data)
    local.fit(*data, y_std=0.1).update(*data)
    assert len(workers_that_ran("product_share", tasks)) == 2
    assert remote.log_marginal_likelihood_ == pytest.approx(local.log_marginal_likelihood_)
    assert_close(remote.predict(data[0]), local.predict(data[0]), 1e-7)
    few = data[0][:3]
    assert_close(remote.predict_interval(few), local.predict_interval(few), 1e-6)


def test_a_process_takes_dask_arrays_in_every_call(client, X, Y):
    def answers(backend, wrap):
        model = GaussianProcess(backend=backend).fit(wrap(X[:80]), wrap(Y[:80]))
        model.update(wrap(X[80:99]), wrap(Y[80:99]), y_std=wrap(np.full(19, 0.1)))
        return [
            np.asarray(model.predict(wrap(X))),
            *model.predict(wrap(X), return_std=True),
            *model.predict_interval(wrap(X)),
            *model.predict_parts(wrap(X), return_std=True),
            *model.predict_jacobian(wrap(X), return_std=True),
            model.sample_y(wrap(X[:9])),
        ]

    remote = answers("dask", lambda array: da.from_array(array, chunks=50))
    for found, expected in zip(remote, answers("local", np.asarray), strict=True):
        assert isinstance(found, np.ndarray)
        assert_close(found, expected, 1e-9)
    with pytest.raises(ValueError, match='With centers, GaussianProcess needs backend="local"'):
        GaussianProcess(centers=9, backend="dask").fit(X, Y)
