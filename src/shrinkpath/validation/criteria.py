"""Degrees of freedom, AIC and BIC along a path."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import special

from ..losses import Absolute, Huber, PiecewiseLinear, Poisson, Quantile, Squared
from ..path import as_path, solve_path
from ..problem import Problem, pose
from ..results import Fit, Path
from ..solvers import Solution
from ..threads import checkpoint, serial_blas
from .curvature import Curvature, moving_coordinates
from .metrics import Metric

_FEW = 100  # coefficients; beyond these, a lasso's are counted and not checked for repeats


@dataclass(frozen=True, eq=False, repr=False)
class Criteria:
    """A path's complexity and its information criteria.

    Attributes
    ----------
    alphas, df, aic, bic : ndarrays of shape (m,)
        `df` are the effective degrees of freedom, the intercept's included.
    path : Path
    best_aic, best_bic : Fit
    """

    alphas: ndarray
    df: ndarray
    aic: ndarray
    bic: ndarray
    path: Path
    best_aic: Fit
    best_bic: Fit

    def __post_init__(self) -> None:
        for values in (self.df, self.aic, self.bic):
            values.flags.writeable = False

    def __repr__(self) -> str:
        return f"Criteria(AIC chooses {self.best_aic}; BIC chooses {self.best_bic})"


def criteria(
    X: Any, y: Any, alphas: Any = 100, budgets: Any = None, **path_options: Any
) -> Criteria:
    """Fit a path, and score each fit by -2 log-likelihood plus 2 df (AIC) or df log n (BIC).

    The arguments are those of `fit_path`. Weights are counts here, and n is their total.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 6))
    >>> criteria(X[:, :5], 3 * X[:, 0] + X[:, 5], alphas=[10, 1, 0]).df.round(6)
    array([1., 2., 6.])
    """
    problem = pose(X, y, **path_options)
    n = problem.design.total_weight
    if n < 2:
        raise ValueError(f"weights count as rows here, but sum to {n:g}. Scale them to sum to n.")
    problem, fits = solve_path(problem, alphas, budgets)
    with serial_blas():
        df = _degrees_of_freedom(problem, fits)
    misfit = 2 * n * _mean_surprise(problem, fits)
    aic, bic = misfit + 2 * df, misfit + np.log(n) * df
    # Where a fit can pass through every row, both criteria fall without end as it nears them.
    rows = problem.design.n
    fair = (df <= max(rows / 2, df.min())) | (problem.design.p + 1 < rows)
    path = as_path(problem, fits)
    best = [path[int(np.where(fair, values, np.inf).argmin())] for values in (aic, bic)]
    return Criteria(path.alphas, df, aic, bic, path, *best)


def _degrees_of_freedom(problem: Problem, fits: Solution) -> ndarray:
    design, loss, curvature = problem.design, problem.loss, Curvature(problem)
    df = np.empty(len(fits.alphas))
    for k, alpha in enumerate(fits.alphas):
        checkpoint()
        fit = fits.take([k])
        moving, _, bend = moving_coordinates(problem, fit)
        count = min(len(moving) + design.intercept, design.n)
        if isinstance(loss, PiecewiseLinear):  # the rows that the fit passes through
            scores, kink = fit.scores(design)[0], loss.pieces(design.y)[0]
            rounding = 1e-8 * np.ptp(kink) + 1e-14 * np.abs(kink).max()
            df[k] = min(int(np.sum(np.abs(scores - kink) <= rounding)), count)
        elif alpha > 0 and loss.outputs == 1 and not bend.any() and count > _FEW:
            df[k] = count
        else:
            df[k] = curvature.degrees_of_freedom(fit)
    return df


def _mean_surprise(problem: Problem, fits: Solution) -> ndarray:
    """The mean negative log-likelihood, with the noise's scale at its likeliest."""
    design, loss = problem.design, problem.loss
    own = Metric(loss.name, loss, lambda y, scores, _: loss.value(y, scores))
    mean = own.measure(design, fits).mean
    with np.errstate(divide="ignore"):
        if isinstance(loss, Squared | Huber):
            return (1 + np.log(4 * np.pi * mean)) / 2
        if isinstance(loss, Absolute | Quantile):
            return 1 + np.log(mean / (loss.q * (1 - loss.q) if isinstance(loss, Quantile) else 0.5))
    if isinstance(loss, Poisson):
        return mean + design.weights @ special.gammaln(design.y + 1)
    return mean
