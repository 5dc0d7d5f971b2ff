"""Fits on a cluster of worker processes."""

import json
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import shrinkpath
from shrinkpath.cli import app
from shrinkpath.design.sharded.passes import Passes


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


def cut(values):
    return da.from_array(values, ((7, 0, 293, 300), *values.shape[1:]))


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_results_equal_those_in_memory(client, data, loss):
    X, y, options = data[0], data[1][loss], {"loss": loss, "alphas": [0.1, 0.07], "tol": 1e-12}
    ours, theirs = (shrinkpath.cv_path(X, y, 3, **options) for X in (cut(X).persist(), X))
    assert_allclose(ours.mean, theirs.mean, rtol=1e-5)
    assert_allclose(ours.path.coef, theirs.path.coef, atol=1e-4)


def test_a_workers_error_names_the_shard(client, data):
    X = data[0].copy()
    X[8, 2] = np.inf
    with pytest.raises(ValueError, match=r"chunk 2, which starts at row 7: X\[1, 2\] is inf"):
        shrinkpath.cv_path(cut(X), cut(data[1]["squared"]))


def test_the_command_gives_what_it_does_on_one_machine(client, data, tmp_path):
    for k, rows in enumerate(np.split(np.arange(600), 3)):
        columns = {"a": data[0][rows, 0], "b": data[0][rows, 1], "y": data[1]["squared"][rows]}
        pq.write_table(pa.table(columns), tmp_path / f"{k}.parquet")
    command = ["fit", str(tmp_path / "*.parquet"), "--target", "y", "--json"]
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    remote = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != before
    with dask.config.set(scheduler="threads"):
        local = CliRunner().invoke(app, command)
    assert json.loads(remote.stdout) == json.loads(local.stdout)


def test_a_worker_killed_in_mid_fit_changes_nothing(client, data, monkeypatch):
    X, y, options = cut(data[0]), data[1]["logistic"], {"loss": "logistic", "alphas": [0.1, 0.07]}
    expected = shrinkpath.cv_path(X, y, 3, **options)
    victim, sweep = min(client.run(os.getpid).values()), Passes._sweep

    def sweep_after_a_death(self, requests):
        if self.count == 8:
            os.kill(victim, signal.SIGKILL)
        return sweep(self, requests)

    monkeypatch.setattr(Passes, "_sweep", sweep_after_a_death)
    with client.as_current():
        found = shrinkpath.cv_path(X, y, 3, **options)
    assert found.passes == expected.passes > 8
    assert victim not in client.run(os.getpid).values()
    assert_array_equal(found.path.coef, expected.path.coef)
    assert_array_equal(found.mean, expected.mean)


def test_x_and_y_share_a_merge_between_workers(client, data):
    table = pd.DataFrame({"key": np.arange(600) % 20, "x": data[0][:, 0], "y": data[1]["poisson"]})
    lookup = pd.DataFrame({"key": range(20), "z": np.cos(range(20))})
    lazy, whole = dd.from_pandas(table, 4).merge(dd.from_pandas(lookup, 3)), table.merge(lookup)
    options = {"loss": "poisson", "alphas": [0.01], "tol": 1e-12}
    ours, theirs = (shrinkpath.fit_path(f[["x", "z"]], f.y, **options) for f in (lazy, whole))
    assert_allclose(ours.coef, theirs.coef, atol=1e-5)
