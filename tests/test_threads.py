"""Threads: how many, what they leave behind, and how they fail and stop."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

from shrinkpath import fit_path, threads
from shrinkpath.threads import blas, tasks


def problem(n=300, p=5000):
    X = np.random.default_rng(0).standard_normal((n, p))
    return X, X[:, :5].sum(axis=1)


def run_script(script, **settings):
    names = ("SHRINKPATH_THREADS", "OMP_NUM_THREADS")
    env = {name: value for name, value in os.environ.items() if name not in names} | settings
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.strip() or done.stderr


@pytest.mark.parametrize(("loss", "shape"), [("squared", (300, 5000)), ("logistic", (9000, 90))])
def test_results_do_not_depend_on_threads(loss, shape, monkeypatch):
    X, y = problem(*shape)
    y = y + np.cos(np.arange(len(y))) > 0
    limits = threadpool_info()

    def coef(_=None):
        return fit_path(X, y, loss, alphas=20).coef

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(coef, range(2)))
    monkeypatch.setenv("SHRINKPATH_THREADS", "1")
    assert_array_equal(together, [coef()] * 2)
    assert threadpool_info()[: len(limits)] == limits


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
def test_a_forked_child_can_fit():
    X, y = problem()
    fit_path(X, y, alphas=5)
    child = multiprocessing.get_context("fork").Process(
        target=fit_path, args=(X, y, "squared", 1, 5)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_an_interruption_ends_the_other_tasks():
    def task(k):
        while k:
            threads.checkpoint()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.parallel_map(task, range(4))
    assert threads.parallel_map(abs, [-1, -2]) == [1, 2]


@pytest.mark.parametrize("failing", [0, 1])
def test_the_first_error_is_raised_whichever_thread_meets_it(failing, monkeypatch):
    monkeypatch.setenv("SHRINKPATH_THREADS", "2")
    both = threading.Barrier(2, timeout=60)

    def task(k):
        both.wait()
        while k != failing:
            threads.checkpoint()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(task, range(5))


def test_each_task_runs_once(monkeypatch):
    monkeypatch.setenv("SHRINKPATH_THREADS", "4")
    seen = []
    assert threads.parallel_map(lambda k: seen.append(k) or -k, range(3000)) == [
        -k for k in range(3000)
    ]
    assert sorted(seen) == list(range(3000))


OUTLIVING = """
import threading
import numpy as np
{early}

def work():
    threading.main_thread().join()
    import shrinkpath
    X = np.random.default_rng(0).standard_normal((300, 5000))
    print(np.flatnonzero(shrinkpath.PathRegressor(cv=3, alphas=[1.0]).fit(X, 9 * X[:, 7]).coef_))

threading.Thread(target=work).start()
"""


@pytest.mark.parametrize(
    "early", ["import shrinkpath", "from shrinkpath import threads; threads.parallel_map(id, 'ab')"]
)
def test_a_fit_may_outlive_the_main_script(early):
    assert run_script(OUTLIVING.format(early=early)) == "[7]"


def test_joblibs_workers_keep_to_their_share_of_the_cores():
    script = (
        "import joblib; from shrinkpath.threads import thread_count;"
        "print(set(joblib.Parallel(-1)(joblib.delayed(thread_count)() for _ in range(4))))"
    )
    assert run_script(script) == "{1}"


@pytest.mark.parametrize(
    ("setting", "quota", "count"),
    [("", 3, 3), ("2", 8, 2), ("16", 4, 4), ("0", 8, 8), ("many", 8, 8)],
)
def test_the_count_is_the_lesser_of_openmps_and_the_quota(setting, quota, count, monkeypatch):
    monkeypatch.setattr(tasks, "_OPENMP_THREADS", setting)
    monkeypatch.setattr(joblib, "cpu_count", lambda: quota)
    assert tasks._usable_cores.__wrapped__() == count


class FakeBlas:
    """A library of 8 threads, whose limit is kept in `state`."""

    def __init__(self, api, layer, state):
        self.internal_api, self.threading_layer, self.state = api, layer, state

    @property
    def num_threads(self):
        return getattr(self.state, "limit", 8)

    def set_num_threads(self, count):
        self.state.limit = count


@pytest.fixture
def limits(monkeypatch):
    """A function that gives the calling thread's limit in each kind of BLAS."""
    libraries = [
        FakeBlas("openblas", "pthreads", SimpleNamespace()),
        FakeBlas("mkl", "intel", threading.local()),
    ]
    if sys.platform != "win32":
        libraries.append(FakeBlas("openblas", "openmp", threading.local()))
    found = SimpleNamespace(select=lambda **_: SimpleNamespace(lib_controllers=libraries))
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: found)
    monkeypatch.setenv("SHRINKPATH_THREADS", "2")
    blas._start_afresh()
    yield lambda: {library.num_threads for library in libraries}
    blas._start_afresh()


def test_blas_is_limited_on_every_thread_of_the_pool(limits):
    both = threading.Barrier(2, timeout=60)
    assert threads.parallel_map(lambda _: (both.wait(), limits())[1], range(2)) == [{1}, {1}]
    assert limits() == {8}


def test_the_first_of_two_callers_to_finish_gets_its_limit_back(limits):
    entered, left = threading.Event(), threading.Event()

    def other():
        with threads.serial_blas():
            entered.set()
            left.wait(60)
            during = limits()
        return during, limits()

    with threads.serial_blas():
        future = threads.on_new_thread(other)
        entered.wait(60)
    left.set()
    assert future.result() == ({1}, {8})
    assert limits() == {8}
