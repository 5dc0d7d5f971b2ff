"""Splits of the rows, in the one form that all validation works on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ...inputs import as_labels
from ...problem import Problem


class Splittable(NamedTuple):
    """The rows that may be split, and what a split should respect."""

    total: int  # the number of rows of X
    positions: ndarray  # rising
    strata: ndarray | None  # a class for each position
    groups: ndarray | None  # a code for each position
    given: tuple[Any, ...] = ()  # X, y and groups as a scikit-learn splitter expects them
    nested: bool = False  # whether these are only the training rows of an outer split

    @staticmethod
    def of(problem: Problem, y: Any, groups: Any) -> "Splittable":
        design, strata, codes = problem.design, None, None
        count = design.X.shape[0]
        if problem.loss.classes is not None:
            strata = design.y.argmax(axis=1) if design.y.ndim > 1 else design.y.astype(np.intp)
        if groups is not None:
            codes = as_labels(groups, count, design.rows, "groups")[1]
        return Splittable(count, design.rows, strata, codes, (design.X, y, groups))

    @property
    def units(self) -> ndarray:
        """For each position, its sampling unit (its group, or the row itself), numbered from 0."""
        if self.groups is None:
            return np.arange(len(self.positions))
        return np.unique(self.groups, return_inverse=True)[1]

    def starts(self, times: ndarray) -> ndarray:
        """For each position, the first of its unit's `times`."""
        units = self.units
        first = np.full(units.max() + 1, times.max())
        np.minimum.at(first, units, times)
        return first[units]

    def within(self, multipliers: ndarray) -> "Splittable":
        """The rows that have a positive multiplier."""
        kept = multipliers[self.positions] > 0
        strata, groups = (None if v is None else v[kept] for v in (self.strata, self.groups))
        return Splittable(self.total, self.positions[kept], strata, groups, self.given, True)


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits into training and test rows. Rows that every split treats alike share a *bucket*.

    For shards, each "row" here is itself one of the design's buckets.
    """

    bucket: ndarray  # for each row of X; -1 for one that takes no part, even in the final fit
    buckets: int
    table: ndarray | None = None  # (splits, 2, buckets) counts; or each bucket is held out in turn
    groups: ndarray | None = None  # a code for each row of X
    sizes: ndarray | None = None  # for shards, the rows that each stands for

    def __len__(self) -> int:
        return self.buckets if self.table is None else len(self.table)

    def train(self, k: int | None) -> ndarray:
        """How often each row of X counts in split k's training set, or in the final fit (None)."""
        return self.used if k is None else self._side(k, 0)

    def test(self, k: int) -> ndarray:
        return self._side(k, 1)

    @property
    def used(self) -> ndarray:
        return self.bucket >= 0

    @property
    def repeats(self) -> float:
        """How many times a tested row is tested, on average."""
        if self.table is None:
            return 1.0
        times = self.table[:, 1].sum(axis=0, dtype=float)
        each = None if self.sizes is None else self.sizes[self.used]
        sizes = np.bincount(self.bucket[self.used], each, self.buckets)
        return float(sizes @ times**2 / (sizes @ times))

    @property
    def forward(self) -> bool:
        """Whether every split trains only on rows that come before those it tests."""
        return self.table is not None and all(
            np.flatnonzero(self.train(k))[-1] < np.flatnonzero(self.test(k))[0]
            for k in range(len(self))
        )

    def within(self, multipliers: ndarray) -> "Folds":
        """The same folds of a partition, on the rows that have a positive multiplier."""
        return replace(self, bucket=np.where(multipliers > 0, self.bucket, -1))

    def spread(self, values: Iterable[ndarray]) -> ndarray:
        """Put each split's values in its test rows: their mean, or NaN where there are none."""
        total: Any = None
        times = np.zeros(len(self.bucket))
        for k, part in enumerate(values):
            if total is None:
                total = np.zeros((len(self.bucket), *part.shape[1:]))
            rows = np.flatnonzero(self.test(k))
            total[rows] += part
            times[rows] += 1
        return (total.T / np.where(times > 0, times, np.nan)).T

    def _side(self, k: int, side: int) -> ndarray:
        if self.table is not None:
            return np.append(self.table[k, side], 0).astype(self.table.dtype)[self.bucket]
        return self.bucket == k if side else (self.bucket != k) & self.used


# The folds that tune within an outer split's training rows, or within all rows (None).
InnerFolds = Callable[[int | None], Folds]


def partition(rows: Splittable, labels: ndarray, table: ndarray | None = None) -> Folds:
    """Folds from a bucket for each position, numbered from 0 with no gaps."""
    bucket, groups = np.full(rows.total, -1), None
    bucket[rows.positions] = labels
    if rows.groups is not None:
        groups = np.full(rows.total, -1)
        groups[rows.positions] = rows.groups
    return Folds(bucket, int(labels.max()) + 1, table, groups)


def from_pairs(rows: Splittable, pairs: Sequence[Sequence[ndarray]], name: str) -> Folds:
    """Folds from (train, test) row numbers. A split with no usable row on one side is dropped."""
    counts = _side_counts(pairs, rows.total)
    if (both := np.logical_and(counts[:, 0], counts[:, 1])).any():
        k, row = np.argwhere(both)[0]
        raise ValueError(
            f"Split {k} of {name} has row {row} in both its training and test rows. "
            "Give sides that don't overlap."
        )
    if len(rows.positions) < rows.total:
        counts = counts[:, :, rows.positions]
    for k, (train, test) in enumerate(counts):
        if rows.groups is not None and np.isin(rows.groups[test > 0], rows.groups[train > 0]).any():
            raise ValueError(
                f"Split {k} of {name} has rows of one group on both sides. Give a fold count, "
                "which keeps groups whole, or splits that do; or leave groups out."
            )
    counts = counts[np.all(counts.any(axis=2), axis=1)]
    if not len(counts):
        raise ValueError(
            f"No split of {name} has usable rows on both sides: rows of weight 0, and rows held "
            "out for a test, don't count. Give a fold count, or other splits."
        )
    train, test = counts.swapaxes(0, 1)
    if (train + test == 1).all() and (test.sum(axis=0) == 1).all():  # each row is held out once
        return partition(rows, test.argmax(axis=0))
    labels, examples = common_buckets(counts.reshape(-1, counts.shape[-1]))
    return partition(rows, labels, counts[:, :, examples])


def _side_counts(pairs: Sequence[Sequence[ndarray]], total: int) -> ndarray:
    """How often each row is on each side of each split: (splits, 2, total)."""
    sides = [side for pair in pairs for side in pair]
    counts = np.zeros((len(sides), total), np.uint8)
    for row, side in zip(counts, sides, strict=True):
        row[side] = 1
    if np.count_nonzero(counts) < sum(map(len, sides)):  # a side repeats a row
        counts = np.array([np.bincount(side, minlength=total).astype(np.int32) for side in sides])
    return counts.reshape(len(pairs), 2, total)


def common_buckets(labelings: Iterable[ndarray]) -> tuple[ndarray, ndarray]:
    """Number the sets of rows on which every labelling is constant, and name a row of each."""
    labels: Any = 0
    size = 1
    for labelling in labelings:  # each runs from -1 up
        width = int(labelling.max()) + 2
        if size * width > 2**62:
            distinct, labels = np.unique(labels, return_inverse=True)
            size = len(distinct)
        labels, size = labels * width + labelling.astype(np.int64) + 1, size * width
    _, examples, labels = np.unique(labels, return_index=True, return_inverse=True)
    return labels, examples
