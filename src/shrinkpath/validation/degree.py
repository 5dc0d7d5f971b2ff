"""Choose a polynomial's degree by held-out error, as alpha is chosen."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from ..design.sharded import is_sharded, refuse
from ..inputs import require_aligned
from ..polynomial import Polynomial
from ..problem import Problem, pose
from .arguments import pose_validation
from .cross import CrossValidation, summarise
from .tuning import tune

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class DegreeValidation:
    """Held-out error for each degree, at its best alpha, and the model that it chooses.

    Attributes
    ----------
    degrees, mean, se, training : ndarrays with one entry per degree
    degree : int
    basis : Polynomial
        The expansion to that degree.
    cv : CrossValidation
        Of that expansion. `cv.best` is the chosen fit.
    """

    degrees: ndarray
    mean: ndarray
    se: ndarray
    training: ndarray
    degree: int
    basis: Polynomial
    cv: CrossValidation

    def predict(self, X: Any, offset: Any = None) -> ndarray:
        """The chosen fit's predictions, for rows that have not been expanded."""
        require_aligned(X=X, offset=offset)
        return self.cv.best.predict(self.basis.expand(X), offset)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw validation and training error against degree, and return the axes."""
        from ..report.path_figures import plot_degrees

        errors = np.array([self.mean, self.se, self.training])
        return plot_degrees(self.degrees, errors, self.degree, self.cv.metric, ax)

    def __repr__(self) -> str:
        return f"DegreeValidation(degree {self.degree}, {self.cv})"


def cv_degree(
    X: Any,
    y: Any,
    degrees: Any = range(1, 11),
    columns: Any = None,
    interactions: bool = False,
    cv: Any = 10,
    groups: Any = None,
    metric: Any = None,
    seed: Any = 0,
    **path_options: Any,
) -> DegreeValidation:
    """Cross-validate a polynomial's degree and its alpha together, on the same folds.

    `columns` and `interactions` are as for `Polynomial.learn`, and the rest as for `cv_path`. Each
    fold learns its basis from its own training rows. For least squares, give `alphas=[0]`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 100, 1))
    >>> cv_degree(x, x**3 + noise / 10, degrees=[1, 2, 3]).degree
    3
    """
    degrees = as_degrees(degrees)
    if path_options.get("bounds") is not None:
        raise ValueError("bounds limit slopes, which a polynomial doesn't have. Leave them out.")
    if is_sharded(X):
        refuse("cv_degree", "Expand X yourself and use cv_path")
    given, search, folds, _ = pose_validation(X, y, groups, metric, seed, path_options, cv=cv)
    matrix = given.design.X
    first = Polynomial.learn(X, degrees[0], columns, interactions)
    factor = given.penalty.factor
    options = {k: v for k, v in path_options.items() if k not in ("alphas", "budgets", "l1_ratio")}

    def basis_on(degree: int, multipliers: ndarray) -> Polynomial:
        rows = matrix[np.flatnonzero(multipliers)]
        basis = Polynomial.learn(rows, degree, first.columns, interactions)
        return replace(basis, names=first.names)

    def expanded(degree: int, multipliers: ndarray) -> Problem:
        basis = basis_on(degree, multipliers)
        # A product of columns has the largest of their penalty factors.
        shared = np.where(basis.exponents > 0, factor[basis.columns], 0).max(axis=1)
        factors: dict[str, Any] = {"penalty_factor": np.append(factor[basis.others], shared)}
        return pose(basis.expand(matrix), y, **(options | factors))

    table, chosen, least = [], None, np.inf
    for degree in degrees:
        relearn = partial(expanded, degree)
        tuning = tune(relearn(folds.used), folds, search, relearn=relearn)
        curve, best = tuning.curve, tuning.best
        table.append([curve.mean[best], curve.se[best], curve.training()[best]])
        error = curve.metric.sign * curve.mean[best]
        if chosen is None or error < least - 1e-9 * abs(least):  # ties go to the lower degree
            chosen, least = (degree, tuning), error
    assert chosen is not None
    degree, tuning = chosen
    mean, se, training = np.transpose(table)
    basis = basis_on(degree, folds.used)
    return DegreeValidation(
        np.array(degrees), mean, se, training, degree, basis, summarise(tuning, search)
    )


def as_degrees(degrees: Any) -> list[int]:
    """One or more degrees, rising."""
    values = np.unique(degrees)
    if not values.size or values.dtype.kind not in "iu" or values[0] < 1:
        raise ValueError(
            f"degrees is {degrees!r}. Give whole numbers from 1, such as range(1, 11)."
        )
    return values.tolist()
