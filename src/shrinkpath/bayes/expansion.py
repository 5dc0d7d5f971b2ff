"""The normal approximation for shards, where a chain can't afford a pass for every step.

The log-likelihood is replaced by its quadratic about a fit, which takes a few passes. The prior is
kept as it is, so the draws are those of squared loss, and cost the same at any number of rows.
"""

from dataclasses import replace

import numpy as np

from ..design import Block
from ..losses import Huber
from ..problem import Problem
from ..solvers import Solution, make_solver
from ..solvers.solution import block_scores
from .density import systems
from .density.coordinates import Coordinates
from .density.priors import Prior
from .normal import taylor_terms
from .samplers.sampler import Sampler

_LIGHT = 0.1  # the precision of a prior that only keeps the fit finite, for columns of unit size


def expanded_sampler(
    problem: Problem, prior: Prior, dispersion: float | None, alpha: float | None
) -> Sampler:
    """Given `alpha`, the expansion is about the fit there, which so remains the mode.

    The fit refuses separable classes, and the system refuses collinear free columns.
    """
    penalty = replace(problem.penalty, l1_ratio=prior.l1_ratio)
    solver = make_solver(replace(problem, penalty=penalty, tol=1e-10), 1)
    problem, design = replace(problem, loss=solver.problem.loss), problem.design
    coords, count, terms = (
        Coordinates(problem, prior.shrinks),
        design.total_weight,
        solver.problem.terms,
    )
    if alpha is None:
        sizes = np.tile(design.scaling.spread**2, coords.outputs)
        terms = terms._replace(l1=0 * sizes, l2=sizes * terms.penalised)
        alpha = _LIGHT / count * prior.shrinks
    fit = solver.solve(np.array([float(alpha)]), None, terms)
    if dispersion is None:
        dispersion = _huber_dispersion(problem, fit) if isinstance(problem.loss, Huber) else 1.0

    coef = fit.coordinates(design.p).reshape(coords.outputs, -1) / design.scaling.scale
    table = np.column_stack([coef[:, coords.columns] * coords.scaling.scale, fit.intercept[0]])
    point = coords.project(table[:, : coords.width])
    _, gradient, hessian = taylor_terms(problem, coords, coef, fit.in_original_units()[1][0])
    hessian = count * coords.embedding.T @ hessian @ coords.embedding
    gradient = count * coords.embedding.T @ gradient
    linear = hessian @ point - gradient
    total = (linear - gradient) @ point + count * dispersion
    system = systems.from_gram(hessian, linear, total, coords.shrunk_size)
    return Sampler(problem, prior, dispersion, system)


def _huber_dispersion(problem: Problem, fit: Solution) -> float:
    """E ψ² / E ψ', for the loss's slope ψ: times the inverse Hessian, it is the fit's variance."""
    loss = problem.loss

    def sums(block: Block) -> np.ndarray:
        scores = block_scores(block, fit.coef, fit.intercept)[0]
        slope, curvature = loss.gradient_hessian(block.y, scores)
        return np.array([slope**2, curvature]) @ block.weights

    squares, curvature = problem.design.blocks(fit.columns, fit.scaling).reduce(sums)
    if not (squares and curvature):
        raise ValueError(
            "The Huber fit leaves no residual inside its width, or none at all, so its noise has "
            "no scale. Give one as dispersion."
        )
    return float(squares / curvature)
