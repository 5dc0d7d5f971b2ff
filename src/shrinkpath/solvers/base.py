"""What every solver offers, and the parts that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from ..design import Block
from ..penalty import Terms
from ..problem import Problem
from ..threads import cached_property
from .advice import advising
from .solution import Solution, block_scores
from .verification import verified


@dataclass(frozen=True, eq=False)
class NullModel:
    """The intercept-only fit, which sets the scale of every tolerance."""

    intercept: ndarray  # (K,)
    excess: float  # its mean loss, less a perfect fit's
    noise: float  # the root mean square of the loss's slope over the rows
    gradient: ndarray  # Z'r, for each coordinate

    @property
    def curvature(self) -> float:
        """The second derivative of the quadratic loss that has this slope and excess."""
        return self.noise**2 / (2 * self.excess) if self.excess > 0 and self.noise > 0 else 1.0


class Solver(ABC):
    """Solves one problem at any alphas, keeping what it has learnt about the data."""

    exact = False  # whether fits are right to rounding error, whatever `tol` is

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, self.loss = problem, problem.design, problem.loss

    @property
    @abstractmethod
    def null(self) -> NullModel: ...

    @abstractmethod
    def largest_alpha(self) -> float:
        """The least alpha at which the L1 term holds every penalised coefficient at rest."""

    @abstractmethod
    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        """Solve at strictly falling alphas."""

    def solve(
        self, alphas: ndarray, start: Solution | None = None, terms: Terms | None = None
    ) -> Solution:
        """Solve at alphas in any order, and verify the fits.

        `start` holds one fit near the one at the largest alpha, perhaps from other weights.
        `terms` replace the problem's own penalty.
        """
        position = None
        if np.count_nonzero(alphas[1:] >= alphas[:-1]):
            distinct, position = np.unique(-alphas, return_inverse=True)
            alphas = -distinct
        with advising(self.problem, not self.exact):
            fits = self._solve_falling(alphas, terms or self.problem.terms, start)
            fits = verified(self, fits, terms)
        return fits if position is None else fits.take(position)

    @property
    def allowed_gap(self) -> float:
        """How far above its minimum a fit may be, as far as the loss's gradient can tell."""
        return 0.0 if self.exact else self.problem.tol * self.null.excess

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        """The downhill gradient at the latest fit, in the coordinates and the intercepts."""
        design, loss = self.design, self.loss

        def pulls(block: Block, coef: ndarray) -> ndarray:
            slopes = loss.gradient_hessian(block.y, block_scores(block, coef, fit.intercept))[0][0]
            return np.atleast_2d(slopes.T) * -block.weights

        if not design.in_memory:
            table = fit.coordinates(design.p).reshape(1, -1, design.p)

            def total(block: Block) -> ndarray:
                residuals = pulls(block, table)
                return np.column_stack([block.Z.dots(residuals), residuals.sum(axis=1)])

            sums = design.blocks(np.arange(design.p)).reduce(total)
            return sums[:, :-1].ravel(), sums[:, -1]
        residuals = pulls(design.block(fit.columns, fit.scaling), fit.coef)
        return design.gradient(residuals).ravel(), residuals.sum(axis=1)

    def spent(self, fits: Solution) -> ndarray:
        """The penalty's value at each fit, without alpha."""
        terms, power = self.problem.terms.take(fits.columns), self.problem.penalty.power
        each = terms.value(fits.coef) if power is None else np.abs(fits.coef) ** power @ terms.l1
        return each.sum(axis=1)  # the classes share their terms

    def tangent(self, coef: ndarray) -> Terms:
        """Terms that have the penalty's slope at these coefficients."""
        return self.problem.terms

    def optimality(self, fit: Solution) -> float:
        """The largest violation of the conditions at one fit, as a share of `gradient_scale`."""
        coef, (gradient, balance) = fit.coordinates(self.design.p), self.gradient(fit)
        worst = self.tangent(coef).times(fit.alphas[0]).violations(coef, gradient).max()
        return max(worst, np.abs(balance).max() * self.intercept_size) / self.gradient_scale

    def alpha_range(self) -> tuple[float, float]:
        """The ends of the default grid."""
        terms, wide = self.problem.terms, self.design.is_wide()
        if terms.l1.any() or not terms.l2.any():
            first = self.largest_alpha() or 1.0
            return first, first * (1e-2 if wide else 1e-4)
        # Ridge shrinks a direction of curvature d by d / (d + alpha), and the d sum to the trace.
        p = self.design.p
        shrunk = terms.l2[:p] > 0
        curvatures = self.design.scaling.spread[shrunk] ** 2 / terms.l2[:p][shrunk]
        curvatures *= self.null.curvature
        return 100 * curvatures.sum(), curvatures.min() * (1e-3 if wide else 1e-4)

    def affordable(self, alpha: float) -> float:
        """This alpha, or a larger one if its fit is too slow to make unless a user asks for it."""
        return alpha

    @cached_property
    def gradient_scale(self) -> float:
        """The largest gradient at the null model, unless that is only rounding error."""
        null = self.null
        rounding = 1e-6 * null.noise * self.design.scaling.spread.max()
        largest = np.abs(null.gradient).max()
        return float(largest if largest > 1e-8 * rounding else rounding) or 1.0

    @cached_property
    def intercept_size(self) -> float:
        """The intercept's gradient counts as that of a column this size, so units don't matter."""
        return min(float(self.design.scaling.spread.max()) or 1.0, 1.0) * self.design.intercept

    @cached_property
    def gradient_sizes(self) -> ndarray:
        """What counts as a large gradient for each column, so that small units hide nothing."""
        spread = self.design.scaling.spread
        return np.minimum(spread * (self.null.noise or 1.0), self.gradient_scale) + 1e-300
