"""A dense X in memory, read in place whatever its order."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any, cast

import numpy as np
from numpy import ndarray

from ..kernels import dense
from ..kernels.descent import Dense
from ..threads import cached_property, even_slices, parallel_map, task_slices
from .base import Design, Scaling
from .moments import Moments
from .sketch import Sketch

_BLOCK_ENTRIES = 400_000


def product(left: ndarray, right: ndarray) -> ndarray:
    """left @ right, with the columns of a large one shared among threads."""
    parts = task_slices(right.shape[1], max(len(left), 4) * right.size / 2)
    if len(parts) == 1:
        return left @ right
    out = np.empty((len(left), right.shape[1]), right.dtype)
    parallel_map(lambda part: np.matmul(left, right[:, part], out=out[:, part]), parts)
    return out


@dataclass(frozen=True, eq=False)
class DenseColumns:
    values: ndarray  # (columns, rows), centred and scaled

    @property
    def stored(self) -> Dense:
        return Dense(self.values)

    @property
    def shift(self) -> ndarray:
        return np.zeros(len(self.values))

    def times(self, coef: ndarray) -> ndarray:
        return coef @ self.values

    def dots(self, vectors: ndarray) -> ndarray:
        return vectors @ self.values.T

    def gram(self, weights: ndarray) -> ndarray:
        rooted = self.values * np.sqrt(weights)
        return rooted @ rooted.T

    def array(self) -> ndarray:
        return self.values


@dataclass
class _Shared:
    """What all folds of one design share: the whole's rows, and one sketch of them."""

    rows: ndarray | None = None
    sketch: Sketch | None = None
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True, eq=False)
class DenseDesign(Design):
    """X is float32 or float64, and contiguous."""

    shared: _Shared = field(default_factory=_Shared)

    def __post_init__(self) -> None:
        if self.shared.rows is None:
            self.shared.rows = self.rows

    @property
    def entries(self) -> int:
        return self.n * self.p

    def operator(self) -> "DenseDesign":
        return self  # in place: gathering the columns would copy X

    def times(self, coef: ndarray) -> ndarray:
        center, scale = self.scaling[:2]
        scores = np.zeros((len(coef), self.n))
        for slopes, out in zip(coef / scale, scores, strict=True):
            parallel_map(
                lambda run, slopes=slopes, out=out: dense.row_sums(  # type: ignore[misc]
                    *self._layout, self.rows[run], center, slopes, out[run]
                ),
                task_slices(self.n, 2 * self.entries),
            )
        return scores

    def gradient(self, residuals: ndarray) -> ndarray:
        center, scale = self.scaling[:2]
        sums = [self._sums(self.rows, np.ascontiguousarray(row), center)[0] for row in residuals]
        return np.array(sums) / scale

    dots = gradient

    def screen(self, residuals: ndarray) -> tuple[ndarray, ndarray]:
        shared, (center, scale, _, _) = self.shared, self.scaling
        with shared.lock:
            if shared.sketch is None:
                ones = np.ones(self.p)
                raw = Scaling(center, ones, ones, ones)
                shared.sketch = Sketch(
                    cast(ndarray, shared.rows),
                    self.p,
                    lambda rows, j: self._columns(rows, j, raw.take(j)).values,
                )
        if self.intercept:  # residuals that sum to 0 don't mind which fold centred the sketch
            residuals = residuals - residuals.sum(axis=1, keepdims=True) * self.weights
        length = max(np.vecdot(residuals, residuals).tolist()) ** 0.5
        gradient = shared.sketch.dots(self._on_all_rows(residuals, shared.rows), scale)
        return gradient, shared.sketch.error * (length / scale)

    @cached_property
    def _layout(self) -> tuple[ndarray, bool]:
        """X or its transpose as a C-ordered read-only array: one type, so one compilation."""
        flipped = not self.X.flags.c_contiguous
        values = self.X.T if flipped else self.X.view()
        values.flags.writeable = False
        return values, flipped

    def _sums(self, rows: ndarray, weights: ndarray, origin: ndarray) -> Any:
        sums, squares = np.zeros((2, self.p))
        parallel_map(
            lambda part: dense.column_sums(
                *self._layout, rows, weights, origin, part.start, part.stop, sums, squares
            ),
            task_slices(self.p, 2 * self.entries),
        )
        return sums, squares

    def _statistics(self) -> tuple[ndarray, ndarray]:
        origin = self.X[self.rows[self.weights.argmax()]].astype(float)
        excess, squares = self._sums(self.rows, self.weights, origin)
        with np.errstate(invalid="ignore", over="ignore"):
            return origin + excess, squares - excess**2

    def _moments(self) -> Moments:
        heaviest, response = self.weights.argmax(), self.response
        origin = np.concatenate([self.X[self.rows[heaviest]], response[heaviest, None]])
        work = self.n * self.p**2 / 2
        # Each task fills a p × p matrix, which is only worth its memory for many rows.
        tasks = min(2 * (1 + int(work / 1e9)), max(2, self.n // (4 * self.p))) if work > 4e6 else 1

        def scatter(run: slice) -> ndarray:
            length, side = min(run.stop - run.start, 248), self.p + 2
            block = np.empty((side, length) if self._layout[1] else (length, side))
            total = np.zeros((side, side))
            rows = self.rows[run], self.weights[run], response[run]
            dense.scatter(*self._layout, *rows, origin, block, total)
            return total

        total, *others = parallel_map(scatter, even_slices(self.n, min(tasks, 256)))
        for other in others:
            with np.errstate(invalid="ignore", over="ignore"):
                total += other
        excess, covariance = total[:-1, -1].copy(), np.empty((self.p + 1, self.p + 1))
        dense.covariance(total, excess, covariance)
        return Moments(self.total_weight, origin, excess, covariance)

    def _columns(self, rows: ndarray, columns: ndarray, scaling: Scaling) -> DenseColumns:
        values = np.empty((len(columns), len(rows)))
        dense.gather(*self._layout, rows, columns, scaling.center, scaling.scale, values)
        return DenseColumns(values)

    def _runs(self, width: int) -> list[slice]:
        rows = min(max(_BLOCK_ENTRIES // (width + 1), 2 * width, 512), 8000 + 2 * width)
        return even_slices(self.n, 1 if self.n <= rows else 2 * -(-self.n // (2 * rows)))
