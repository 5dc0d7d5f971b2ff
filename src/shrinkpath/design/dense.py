"""A dense X in memory, read in place whatever its order."""

from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from numpy import ndarray

from ..kernels import dense
from ..kernels.descent import Dense
from ..threads import even_slices, parallel_map, task_slices
from .base import Design, Scaling
from .moments import Moments

_BLOCK_ENTRIES = 200_000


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

    def gram(self, weights: ndarray, rough: bool = False) -> ndarray:
        rooted = np.empty(self.values.shape, np.float32 if rough else np.float64)
        np.multiply(self.values, np.sqrt(weights), out=rooted, casting="same_kind")
        return rooted @ rooted.T

    def array(self) -> ndarray:
        return self.values


class _Sketch:
    """X standardised and in single precision, for screening. All folds share the one copy."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.source: tuple[ndarray, ndarray] | None = None  # the rows and weights of the whole
        self.values: ndarray | None = None
        self.center = self.size = np.empty(0)


@dataclass(frozen=True, eq=False)
class DenseDesign(Design):
    """X is float32 or float64, and contiguous."""

    sketch: _Sketch = field(default_factory=_Sketch)

    def __post_init__(self) -> None:
        if self.sketch.source is None:
            self.sketch.source = self.rows, self.weights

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
        values, position, stretch, shift, error = self._view_of_sketch
        largest = max(np.abs(residuals).max(), 1e-300)  # single precision has little range
        spread = np.zeros((len(residuals), len(values)), np.float32)
        spread[:, position] = residuals / largest
        gradient = product(spread, values) * (stretch * largest)
        if shift is not None:
            gradient += residuals.sum(axis=1)[:, None] * shift
        return gradient, error * np.sqrt((residuals**2 / self.weights).sum(axis=1).max())

    @cached_property
    def _view_of_sketch(self) -> tuple[ndarray, ndarray, ndarray, ndarray | None, ndarray]:
        """The sketch S, this design's rows in it, Z = S stretch + shift, and the error of Z'r."""
        sketch, (center, scale, deviation, _) = self.sketch, self.scaling
        assert sketch.source is not None
        rows, weights = sketch.source
        with sketch.lock:
            if sketch.values is None:
                sketch.center, sketch.size, sketch.values = self._draw_sketch(rows, weights)
        stretch, shift = sketch.size / scale, (sketch.center - center) / scale
        # By Cauchy-Schwarz, Σ |s r| <= rms(s) sqrt(Σ r² / w). The rounding of a sum of n terms grows
        # as sqrt(n); this allows 20 times that, which is the worst case itself up to n = 400.
        size = np.hypot(self.scaling.spread, shift)
        error = size * (20 * np.sqrt(self.n) * 2.0**-24)
        position = np.searchsorted(rows, self.rows)
        return sketch.values, position, stretch, shift if shift.any() else None, error

    def _draw_sketch(self, rows: ndarray, weights: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        if weights is self.weights:
            center, size = self.scaling.center, self.scaling.spread * self.scaling.scale
        else:
            whole = DenseDesign(self.X, rows, rows, weights, 1.0, None, False, self.intercept)
            center, size = whole.scaling.center, whole.scaling.spread
        stretch = 1 / np.where(size > 0, size, np.inf)
        values = np.empty((len(rows), self.p), np.float32)
        parallel_map(
            lambda part: dense.narrow(
                *self._layout, rows, center, stretch, part.start, part.stop, values
            ),
            task_slices(self.p, 2 * values.size),
        )
        return center, size, values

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
        origin = np.append(self.X[self.rows[heaviest]], response[heaviest])
        work = self.n * self.p**2 / 2
        # Each task fills a p × p matrix, which is only worth its memory for many rows.
        tasks = min(2 * (1 + int(work / 1e9)), max(2, self.n // (4 * self.p))) if work > 4e6 else 1
        total, *others = parallel_map(
            lambda run: dense.scatter(
                *self._layout, self.rows[run], self.weights[run], response[run], origin
            ),
            even_slices(self.n, min(tasks, 256)),
        )
        for other in others:
            with np.errstate(invalid="ignore", over="ignore"):
                total += other
        excess = total[:-1, -1].copy()
        return Moments(self.total_weight, origin, excess, dense.covariance(total, excess))

    def _columns(self, rows: ndarray, columns: ndarray, scaling: Scaling) -> DenseColumns:
        values = np.empty((len(columns), len(rows)))
        dense.gather(*self._layout, rows, columns, scaling.center, scaling.scale, values)
        return DenseColumns(values)

    def _runs(self, width: int) -> list[slice]:
        rows = min(max(_BLOCK_ENTRIES // (width + 1), 2 * width, 512), 4096 + 2 * width)
        return even_slices(self.n, 1 if self.n <= rows else 2 * -(-self.n // (2 * rows)))
