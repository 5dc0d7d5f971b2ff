"""One step of the active-set method in simplex.py, and the tables that hold its state."""

import numpy as np
from numpy import ndarray

from .basis import Basis, constrain, orthonormalise, swap
from .blas import multiply
from .compile import step
from .optimality import pull
from .rows import Matrix, add_row, dots

# The lines of `rows`. SIDE is the side of its NUDGED kink that a row is on, or 0 if it is held.
PLACE, NUDGED, LEFT, RIGHT, LEVERAGE, DUAL, SIDE, REMOTENESS = range(8)
# Those of `columns`. SIGN is 0 for a coefficient that is held, and SLOPE is Z' dual.
L1, L2, LOWER, UPPER, POINT, SIGN, METRIC, SLOPE, MOVE, SPARE, RATES, COLUMN_LINES = range(12)
# Those of `kinks`, for the near rows, then each coefficient's 0, then its bound: how far off the
# kink is, how fast the move nears it, when it arrives, and how much the slope rises there.
GAP, _SPEED, TIME, JUMP, _POOL, _, KINK_LINES = range(7)


@step
def newton(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    basis: Basis,
    point: ndarray,
    alpha: float,
    noise: float,
) -> float:
    """Set the move to Newton's direction, and return how fast the objective falls along it.

    If it doesn't, change the held rows' duals to cancel the gradient. Working from what is left of
    the gradient, each call also refines the last one's answer.
    """
    directions, length, held, (edges, size) = basis
    downhill, rates, descent = columns[SPARE], columns[RATES], 0.0
    for j in range(point.size):
        penalty = columns[L1, j] * columns[SIGN, j] + columns[L2, j] * point[j]
        downhill[j], columns[MOVE, j] = -columns[SLOPE, j] - alpha * penalty, 0.0
    multiply(directions[edges:size], downhill, rates, np.False_)
    for c in range(size - edges):
        rates[c] *= abs(rates[c]) > noise * length[edges + c]
        descent += rates[c] ** 2
    if descent > 0:
        multiply(directions[edges:size], rates, columns[MOVE], np.True_)
        return descent
    multiply(directions[:edges], downhill, rates, np.False_)
    for c in range(edges):
        rows[DUAL, held[c]] += rates[c]
        add_row(Z, np.intp(held[c]), rates[c], columns[SLOPE])
    return 0.0


@step
def release(
    Z: Matrix, rows: ndarray, columns: ndarray, basis: Basis, alpha: float, noise: float
) -> bool:
    """Free the row or coefficient whose edge is steepest, if any edge leads downhill."""
    directions, length, held, (edges, size) = basis
    edge, steepest, square = -1, noise, 1.0
    for c in range(edges):
        i = held[c]
        square += length[c] ** 2
        excess = max(rows[DUAL, i] - rows[RIGHT, i], rows[LEFT, i] - rows[DUAL, i]) / length[c]
        if excess > steepest:
            edge, steepest = c, excess
    # A column's edge is not at hand, but an average one has the squared length `square`.
    column, push = -1, 2 * noise if edge < 0 else steepest * np.sqrt(square)
    for j in range(columns.shape[1]):
        l1, l2, value = alpha * columns[L1, j], alpha * columns[L2, j], columns[POINT, j]
        force = pull(value, -columns[SLOPE, j], l1, l2, columns[LOWER, j], columns[UPPER, j])
        if abs(force) > abs(push) and columns[SIGN, j] == 0:
            column, push = j, force
    if column >= 0:
        release_column(Z, columns, basis, np.intp(column), columns[POINT, column] or push)
    elif edge >= 0:
        i = np.intp(held[edge])
        set_side(Z, rows, columns, i, 1.0 if rows[DUAL, i] > rows[RIGHT, i] else -1.0)
        basis.counts[0] = edges - 1
        swap(basis, np.intp(edge), edges - 1)
        orthonormalise(basis, edges - 1, directions[edges:size], columns[METRIC], columns[SPARE:])
    return column >= 0 or edge >= 0


@step
def release_column(Z: Matrix, columns: ndarray, basis: Basis, j: int, way: float) -> None:
    directions, _, held, (edges, size) = basis
    new = directions[size]
    for k in range(new.size):
        new[k] = 0.0
    new[j] = -1.0
    dots(Z, held[:edges], new, columns[RATES])
    new[j], columns[SIGN, j], basis.counts[1] = 1.0, np.copysign(1.0, way), size + 1
    multiply(directions[:edges], columns[RATES], new, np.True_)
    orthonormalise(basis, size, directions[edges:size], columns[METRIC], columns[SPARE:])


@step
def set_side(Z: Matrix, rows: ndarray, columns: ndarray, i: int, side: float) -> None:
    new = rows[LEFT + (side > 0), i]
    add_row(Z, i, new - rows[DUAL, i], columns[SLOPE])
    rows[DUAL, i], rows[SIDE, i] = new, side


@step
def search(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    kinks: ndarray,
    near: ndarray,
    alpha: float,
    descent: float,
    noise: float,
) -> float:
    """The multiple of the move at which the objective is least.

    The kinks on the way are those of the near rows, then each coefficient's 0, then its bound.
    """
    count, p, curvature, square = near.size, columns.shape[1], 0.0, 0.0
    gap, speed, jump, time = kinks[GAP], kinks[_SPEED], kinks[JUMP], kinks[TIME]
    dots(Z, near, columns[MOVE], speed)
    for a in range(count):
        i = near[a]
        jump[a] = rows[RIGHT, i] - rows[LEFT, i]
        speed[a] *= -rows[SIDE, i]
    for j in range(p):
        value, move, sign = columns[POINT, j], columns[MOVE, j], columns[SIGN, j]
        zero, wall = count + j, count + p + j
        gap[zero], speed[zero], jump[zero] = sign * value, -sign * move, 2 * alpha * columns[L1, j]
        gap[wall] = abs(columns[LOWER + (move > 0), j] - value)
        speed[wall], jump[wall] = abs(move), np.inf
        curvature, square = curvature + alpha * columns[L2, j] * move**2, square + move**2
    for a in range(count + 2 * p):
        arrival = max(gap[a] / speed[a], 0.0)
        time[a] = arrival if speed[a] > 0 else np.inf
        jump[a] *= speed[a]
    return select(kinks, count + 2 * p, descent - noise * np.sqrt(square) / 2, curvature)


@step
def advance(
    Z: Matrix,
    rows: ndarray,
    columns: ndarray,
    basis: Basis,
    kinks: ndarray,
    near: ndarray,
    time: float,
) -> float:
    """Move, cross the kinks on the way, and hold one at the end. Return the most remote met."""
    count, p = near.size, columns.shape[1]
    for j in range(p):
        columns[POINT, j] += time * columns[MOVE, j]
    stop, steepest, furthest = -1, 0.0, 0.0
    for a in range(count + 2 * p):
        kinks[GAP, a] = abs(kinks[GAP, a] - time * kinks[_SPEED, a])
        if kinks[TIME, a] > time:
            continue
        if a < count:
            furthest = max(furthest, rows[REMOTENESS, near[a]])
        if kinks[TIME, a] == time:
            if kinks[JUMP, a] > steepest:
                stop, steepest = a, kinks[JUMP, a]
        elif a < count:
            set_side(Z, rows, columns, np.intp(near[a]), -rows[SIDE, near[a]])
        else:
            columns[SIGN, a - count] *= -1
    if stop < 0:
        return furthest

    directions, _, held, (edges, size) = basis
    rates, spare, j = columns[RATES], columns[SPARE], (stop - count) % p
    if stop < count:
        for k in range(p):
            spare[k] = 0.0
        add_row(Z, np.intp(near[stop]), 1.0, spare)
        multiply(directions[:size], spare, rates, np.False_)
        swap(basis, constrain(basis, rates, spare), edges)
        held[edges], rows[SIDE, near[stop]], basis.counts[0] = near[stop], 0.0, edges + 1
    else:
        wall = columns[LOWER + (columns[MOVE, j] > 0), j]
        columns[POINT, j], columns[SIGN, j] = (0.0 if stop < count + p else wall), 0.0
        for c in range(size):
            rates[c] = directions[c, j]
        swap(basis, constrain(basis, rates, spare), size - 1)
        for c in range(size):
            directions[c, j] = 0.0
        basis.counts[1] = size - 1
    return furthest


@step
def select(kinks: ndarray, count: int, need: float, curvature: float) -> float:
    """The first time by which the jumps so far, plus curvature × time, reach `need`.

    This is quickselect, written without branches, which would be mispredicted half the time.
    """
    times, jumps, kept = kinks[_POOL], kinks[_POOL + 1], np.uintp(0)
    for a in range(count):
        time = kinks[TIME, a]
        times[kept], jumps[kept] = time, kinks[JUMP, a]
        kept += np.uintp(time < np.inf)
    while kept:
        count, kept = int(np.int64(kept)), np.uintp(0)
        pivot, before, at = min(times[0], times[count // 2], times[count - 1]), 0.0, 0.0
        for a in range(count):
            time, jump = times[a], jumps[a]
            before += jump if time < pivot else 0.0
            at += jump if time == pivot else 0.0
        short = need - curvature * pivot - before
        if 0 < short <= at:
            return pivot
        way = 1.0 if short > 0 else -1.0
        need -= before + at if short > 0 else 0.0
        for a in range(count):
            time = times[a]
            times[kept], jumps[kept] = time, jumps[a]
            kept += np.uintp(way * (time - pivot) > 0)
    return need / curvature
