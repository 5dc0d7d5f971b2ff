"""A sparse X in memory. It is centred implicitly, and never made dense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from scipy.sparse import csc_array

from ..kernels import sparse
from ..kernels.descent import Csc
from ..kernels.lanes import LANES
from ..threads import cached_property, even_slices, parallel_map, task_slices
from .base import Design, Scaling
from .moments import Moments


def canonical(X: Any) -> csc_array:
    """X in CSC form with float64 values and no duplicate entries, leaving the original alone."""
    matrix = csc_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _dots(
    stored: Csc, origin: ndarray, shift: ndarray, stretch: ndarray, vectors: ndarray
) -> ndarray:
    """vectors (stored - origin - shift) stretch, where `origin` leaves the zeros alone."""
    out, jobs = np.empty((len(vectors), len(origin))), []
    for first in range(0, len(vectors), LANES):
        group = np.ascontiguousarray(vectors[first : first + LANES])
        if len(vectors) == 1:
            lanes = group.reshape(-1, 1)
        else:
            lanes = _aligned(group.shape[1], LANES)
            sparse.interleave(group, lanes)
        jobs.append((lanes, group.sum(axis=1), out[first : first + LANES]))
    tasks, cuts = len(task_slices(len(origin), 6 * stored.data.size * len(jobs))), [0, len(origin)]
    if tasks > 1:
        entries = np.arange(tasks, dtype=np.uintp) * np.uintp(stored.data.size // tasks)
        cuts = [*stored.indptr.searchsorted(entries), len(origin)]

    def fill(k: int) -> None:
        for lanes, totals, part in jobs:
            sparse.dots(*stored, origin, shift, stretch, lanes, totals, cuts[k], cuts[k + 1], part)

    parallel_map(fill, range(tasks))
    return out


def _aligned(rows: int, width: int) -> ndarray:
    """A table that starts on a cache line, so that no row of LANES lies across two."""
    space = np.empty(rows * width + LANES)
    return space[-space.ctypes.data % 64 // 8 :][: rows * width].reshape(rows, width)


def _read_only(*arrays: ndarray) -> Csc:
    """Kernels then see one type, whoever owns the arrays."""
    views = [array.view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return Csc(*views)


@dataclass(frozen=True, eq=False)
class SparseColumns:
    stored: Csc
    shift: ndarray
    n: int

    def times(self, coef: ndarray) -> ndarray:
        out = np.empty((len(coef), self.n))
        out[:] = -(coef @ self.shift)[:, None]
        sparse.times(*self.stored, np.ascontiguousarray(coef), out)
        return out

    def dots(self, vectors: ndarray) -> ndarray:
        width = len(self.shift)
        return _dots(self.stored, np.zeros(width), self.shift, np.ones(width), vectors)

    def gram(self, weights: ndarray) -> ndarray:
        half = sparse.half_gram(*self.stored, weights)
        half -= np.outer(self.dots(weights[None])[0] + weights.sum() / 2 * self.shift, self.shift)
        return half + half.T

    def array(self) -> ndarray:
        return self.matrix(self.stored.data).T.toarray(order="C") - self.shift[:, None]

    def matrix(self, data: ndarray) -> csc_array:
        _, indices, indptr = self.stored
        arrays = data, indices.view(np.int32), indptr.view(np.intp)
        return csc_array(arrays, shape=(self.n, len(self.shift)))


@dataclass(frozen=True, eq=False)
class SparseDesign(Design):
    """X is `canonical`.

    A column that is stored in every row is centred explicitly, as it may be 1e9 ± 1. Any other
    holds a zero, so its mean is of the order of its spread.
    """

    @property
    def entries(self) -> int:
        return self.X.nnz

    def gradient(self, residuals: ndarray) -> ndarray:
        center, scale = self.scaling[:2]
        origin = np.where(self._summary[2], center, 0.0)
        return _dots(self._stored, origin, center - origin, 1 / scale, self._on_all_rows(residuals))

    @cached_property
    def _stored(self) -> Csc:
        indices = np.ascontiguousarray(self.X.indices, np.int32).view(np.uint32)
        return _read_only(
            np.ascontiguousarray(self.X.data), indices, self.X.indptr.astype(np.uintp)
        )

    @cached_property
    def _summary(self) -> tuple[ndarray, ndarray, ndarray]:
        return sparse.statistics(*self._stored, self._on_all_rows(self.weights), self.n)

    def _statistics(self) -> tuple[ndarray, ndarray]:
        return self._summary[:2]

    def _moments(self) -> Moments:
        mean, variance, ones = *self._statistics(), np.ones(self.p)
        if not np.isfinite(variance.sum()):
            self.refuse_values()
        Z = self._columns(self.rows, np.arange(self.p), Scaling(mean, ones, ones, ones))
        origin = np.append(mean, self.response[self.weights.argmax()])
        y = self.response - origin[-1]
        sums, cross = Z.dots(np.array([self.weights, self.weights * y]))
        total = np.block([[Z.gram(self.weights), cross[:, None]], [cross, self.weights @ y**2]])
        excess = np.append(sums, self.weights @ y)
        return Moments(self.total_weight, origin, excess, total - np.outer(excess, excess))

    def _columns(self, rows: ndarray, columns: ndarray, scaling: Scaling) -> SparseColumns:
        position = np.full(self.X.shape[0], -1, np.int32)
        position[rows] = np.arange(len(rows))
        origin = np.where(self._summary[2][columns], scaling.center, 0.0)
        stored = sparse.gather(*self._stored, position, columns, origin, scaling.scale)
        return SparseColumns(
            _read_only(*stored), (scaling.center - origin) / scaling.scale, len(rows)
        )

    def _runs(self, width: int) -> list[slice]:
        return even_slices(self.n, min(1 + self.n // 50_000, 16))
