"""Kernels beside the rest of a process: Numba's cache, users' own compiled code, and BLAS."""

import ctypes
import errno
import importlib.util
import subprocess
import sys
from collections import namedtuple

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from threadpoolctl import threadpool_info

from shrinkpath.kernels import compile
from shrinkpath.kernels.descent import Dense


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes one kernel anew, as a new process would, with its cache under `tmp_path`."""
    source = tmp_path / "halving.py"
    source.write_text("def halve(x):\n    return x / 2\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        spec = importlib.util.spec_from_file_location("halving", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "halving", module)
        spec.loader.exec_module(module)
        return compile.kernel(module.halve)

    return make


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cut_cache_file_is_replaced(fresh, tmp_path, pattern, kept):
    fresh()(3.0)
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert fresh()(3.0) == 1.5
    later = fresh()
    assert later(3.0) == 1.5
    assert later.stats.cache_hits


@pytest.mark.parametrize("failing", ["_save_data", "_save_index"])
def test_a_full_disk_costs_only_a_compilation(fresh, tmp_path, monkeypatch, failing):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fresh()(3)  # leaves a file of code for integers, under the name that the next save will take
    next(tmp_path.rglob("*.nbi")).unlink()
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, failing, full)
        assert fresh()(2.5) == 1.25
    assert fresh()(2.5) == 1.25


def test_kernels_compile_with_nowhere_to_cache():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # with no file, Numba finds it no place
    assert compile.kernel(namespace["double"])(2) == 4


def test_users_named_tuples_keep_fields_named_like_our_methods():
    State = namedtuple("State", ["gradient", "dot", "add", "evaluate"])

    @numba.njit
    def total(state, X, v):
        return state.gradient + state.dot + state.add + state.evaluate + X.dot(0, v)

    assert total(State(1, 2, 3, 4), Dense(np.ones((1, 2))), np.ones(2)) == 12
    assert total(State(1, 2.5, 3, 4), Dense(np.ones((1, 2))), np.ones(2)) == 12.5


WITH_64_BIT_BLAS = """
import ctypes, sys
import numba, numpy as np
from llvmlite.binding import add_symbol
from shrinkpath.kernels import blas

for name in ("dtrsm", "dpotrf", "dsyrk", "dgemv", "ssyrk"):
    routine = getattr(ctypes.CDLL(sys.argv[1]), f"scipy_{name}_64_")
    add_symbol(f"shrinkpath_{name}", ctypes.cast(routine, ctypes.c_void_p).value)

@numba.njit
def every_routine(A, gram, single, image, rows):
    blas.add_products(A, True, 0, len(A), 1.0, 0.0, gram)
    blas.add_products(A.astype(np.float32), True, 0, len(A), 1.0, 0.0, single)
    blas.multiply(A, A[0], image, False)
    found = blas.factorise(gram, len(gram)), blas.factorise(-np.eye(3), 3)
    blas.whiten(gram, rows, len(rows))
    return found

A = np.random.default_rng(0).standard_normal((4, 9))
upper, single, image, rows = np.zeros((4, 4)), np.zeros((4, 4), "f4"), np.zeros(4), np.eye(4)
assert every_routine(A, upper, single, image, rows) == (True, False)
assert np.allclose(upper.T @ upper, A @ A.T) and np.allclose(single, np.triu(A @ A.T), atol=1e-5)
assert np.allclose(image, A @ A[0]) and np.allclose(rows @ upper, np.eye(4))
"""


def test_blas_may_take_64_bit_integers():
    paths = [library["filepath"] for library in threadpool_info()]
    paths = [path for path in paths if hasattr(ctypes.CDLL(path), "scipy_dgemv_64_")]
    if not paths:
        pytest.skip("This NumPy brings no BLAS with 64-bit integers")
    subprocess.run([sys.executable, "-c", WITH_64_BIT_BLAS, paths[0]], check=True)


def test_an_edit_renews_only_the_caches_that_could_be_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(compile, "__file__", str(tmp_path / "compile.py"))
    folders = [tmp_path, tmp_path / "one", tmp_path / "other"]
    for folder in folders:
        folder.mkdir(exist_ok=True)

    def renewed_by_editing(folder):
        before = [compile._digest.__wrapped__(each) for each in folders]
        (folder / "loop.py").write_text("edited")
        after = [compile._digest.__wrapped__(each) for each in folders]
        return [old != new for old, new in zip(before, after, strict=True)]

    assert renewed_by_editing(tmp_path / "one") == [False, True, False]
    assert renewed_by_editing(tmp_path) == [True, True, True]
