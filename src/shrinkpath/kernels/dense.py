"""Passes over a dense X, in float64 whatever its type, and centred before any product.

`values` is C-ordered: it is X, or else X's transpose, as `flipped` says.
"""

import numpy as np
from numpy import ndarray, uintp

from .blas import add_products
from .compile import in_place


@in_place
def gather(
    values: ndarray,
    flipped: bool,
    rows: ndarray,
    columns: ndarray,
    center: ndarray,
    scale: ndarray,
    out: ndarray,
) -> None:
    """out[a, b] = (X[rows[b], columns[a]] - center[a]) / scale[a]."""
    if not rows.size:
        return
    if flipped and rows[-1] - rows[0] == rows.size - 1:  # one unbroken run, which SIMD can read
        top = uintp(rows[0])
        for a in range(columns.size):
            j, shift, stretch = uintp(columns[a]), center[a], 1 / scale[a]
            for k in range(uintp(rows.size)):
                out[a, k] = (values[j, top + k] - shift) * stretch
        return
    tile = rows.size if flipped else 16  # few enough rows of X to stay in cache across columns
    for first in range(0, rows.size, tile):
        start, stop = uintp(first), uintp(min(first + tile, rows.size))
        for a in range(columns.size):
            j, shift, stretch = uintp(columns[a]), center[a], 1 / scale[a]
            if flipped:
                for b in range(start, stop):
                    out[a, b] = (values[j, uintp(rows[b])] - shift) * stretch
            else:
                for b in range(start, stop):
                    out[a, b] = (values[uintp(rows[b]), j] - shift) * stretch


@in_place
def column_sums(
    values: ndarray,
    flipped: bool,
    rows: ndarray,
    weights: ndarray,
    origin: ndarray,
    first: int,
    last: int,
    sums: ndarray,
    squares: ndarray,
) -> None:
    """Add Σ w (x - origin) to `sums` and Σ w (x - origin)² to `squares`, for a run of columns."""
    if flipped:
        whole = rows.size == values.shape[1]
        for j in range(first, last):
            total = square = 0.0
            for b in range(rows.size):
                value = values[j, uintp(b) if whole else uintp(rows[b])] - origin[j]
                total += weights[b] * value
                square += weights[b] * value * value
            sums[j], squares[j] = total, square
        return
    for tile in range(first, last, 1024):
        for b in range(rows.size):
            row, weight = values[rows[b]], weights[b]
            for k in range(uintp(tile), uintp(min(tile + 1024, last))):
                value = row[k] - origin[k]
                sums[k] += weight * value
                squares[k] += weight * value * value


@in_place
def row_sums(
    values: ndarray, flipped: bool, rows: ndarray, center: ndarray, coef: ndarray, out: ndarray
) -> None:
    """Add (X[rows] - center) coef to `out`."""
    if flipped:
        for j in range(coef.size):
            for b in range(rows.size):
                out[b] += (values[j, uintp(rows[b])] - center[j]) * coef[j]
        return
    for b in range(rows.size):
        row, total = values[rows[b]], 0.0
        for j in range(coef.size):
            total += (row[j] - center[j]) * coef[j]
        out[b] += total


@in_place
def scatter(
    values: ndarray,
    flipped: bool,
    rows: ndarray,
    weights: ndarray,
    y: ndarray,
    origin: ndarray,
    block: ndarray,
    total: ndarray,
) -> None:
    """Add Σ w v v' to the upper triangle of `total`, where v is a row of [X, y] - origin, then 1.

    Rows pass through `block`, which is small enough to stay in cache for BLAS. It is flipped if
    `values` is.
    """
    p, length = origin.size - 1, block.shape[1] if flipped else len(block)
    for first in range(0, rows.size, length):
        count = min(length, rows.size - first)
        if flipped:
            roots, run = block[p + 1], rows[first + count - 1] - rows[first] < count
            for b in range(length):
                roots[b] = np.sqrt(weights[first + b]) if b < count else 0.0
                block[p, b] = (y[first + b] - origin[p]) * roots[b] if b < count else 0.0
            for j in range(p):
                column, out, shift = values[j, rows[first] :], block[j], origin[j]
                for b in range(count if run else 0):  # unbroken, so SIMD can read it
                    out[b] = (column[b] - shift) * roots[b]
                for b in range(count * (not run)):
                    out[b] = (values[j, uintp(rows[first + b])] - shift) * roots[b]
                for b in range(count, length):
                    out[b] = 0.0
        else:
            for b in range(count):
                i, root = uintp(rows[first + b]), np.sqrt(weights[first + b])
                block[b, p], block[b, p + 1] = (y[first + b] - origin[p]) * root, root
                for j in range(p):
                    block[b, j] = (values[i, j] - origin[j]) * root
        add_products(block, flipped, np.intp(0), p + 2 if flipped else count, 1.0, 1.0, total)


@in_place
def covariance(total: ndarray, mean: ndarray, out: ndarray) -> None:
    """Fill `out` with total - mean mean', from the upper triangle of `total`."""
    size = mean.size
    for first in range(0, size, 32):
        for j in range(first, size):
            for i in range(first, min(first + 32, j + 1)):
                out[i, j] = out[j, i] = total[i, j] - mean[i] * mean[j]


@in_place
def patch_gram(
    old: ndarray, source: ndarray, kept: ndarray, cross: ndarray, new: ndarray, out: ndarray
) -> None:
    """Fill a symmetric matrix: `old` at `source` moves to `kept`; `cross` has the rows `new`."""
    for a in range(kept.size):
        row, old_row = out[kept[a]], old[source[a]]
        for b in range(kept.size):
            row[uintp(kept[b])] = old_row[uintp(source[b])]
        for b in range(new.size):
            row[uintp(new[b])] = cross[b, uintp(kept[a])]
    for a in range(new.size):
        for j in range(out.shape[0]):
            out[new[a], j] = cross[a, j]
