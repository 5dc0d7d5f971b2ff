"""The first pass over shards: it checks them, and sums up each bucket of rows."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy import ndarray

from ...inputs import as_labels
from ..moments import Moments
from .device import Device, moments_of
from .shards import Shard, Shards, naming, require_finite_shard

MOST_COLUMNS = 10_000  # times the classes, for softmax: the side of a Hessian
_MOST_BUCKETS = 500  # to have moments of their own
_MOST_MOMENTS = 2.5e8  # numbers in all buckets' moments together: 2 GB for each running task
_LARGE_TOTAL = 2e6  # numbers; tasks combine larger totals in pairs, to save memory
_MOST_LABELS = 10_000  # beyond these, y is surely numbers


@dataclass(frozen=True, eq=False)
class Overview:
    rows: ndarray  # of positive weight, in each bucket
    weight: ndarray
    outcomes: dict[Any, ndarray]  # the buckets in which each label, or each sign of y, occurs
    extremes: tuple[float, float]  # of a numeric y
    offset_shape: tuple[int, ...] | None  # of one row's
    moments: dict[int, Moments] | None  # unless there are too many buckets

    def __add__(self, other: "Overview") -> "Overview":
        (low, high), (other_low, other_high) = self.extremes, other.extremes
        moments = self.moments and _joined(self.moments, other.moments or {}, merged)
        return Overview(
            self.rows + other.rows,
            self.weight + other.weight,
            _require_few(_joined(self.outcomes, other.outcomes, np.logical_or)),
            (min(low, other_low), max(high, other_high)),
            self.offset_shape,
            moments,
        )


def first_pass(shards: Shards, labelled: bool) -> Overview:
    """Read all shards once. If `labelled`, y holds classes, and the moments leave it out."""
    if labelled in shards.overviews:
        return shards.overviews[labelled]
    require_narrow(shards.columns)
    buckets = shards.buckets
    few = buckets == 1 or (
        buckets <= _MOST_BUCKETS and buckets * shards.columns**2 <= _MOST_MOMENTS
    )
    if buckets * shards.columns**2 > _LARGE_TOTAL:
        shards.passes.fan_in = 2
    found = shards.passes.total(shards.load, partial(_overview, buckets, labelled, few), add)
    if found is None:
        raise ValueError("X has no rows of positive weight. Give at least one.")
    shards.overviews[labelled] = found
    return found


def require_narrow(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"A fit would have {width:,} coefficients, and on shards the limit is "
            f"{MOST_COLUMNS:,}. Use fewer columns or classes, or an X in memory."
        )


def merged(*parts: Moments) -> Moments:
    with np.errstate(all="ignore"):  # the design reports an overflow
        return Moments.merge(parts)


def shard_moments(
    shard: Shard, rows: ndarray, weights: ndarray, labelled: bool, device: Device | None = None
) -> Moments:
    response = np.zeros(len(rows))
    if not labelled:
        response = shard.y[rows]
        if shard.offset is not None and shard.offset.ndim == 1:
            response = response - shard.offset[rows]
    with np.errstate(all="ignore"):
        return moments_of(device or Device(shard.X), shard.X, rows, weights, response)


def _overview(buckets: int, labelled: bool, with_moments: bool, shard: Shard) -> Overview | None:
    count = len(shard.y)
    weights = np.ones(count) if shard.weights is None else shard.weights
    rows = np.flatnonzero((weights > 0) & (shard.bucket >= 0))
    if len(rows) < count or not with_moments:  # otherwise the moments will show it
        require_finite_shard(shard)
    if not len(rows):
        return None
    bucket, y = shard.bucket[rows], shard.y[rows]
    sizes, moments = np.bincount(bucket, minlength=buckets), None
    if with_moments:
        by_bucket = np.split(rows[np.argsort(bucket, kind="stable")], np.cumsum(sizes)[:-1])
        device = Device(shard.X)
        moments = {
            c: shard_moments(shard, own, weights[own], labelled, device)
            for c, own in enumerate(by_bucket)
            if len(own)
        }
        if not all(np.isfinite(part.covariance.trace()) for part in moments.values()):
            require_finite_shard(shard)
    if labelled:
        with naming(shard.name):
            labels, codes = as_labels(shard.y, count, rows)
    else:
        labels, codes = np.array([-1.0, 0.0, 1.0]), np.sign(y).astype(np.intp) + 1
    occurs = np.zeros((len(_require_few(labels)), buckets), bool)
    occurs[codes, bucket] = True
    return Overview(
        sizes,
        np.bincount(bucket, weights[rows], buckets),
        dict(zip(labels, occurs, strict=True)),
        (0.0, 0.0) if labelled else (y.min(), y.max()),
        None if shard.offset is None else shard.offset.shape[1:],
        moments,
    )


def _require_few(labels: Any) -> Any:
    if len(labels) > _MOST_LABELS:
        raise ValueError(
            f"y has over {_MOST_LABELS:,} different labels. For numbers, use loss='squared'."
        )
    return labels


def _joined(first: dict[Any, Any], second: dict[Any, Any], combine: Any) -> dict[Any, Any]:
    return first | second | {key: combine(first[key], second[key]) for key in first.keys() & second}
