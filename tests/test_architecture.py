"""The package's shape: imports point one way, and no folder is crowded."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import shrinkpath

ROOT = Path(shrinkpath.__file__).parent
MOST_FILES = 15  # in a folder, besides __init__.py and __main__.py
CROWDED = {"kernels", "solvers"}  # yet to be divided

# From the bottom up, as in docs/architecture.md.
LAYERS = {
    (): [
        "errors files progress schema text threads",
        "inputs kernels report",
        "losses penalty information",
        "design",
        "problem results",
        "solvers",
        "path",
        "polynomial",
        "validation",
        "bayes",
        "study tables",
        "estimators table_encoder cli",
    ],
    ("tables",): ["options", "cells", "read", "columns", "terms", "model", "fit"],
}


def imports():
    """Each (importer, imported) within the package, as paths, wherever the statement stands."""
    for source in ROOT.rglob("*.py"):
        place = source.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = (*place[: -node.level], *(node.module.split(".") if node.module else ()))
                yield from ((place, (*module, alias.name)) for alias in node.names)


@pytest.fixture(scope="module")
def siblings():
    """For each folder, which of its files and sub-folders each one imports."""
    found = defaultdict(lambda: defaultdict(set))
    for importer, imported in imports():
        depth = next(k for k, name in enumerate(importer) if name != imported[k])
        found[importer[:depth]][importer[depth]].add(imported[depth])
    return found


def test_no_folder_has_a_cycle_of_imports(siblings):
    assert ("tables", "fit") in siblings
    for folder, graph in siblings.items():
        if CROWDED.isdisjoint(folder[-1:]):
            TopologicalSorter(graph).prepare()  # raises a CycleError that names the files


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_down_the_layers(siblings, folder):
    level = {name: k for k, layer in enumerate(LAYERS[folder]) for name in layer.split()}
    for importer, imported in siblings[folder].items():
        if not importer.startswith("__"):
            assert not {name for name in imported if level[name] > level[importer]}, importer


def test_reports_take_plain_values(siblings):
    assert siblings[()]["report"] <= set(LAYERS[()][0].split())


def test_kernels_call_only_what_their_digest_covers():
    for importer, imported in imports():
        if importer[0] == "kernels":
            into_subfolder = ROOT.joinpath(*imported[:2]).is_dir()
            assert imported[0] == "kernels", importer
            assert not into_subfolder or imported[:2] == importer[:2], importer


def test_no_folder_is_crowded():
    for folder in (source.parent for source in ROOT.rglob("__init__.py")):
        files = [file for file in folder.glob("*.py") if not file.name.startswith("__")]
        assert len(files) <= MOST_FILES or folder.name in CROWDED, folder
