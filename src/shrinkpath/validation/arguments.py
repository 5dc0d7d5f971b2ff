"""The arguments that `cv_path`, `cv_degree` and `assess` share, checked once."""

from typing import Any, NamedTuple

from ..design.sharded import is_sharded, refuse
from ..problem import Problem
from .splitting.buckets import in_buckets, occupied, two_sided
from .splitting.folds import Folds, InnerFolds, Splittable
from .splitting.plans import as_plan, make_folds, nested_folds, require_aligned_splits
from .tuning import Search, pose_search


class Validation(NamedTuple):
    problem: Problem
    search: Search
    folds: Folds  # the outer ones, if there are inner ones
    inner: InnerFolds | None = None


def pose_validation(
    X: Any, y: Any, groups: Any, metric: Any, seed: Any, options: dict[str, Any], **given: Any
) -> Validation:
    """`given` holds the plans: `cv` alone, or `outer` and then `cv`. Shards are read once."""
    plans = [as_plan(plan, name) for name, plan in given.items()]
    require_aligned_splits(X, y, groups, *plans)
    if is_sharded(X):
        return _pose_on_shards(X, y, groups, metric, seed, options, plans)
    problem, search = pose_search(X, y, plans[-1], metric, **options)
    rows = Splittable.of(problem, y, groups)
    if len(plans) == 1:
        return Validation(problem, search, make_folds(plans[0], rows, seed))
    return Validation(problem, search, *nested_folds(plans[0], plans[1], rows, seed))


def _pose_on_shards(
    X: Any, y: Any, groups: Any, metric: Any, seed: Any, options: dict[str, Any], plans: list[Any]
) -> Validation:
    for plan in plans:
        if isinstance(plan, str):
            refuse(f"Validation by {plan!r}", "Use a fold count")
    if callable(metric) or metric == "auc":
        refuse(f"The metric {getattr(metric, '__name__', metric)!r}", "Use the loss's own")
    arrays, folds, inner = in_buckets(X, y, groups, plans, seed, options)
    problem, search = pose_search(arrays, y, plans[-1], metric, **options)
    design, grouped = problem.design, groups is not None
    if not inner:
        return Validation(problem, search, occupied(folds, design, grouped, "cv"))
    kept = two_sided(folds, design)

    def within(k: int | None) -> Folds:
        return occupied(inner[-1 if k is None else kept[k]], design, grouped, "cv")

    return Validation(problem, search, occupied(folds, design, grouped, "outer"), within)
