"""The Bayesian bootstrap: the path again under Dirichlet row weights (Rubin, 1981)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..design.sharded import is_sharded, refuse
from ..path import as_path, solve_path
from ..problem import Problem, pose
from ..progress import Progress
from ..results import Path
from ..threads import cached_property, interruptible
from ..validation.splitting.plans import as_generator
from .checks import as_count, require_counts, require_room
from .intervals import interval
from .summary import term_names


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """Draws of a whole path. Under softmax, a class axis comes before p.

    Attributes
    ----------
    path : Path
        The fits under the weights as given.
    intercept : ndarray of shape (draws, m)
    selection : ndarray of shape (m, p)
        The share of the draws in which each coefficient is not 0.
    """

    path: Path
    intercept: ndarray
    selection: ndarray
    _draws: list[tuple[ndarray, ndarray]]  # the columns that each uses, and their coefficients

    def __post_init__(self) -> None:
        self.intercept.flags.writeable = self.selection.flags.writeable = False

    @property
    def alphas(self) -> ndarray:
        return self.path.alphas

    @cached_property
    def coef(self) -> ndarray:
        """Every draw at every alpha: (draws, m, p). For wide X, `at` takes far less memory."""
        require_room(len(self._draws) * self.path.coef.size, "Use at(i) for one alpha at a time.")
        coef = self.at(slice(None))
        coef.flags.writeable = False
        return coef

    def at(self, index: int | slice) -> ndarray:
        """The coefficients' draws at one position in `alphas`: (draws, p)."""
        coef = np.zeros((len(self._draws), *self.path.coef[index].shape))
        for draw, (columns, values) in zip(coef, self._draws, strict=True):
            draw[..., columns] = values[index]
        return coef

    def interval(self, level: float = 0.95, kind: str = "equal-tailed") -> ndarray:
        """The spread of each coefficient at each alpha: (m, p, 2).

        The draws centre on the shrunken fit, so these under-cover a coefficient that is shrunken.
        """
        return np.array([interval(self.at(i), level, kind) for i in range(len(self.path))])

    def plot(self, ax: Any = None) -> Any:
        """Draw how often each column is selected along the path. Returns the matplotlib axes."""
        from ..report.posterior_figures import plot_selection

        return plot_selection(term_names(self.path), self.alphas, self.selection, ax)

    def __repr__(self) -> str:
        return f"Bootstrap({len(self._draws)} draws of {self.path!r})"


def bayesian_bootstrap(
    X: Any,
    y: Any,
    draws: int = 1000,
    seed: Any = 0,
    *,
    alphas: Any = 100,
    budgets: Any = None,
    **path_options: Any,
) -> Bootstrap:
    """Refit a path under Dirichlet row weights. It needs no likelihood, so it takes any loss.

    Parameters
    ----------
    X, y, alphas, budgets, **path_options
        As for `fit_path`, except that weights are counts. Every draw has the same alphas or
        budgets, and is standardised under its own weights.
    draws : int
    seed : int
        One seed gives one result, on any number of threads.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 2))
    >>> y = 3 * X[:, 0] + rng.standard_normal(200)
    >>> boot = bayesian_bootstrap(X, y, draws=100, alphas=[1.0])
    >>> boot.selection
    array([[1., 0.]])
    """
    count, rng = as_count(draws, "draws"), as_generator(seed)
    if is_sharded(X):
        refuse("The Bayesian bootstrap", "Use posterior")
    problem = pose(X, y, **path_options)
    require_counts(problem.design)
    return interruptible(lambda: _resample(problem, alphas, budgets, count, rng))


def _resample(problem: Problem, alphas: Any, budgets: Any, count: int, rng: Generator) -> Bootstrap:
    problem, whole = solve_path(problem, alphas, budgets)
    require_room(count * whole.coef.size, "Use fewer draws or alphas.")
    design, levels = problem.design, alphas if budgets is not None else whole.alphas
    counts = design.weights * design.total_weight
    with Progress("Resampling", count) as progress:

        def refit(stream: Generator) -> tuple[ndarray, ndarray, ndarray]:
            multipliers = np.zeros(design.X.shape[0])
            multipliers[design.rows] = stream.standard_gamma(counts) / counts
            fitted, solution = solve_path(problem.reweighted(multipliers), levels, budgets)
            path = as_path(fitted, solution)
            progress.advance(1)
            return solution.columns, path.coef[..., solution.columns], path.intercept

        found = design.map(refit, rng.spawn(count))
    path = as_path(problem, whole)
    selected = np.zeros(path.coef.shape)
    for columns, coef, _ in found:
        selected[..., columns] += coef != 0
    intercept = np.array([draw[2] for draw in found])
    return Bootstrap(path, intercept, selected / count, [draw[:2] for draw in found])
