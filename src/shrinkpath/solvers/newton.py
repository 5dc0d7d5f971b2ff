"""Proximal Newton steps along a path: each step minimises a penalised quadratic.

The Hessian only steers, so it is kept until progress slows, and may be in single precision. Near
alphas advance together, which makes each pass over X a matrix product. Where that fails, one alpha
at a time goes by fresh Hessians and a line search, which always converges.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError, NoOptimumError
from ..penalty import Terms
from ..threads import checkpoint
from .descent import ColumnQuadratic, Stopping
from .objective import Objective
from .quadratic import GramQuadratic

_WINDOW = 8  # the most alphas that advance together
_NEAR = 0.4  # the least ratio of an alpha to one that it may be extrapolated from
_HESSIAN_SPAN = 5  # curvature may fall as fast as alpha, so it is checked after this ratio
_LEAST_FLOOR = 1e-13
_MOST_STEPS = 500


class Accuracy(NamedTuple):
    """What Newton's method aims for, and the scales that make its thresholds relative."""

    excess: float  # the null model's loss above a perfect fit's
    curvature: float  # a typical second derivative of the loss
    gap: float  # how far above its minimum the objective may end
    slack: ndarray  # a negligible gradient, for each entry of a point
    polish: bool  # go on to rounding error, where that costs little
    rough: bool = False  # whether single-precision Hessians are worth trying
    stopping: Stopping | None = None  # for sweeps, if they replace the Hessian matrix


class Newton:
    """Follows the path on one working set. `alphas`, `points` and `gradients` hold its fits."""

    def __init__(
        self,
        objective: Objective,
        terms: Terms,
        accuracy: Accuracy,
        alphas: ndarray,
        points: ndarray,
        gradients: ndarray,
    ) -> None:
        self.objective, self.terms, self.accuracy = objective, terms, accuracy
        self.alphas, self.points, self.gradients = list(alphas), list(points), list(gradients)
        self.rough, self.floor = accuracy.rough, _LEAST_FLOOR
        self.quadratic: GramQuadratic | ColumnQuadratic
        self.hessian_alpha, self.hessian_point, self.hessian_curvature = np.inf, points[-1], 1.0
        self.rent = 0.0  # gradients that a fresher Hessian might have saved

    def follow(self, alphas: ndarray) -> tuple[ndarray, ndarray]:
        """The minimiser at each of some falling alphas, and the loss's gradient there."""
        first, most = len(self.alphas), 1 if self.accuracy.stopping else _WINDOW
        size = most
        while (done := len(self.alphas) - first) < len(alphas):
            window = alphas[done : done + size]
            window = window[(window >= _NEAR * self.alphas[-1]) & (window > 0)]
            if len(window) and not self.accuracy.polish and self._together(window):
                size = min(2 * size, most)
            elif len(self.alphas) - first < len(alphas):
                size = max(size // 2, 1) if len(window) else size
                self._alone(alphas[len(self.alphas) - first])
        return np.array(self.points[first:]), np.array(self.gradients[first:])

    def _together(self, alphas: ndarray) -> bool:
        """Advance several alphas with one Hessian. Keep those that lead and converge."""
        centers, gradients = self._extrapolate(alphas)
        middle, width = len(alphas) // 2, centers.shape[1]
        price = width**2 / (8 * width + 1200)  # of a Hessian, in gradients
        stale = (
            self.accuracy.stopping or self.rent > price or self._outgrown(centers[-1], alphas[-1])
        )
        if stale and not self._renew(centers[middle], alphas[middle], self.points[-1]):
            return False
        points = self.quadratic.steps(centers, gradients, alphas)
        pending, before, renewed = np.arange(len(alphas)), np.full(len(alphas), np.inf), False
        for _ in range(20):
            checkpoint()
            pending = pending[::-1]  # the quadratic's factor is already near the last that it saw
            current, levels = points[pending], alphas[pending]
            slopes, curvature = self.objective.gradient(current)
            if not (np.abs(slopes) < 1e15 * self.accuracy.slack).all():  # a wild step, or NaN
                break
            gradients[pending] = slopes
            # Much of the Hessian's change is in its overall size, which is free to correct.
            size = np.minimum(np.maximum(curvature / self.hessian_curvature, 0.5), 2)
            proposals = self.quadratic.steps(current, slopes / size[:, None], levels / size)
            fall = self._fall(current, slopes, proposals, levels)
            going = fall > self.accuracy.gap
            slow = going & (fall > 0.5 * before[pending])
            before[pending] = fall
            points[pending[going]] = proposals[going]
            pending = pending[going]
            self.rent += len(pending)
            if not len(pending):
                break
            if slow.any():
                worst = np.flatnonzero(slow)[0]
                if renewed or not self._renew(current[worst], levels[worst], current[worst]):
                    break
                renewed, before[:] = True, np.inf
        if self.rough and not self._trust_rough():
            return False
        solved = slice(pending.min(initial=len(alphas)))
        self._keep(alphas[solved], points[solved], gradients[solved])
        return not len(pending)

    def _alone(self, alpha: float) -> None:
        accuracy, levels = self.accuracy, np.array([alpha])
        point = np.clip(self.points[-1], self.terms.lower, self.terms.upper)
        value, before = self._value(point, alpha), np.inf
        target = accuracy.gap
        if (accuracy.polish or alpha == 0) and not accuracy.stopping:
            target = min(target, 1e-20 * accuracy.excess)
        elif alpha == 0:
            target = min(target, 1e-11 * accuracy.excess)
        for _ in range(_MOST_STEPS):
            checkpoint()
            gradient = self.objective.gradient(point[None])[0]
            # The last Hessian will do while its steps shrink fast.
            for fresh in (True,) if before == np.inf or accuracy.stopping else (False, True):
                if fresh and not self._renew(point, alpha, point):
                    raise ConvergenceError(
                        f"The {self.objective.loss.name} loss overflows. "
                        "Check the scale of y and of the offset."
                    )
                proposal = self.quadratic.steps(point[None], gradient, levels)
                fall = self._fall(point[None], gradient, proposal, levels)[0]
                if fall < 0.02 * before:
                    break
            move = proposal[0] - point
            if fall < 1e-10 * accuracy.excess and fall > 0.1 * before:
                self._refuse_endless(point, move, value, alpha)
            stalled = fall <= max(accuracy.gap, 1e-15 * abs(value)) and fall > 0.9 * before
            if self.rough and not self._trust_rough():
                before = np.inf
                continue
            if (fall <= target or stalled) and self.floor <= 1e3 * _LEAST_FLOOR:
                if alpha == 0 and isinstance(self.quadratic, ColumnQuadratic):
                    # Sweeps stop before their steps show it, so try the fit's own direction, and
                    # its part in the columns whose curvature has vanished.
                    typical = accuracy.curvature * (accuracy.slack / accuracy.slack[-1]) ** 2
                    for part in (True, self.quadratic.diagonal < 1e-4 * typical):
                        self._refuse_endless(point, point * part, value, alpha)
                return self._keep(levels, point[None], gradient)
            length, trial, new = self._search(point, proposal[0], value, fall, alpha)
            if not length:
                break
            # Where the loss is straight, as Huber's is, a floor on its curvature tames the step.
            lift = 1e-2 if length == 1 else 1 if length > 0.01 else 0.01 / length
            self.floor = min(max(self.floor * lift, _LEAST_FLOOR), 0.1)
            point, value, before = trial, new, fall if length == 1 else np.inf
        raise ConvergenceError(
            f"Newton's method did not converge at alpha={alpha:g}. Use larger alphas or a larger "
            "tol; for a loss of your own, check that it is convex and its derivatives are right."
        )

    def _search(
        self, point: ndarray, end: ndarray, value: float, fall: float, alpha: float
    ) -> tuple[float, ndarray, float]:
        """Backtrack from `end` until the objective falls enough: the length, point and value."""
        rounding = 1e-14 * (abs(value) + self.accuracy.excess)
        for length in 0.25 ** np.arange(60):
            trial = end if length == 1 else point + length * (end - point)
            if (new := self._value(trial, alpha)) <= value - 0.01 * length * fall + rounding:
                return length, trial, new
        return 0.0, point, value

    def _refuse_endless(self, point: ndarray, move: ndarray, value: float, alpha: float) -> None:
        """Raise if the loss has all but stopped falling, yet falls for ever along the move."""
        terms = self.terms
        is_open = np.where(move > 0, terms.upper, -terms.lower) == np.inf
        move = move * (is_open & (alpha * (terms.l1 + terms.l2) == 0))
        reach = self.objective.reach(move) * np.sqrt(self.accuracy.curvature / self.accuracy.excess)
        if reach > 1e-3 and self._value(point + 100 * move, alpha) < value:
            raise NoOptimumError(
                "No optimum exists: unpenalised columns separate the classes (or the zero counts "
                "from the rest), so the loss falls for ever as their coefficients grow. "
                "Use alphas above 0, and a penalty_factor above 0 for those columns."
            )

    def _renew(self, center: ndarray, alpha: float, start: ndarray) -> bool:
        """Take the Hessian at `center`. False if the loss overflows there."""
        objective, accuracy = self.objective, self.accuracy
        floor = self.floor * accuracy.curvature
        if accuracy.stopping:
            block = objective.blocks.first
            curvature = objective.curvature(block, center, floor)
            self.quadratic = ColumnQuadratic(
                block.Z,
                objective.working,
                block.weights,
                curvature,
                self.terms,
                accuracy.stopping,
                start,
            )
            mean = self.quadratic.mass.sum()
        else:
            hessian, mean = objective.hessian(center, floor, self.rough)
            if not np.isfinite(hessian.trace()):
                return False
            outputs = objective.working.outputs
            if outputs > 1 and self.terms.upper[-1] > 0:
                # Raising all intercepts changes nothing; curvature that way holds their sum still.
                hessian[-outputs:, -outputs:] += mean / outputs**2
            hessian.flat[:: len(hessian) + 1] *= 1 + (1e-6 if self.rough else 1e-12)
            self.quadratic = GramQuadratic(hessian, self.terms, accuracy.slack, start)
        self.hessian_alpha, self.hessian_point = alpha, center
        self.hessian_curvature, self.rent = mean, 0.0
        return bool(np.isfinite(mean))

    def _outgrown(self, point: ndarray, alpha: float) -> bool:
        """Whether the Hessian may overstate the curvature by so much that it hides the gap."""
        if alpha * _HESSIAN_SPAN >= self.hessian_alpha:
            return False
        if self.hessian_alpha == np.inf:
            return True
        self.hessian_alpha, floor = alpha, self.floor * self.accuracy.curvature
        return not self.objective.softening(self.hessian_point, point, floor) < _HESSIAN_SPAN

    def _trust_rough(self) -> bool:
        """Single precision hides weak directions, so give it up on meeting one."""
        if isinstance(self.quadratic, GramQuadratic) and self.quadratic.least_pivot() < 1e-4:
            self.rough, self.hessian_alpha = False, np.inf
        return self.rough

    def _extrapolate(self, alphas: ndarray) -> tuple[ndarray, ndarray]:
        """Continue the points and their gradients along a parabola through three earlier ones."""
        last = len(self.alphas) - 1
        earlier = range(max(last - _WINDOW, 0), last)
        known = [*(k for k in earlier if self.alphas[last] < self.alphas[k] < np.inf), last]
        stride = max(min(len(alphas) // 4 + 1, (len(known) - 1) // 2), 1)
        nodes = known[::-stride][: 3 if len(alphas) > 1 else 2]
        mixture = np.ones((len(nodes), len(alphas)))
        for (row, own), (_, other) in permutations(enumerate(self.alphas[k] for k in nodes), 2):
            mixture[row] *= (alphas - other) / (own - other)
        if np.abs(mixture).max() > 100:  # the earlier ones are too close together to tell
            nodes, mixture = nodes[:1], np.ones((1, len(alphas)))
        points, gradients = [self.points[k] for k in nodes], [self.gradients[k] for k in nodes]
        return mixture.T @ points, mixture.T @ gradients

    def _fall(self, points: ndarray, gradients: ndarray, ends: ndarray, alphas: ndarray) -> ndarray:
        """The objective's fall to first order in the loss: about twice the gap that remains."""
        linear = np.vecdot(gradients, ends - points)
        return linear - alphas * self.terms.change(points, ends)

    def _value(self, point: ndarray, alpha: float) -> float:
        return float(self.objective.value(point[None])[0] + alpha * self.terms.value(point))

    def _keep(self, alphas: ndarray, points: ndarray, gradients: ndarray) -> None:
        self.alphas.extend(alphas)
        self.points.extend(points)
        self.gradients.extend(gradients)
