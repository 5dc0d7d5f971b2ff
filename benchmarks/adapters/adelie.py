"""adelie, on as many threads as the program's argument says."""

import sys
from functools import partial

import adelie
import numpy as np
from scipy import sparse

from benchmarks.adapters.serve import cross_validate, serve, standardizing

FAMILIES = {
    "squared": adelie.glm.gaussian,
    "logistic": adelie.glm.binomial,
    "poisson": adelie.glm.poisson,
}


@standardizing
def path(work, tol):
    options, threads = work.options, int(sys.argv[1])
    matrix = adelie.matrix.sparse if sparse.issparse(work.X) else adelie.matrix.dense
    state = adelie.grpnet(
        matrix(work.X, n_threads=threads),
        FAMILIES[options["loss"]](work.y, weights=options.get("weights")),
        alpha=options["l1_ratio"],
        lmda_path=options["alphas"],
        tol=tol,
        irls_tol=tol,
        max_iters=10**8,
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
    )
    return state.betas, np.asarray(state.intercepts)


if __name__ == "__main__":
    serve(path, partial(cross_validate, path))
