"""Solvers: one for squared loss, one for other smooth losses, one for piecewise-linear losses."""

from ..losses import Squared
from ..problem import Problem
from .base import NullModel, Solver
from .smooth import SmoothSolver
from .solution import Solution
from .squared import SquaredSolver

__all__ = ["NullModel", "Solution", "Solver", "make_solver"]


def make_solver(problem: Problem, count: int) -> Solver:
    """The solver for a problem, laid out for fitting about `count` alphas."""
    if isinstance(problem.loss, Squared):
        return SquaredSolver(problem, count)
    return SmoothSolver(problem, count)
