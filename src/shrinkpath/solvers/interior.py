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

from .saddle import Saddle, is_wide


class Kinks(NamedTuple):
    """The problem. The kinks of Z's rows come first, then those of the coefficients in `owner`."""

    Z: Any
    owner: ndarray
    place: ndarray
    left: ndarray
    right: ndarray
    share: ndarray  # of the barrier
    ridge: ndarray
    linear: ndarray
    unit: float  # a large distance
    reach: ndarray  # a large move, for each coefficient

    def distances(self, point: ndarray) -> ndarray:
        return np.concatenate([self.Z @ point, point[self.owner]]) - self.place

    def owned(self, values: ndarray) -> ndarray:
        """For each coefficient, the sum of the values at its own kinks."""
        return np.bincount(self.owner, values[self.Z.shape[0] :], len(self.ridge))

    def downhill(self, point: ndarray, dual: ndarray) -> ndarray:
        rows = self.Z.T @ dual[: self.Z.shape[0]]
        return -(rows + self.owned(dual) + self.ridge * point + self.linear)


_SIDES = np.array([[1.0], [-1.0]])


class Interior:
    """Starts near a guess, with each kink rounded over a width of about `blur`."""

    def __init__(self, kinks: Kinks, point: ndarray, dual: ndarray, blur: float) -> None:
        self.kinks, self.point = kinks, point
        t, span = kinks.distances(point), kinks.right - kinks.left
        width = blur * kinks.share / span
        lesser = width + width**2 / (np.hypot(t / 2, width) + np.abs(t / 2))
        self.parts = np.maximum(t * _SIDES, 0) + lesser  # above, below
        guessed = np.clip([kinks.right - dual, dual - kinks.left], 0, span)
        self.room = 0.5 * guessed + 0.5 * blur * kinks.share / self.parts  # to the right, left
        self.gap = float(np.vdot(self.parts, self.room))
        self.barrier = kinks.share / (2 * kinks.share.sum())
        self.curved = bool(kinks.ridge.any())
        self.least_damping, self.least_give = 0.0, np.zeros(len(t))
        if self.curved:  # the ridge must not be lost in the rounding of far larger terms
            ridge = (kinks.ridge * kinks.reach**2)[kinks.ridge > 0].min()
            self.least_damping = 1e-10 * ridge * is_wide(kinks.Z)
            rows, unit = kinks.Z.shape[0], kinks.unit
            firmest = np.maximum(1e12 * ridge / (unit**2 * len(point)), 1e5 * span[:rows] / unit)
            self.least_give[:rows] = 1 / firmest

    @property
    def dual(self) -> ndarray:
        right, left = self.room
        return np.where(right < left, self.kinks.right - right, self.kinks.left + left)

    def step(self) -> None:
        kinks, parts, room = self.kinks, self.parts, self.room
        t, force = kinks.distances(self.point), kinks.downhill(self.point, self.dual)
        ratio = parts / room
        firmness = 1 / (ratio[0] + ratio[1] + self.least_give)
        # A slight pull towards the current point gives free coefficients some stiffness.
        damping = max(0.01 * self.gap / len(t), self.least_damping) / kinks.reach**2
        stiffness = np.maximum(kinks.ridge + kinks.owned(firmness), damping * self.free)
        rows = kinks.Z.shape[0]
        self.system = Saddle(kinks.Z, firmness[:rows], stiffness)

        def direction(excess: ndarray) -> tuple[ndarray, ndarray]:
            pulled = force - kinks.owned(firmness * excess)
            move, change = self.system.solve(pulled, excess[:rows])
            own = firmness[rows:] * (move[kinks.owner] + excess[rows:])
            return move, np.concatenate([change, own]) * _SIDES / room

        # Changes are relative: each part grows by `growth`, and each room shrinks by `loss`.
        loss = direction(t)[1]
        growth = loss - 1
        self.at_kink = (loss < 0.6).all(axis=0)
        primal, dual = self._lengths(growth, loss, 1.0)
        products = parts * room
        foreseen = np.vdot(products, (1 + primal * growth) * (1 - dual * loss)) / self.gap
        aim = self.gap * max(foreseen, 1e-2) ** 3 * self.barrier / products + growth * loss
        shift = aim * parts
        move, loss = direction(t - shift[0] + shift[1])
        growth = loss - 1 + aim
        primal, dual = self._lengths(growth, loss, 1 - min(max(0.1 * foreseen, 1e-4), 0.05))
        self.point = self.point + primal * move
        parts *= 1 + primal * growth
        room *= 1 - dual * loss
        self.gap = float(np.vdot(parts, room))

    @property
    def free(self) -> ndarray:
        return self.kinks.ridge == 0

    def pinned(self) -> tuple[ndarray, ndarray]:
        """The point with coefficients set on the kinks that they are closing on, and which."""
        kinks, point = self.kinks, self.point.copy()
        closing = self.at_kink[kinks.Z.shape[0] :]
        point[kinks.owner[closing]] = kinks.place[kinks.Z.shape[0] :][closing]
        return point, kinks.owner[closing]

    def settle(self) -> tuple[ndarray, ndarray]:
        """The point and duals at which the kinks that are closing hold exactly.

        Those conditions are linear, and the last step's matrix is near enough to refine them.
        """
        kinks, at_kink, rows = self.kinks, self.at_kink, self.kinks.Z.shape[0]
        sides = np.where(self.room[0] < self.room[1], kinks.right, kinks.left)
        (point, pinned), dual = self.pinned(), np.where(at_kink, self.dual, sides)
        for _ in range(3):
            force = kinks.downhill(point, dual)
            force[pinned] = 0
            move, change = self.system.solve(force, (kinks.distances(point) * at_kink)[:rows])
            move[pinned] = 0
            point += move
            dual[:rows] += change * at_kink[:rows]
        return point, np.clip(dual, kinks.left, kinks.right)

    def _lengths(self, growth: ndarray, loss: ndarray, share: float) -> tuple[float, float]:
        """The primal and dual step lengths that go this share of the way to the boundary."""
        primal, dual = share / max(-growth.min(), share), share / max(loss.max(), share)
        return (min(primal, dual),) * 2 if self.curved else (primal, dual)
