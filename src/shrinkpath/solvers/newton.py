"""Newton's method along a path, on one working set. Its steps are in `kernels/newton.py`.

A small problem takes them in compiled code. In a large one near alphas advance together, which
makes each pass over X a matrix product; where that fails, they go singly, which always converges.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..kernels import active_set, newton, small
from ..kernels.hessian import steady
from ..kernels.newton import LEAST_FLOOR, NEAR, Goal
from ..penalty import Terms
from ..threads import checkpoint
from .descent import ColumnQuadratic, Stopping
from .objective import Objective
from .quadratic import GramQuadratic
from .separation import refuse_endless, refuse_separable

_WINDOW = 16  # the most alphas that advance together
_SCOUTS = 4  # of which these go first, so that the rest can be interpolated
_SOFTENING = 5  # the most that a row's curvature may have fallen since the Hessian was taken
_POLISHED = 1e-20  # of the excess
_STALLED = 1e-8  # of the excess: only below this are steps that gain nothing put down to rounding
_MOST_RISE = 0.01  # of the excess: a step that may rise by more is cut back by a line search
_COMPILED_RUN = 128  # alphas before Python gets a look at Ctrl-C


class Accuracy(NamedTuple):
    """What Newton's method aims for, and the scales that make its thresholds relative."""

    excess: float  # the null model's loss above a perfect fit's
    curvature: float  # a typical second derivative of the loss
    gap: float  # how far above its minimum the objective may end
    slack: ndarray  # a negligible gradient, for each entry of a point
    polish: bool  # go on to rounding error, where that costs little
    rough: bool = False  # whether Hessians are within the range of single precision
    stopping: Stopping | None = None  # for sweeps, if they replace the Hessian matrix


class Newton:
    """Fills the rows of `points` and `gradients`, one for each alpha, from the leading ones.

    If given, `residuals` is filled with each point's weighted downhill slopes, (m, K, n).
    """

    def __init__(
        self,
        objective: Objective,
        terms: Terms,
        accuracy: Accuracy,
        alphas: ndarray,
        points: ndarray,
        gradients: ndarray,
        residuals: ndarray | None = None,
    ) -> None:
        self.objective, self.terms, self.accuracy = objective, terms, accuracy
        self.alphas, self.points, self.gradients = alphas, points, gradients
        self.l1, self.l2, self.lower, self.upper = terms
        self.residuals, self.rough = residuals, accuracy.rough
        self.spare = np.empty((2, len(self.l1)))
        self.price = 1.0 if accuracy.stopping else objective.hessian_price
        self.quadratic: GramQuadratic | ColumnQuadratic
        # Where the Hessian was taken, its mean curvature, and the gradients that it has cost since.
        self.taken_at, self.taken_alpha, self.taken_floor = points[0], np.inf, LEAST_FLOOR
        self.mean_curvature, self.rent = 1.0, np.inf

    def follow(self, first: int) -> None:
        """Solve from row `first` on."""
        accuracy, count = self.accuracy, len(self.alphas)
        stop = count - (self.alphas[-1] == 0)
        if accuracy.polish and not accuracy.stopping:
            self._singly(first, stop, min(accuracy.gap, _POLISHED * accuracy.excess))
        elif accuracy.stopping or not self.objective.has_dear_passes:
            self._singly(first, stop, accuracy.gap)
        else:
            self._in_windows(first, stop)
        if stop < count:
            self._unpenalised()

    def evaluate(self, point: ndarray, t: int, gradient: ndarray) -> None:
        gradient[:] = self._gradients(point[None], np.array([t]))[0][0]

    def renew(self, point: ndarray, start: ndarray, floor: float) -> bool:
        objective, accuracy = self.objective, self.accuracy
        self.taken_at, self.taken_floor, self.rent = point.copy(), floor, 0.0
        floor *= accuracy.curvature
        if accuracy.stopping:
            block = objective.blocks.first
            self.quadratic = ColumnQuadratic(
                block.Z,
                objective.working,
                block.weights,
                objective.curvature(block, point, floor),
                self.terms,
                accuracy.stopping,
                start.copy(),
            )
            return bool(np.isfinite(self.quadratic.mass.sum()))
        hessian, outputs = objective.hessian(point, floor, self.rough), objective.working.outputs
        lift = small.ROUGH_LIFT if self.rough else 1e-12
        self.mean_curvature = steady(hessian, outputs, bool(self.upper[-1] > 0), lift)
        if not self.mean_curvature > 0:
            was_rough, self.rough = self.rough, False
            return was_rough and self.renew(point, start, self.taken_floor)
        self.quadratic = GramQuadratic(hessian, self.terms, accuracy.slack, start)
        return True

    def propose(self, point: ndarray, gradient: ndarray, alpha: float, end: ndarray) -> bool:
        end[:] = self._steps(point[None], gradient[None], np.array([alpha]))[0]
        return True

    def _singly(self, first: int, stop: int, target: float) -> None:
        accuracy, spare = self.accuracy, self.spare
        stalled = min(accuracy.gap, _STALLED * accuracy.excess)
        enough = max(target, stalled, 1e-15 * accuracy.excess)
        goal = Goal(target, enough, self.price, _MOST_RISE * accuracy.excess)
        table = self.points, self.gradients
        while first < stop and self.rough and self.objective.is_small:
            checkpoint()
            end = min(first + _COMPILED_RUN, stop)
            first = small.follow(self._compiled(), goal, self.alphas[:end], *table, first, spare)
            self.rough = first == end
        if first < stop:
            with np.errstate(all="ignore"):
                first = newton.follow(self, goal, self.alphas[:stop], *table, first, spare)
            self.taken_alpha = self.alphas[stop - 1]
        if first < stop:
            raise ConvergenceError(
                f"Newton's method did not converge at alpha={self.alphas[first]:g}. "
                "Check the scale of y and of any offset."
            )

    def _compiled(self) -> small.Small:
        rows, size = self.objective.rows(self.objective.blocks.first), len(self.l1)
        return small.Small(
            rows,
            *self.terms,
            bool(np.count_nonzero(self.l2)),
            self.accuracy.slack,
            float(self.accuracy.curvature),
            np.empty((1, *rows.y.shape)) if self.residuals is None else self.residuals,
            np.empty((2, *rows.y.shape)),
            np.empty((size, len(rows.weights)), np.float32),
            np.empty((size, size), np.float32),
            np.empty((size, size)),
            np.empty((size, size)),
            np.empty(size, np.intp),
            np.empty((active_set.STATE_ROWS, size)),
            np.empty(3),
            np.empty((4, size)),
        )

    def _in_windows(self, first: int, stop: int) -> None:
        size, alphas = _WINDOW // 2, self.alphas
        while first < stop:
            near = alphas[first] >= NEAR * alphas[first - 1]
            end = min(first + size, stop)
            if end < stop < end + size // 4:  # spare a pass for the last few
                end = stop
            solved = self._together(first, end) if near else first
            if solved == end:
                first, size = end, min(2 * size, _WINDOW)
            else:
                self._singly(solved, solved + 1, self.accuracy.gap)
                first, size = solved + 1, max(size // 2, 1) if near else size

    def _together(self, first: int, stop: int) -> int:
        """Advance some alphas with one Hessian. Return the first that didn't converge, if any."""
        alphas, points, gradients = self.alphas, self.points, self.gradients
        stride = -(-(stop - first) // _SCOUTS)
        pending, trials = np.arange(stop - 1, first - 1, -stride)[::-1], points.copy()
        waiting = np.setdiff1d(np.arange(first, stop), pending)
        centers, slopes = self._extrapolated(pending, np.full(len(pending), first), stride)
        middle = len(pending) // 2
        stale = self.rent > self.price or self._outgrown(centers[-1], alphas[stop - 1])
        if stale and not self._renew_for(pending[middle], centers[middle], points[first - 1]):
            return first
        trials[pending] = self._steps(centers, slopes, alphas[pending])
        before, renewed = np.full(stop, np.inf), False
        for _ in range(20):
            pending = pending[::-1]  # the quadratic's factor is already near the last that it saw
            current, levels = trials[pending], alphas[pending]
            slopes, curvature = self._gradients(current, pending)
            if not (np.abs(slopes) < 1e15 * self.accuracy.slack).all():  # a wild step, or NaN
                break
            points[pending], gradients[pending] = current, slopes
            # Much of the Hessian's change is in its overall size, which is free to correct.
            size = np.clip(curvature / self.mean_curvature, 0.5, 2)
            trials[pending] = ends = self._steps(current, slopes / size[:, None], levels / size)
            falls = np.vecdot(slopes, ends - current) - levels * self.terms.change(current, ends)
            going = ~(falls <= self.accuracy.gap)
            slow = pending[going & (falls > 0.5 * before[pending])]
            before[pending], pending = falls, pending[going]
            self.rent += len(pending)
            if len(slow):
                if renewed or not self._renew_for(slow[0], points[slow[0]], points[slow[0]]):
                    break
                renewed, before[:] = True, np.inf
            elif len(waiting) and falls.max() < 100 * self.accuracy.gap:
                scouts = stop - (stop - 1 - waiting) // stride * stride
                centers, slopes = self._extrapolated(waiting, scouts, stride)
                trials[waiting] = self._steps(centers, slopes, alphas[waiting])
                pending, waiting = np.union1d(pending, waiting), waiting[:0]
            if not len(pending):
                break
        return min([stop, *pending, *waiting])

    def _extrapolated(self, rows: ndarray, stops: ndarray, stride: int) -> tuple[ndarray, ndarray]:
        centers, slopes = np.empty((2, len(rows), len(self.l1)))
        table = self.alphas, self.points, self.gradients
        for t, stop, center, slope in zip(rows, stops, centers, slopes, strict=True):
            newton.extrapolate(*table, stop, stride, self.alphas[t], center, slope)
        return centers, slopes

    def _gradients(self, points: ndarray, rows: ndarray) -> tuple[ndarray, ndarray]:
        checkpoint()
        gradients, curvature, parts = self.objective.gradient(points, self.residuals is not None)
        if self.residuals is not None:
            self.residuals[rows] = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
        return gradients, curvature

    def _steps(self, centers: ndarray, gradients: ndarray, alphas: ndarray) -> ndarray:
        quadratic = self.quadratic
        ends = quadratic.steps(centers, gradients, alphas)
        if self.rough and isinstance(quadratic, GramQuadratic):
            self.rough = quadratic.least_pivot() >= small.ROUGH_PIVOT
            if not self.rough and self.renew(self.taken_at, centers[0], self.taken_floor):
                return self.quadratic.steps(centers, gradients, alphas)
        return ends

    def _renew_for(self, t: int, point: ndarray, start: ndarray) -> bool:
        self.taken_alpha = self.alphas[t]
        return self.renew(point, start, LEAST_FLOOR)

    def _outgrown(self, point: ndarray, alpha: float) -> bool:
        """Whether the Hessian may overstate the curvature by so much that it hides the gap."""
        if alpha * _SOFTENING >= self.taken_alpha:
            return False
        self.taken_alpha, floor = alpha, LEAST_FLOOR * self.accuracy.curvature
        return not self.objective.softening(self.taken_at, point, floor) < _SOFTENING

    def _unpenalised(self) -> None:
        """Solve at the last alpha, 0. Pause to look for separation before rounding can hide it."""
        accuracy, objective, points = self.accuracy, self.objective, self.points
        before, last, moving = points[-2].copy(), len(points) - 1, True
        open_sides = np.isinf([self.lower, self.upper])
        noticeable = 1e-3 * np.sqrt(accuracy.excess / accuracy.curvature)  # as a change of score
        for depth in (1e-7, 1e-11) if accuracy.stopping else (1e-7, 1e-10, _POLISHED):
            if depth == 1e-10 and not moving:
                continue
            self._singly(last, last + 1, min(accuracy.gap, depth * accuracy.excess))
            point, step = points[-1], self.spare[1] - points[-1]
            moves = [point, step] if (moving := objective.reach(step) > noticeable) else [point]
            if accuracy.stopping and isinstance(self.quadratic, ColumnQuadratic):
                # Sweeps stop before their steps show it, so try the columns with no curvature left.
                typical = accuracy.curvature * (accuracy.slack / accuracy.slack[-1]) ** 2
                moves.append(point * (self.quadratic.diagonal < 1e-4 * typical))
            for move in moves if objective.loss.may_fall_for_ever else ():
                move = move * np.where(move > 0, open_sides[1], open_sides[0])
                refuse_endless(objective, point, move, noticeable)
            several = depth == _POLISHED and objective.working.outputs > 1 and objective.is_modest
            if several and objective.reach(point - points[-2]) > 0.1:  # though the loss stood still
                refuse_separable(objective, open_sides)
            points[-2] = point  # where the next stage starts
        points[-2] = before
