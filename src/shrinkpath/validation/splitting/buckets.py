"""Folds of sharded rows. Each row gets a bucket, and from then on only buckets are split."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from ...design import Design
from ...design.sharded.passes import Place
from ...design.sharded.shards import UNITS, Arrays
from ...inputs import as_labels, is_dask, on_host
from ...losses import Classifier, as_loss
from ...problem import pose
from .folds import Folds, Splittable, common_buckets, from_pairs
from .plans import as_generator, make_folds, nested_folds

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
        """Each row gets a point in (0, 1), which the buckets divide among them by their shares."""
        if groups is None or not count:
            points, units = self._row_points(count, y, place), None
        else:
            points, units = self._group_points(count, groups)
        shares = np.ones(1)
        for plan in self.plans:
            sides = np.full(plan, 1 / plan) if isinstance(plan, int) else [1 - plan, plan]
            shares = np.outer(shares, sides).ravel()
        bucket = np.searchsorted(np.cumsum(shares[:-1]), points)
        return bucket.astype(np.min_scalar_type(-self.buckets)), units

    def folds(self, level: int) -> Folds:
        """The folds of one of the plans, over buckets."""
        side = np.unravel_index(np.arange(self.buckets), self.shape)[level]
        is_count = isinstance(self.plans[level], int)
        return Folds(side, self.shape[level], None if is_count else np.eye(2, dtype=int)[None])

    def _row_points(self, count: int, y: ndarray, place: Place) -> ndarray:
        """A Weyl sequence along shuffled rows, class by class, so that each is spread evenly."""
        rng = np.random.default_rng([self.seed, *place])
        order, points = rng.permutation(count), np.empty(count)
        if self.stratified and count:
            classes, codes = as_labels(y, count, order)
            order = order[np.argsort(codes.astype(np.min_scalar_type(len(classes))), stable=True)]
        points[order] = (rng.random() + _GOLDEN * np.arange(count)) % 1
        return points

    def _group_points(self, count: int, groups: Any) -> tuple[ndarray, ndarray]:
        """A point and a unit from a hash of each row's label, which is the same on any worker."""
        labels, codes = as_labels(groups, count, np.arange(count), "groups")
        digests = (hashlib.sha256(f"{self.seed} {label}".encode()).digest() for label in labels)
        hashes = np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")
        return (hashes / 2.0**64)[codes], (hashes % UNITS).astype(np.intp)[codes]


def in_buckets(
    X: Any, y: Any, groups: Any, plans: list[Any], seed: Any, options: dict[str, Any]
) -> tuple[Arrays, Folds, list[Folds]]:
    """X with a bucket for each row, and the first plan's folds of those buckets.

    Given a second plan, also return the inner folds for each outer split, and last for all rows.
    """
    if not (is_dask(y) and all(isinstance(plan, int | float) for plan in plans)):
        return _split_by_caller(X, y, groups, plans, seed, options)
    stratified = isinstance(as_loss(options.get("loss", "squared")), Classifier)
    dealer = Dealer(tuple(plans), int(as_generator(seed).integers(2**63)), stratified)
    outer, inner = dealer.folds(0), []
    if len(plans) > 1:
        inner = [dealer.folds(1).within(outer.train(k)) for k in (*range(len(outer)), None)]
    return Arrays(X, dealer.buckets, dealer, groups), outer, inner


def occupied(folds: Folds, design: Any, grouped: bool, name: str) -> Folds:
    """The folds without the buckets that a sharded design found empty, nor one-sided splits."""
    buckets, kept = np.arange(len(folds.bucket)), two_sided(folds, design)
    if not kept:
        raise ValueError(
            f"The shards have too few {'groups' if grouped else 'rows'} of positive weight for "
            f"{name} to fit on some and test on others. Give more."
        )
    rows = Splittable(len(buckets), design.rows[folds.used[design.rows]], None, None)
    pairs = [[buckets.repeat(folds.train(k)), buckets.repeat(folds.test(k))] for k in kept]
    found = from_pairs(rows, pairs, name)
    return replace(found, sizes=design.overview.rows, groups=buckets if grouped else None)


def two_sided(folds: Folds, design: Design) -> list[int]:
    """The splits that have some of the design's rows on both sides."""
    rows = design.rows
    return [k for k in range(len(folds)) if folds.train(k)[rows].any() & folds.test(k)[rows].any()]


def _split_by_caller(
    X: Any, y: Any, groups: Any, plans: list[Any], seed: Any, options: dict[str, Any]
) -> tuple[Arrays, Folds, list[Folds]]:
    """Split the rows as they would be in memory. That may read y and groups, but not X."""
    weights, loss = options.get("weights"), as_loss(options.get("loss", "squared"))
    arrays = Arrays(X).counted(y, weights, options.get("offset"))
    blank = np.zeros((sum(arrays.sizes or ()), 1))
    weights = None if weights is None or is_dask(weights) else on_host(weights)
    if isinstance(loss, Classifier) and not all(isinstance(plan, list) for plan in plans):
        y = on_host(y)
        problem = pose(blank, y, loss=loss, weights=weights)
    else:
        problem = pose(blank, blank, weights=weights)
    rows = Splittable.of(problem, y, None if groups is None else on_host(groups))
    if len(plans) == 1:
        every = [make_folds(plans[0], rows, seed)]
    else:
        outer, inner = nested_folds(plans[0], plans[1], rows, seed)
        every = [outer, *map(inner, range(len(outer))), inner(None)]

    bucket, examples = common_buckets(folds.bucket for folds in every)
    arrays = replace(
        arrays,
        buckets=len(examples),
        bucket=bucket.astype(np.min_scalar_type(-len(examples))),
        units=None if every[0].groups is None else (every[0].groups % UNITS).astype(np.int16),
    )
    first, *rest = (replace(folds, bucket=folds.bucket[examples], groups=None) for folds in every)
    return arrays, first, rest
