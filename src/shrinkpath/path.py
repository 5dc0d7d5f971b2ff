"""Fit a loss and a penalty along a path of alphas."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy import ndarray

from .inputs import as_levels
from .losses import Loss
from .problem import Problem, pose
from .results import Path
from .solvers import Solution, Solver, make_solver, solve_budgets

MOST_ALPHAS = 100_000


def fit_path(
    X: Any,
    y: Any,
    loss: str | Loss = "squared",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    budgets: Any = None,
    power: float | None = None,
    weights: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    tol: float = 1e-6,
) -> Path:
    """Minimise the mean loss plus alpha Σ f (l1_ratio |b| + (1 - l1_ratio) b² / 2) at each alpha.

    Parameters
    ----------
    X : array, sparse matrix, numeric data frame or Dask array of shape (n, p)
    y : array of shape (n,)
        Numbers, or labels of any type for a classifier.
    loss : str or Loss
        "squared", "absolute", "huber", "logistic", "hinge", "softmax", "poisson", `Quantile(q)`,
        `Huber(delta)` or your own `Loss`.
    l1_ratio : float
        1 for the lasso, 0 for ridge, and between them for the elastic net.
    alphas : int or array
        A count, for a log grid from the null model down; or values, answered in the order given.
        0 is the unpenalised fit, of minimum norm where it is not unique.
    budgets : array, optional
        Limits on the penalty's value, in place of `alphas`.
    power : float, optional
        Use the penalty alpha Σ f |b|^power, for 0 < power <= 2, in place of `l1_ratio`.
    weights, offset : arrays of shape (n,), optional
        Integer weights equal repeated rows. The offset is added to each row's score.
    penalty_factor : array of shape (p,), optional
        The factors f, used as given: 0 leaves a column free, and infinity leaves it out.
    bounds : (lower, upper), optional
        Limits on the coefficients in their own units: numbers, or one for each column.
    standardize : bool
        Penalise the coefficients of columns scaled to unit variance. Results are in the columns'
        own units either way.
    intercept : bool
        Fit an intercept, which is never penalised.
    tol : float
        The objective ends within tol × (the null model's loss - a perfect fit's) of its minimum.
        Dense squared loss and piecewise-linear losses are solved exactly, whatever `tol` is.

    Raises
    ------
    ConvergenceError
        If a fit can't reach that accuracy, or no optimum exists.

    Examples
    --------
    >>> path = fit_path([[0], [1]], [0, 1], alphas=[1, 0.1, 0])
    >>> path.coef.ravel().round(6)
    array([0. , 0.8, 1. ])
    >>> path[1].predict([[2]]).round(6)
    array([1.7])
    """
    problem = pose(
        X,
        y,
        loss=loss,
        l1_ratio=l1_ratio,
        power=power,
        weights=weights,
        offset=offset,
        penalty_factor=penalty_factor,
        bounds=bounds,
        standardize=standardize,
        intercept=intercept,
        tol=tol,
    )
    return as_path(*solve_path(problem, alphas, budgets))


def solve_path(problem: Problem, alphas: Any, budgets: Any = None) -> tuple[Problem, Solution]:
    """Solve at a user's `alphas` or `budgets`. The problem returns with its loss fully settled."""
    wanted = as_alphas(alphas)
    if budgets is not None:
        limits = as_budgets(budgets, wanted, problem)
        # A loose fit spends visibly more or less than the optimum, which would misplace alpha.
        solver = make_solver(replace(problem, tol=min(problem.tol, 1e-10)), 10 * len(limits))
        return solver.problem, solve_budgets(solver, limits)
    solver = make_solver(problem, wanted if isinstance(wanted, int) else len(wanted))
    grid = alpha_grid(solver, wanted) if isinstance(wanted, int) else wanted
    return solver.problem, solver.solve(grid)


def as_alphas(alphas: Any) -> int | ndarray:
    """Check a count of alphas, or their values."""
    if not isinstance(alphas, Integral):
        return as_levels(alphas, "alphas")
    if isinstance(alphas, bool) or not 1 <= int(alphas) <= MOST_ALPHAS:
        raise ValueError(
            f"alphas as a count must be from 1 to {MOST_ALPHAS:,}, got {alphas}. "
            f"For the fit at that one value, use alphas=[{alphas}]."
        )
    return int(alphas)


def as_budgets(budgets: Any, alphas: int | ndarray, problem: Problem) -> ndarray:
    """Check the budgets, and that nothing else asked for conflicts with them."""
    if not isinstance(alphas, int):
        raise ValueError("budgets replace alphas, but both were given. Give only one of them.")
    if (power := problem.penalty.power) is not None and power < 1:
        raise ValueError(
            f"budgets need a convex penalty, but power={power:g} is below 1. "
            "Give alphas instead, or a power of 1 or more."
        )
    return as_levels(budgets, "budgets")


def alpha_grid(solver: Solver, count: int) -> ndarray:
    """`count` alphas on a log scale, from the null model to a nearly unpenalised one."""
    first, last = solver.alpha_range()
    return first * (last / first) ** (np.arange(count) / max(count - 1, 1))


def as_path(problem: Problem, solution: Solution) -> Path:
    """A solution as users see it: over all columns, and in their units."""
    design, penalty = problem.design, problem.penalty
    compact, intercept = solution.in_original_units()
    if np.count_nonzero(penalty.upper != np.inf) or np.count_nonzero(penalty.lower != -np.inf):
        # Scaling back may have rounded a coefficient past its bound.
        compact = np.clip(compact, penalty.lower[solution.columns], penalty.upper[solution.columns])
    coef = compact
    if len(solution.columns) < design.p:
        coef = np.zeros((*compact.shape[:2], design.p))
        coef[:, :, solution.columns] = compact
    if problem.loss.outputs == 1:
        coef, intercept = coef[:, 0], intercept[:, 0]
    elif design.intercept:
        intercept = intercept - intercept.mean(axis=1, keepdims=True)
    return Path(
        coef,
        intercept,
        penalty.l1_ratio,
        penalty.power,
        problem.loss,
        problem.names,
        design.offset is not None,
        solution.alphas,
        solution.optimality,
        design.scaling.deviation,
        design.passes,
    )
