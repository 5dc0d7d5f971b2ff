"""A Cholesky factor U'U of the block of (gram + diag(ridge)) at `order[:size]`, kept up to date.

U is the leading upper triangle of `upper`. Its rows are contiguous, which every loop here follows.
Unsigned indices spare Numba its test for negative ones, which would prevent SIMD.
"""

import numpy as np
from numpy import ndarray, uintp

from .blas import factorise, solve_columns
from .compile import kernel

# A squared pivot below this share of its diagonal entry marks a column that depends on the others.
_DEPENDENT = 1e-13


@kernel
def solve(upper: ndarray, size: int, x: ndarray) -> None:
    """Overwrite x with the solution of U'U z = x."""
    end = uintp(size)
    for i in range(end):
        value = x[i] * (1 / upper[i, i])  # the division doesn't wait for the row before
        x[i] = value
        for j in range(uintp(i + 1), end):
            x[j] -= value * upper[i, j]
    for back in range(size):
        row = uintp(size - 1 - back)
        total = 0.0
        for j in range(uintp(row + 1), end):
            total += upper[row, j] * x[j]
        x[row] = (x[row] - total) * (1 / upper[row, row])


@kernel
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
            sound &= upper[a, a] ** 2 >= _DEPENDENT / 2 * gram[order[a], order[a]]
        if sound:
            return
        lift = max(10 * lift, _DEPENDENT)


@kernel
def extend(
    upper: ndarray, order: ndarray, size: int, count: int, gram: ndarray, ridge: ndarray
) -> int:
    """Take in the next `count` entries of `order`, and return the new size.

    A dependent column is passed over, unless it comes first. It then enters alone, with a tiny
    pivot, so that the Newton step runs along the flat direction as far as the first obstacle.
    """
    first, end = size, size + count
    for a in range(first, end):
        row = gram[order[a]]
        for i in range(first):
            upper[i, a] = row[order[i]]
    if first:
        solve_columns(upper, first, count)
    columns = np.empty((count, end))
    for i in range(first):
        for a in range(count):
            columns[a, i] = upper[i, first + a]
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
        for i in range(size + 1):
            upper[i, size] = column[i]
        size += 1
        taken += 1
        if dependent:
            break
    return size


@kernel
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
        length = np.sqrt(above[i] ** 2 + below[i + 1] ** 2)
        cosine, sine = above[i] / length, below[i + 1] / length
        for j in range(uintp(i), last):
            top, bottom = above[j], below[j + one]
            above[j] = cosine * top + sine * bottom
            below[j] = cosine * bottom - sine * top
