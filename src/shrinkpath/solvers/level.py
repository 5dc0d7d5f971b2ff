"""The intercept-only fit of a smooth loss, which sets the scale of every tolerance."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray

from ..design import Block
from ..design.base import Blocks
from ..penalty import Terms
from ..problem import Problem
from .base import NullModel
from .newton import Accuracy, Newton
from .objective import Objective
from .working import WorkingSet

# A gross outlier adds without limit to a robust loss, but not to what a fit can gain. So that it
# can't loosen every tolerance, the excess is at most this many times slope² / curvature.
_MOST_EXCESS = 4

Dots = Callable[[Block, ndarray], ndarray]  # from a block's residuals, (K, rows), to their Z'r


def null_model(problem: Problem, blocks: Blocks, dots: Dots) -> NullModel:
    design, loss, outputs = problem.design, problem.loss, problem.loss.outputs

    def means(block: Block) -> ndarray:
        sums, weights = np.zeros((3, outputs)), block.weights
        sums[0], sums[1] = weights @ loss.perfect(block.y), weights @ block.y
        if block.offset is not None:
            sums[2] = weights @ block.offset
        return sums

    def measure(intercept: ndarray, block: Block) -> ndarray:
        """The mean loss, squared slope and curvature; then the gradient, intercepts first."""
        y, weights = block.y, block.weights
        scores = intercept + (np.zeros_like(y) if block.offset is None else block.offset)
        with np.errstate(all="ignore"):
            slope, curvature = loss.gradient_hessian(y, scores)
            slope = slope.T.reshape(outputs, -1)
            residuals, bend = slope * -weights, (weights * np.transpose(curvature)).sum()
            sums = weights @ loss.value(y, scores), -np.vdot(residuals, slope), bend
            return np.concatenate([sums, residuals.sum(axis=1), dots(block, residuals).ravel()])

    totals = blocks.reduce(means)
    perfect = totals[0, 0]
    intercept = loss.link(totals[1]) - totals[2] if design.intercept else np.zeros(outputs)
    sums = blocks.reduce(partial(measure, intercept))
    if not math.isfinite(sums[0] - perfect + sums[1]):
        raise ValueError(
            f"The {loss.name} loss is not finite at the null model. "
            "Check that y is in its domain, and that the offset is on the score's scale."
        )
    # Newton's tolerance is a share of the excess where it starts, so a far start needs more turns.
    before = np.inf
    while design.intercept and 0 < (excess := sums[0] - perfect) < 1e-3 * before:
        # A loss that is straight at every row has no curvature, so take a quadratic's of its size.
        curvature, balance, before = sums[2] or sums[1] / excess, sums[3 : 3 + outputs], excess
        if balance @ balance > 1e-26 * excess * curvature:
            intercept = _improved(problem, intercept, balance, excess, curvature)
            sums = blocks.reduce(partial(measure, intercept))
    excess = float(max(sums[0] - perfect, 1e-15 * abs(perfect), 1e-300))
    balance, gradient = sums[3 : 3 + outputs], sums[3 + outputs :]
    if design.intercept and sums[1] <= (1 + 1e-9) * balance @ balance:
        # All rows have one slope, so it is only the intercept's rounding error.
        return NullModel(intercept, excess, 0.0, np.zeros_like(gradient))
    excess = min(excess, float(_MOST_EXCESS * sums[1] / (sums[2] or 1 / design.n)) or excess)
    return NullModel(intercept, excess, math.sqrt(sums[1]), gradient)


def _improved(
    problem: Problem, intercept: ndarray, balance: ndarray, excess: float, curvature: float
) -> ndarray:
    design, outputs = problem.design, len(intercept)
    typical = min(curvature, 1.0)
    slack, rough = np.full(outputs, 1e-300), typical > 1e-15
    accuracy = Accuracy(excess, typical, 1e-12 * excess, slack, polish=True, rough=rough)
    nothing = WorkingSet(np.empty(0, np.intp), design.p, outputs)
    objective = Objective(design, problem.loss, nothing, False)
    terms = Terms(*np.empty((4, 0))).with_intercepts(outputs, True)
    points, gradients = np.array([[intercept] * 2, [balance] * 2])
    alphas = np.array([np.inf, 1.0])  # with nothing to penalise, any alpha will do
    Newton(objective, terms, accuracy, alphas, points, gradients).follow(1)
    return points[1]
