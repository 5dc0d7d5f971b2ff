"""The normal distribution that a posterior tends to as rows are added (Bernstein–von Mises)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import linalg, special

from ..errors import NoOptimumError
from ..losses import Loss, PiecewiseLinear, Squared
from ..path import as_path
from ..problem import Problem, pose
from ..results import Linear
from ..solvers import make_solver
from ..solvers.objective import Objective
from ..solvers.working import WorkingSet
from .checks import as_dispersion, require_counts, require_factorable
from .density.coordinates import Coordinates
from .density.systems import flat_root
from .draws import Posterior
from .intervals import require_level
from .summary import Summary, term_names

_LEVELS = np.array([0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995])


@dataclass(frozen=True, eq=False, repr=False)
class NormalApproximation(Linear):
    """The maximum-likelihood estimate with the inverse Fisher information.

    Attributes
    ----------
    coef : ndarray of shape (p,), or (K, p) for softmax
    intercept : float, or ndarray of shape (K,) for softmax
    covariance : ndarray
        Of the flattened `coef`, followed by the intercepts.
    dispersion : float
    """

    covariance: ndarray
    dispersion: float

    @property
    def se(self) -> ndarray:
        """The coefficients' standard errors."""
        return np.sqrt(self.covariance.diagonal()[: self.coef.size]).reshape(self.coef.shape)

    def interval(self, level: float = 0.95) -> ndarray:
        """Wald intervals: (p, 2), or (K, p, 2) for softmax."""
        require_level(level)
        sides = special.ndtri((1 + level) / 2) * np.array([-1, 1])
        return self.coef[..., None] + self.se[..., None] * sides

    def distance(self, post: Posterior) -> ndarray:
        """The total-variation distance from each coefficient's marginal posterior, from 0 to 1.

        It is taken over bins cut at the quantiles of both, so 4,000 draws leave noise of 0.02.
        """
        if not isinstance(post, Posterior) or post.coef.shape[2:] != self.coef.shape:
            raise ValueError(f"post is {post!r}. Give posterior's result for the same X and loss.")
        distances, draws = np.zeros(self.coef.size), post.coef.reshape(-1, self.coef.size)
        for j in np.flatnonzero(self.se):
            standard = np.sort((draws[:, j] - self.coef.flat[j]) / self.se.flat[j])
            edges = np.sort(np.append(special.ndtri(_LEVELS), np.quantile(standard, _LEVELS)))
            gaps = np.searchsorted(standard, edges) / len(standard) - special.ndtr(edges)
            distances[j] = np.abs(np.diff(gaps, prepend=0, append=0)).sum() / 2
        return distances.reshape(self.coef.shape)

    def summary(self, level: float = 0.95) -> Summary:
        """A table of each coefficient's estimate, standard error and Wald interval."""
        lower, upper = self.interval(level).reshape(-1, 2).T
        term, estimate, se = np.array(term_names(self)), self.coef.ravel(), self.se.ravel()
        event = self.loss.event
        return Summary(event, term=term, estimate=estimate, se=se, lower=lower, upper=upper)

    def __repr__(self) -> str:
        return f"NormalApproximation({self.loss.description}, {self.coef.shape[-1]} columns)"


def normal_approximation(
    X: Any,
    y: Any,
    loss: str | Loss = "squared",
    dispersion: float | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
) -> NormalApproximation:
    """Approximate the posterior by the unpenalised estimate and the inverse Fisher information.

    Parameters
    ----------
    X, y, loss, dispersion, weights, offset, intercept
        As for `posterior`. An unknown dispersion is estimated from the residuals.

    Raises
    ------
    NoOptimumError
        If there is no single estimate: with p >= n, collinear columns or separable classes.

    Examples
    --------
    >>> normal = normal_approximation([[0], [1], [2], [3]], [0, 2, 1, 3])
    >>> normal.coef.round(3), normal.se.round(3)
    (array([0.8]), array([0.424]))
    """
    problem = pose(X, y, loss=loss, weights=weights, offset=offset, intercept=intercept, tol=1e-12)
    design, outputs = problem.design, problem.loss.outputs
    dispersion = as_dispersion(problem.loss, dispersion)
    require_counts(design)
    require_factorable(design.p * outputs)
    coords = Coordinates(problem, shrinks=False)
    dof = design.total_weight - coords.size
    if coords.width > design.n or (dispersion is None and dof < 1 - 1e-9):
        raise NoOptimumError(
            f"X has {design.n} rows, too few to estimate {coords.width} coefficients without a "
            "prior. Use posterior."
        )
    fit = as_path(problem, make_solver(problem, 1).solve(np.zeros(1)))[0]
    coef = np.atleast_2d(fit.coef)
    if outputs > 1:
        coef = coef - coef.mean(axis=0)
    mean_loss, _, hessian = taylor_terms(problem, coords, coef, np.atleast_1d(fit.intercept))
    per_loss = 2 if isinstance(problem.loss, Squared) else 1
    dispersion = dispersion or per_loss * mean_loss * design.total_weight / dof
    variance = dispersion
    if isinstance(problem.loss, PiecewiseLinear):  # a row's information is its slope's variance
        _, left, right = problem.loss.pieces(np.zeros(1))
        variance = dispersion**2 / -(left[0] * right[0])

    if outputs > 1:
        hessian = coords.embedding.T @ hessian @ coords.embedding
    root = flat_root(hessian * design.total_weight)
    spread = coords.in_original_units(linalg.lapack.dtrtri(root)[0].T)
    rows = np.hstack([part.reshape(coords.size, -1) for part in spread])
    return NormalApproximation(
        coef.reshape(fit.coef.shape),
        fit.intercept,
        0.0,
        None,
        fit.loss,
        fit.names,
        fit.needs_offset,
        variance * rows.T @ rows,
        float(dispersion),
    )


def taylor_terms(
    problem: Problem, coords: Coordinates, coef: ndarray, intercept: ndarray
) -> tuple[float, ndarray, ndarray]:
    """The mean loss at an estimate, with its gradient and Hessian in the table."""
    design, loss, outputs, columns = problem.design, problem.loss, coords.outputs, coords.columns
    center, scale, _, spread = design.scaling.take(columns)
    point = np.append(coef[:, columns] * scale, intercept + coef[:, columns] @ center)
    coordinates = (np.arange(outputs)[:, None] * design.p + columns).ravel()
    objective = Objective(design, loss, WorkingSet(coordinates, design.p, outputs), False)
    mean_loss = float(objective.value(point[None])[0])
    if isinstance(loss, PiecewiseLinear):
        objective.loss = Squared()
    places = np.arange(len(point))
    order = np.column_stack([places[:-outputs].reshape(outputs, -1), places[-outputs:]])
    order = order[:, : coords.width].ravel()
    size = np.tile(np.append(spread, 1.0)[: coords.width], outputs)
    hessian = objective.hessian(point, 0.0, False)[np.ix_(order, order)]
    gradient = -objective.gradient(point[None])[0][0, order]
    return mean_loss, gradient / size, hessian / np.outer(size, size)
