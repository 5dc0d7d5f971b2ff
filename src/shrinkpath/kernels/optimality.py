"""The optimality conditions, and screening by them. `gradient` points downhill: it is Z'r."""

import numpy as np
from numpy import ndarray

from .compile import inlined, kernel


@inlined
def pull(coef: float, gradient: float, l1: float, l2: float, lower: float, upper: float) -> float:
    """How steeply the objective falls along one coordinate, signed by direction; 0 if optimal."""
    smooth = gradient - l2 * coef
    up = smooth - (l1 if coef >= 0 else -l1)
    down = smooth + (l1 if coef <= 0 else -l1)
    return (max(up, 0.0) if coef < upper else 0.0) + (min(down, 0.0) if coef > lower else 0.0)


@kernel
def violations(
    coef: ndarray,
    gradient: ndarray,
    alphas: ndarray,
    l1: ndarray,
    l2: ndarray,
    lower: ndarray,
    upper: ndarray,
) -> ndarray:
    """The largest violation of the conditions in each row of `coef`; NaN if one is not finite."""
    worst = np.empty(alphas.size)
    for t in range(alphas.size):
        alpha, largest, total = alphas[t], 0.0, 0.0
        for j in range(l1.size):
            force = pull(
                coef[t, j], gradient[t, j], alpha * l1[j], alpha * l2[j], lower[j], upper[j]
            )
            largest, total = max(largest, abs(force)), total + gradient[t, j] + coef[t, j]
        worst[t] = largest + 0 * total  # the comparisons above pass over NaN
    return worst


@kernel
def pressure(
    gradient: ndarray, earlier: ndarray, ahead: float, rises: ndarray, falls: ndarray
) -> ndarray:
    """The alpha below which each coordinate leaves 0, at gradient + ahead (gradient - earlier).

    `rises` and `falls` are the reciprocal L1 weights, or 0 in a direction that is closed.
    """
    out = np.empty(rises.size)
    for j in range(out.size):
        push = gradient[j] + ahead * (gradient[j] - earlier[j])
        out[j] = max(push * rises[j], -push * falls[j])
    return out


@kernel
def carry_over(old: ndarray, values: ndarray, new: ndarray, out: ndarray) -> None:
    """Copy the columns of `values` at the rising coordinates `old` to their places among `new`."""
    b = 0
    for a in range(old.size):
        while b < new.size and new[b] < old[a]:
            b += 1
        if b < new.size and new[b] == old[a]:
            for t in range(len(values)):
                out[t, b] = values[t, a]


@kernel
def mark_strongest(push: ndarray, threshold: float, least: int, most: int, marks: ndarray) -> None:
    """Mark the coordinates pushed harder than `threshold`, or about `least` to `most` of them.

    A few too many cost less than the repeat of a batch.
    """
    near, count, above, high = np.empty(push.size + 1, np.intp), 0, 0, threshold
    for j in range(push.size):
        near[count] = j
        count += push[j] > threshold / 2
    for a in range(count):
        above, high = above + (push[near[a]] > threshold), max(high, push[near[a]])
    wanted, cut = min(max(above, least), most), threshold
    if wanted != above:  # bisect for a cut that lets that many through
        cut, high = (threshold / 2, threshold) if wanted > above else (threshold, high)
        for _ in range(20):
            middle, through = (cut + high) / 2, 0
            for a in range(count):
                through += push[near[a]] > middle
            cut, high = (middle, high) if through >= wanted else (cut, middle)
            if wanted <= through <= 1.03 * wanted:
                break
    for a in range(count):
        marks[near[a]] |= push[near[a]] > cut


@kernel
def count_passes(
    gradients: ndarray,
    error: ndarray,
    rises: ndarray,
    falls: ndarray,
    working: ndarray,
    alphas: ndarray,
    out: ndarray,
) -> int:
    """How many leading alphas surely hold all at 0 outside the `working` mask.

    `out` is left with the most that those coordinates' pressure may be at the first that doesn't.
    """
    for t in range(alphas.size):
        alpha, failures = alphas[t], 0
        for j in range(out.size):
            push = max(
                (error[j] + gradients[t, j]) * rises[j], (error[j] - gradients[t, j]) * falls[j]
            )
            out[j] = 0.0 if working[j] else push
            failures += out[j] > alpha
        if failures:
            return t
    return alphas.size
