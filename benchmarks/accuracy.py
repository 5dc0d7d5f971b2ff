"""Score any solver's coefficients by the one objective, in plain NumPy."""

import numpy as np
from scipy import sparse, special

from benchmarks.workloads import column_sds

TOLERANCE = 1e-6  # of the null objective

# Each takes y (n,) and eta (n, classes), and is 0 at a perfect fit.
LOSSES = {
    "squared": lambda y, eta: (y - eta[:, 0]) ** 2 / 2,
    "absolute": lambda y, eta: np.abs(y - eta[:, 0]),
    "logistic": lambda y, eta: np.logaddexp(0, eta[:, 0]) - y * eta[:, 0],
    "poisson": lambda y, eta: special.kl_div(y, np.exp(eta[:, 0])),
    "softmax": lambda y, eta: special.logsumexp(eta, axis=1) - eta[np.arange(len(y)), y],
}


def null_objective(work):
    """The objective of the model that has only an intercept."""
    y, loss, weights = work.y, work.options["loss"], work.options.get("weights")
    mean = np.average(y, weights=weights)
    if loss == "softmax":
        intercept = np.log(np.bincount(y, weights))
    elif loss == "absolute":
        intercept = np.median(y)
    else:
        intercept = {"squared": float, "logistic": special.logit, "poisson": np.log}[loss](mean)
    return np.average(LOSSES[loss](y, np.tile(intercept, (len(y), 1))), weights=weights)


def objectives(work, coef, intercept):
    """The objective at each alpha, as a fraction of the null objective.

    `coef` is sparse, with a row for each alpha and class, and `intercept` matches its rows.
    """
    options, m = work.options, len(work.options["alphas"])
    used = np.unique(coef.indices)
    X, coef = work.X[:, used], coef[:, used].toarray()
    eta = (X @ coef.T).T if sparse.issparse(X) else coef @ X.T
    eta = (eta + intercept[:, None]).reshape(m, -1, len(work.y))
    loss = LOSSES[options["loss"]]
    risk = [np.average(loss(work.y, scores.T), weights=options.get("weights")) for scores in eta]
    size = np.abs(coef * column_sds(X) if options["standardize"] else coef).reshape(m, -1)
    ratio = options["l1_ratio"]
    penalty = (ratio * size + (1 - ratio) * size**2 / 2).sum(axis=1)
    return (risk + options["alphas"] * penalty) / null_objective(work)
