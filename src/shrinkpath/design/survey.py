"""The first pass over shards: it checks them, and sums up each cell of rows."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy import ndarray

from ..inputs import as_labels
from .device import Device, moments_of
from .moments import Moments
from .shards import Shard, Shards, naming, require_finite_shard

MOST_COLUMNS = 10_000  # times the classes, for softmax: the side of a Hessian
_MOST_CELLS = 500  # to have moments of their own
_MOST_MOMENTS = 2.5e8  # numbers in all cells' moments together: 2 GB for each running task
_LARGE_TOTAL = 2e6
_MOST_LABELS = 10_000


@dataclass(frozen=True, eq=False)
class Survey:
    rows: ndarray  # of positive weight, in each cell
    weight: ndarray
    outcomes: dict[Any, ndarray]  # the cells in which each label, or each sign of y, occurs
    extremes: tuple[float, float]  # of a numeric y
    offset_shape: tuple[int, ...] | None  # of one row's
    moments: dict[int, Moments] | None  # unless there are too many cells

    def __add__(self, other: "Survey") -> "Survey":
        (low, high), (other_low, other_high) = self.extremes, other.extremes
        moments = self.moments and _joined(self.moments, other.moments or {}, merged)
        return Survey(
            self.rows + other.rows,
            self.weight + other.weight,
            _require_few(_joined(self.outcomes, other.outcomes, np.logical_or)),
            (min(low, other_low), max(high, other_high)),
            self.offset_shape,
            moments,
        )


def survey(shards: Shards, labelled: bool) -> Survey:
    """Read all shards once. If `labelled`, y holds classes, and the moments leave it out."""
    if labelled in shards.surveys:
        return shards.surveys[labelled]
    require_narrow(shards.columns)
    cells = shards.cells
    few = cells == 1 or (cells <= _MOST_CELLS and cells * shards.columns**2 <= _MOST_MOMENTS)
    if cells * shards.columns**2 > _LARGE_TOTAL:
        shards.passes.fan_in = 2
    found = shards.passes.total(shards.load, partial(_survey, cells, labelled, few), add)
    if found is None:
        raise ValueError("X has no rows of positive weight. Give at least one.")
    shards.surveys[labelled] = found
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


def _survey(cells: int, labelled: bool, with_moments: bool, shard: Shard) -> Survey | None:
    count = len(shard.y)
    weights = np.ones(count) if shard.weights is None else shard.weights
    rows = np.flatnonzero((weights > 0) & (shard.cell >= 0))
    if len(rows) < count or not with_moments:  # otherwise the moments will show it
        require_finite_shard(shard)
    if not len(rows):
        return None
    cell, y = shard.cell[rows], shard.y[rows]
    sizes, moments = np.bincount(cell, minlength=cells), None
    if with_moments:
        by_cell = np.split(rows[np.argsort(cell, kind="stable")], np.cumsum(sizes)[:-1])
        device = Device(shard.X)
        moments = {
            c: shard_moments(shard, own, weights[own], labelled, device)
            for c, own in enumerate(by_cell)
            if len(own)
        }
        if not all(np.isfinite(part.covariance.trace()) for part in moments.values()):
            require_finite_shard(shard)
    if labelled:
        with naming(shard.name):
            labels, codes = as_labels(shard.y, count, rows)
    else:
        labels, codes = np.array([-1.0, 0.0, 1.0]), np.sign(y).astype(np.intp) + 1
    occurs = np.zeros((len(_require_few(labels)), cells), bool)
    occurs[codes, cell] = True
    return Survey(
        sizes,
        np.bincount(cell, weights[rows], cells),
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
