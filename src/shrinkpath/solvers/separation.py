"""Signs that an unpenalised loss, which has all but stopped falling, has no minimum."""

import numpy as np
from numpy import ndarray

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


def refuse_drift(objective: Objective, polishing: ndarray) -> None:
    """Raise if polishing moved the scores of several classes far, though the loss hardly changed.

    Their rows part at such different rates that no one direction need show it.
    """
    if objective.working.outputs > 1 and objective.reach(polishing) > 0.1:
        raise NoOptimumError(_SEPARATED)
