"""Threads, memory limits, the BLAS limit and the progress bar, without an estimator."""

import io
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from opkern import KernelRidge, _core
from opkern._runtime import memory, memory_limit, progress, running, thread_count, threads
from opkern.kernels import Gaussian, Warped


def blas_threads():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads, "_cores_and_default", threads._cores_and_default.__wrapped__)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("omp", "n_jobs", "expected"),
    [
        ("", None, 8),
        ("", 3, 3),
        ("", np.int32(3), 3),
        ("", 10**6, 8),
        ("", -1, 8),
        ("", -3, 6),
        ("", -20, 1),
        ("3", None, 3),
        ("3,2", -1, 3),
        ("3", 5, 5),
        ("64", None, 8),
        ("0", None, 8),
        ("many", None, 8),
    ],
)
def test_thread_count(monkeypatch, omp, n_jobs, expected):
    monkeypatch.setattr(threads, "_OMP_NUM_THREADS", omp)
    assert thread_count(n_jobs) == expected


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (1000, 1000),
        (2.5e6, 2_500_000),
        (np.int64(7), 7),
        ("4096", 4096),
        ("20MB", 20_000_000),
        (" 1.5 kib ", 1536),
        (".01G", 10_000_000),
    ],
)
def test_memory_sizes(size, expected):
    assert memory_limit(size) == expected


def test_memory_limit_never_passes_what_the_machine_has():
    total = psutil.virtual_memory().total
    assert 0 < memory_limit(None) <= total // 2
    assert memory_limit("1000TB") <= total
    assert memory_limit(math.inf) <= total


def write_cgroup(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / f"memory.{name}").write_text(f"{text}\n")


def test_cgroup_2_counts_ancestors_and_reclaimable_cache(tmp_path):
    write_cgroup(tmp_path / "a", {"max": 1000, "current": 700, "stat": "anon 5\ninactive_file 50"})
    write_cgroup(tmp_path / "a/b", {"max": "max", "current": 10, "stat": "inactive_file 1"})
    assert list(memory.cgroup_room("0::/a/b\n", tmp_path)) == [350]


def test_cgroup_1_inside_a_container(tmp_path):
    files = {"limit_in_bytes": 900, "usage_in_bytes": 500, "stat": "total_inactive_file 20"}
    write_cgroup(tmp_path / "memory", files)
    assert list(memory.cgroup_room("5:cpu:/\n4:memory:/docker/hidden\n", tmp_path)) == [420]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("n_jobs", 0, ValueError),
        ("n_jobs", 1.5, TypeError),
        ("n_jobs", True, TypeError),
        ("max_memory", "lots", ValueError),
        ("max_memory", "-1GB", ValueError),
        ("max_memory", 0, ValueError),
        ("max_memory", math.nan, ValueError),
        ("max_memory", [1], TypeError),
        ("verbose", "yes", ValueError),
        ("verbose", 0.5, TypeError),
    ],
)
def test_bad_resources_are_named(name, value, error):
    with pytest.raises(error, match=name):
        running(**{name: value})


def test_blas_limit_nests_and_is_lifted_after_an_error():
    with threadpool_limits(2, "blas"):
        with running():
            with running():
                assert blas_threads() == {1}
            assert blas_threads() == {1}
        with pytest.raises(ZeroDivisionError), running():
            _ = 1 / 0
        assert blas_threads() == {2}


@pytest.mark.parametrize(("work", "expected"), [(10**3, 2), (10**6, 1)])
def test_only_tiny_work_skips_the_blas_limit(work, expected):
    with threadpool_limits(2, "blas"), running(work=work):
        assert blas_threads() == {expected}


def test_blas_limit_is_lifted_by_the_last_thread_to_leave():
    first, second = running(), running()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        one.submit(first.__enter__).result()
        two.submit(second.__enter__).result()
        one.submit(first.__exit__).result()
        assert blas_threads() == {1}
        two.submit(second.__exit__).result()
        assert blas_threads() == {2}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_drops_the_blas_limit_of_other_threads():
    call = running()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        other.submit(call.__enter__).result()
        if (child := os.fork()) == 0:
            try:
                os._exit(0 if blas_threads() == {2} else 1)
            finally:
                os._exit(2)
        other.submit(call.__exit__).result()
    assert os.waitpid(child, 0)[1] == 0


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("verbose", "stream", "seconds", "shown"),
    [
        (True, io.StringIO, 0.0, True),
        ("auto", Terminal, 2.1, True),
        ("auto", Terminal, 1.9, False),
        ("auto", io.StringIO, 60.0, False),
    ],
)
def test_when_the_progress_bar_shows(monkeypatch, verbose, stream, seconds, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "monotonic", lambda: 0.0)
    bar = progress.progress_bar(verbose)
    monkeypatch.setattr(progress, "monotonic", lambda: seconds)
    bar("assembling", 0.5, math.nan)
    bar("iterating", 0.25, 3e-4)
    bar("iterating", 0.2, 4e-4)
    bar.close()
    text = sys.stderr.getvalue()
    assert bool(text) == shown
    assert ("iterating:  25%" in text and "left, residual 3.0e-04" in text) == shown


def test_one_bar_spans_the_parts_of_a_job(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "monotonic", lambda: 0.0)
    bar = progress.progress_bar("auto")
    bar.begin_part("predicting", 0.5, 0.7)
    monkeypatch.setattr(progress, "monotonic", lambda: 3.0)
    bar("multiplying", 0.5, math.nan)
    bar.close()
    assert "predicting:  60%" in sys.stderr.getvalue()


def import_with_level(level):
    return subprocess.run(
        [sys.executable, "-c", "from opkern import _core; print(_core.instruction_set)"],
        env={**os.environ, "OPKERN_ISA": level},
        capture_output=True,
        text=True,
    )


def test_an_instruction_set_can_be_forced():
    assert import_with_level(_core.instruction_set).stdout.strip() == _core.instruction_set


def test_an_unknown_instruction_set_is_refused():
    assert "ImportError: OPKERN_ISA='sse9' is not an" in import_with_level("sse9").stderr


@pytest.fixture
def load_core(monkeypatch):
    """The level that is loaded on a pretend processor with AVX2 but not AVX-512."""

    def import_module(name):
        assert not name.endswith("avx512"), "this import could crash"
        return SimpleNamespace(name=name, supported_instruction_sets=lambda: ["avx2", "baseline"])

    def load(built, forced=""):
        monkeypatch.setattr(_core, "find_spec", lambda name: name.rpartition("_")[2] in built)
        monkeypatch.setattr(_core, "import_module", import_module)
        monkeypatch.setenv("OPKERN_ISA", forced)
        return _core._load().name.rpartition("_")[2]

    return load


def test_the_best_level_that_is_built_and_supported_is_loaded(load_core):
    assert load_core(["baseline", "avx2", "avx512"]) == "avx2"
    assert load_core(["baseline", "avx2", "avx512"], "baseline") == "baseline"
    assert load_core(["baseline"]) == "baseline"


def test_a_level_that_cannot_run_is_refused(load_core):
    with pytest.raises(ImportError, match="'avx512' is not supported by this processor"):
        load_core(["baseline", "avx512"], "avx512")
    with pytest.raises(ImportError, match="'baseline' was not built"):
        load_core(["avx2"], "baseline")
    with pytest.raises(ImportError, match="compiled core is missing"):
        load_core([])


def test_maps_keep_to_the_threads_of_their_call(rng):
    seen = []

    def identity(X):
        with running() as run:
            seen.append(run.threads)
        return X

    kernel, X = Warped(Gaussian(1.0), identity), rng.normal(size=(5, 2))
    kernel(X, n_jobs=1)
    KernelRidge(kernel, n_jobs=1).fit(X, X).predict(X)
    assert set(seen) == {1}
    kernel(X)
    assert seen[-1] == thread_count(None)


def test_pinned_threads_still_use_every_core():
    script = "from opkern._runtime import thread_count; print(thread_count(1000))"
    pinned = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "OMP_PROC_BIND": "true"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert int(pinned.stdout) >= thread_count(1000)
