"""Passes over a sparse X in canonical CSC form, with unsigned indices."""

import numpy as np
from numpy import ndarray, uintp

from .compile import kernel

LANES = 8  # vectors per pass: one cache line holds a row's entry of each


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
        most += np.intp(indptr[j + 1] - indptr[j])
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


@kernel
def times(data: ndarray, indices: ndarray, indptr: ndarray, coef: ndarray, out: ndarray) -> None:
    """Add X coef[t] to each out[t]."""
    for t in range(coef.shape[0]):
        for j in range(coef.shape[1]):
            value = coef[t, j]
            if value != 0:
                for k in range(indptr[j], indptr[j + 1]):
                    out[t, indices[k]] += value * data[k]


@kernel
def dots(
    data: ndarray,
    indices: ndarray,
    indptr: ndarray,
    origin: ndarray,
    lanes: ndarray,
    first: int,
    last: int,
    out: ndarray,
) -> None:
    """out[t, j] = Σ (stored - origin[j]) lanes[:, t], for 1 or LANES lanes and a run of columns."""
    for j in range(first, last):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        if lanes.shape[1] == 1:
            for k in range(indptr[j], indptr[j + 1]):
                s0 += (data[k] - origin[j]) * lanes[indices[k], 0]
        else:
            for k in range(indptr[j], indptr[j + 1]):
                value, i = data[k] - origin[j], indices[k]
                s0, s1 = s0 + value * lanes[i, 0], s1 + value * lanes[i, 1]
                s2, s3 = s2 + value * lanes[i, 2], s3 + value * lanes[i, 3]
                s4, s5 = s4 + value * lanes[i, 4], s5 + value * lanes[i, 5]
                s6, s7 = s6 + value * lanes[i, 6], s7 + value * lanes[i, 7]
        sums = (s0, s1, s2, s3, s4, s5, s6, s7)
        for t in range(out.shape[0]):
            out[t, j] = sums[t]
