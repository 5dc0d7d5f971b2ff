"""A Cholesky factor U'U of the block of (gram + diag(ridge)) at `order[:size]`, kept up to date.

U is the leading upper triangle of `upper`. Its rows are contiguous, which every loop here follows.
Unsigned indices spare Numba its test for negative ones, which would prevent SIMD.
"""

import numpy as np
from numpy import ndarray, uintp

from .blas import factorise
from .compile import in_place, step

# A squared pivot below this share of its diagonal entry marks a column that depends on the others.
_DEPENDENT = 1e-13


@step
def solve(upper: ndarray, size: int, x: ndarray) -> None:
    """Overwrite x with the solution of U'U z = x."""
    for first in range(0, size, 4):
        _eliminate(upper, size, first, x)
    for last in range(size - 1, -1, -2):  # two rows share each read of x
        b, a = uintp(last), uintp(last - (last > 0))
        xa, xb = x[a], x[b]
        for j in range(uintp(last + 1), uintp(size)):
            xa, xb = xa - upper[a, j] * x[j], xb - upper[b, j] * x[j]
        xb /= upper[b, b]
        x[a], x[b] = (xa - upper[a, b] * xb) / upper[a, a], xb


@step
def _eliminate(upper: ndarray, size: int, first: int, x: ndarray) -> None:
    """Take the solve of U'z = x through four more rows, or through the last few."""
    if first + 4 > size:
        for row in range(first, size):
            for above in range(first, row):
                x[row] -= upper[above, row] * x[above]
            x[row] /= upper[row, row]
        return
    a, b, c, d = uintp(first), uintp(first + 1), uintp(first + 2), uintp(first + 3)
    x[a] = xa = x[a] / upper[a, a]
    x[b] = xb = (x[b] - upper[a, b] * xa) / upper[b, b]
    x[c] = xc = (x[c] - upper[a, c] * xa - upper[b, c] * xb) / upper[c, c]
    x[d] = xd = (x[d] - upper[a, d] * xa - upper[b, d] * xb - upper[c, d] * xc) / upper[d, d]
    for j in range(uintp(first + 4), uintp(size)):
        x[j] -= upper[a, j] * xa + upper[b, j] * xb + upper[c, j] * xc + upper[d, j] * xd


@step
def rebuild(upper: ndarray, order: ndarray, size: int, gram: ndarray, ridge: ndarray) -> None:
    """Factor the block afresh. A singular one gets the least lift of its diagonal that works."""
    lift = 0.0
    while size and lift < 1:
        for a in range(size):
            row = gram[order[a]]
            for b in range(uintp(a), uintp(size)):
                upper[a, b] = row[uintp(order[b])]
            upper[a, a] = upper[a, a] * (1 + lift) + ridge[order[a]]
        sound = factorise(upper, size)
        for a in range(size):
            sound &= upper[a, a] * upper[a, a] >= _DEPENDENT / 2 * gram[order[a], order[a]]
        if sound:
            return
        lift = max(10 * lift, _DEPENDENT)


@step
def extend(
    upper: ndarray, order: ndarray, size: int, count: int, gram: ndarray, ridge: ndarray
) -> int:
    """Take in the next `count` entries of `order`, and return the new size.

    A dependent column is passed over, unless it comes first. It then enters alone, with a tiny
    pivot, so that the Newton step runs along the flat direction as far as the first obstacle.
    """
    first, columns = size, upper[size:]  # the unused rows hold the new columns meanwhile
    for a in range(count):
        row = gram[order[first + a]]
        for i in range(first):
            columns[a, i] = row[uintp(order[i])]
    for top in range(0, first, 4):  # one read of U serves all the new columns
        for a in range(count):
            _eliminate(upper, first, top, columns[a])
    taken = 0
    for a in range(count):
        j = order[first + a]
        column = columns[taken]
        for i in range(uintp(first)):
            column[i] = columns[a, i]
        order[size] = j
        for b in range(taken + 1):  # the last of these is the column against itself
            entry = gram[j, order[first + b]]
            for i in range(uintp(first + b)):
                entry -= columns[b, i] * column[i]
            column[first + b] = entry / columns[b, first + b] if b < taken else entry + ridge[j]
        least = _DEPENDENT * gram[j, j]
        dependent = column[size] <= least
        if dependent and taken:
            continue
        column[size] = np.sqrt(max(column[size], least))
        size += 1
        taken += 1
        if dependent:
            break
    for i in range(size):
        for a in range(max(i - first + 1, 0), taken):
            upper[i, first + a] = columns[a, i]
    return size


@step
def remove(upper: ndarray, order: ndarray, size: int, position: int) -> None:
    """Drop one column, and restore the triangle by Givens rotations."""
    last, one = uintp(size - 1), uintp(1)
    for i in range(position + 1):
        row = upper[i]
        for j in range(uintp(position), last):
            row[j] = row[j + one]
    for i in range(position, size - 1):
        order[i] = order[i + 1]
        above, below = upper[i], upper[i + 1]
        length = np.sqrt(above[i] * above[i] + below[i + 1] * below[i + 1])
        cosine, sine = above[i] / length, below[i + 1] / length
        for j in range(uintp(i), last):
            top, bottom = above[j], below[j + one]
            above[j] = cosine * top + sine * bottom
            below[j] = cosine * bottom - sine * top


@in_place
def least_pivot(upper: ndarray, order: ndarray, size: int, gram: ndarray) -> float:
    """The least share of a column's curvature that those before it don't explain."""
    least = 1.0
    for a in range(size):
        least = min(least, upper[a, a] * upper[a, a] / gram[order[a], order[a]])
    return least
