"""Products with a run of X's rows, written against the array API: X stays on its own device."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy import ndarray

from ...inputs import on_host
from ...threads import even_slices
from ..moments import Moments

_CACHED_ENTRIES = 200_000  # a run that a CPU's cache holds
_DEVICE_ENTRIES = 50_000_000  # any other device wants few, large products


class Device:
    """The library and the device of an array."""

    def __init__(self, array: Any) -> None:
        self.is_host = isinstance(array, ndarray)
        self.xp: Any = np
        self.device: Any = "cpu"
        self.buffer = np.empty(0)
        if not self.is_host:
            import array_api_compat

            self.xp = array_api_compat.array_namespace(array)
            self.device = array_api_compat.device(array)

    def send(self, values: ndarray) -> Any:
        return self.xp.asarray(values, device=self.device)

    def runs(self, rows: int, width: int) -> list[slice]:
        entries = _CACHED_ENTRIES if self.is_host else _DEVICE_ENTRIES
        size = max(entries // max(width, 100), 2 * width)
        return even_slices(rows, -(-rows // size))

    def centred(self, X: Any, rows: ndarray, columns: ndarray | None, center: ndarray) -> Any:
        """Some rising rows of some columns or all, less their center. The next call reuses it."""
        xp, first, last = self.xp, int(rows[0]), int(rows[-1])
        values, has_gaps = X[first : last + 1, :], last - first >= len(rows)
        if self.is_host:
            return self._centred_in_place(
                values, rows - first if has_gaps else None, columns, center
            )
        if columns is not None:
            values = xp.take(values, self.send(columns), axis=1)
        if has_gaps:
            values = xp.take(values, self.send(rows - first), axis=0)
        return xp.astype(values, xp.float64) - self.send(center)

    def _centred_in_place(self, values: ndarray, rows: Any, columns: Any, center: ndarray) -> Any:
        # Dask's workers hand freed memory back to the system, so a new array for each run is slow.
        count = len(values if rows is None else rows)
        if self.buffer.size < count * len(center):
            self.buffer = np.empty((count + 1) * len(center))
        out = self.buffer[: count * len(center)].reshape(count, len(center))
        values = values if columns is None else values[:, columns]
        if rows is not None:
            direct = values.dtype == float and values.flags.c_contiguous  # or take would copy all
            values = values.take(rows, 0, out, "clip") if direct else values[rows]
        return np.subtract(values, center, out=out)


@dataclass(frozen=True, eq=False)
class ArrayColumns:
    device: Device
    values: Any  # (rows, columns), centred but not yet scaled
    scale: ndarray

    @property
    def stored(self) -> NoReturn:
        raise TypeError("Kernels can't read columns that are held in shards.")

    @property
    def shift(self) -> ndarray:
        return np.zeros(len(self.scale))

    def times(self, coef: ndarray) -> ndarray:
        scores = on_host(self.device.send(coef / self.scale) @ self.values.T)
        return np.require(scores, requirements="W")  # callers add the intercept in place

    def dots(self, vectors: ndarray) -> ndarray:
        return on_host(self.device.send(vectors) @ self.values) / self.scale

    def gram(self, weights: ndarray) -> ndarray:
        rooted = self.values * self.device.send(np.sqrt(weights)[:, None])
        return on_host(rooted.T @ rooted) / np.outer(self.scale, self.scale)

    def array(self) -> ndarray:
        return (on_host(self.values) / self.scale).T


def moments_of(
    device: Device, X: Any, rows: ndarray, weights: ndarray, response: ndarray
) -> Moments:
    """The moments of some rising rows of X, each with its weight and response."""
    p, heaviest = X.shape[1], weights.argmax()
    xp, send, total = device.xp, device.send, float(weights.sum())
    origin = on_host(xp.astype(X[int(rows[heaviest]), :], xp.float64))
    even = weights.min() == weights[heaviest]  # then no row of X needs scaling
    roots = np.ones(len(rows)) if even else np.sqrt(weights / total)
    sides = np.array([(response - response[heaviest]) * roots, roots])
    gram, cross = send(np.zeros((p, p))), send(np.zeros((2, p)))
    for run in device.runs(len(rows), p):
        values = device.centred(X, rows[run], None, origin)
        if not even:
            values *= send(roots[run, None])
        gram += values.T @ values
        cross += send(sides[:, run]) @ values
    sums = np.empty((p + 2, p + 1))
    sums[:p, :p], sums[p:, :p], sums[p:, p] = on_host(gram), on_host(cross), sides @ sides[0]
    sums[:p, p] = sums[p, :p]
    if even:
        sums /= len(rows)
    covariance, excess = sums[:-1], sums[-1]
    covariance -= np.outer(excess, excess)
    return Moments(total, np.append(origin, response[heaviest]), excess, covariance)


def first_not_finite(X: Any) -> tuple[int, int, float] | None:
    """The row, column and value of the first NaN or infinity."""
    xp = Device(X).xp
    if not xp.isdtype(X.dtype, "real floating") or xp.all(finite := xp.isfinite(X)):
        return None
    row, column = (int(indices[0]) for indices in xp.nonzero(~finite))
    return row, column, float(X[row, column])
