"""The ways in which users ask for splits, and the folds that each gives."""

import itertools
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from ...inputs import as_labels, require_aligned, row_labels
from .folds import Folds, InnerFolds, Splittable, from_pairs, partition

LEAVE_ONE_OUT = ("loo", "approximate-loo")
_UNITS_A_BUCKET = 10  # with fewer, inner folds that all outer splits share would be uneven


@dataclass(frozen=True, eq=False)
class Split:
    """Training, validation and test rows: three fractions, or three arrays of row numbers.

    `cv_path(cv=split)` fits on the training rows, chooses on the validation rows, and refits on
    both. Only `assess(outer=split)` looks at the test rows. Fractions are drawn by those functions'
    `seed`, stratified for classes and keeping `groups` whole.

    Examples
    --------
    >>> Split()
    Split(train=0.6, validation=0.2, test=0.2)
    """

    train: Any = 0.6
    validation: Any = 0.2
    test: Any = 0.2

    def sides(self, rows: Splittable, seed: Any) -> list[ndarray]:
        """The three sets of row numbers."""
        given = self.train, self.validation, self.test
        if all(isinstance(share, Real) for share in given):
            if not (min(given) > 0 and abs(sum(given) - 1) < 1e-9):
                raise ValueError(f"{self} has no such rows. Give positive fractions that sum to 1.")
            return _draw_shares(rows, np.array(given), seed, str(self))
        sides = [
            _as_indices(side, rows.total, f"The split's {name} side")
            for name, side in vars(self).items()
        ]
        times = np.bincount(np.concatenate([np.unique(side) for side in sides]))
        if times.max() > 1:
            raise ValueError(
                f"Row {times.argmax()} is on two sides of the split. Give sides that don't overlap."
            )
        return sides


@dataclass(frozen=True, eq=False)
class TimeOrdered:
    """Cut time into `folds` + 1 periods, and test each but the first on a fit to its past.

    `times` has one value per row, of any type that sorts; by default the rows are in time order.
    Rows of one time stay together. So do `groups`, each placed at its first time.

    Examples
    --------
    >>> TimeOrdered(4)
    TimeOrdered(folds=4, times=None)
    """

    folds: int = 5
    times: Any = None

    def pairs(self, rows: Splittable, name: str, share: float | None = None) -> list[Any]:
        """The (train, test) row numbers; given a `share`, one pair that tests the latest rows."""
        if not isinstance(self.folds, Integral) or self.folds < 1:
            raise ValueError(f"TimeOrdered has folds={self.folds!r}. Give a count of 1 or more.")
        times = rows.positions
        if self.times is not None:
            times = as_labels(self.times, rows.total, rows.positions, "times")[1]
        starts, placed = np.unique(rows.starts(times), return_inverse=True)
        if len(starts) <= self.folds:
            raise ValueError(
                f"{name} asks for {self.folds} time-ordered folds, but the rows"
                f"{'' if rows.groups is None else ' of groups'} start at only {len(starts)} "
                "different times. Ask for fewer folds than there are times."
            )
        cuts = len(starts) * np.arange(1, self.folds + 2) // (self.folds + 1)
        if share is not None:
            cuts = np.array(
                [np.clip(round((1 - share) * len(starts)), 1, len(starts) - 1), cuts[-1]]
            )
        return [
            (rows.positions[times < starts[a]], rows.positions[(placed >= a) & (placed < b)])
            for a, b in itertools.pairwise(cuts)
        ]


def as_plan(plan: Any, name: str) -> Any:
    """Check what `cv` or `outer` is, and read an iterator of pairs into a list."""
    if isinstance(plan, str):
        if plan in LEAVE_ONE_OUT:
            return plan
    elif isinstance(plan, Integral):
        if int(plan) >= 2:
            return int(plan)
    elif isinstance(plan, Real):
        if 0 < float(plan) < 1:
            return float(plan)
    elif hasattr(plan, "test_fold"):  # a predefined split names its rows, as a list does
        return list(plan.split())
    elif isinstance(plan, Split | TimeOrdered) or hasattr(plan, "split"):
        return plan
    elif np.iterable(plan) and (items := list(plan)) and all(map(np.iterable, items)):
        if len(items) in (2, 3) and all(np.isscalar(next(iter(item), 0)) for item in items):
            return Split(*items) if len(items) == 3 else [items]
        if all(len(item) == 2 for item in items):
            return items
    raise ValueError(
        f"{name} is {plan!r:.60}. Use a fold count of 2 or more, a fraction to hold out, 'loo', "
        "'approximate-loo', a shrinkpath.Split or TimeOrdered, a scikit-learn splitter, or a list "
        "of (train, test) row numbers."
    )


def require_aligned_splits(X: Any, y: Any, groups: Any, *plans: Any) -> None:
    """`require_aligned` for what splits the rows."""
    times = [plan.times for plan in plans if isinstance(plan, TimeOrdered)]
    for name, values in (("groups", groups), *(("times", values) for values in times)):
        if row_labels(values) is not None:
            require_aligned(X=X, y=y, **{name: values})


def make_folds(plan: Any, rows: Splittable, seed: Any, name: str = "cv") -> Folds:
    """The folds that a checked plan gives on some rows."""
    if isinstance(plan, int):
        return partition(rows, _deal(rows, plan, seed, name))
    if isinstance(plan, str):
        if rows.units.max() == 0:
            raise ValueError(f"{name}={plan!r} has nothing to leave out. Give two rows or groups.")
        return partition(rows, rows.units)
    if isinstance(plan, float):
        pairs = [_draw_shares(rows, np.array([1 - plan, plan]), seed, f"{name}={plan}")]
    elif isinstance(plan, Split):
        train, validation, _ = plan.sides(rows, seed)
        rows = rows.within(np.bincount(np.append(train, validation), minlength=rows.total))
        pairs = [[train, validation]]
    elif isinstance(plan, TimeOrdered):
        pairs = plan.pairs(rows, name)
    elif isinstance(plan, list):
        pairs = _checked(plan, rows.total, name)
    elif rows.nested:
        y, groups = (None if v is None else np.asarray(v)[rows.positions] for v in rows.given[1:])
        local = plan.split(np.zeros((len(rows.positions), 1)), y, groups)
        local = _checked(local, len(rows.positions), name)
        pairs = [[rows.positions[side] for side in pair] for pair in local]
    else:
        pairs = _checked(plan.split(*rows.given), rows.total, name)
    return from_pairs(rows, pairs, name)


def nested_folds(outer: Any, cv: Any, rows: Splittable, seed: Any) -> tuple[Folds, InnerFolds]:
    """The outer folds, and the inner folds that tune within each."""
    if isinstance(outer, Split) or isinstance(cv, Split):
        outer, cv = _three_way(outer, cv, rows, seed)
    if outer == "approximate-loo":
        raise ValueError("outer='approximate-loo' can't repeat the tuning. Use 'loo' or a count.")
    outer = _outer_in_time_order(outer, cv, rows, seed)
    folds = make_folds(outer, rows, seed, "outer")
    if isinstance(cv, int) and isinstance(outer, TimeOrdered):
        cv = replace(outer, folds=cv)
    elif isinstance(cv, int) and len(folds) > 1 and folds.forward:
        cv = TimeOrdered(cv)
    if isinstance(cv, int) and (shared := _crossed(folds, cv, rows, seed)):
        return folds, lambda k: shared.within(folds.train(k))
    return folds, lambda k: make_folds(cv, rows.within(folds.train(k)), seed)


def _three_way(outer: Any, cv: Any, rows: Splittable, seed: Any) -> tuple[list[Any], list[Any]]:
    """A `Split`, given as either plan, as one outer pair and one inner pair."""
    if not isinstance(outer, Split | int):
        raise ValueError(f"cv is a Split, which has its own test rows. Leave out outer={outer}.")
    train, validation, test = (outer if isinstance(outer, Split) else cv).sides(rows, seed)
    return [(np.append(train, validation), test)], [(train, validation)]


def _outer_in_time_order(outer: Any, cv: Any, rows: Splittable, seed: Any) -> Any:
    """An outer count or fraction follows time, if the inner folds do."""
    if not isinstance(outer, int | float) or isinstance(cv, int | float | str):
        return outer
    if not isinstance(cv, TimeOrdered):
        if not make_folds(cv, rows, seed).forward:
            return outer
        cv = TimeOrdered()
    if isinstance(outer, float):
        return replace(cv, folds=1).pairs(rows, "outer", outer)
    return replace(cv, folds=outer)


def _crossed(outer: Folds, count: int, rows: Splittable, seed: Any) -> Folds | None:
    """Inner folds that cut each outer bucket evenly, and so serve every outer split.

    That leaves few buckets in all, whose moments serve every fit.
    """
    if rows.units.max() < _UNITS_A_BUCKET * count * outer.buckets:
        return None
    bucket = outer.bucket[rows.positions]
    strata = bucket if rows.strata is None else bucket + outer.buckets * rows.strata
    fold = _deal(rows._replace(strata=strata), count, seed, "cv")
    sizes = np.bincount(fold * outer.buckets + bucket, minlength=count * outer.buckets)
    return partition(rows, fold) if sizes.all() else None


def _shuffled(rows: Splittable, seed: Any) -> tuple[ndarray, ndarray, ndarray]:
    """Each row's unit, each unit's size, and the units in random order within each stratum."""
    units = rows.units
    sizes = np.bincount(units)
    order = as_generator(seed).permutation(len(sizes))
    if rows.strata is not None:
        rarity = np.argsort(np.argsort(np.bincount(rows.strata), kind="stable"))[rows.strata]
        stratum = np.full(len(sizes), rarity.max())
        np.minimum.at(stratum, units, rarity)  # a group goes with its rarest class
        order = order[np.argsort(stratum[order], kind="stable")]
    return units, sizes, order


def _deal(rows: Splittable, count: int, seed: Any, name: str) -> ndarray:
    """A fold for each row, from dealing out the rows or groups in turn."""
    units, sizes, order = _shuffled(rows, seed)
    if count > len(order):
        kind = "rows" if rows.groups is None else "groups"
        raise ValueError(
            f"{name} asks for {count} folds, but there are only {len(order)} {kind}"
            f"{' to tune on' if rows.nested else ''}. Use no more folds than {kind}."
        )
    fold = np.empty(len(order), np.intp)
    fold[order] = np.arange(len(order)) % count
    if rows.groups is not None:  # within each round, the largest group joins the smallest fold
        totals = np.zeros(count)
        for first in range(0, len(order), count):
            hand = order[first : first + count]
            hand = hand[np.argsort(-sizes[hand], kind="stable")]
            fold[hand] = np.argsort(totals, kind="stable")[: len(hand)]
            totals[fold[hand]] += sizes[hand]
    return fold[units]


def _draw_shares(rows: Splittable, shares: ndarray, seed: Any, name: str) -> list[ndarray]:
    """Sets of row numbers that hold these shares of the rows or groups."""
    units, _, order = _shuffled(rows, seed)
    counts = np.diff(np.round(np.cumsum(shares) * len(order)).astype(int), prepend=0)
    if not counts.all():
        raise ValueError(
            f"{name} leaves a side empty, as there are only {len(order)} "
            f"{'rows' if rows.groups is None else 'groups'}. Use more even fractions."
        )
    # Each side's turns are evenly spaced along the order, so it takes its share of each stratum.
    turns = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    side = np.empty(len(order), np.intp)
    side[order] = np.repeat(np.arange(len(counts)), counts)[np.argsort(turns, kind="stable")]
    return [rows.positions[side[units] == k] for k in range(len(counts))]


def as_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(f"seed is {seed!r}. Use a whole number, 0 or more.") from None


def _checked(pairs: Any, count: int, name: str) -> list[Any]:
    return [
        [
            _as_indices(side, count, f"The {kind} side of split {k} of {name}")
            for kind, side in zip(("training", "test"), pair, strict=True)
        ]
        for k, pair in enumerate(pairs)
    ]


def _as_indices(side: Any, count: int, what: str) -> ndarray:
    indices = np.asarray(side)
    if indices.dtype == bool and indices.shape == (count,):
        indices = np.flatnonzero(indices)
    if not indices.size:
        raise ValueError(f"{what} is empty. Give it at least one row.")
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise ValueError(
            f"{what} has the type {indices.dtype} and the shape {indices.shape}. "
            f"Give row numbers, or a mask of {count} booleans."
        )
    indices = indices.astype(np.intp, copy=False)
    furthest = indices[indices.view(np.uintp).argmax()]  # unsigned, so a negative one comes last
    if not 0 <= furthest < count:
        raise ValueError(f"{what} has the row {furthest}. Rows are numbered from 0 to {count - 1}.")
    return indices
