"""A piecewise-linear loss as a linear or quadratic program, and the proof that a fit solves it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ..kernels.barrier import audit
from ..penalty import Terms
from ..threads import cached_property

EXACT = 1e-11  # the relative error at which a fit is done
ENOUGH = 2e-9  # and the one that will do, where more digits come slowly


class Pair(NamedTuple):
    """A fit, with the dual that bounds its error."""

    point: ndarray  # the coefficients, then the intercept
    dual: ndarray  # each row's weighted slope
    distance: ndarray  # each row's score less its kink, and less what the kink gives
    gradient: ndarray  # -Z' dual


@dataclass(eq=False)
class Program:
    """Z is dense or CSC, and its last column is the intercept's. The slopes carry the weights.

    The `terms` that methods take have been multiplied by alpha, and cover the intercept.
    """

    Z: Any
    place: ndarray
    left: ndarray
    right: ndarray
    give: ndarray  # how far a kink moves for each unit of its dual, which rounds it into Huber's
    spread: ndarray  # each column's root mean square
    unit: float  # a typical distance at the null model

    def pair(self, point: ndarray, dual: ndarray) -> Pair:
        return Pair(point, dual, self.distance(point) - self.give * dual, -(dual @ self.Z))

    def mixed(self, fit: Pair, other: Pair) -> Pair:
        """A fit with the dual of another."""
        distance = fit.distance + self.give * (fit.dual - other.dual)
        return Pair(fit.point, other.dual, distance, other.gradient)

    def distance(self, point: ndarray) -> ndarray:
        used = np.flatnonzero(point)
        few = 8 * len(used) < len(point)
        return (self.Z[:, used] @ point[used] if few else self.Z @ point) - self.place

    def losses(self, fit: Pair) -> ndarray:
        straight = np.maximum(self.left * fit.distance, self.right * fit.distance)
        return straight + self.give * fit.dual**2 / 2

    def gain(self, start: Pair, end: Pair, terms: Terms) -> float:
        """How much lower the objective is at the end, as a share of its size."""
        saved = (self.losses(start) - self.losses(end)).sum()
        return float(saved - terms.change(start.point, end.point)) / self.size(end, terms)

    def size(self, fit: Pair, terms: Terms) -> float:
        """The objective, less what gross outliers add: errors are relative to this."""
        return self._totals(fit, terms)[1]

    def error(self, fit: Pair, terms: Terms) -> float:
        """The relative duality gap, or more if a ridge term lets it hide a violation."""
        objective, size, gap = self._totals(fit, terms)
        pull = terms.violations(fit.point, fit.gradient)
        off = np.flatnonzero(pull)
        pull, spread = pull[off], np.maximum(self.spread[off], 1e-300)
        # By convexity, a coordinate can gain at most its violation times how far it may move.
        extent = self.unit + np.abs(fit.point) @ self.spread
        with np.errstate(divide="ignore", over="ignore"):
            reach = np.minimum(2 * size / terms.l1[off], pull / (2 * terms.l2[off]))
            gap = min(gap + pull @ np.minimum(reach, extent / spread), objective)
        worst = (pull / spread).max(initial=0) / self.steepest
        return max((gap - 3e-15 * extent) / size, min(worst, ENOUGH / 10))

    def is_unique(self, fit: Pair, terms: Terms) -> bool:
        """Whether the rows that every optimum holds at their kinks are enough to fix it."""
        margin = np.minimum(self.right - fit.dual, fit.dual - self.left)
        rows = np.flatnonzero(margin > 1e-9 * (self.right - self.left))
        columns = np.flatnonzero(terms.movable)
        if len(rows) < len(columns) or len(rows) * len(columns) > 4e6:
            return False
        part = self.part(rows, columns)
        part = part if isinstance(part, ndarray) else part.toarray()
        return np.linalg.matrix_rank(part / self.spread[columns]) == len(columns)

    def part(self, rows: ndarray, columns: ndarray) -> Any:
        """Some rows and columns of Z, in the form that multiplies fastest."""
        Z = self.Z
        if isinstance(Z, ndarray):
            if 8 * len(rows) < len(Z):
                return Z.T[np.ix_(columns, rows)].T
            values = Z.T if len(columns) == Z.shape[1] else Z.T[columns]
            return (values if len(rows) == len(Z) else values.take(rows, axis=1)).T
        part = Z[:, columns].tocsr()[rows]
        return part.toarray() if len(rows) * len(columns) < 4 * part.nnz + 2e4 else part

    def squares(self, weights: ndarray) -> ndarray:
        """Each row's weighted sum of squares."""
        if isinstance(self.Z, ndarray):
            return np.einsum("ij,ij,j->i", self.Z, self.Z, weights)
        return self.Z.power(2) @ weights

    @cached_property
    def leverage(self) -> ndarray:
        """How far each row's score moves when the coefficients do."""
        return np.sqrt(self.squares(np.where(self.spread > 0, self.spread, np.inf) ** -2))

    @cached_property
    def steepest(self) -> float:
        """A bound on the gradient of a column of unit spread."""
        return float((self.right - self.left).sum())

    def _totals(self, fit: Pair, terms: Terms) -> tuple[float, float, float]:
        loss, capped, gap = audit(fit.distance, fit.dual, self.left, self.right, 100 * self.unit)
        rest = float(terms.value(fit.point)) + (self.give * fit.dual) @ fit.dual / 2
        return loss + rest, capped + rest + 1e-7 * self.unit, gap
