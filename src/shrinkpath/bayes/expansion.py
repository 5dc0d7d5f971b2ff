"""The normal approximation for shards, where a chain can't afford a pass for every step.

The log-likelihood is replaced by its quadratic about a fit, which takes a few passes. The prior is
kept as it is, so the draws are those of squared loss, and cost the same at any number of rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ..design import Block
from ..kernels.mixtures import DISPERSION, SCALE, Mixture
from ..losses import Huber
from ..problem import Problem
from ..solvers import Solution, make_solver
from ..solvers.solution import block_scores
from . import systems
from .chains import Chain, GaussianChain
from .model import Model
from .normal import expand
from .priors import Prior

_LIGHT = 0.1  # the precision of a prior that only keeps the fit finite, for columns of unit size


class ExpandedModel(Model):
    """Given `alpha`, the expansion is about the fit there, which so remains the mode."""

    def __init__(
        self, problem: Problem, prior: Prior, dispersion: float | None, alpha: float | None
    ) -> None:
        penalty = replace(problem.penalty, l1_ratio=prior.l1_ratio)
        solver = make_solver(replace(problem, penalty=penalty, tol=1e-10), 1)
        problem = replace(problem, loss=solver.problem.loss)
        super().__init__(problem, prior, dispersion or 1.0)
        layout, count, terms = self.layout, self.design.total_weight, solver.problem.terms
        if alpha is None:
            sizes = np.tile(self.design.scaling.spread**2, layout.outputs)
            terms = terms._replace(l1=0 * sizes, l2=sizes * terms.penalised)
            alpha = _LIGHT / count * prior.shrinks
        fit = solver.solve(np.array([float(alpha)]), None, terms)
        if isinstance(problem.loss, Huber) and dispersion is None:
            self.dispersion = _huber_dispersion(problem, fit)

        coef = (
            fit.coordinates(self.design.p).reshape(layout.outputs, -1) / self.design.scaling.scale
        )
        table = np.column_stack([coef[:, layout.columns] * layout.scaling.scale, fit.intercept[0]])
        self.point = layout.pull(table[:, : layout.width])
        _, downhill, hessian = expand(problem, layout, coef, fit.in_original_units()[1][0])
        hessian = count * layout.embedding.T @ hessian @ layout.embedding
        downhill = count * layout.embedding.T @ downhill
        linear = hessian @ self.point + downhill
        total = (linear + downhill) @ self.point + count * (self.dispersion or 1.0)
        self.system = systems.from_gram(hessian, linear, total, layout.shrunk_size)

    def mixture(self, strength: float) -> Mixture:
        return super().mixture(strength)._replace(shape=0.5)  # φ is a variance, as for squared loss

    def _require_proper(self) -> None:
        """The fit refuses separable classes, and the system refuses collinear free columns."""

    def _starter(self, prior: Mixture, rng: Generator) -> Callable[[Generator], Chain]:
        values = np.append(self.point, [0.0, 0.0])
        values[DISPERSION] = np.log(self.dispersion or 1.0)
        scale = prior.reference * np.sqrt((self.dispersion or 1.0) / (1 + len(prior.l1)))
        values[SCALE] = np.log(min(scale, prior.ceiling))
        return partial(GaussianChain, prior, values, freedom=0.0, system=self.system)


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
