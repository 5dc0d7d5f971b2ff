"""Data in shards: `python -m benchmarks.sharded [squared] [logistic] [memory]`."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster, wait

import shrinkpath
from benchmarks.accuracy import TOLERANCE
from benchmarks.peers import HOME
from benchmarks.timing import best_of, timed
from benchmarks.workloads import neighbours, respond, scaled
from shrinkpath.threads import thread_count

MEMORY_CAP = 600e6
FILE_ROWS, FILE_COLUMNS = 320_000, 50


@contextmanager
def cluster():
    """A worker process for each core, on this machine alone."""
    warnings.filterwarnings("ignore", "Sending large graph")  # setting up is not timed
    with (
        LocalCluster(
            n_workers=thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def held(*arrays):
    """The arrays in two chunks for each core, in the memory of the current scheduler's workers."""
    rows = -(-len(arrays[0]) // (2 * thread_count()))
    return [da.from_array(values, (rows, *values.shape[1:])).persist() for values in arrays]


def problem(n, p, loss):
    rng = np.random.default_rng(0)
    X = np.ascontiguousarray(scaled(neighbours(rng, n, p, 0.5)))
    return X, respond(rng, X, loss, 20, 2.0)


def squared():
    print(
        f"{'ten-fold cv_path':18}{'in memory, s':>14}{'threads, s':>12}{'cluster, s':>12}  ratios"
    )
    for n, p in ((100_000, 300), (500_000, 300), (2_000_000, 50)):
        X, y = problem(n, p, "squared")
        seconds = [
            best_of(partial(shrinkpath.cv_path, *data), 2)[0] for data in ((X, y), held(X, y))
        ]
        with cluster():
            data = held(X, y)
            wait(data)
            shrinkpath.cv_path(*data)  # the workers import the library
            seconds.append(best_of(partial(shrinkpath.cv_path, *data), 2)[0])
        memory, threads, workers = seconds
        times = f"{f'{n:,} × {p}':18}{memory:14.2f}{threads:12.2f}{workers:12.2f}"
        print(f"{times}  {threads / memory:.2f}, {workers / memory:.2f}", flush=True)


def logistic(n=200_000, p=50):
    """Neither side has an intercept, as dask-glm would penalise it."""
    sys.path.append(str(HOME / "dask-glm"))
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    try:
        from dask_glm import algorithms
    except ImportError:
        return print("dask-glm isn't installed: run python -m benchmarks.peers")
    X, y = problem(n, p, "logistic")
    options = {"loss": "logistic", "intercept": False, "standardize": False}
    exact = shrinkpath.fit_path(X, y, tol=1e-12, **options)

    def excess(coef, k):
        values = [
            np.mean(np.logaddexp(0, X @ b) - y * (X @ b)) + exact.alphas[k] * np.abs(b).sum()
            for b in (coef, exact.coef[k])
        ]
        return (values[0] - values[1]) / np.log(2)

    with cluster():
        data = held(X, y)
        wait(data)
        shrinkpath.fit_path(*data, alphas=exact.alphas[:3], **options)
        ours, path = best_of(partial(shrinkpath.fit_path, *data, **options), 4)
        worst = max(excess(coef, k) for k, coef in enumerate(path.coef))
        print(f"logistic {n:,} × {p}: 100 alphas in {ours:.2f} s and {path.passes} passes")
        print(f"  at worst {worst:.0e} above the optimum", flush=True)
        solvers = (
            partial(algorithms.proximal_grad, tol=0),
            partial(algorithms.admm, abstol=0, reltol=0, rho=n / 100),
        )

        def too_short(solve, k):
            """The time of the longest run, up to half of ours, that isn't yet accurate enough."""
            settings = {"regularizer": "l1", "lamduh": n * exact.alphas[k], "normalize": False}
            longest, steps = 0.0, 1
            while longest < ours / 2:
                seconds, coef = timed(partial(solve, *data, max_iter=steps, **settings))
                if excess(coef, k) <= TOLERANCE:
                    break
                longest, steps = seconds, 2 * steps
            return longest

        bounds = []
        for k in range(10, 100, 20):
            bounds.append(min(too_short(solve, k) for solve in solvers))
            print(f"  dask-glm at alpha {k}: more than {bounds[-1]:.2f} s", flush=True)
        print(f"  at all five: more than {sum(bounds):.1f} s, {sum(bounds) / ours:.1f} times ours")


def write_parts(folder, numbers):
    for number in numbers:
        rng = np.random.default_rng(number)
        X = neighbours(rng, FILE_ROWS, FILE_COLUMNS, 0.5)
        columns = {f"x{j}": X[:, j] for j in range(FILE_COLUMNS)}
        columns["city"] = pa.array(list("abcde")).take(rng.integers(5, size=FILE_ROWS))
        columns["y"] = X[:, :5].sum(axis=1) + rng.standard_normal(FILE_ROWS)
        pq.write_table(pa.table(columns), folder / f"{number}.parquet", use_dictionary=["city"])


def capped_fit(folder):
    """Run the command, killing it if it passes the cap. Return its results and its peak memory."""
    command = [sys.executable, "-m", "shrinkpath", "fit", folder / "*.parquet", "--target", "y"]
    with tempfile.TemporaryFile() as output:
        child = psutil.Popen([*command, "--json"], stdout=output, stderr=subprocess.DEVNULL)
        peak = 0
        while child.status() != psutil.STATUS_ZOMBIE:
            if (peak := max(peak, child.memory_info().rss)) > MEMORY_CAP:
                child.kill()
            time.sleep(0.005)
        if child.wait():
            raise RuntimeError(f"The fit failed, at a peak of {peak / 1e6:.0f} MB.")
        output.seek(0)
        return json.load(output), peak


def memory():
    print(f"shrinkpath fit, held to {MEMORY_CAP / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_parts(folder, [0])
        shrinkpath.fit(folder, "y")  # compilation's memory is not the fit's
        for numbers in (range(1, 2), range(2, 20)):
            write_parts(folder, numbers)
            size = sum(file.stat().st_size for file in folder.iterdir())
            seconds, (results, peak) = timed(partial(capped_fit, folder))
            print(
                f"  {results['rows']:10,} rows, {size / 1e6:5.0f} MB on disk: {seconds:5.1f} s, "
                f"peak {peak / 1e6:.0f} MB, rmse {results['error']['value']:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    PARTS = {"squared": squared, "logistic": logistic, "memory": memory}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
