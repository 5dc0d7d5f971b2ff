"""A design that no one machine need hold: solvers get from it only sums over rows.

Rows belong to a few *buckets*, and a fold is a multiplier for each bucket. So nothing on the
caller's side grows with the rows, and validation splits buckets as it would split rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any, NoReturn, Self

import numpy as np
from numpy import ndarray

from ...losses import Classifier, Loss, PiecewiseLinear
from ...threads import Item, Result
from ..base import OVERFLOW, Block, Blocks, Design, Scaling, Total
from ..moments import Moments
from .device import ArrayColumns, Device
from .first_pass import Overview, first_pass, merged, require_narrow, shard_moments
from .shards import Shard, Shards


def refuse(what: str, remedy: str = "") -> NoReturn:
    """Raise the error for something that can't be had from sums over rows."""
    raise ValueError(
        f"{what} needs all rows in memory at once, so it isn't supported where they are in shards "
        f"or on a device. {remedy}{', or give' if remedy else 'Give'} data that is in memory."
    )


def _refuse_rows(*_: Any, **__: Any) -> NoReturn:
    refuse("This combination of options")


class _Elsewhere:
    """Stands for a vector that stays with the shards, so that no one gathers it unawares."""

    __getattr__ = __array__ = __array_ufunc__ = __getitem__ = __len__ = _refuse_rows


@dataclass(frozen=True, eq=False)
class ShardedDesign(Design):
    """X is `Shards`, and `rows` are the buckets in use."""

    overview: Overview = field(kw_only=True)
    multipliers: ndarray = field(kw_only=True)  # for each bucket
    loss: Loss = field(kw_only=True)  # which encodes each shard's y
    soften: Callable[[ndarray], ndarray] | None = field(default=None, kw_only=True)

    in_memory = False
    fills_threads = False  # and fits side by side share their passes

    @staticmethod
    def of(shards: Shards, loss: Loss, standardize: bool, intercept: bool) -> "ShardedDesign":
        """Check the shards in one pass, which is all that squared loss needs."""
        if isinstance(loss, PiecewiseLinear):
            nearest = "logistic" if isinstance(loss, Classifier) else "huber"
            refuse(f"{loss.name.capitalize()} loss", f"Use loss={nearest!r}")
        found = first_pass(shards, isinstance(loss, Classifier))
        examples = np.array(
            list(found.outcomes) if isinstance(loss, Classifier) else found.extremes
        )
        loss = loss.encode(examples, len(examples), np.arange(len(examples)))[0]
        require_narrow(shards.columns * loss.outputs)
        wanted = () if loss.outputs == 1 else (loss.outputs,)
        if found.offset_shape not in (None, wanted):
            raise ValueError(
                f"offset has the shape {found.offset_shape} in each row. "
                f"Give one value per row{' and class' * len(wanted)}."
            )
        elsewhere: Any = _Elsewhere()
        return ShardedDesign(
            shards,
            np.flatnonzero(found.rows),
            elsewhere,
            elsewhere,
            float(found.weight.sum()),
            None if found.offset_shape is None else elsewhere,
            standardize,
            intercept,
            overview=found,
            multipliers=np.ones(shards.buckets),
            loss=loss,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A function of blocks may mention its design, but only these travel to workers with it."""
        return {name: getattr(self, name) for name in ("standardize", "intercept", "total_weight")}

    @property
    def n(self) -> int:
        return int(self.overview.rows[self.rows].sum())

    @property
    def p(self) -> int:
        return self.X.columns

    @property
    def entries(self) -> int:
        return self.n * self.p

    @property
    def passes(self) -> int:
        return self.X.passes.count

    def map(self, fit: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Each pass over the shards serves all the fits."""
        return self.X.passes.together(fit, items)

    def reweighted(self, multipliers: ndarray, moments: Moments | None = None) -> Self:
        """There is one multiplier for each bucket."""
        multipliers = self.multipliers * multipliers
        return replace(
            self,
            rows=np.flatnonzero(multipliers * self.overview.rows),
            total_weight=float(multipliers @ self.overview.weight),
            known_moments=moments,
            multipliers=multipliers,
        )

    def softened(self, soften: Callable[[ndarray], ndarray]) -> Self:
        # One example of each outcome in these buckets shows each shard what the whole lacks.
        outcomes = self.overview.outcomes
        examples = _encoded(
            self.loss, np.array([y for y in outcomes if outcomes[y][self.rows].any()])
        )
        if soften(examples) is examples:
            return self
        return replace(self, soften=lambda y: soften(np.concatenate([y, examples]))[: len(y)])

    def blocks(
        self, columns: ndarray, scaling: Scaling | None = None, in_one_block: bool = False
    ) -> Blocks:
        if in_one_block:
            _refuse_rows()
        chosen = scaling or self.scaling.take(columns)
        cutter = _Cutter(
            None if np.array_equal(columns, np.arange(self.p)) else columns,
            chosen.center,
            chosen.scale,
            self.multipliers / self.total_weight,
            self.loss,
            self.soften,
        )
        return _ShardBlocks(self.X, cutter)

    def is_wide(self) -> bool:
        return self.n <= self.p

    def _statistics(self) -> tuple[ndarray, ndarray]:
        return self.moments.mean[:-1], self.moments.covariance.diagonal()[:-1]

    def _moments(self) -> Moments:
        if known := self.overview.moments:
            times = self.multipliers
            return merged(
                *(replace(known[c], weight=known[c].weight * times[c]) for c in self.rows)
            )
        function = partial(_moments, self.multipliers, isinstance(self.loss, Classifier))
        return self.X.passes.total(self.X.load, function, merged)

    def refuse_values(self) -> NoReturn:
        raise ValueError(OVERFLOW)

    block = gradient = row_marks = _columns = _runs = _refuse_rows


@dataclass(frozen=True, eq=False)
class _Cutter:
    """What a worker needs, to cut a shard into one design's blocks."""

    columns: ndarray | None  # None for all
    center: ndarray
    scale: ndarray
    shares: ndarray  # of the total weight, for a unit of weight in each bucket
    loss: Loss
    soften: Callable[[ndarray], ndarray] | None

    def reduce(self, function: Callable[[Block], Any], combine: Any, shard: Shard) -> Any:
        rows, weights = _weighted_rows(shard, self.shares)
        if not len(rows):
            return None
        device, y = Device(shard.X), _encoded(self.loss, shard.y[rows])
        y = self.soften(y) if self.soften else y

        def block(run: slice) -> Block:
            values = device.centred(shard.X, rows[run], self.columns, self.center)
            offset, units = (
                None if v is None else v[rows[run]] for v in (shard.offset, shard.units)
            )
            return Block(
                ArrayColumns(device, values, self.scale), y[run], weights[run], offset, units
            )

        with np.errstate(all="ignore"):  # a worker's thread doesn't inherit the caller's setting
            return reduce(
                combine, map(function, map(block, device.runs(len(rows), len(self.scale))))
            )


class _ShardBlocks(Blocks):
    """Blocks that are made on the workers at each pass, and never kept."""

    def __init__(self, shards: Shards, cutter: _Cutter) -> None:
        self.shards, self.cutter = shards, cutter

    def __reduce__(self) -> Any:
        return type(None), ()  # a function of blocks may mention their holder

    def reduce(
        self, function: Callable[[Block], Total], combine: Callable[[Total, Total], Total] = add
    ) -> Total:
        of_shard = partial(self.cutter.reduce, function, combine)
        return self.shards.passes.total(self.shards.load, of_shard, combine)


def _weighted_rows(shard: Shard, multipliers: ndarray) -> tuple[ndarray, ndarray]:
    weights = np.append(multipliers, 0.0)[shard.bucket]
    if shard.weights is not None:
        weights *= shard.weights
    rows = np.flatnonzero(weights)
    return rows, weights[rows]


def _moments(multipliers: ndarray, labelled: bool, shard: Shard) -> Moments | None:
    rows, weights = _weighted_rows(shard, multipliers)
    return shard_moments(shard, rows, weights, labelled) if len(rows) else None


def _encoded(loss: Loss, y: ndarray) -> ndarray:
    if isinstance(loss, Classifier) and loss.classes is not None:
        return loss.from_codes(np.searchsorted(loss.classes, y))
    return y
