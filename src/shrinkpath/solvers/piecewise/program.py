"""A piecewise-linear loss as a linear or quadratic program, and the proof that a fit solves it."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy import sparse

from ...design import Design
from ...design.sparse import SparseColumns
from ...kernels import gap
from ...losses import PiecewiseLinear
from ...penalty import Terms
from ...threads import cached_property
from ..quantiles import weighted_quantile
from ..solution import Solution

EXACT = 1e-11  # the relative error at which a fit is done
ENOUGH = 2e-9  # and the one that will do, where more digits come slowly
PROMISED = 1e-8  # beyond which no fit is returned
_ONE = np.ones(1)


class Pair(NamedTuple):
    """A fit, with the dual that bounds its error. A leading axis holds several."""

    point: ndarray  # the coefficients, then the intercept
    dual: ndarray  # each row's weighted slope
    distance: ndarray  # each row's score less its kink, and less what the kink gives
    gradient: ndarray  # -Z' dual

    def at(self, index: Any) -> "Pair":
        point, dual, distance, gradient = self
        return Pair(point[index], dual[index], distance[index], gradient[index])


class Program:
    """Minimise Σ max(left t, right t) plus the penalty, where t = Z point - place.

    Z is a C-ordered array or CSR. It is the design's columns plus `shift` and over `stretch`, which
    gives each about unit size, and then a column of ones. The intercept is measured from `level`,
    the null model's, where a typical distance is `unit`. The slopes carry the weights.

    A kink of some `width` gives way in proportion to its dual, which rounds it into Huber's bend.
    """

    def __init__(self, design: Design, loss: PiecewiseLinear, width: float) -> None:
        self.design, self.loss = design, loss
        self.scale = width or 1.0  # the problem's objective is the program's times this
        place, left, right = loss.pieces(design.y)
        place = place if design.offset is None else place - design.offset
        self.left, self.right = left * design.weights, right * design.weights
        self.give = width / design.weights
        span, self.rounded, self.level = self.right - self.left, width > 0, 0.0
        self.steepest = float(span.sum())  # about the largest that a gradient can be
        if design.intercept:
            self.level = weighted_quantile(place, span, -self.left.sum() / self.steepest)
        self.place = place - self.level
        off = np.abs(self.place[self.place.nonzero()])
        off.sort()
        self.unit = float(off[(len(off) - 1) // 2]) if len(off) else 1.0
        self.Z, self.shift, self.stretch = _matrix(design)

    def terms(self, terms: Terms) -> Terms:
        """The design's terms, as they act on a point."""
        table, stretch = np.zeros((4, len(self.stretch))), self.stretch
        table[:, :-1] = terms
        if self.design.intercept:
            table[2:, -1] = -np.inf, np.inf
        table[:2] /= stretch * self.scale
        table[1] /= stretch
        table[2:] *= stretch
        return Terms(*table)

    def level_fit(self) -> Pair:
        """The null model. Rows at their kink share alike the slope that balances the others."""
        dual, tied = np.where(self.place < 0, self.right, self.left), self.place == 0
        if np.count_nonzero(tied):
            span = self.right[tied] - self.left[tied]
            share = -dual.sum() / span.sum() if self.design.intercept else 0.5
            dual[tied] += span * min(max(share, 0), 1)
        return self.pair(np.zeros(len(self.stretch)), dual)

    def point_of(self, fit: Solution) -> ndarray:
        fit = fit.take([0]).on(self.design)
        return self.points(fit.coordinates(self.design.p)[None], fit.intercept[0])[0]

    def points(self, coef: ndarray, intercept: ndarray) -> ndarray:
        """The points of fits to the design's own columns."""
        return np.column_stack([coef, intercept - self.level - coef @ self.shift]) * self.stretch

    def pulls(self, fits: Pair) -> ndarray:
        """The problem's downhill gradient in the design's own columns, and then the intercept."""
        return fits.gradient * (self.scale * self.stretch)

    def coefficients(self, points: ndarray) -> tuple[ndarray, ndarray]:
        """The inverse of `points`."""
        coef = points[:, :-1] / self.stretch[:-1]
        return coef, self.level + points[:, -1] + coef @ self.shift

    def pair(self, point: ndarray, dual: ndarray) -> Pair:
        distance = self.distance(point)
        if self.rounded:
            distance -= self.give * dual
        return Pair(point, dual, distance, np.negative(dual @ self.Z, order="C"))

    def mixed(self, fit: Pair, other: Pair) -> Pair:
        """A fit with the dual of another."""
        distance = fit.distance + self.give * (fit.dual - other.dual)
        return Pair(fit.point, other.dual, distance, other.gradient)

    def distance(self, point: ndarray) -> ndarray:
        if not isinstance(self.Z, ndarray):
            return np.subtract((self.Z @ point.T).T, self.place, order="C")
        if self.Z.size > 1e5:
            used = np.flatnonzero(np.atleast_2d(point).any(axis=0))
            if 20 * len(used) < self.Z.shape[1]:
                return point[..., used] @ self.Z.take(used, axis=1).T - self.place
        return point @ self.Z.T - self.place

    def losses(self, fit: Pair) -> ndarray:
        straight = np.maximum(self.left * fit.distance, self.right * fit.distance)
        return straight + self.give * fit.dual**2 / 2

    def gain(self, start: Pair, end: Pair, terms: Terms) -> float:
        """How much lower the objective is at the end, as a share of its size."""
        saved = (self.losses(start) - self.losses(end)).sum()
        return float(saved - terms.change(start.point, end.point)) / self.size(end, terms)

    def size(self, fit: Pair, terms: Terms) -> float:
        """The objective, less what gross outliers add: errors are relative to this."""
        return float(self._audit(fit.at(None), terms, _ONE)[gap.SIZE, 0])

    def error(self, fit: Pair, terms: Terms) -> float:
        return float(self.errors(fit.at(None), terms, _ONE)[0])

    def errors(self, fits: Pair, terms: Terms, alphas: ndarray) -> ndarray:
        """The relative duality gaps, or more where curvature lets one hide a violation."""
        found = self._audit(fits, terms, alphas)
        hidden = np.maximum(found[gap.PULL] / self.steepest, found[gap.MISFIT])
        return np.maximum(found[gap.ERROR], np.minimum(hidden, ENOUGH / 10))

    def pressing(
        self, fit: Pair, terms: Terms, share: float, chosen: ndarray, most: int
    ) -> ndarray:
        """Mark the other columns whose gradient is most above a share of their L1 weight."""
        push = np.maximum(fit.gradient * (terms.upper > 0), -fit.gradient * (terms.lower < 0))
        push = np.where(terms.movable & ~chosen, push, 0) / np.maximum(terms.l1, 1e-200)
        marked = push > share
        return marked if marked.sum() <= most else push >= np.partition(push, -most)[-most]

    def is_unique(self, fit: Pair, terms: Terms) -> bool:
        """Whether the rows that every optimum holds at their kinks are enough to fix it."""
        margin = np.minimum(self.right - fit.dual, fit.dual - self.left)
        rows = np.flatnonzero(margin > 1e-9 * (self.right - self.left))
        columns = np.flatnonzero(terms.movable)
        if len(rows) < len(columns) or len(rows) * len(columns) > 4e6:
            return False
        part = self.part(rows, columns)
        return np.linalg.matrix_rank(part if isinstance(part, ndarray) else part.toarray()) == len(
            columns
        )

    def part(self, rows: ndarray | None, columns: ndarray) -> Any:
        """Some columns of Z, on some rows or all, in the form that multiplies fastest."""
        Z = self.Z if rows is None or len(rows) == len(self.place) else self.Z[rows]
        if isinstance(Z, ndarray):
            return Z if len(columns) == Z.shape[1] else Z.take(columns, axis=1)
        Z = Z[:, columns]
        return Z.toarray() if np.prod(Z.shape) < 4 * Z.nnz else Z

    @cached_property
    def leverage(self) -> ndarray:
        """How far each row's score moves when the coefficients do."""
        Z = self.Z
        return np.sqrt(np.vecdot(Z, Z) if isinstance(Z, ndarray) else Z.power(2).sum(axis=1))

    def _audit(self, fits: Pair, terms: Terms, alphas: ndarray) -> ndarray:
        found = np.empty((4, len(alphas)))
        gap.audit(
            tuple(fits), (self.left, self.right, self.give), tuple(terms), alphas, self.unit, found
        )
        return found


def _matrix(design: Design) -> tuple[Any, ndarray, ndarray]:
    """A program's Z, shift and stretch.

    The intercept makes up for any shift, so take the one that leaves the most zeros. The stretches
    are powers of 2, so that a coefficient at its bound comes back exactly there.
    """
    n, p = design.n, design.p
    columns, shift = design.block(np.arange(p), design.scaling).Z, np.zeros(p)
    if isinstance(columns, SparseColumns):
        values, shift = columns.matrix(columns.stored.data), columns.shift
    else:
        values = columns.array().T
        if min(n, p) > 50:
            sample = np.sort(values[:: 1 + n // 50], axis=0)
            commonest = sample[len(sample) // 2] * design.intercept
            if np.count_nonzero(sample != commonest) < 0.25 * sample.size:
                values, shift = sparse.csc_array(values - commonest), -commonest
    sizes = np.hypot(design.scaling.spread, shift)
    stretch = np.ldexp(1.0, np.frexp(np.concatenate([sizes, _ONE]) * 0.7)[1])
    if isinstance(values, ndarray):
        Z = np.empty((n, p + 1))
        Z[:, :-1], Z[:, -1] = values, 1.0
        if np.count_nonzero(stretch != 1):
            Z /= stretch
    else:
        Z = sparse.hstack([values, np.ones((n, 1))], format="csr")
        Z.data /= stretch[Z.indices]
    return Z, shift, stretch
