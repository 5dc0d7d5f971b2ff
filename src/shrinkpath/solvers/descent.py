"""A penalised quadratic too large for its matrix, solved by sweeps over the columns."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from ..design import Columns
from ..errors import ConvergenceError
from ..kernels.descent import curvatures, lone_falls, restrain, sweep
from ..penalty import Terms
from ..threads import checkpoint
from .working import WorkingSet

MOST_GRAM = 4000  # the side of the largest matrix that is formed and factored
_MEMORY = 6  # sweeps between extrapolations


class SlowSweeps(ConvergenceError):
    """Sweeps crawl. Up to MOST_GRAM coordinates, the caller turns to their matrix instead."""


@dataclass
class Stopping:
    """When sweeps may stop: within `gap` of the minimum, or within `slack` of optimality.

    The gap that remains is some multiple of the last sweep's fall, and correlated columns make the
    multiple large. So every tenth solve is a probe, which runs far past the mark and measures it.
    """

    gap: float
    slack: float
    multiple: float = 3.0
    solves: int = 0

    @staticmethod
    def within(gap: float, slack: float, entries: int) -> "Stopping":
        """A rule that keeps well inside `gap`: the further, the cheaper the sweeps are."""
        return Stopping(gap / 2 / min(max(5e5 / (entries + 1), 1), 100), slack)

    def learn(self, measured: float) -> None:
        # Where one probe meets slow progress, the next alphas may meet far slower.
        self.multiple = max(3.0, 2 * measured, min(measured, 100) * measured, self.multiple / 2)


class ColumnQuadratic:
    """The quadratic whose Hessian is Z'HZ, plus the penalty.

    A point holds the working coefficients, then the K intercepts. H is diag(`curvature`), or under
    softmax, with probabilities p as the curvature, w (diag(p) - p p') in each row.
    """

    def __init__(
        self,
        Z: Columns,
        working: WorkingSet,
        weights: ndarray,
        curvature: ndarray,
        terms: Terms,
        stopping: Stopping,
        start: ndarray,
    ) -> None:
        self.Z, self.working, self.terms, self.stopping = Z, working, terms, stopping
        self.last, self.width = start, len(working.coordinates)
        self.weights, self.curvature = weights, curvature
        self.intercept = bool(terms.upper[-1] > 0)
        self.h = np.ascontiguousarray(weights * curvature)
        self.parts = working.parts
        self.ridge_cells = np.empty(0, np.intp)
        if working.outputs > 1:
            cells = working.complete()
            l1, l2, lower, upper = terms.take(cells)
            plain = (l1 == 0) & (l2 == l2[0]) & (lower == -np.inf) & (upper == np.inf)
            self.ridge_cells = cells[:, plain.all(axis=0)]
            self.others = np.maximum(1 - curvature, 1e-12)
            self.h *= self.others
        self.mass = self.h.sum(axis=1)
        self.classes, diagonal = [], []  # what `sweep` needs to know of each
        for part, h, mass in zip(self.parts, self.h, self.mass, strict=True):
            places, mass = working.places[part], mass if self.intercept else np.inf
            mean, own = curvatures(Z.stored, places, h, self.intercept)
            self.classes.append((Z.stored, places, Z.shift, h, mass, mean, own, *terms.take(part)))
            diagonal.append(own)
        self.diagonal = np.concatenate([*diagonal, self.mass])

    @property
    def _patience(self) -> int:
        """The sweeps that take as long as a few solves by the matrix would."""
        width, (outputs, n) = self.width, self.h.shape
        if width > MOST_GRAM:
            return 100_000
        entries = self.Z.stored[0].size * width / max(len(self.working.columns), 1)
        by_matrix = width**3 / 12 + (n * width**2 / 50 if outputs > 1 else 0)  # in nanoseconds
        return 20 + int(by_matrix / (entries + 30_000))

    def steps(self, centers: ndarray, gradients: ndarray, alphas: ndarray) -> ndarray:
        """The minimiser of the quadratic that has this gradient at this point, for one alpha."""
        (center,), (gradient,), (alpha,), stopping = centers, gradients, alphas, self.stopping
        if np.array_equal(center, self.last) and stopping.solves and alpha:
            # What a sweep would gain if no step changed another's gradient: this needs no pass.
            stiffness = self.diagonal + alpha * self.terms.l2
            fall = lone_falls(center, gradient, alpha, stiffness, *self.terms)
            if fall * stopping.multiple <= 3 * stopping.gap:
                return centers
        return self.minimise(center, gradient, np.zeros(self.h.shape), alpha)[None]

    def minimise(
        self, center: ndarray, gradient: ndarray, residual: ndarray, alpha: float
    ) -> ndarray:
        """The minimiser, if the gradient at `center` is gradient + Z'residual.

        `residual` is changed, so that the same then holds at the minimiser.
        """
        stopping = self.stopping
        # With no penalty, curvature can fade so fast that the last probe says nothing.
        probing = stopping.solves % 10 == 0 or not alpha
        stopping.solves += 1
        point, moved = self._within(center, self.last)
        if moved:
            residual += self.response(point - center)[0]
        history, mark, since = [point.copy()], 0.0, 0.0
        for count in range(1, self._patience):
            checkpoint()
            fall, worst = self._sweep(point, gradient, alpha, residual)
            since += fall
            if worst <= stopping.slack / 10 or not np.isfinite(fall):
                break
            if not mark and fall * stopping.multiple <= stopping.gap:
                if not probing:
                    break
                mark, since = fall, 0.0
            if mark and count > _MEMORY and fall * stopping.multiple <= stopping.gap / 100:
                break
            history.append(point.copy())
            if len(history) > _MEMORY:
                point, gain = self._leap(history, residual, gradient, alpha)
                history, since = [point.copy()], since + gain
        else:
            raise SlowSweeps(f"Coordinate descent did not converge at alpha={alpha:g}.")
        if mark:
            stopping.learn(since / mark)
        self.last = point
        return point

    def _sweep(
        self, point: ndarray, gradient: ndarray, alpha: float, residual: ndarray
    ) -> tuple[float, float]:
        """One pass over the classes in turn, each with its intercept, changing both arrays."""
        fall = worst = 0.0
        # A class's step changes the others' residuals by their probability times `spill`.
        spill = np.zeros(residual.shape[1]) if len(self.parts) > 1 else None
        for k, (part, known) in enumerate(zip(self.parts, self.classes, strict=True)):
            own, level = residual[k], gradient[self.width + k]
            if spill is not None:
                own += self.curvature[k] * spill
                before = own.copy()
            lift, gain, violation = sweep(*known, gradient[part], level, alpha, point[part], own)
            point[self.width + k] += lift
            fall, worst = fall + gain, max(worst, violation)
            if spill is not None:
                spill += (before - own) / self.others[k]
                own -= self.curvature[k] * spill
        if spill is not None:
            residual += self.curvature * spill
        if self.ridge_cells.size:
            # A shift common to all classes is felt only by the ridge, so sweeps barely move it.
            point[self.ridge_cells] -= point[self.ridge_cells].mean(axis=0)
        return fall, worst

    def _leap(
        self, history: list[ndarray], residual: ndarray, gradient: ndarray, alpha: float
    ) -> tuple[ndarray, float]:
        """Anderson extrapolation: jump to where recent sweeps are heading, if that is better."""
        points = np.array(history)
        point, moves = points[-1], np.diff(points, axis=0)
        overlap = moves @ moves.T
        overlap += (1e-13 * overlap.trace() + 1e-300) * np.eye(len(moves))
        mixture = np.linalg.solve(overlap / overlap.trace(), np.ones(len(moves)))
        heading = (mixture / mixture.sum()) @ (points[1:] - point)
        for length in (1, 0.25):
            trial = self._within(point + length * heading, point)[0]
            change, scores = self.response(trial - point)
            gain = gradient @ (trial - point) + np.vdot(scores, residual + change / 2)
            gain -= alpha * self.terms.change(point, trial)
            if gain > 0:
                residual += change
                return trial, gain
        return point, 0.0

    def _within(self, point: ndarray, near: ndarray) -> tuple[ndarray, bool]:
        out, (l1, _, lower, upper) = np.empty(len(point)), self.terms
        return out, restrain(point, near, l1, lower, upper, out)

    def response(self, move: ndarray) -> tuple[ndarray, ndarray]:
        """-H s and s, for the change s in the scores that a move makes."""
        scores = self.Z.times(self.working.spread(move[None, : self.width])[0])
        scores += move[self.width :, None]
        if len(scores) == 1:
            return -self.h * scores, scores
        mean = (self.curvature * scores).sum(axis=0)
        return self.weights * self.curvature * (mean - scores), scores
