"""Solvers: one for squared loss, one for other smooth losses, one for piecewise-linear losses."""

from ..losses import Huber, Squared
from ..problem import Problem
from .advice import advising
from .base import NullModel, Solver
from .budgets import solve_budgets
from .huber import HuberSolver
from .piecewise import PiecewiseSolver, has_kinks
from .power import PowerSolver, inner_problem
from .smooth import SmoothSolver
from .solution import Solution
from .squared import SquaredSolver
from .verification import verified
from .width import with_default_width

__all__ = ["NullModel", "Solution", "Solver", "make_solver", "solve_budgets", "verified"]


def make_solver(problem: Problem, count: int) -> Solver:
    """The solver for a problem, laid out for fitting about `count` alphas."""
    loss, penalty = problem.loss, problem.penalty
    if isinstance(loss, Huber) and loss.delta is None:
        with advising(problem, heeds_tol=False):
            problem = with_default_width(problem, make_solver)
    if penalty.power is not None:
        return PowerSolver(problem, make_solver(inner_problem(problem), count))
    if isinstance(loss, Squared):
        return SquaredSolver(problem, count)
    if has_kinks(problem):
        return PiecewiseSolver(problem)
    if isinstance(loss, Huber) and problem.design.in_memory:
        return HuberSolver(problem, count)
    return SmoothSolver(problem, count)
