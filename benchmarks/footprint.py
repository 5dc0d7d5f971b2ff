"""Extra memory and start-up time: `python -m benchmarks.footprint [memory] [start-up]`."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from scipy import sparse

import shrinkpath
from benchmarks.timing import best_of, peak_bytes, timed
from benchmarks.workloads import load

DATA = """
import numpy as np
rng = np.random.default_rng(0)
X = rng.standard_normal((400, 40))
y = X[:, :5].sum(axis=1) + rng.standard_normal(400)
"""
OURS = DATA + "import shrinkpath; shrinkpath.fit_path(X, y)"
SCIKIT_LEARN = DATA + "from sklearn.linear_model import lasso_path; lasso_path(X, y)"


def size_of(X):
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def memory():
    print(f"{'extra memory':14}{'X, MB':>8}{'path, MB':>10}{'/ X':>7}{'cv, MB':>10}{'/ X':>7}")
    for name in ("tall", "wide", "sparse"):
        work = load(name)
        size = size_of(work.X)
        line = f"{name:14}{size / 1e6:8.0f}"
        for task in (shrinkpath.fit_path, partial(shrinkpath.cv_path, cv=work.splits)):
            call = partial(task, work.X, work.y, **work.options)
            call()  # compilation's memory is not the fit's
            peak = peak_bytes(call)
            line += f"{peak / 1e6:10.0f}{peak / size:7.2f}"
        print(line, flush=True)


def start_up():
    print("a new process imports the library and fits a 400 × 40 path")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

        def process(code):
            return lambda: subprocess.run([sys.executable, "-c", code], env=environment, check=True)

        print(f"  shrinkpath, cold cache {timed(process(OURS))[0]:6.2f} s")
        print(f"  shrinkpath, warm cache {best_of(process(OURS), 4)[0]:6.2f} s")
        print(f"  scikit-learn           {best_of(process(SCIKIT_LEARN), 4)[0]:6.2f} s")


if __name__ == "__main__":
    PARTS = {"memory": memory, "start-up": start_up}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
