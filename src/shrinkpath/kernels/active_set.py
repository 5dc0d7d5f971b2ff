"""Minimise c'Gc / 2 - q'c + alpha Σ (l1 |c| + l2 c² / 2) within bounds, exactly.

The active coordinates are those at neither a kink nor a bound. With their signs fixed the problem
is smooth, and one Newton step solves it. A coordinate leaves where the step would carry it over a
kink or a bound, and enters where it violates the optimality conditions.
"""

import numpy as np
from numpy import ndarray, uintp

from . import cholesky
from .compile import in_place, inlined, step
from .optimality import pull

STUCK = -1
_WORK_PER_CALL = 1e9  # multiplications before Python gets a look at Ctrl-C
_ROUNDING = 1e-15  # of the terms that are summed in a gradient

STATE_ROWS = 13
# The leading rows of `state` last from call to call; the rest are scratch space.
COEF, PRODUCT, SIGN, RIDGE = range(4)  # c, Gc, ±1 where active and 0 elsewhere, the factor's ridge
# Entries of `progress`.
SIZE, FACTOR_ALPHA, ROUNDS = range(3)


@in_place
def follow(
    gram: ndarray,
    linear: ndarray,
    alphas: ndarray,
    l1: ndarray,
    l2: ndarray,
    lower: ndarray,
    upper: ndarray,
    ridged: bool | None,
    slack: ndarray,
    state: ndarray,
    progress: ndarray,
    factor: ndarray,
    order: ndarray,
    coefs: ndarray,
    gradients: ndarray,
) -> int:
    """Solve at each alpha in turn, to within `slack` of the conditions; return how many are done.

    `linear` holds q: one row for all alphas, or one for each. `ridged` says whether any l2 is
    positive; None for False spares the lasso the compiling of what it never runs.
    """
    width = l1.size
    coef, product, sign, ridge = state[COEF], state[PRODUCT], state[SIGN], state[RIDGE]
    scratch = state[4:]
    urge, force, move, spread = scratch[5], scratch[6], scratch[7], scratch[8]
    for j in range(width):
        spread[j] = np.sqrt(gram[j, j])
    size, work, steady = int(progress[SIZE]), 0.0, False
    for t in range(alphas.size):
        alpha, q = alphas[t], linear[min(t, linear.shape[0] - 1)]
        if ridged is not None:  # noqa: SIM102 (Numba prunes only a bare test)
            # A factor with nearly this ridge still preconditions; a small one is cheaper anew.
            if ridged and abs(alpha - progress[FACTOR_ALPHA]) > 0.3 * alpha * (size > 60):
                amid = max(alphas[min(t + 3, alphas.size - 1)], 0.85 * alpha)  # those it will serve
                progress[FACTOR_ALPHA] = min(amid, alpha) if size > 60 else alpha
                for j in range(width):
                    ridge[j] = progress[FACTOR_ALPHA] * l2[j]
                cholesky.rebuild(factor, order, size, gram, ridge)
                work += size * size * size / 6
        # A path is piecewise linear in alpha. That foretells who enters, and where the active set
        # has held steady it gives the lasso's next fit outright.
        ahead = 0.0
        if linear.shape[0] == 1 and t > 1 and alphas[t - 2] > alphas[t - 1]:
            ahead = (alphas[t - 1] - alpha) / (alphas[t - 2] - alphas[t - 1])
        if steady and 0 < ahead < 2 and ridged is None and t % 32:
            for j in range(width):
                move[j] = coef[j] + ahead * (coef[j] - coefs[t - 2, j])
                steady &= (move[j] * sign[j] >= 0) & (move[j] >= lower[j]) & (move[j] <= upper[j])
            for j in range(width * steady):
                coef[j] = move[j]
                product[j] -= ahead * (gradients[t - 1, j] - gradients[t - 2, j])
        opening = steady = True
        while True:
            noise, unsettled, waiting = 0.0, 0, 0
            for j in range(width):
                noise += _ROUNDING * abs(coef[j]) * spread[j]
            for j in range(width):
                urge[j] = pull(
                    coef[j], q[j] - product[j], alpha * l1[j], alpha * l2[j], lower[j], upper[j]
                )
            for j in range(width):
                violated = abs(urge[j]) > slack[j] + noise * spread[j]
                unsettled += violated & (sign[j] != 0)
                waiting += violated & (sign[j] == 0)
                urge[j] *= violated & (sign[j] == 0)
            if unsettled + waiting == 0:
                break
            progress[ROUNDS] += 1
            if progress[ROUNDS] > 200 + 5 * width:
                return STUCK
            if work > _WORK_PER_CALL:
                return t
            # Until the active ones have moved, only the foreseen may enter.
            for j in range(width if opening and unsettled and waiting else 0):
                guess = (
                    gradients[t - 1, j] * (1 + ahead) - gradients[t - 2, j] * ahead
                    if ahead
                    else 0.0
                )
                if urge[j] != 0 and abs(guess) <= alpha * l1[j]:
                    urge[j], waiting = 0.0, waiting - 1
            if waiting:
                count = _queue(order, size, urge, spread)
                grown, steady = cholesky.extend(factor, order, size, count, gram, ridge), False
                for j in order[size:grown]:
                    sign[j] = 1.0 if (coef[j] if coef[j] != 0 else urge[j]) > 0 else -1.0
                size = grown
            for a in range(size):
                j = order[a]
                force[a] = q[j] - product[j] - alpha * (l1[j] * sign[j] + l2[j] * coef[j])
            before, opening = size + 1, False
            while 0 < size < before:
                change = progress[FACTOR_ALPHA] - alpha
                if ridged is not None and ridged and change:
                    _refine(
                        factor, order, size, change, l2, force, slack, waiting > 0, move, scratch
                    )
                else:
                    for a in range(size):
                        move[a] = force[a]
                    cholesky.solve(factor, size, move)
                before, work = size, work + size * size
                size = _advance(
                    factor, order, size, move, force, coef, sign, alpha, l1, lower, upper
                )
                steady &= size == before
            combine(gram, coef, product)
            work += size * width * (1 + min(waiting, size) / 2)
            progress[SIZE] = size
        progress[ROUNDS] = 0
        for j in range(width):
            coefs[t, j], gradients[t, j] = coef[j], q[j] - product[j]
    return alphas.size


@in_place
def restart(
    gram: ndarray,
    start: ndarray,
    lower: ndarray,
    upper: ndarray,
    ridged: bool,
    state: ndarray,
    progress: ndarray,
    factor: ndarray,
    order: ndarray,
) -> None:
    """Set up for a new matrix, with the coefficients as near `start` as the bounds allow."""
    coef, size = state[COEF], np.intp(0)
    for j in range(coef.size):
        coef[j], state[SIGN, j], state[RIDGE, j] = min(max(start[j], lower[j]), upper[j]), 0.0, 0.0
        if coef[j] != 0 and lower[j] < coef[j] < upper[j]:
            # Small coefficients are the likeliest to leave, which costs least from the end.
            a = size
            while a and abs(coef[order[a - 1]]) < abs(coef[j]):
                order[a] = order[a - 1]
                a -= 1
            order[a], state[SIGN, j], size = j, 1.0 if coef[j] > 0 else -1.0, size + 1
    combine(gram, coef, state[PRODUCT])
    if not ridged:  # or else the factor waits for the first alpha
        cholesky.rebuild(factor, order, size, gram, state[RIDGE])
    progress[SIZE], progress[FACTOR_ALPHA], progress[ROUNDS] = size, -1.0, 0.0


@step
def combine(rows: ndarray, coef: ndarray, out: ndarray, places: ndarray | None = None) -> None:
    """out = coef @ rows[places], reading only the rows of non-zero coefficients, four at a time."""
    for i in range(out.size):
        out[i] = 0.0
    a = b = c = uintp(0)
    ca = cb = cc = 0.0
    held = 0
    for j in range(coef.size):
        if coef[j] == 0:
            continue
        d, cd = uintp(j if places is None else places[j]), coef[j]
        if held < 3:
            a, b, c, ca, cb, cc, held = d, a, b, cd, ca, cb, held + 1
            continue
        for i in range(out.size):
            out[i] += ca * rows[a, i] + cb * rows[b, i] + cc * rows[c, i] + cd * rows[d, i]
        held = 0
    for _ in range(held):
        for i in range(out.size):
            out[i] += ca * rows[a, i]
        a, b, ca, cb = b, c, cb, cc


@step
def _queue(order: ndarray, size: int, urge: ndarray, spread: ndarray) -> int:
    """Line up the worst violators after the active ones. The limit tames a cold start."""
    limit, count = 8 + size // 4, 0
    for j in range(urge.size):
        if urge[j] == 0:
            continue
        a, strength = size + count, abs(urge[j]) / spread[j]
        while a > size and abs(urge[order[a - 1]]) < strength * spread[order[a - 1]]:
            order[a] = order[a - 1]
            a -= 1
        order[a] = j
        count = min(count + 1, limit)
    return count


@step
def _advance(
    factor: ndarray,
    order: ndarray,
    size: int,
    move: ndarray,
    force: ndarray,
    coef: ndarray,
    sign: ndarray,
    alpha: float,
    l1: ndarray,
    lower: ndarray,
    upper: ndarray,
) -> int:
    """Move along `move` to its end or its first obstacle, and drop those that reach one."""
    length = 1.0
    for a in range(size):
        j = order[a]
        room = _wall(move[a], sign[j], alpha * l1[j], lower[j], upper[j]) - coef[j]
        if abs(room) < abs(move[a]) * length:
            length = room / move[a]
    for a in range(size - 1, -1, -1):
        j = order[a]
        wall = _wall(move[a], sign[j], alpha * l1[j], lower[j], upper[j])
        if move[a] != 0 and abs(wall - coef[j]) <= abs(move[a]) * length * (1 + 1e-14):
            coef[j], sign[j] = wall, 0.0
            cholesky.remove(factor, order, size, a)
            size -= 1
            for b in range(a, size):
                force[b] = force[b + 1]
        else:
            coef[j] += length * move[a]
            force[a] *= 1 - length
    return size


@inlined
def _wall(move: float, sign: float, l1: float, lower: float, upper: float) -> float:
    """The first kink or bound in the direction of `move`."""
    bound = upper if move > 0 else lower
    return 0.0 if (l1 > 0) & (move * sign < 0) & (bound * sign < 0) else bound


@step
def _refine(
    factor: ndarray,
    order: ndarray,
    size: int,
    change: float,
    l2: ndarray,
    force: ndarray,
    slack: ndarray,
    rough: bool,
    move: ndarray,
    scratch: ndarray,
) -> None:
    """Solve (M - change diag(l2)) move = force by conjugate gradients, preconditioned by M = U'U.

    M times each direction follows from the recurrence, so an iteration is just one solve. While
    coordinates are still entering, a `rough` answer does as well.
    """
    residual, solved, direction, image = scratch[0], scratch[1], scratch[2], scratch[3]
    excess, end, previous, target = scratch[4], uintp(size), np.inf, 0.5
    for a in range(end):
        residual[a], move[a], direction[a], image[a] = force[a], 0.0, 0.0, 0.0
        excess[a] = change * l2[order[a]]
        target = max(target, 0.01 * rough * abs(force[a]) / slack[order[a]])
    for _ in range(30):
        for a in range(end):
            solved[a] = residual[a]
        cholesky.solve(factor, size, solved)
        energy, curvature, settled = 0.0, 0.0, True
        for a in range(end):
            energy += residual[a] * solved[a]
        for a in range(end):
            direction[a] = solved[a] + energy / previous * direction[a]
            image[a] = residual[a] + energy / previous * image[a]
            curvature += direction[a] * (image[a] - excess[a] * direction[a])
        if not curvature > 0:
            return
        for a in range(end):
            move[a] += energy / curvature * direction[a]
            residual[a] -= energy / curvature * (image[a] - excess[a] * direction[a])
            settled &= abs(residual[a]) <= target * slack[order[a]]
        if settled:
            return
        previous = energy
