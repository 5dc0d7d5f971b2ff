"""The error of a whole procedure, tuning included, on rows that it never saw."""

from typing import Any

import numpy as np
from numpy import ndarray

from ..design.sharded import is_sharded
from ..losses import Huber
from ..solvers import make_solver
from .bucket_moments import BucketMoments
from .metrics import as_metric
from .nested_error import Assessment, Outcome, judge
from .sharded_folds import pose_nested_folds
from .splitting.folds import Splittable, common_buckets
from .splitting.plans import as_plan, nested_folds, require_aligned_splits
from .tuning import pose_search, tune


def assess(
    X: Any,
    y: Any,
    outer: Any = 5,
    cv: Any = 10,
    groups: Any = None,
    metric: Any = None,
    seed: Any = 0,
    **path_options: Any,
) -> Assessment:
    """Estimate the error of `cv_path(...).best` on new rows, by repeating it within outer folds.

    Parameters
    ----------
    X, y, cv, groups, metric, seed, **path_options
        As for `cv_path`, which is run on each outer fold's training rows.
    outer : what `cv` takes
        The splits that test. A fraction is one test set. A `Split` also says how to tune. If
        either `outer` or `cv` is ordered in time and the other is a number, both are.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 6))
    >>> error = assess(X[:, :5], 3 * X[:, 0] + X[:, 5])
    >>> error.lower < 1 < error.upper < error.baseline
    True
    """
    plans = as_plan(outer, "outer"), as_plan(cv, "cv")
    require_aligned_splits(X, y, groups, *plans)
    if is_sharded(X):
        posed = pose_nested_folds(X, y, plans, groups, metric, seed, path_options)
        problem, search, folds, tuning_folds = posed
    else:
        problem, search = pose_search(X, y, plans[1], metric, **path_options)
        folds, tuning_folds = nested_folds(*plans, Splittable.of(problem, y, groups), seed)
    count = len(folds)

    def multipliers(k: int) -> ndarray:
        return folds.train(k) if k < count else folds.used

    buckets = None
    if search.shortcut is None and count <= 20 and BucketMoments.suit(problem, count, search.count):
        inner = (tuning_folds(multipliers(k)).bucket for k in range(count + 1))
        bucket = np.full(len(folds.bucket), -1)
        bucket[folds.used] = common_buckets(c[folds.used] for c in (folds.bucket, *inner))[0]
        buckets = BucketMoments.gather(problem, bucket, search.count)

    def procedure(k: int) -> Outcome:
        weights = multipliers(k)
        inner = tuning_folds(weights)
        known = buckets and buckets.regrouped(inner.bucket, weights)
        tuning = tune(problem.reweighted(weights), inner, search, known)
        return Outcome(tuning.fit, tuning.error)

    *outcomes, final = problem.design.map(procedure, range(count + 1))
    loss = problem.loss
    if isinstance(loss, Huber):  # every fold is measured at the one width
        loss = make_solver(problem, 1).problem.loss
    return judge(problem, folds, as_metric(search.metric, loss), outcomes, final.tuned_error)
