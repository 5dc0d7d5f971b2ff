"""Folds of sharded rows. Each row gets a bucket, and from then on only buckets are split."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from ..design import Design
from ..design.sharded import ShardedDesign, refuse
from ..design.sharded.passes import Place
from ..design.sharded.shards import UNITS, Arrays
from ..inputs import as_labels, is_dask, on_host
from ..losses import Classifier, as_loss
from ..problem import Problem, pose
from .splitting.folds import Folds, Splittable, common_buckets, from_pairs
from .splitting.plans import as_generator, make_folds, nested_folds
from .tuning import Search, pose_search

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread over (0, 1) as evenly as any sequence can


@dataclass(frozen=True, eq=False)
class Dealer:
    """Deals each shard's rows into buckets, without a word to any other shard.

    A plan is a count of folds, or a fraction to hold out. With several plans, a bucket is one side
    of each. Classes are dealt in turn; a group goes wherever a hash of its label sends it.
    """

    plans: tuple[int | float, ...]
    seed: int
    stratified: bool

    @property
    def shape(self) -> list[int]:
        return [plan if isinstance(plan, int) else 2 for plan in self.plans]

    @property
    def buckets(self) -> int:
        return int(np.prod(self.shape))

    def __call__(
        self, count: int, y: ndarray, groups: Any, place: Place
    ) -> tuple[ndarray, ndarray | None]:
        units = None
        if groups is None or not count:
            rng = np.random.default_rng([self.seed, *place])
            order, spots = rng.permutation(count), np.empty(count)
            if self.stratified and count:
                classes, codes = as_labels(y, count, order)
                order = order[
                    np.argsort(codes.astype(np.min_scalar_type(len(classes))), stable=True)
                ]
            spots[order] = (rng.random() + _GOLDEN * np.arange(count)) % 1
        else:
            labels, codes = as_labels(groups, count, np.arange(count), "groups")
            digests = (hashlib.sha256(f"{self.seed} {label}".encode()).digest() for label in labels)
            hashes = np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")
            spots, units = (hashes / 2.0**64)[codes], (hashes % UNITS).astype(np.intp)[codes]
        shares = np.ones(1)
        for plan in self.plans:
            sides = np.full(plan, 1 / plan) if isinstance(plan, int) else [1 - plan, plan]
            shares = np.outer(shares, sides).ravel()
        bucket = np.searchsorted(np.cumsum(shares[:-1]), spots)
        return bucket.astype(np.min_scalar_type(-self.buckets)), units

    def folds(self, level: int) -> Folds:
        """The folds of one of the plans, over buckets."""
        side = np.unravel_index(np.arange(self.buckets), self.shape)[level]
        is_count = isinstance(self.plans[level], int)
        return Folds(side, self.shape[level], None if is_count else np.eye(2, dtype=int)[None])


def pose_folds(
    X: Any, y: Any, plan: Any, groups: Any, metric: Any, seed: Any, options: dict[str, Any]
) -> tuple[Problem, Search, Folds]:
    """Check the arguments of `cv_path`, reading the shards once."""
    _require_sums(metric, plan)
    if _can_deal(y, plan):
        arrays, dealer = _dealt(X, groups, seed, options, plan)
        folds = dealer.folds(0)
    else:
        arrays, rows = _listed(X, y, groups, options, plan)
        arrays, (folds,) = _in_buckets(arrays, [make_folds(plan, rows, seed)])
    problem, search = pose_search(arrays, y, plan, metric, **options)
    return problem, search, occupied(folds, problem.design, groups is not None, "cv")


def pose_nested_folds(
    X: Any, y: Any, plans: tuple[Any, Any], groups: Any, metric: Any, seed: Any, options: Any
) -> tuple[Problem, Search, Folds, Callable[[ndarray], Folds]]:
    """The same for `assess`, whose plans are `outer` and `cv`. See `nested_folds`."""
    _require_sums(metric, *plans)
    if _can_deal(y, *plans):
        arrays, dealer = _dealt(X, groups, seed, options, *plans)
        outer = dealer.folds(0)
        inner = [dealer.folds(1).within(rows) for rows in _trainings(outer)]
    else:
        arrays, rows = _listed(X, y, groups, options, *plans)
        outer, tuning_folds = nested_folds(*plans, rows, seed)
        arrays, (outer, *inner) = _in_buckets(
            arrays, [outer, *map(tuning_folds, _trainings(outer))]
        )
    problem, search = pose_search(arrays, y, plans[1], metric, **options)
    design, grouped = problem.design, groups is not None
    known = {
        (rows[design.rows] > 0).tobytes(): folds
        for rows, folds in zip(_trainings(outer), inner, strict=True)
    }

    def within(multipliers: ndarray) -> Folds:
        return occupied(known[(multipliers[design.rows] > 0).tobytes()], design, grouped, "cv")

    return problem, search, occupied(outer, design, grouped, "outer"), within


def occupied(folds: Folds, design: Design, grouped: bool, name: str) -> Folds:
    """The folds without the buckets that turned out to have no rows, nor splits left one-sided."""
    assert isinstance(design, ShardedDesign)
    buckets = np.arange(len(folds.bucket))
    rows = Splittable(
        len(buckets), design.rows[folds.used[design.rows]], None, None, (None, None, None)
    )
    pairs = [
        [buckets.repeat(folds.train(k)), buckets.repeat(folds.test(k))] for k in range(len(folds))
    ]
    if not any(all(np.isin(side, rows.positions).any() for side in pair) for pair in pairs):
        raise ValueError(
            f"The shards have too few {'groups' if grouped else 'rows'} of positive weight for "
            f"{name} to fit on some and test on others. Give more."
        )
    kept = from_pairs(rows, pairs, name)
    return replace(kept, sizes=design.overview.rows, groups=buckets if grouped else None)


def _require_sums(metric: Any, *plans: Any) -> None:
    for plan in plans:
        if isinstance(plan, str):
            refuse(f"Validation by {plan!r}", "Use a fold count")
    if callable(metric) or metric == "auc":
        refuse(f"The metric {getattr(metric, '__name__', metric)!r}", "Use the loss's own")


def _can_deal(y: Any, *plans: Any) -> bool:
    return is_dask(y) and all(isinstance(plan, int | float) for plan in plans)


def _dealt(X: Any, groups: Any, seed: Any, options: Any, *plans: Any) -> tuple[Arrays, Dealer]:
    stratified = isinstance(as_loss(options.get("loss", "squared")), Classifier)
    dealer = Dealer(plans, int(as_generator(seed).integers(2**63)), stratified)
    return Arrays(X, dealer.buckets, dealer, groups), dealer


def _listed(X: Any, y: Any, groups: Any, options: Any, *plans: Any) -> tuple[Arrays, Splittable]:
    """The rows as they would be split in memory. That may read y and groups, but not X."""
    weights, loss = options.get("weights"), as_loss(options.get("loss", "squared"))
    arrays = Arrays(X).counted(y, weights, options.get("offset"))
    blank = np.zeros((sum(arrays.sizes or ()), 1))
    weights = None if weights is None or is_dask(weights) else on_host(weights)
    if isinstance(loss, Classifier) and not all(isinstance(plan, list) for plan in plans):
        y = on_host(y)
        problem = pose(blank, y, loss=loss, weights=weights)
    else:
        problem = pose(blank, blank, weights=weights)
    return arrays, Splittable.of(problem, y, None if groups is None else on_host(groups))


def _trainings(outer: Folds) -> list[ndarray]:
    return [*(outer.train(k) for k in range(len(outer))), outer.used]


def _in_buckets(arrays: Arrays, every: list[Folds]) -> tuple[Arrays, list[Folds]]:
    """Give the rows their buckets, and turn folds of rows into folds of buckets."""
    bucket, examples = common_buckets(folds.bucket for folds in every)
    groups = every[0].groups
    arrays = replace(
        arrays,
        buckets=len(examples),
        bucket=bucket.astype(np.min_scalar_type(-len(examples))),
        units=None if groups is None else (groups % UNITS).astype(np.int16),
    )
    return arrays, [replace(folds, bucket=folds.bucket[examples], groups=None) for folds in every]
