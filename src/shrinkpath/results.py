"""Fitted models: plain immutable values that hold no training data."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from .inputs import Names, as_matrix, as_offset, require_aligned, require_finite
from .kernels.scores import row_scores
from .losses import Classifier, Loss
from .threads import parallel_map, task_slices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RUN_ENTRIES = 500_000  # of X, scored at a time: their scores stay in cache until they are finished
_KERNEL_ENTRIES = 4_000_000  # a smaller X is not worth loading or compiling a kernel for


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
        return evaluate(self, X, offset, self.loss.inverse_link)

    def classify(self, X: Any, offset: Any = None) -> ndarray:
        """The likeliest label of each row, of the type that was given."""
        loss, classes = self.loss, self.classes
        if not isinstance(loss, Classifier) or classes is None:
            raise ValueError(f"A fit with {loss.name} loss has no classes. Use predict.")
        return evaluate(self, X, offset, lambda scores: classes[loss.decide(scores)])

    def scores(self, X: Any, offset: Any = None) -> ndarray:
        """The linear score, intercept + offset + X coef, of each row."""
        return evaluate(self, X, offset, lambda scores: scores)

    def _describe(self, coef: ndarray) -> str:
        used = np.count_nonzero(np.atleast_2d(coef).any(axis=0))
        penalty = f"l1_ratio={self.l1_ratio:g}" if self.power is None else f"power={self.power:g}"
        return f"{self.loss.description}, {penalty}, {used} of {coef.shape[-1]} columns"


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
        from .report.path_figures import plot_path

        return plot_path(self.alphas, self.coef * self.deviation, self.names, self.classes, ax)

    def __repr__(self) -> str:
        span = f"{len(self)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return f"Path({span}, {self._describe(self.coef[-1])} at the end)"


def evaluate(model: Linear, X: Any, offset: Any, finish: Callable[[ndarray], ndarray]) -> ndarray:
    """What `finish` makes of each row's scores, from one pass over X."""
    if offset is not None:
        require_aligned(X=X, offset=offset)
    X, _ = as_matrix(X, model.names)
    (n, width), p, outputs = X.shape, model.coef.shape[-1], model.loss.outputs
    if width != p:
        raise ValueError(f"X has {width} columns. Give the {p} that the model was fitted on.")
    if model.needs_offset and offset is None:
        raise ValueError(
            "The model was fitted with an offset. Give one for these rows too (zeros for none)."
        )
    offset = None if offset is None else as_offset(offset, n, outputs, model.classes)
    coef, intercept = model.coef.reshape(-1, p), np.asarray(model.intercept)[..., None]
    dense = isinstance(X, ndarray)
    by_kernel = dense and X.size >= _KERNEL_ENTRIES and len(coef) == 1 and X.flags.c_contiguous

    def result(rows: slice) -> ndarray:
        products = (_kernel_products if by_kernel else _products)(coef, X[rows] if dense else X)
        if np.count_nonzero(np.isfinite(products)) < products.size:  # X's NaN reach the scores
            require_finite(X, "X")
        scores = products.reshape(*model.coef.shape[:-1], products.shape[1])
        scores += intercept
        scores = scores.swapaxes(-1, -2) if outputs > 1 else scores
        return finish(scores if offset is None else scores + offset[rows])

    step = 16 + len(coef) + _RUN_ENTRIES // (p + 8 * len(coef))
    if not dense or n <= step:
        return result(slice(None))
    axis, first = model.coef.ndim - 1 - (outputs > 1), result(slice(1))  # the rows' axis
    out = np.empty((*first.shape[:axis], n, *first.shape[axis + 1 :]), first.dtype)

    def fill(task: slice) -> None:
        for start in range(task.start, task.stop, step):
            rows = slice(start, min(start + step, task.stop))
            out[(slice(None),) * axis + (rows,)] = result(rows)

    parallel_map(fill, task_slices(n, X.size * len(coef)))
    return out


@np.errstate(invalid="ignore")
def _products(coef: ndarray, X: Any) -> ndarray:
    return coef @ X.T


def _kernel_products(coef: ndarray, X: ndarray) -> ndarray:
    """The same for one vector and a C-ordered X, which is not copied if it is float32."""
    out = np.empty((1, len(X)))
    X.flags.writeable = False  # of this view alone: one type, so one compilation
    row_scores(X, coef[0].copy(), out[0])
    return out
