"""How the package behaves in a process: imports, compilation and interruption."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np

import shrinkpath
from shrinkpath import fit_path
from shrinkpath.kernels import active_set, dense


def problem(n=300, p=5000):
    X = np.random.default_rng(0).standard_normal((n, p))
    return X, X[:, :5].sum(axis=1)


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


def test_a_long_solve_pauses_for_python_and_resumes(monkeypatch):
    X, y = problem(1500, 1400)
    y += np.cos(np.arange(1500))
    pauses = []
    monkeypatch.setattr("shrinkpath.solvers.quadratic.checkpoint", lambda: pauses.append(1))
    assert fit_path(X, y).optimality.max() < 1e-9
    assert len(pauses) > 1


def test_every_imported_package_is_declared():
    root = Path(shrinkpath.__file__).parent
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["dask"]
    # Users' own frames, and a method that says what to install.
    declared = {re.split(r"[\[>]", line)[0] for line in listed} | {"pandas", "polars", "arviz"}
    declared.add("distributed")  # an extra of Dask's
    providers = metadata.packages_distributions()
    for source in root.rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and not node.level:
                modules = [node.module]
            for top in {module.split(".")[0] for module in modules} - sys.stdlib_module_names:
                names = {name.lower().replace("_", "-") for name in providers.get(top, [top])}
                assert names & declared, (source, top)
