"""The check that ends every fit: none is returned that is short of the promised accuracy.

A solver reports each fit's `optimality`, the largest violation v of the conditions. Along a column
of curvature h, that leaves v² / 2h to gain, so a promised gap allows v up to √(2 h gap). Nearly
every fit is well within that, which takes one comparison to see.

But h is only estimated, and v can be large and harmless beside a kink, or where coefficients
cancel. So a fit beyond the limit is refused only on proof, from gradients taken afresh.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..penalty import Terms
from .solution import Solution

if TYPE_CHECKING:
    from .base import Solver

EXACT = 1e-9  # the `optimality` that is promised where no gap is allowed
_MARGIN = 10  # on the allowed gap, which solvers meet by an estimate
_ROUNDING = 1e-13  # of the terms that are summed in a score
_SUSPECTS = 3  # the coordinates that are tried for a proof


def verified(solver: "Solver", fits: Solution, terms: Terms | None = None) -> Solution:
    """These fits, if all are as accurate as promised. `terms` replace the problem's penalty."""
    if not math.isfinite(fits.coef.sum() + fits.intercept.sum()):
        raise ConvergenceError("The fit's coefficients are not finite, so it is not returned.")
    worst = fits.optimality.max()
    if worst < EXACT or worst < (limit := _allowed_violation(solver)):
        return fits
    for t in np.flatnonzero(~(fits.optimality < limit)):
        if not math.isfinite(fits.optimality[t]) or _can_improve(solver, fits.take([t]), terms):
            raise ConvergenceError(
                f"The fit at alpha={fits.alphas[t]:g} fails its optimality check, by "
                f"{fits.optimality[t]:.2g}, so it is not returned."
            )
    return fits


def _allowed_violation(solver: "Solver") -> float:
    spread = float(solver.design.scaling.spread.max()) or 1.0
    violation = spread * math.sqrt(2 * solver.null.curvature * _MARGIN * solver.allowed_gap)
    return max(violation / solver.gradient_scale, EXACT)


def _can_improve(solver: "Solver", fit: Solution, terms: Terms | None) -> bool:
    """Whether moving one coordinate surely lowers the objective by more than the allowed gap.

    By convexity, if half of a violation v remains after a step t, the step has gained t v / 2.
    """
    design, null, outputs = solver.design, solver.null, solver.loss.outputs
    center, scale, _, spread = design.scaling
    sizes = np.append(np.tile(spread, outputs), np.ones(outputs))

    def pulls(point: ndarray) -> ndarray:
        """Each coordinate's violation, signed by the direction in which it should move."""
        coef, intercept = point[:-outputs], point[None, -outputs:]
        moved = replace(fit.with_coordinates(coef, design), intercept=intercept)
        gradient = np.concatenate(solver.gradient(moved))
        local = (terms or solver.tangent(coef)).times(fit.alphas[0])
        local = local.with_intercepts(outputs, design.intercept)
        direction = np.sign(gradient - local.l2 * point - local.l1 * np.sign(point))
        return direction * local.violations(point, gradient)

    point = np.append(fit.coordinates(design.p), fit.intercept[0])
    with np.errstate(all="ignore"):
        before = pulls(point)
        # Columns far from 0 hold fewer digits, and least squares drops what is within their error.
        digits = _ROUNDING * (
            100 + np.max(np.abs(center) / scale / spread, where=spread > 0, initial=0)
        )
        floor = np.maximum(EXACT * solver.gradient_scale, digits * null.noise * sizes)
        suspects = np.flatnonzero((np.abs(before) > floor) & (sizes > 0))
        order = np.argsort(-np.abs(before[suspects]) / sizes[suspects])
        for j in suspects[order[:_SUSPECTS]]:
            least = _ROUNDING * (np.abs(point) @ sizes) / sizes[j]
            step = max(2 * _MARGIN * solver.allowed_gap / abs(before[j]), least)
            trial = point.copy()
            trial[j] += math.copysign(step, before[j])
            if pulls(trial)[j] / before[j] >= 0.5:
                return True
    return False
