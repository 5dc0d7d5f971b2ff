"""A piecewise-linear loss and a penalty: a linear or quadratic program, solved on working sets.

Rows far from their kink keep their slope, so they sum to one linear term, and columns that the L1
term holds at 0 drop out. Both are only guesses: a fit is accepted by its duality gap on everything.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..penalty import Terms
from ..threads import checkpoint
from .interior import Interior, Kinks

EXACT = 1e-11  # the relative gap at which a fit is done
_ENOUGH = 2e-9  # and the one that will do, if rounding stops the steps
_MOST_STEPS = 200


class Vertex(NamedTuple):
    """A fit, with the dual that bounds its error."""

    point: ndarray  # the coefficients, then the intercept
    dual: ndarray  # each row's weighted slope
    distance: ndarray  # each row's score less its kink
    gradient: ndarray  # -Z' dual


@dataclass(eq=False)
class Program:
    """Z is dense or CSC, and its last column is the intercept's. The slopes carry the weights."""

    Z: Any
    place: ndarray
    left: ndarray
    right: ndarray
    spread: ndarray  # each column's root mean square
    unit: float  # a typical distance at the null model

    def vertex(self, point: ndarray, dual: ndarray) -> Vertex:
        return Vertex(point, dual, self.scores(point) - self.place, -(dual @ self.Z))

    def scores(self, point: ndarray) -> ndarray:
        used = np.flatnonzero(point)
        return self.Z[:, used] @ point[used] if 8 * len(used) < len(point) else self.Z @ point

    def losses(self, distance: ndarray) -> ndarray:
        return np.maximum(self.left * distance, self.right * distance)

    def size(self, fit: Vertex, terms: Terms) -> float:
        """The objective, less what gross outliers add, but no less than rounding can resolve."""
        distance = np.clip(fit.distance, -100 * self.unit, 100 * self.unit)
        return float(self.losses(distance).sum() + terms.value(fit.point) + 1e-7 * self.unit)

    def gap(self, fit: Vertex, terms: Terms) -> float:
        """How far the objective may be above its minimum, as a share of its size."""
        losses, size = self.losses(fit.distance), self.size(fit, terms)
        pull = terms.violations(fit.point, fit.gradient)
        off = np.flatnonzero(pull)
        pull, (l1, l2, _, _) = pull[off], terms.take(off)
        # By convexity, a coordinate can gain at most its violation times how far it may move.
        extent = self.unit + np.abs(fit.point) @ self.spread
        with np.errstate(divide="ignore", over="ignore"):
            reach = extent / self.spread[off]
            reach = np.minimum(np.minimum(reach, 2 * size / l1), pull / (2 * l2))
        gap = (losses - fit.dual * fit.distance).sum() + pull @ reach
        return max(min(gap, losses.sum() + terms.value(fit.point)) - 1e-15 * extent, 0) / size

    def error(self, fit: Vertex, terms: Terms) -> float:
        """The gap, or more if a ridge term lets it hide a violation of the conditions."""
        worst = terms.violations(fit.point, fit.gradient) / np.maximum(self.spread, 1e-300)
        return max(self.gap(fit, terms), min(worst.max() / self.steepest, 0.1 * _ENOUGH))

    def solve(self, terms: Terms, guess: Vertex, rows: int) -> Vertex:
        """The minimiser, from a guess that is right about all but its `rows` nearest rows."""
        columns = (terms.movable & (terms.l1 == 0)) | (guess.point != 0)
        columns |= self._pressing(terms, guess.gradient, 0.9, columns)
        near = self.nearest(guess.distance, rows)
        while True:
            fit, done = self._solve_on(terms, guess, near, columns)
            if done:
                return fit
            crossed = self._crossed(fit, near)
            if np.count_nonzero(crossed) > np.count_nonzero(near) / 4:  # too few rows to hold it
                near = near | self.nearest(guess.distance, 3 * int(near.sum()))
                continue
            if crossed.any():
                near = near | crossed | self.nearest(fit.distance, rows)
            guess, columns = fit, columns | self._pressing(terms, fit.gradient, 0.9, columns)

    def is_unique(self, fit: Vertex, terms: Terms) -> bool:
        """Whether the rows that every optimum holds at their kinks are enough to fix it."""
        margin = np.minimum(self.right - fit.dual, fit.dual - self.left)
        rows = np.flatnonzero(margin > 1e-9 * (self.right - self.left))
        columns = np.flatnonzero(terms.movable)
        if len(rows) < len(columns) or len(columns) > 1000:
            return False
        part = _part(self.Z, rows, columns)
        part = part if isinstance(part, ndarray) else part.toarray()
        return np.linalg.matrix_rank(part / self.spread[columns]) == len(columns)

    def nearest(self, distance: ndarray, count: int) -> ndarray:
        """Mark the rows that the least change of coefficients would bring to their kinks."""
        if count > 0.7 * len(distance):
            return np.ones(len(distance), bool)
        closeness = np.abs(distance) / self.leverage
        return closeness <= max(np.partition(closeness, count)[count], 1e-10 * self.unit)

    @cached_property
    def leverage(self) -> ndarray:
        weights = np.divide(
            1, self.spread**2, where=self.spread > 0, out=np.zeros(len(self.spread))
        )
        if isinstance(self.Z, ndarray):
            return np.sqrt(np.einsum("ij,ij,j->i", self.Z, self.Z, weights))
        return np.sqrt(self.Z.power(2) @ weights)

    def _solve_on(
        self, terms: Terms, guess: Vertex, near: ndarray, chosen: ndarray
    ) -> tuple[Vertex, bool]:
        """The optimum and True, or else a fit that shows the working sets to be too small."""
        rows, columns = np.flatnonzero(near), np.flatnonzero(chosen & terms.movable)
        held = np.where(terms.movable, 0.0, terms.lower)
        far = np.where(guess.distance > 0, self.right, self.left) * ~near
        if not len(columns):
            fit = self.vertex(held, np.where(self.scores(held) > self.place, self.right, self.left))
            return fit, not self._pressing(terms, fit.gradient, 1, chosen).any()
        kinks, own = self._kinks(terms.take(columns), guess, rows, columns, held, far)
        blur = 0.1 * np.minimum(np.abs(guess.distance[rows]), 10 * self.unit).mean()
        blur = max(blur, 1e-3 * self.unit) if near.all() or blur < 1e-9 * self.unit else blur
        interior = Interior(kinks, guess.point[columns], np.append(guess.dual[rows], own), blur)

        def whole(part: ndarray, dual: ndarray) -> Vertex:
            point, far[rows] = held.copy(), dual[: len(rows)]
            point[columns] = part * (np.abs(part) * self.spread[columns] > 1e-14 * self.unit)
            return self.vertex(np.clip(point, terms.lower, terms.upper), far.copy())

        screened = not (near.all() and chosen[terms.movable].all())
        size, first, best, least = self.size(guess, terms), interior.gap, guess, np.inf
        look, tries = 3e-3 * first, 0
        for count in range(1, _MOST_STEPS):
            checkpoint()
            interior.step()
            ending = interior.gap < 1e-8 * size
            if ending or (screened and (not look < interior.gap < 3 * first or count % 12 == 0)):
                fit = whole(*interior.settle()) if ending else whole(interior.point, interior.dual)
                look, first, size = 0.0, max(first, interior.gap), self.size(fit, terms)
                gap = self.error(fit, terms) if ending else np.inf
                if ending and gap > EXACT and interior.gap < _ENOUGH * size:
                    # Where a kink is only just reached, settling may spoil the dual or the point.
                    rough = whole(interior.pinned()[0], interior.dual)
                    mixed = fit._replace(dual=rough.dual, gradient=rough.gradient)
                    for rival in (mixed, rough):
                        if (other := self.error(rival, terms)) < gap / 10:
                            fit, gap = rival, other
                if gap <= least:
                    best, least = fit, gap
                tries += interior.gap < 1e-13 * size
                if least <= EXACT or (tries > 2 and least <= _ENOUGH):
                    return best, True
                if (
                    self._crossed(fit, near).any()
                    or self._pressing(terms, fit.gradient, 1, chosen).any()
                ):
                    return fit, False
                if tries > 8:
                    break
        if least <= _ENOUGH:
            return best, True
        raise ConvergenceError(
            "The fit can't be shown to be optimal: some columns are too nearly collinear. "
            "Use larger alphas or an l1_ratio below 1, or drop near-duplicates."
        )

    def _kinks(
        self,
        terms: Terms,
        guess: Vertex,
        rows: ndarray,
        columns: ndarray,
        held: ndarray,
        far: ndarray,
    ) -> tuple[Kinks, ndarray]:
        """The problem on the working sets, and a guess at the duals of the coefficients' kinks."""
        l1, l2, lower, upper = terms
        Z, spread = _part(self.Z, rows, columns), self.spread[columns]
        place = self.place[rows] - (self.scores(held)[rows] if held.any() else 0)
        # A bound is a kink too steep for the loss and the penalty together to climb.
        wall = 2 * (self.steepest * spread + l1 + l2 * np.abs(terms.rest))
        zero = np.zeros(len(columns))
        exists = np.array([l1 > 0, lower > -np.inf, upper < np.inf])
        own = np.array([[zero, lower, upper], [-l1, -wall, zero], [l1, zero, wall]])[:, exists]
        owner, span = np.nonzero(exists)[1], self.right[rows] - self.left[rows]
        point = guess.point[columns]
        force = guess.gradient[columns] - l2 * point
        slope = np.where(point == 0, np.clip(force, -l1, l1), l1 * np.sign(point))
        duals = [slope, (force - slope) * (point == lower), (force - slope) * (point == upper)]
        kinks = Kinks(
            Z,
            owner,
            np.append(place, own[0]),
            np.append(self.left[rows], own[1]),
            np.append(self.right[rows], own[2]),
            np.append(span, np.full(len(owner), span.mean())),
            l2,
            (far @ self.Z)[columns] if far.any() else zero,
            self.unit,
            self.unit / spread,
        )
        return kinks, np.array(duals)[exists]

    @cached_property
    def steepest(self) -> float:
        return float((self.right - self.left).sum())

    def _crossed(self, fit: Vertex, near: ndarray) -> ndarray:
        """Mark the other rows that have ended on the wrong side of their kinks."""
        return ~near & (np.where(fit.dual == self.right, -1, 1) * fit.distance > 0)

    def _pressing(self, terms: Terms, gradient: ndarray, share: float, chosen: ndarray) -> ndarray:
        """Mark the other columns whose gradient is most above a share of their L1 weight."""
        push = np.maximum(gradient * (terms.upper > 0), -gradient * (terms.lower < 0))
        push = np.where(terms.movable & ~chosen, push, 0) / np.maximum(terms.l1, 1e-200)
        marked, most = push > share, 50 + np.count_nonzero(chosen)
        return marked if np.count_nonzero(marked) <= most else push >= np.sort(push)[-most]


def _part(Z: Any, rows: ndarray, columns: ndarray) -> Any:
    """Some rows and columns, in the form that multiplies fastest."""
    if isinstance(Z, ndarray):
        values = Z.T if len(columns) == Z.shape[1] else Z.T[columns]
        return (values if len(rows) == len(Z) else values.take(rows, axis=1)).T
    part = Z[:, columns].tocsr()[rows]
    return part.toarray() if len(rows) * len(columns) < 10 * part.nnz + 1e5 else part
