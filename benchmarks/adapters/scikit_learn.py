"""scikit-learn: `enet_path` and `ElasticNetCV`, `Ridge`, and `QuantileRegressor`."""

import numpy as np
from scipy import sparse
from sklearn import linear_model

from benchmarks.adapters.serve import cross_validate, serve, standardizing

MAX_SWEEPS = 10**6


def enet_options(work, tol):
    options = {name: work.options[name] for name in ("alphas", "l1_ratio")}
    return options | {"tol": tol, "max_iter": MAX_SWEEPS, "positive": "bounds" in work.options}


def elastic_net(work, tol):
    X, y, weights = work.X, work.y, work.options.get("weights")
    n, p = X.shape
    share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    y_mean, options = share @ y, enet_options(work, tol)
    if weights is None and not work.options["standardize"] and not sparse.issparse(X):
        means, y = np.zeros(p), y - y_mean  # such a workload's X is already centred
    elif sparse.issparse(X):
        means, y = share @ X, y - y_mean
        options |= {"X_offset": means, "X_scale": np.ones(p), "sample_weight": n * share}
    else:
        means, root = share @ X, np.sqrt(n * share)
        X, y = X - means, root * (y - y_mean)
        X *= root[:, None]
    if n > p and len(options["alphas"]) > 1 and not sparse.issparse(X):
        options |= {"precompute": X.T @ X, "Xy": y @ X, "check_input": False}  # its fastest way
    coef = linear_model.enet_path(X, y, copy_X=False, **{"precompute": False} | options)[1].T
    return coef, y_mean - coef @ means


def estimator(work, tol):
    options = enet_options(work, tol)
    (alpha,) = options.pop("alphas")
    model = linear_model.ElasticNet(alpha, **options)
    model.fit(work.X, work.y, work.options.get("weights"))
    return model.coef_[None], [model.intercept_]


def ridge(work, tol):
    alphas, weights = work.options["alphas"], work.options.get("weights")
    total = len(work.y) if weights is None else weights.sum()
    targets = np.repeat(work.y[:, None], len(alphas), axis=1)  # one SVD then serves every alpha
    model = linear_model.Ridge(total * alphas, solver="svd").fit(work.X, targets, weights)
    return np.atleast_2d(model.coef_), model.intercept_


def median(work, tol):
    fits = [
        linear_model.QuantileRegressor(alpha=alpha / 2).fit(  # its loss is |r| / 2
            work.X, work.y, work.options.get("weights")
        )
        for alpha in work.options["alphas"]
    ]
    return np.array([fit.coef_ for fit in fits]), np.array([fit.intercept_ for fit in fits])


def method(work):
    if work.options["loss"] == "absolute":
        return median
    if work.interface == "estimator" and len(work.options["alphas"]) == 1:
        return estimator
    return elastic_net if work.options["l1_ratio"] else ridge


@standardizing
def path(work, tol):
    return method(work)(work, tol)


def cv(work, tol):
    if method(work) is not elastic_net or work.options["standardize"]:
        return cross_validate(path, work, tol)
    model = linear_model.ElasticNetCV(cv=work.splits, n_jobs=-1, **enet_options(work, tol))
    return model.fit(work.X, work.y, work.options.get("weights")).mse_path_.mean(axis=-1)


if __name__ == "__main__":
    serve(path, cv)
