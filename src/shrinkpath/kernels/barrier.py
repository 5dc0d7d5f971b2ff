"""The work that an interior-point step does at each kink. piecewise/interior.py has the method.

`parts` holds the distances above and below each kink, and `room` how far its dual is from the right
and left slopes. Changes are relative: a room shrinks by `loss`, and a part grows by `growth`.
"""

import numpy as np
from numpy import ndarray, uintp

from .compile import kernel


@kernel
def weigh(
    parts: ndarray, room: ndarray, left: ndarray, right: ndarray, give: ndarray
) -> tuple[ndarray, ndarray]:
    """Each kink's dual, read from the nearer slope, and the dual's change per unit of distance."""
    dual, firmness = np.empty(left.size), np.empty(left.size)
    for i in range(left.size):
        dual[i] = right[i] - room[0, i] if room[0, i] < room[1, i] else left[i] + room[1, i]
        firmness[i] = 1 / (parts[0, i] / room[0, i] + parts[1, i] / room[1, i] + give[i])
    return dual, firmness


@kernel
def limits(room: ndarray, change: ndarray, aim: ndarray, loss: ndarray) -> tuple[float, float]:
    """Fill `loss` for a change in the duals. Return the largest fall in any part, and any room."""
    primal = dual = 0.0
    for side in range(2):
        for i in range(change.size):
            loss[side, i] = (1 - 2 * side) * change[i] / room[side, i]
        for i in range(change.size):
            primal = max(primal, 1 - loss[side, i] - aim[side, i])
            dual = max(dual, loss[side, i])
    return primal, dual


@kernel
def foresee(parts: ndarray, room: ndarray, loss: ndarray, primal: float, dual: float) -> float:
    """The gap after a step of these lengths that aims straight at 0."""
    gap = 0.0
    for side in range(2):
        for i in range(parts.shape[1]):
            part = parts[side, i] * (1 + primal * (loss[side, i] - 1))
            gap += part * room[side, i] * (1 - dual * loss[side, i])
    return gap


@kernel
def correct(
    parts: ndarray, room: ndarray, loss: ndarray, share: ndarray, gap: float, excess: ndarray
) -> ndarray:
    """Aim each product at its share of `gap`, allowing for the first try's second-order term.

    Return the aim, as a multiple of the present product, and take its effect off `excess`.
    """
    aim = np.empty(parts.shape)
    for side in range(2):
        for i in range(share.size):
            aim[side, i] = gap * share[i] / (parts[side, i] * room[side, i])
            aim[side, i] += (loss[side, i] - 1) * loss[side, i]
            excess[i] -= (1 - 2 * side) * aim[side, i] * parts[side, i]
    return aim


@kernel
def advance(
    parts: ndarray, room: ndarray, loss: ndarray, aim: ndarray, primal: float, dual: float
) -> float:
    """Take the step, and return the new gap."""
    gap = 0.0
    for side in range(2):
        for i in range(parts.shape[1]):
            parts[side, i] *= 1 + primal * (loss[side, i] - 1 + aim[side, i])
            room[side, i] *= 1 - dual * loss[side, i]
            gap += parts[side, i] * room[side, i]
    return gap


@kernel
def sparse_gram(
    data: ndarray, indices: ndarray, indptr: ndarray, weights: ndarray, width: int
) -> ndarray:
    """The upper triangle of Z' diag(weights) Z, for Z in CSR form with sorted indices."""
    gram = np.zeros((width, width))
    for i in range(weights.size):
        end = uintp(indptr[i + 1])
        for a in range(uintp(indptr[i]), end):
            row, weighted = gram[uintp(indices[a])], weights[i] * data[a]
            for b in range(a, end):
                row[uintp(indices[b])] += weighted * data[b]
    return gram
