"""What the Python adapters share."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.accuracy import LOSSES
from benchmarks.adapters import job
from benchmarks.timing import best_of
from benchmarks.workloads import column_sds


def serve(path, cv, prepare=lambda work: work):
    """Answer each line of standard input with one line, as `serve.R` does.

    `load FOLDER` reads a job. `path TOL BUDGET` and `cv TOL BUDGET` repeat that call for BUDGET
    seconds, store its result in the folder, and print the least time.
    """
    for line in sys.stdin:
        request, arguments = line.rstrip("\n").split(" ", 1)
        seconds = 0
        if request == "load":
            folder = Path(arguments)
            work = prepare(job.read(folder))
        else:
            tol, budget = map(float, arguments.split())
            call = partial({"path": path, "cv": cv}[request], work, tol)
            seconds, result = best_of(call, budget)
            if request == "path":
                job.write_path(folder, *result)
            else:
                np.asarray(result, dtype=float).tofile(folder / "curve")
        print(seconds, flush=True)


def standardizing(path):
    """Give `standardize=True` to a peer that lacks it, as its user would: scale a copy of X."""

    def scaled_path(work, tol):
        if not work.options["standardize"]:
            return path(work, tol)
        unscale = sparse.diags(1 / column_sds(work.X))
        X = work.X @ unscale if sparse.issparse(work.X) else work.X * unscale.diagonal()
        coef, intercept = path(work.vary(X=X), tol)
        return coef @ unscale, intercept

    return scaled_path


def cross_validate(path, work, tol):
    """Cross-validate a peer whose own routine takes no folds. Held-out rows get weight 0."""
    path(work, tol)
    weights = work.options.get("weights", np.ones(len(work.y)))
    total = 0
    for k, (_, test) in enumerate(work.splits):
        coef, intercept = path(work.vary(weights=weights * (work.fold != k)), tol)
        coef = sparse.csr_matrix(coef)
        used = np.unique(coef.indices)
        eta = work.X[:, used][test] @ coef[:, used].toarray().T + intercept
        losses = [LOSSES[work.options["loss"]](work.y[test], scores[:, None]) for scores in eta.T]
        total += losses @ weights[test]
    return total / weights.sum()
