"""Fitted models: plain immutable values that hold no training data."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from .inputs import Names, as_matrix, as_offset, require_finite
from .losses import Classifier, Loss
from .threads import parallel_map, task_slices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _multiply(coef: ndarray, X: Any) -> ndarray:
    """coef X' in float64. A float32 X is widened a few rows at a time, never as a whole."""
    if not isinstance(X, ndarray) or X.dtype == np.float64 or X.size < 100_000:
        with np.errstate(invalid="ignore"):
            return coef @ X.T
    scores, rows = np.empty((len(coef), len(X))), 1 + 50_000 // X.shape[1] + len(coef)

    def fill(part: slice) -> None:
        for first in range(part.start, part.stop, rows):
            run = slice(first, min(first + rows, part.stop))
            with np.errstate(invalid="ignore"):
                scores[:, run] = coef @ X[run].astype(float).T

    parallel_map(fill, task_slices(len(X), X.size))
    return scores


@dataclass(frozen=True, eq=False, repr=False)
class Linear:
    """What one fit and a path of fits share. `coef` is in the columns' own units."""

    coef: ndarray
    intercept: Any
    l1_ratio: float
    power: float | None
    loss: Loss
    names: Names
    needs_offset: bool

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, ndarray):
                value.flags.writeable = False

    @property
    def classes(self) -> ndarray | None:
        """A classifier's labels, in sort order."""
        return self.loss.classes

    def predict(self, X: Any, offset: Any = None) -> ndarray:
        """The mean, quantile, probability or hinge score that the loss estimates, for each row."""
        return self.loss.inverse_link(self.scores(X, offset))

    def classify(self, X: Any, offset: Any = None) -> ndarray:
        """The likeliest label of each row, of the type that was given."""
        if not isinstance(self.loss, Classifier) or self.classes is None:
            raise ValueError(f"A fit with {self.loss.name} loss has no classes. Use predict.")
        return self.classes[self.loss.decide(self.scores(X, offset))]

    def scores(self, X: Any, offset: Any = None) -> ndarray:
        """The linear score, intercept + offset + X coef, of each row."""
        X, _ = as_matrix(X, self.names)
        (n, width), p = X.shape, self.coef.shape[-1]
        if width != p:
            raise ValueError(f"X has {width} columns. Give the {p} that the model was fitted on.")
        if self.needs_offset and offset is None:
            raise ValueError(
                "The model was fitted with an offset. Give one for these rows too (zeros for none)."
            )
        scores = _multiply(self.coef.reshape(-1, p), X).reshape(*self.coef.shape[:-1], n)
        if not np.isfinite(scores).all():
            require_finite(X, "X")
        scores += np.asarray(self.intercept)[..., None]
        if self.loss.outputs > 1:
            scores = scores.swapaxes(-1, -2)
        if offset is not None:
            scores += as_offset(offset, n, self.loss.outputs)
        return scores

    def _describe(self, coef: ndarray) -> str:
        used = np.count_nonzero(np.atleast_2d(coef).any(axis=0))
        penalty = f"l1_ratio={self.l1_ratio:g}" if self.power is None else f"power={self.power:g}"
        return f"{self.loss.name} loss, {penalty}, {used} of {coef.shape[-1]} columns"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Linear):
    """The model at one alpha.

    Attributes
    ----------
    alpha, l1_ratio : float
    coef : ndarray of shape (p,), or (K, p) for softmax
    intercept : float, or ndarray of shape (K,) for softmax
    names : tuple of str or None
        The columns' names, if X was a data frame.
    """

    alpha: float

    def __repr__(self) -> str:
        return f"Fit(alpha={self.alpha:.4g}, {self._describe(self.coef)})"


@dataclass(frozen=True, eq=False, repr=False)
class Path(Linear):
    """Models at m alphas. `path[i]` is one of them, and predictions have the alpha axis first.

    Attributes
    ----------
    alphas : ndarray of shape (m,)
    coef : ndarray of shape (m, p), or (m, K, p) for softmax
    intercept : ndarray of shape (m,), or (m, K) for softmax
    optimality : ndarray of shape (m,)
        The largest violation of the optimality conditions over all columns, as a fraction of the
        largest gradient at the null model.
    deviation : ndarray of shape (p,)
        The columns' standard deviations: `coef * deviation` are the standardised coefficients.
    passes : int or None
        For a Dask or device array, how many times it was read.
    """

    alphas: ndarray
    optimality: ndarray
    deviation: ndarray
    passes: int | None = None

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Fit:
        try:
            i = operator.index(index)
        except TypeError:
            raise TypeError(
                f"A path is indexed by position, not by {index!r}. "
                "For a fit at a given alpha, pass it in fit_path's alphas."
            ) from None
        intercept = self.intercept[i]
        return Fit(
            self.coef[i].copy(),
            intercept.copy() if intercept.ndim else float(intercept),
            self.l1_ratio,
            self.power,
            self.loss,
            self.names,
            self.needs_offset,
            float(self.alphas[i]),
        )

    def __iter__(self) -> Iterator[Fit]:
        return (self[i] for i in range(len(self)))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients against alpha, and return the axes."""
        from .report.paths import plot_path

        return plot_path(self, ax)

    def __repr__(self) -> str:
        span = f"{len(self)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return f"Path({span}, {self._describe(self.coef[-1])} at the end)"
