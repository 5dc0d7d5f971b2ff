"""What solvers may ask of the data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, ClassVar, NamedTuple, NoReturn, Protocol, Self, TypeVar

import numpy as np
from numpy import ndarray

from ..inputs import require_finite
from ..threads import (
    Item,
    Result,
    cached_property,
    map_fits,
    parallel_map,
    serial_blas,
    task_slices,
)
from .moments import Moments

Total = TypeVar("Total")

OVERFLOW = (
    "X or y has values so large that their squares overflow (beyond about 1e150). "
    "Express them in larger units."
)


class Scaling(NamedTuple):
    """How X's columns become the columns Z = (X - center) / scale that the penalty acts on."""

    center: ndarray
    scale: ndarray
    deviation: ndarray  # X's weighted standard deviation
    spread: ndarray  # Z's root mean square: 0 for a column that can't change the fit

    def take(self, columns: ndarray) -> "Scaling":
        center, scale, deviation, spread = self
        return Scaling(center[columns], scale[columns], deviation[columns], spread[columns])


class Operator(Protocol):
    """Products with Z. Vectors lie along the last axis, any number at a time."""

    def times(self, coef: ndarray) -> ndarray:
        """coef Z', from (m, columns) to (m, rows)."""

    def dots(self, vectors: ndarray) -> ndarray:
        """vectors Z, from (m, rows) to (m, columns)."""


class Columns(Operator, Protocol):
    """Some columns of Z on some rows."""

    @property
    def stored(self) -> Any:
        """The columns as kernels take them; Z is these less `shift`."""

    @property
    def shift(self) -> ndarray: ...

    def gram(self, weights: ndarray) -> ndarray:
        """Z' diag(weights) Z, for weights >= 0."""

    def array(self) -> ndarray:
        """Z' as a dense (columns, rows) array, which the caller must not change."""


class Block(NamedTuple):
    """A run of rows. Its weights are shares of the whole design's."""

    Z: Columns
    y: ndarray
    weights: ndarray
    offset: ndarray | None
    units: ndarray | None = None  # in shards, a number that the rows of a group share


class Blocks:
    """Columns of Z cut into runs of rows, ready for many passes."""

    def __init__(self, blocks: Sequence[Block], work: float) -> None:
        self.first = blocks[0]
        self.tasks = [blocks[part] for part in task_slices(len(blocks), work)]

    def reduce(
        self,
        function: Callable[[Block], Total],
        combine: Callable[[Total, Total], Total] = add,
    ) -> Total:
        """Combine, by default by adding, what `function` makes of each block."""
        totals = parallel_map(lambda task: reduce(combine, map(function, task)), self.tasks)
        return reduce(combine, totals)


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """The rows of positive weight: X, centred and scaled implicitly, with y, weights and offset.

    A fold or a resample is the same X under other weights, never a copy.
    """

    X: Any
    rows: ndarray  # rising positions in X; the vectors below have one entry for each
    y: ndarray
    weights: ndarray  # they sum to 1
    total_weight: float  # their sum as the user gave them
    offset: ndarray | None
    standardize: bool
    intercept: bool
    known_moments: Moments | None = None

    # If not, the rows are in shards, and only `moments` and `blocks` can reach them.
    in_memory: ClassVar[bool] = True

    @property
    def passes(self) -> int | None:
        """How often shards have been read so far."""
        return None

    @property
    def n(self) -> int:
        return len(self.rows)

    @property
    def p(self) -> int:
        return self.X.shape[1]

    def reweighted(self, multipliers: ndarray, moments: Moments | None = None) -> Self:
        """This design with each weight multiplied. There is one multiplier for each row of X.

        `moments` are those of the result, if the caller has them already.
        """
        weights = self.weights * multipliers[self.rows]
        kept, total = weights.nonzero()[0], weights.sum()
        return replace(
            self,
            rows=self.rows[kept],
            y=self.y.T.take(kept, axis=-1).T,  # classes stay on the slow axis
            weights=weights[kept] / total,
            total_weight=self.total_weight * total,
            offset=None if self.offset is None else self.offset[kept],
            known_moments=moments,
        )

    def map(self, fit: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`[fit(item) for item in items]`, for fits to folds or resamples of this design."""
        return map_fits(fit, items, self.entries)

    @property
    def fills_threads(self) -> bool:
        """Whether one fit keeps every thread busy, and so gains nothing from others beside it."""
        return self.entries > 1e6

    def softened(self, soften: Callable[[ndarray], ndarray]) -> Self:
        """This design with a loss's `soften` applied to y."""
        y = soften(self.y)
        return self if y is self.y else replace(self, y=y)

    @cached_property
    def response(self) -> ndarray:
        """y less its offset: what squared loss fits."""
        return self.y if self.offset is None else self.y - self.offset

    @cached_property
    def moments(self) -> Moments:
        """The moments of [X, response], from one pass. Asking first saves `scaling` its own."""
        with serial_blas(self.n * self.p**2):
            moments = self.known_moments or self._moments()
        if not math.isfinite(moments.covariance.trace()):
            self.refuse_values()
        return moments

    @cached_property
    def scaling(self) -> Scaling:
        if self.known_moments or "moments" in self.__dict__:
            mean, variance = self.moments.mean[:-1], self.moments.covariance.diagonal()[:-1]
        else:
            mean, variance = self._statistics()
            if not math.isfinite(variance.sum()):
                self.refuse_values()
        deviation = np.sqrt(np.maximum(variance, 0.0))
        size = deviation if self.intercept else np.hypot(deviation, mean)
        scale = np.where(deviation > 0, deviation, 1.0) if self.standardize else np.ones(self.p)
        return Scaling(mean if self.intercept else np.zeros(self.p), scale, deviation, size / scale)

    def block(self, columns: ndarray, scaling: Scaling | None = None) -> Block:
        """All rows of some columns, scaled as the design's own or as `scaling` says."""
        return self._block(slice(None), columns, scaling or self.scaling.take(columns))

    def blocks(
        self, columns: ndarray, scaling: Scaling | None = None, in_one_block: bool = False
    ) -> Blocks:
        """The same in runs of rows, for sums that read each run while it is in cache."""
        chosen = scaling or self.scaling.take(columns)
        if in_one_block:
            return Blocks([self._block(slice(None), columns, chosen)], 0.0)
        runs = self._runs(len(columns))
        work = 8.0 * self.n * (len(columns) + 50)
        tasks = parallel_map(
            lambda part: [self._block(run, columns, chosen) for run in runs[part]],
            task_slices(len(runs), work),
        )
        return Blocks([block for task in tasks for block in task], work)

    def operator(self) -> Operator:
        """Products with all of Z."""
        return self.block(np.arange(self.p)).Z

    def is_wide(self) -> bool:
        """Whether there are no more distinct rows than columns. A repeat is only a weight."""
        if self.n <= self.p or self.n > 20 * self.p:
            return self.n <= self.p
        if self.y.ndim == 1 and len(set(self.y[: self.p + 1].tolist())) > self.p:
            return False
        marks = self.row_marks()
        gaps = np.diff(np.sort(marks))
        return bool(np.count_nonzero(gaps > 1e-13 * np.abs(marks).max()) < self.p)

    def row_marks(self) -> ndarray:
        """A number for each row, which only equal rows share, to within rounding."""
        mixture = np.cos(np.arange(self.p)) / np.maximum(self.scaling.deviation, 1e-150)
        mixture[self.scaling.deviation == 0] = 0
        return (self.X @ mixture)[self.rows]

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many numbers X stores."""

    @abstractmethod
    def gradient(self, residuals: ndarray) -> ndarray:
        """residuals Z over all columns, from (m, n) to (m, p)."""

    def screen(self, residuals: ndarray) -> tuple[ndarray, ndarray]:
        """`gradient` as quickly as it can be had, and for each column a bound on its error."""
        return self.gradient(residuals), np.zeros(self.p)

    @abstractmethod
    def _statistics(self) -> tuple[ndarray, ndarray]:
        """Each column's mean and variance. A constant column's is exactly 0."""

    @abstractmethod
    def _moments(self) -> Moments: ...

    @abstractmethod
    def _columns(self, rows: ndarray, columns: ndarray, scaling: Scaling) -> Columns: ...

    @abstractmethod
    def _runs(self, width: int) -> list[slice]:
        """How to cut the rows into blocks of `width` columns."""

    def _block(self, run: slice, columns: ndarray, scaling: Scaling) -> Block:
        Z = self._columns(self.rows[run], columns, scaling)
        offset = None if self.offset is None else self.offset[run]
        return Block(Z, self.y[run], self.weights[run], offset)

    def _on_all_rows(self, vectors: ndarray, rows: ndarray | None = None) -> ndarray:
        """Pad vectors with zeros, to all rows of X or to some that include the design's."""
        count = self.X.shape[0] if rows is None else len(rows)
        if count == self.n:
            return vectors
        padded = np.zeros((*vectors.shape[:-1], count))
        padded[..., self.rows if rows is None else np.searchsorted(rows, self.rows)] = vectors
        return padded

    def refuse_values(self) -> NoReturn:
        require_finite(self.X, "X")
        raise ValueError(OVERFLOW)
