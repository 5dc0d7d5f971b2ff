"""Minimise c'Gc / 2 - q'c + alpha Σ (l1 |c| + l2 c² / 2) within bounds, exactly.

The active coordinates are those at neither a kink nor a bound. With their signs fixed the problem
is smooth, and one Newton step solves it. A coordinate leaves where the step would carry it over a
kink or a bound, and enters where it violates the optimality conditions.
"""

import numpy as np
from numpy import ndarray, uintp

from . import cholesky
from .compile import kernel
from .optimality import pull

STUCK = -1
_WORK_PER_CALL = 1e9  # multiplications before Python gets a look at Ctrl-C
_ROUNDING = 1e-15  # of the terms that are summed in a gradient

# Rows of `state`, which lasts from call to call.
COEF, PRODUCT, SIGN, RIDGE = range(4)  # c, Gc, ±1 where active and 0 elsewhere, the factor's ridge
# Entries of `progress`.
SIZE, FACTOR_ALPHA, ROUNDS = range(3)


@kernel
def follow(
    gram: ndarray,
    linear: ndarray,
    alphas: ndarray,
    l1: ndarray,
    l2: ndarray,
    lower: ndarray,
    upper: ndarray,
    slack: ndarray,
    state: ndarray,
    progress: ndarray,
    factor: ndarray,
    order: ndarray,
    coefs: ndarray,
    gradients: ndarray,
) -> int:
    """Solve at each alpha in turn, to within `slack` of the conditions; return how many are done.

    `linear` holds q: one row for all alphas, or one for each.
    """
    width = l1.size
    coef, product, sign, ridge = state[COEF], state[PRODUCT], state[SIGN], state[RIDGE]
    scratch = np.empty((10, width))
    urge, force, step, excess, spread = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    has_ridge = False
    for j in range(width):
        has_ridge |= l2[j] > 0
        spread[j] = np.sqrt(gram[j, j])
    size, work = int(progress[SIZE]), 0.0
    for t in range(alphas.size):
        alpha, q = alphas[t], linear[min(t, linear.shape[0] - 1)]
        # A factor with a slightly different ridge still preconditions; a small one is cheaper anew.
        drift = abs(alpha - progress[FACTOR_ALPHA]) > (0.3 * alpha if size > 60 else 0.0)
        if progress[FACTOR_ALPHA] < 0 or (has_ridge and drift):
            progress[FACTOR_ALPHA] = alpha
            for j in range(width):
                ridge[j] = alpha * l2[j]
            cholesky.rebuild(factor, order, size, gram, ridge)
            work += size**3 / 6
        stale = has_ridge and alpha != progress[FACTOR_ALPHA]
        # Along a path gradients are piecewise linear in alpha, which foretells who enters.
        ahead = 0.0
        if linear.shape[0] == 1 and t > 1 and alphas[t - 2] > alphas[t - 1]:
            ahead = (alphas[t - 1] - alpha) / (alphas[t - 2] - alphas[t - 1])
        opening = True
        while True:
            noise = 0.0
            for j in range(width):
                noise += _ROUNDING * abs(coef[j]) * spread[j]
            unsettled, waiting = 0, 0
            for j in range(width):
                urge[j] = pull(
                    coef[j], q[j] - product[j], alpha * l1[j], alpha * l2[j], lower[j], upper[j]
                )
                violated = abs(urge[j]) > slack[j] + noise * spread[j]
                unsettled += violated & (sign[j] != 0)
                waiting += violated & (sign[j] == 0)
                urge[j] = urge[j] if violated & (sign[j] == 0) else 0.0
            if unsettled + waiting == 0:
                break
            progress[ROUNDS] += 1
            if progress[ROUNDS] > 200 + 5 * width:
                return STUCK
            if work > _WORK_PER_CALL:
                return t
            if waiting and opening and unsettled:
                for j in range(width):
                    if urge[j] != 0:
                        change = gradients[t - 1, j] - gradients[t - 2, j] if ahead else 0.0
                        guess = q[j] - product[j] + ahead * change
                        if ahead == 0 or abs(guess) <= alpha * l1[j]:
                            urge[j] = 0.0
                            waiting -= 1
            opening = False
            if waiting:
                size = _admit(gram, ridge, factor, order, size, urge, spread, coef, sign)
            for a in range(size):
                j = order[a]
                force[a] = q[j] - product[j] - alpha * (l1[j] * sign[j] + l2[j] * coef[j])
            while size:
                if stale:
                    target = 0.0
                    for a in range(size):
                        j = order[a]
                        excess[a] = ridge[j] - alpha * l2[j]
                        target = max(target, abs(force[a]) / slack[j])
                    # While coordinates are still entering, a rough step does as well.
                    target = max(0.5, 0.01 * target if waiting else 0.0)
                    _refine(factor, order, size, excess, force, slack, target, step, scratch[5:])
                else:
                    for a in range(size):
                        step[a] = force[a]
                    cholesky.solve(factor, size, step)
                work += size * size
                before = size
                size = _advance(
                    factor, order, size, step, force, coef, sign, alpha, l1, lower, upper
                )
                if size == before:
                    break
            multiply(gram, coef, product)
            work += size * width * (1 + min(waiting, size) / 2)
            progress[SIZE] = size
        progress[ROUNDS] = 0
        for j in range(width):
            coefs[t, j], gradients[t, j] = coef[j], q[j] - product[j]
    return alphas.size


@kernel
def multiply(gram: ndarray, coef: ndarray, product: ndarray) -> None:
    """product = gram @ coef, reading only the rows of non-zero coefficients, four at a time."""
    for i in range(coef.size):
        product[i] = 0.0
    a = b = c = held = 0
    for j in range(coef.size):
        if coef[j] == 0:
            continue
        if held < 3:
            a, b, c, held = j, a, b, held + 1
            continue
        ca, cb, cc, cj, held = coef[a], coef[b], coef[c], coef[j], 0
        for i in range(coef.size):
            product[i] += ca * gram[a, i] + cb * gram[b, i] + cc * gram[c, i] + cj * gram[j, i]
    for _ in range(held):
        ca = coef[a]
        for i in range(coef.size):
            product[i] += ca * gram[a, i]
        a, b = b, c


@kernel
def _admit(
    gram: ndarray,
    ridge: ndarray,
    factor: ndarray,
    order: ndarray,
    size: int,
    urge: ndarray,
    spread: ndarray,
    coef: ndarray,
    sign: ndarray,
) -> int:
    """Activate the worst violators, worst first. The limit keeps a cold start from overshooting."""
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
    grown = cholesky.extend(factor, order, size, count, gram, ridge)
    for a in range(size, grown):
        j = order[a]
        sign[j] = 1.0 if (coef[j] if coef[j] != 0 else urge[j]) > 0 else -1.0
    return grown


@kernel
def _advance(
    factor: ndarray,
    order: ndarray,
    size: int,
    step: ndarray,
    force: ndarray,
    coef: ndarray,
    sign: ndarray,
    alpha: float,
    l1: ndarray,
    lower: ndarray,
    upper: ndarray,
) -> int:
    """Move along `step` to its end or its first obstacle, and drop those that reach one."""
    length = 1.0
    for moving in range(2):  # first measure, then move
        for a in range(size - 1, -1, -1):
            j = order[a]
            wall = upper[j] if step[a] > 0 else lower[j]
            if alpha * l1[j] > 0 and step[a] * sign[j] < 0 and wall * sign[j] < 0:
                wall = 0.0
            reaches = step[a] != 0 and abs(wall - coef[j]) <= abs(step[a]) * length * (1 + 1e-14)
            if not moving:
                if reaches:
                    length = min(length, (wall - coef[j]) / step[a])
            elif reaches:
                coef[j], sign[j] = wall, 0.0
                cholesky.remove(factor, order, size, a)
                size -= 1
                for b in range(a, size):
                    force[b] = force[b + 1]
            else:
                coef[j] += length * step[a]
                force[a] *= 1 - length
    return size


@kernel
def _refine(
    factor: ndarray,
    order: ndarray,
    size: int,
    excess: ndarray,
    force: ndarray,
    slack: ndarray,
    target: float,
    step: ndarray,
    scratch: ndarray,
) -> None:
    """Solve (M - diag(excess)) step = force by conjugate gradients, preconditioned by M = U'U.

    M times each direction follows from the recurrence, so an iteration is just one solve.
    """
    residual, solved, direction, image = scratch[0], scratch[1], scratch[2], scratch[3]
    end, previous = uintp(size), np.inf
    for a in range(end):
        residual[a], step[a], direction[a], image[a] = force[a], 0.0, 0.0, 0.0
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
            step[a] += energy / curvature * direction[a]
            residual[a] -= energy / curvature * (image[a] - excess[a] * direction[a])
            settled &= abs(residual[a]) <= target * slack[order[a]]
        if settled:
            return
        previous = energy
