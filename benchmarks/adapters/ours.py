"""shrinkpath, through its functions or its estimators."""

import numpy as np

import shrinkpath
from benchmarks.adapters.serve import serve
from benchmarks.workloads import FORMS


def keywords(work, tol):
    """The workload's options. A tolerance of 0 stands for the default."""
    return work.options | ({"tol": tol} if tol else {})


def fit_estimator(work, weights=None, **options):
    classes = options["loss"] in ("logistic", "softmax")
    estimator = shrinkpath.PathClassifier if classes else shrinkpath.PathRegressor
    return estimator(**options).fit(work.X, work.y, sample_weight=weights)


def path(work, tol):
    options = keywords(work, tol)
    if work.interface == "estimator" and len(options["alphas"]) == 1:  # an estimator has no path
        (alpha,) = options.pop("alphas")
        model = fit_estimator(work, alpha=alpha, **options)
        return np.atleast_2d(model.coef_), model.intercept_
    result = shrinkpath.fit_path(work.X, work.y, **options)
    return result.coef, result.intercept


def cv(work, tol):
    if work.interface == "estimator":
        return fit_estimator(work, cv=work.splits, **keywords(work, tol)).cv_.mean
    return shrinkpath.cv_path(work.X, work.y, cv=work.splits, **keywords(work, tol)).mean


if __name__ == "__main__":
    serve(path, cv, prepare=lambda work: work.vary(X=FORMS[work.form](work.X)))
