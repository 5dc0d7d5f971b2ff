"""Degrees of freedom, AIC and BIC along a path.

For the lasso, df is the rank of the active columns (Zou, Hastie and Tibshirani, 2007).
"""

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
from .leave_one_out.hat_matrix import HatMatrix, active_set
from .metrics import Metric

_FEW = 100  # coefficients; beyond these, a lasso's are counted and not checked for repeats
_MOST_COEFFICIENTS = 2_000_000  # held at once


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
    step = 1 + _MOST_COEFFICIENTS // len(problem.terms.l1)
    with serial_blas():
        batches = (fits.take(slice(k, k + step)) for k in range(0, len(fits.alphas), step))
        df = np.hstack([_degrees_of_freedom(problem, batch) for batch in batches])
    misfit = 2 * n * _mean_log_loss(problem, fits)
    aic, bic = misfit + 2 * df, misfit + np.log(n) * df
    # Where a fit can pass through every row, both criteria fall without end as it nears them.
    rows = problem.design.n
    fair = (df <= max(rows / 2, df.min())) | (problem.design.p + 1 < rows)
    path = as_path(problem, fits)
    best = [path[int(np.where(fair, values, np.inf).argmin())] for values in (aic, bic)]
    return Criteria(path.alphas, df, aic, bic, path, *best)


def _degrees_of_freedom(problem: Problem, fits: Solution) -> ndarray:
    design, loss, hat = problem.design, problem.loss, HatMatrix(problem)
    active, _, ridge = active_set(problem, fits)
    counts = np.minimum(active.sum(axis=1) + design.intercept, design.n).astype(float)
    if isinstance(loss, PiecewiseLinear):  # the rows that each fit passes through
        kink = loss.pieces(design.y)[0]
        rounding = 1e-8 * np.ptp(kink) + 1e-14 * np.abs(kink).max()
        scores = (fits.take([k]).scores(design)[0] for k in range(len(counts)))
        return np.minimum([np.sum(np.abs(row - kink) <= rounding) for row in scores], counts)

    # With no ridge they are the rank of the active columns. That is their count if
    # they are all active in a larger fit that has no redundant column.
    no_ridge = ~np.any(ridge, axis=1) & (loss.outputs == 1)
    known = no_ridge & (fits.alphas > 0) & (counts > _FEW)
    for k in np.argsort(-counts):
        if not known[k]:
            checkpoint()
            df = hat.trace(fits.take([k]))
            if no_ridge[k] and df > active[k].sum() + design.intercept - 1e-3:
                known |= no_ridge & (active <= active[k]).all(axis=1)
            counts[k] = df
    return counts


def _mean_log_loss(problem: Problem, fits: Solution) -> ndarray:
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
