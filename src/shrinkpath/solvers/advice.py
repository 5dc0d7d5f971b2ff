"""What to try when a fit fails. A method knows only its own trouble, not the user's options."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ConvergenceError, NoOptimumError
from ..problem import Problem

_UNEVEN = 1e6  # a ratio of weights that costs as many digits as nearly collinear columns do


@contextmanager
def advising(problem: Problem, heeds_tol: bool, budgets: bool = False) -> Iterator[None]:
    """Give a failure the remedies that suit this problem, in place of any inner problem's."""
    try:
        yield
    except NoOptimumError:
        raise
    except ConvergenceError as error:
        design, penalty = problem.design, problem.penalty
        uneven = design.in_memory and design.weights.max() > _UNEVEN * design.weights.min()
        remedies = {
            "smaller budgets" if budgets else "larger alphas": problem.terms.penalised.any(),
            "an l1_ratio below 1": penalty.power is None and penalty.l1_ratio == 1,
            "power=1": penalty.power is not None,
            "a penalty_factor above 0 for every column": not penalty.factor.all(),
            "standardize=True": not design.standardize,
            "a larger tol": heeds_tol,
            "less uneven weights": uneven,
        }
        suitable = [remedy for remedy, suits in remedies.items() if suits]
        error.advice = f"Try {', or '.join([*suitable, 'dropping nearly collinear columns'])}."
        if not type(problem.loss).__module__.startswith("shrinkpath."):
            error.advice += " Check that your loss is convex, and that its derivatives are right."
        raise
