"""Passes over a sparse X in canonical CSC form, with unsigned indices."""

import numpy as np
from numpy import ndarray, uintp

from .compile import in_place, kernel
from .lanes import LANES, add_scaled, lane, zeros


@kernel
def statistics(
    data: ndarray, indices: ndarray, indptr: ndarray, weights: ndarray, count: int
) -> tuple[ndarray, ndarray, ndarray]:
    """Each column's mean and variance, and whether it is stored in all `count` weighted rows."""
    p = indptr.size - 1
    mean, variance, full = np.empty(p), np.empty(p), np.empty(p, np.bool_)
    for j in range(p):
        origin, excess, mass, stored = 0.0, 0.0, 0.0, 0
        for k in range(indptr[j], indptr[j + 1]):
            weight = weights[indices[k]]
            if weight > 0:
                origin = origin if stored else data[k]  # a value of the column: constants are exact
                excess += weight * (data[k] - origin)
                mass += weight
                stored += 1
        full[j] = stored == count
        mass = 1.0 if full[j] else mass
        center = mean[j] = origin * mass + excess
        square = 0.0 if full[j] else max(1 - mass, 0.0) * center * center
        for k in range(indptr[j], indptr[j + 1]):
            weight = weights[indices[k]]
            if weight > 0:
                square += weight * (data[k] - center) ** 2
        variance[j] = square
    return mean, variance, full


@kernel
def gather(
    data: ndarray,
    indices: ndarray,
    indptr: ndarray,
    position: ndarray,
    columns: ndarray,
    origin: ndarray,
    scale: ndarray,
) -> tuple[ndarray, ndarray, ndarray]:
    """The CSC arrays of (stored - origin) / scale, with row i moved to position[i] unless < 0."""
    most = 0
    for j in columns:
        most += int(np.intp(indptr[j + 1] - indptr[j]))
    values, rows = np.empty(most + 1), np.empty(most + 1, np.uint32)
    starts = np.zeros(columns.size + 1, np.uintp)
    filled = uintp(0)
    for a in range(columns.size):
        shift, stretch = origin[a], 1 / scale[a]
        for k in range(indptr[columns[a]], indptr[columns[a] + 1]):
            row = position[indices[k]]
            values[filled], rows[filled] = (data[k] - shift) * stretch, row
            filled += uintp(row >= 0)
        starts[a + 1] = filled
    return values[:filled], rows[:filled], starts


@in_place
def times(data: ndarray, indices: ndarray, indptr: ndarray, coef: ndarray, out: ndarray) -> None:
    """Add X coef[t] to each out[t]."""
    for t in range(coef.shape[0]):
        for j in range(coef.shape[1]):
            value = coef[t, j]
            if value != 0:
                for k in range(indptr[j], indptr[j + 1]):
                    out[t, indices[k]] += value * data[k]


@kernel
def half_gram(data: ndarray, indices: ndarray, indptr: ndarray, weights: ndarray) -> ndarray:
    """A, where A + A' = X' diag(weights) X. Each entry meets those before it in its row."""
    width, starts = indptr.size - 1, np.zeros(weights.size + 1, np.uintp)
    for i in indices:
        starts[i + 1] += 1
    for i in range(weights.size):
        starts[i + 1] += starts[i]
    values, columns = np.empty(data.size), np.empty(data.size, np.uint32)
    out, ends = np.zeros((width, width)), starts.copy()
    for j in range(width):
        for k in range(indptr[j], indptr[j + 1]):
            i = indices[k]
            weighted = weights[i] * data[k]
            for earlier in range(starts[i], ends[i]):
                out[j, columns[earlier]] += weighted * values[earlier]
            out[j, j] += weighted * data[k] / 2
            values[ends[i]], columns[ends[i]] = data[k], j
            ends[i] += 1
    return out


@in_place
def interleave(vectors: ndarray, lanes: ndarray) -> None:
    """Fill the LANES columns of `lanes` with the vectors, repeating the last."""
    last = len(vectors) - 1
    for i in range(len(lanes)):
        for t in range(LANES):
            lanes[i, t] = vectors[uintp(min(t, last)), i]


@in_place
def dots(
    data: ndarray,
    indices: ndarray,
    indptr: ndarray,
    origin: ndarray,
    shift: ndarray,
    stretch: ndarray,
    lanes: ndarray,
    totals: ndarray,
    first: int,
    last: int,
    out: ndarray,
) -> None:
    """out[t, j] = (Σ (stored - origin[j]) lanes[:, t] - shift[j] totals[t]) stretch[j].

    There are 1 or LANES lanes, and j is a run of columns.
    """
    for j in range(uintp(first), uintp(last)):
        if lanes.shape[1] == 1:
            total = 0.0
            for k in range(indptr[j], indptr[j + uintp(1)]):
                total += (data[k] - origin[j]) * lanes[indices[k], 0]
            out[0, j] = (total - shift[j] * totals[0]) * stretch[j]
            continue
        sums = zeros(np.float64)
        for k in range(indptr[j], indptr[j + uintp(1)]):
            sums = add_scaled(sums, data[k] - origin[j], lanes, uintp(indices[k]))
        for t in range(out.shape[0]):
            out[t, j] = (lane(sums, t) - shift[j] * totals[t]) * stretch[j]
