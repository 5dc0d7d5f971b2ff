"""How the package behaves in a process: imports, compilation, threads and interruption."""

import ast
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import shrinkpath
from shrinkpath import fit_path, threads
from shrinkpath.kernels import active_set, dense

LAYERS = [
    "errors threads inputs kernels files text progress",
    "losses penalty information",
    "design",
    "problem results",
    "solvers",
    "path",
    "polynomial",
    "validation",
    "bayes",
    "study",
    "tables",
    "report",
    "estimators cli",
]


def problem(n=300, p=5000):
    X = np.random.default_rng(0).standard_normal((n, p))
    return X, X[:, :5].sum(axis=1)


def test_imports_point_one_way():
    level = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
    root = Path(shrinkpath.__file__).parent
    for source in root.rglob("*.py"):
        place = source.relative_to(root).with_suffix("").parts
        if place[0].startswith("__"):
            continue
        tree = ast.parse(source.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level == len(place) and node.module:
                target = node.module.split(".")[0]
                draws_when_called = target == "report" and node not in tree.body
                assert draws_when_called or level[target] <= level[place[0]], (source, target)


def test_import_loads_nothing_heavy_and_compiles_nothing():
    script = (
        "import sys, shrinkpath; from shrinkpath.kernels.active_set import follow;"
        "heavy = {'matplotlib', 'sklearn', 'pandas', 'polars', 'pyarrow', 'narwhals', 'dask'};"
        "print(sorted(heavy & set(sys.modules)), follow.signatures)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[] []"


def test_layouts_share_one_compilation():
    X, y = problem(50, 5)
    fit_path(X, y)
    before = len(dense.scatter.signatures), len(active_set.follow.signatures)
    frozen = X.copy()
    frozen.flags.writeable = False
    for form in (np.asfortranarray(X), np.repeat(X, 2, 0)[::2], frozen, X[:, :1], X.astype(int)):
        fit_path(form, y)
    assert (len(dense.scatter.signatures), len(active_set.follow.signatures)) == before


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


def test_a_long_solve_pauses_for_python_and_resumes(monkeypatch):
    X, y = problem(1500, 1400)
    y += np.cos(np.arange(1500))
    pauses = []
    monkeypatch.setattr("shrinkpath.solvers.quadratic.checkpoint", lambda: pauses.append(1))
    assert fit_path(X, y).optimality.max() < 1e-9
    assert len(pauses) > 1
