"""Cross-validate a path."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from ..path import as_path
from ..results import Fit, Path
from .arguments import pose_validation
from .tuning import Search, Tuning, tune

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EDGES = {
    "null": "the all-zero model wins, so a larger alpha cannot help",
    "smallest": "the minimum is at the edge of the grid, so try smaller alphas",
    "largest": "the minimum is at the edge of the grid, so try larger alphas",
}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Held-out error along a path, and the fits that it chooses.

    The curve's lowest value flatters the fit, as it was chosen for being low. Quote `assess`.

    Attributes
    ----------
    alphas, mean, se, training : ndarrays of shape (m,), or (l1_ratios, m) for a list of those
        The held-out metric with its standard error, and the metric on the rows that were fitted.
    metric : str
    l1_ratios : tuple of float
    path : Path
        The fits on all rows, at the best l1_ratio.
    best, one_se : Fit
        The fit of least error, and the most penalised one within a standard error of it.
    out_of_fold : ndarray of shape (n,), or (n, K) for softmax
        Each row's prediction at `best`'s penalty, from a fit that didn't see it; NaN if none did.
        It is empty for a Dask or device array.
    edge : None, "smallest", "largest" or "null"
        Whether the minimum is at an end of the grid, or at the model with no penalised column.
    maximised : bool
        Whether more of the metric is better.
    """

    alphas: ndarray
    mean: ndarray
    se: ndarray
    training: ndarray
    metric: str
    l1_ratios: tuple[float, ...]
    path: Path
    best: Fit
    one_se: Fit
    out_of_fold: ndarray
    edge: str | None
    maximised: bool

    def __post_init__(self) -> None:
        for values in (self.alphas, self.mean, self.se, self.training, self.out_of_fold):
            values.flags.writeable = False

    @property
    def passes(self) -> int | None:
        """For a Dask or device array, how many times it was read."""
        return self.path.passes

    @property
    def index(self) -> tuple[int, ...]:
        """Where `best` lies on the curves: `mean[index]` is its held-out metric."""
        place = int((self.path.alphas == self.best.alpha).argmax())
        return (
            (place,) if self.mean.ndim == 1 else (self.l1_ratios.index(self.best.l1_ratio), place)
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw validation and training error against alpha, and return the axes."""
        from ..report.path_figures import plot_validation

        curves = np.array([self.alphas, self.mean, self.se, self.training])
        curves = curves.reshape(4, len(self.l1_ratios), -1)
        chosen = self.best.l1_ratio, self.best.alpha, self.one_se.alpha
        return plot_validation(curves, self.l1_ratios, *chosen, self.metric, ax)

    def __repr__(self) -> str:
        error = f"{self.metric} {self.mean[self.index]:.4g} ± {self.se[self.index]:.2g}"
        error += " (higher is better)" if self.maximised else ""
        remark = f"; {_EDGES[self.edge]}" if self.edge else ""
        return f"CrossValidation({error} at {self.best}{remark})"


def cv_path(
    X: Any,
    y: Any,
    cv: Any = 10,
    groups: Any = None,
    metric: Any = None,
    seed: Any = 0,
    **path_options: Any,
) -> CrossValidation:
    """Fit a path, and choose its alpha by the error on held-out rows.

    Parameters
    ----------
    X, y
        As for `fit_path`.
    cv : int, float, str, Split, TimeOrdered, scikit-learn splitter, or list of (train, test)
        A count of shuffled folds, stratified for classes; a fraction to hold out once; "loo";
        "approximate-loo"; or the splits themselves. Each fold is standardised from its own
        training rows.
    groups : array of shape (n,), optional
        Rows with the same label stay on the same side of every split.
    metric : str or function, optional
        "mse", "mae", "log-loss", "zero-one", "auc" or "deviance"; by default the loss's own. A
        function takes (y, predicted) and returns one number, or one for each row. It is maximised
        if it scores a perfect prediction higher than a poor one, and otherwise minimised.
    seed : int
        Decides the shuffle.
    **path_options
        Those of `fit_path`. `l1_ratio` may be a list. A grid given as a count is extended for as
        long as the error is still falling at its end.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 6))
    >>> cv = cv_path(X[:, :5], 3 * X[:, 0] + X[:, 5])
    >>> np.flatnonzero(cv.one_se.coef)
    array([0])
    """
    problem, search, folds, _ = pose_validation(X, y, groups, metric, seed, path_options, cv=cv)
    return summarise(tune(problem, folds, search), search)


def summarise(tuning: Tuning, search: Search) -> CrossValidation:
    """A tuning as users see it."""
    chosen = tuning.curve
    table = np.array([[c.alphas, c.mean, c.se, c.training()] for c in tuning.curves])
    alphas, mean, se, training = table.swapaxes(0, 1) if search.listed else table[0]
    out_of_fold = chosen.held_out(tuning.best) if chosen.design.in_memory else np.empty(0)
    path = as_path(chosen.solver.problem, chosen.solution())
    best = path[tuning.best]
    return CrossValidation(
        alphas,
        mean,
        se,
        training,
        chosen.metric.name,
        tuple(map(float, search.ratios)),
        path,
        best,
        path[tuning.one_se],
        out_of_fold,
        _edge(best, path, chosen.solver.problem.penalty.factor > 0, search),
        chosen.metric.sign < 0,
    )


def _edge(best: Fit, path: Path, penalised: ndarray, search: Search) -> str | None:
    if not penalised.any():
        return None
    first = best.alpha == path.alphas.max()
    # The library's own grid starts at the null model, or for ridge as good as at it.
    own_grid = isinstance(search.levels, int)
    if (first and own_grid) or not best.coef[..., penalised].any():
        return "null"
    if np.ptp(path.alphas) == 0:
        return None
    return "largest" if first else "smallest" if 0 < best.alpha == path.alphas.min() else None
