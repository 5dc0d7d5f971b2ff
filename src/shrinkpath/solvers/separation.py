"""Signs that an unpenalised loss, which has all but stopped falling, has no minimum."""

from itertools import permutations

import numpy as np
import scipy
from numpy import ndarray
from scipy import sparse

from ..design import Block
from ..errors import NoOptimumError
from .objective import Objective

_SEPARATED = (
    "No optimum exists: unpenalised columns separate the classes (or the zero counts from the "
    "rest), so the loss falls for ever as their coefficients grow. Use alphas above 0, and a "
    "penalty_factor above 0 for those columns."
)


def refuse_endless(objective: Objective, point: ndarray, move: ndarray, noticeable: float) -> None:
    """Raise if the loss is lower still a hundred such moves on, and a move is no mere rounding."""
    here, beyond = objective.value(np.array([point, point + 100 * move]))
    if beyond < here and objective.reach(move) > noticeable:
        raise NoOptimumError(_SEPARATED)


def refuse_separable(objective: Objective, open_sides: ndarray) -> None:
    """Raise if a linear program finds a move that helps some row's own class, and harms none.

    Among several classes, rows part at such different rates that no one Newton step need show it.
    `open_sides` is (2, size): whether each entry of a point may fall for ever, and may rise.
    """
    working, width, outputs = objective.working, objective.width, objective.working.outputs

    def margins(block: Block) -> list[sparse.csr_array]:
        Z, scores = block.Z.array(), []
        for k, part in enumerate(working.parts):
            matrix = np.zeros((len(block.y), width + outputs))
            matrix[:, part], matrix[:, width + k] = Z[working.places[part]].T, 1.0
            scores.append(sparse.csr_array(matrix))
        pairs = permutations(range(outputs), 2)
        return [(scores[own] - scores[other])[block.y[:, own] > 0] for own, other in pairs]

    gains = sparse.vstack(objective.blocks.reduce(margins))
    limits = open_sides.T * [-1.0, 1.0]
    best = scipy.optimize.linprog(
        -gains.sum(axis=0), -gains, np.zeros(gains.shape[0]), bounds=limits
    )
    if best.success and best.fun < -1e-5:
        raise NoOptimumError(_SEPARATED)
