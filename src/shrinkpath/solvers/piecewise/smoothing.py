"""Fits with the kink rounded off: a quick guide to the exact ones, and to what they will cost."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from ...errors import ConvergenceError
from ...losses import Loss, PiecewiseLinear
from ...penalty import Terms
from ...problem import Problem
from ..smooth import SmoothSolver
from ..solution import Solution
from .program import Pair, Program

_BAND = 0.25  # the share of the rows that should lie on the rounded part


@dataclass(frozen=True)
class _Rounded(Loss):
    """The kink's |t| becomes the hyperbola √(t² + width²)."""

    sharp: PiecewiseLinear
    width: float
    level: float  # the null model's intercept

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        place, left, right = self.sharp.pieces(y)
        size = np.abs(eta - place)
        bend = np.sqrt(size**2 + self.width**2) - size
        return self.sharp.value(y, eta) + (right - left) / 2 * bend

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        place, left, right = self.sharp.pieces(y)
        square = (eta - place) ** 2 + self.width**2
        rate = (right - left) / (2 * np.sqrt(square))
        return (left + right) / 2 + rate * (eta - place), rate * self.width**2 / square

    def link(self, mean: ndarray) -> ndarray:
        return np.full_like(mean, self.level)

    def perfect(self, y: ndarray) -> ndarray:
        return np.zeros(len(y))


@dataclass(frozen=True, eq=False)
class Smoothing:
    problem: Problem
    program: Program

    def head_start(self, terms: Terms, alpha: float, guess: Pair) -> Solution | None:
        """A fit near the exact one, if so many rows must cross their kinks that it saves time."""
        program, (n, p) = self.program, self.program.Z.shape
        if program.rounded or program.Z.size < 5e4 or n < min(5 * p, 2000):
            return None
        posed = program.terms(terms).times(alpha)
        moves = posed.violations(guess.point, guess.gradient) / (
            posed.l2 * program.unit + program.steepest
        )
        if np.linalg.norm(moves) < 0.05:
            return None
        fit, width, alphas = None, program.unit / 4, np.array([alpha or 1e-300])
        with suppress(ConvergenceError):
            for _ in range(4):  # narrow the rounding until it suits the fit's own distances
                fit = self._solver(width, 1e-4).solve(alphas, fit, terms)
                distances = np.abs(program.distance(program.point_of(fit)))
                before, width = width, np.quantile(distances, _BAND)
                if not 1e-6 * program.unit < width < before / 3:
                    break
        return fit

    def deepest(self, alpha: float, most: int) -> float:
        """This alpha, or a larger one below which a fit holds over `most` rows on their kinks.

        A lasso holds one for each non-zero coefficient, and a ridge term discounts them.
        """
        terms = self.problem.terms.times(1 / self.program.scale)
        if not terms.l1.any():
            return alpha
        solver = self._solver(self.program.unit / 16, 1e-3)
        stiffness = solver.null.curvature * self.problem.design.scaling.spread**2
        above, fit = solver.largest_alpha() * self.program.scale, None
        floor = max(alpha, 1e-6 * above)
        while above > floor:
            level = max(0.9 * above, floor)
            fit = solver.solve(np.array([level]), fit, terms)
            used = fit.columns[fit.coef[0, 0] != 0]
            if (stiffness[used] / (stiffness[used] + level * terms.l2[used])).sum() > most:
                return above
            above = level
        return alpha

    def _solver(self, width: float, tol: float) -> SmoothSolver:
        loss = _Rounded(self.program.loss, width, self.program.level)
        return SmoothSolver(replace(self.problem, loss=loss, tol=tol), 1)
