"""Mehrotra's interior-point method for a sum of kinks, and a last step onto the exact optimum.

    minimise  Σ max(left t, right t) + Σ ridge x² / 2 + linear·x

Each t is a distance past a kink: a row's score less its kink, or a coefficient less 0 or a bound.
Its dual is the slope there, between left and right. The method keeps t = above - below, and drives
above (right - dual) and below (dual - left) to 0 together. It never meets a vertex, so ties and
duplicates are no special case.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ...kernels import barrier
from .saddle import Saddle, careful_saddle

# Mehrotra's correction assumes a full predictor step. After one shorter than this it does harm.
_SHORT_STEP = 0.1


class Kinks(NamedTuple):
    """The problem. The kinks of Z's rows come first, then those of the coefficients in `owner`."""

    Z: Any
    owner: ndarray
    place: ndarray
    left: ndarray
    right: ndarray
    give: ndarray  # how far each row's kink moves for a unit of its dual
    share: ndarray  # of the barrier
    ridge: ndarray
    linear: ndarray
    unit: float  # a large distance


class Interior:
    """Starts near a guess, with each kink rounded over a width of about `blur`.

    `careful` steps are for nearly collinear columns, and for very small penalties.
    """

    def __init__(
        self, kinks: Kinks, point: ndarray, dual: ndarray, blur: float, careful: bool
    ) -> None:
        # On the rows' side, columns with no stiffness would drown what the kinks give.
        wide = len(point) > 1.3 * kinks.Z.shape[0] + 50
        by_rows = wide and bool(kinks.ridge.any() or not kinks.give.any())
        large = max(kinks.unit, blur)
        self.system = careful_saddle(kinks.Z, wide, large) if careful else Saddle(kinks.Z, by_rows)
        self.kinks, self.point = kinks, point
        self.rows, span = kinks.Z.shape[0], kinks.right - kinks.left
        t, width = self._distances(point, dual), blur * kinks.share / span
        lesser = width + width**2 / (np.sqrt(t**2 / 4 + width**2) + np.abs(t / 2))
        self.parts = np.maximum([t, -t], 0) + lesser  # above, below
        guessed = np.minimum(np.maximum([kinks.right - dual, dual - kinks.left], 0), span)
        self.room = (guessed + blur * kinks.share / self.parts) / 2  # to the right, the left
        self.gap = float(np.vdot(self.parts, self.room))
        self.shares = kinks.share / (2 * kinks.share.sum())
        self.trial, self.loss, self.no_aim = np.zeros((3, *self.parts.shape))

        # A slight pull towards the current point gives coefficients with no ridge some stiffness.
        # It fades over moves of about `reach`.
        reach = max(1e5 * kinks.unit, 100 * blur) if careful else kinks.unit
        self.damping = (kinks.ridge == 0) / reach**2
        self.curved, self.least_damping, self.give = kinks.ridge.any(), 0.0, np.zeros(len(t))
        self.give[: self.rows] = kinks.give
        if careful:  # just enough to keep dependent rows and columns apart
            # A force of mere rounding, 1e-17, then moves a coefficient by no more than this.
            drift = max(1e5 * kinks.unit, blur / 100)
            self.least_damping = 1e-17 * reach**2 / drift
            self.give[: self.rows] += 1e-13 * kinks.unit
        elif self.curved:  # the ridge must not be lost in the rounding of far larger terms
            ridge, unit = kinks.ridge[kinks.ridge > 0].min() * kinks.unit**2, kinks.unit
            self.least_damping = 1e-10 * ridge * self.system.by_rows
            firmest = np.maximum(1e12 * ridge / (unit * len(point)), 1e5 * span[: self.rows])
            self.give[: self.rows] = np.maximum(kinks.give, unit / firmest)
        self.curved |= kinks.give.any()

    @property
    def dual(self) -> ndarray:
        return self._weigh()[0]

    def step(self) -> None:
        kinks, parts, room, rows = self.kinks, self.parts, self.room, self.rows
        dual, firmness = self._weigh()
        excess, force, own = (
            self._distances(self.point, dual),
            self._downhill(self.point, dual),
            firmness[rows:],
        )
        damping = self.damping * max(0.01 * self.gap / len(dual), self.least_damping)
        self.system.factor(firmness[:rows], np.maximum(kinks.ridge + self._owned(own), damping))

        def direction(aim: ndarray, loss: ndarray, share: float) -> tuple[ndarray, float, float]:
            """A move, and the primal and dual lengths that go a share of the way to the edge."""
            move, change = self.system.solve(
                force - self._owned(own * excess[rows:]), excess[:rows]
            )
            change = np.concatenate([change, own * (move[kinks.owner] + excess[rows:])])
            falls = barrier.limits(room, change, aim, loss)
            primal, dual = (share / max(share, fall) for fall in falls)
            if self.curved:
                primal = dual = min(primal, dual)
            return move, primal, dual

        _, *lengths = direction(self.no_aim, self.trial, 1.0)
        left_over = barrier.foresee(parts, room, self.trial, *lengths) / (self.gap or 1.0)
        goal = self.gap * max(left_over, 0.01) ** 3
        predicted = self.trial if min(lengths) > _SHORT_STEP else self.no_aim
        aim = barrier.correct(parts, room, predicted, self.shares, goal, excess)
        move, *lengths = direction(aim, self.loss, 1 - min(max(0.1 * left_over, 1e-4), 0.01))
        self.point = self.point + lengths[0] * move
        self.gap = barrier.advance(parts, room, self.loss, aim, *lengths)

    def pinned(self) -> tuple[ndarray, ndarray]:
        """The point with coefficients set on the kinks that they are closing on, and which."""
        kinks, point, closing = self.kinks, self.point.copy(), self._closing()[self.rows :]
        point[kinks.owner[closing]] = kinks.place[self.rows :][closing]
        return point, kinks.owner[closing]

    def settle(self) -> tuple[ndarray, ndarray]:
        """The point and duals at which the kinks that are closing hold exactly.

        Those conditions are linear, and the last step's matrix is near enough to refine them.
        """
        kinks, closing, rows = self.kinks, self._closing(), self.rows
        sides = np.where(self.room[0] < self.room[1], kinks.right, kinks.left)
        (point, pinned), dual = self.pinned(), np.where(closing, self.dual, sides)
        for _ in range(3):
            force = self._downhill(point, dual)
            force[pinned] = 0
            move, change = self.system.solve(force, (self._distances(point, dual) * closing)[:rows])
            move[pinned] = 0
            point += move
            dual[:rows] += change * closing[:rows]
        return point, np.minimum(np.maximum(dual, kinks.left), kinks.right)

    def _closing(self) -> ndarray:
        """Mark the kinks whose distance, not their dual's room, the last step aimed to remove."""
        return np.maximum(self.trial[0], self.trial[1]) < 0.6

    def _weigh(self) -> tuple[ndarray, ndarray]:
        return barrier.weigh(self.parts, self.room, self.kinks.left, self.kinks.right, self.give)

    def _distances(self, point: ndarray, dual: ndarray) -> ndarray:
        scores = self.system.Z @ point - self.kinks.give * dual[: self.rows]
        return np.concatenate([scores, point[self.kinks.owner]]) - self.kinks.place

    def _owned(self, values: ndarray) -> ndarray:
        """For each coefficient, the sum of the values at its own kinks."""
        return np.bincount(self.kinks.owner, values, len(self.point))

    def _downhill(self, point: ndarray, dual: ndarray) -> ndarray:
        slope = self.system.flipped @ dual[: self.rows] + self._owned(dual[self.rows :])
        return -(slope + self.kinks.ridge * point + self.kinks.linear)
