"""The error of a whole procedure, tuning included, on rows that it never saw."""

from typing import Any

import numpy as np

from ..losses import Huber
from ..problem import Problem
from ..solvers import make_solver
from .arguments import pose_validation
from .bucket_moments import BucketMoments
from .metrics import as_metric
from .nested_error import Assessment, Outcome, nested_error
from .splitting.folds import Folds, InnerFolds, common_buckets
from .tuning import Search, tune

_MOST_OUTER = 20  # folds; more, with their inner folds, cut the rows too finely to share moments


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
    posed = pose_validation(X, y, groups, metric, seed, path_options, outer=outer, cv=cv)
    problem, search, folds, inner = posed
    assert inner is not None
    moments = _moments_for_all_levels(problem, search, folds, inner)

    def procedure(k: int | None) -> Outcome:
        multipliers, tuning_folds = folds.train(k), inner(k)
        known = moments and moments.regrouped(tuning_folds.bucket, multipliers)
        tuning = tune(problem.reweighted(multipliers), tuning_folds, search, known)
        return Outcome(problem, tuning.fit, tuning.error)

    loss = problem.loss
    if isinstance(loss, Huber):  # every fold is measured at the one width
        loss = make_solver(problem, 1).problem.loss
    return nested_error(procedure, folds, as_metric(search.metric, loss), problem.design.map)


def _moments_for_all_levels(
    problem: Problem, search: Search, outer: Folds, inner: InnerFolds
) -> BucketMoments | None:
    """The moments of the buckets that no outer or inner split cuts, if they suit the problem."""
    count, used = len(outer), outer.used
    few = count <= _MOST_OUTER and BucketMoments.suit(problem, count, search.count)
    if search.shortcut or not few:
        return None
    every = [outer, *map(inner, range(count)), inner(None)]
    bucket = np.full(len(used), -1)
    bucket[used] = common_buckets(folds.bucket[used] for folds in every)[0]
    return BucketMoments.gather(problem, bucket, search.count)
