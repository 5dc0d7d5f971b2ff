"""Huber's loss where the data leave it in doubt whether its bend is as good as a kink."""

from numpy import ndarray

from ..errors import ConvergenceError
from ..penalty import Terms
from .piecewise import PiecewiseSolver
from .smooth import SmoothSolver
from .solution import Solution


class HuberSolver(SmoothSolver):
    """Newton's method, unless it crawls.

    Heavy weights or rare columns can draw a fit out to gross outliers. On that scale the bend is a
    kink, though it was wide at the null model, where `has_kinks` looks.
    """

    _kinked: PiecewiseSolver | None = None

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        if self._kinked is None:
            try:
                return super()._solve_falling(alphas, terms, start)
            except ConvergenceError:
                self._kinked = PiecewiseSolver(self.problem)
        return self._kinked.solve(alphas, start, terms)
