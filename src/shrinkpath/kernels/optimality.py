"""The optimality conditions. Here and in the solvers, `gradient` points downhill: it is Z'r."""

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
    """The largest violation of the conditions in each row of `coef`."""
    worst = np.empty(alphas.size)
    for t in range(alphas.size):
        alpha, largest = alphas[t], 0.0
        for j in range(l1.size):
            force = pull(
                coef[t, j], gradient[t, j], alpha * l1[j], alpha * l2[j], lower[j], upper[j]
            )
            largest = max(largest, abs(force))
        worst[t] = largest
    return worst


@kernel
def pressure(
    gradient: ndarray, margin: ndarray, rises: ndarray, falls: ndarray, out: ndarray
) -> None:
    """The most that the gradient may push each coordinate at 0, as a multiple of its L1 weight.

    A coordinate leaves 0 once alpha is below this. `rises` and `falls` are the reciprocal
    weights, or 0 in a direction that is closed; `margin` bounds the gradient's error.
    """
    for j in range(out.size):
        out[j] = max((gradient[j] + margin[j]) * rises[j], (margin[j] - gradient[j]) * falls[j])
