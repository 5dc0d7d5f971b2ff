"""An active-set method for a sum of kinks and an elastic net: the simplex method, if no ridge.

It holds some rows on their kinks and some coefficients at 0 or a bound. Once the rest are optimal,
it lets go of the one that pulls hardest, and moves to the minimum along that line, through any
number of kinks (Barrodale and Roberts). Z's columns have about unit size.
"""

import numpy as np
from numpy import ndarray

from . import pivot
from .basis import Basis, orthonormalise
from .blas import multiply
from .compile import in_place, step
from .pivot import (
    DUAL,
    GAP,
    JUMP,
    L1,
    L2,
    LEFT,
    LEVERAGE,
    LOWER,
    METRIC,
    MOVE,
    NUDGED,
    PLACE,
    POINT,
    RATES,
    REMOTENESS,
    RIGHT,
    SIDE,
    SIGN,
    SLOPE,
    SPARE,
    TIME,
    UPPER,
)
from .rows import Matrix, add_row, dots

STUCK = -1
_NOISE = 3e-14  # the share of the duals' total size that a gradient may owe to rounding
# The entries of `tally`: how many rows to watch, and the pivots so far at this alpha.
_WATCHED, _PIVOTS = range(2)


@in_place
def follow(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    basis: Basis,
    kinks: ndarray,
    near: ndarray,
    tally: ndarray,
    alphas: ndarray,
    unit: float,
    most: int,
    points: ndarray,
    duals: ndarray,
) -> int:
    """Fill `points` and `duals` for as many alphas as a second allows, and return how many.

    STUCK if the first takes more than `most` pivots.
    """
    n, p, point = rows.shape[1], columns.shape[1], columns[POINT]
    _resume(Z, columns, basis)
    done, effort, mass, pivots, count, fence, tired = 0, 0.0, 0.0, 1, 0, 0.0, False
    while done < alphas.size and effort < 1e9:
        if pivots:
            _restore(Z, rows[NUDGED], columns, basis, point)
            crossed, mass = _survey(Z, rows, columns, kinks, near, unit, mass)
            if count and (crossed or tired):  # the last round watched too few rows, or too many
                tally[_WATCHED] = count * (1.4 if crossed else 0.7)
            wanted = max(tally[_WATCHED], 3.0 * basis.counts[1] + 50)
            count, fence = _watch(rows, kinks, near, wanted)
        alpha, noise, watched = alphas[done], _NOISE * mass, near[:count]
        pivots, optimal, strayed, tired = 0, False, False, False
        while not (strayed or tired):
            descent = pivot.newton(Z, rows, columns, basis, point, alpha, noise)
            if descent == 0:
                optimal = not pivot.release(Z, rows, columns, basis, alpha, noise)
                if optimal:
                    break
                descent = pivot.newton(Z, rows, columns, basis, point, alpha, noise)
            if descent > 0:
                time = pivot.search(Z, rows, columns, kinks, watched, alpha, descent, noise)
                strayed = not time < np.inf
                if not strayed:
                    strayed = pivot.advance(Z, rows, columns, basis, kinks, watched, time) > fence
            pivots += 1
            tired = pivots > min(20 + 8 * n / count, 3e8 / (p * (count + p)))
        tally[_PIVOTS] += pivots
        effort += p * (n + pivots * (count + 4.0 * basis.counts[1]))
        if strayed and pivots * count < 2 * n:  # sooner than a survey pays for itself
            tally[_WATCHED], count = 2 * count, 0
        if optimal and (pivots == 0 or count == n):
            _finish(Z, rows, columns, basis, alpha, noise, unit, points[done], duals[done])
            tally[_WATCHED] = min(tally[_WATCHED], n) * (0.9 if tally[_PIVOTS] else 1.0)
            done, tally[_PIVOTS] = done + 1, 0
        elif tally[_PIVOTS] > most:
            return done if done else STUCK
    return done


@step
def _resume(Z: Matrix, columns: ndarray, basis: Basis) -> None:
    """Fit the basis to terms that may be new, and take in coefficients that nothing now holds."""
    (edges, size), p, least, renewed = basis.counts, columns.shape[1], np.inf, False
    for j in range(p):
        least = min(least, columns[L2, j]) if columns[L2, j] > 0 else least
    for j in range(p):  # where there is no ridge term, a trace of one steers the step
        metric = columns[L2, j] or (1e-10 * least if least < np.inf else 1.0)
        renewed |= columns[SIGN, j] != 0 and metric != columns[METRIC, j]
        columns[METRIC, j] = metric
    for c in range(edges, size if renewed else 0):
        orthonormalise(basis, c, basis.directions[edges:c], columns[METRIC], columns[SPARE:])
    for j in range(p):
        value = columns[POINT, j]
        if columns[SIGN, j] == 0 and value != 0 and columns[LOWER, j] < value < columns[UPPER, j]:
            pivot.release_column(Z, columns, basis, j, value)


@step
def _restore(Z: Matrix, place: ndarray, columns: ndarray, basis: Basis, point: ndarray) -> None:
    """Put the rows that are held exactly on their kinks."""
    edges, misses = basis.counts[0], columns[RATES]
    dots(Z, basis.held[:edges], point, misses)
    for c in range(edges):
        misses[c] = place[basis.held[c]] - misses[c]
    multiply(basis.directions[:edges], misses, point, np.True_)


@step
def _survey(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    kinks: ndarray,
    near: ndarray,
    unit: float,
    before: float,
) -> tuple[int, float]:
    """Measure all rows afresh. Return how many had crossed unseen, and the duals' total size.

    Their slope is summed afresh too, if that size is far from what it was `before`.
    """
    n, crossed, mass = near.size, 0, 0.0
    for i in range(n):
        near[i] = i
    dots(Z, near, columns[POINT], kinks[GAP])
    for i in range(n):
        side = rows[SIDE, i]
        gap = side * (kinks[GAP, i] - rows[NUDGED, i])
        if gap < -1e-14 * unit:
            pivot.set_side(Z, rows, columns, i, -side)
            crossed += 1
        mass += abs(rows[DUAL, i]) + 1e-9 * (rows[RIGHT, i] - rows[LEFT, i])
        kinks[GAP, i], rows[REMOTENESS, i] = abs(gap), abs(gap) / rows[LEVERAGE, i]
    if before / 4 < mass < 4 * before:
        return crossed, before
    for j in range(columns.shape[1]):
        columns[SLOPE, j] = 0.0
    for i in range(n):
        add_row(Z, i, rows[DUAL, i], columns[SLOPE])
    return crossed, mass


@step
def _watch(rows: ndarray, kinks: ndarray, near: ndarray, wanted: float) -> tuple[int, float]:
    """List the rows nearest their kinks. Pivots take the others to stay on their sides.

    Return their count, and the remoteness at which a row's arrival casts doubt on that.
    """
    n, radius, count = near.size, np.inf, 0
    if wanted < 0.6 * n:
        for i in range(n):
            kinks[TIME, i], kinks[JUMP, i] = rows[REMOTENESS, i], 1.0
        radius = pivot.select(kinks, n, wanted, np.float64(0.0))
    for i in range(n):
        near[count], kinks[GAP, count] = i, kinks[GAP, i]
        count += rows[REMOTENESS, i] <= radius
    return count, 0.8 * radius


@step
def _finish(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    basis: Basis,
    alpha: float,
    noise: float,
    unit: float,
    point: ndarray,
    dual: ndarray,
) -> None:
    """Fill `point` and `dual` with the fit that has the same active sets, but the true kinks."""
    for j in range(point.size):
        point[j] = columns[POINT, j]
    _restore(Z, rows[PLACE], columns, basis, point)
    if pivot.newton(Z, rows, columns, basis, point, alpha, noise) > 0 and alpha > 0:
        for j in range(point.size):
            point[j] += columns[MOVE, j] / alpha
        pivot.newton(Z, rows, columns, basis, point, alpha, noise)
    for j in range(point.size):
        size = columns[SIGN, j] * point[j] if columns[L1, j] > 0 else abs(point[j])
        if columns[SIGN, j] and size < 1e-13 * unit and alpha * columns[L2, j] * size < 10 * noise:
            point[j] = 0.0
        point[j] = min(max(point[j], columns[LOWER, j]), columns[UPPER, j])
    for i in range(dual.size):
        dual[i] = min(max(rows[DUAL, i], rows[LEFT, i]), rows[RIGHT, i])
