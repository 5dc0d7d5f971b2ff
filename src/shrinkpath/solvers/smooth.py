"""Any smooth loss: Newton's method on each working set of the path loop."""

import numpy as np
from numpy import ndarray

from ..penalty import Terms
from ..problem import Problem
from ..threads import cached_property
from .base import NullModel
from .descent import Stopping
from .level import null_model
from .newton import Accuracy, Newton
from .objective import Objective
from .rotation import Rotation, gains_from_rotation
from .screening import ScreenedSolver
from .solution import Solution
from .spectral import shortest
from .working import Fits, WorkingSet

_SAFETY = 0.4  # Newton's estimate of the gap is twice the gap, if its Hessian is right


class SmoothSolver(ScreenedSolver):
    def __init__(self, problem: Problem, count: int) -> None:
        super().__init__(problem)
        design, outputs = self.design, self.loss.outputs
        most = min(design.n / 4, 150 + 10 * count, 1000 if self.dense or outputs == 1 else 300)
        size = design.p * outputs
        self.whole = size <= max(most, 100)
        if self.whole and self.dense and count > 10 and design.entries > 5e5 and size > 80:
            # The early fits use few columns, and their Hessians are far cheaper without the rest.
            self.whole, self.most_screened = False, 0.3 * size
        self.polish = count <= 10 and count * design.entries <= 1e6
        if not design.in_memory:  # passes are dear, and each reads all columns anyway
            self.whole, self.polish = True, self.polish and count == 1
        self._objective: Objective
        self._key: tuple[bool, bytes] | None = None
        self._kept: ndarray | None  # the residuals of the latest `_fit`

    @cached_property
    def null(self) -> NullModel:
        design = self.design
        if not self.whole:
            blocks = design.blocks(np.empty(0, np.intp), in_one_block=True)
            return null_model(self.problem, blocks, lambda _, pulls: design.gradient(pulls))
        everything = self._working(np.arange(design.p * self.loss.outputs))
        blocks = self._objective_on(everything, False).blocks
        return null_model(self.problem, blocks, lambda block, pulls: block.Z.dots(pulls))

    @cached_property
    def stopping(self) -> Stopping:
        gap = _SAFETY * self.problem.tol * self.null.excess
        return Stopping.within(gap, 1e-12 * self.gradient_scale, self.design.entries)

    @cached_property
    def rough(self) -> bool:
        """Whether to try Hessians in single precision."""
        sizes = self.design.scaling.spread * self.null.curvature**0.5
        return not np.count_nonzero(sizes[(sizes < 3e-8) | (sizes > 3e7)])

    def _objective_on(self, working: WorkingSet, sweeps: bool) -> Objective:
        """The objective on a working set: the last one, if the set is the same."""
        key = sweeps, working.coordinates.tobytes()
        if key != self._key:
            self._key, self._objective = key, Objective(self.design, self.loss, working, sweeps)
        return self._objective

    def _favours_sweeps(self, working: WorkingSet, ridge: ndarray) -> bool:
        """Whether sweeps over the working columns would be quicker than their Hessian."""
        design, outputs, width = self.design, self.loss.outputs, len(working.coordinates)
        if self.whole or width < max(200, self.least_swept):
            return False
        if not self.dense:
            return width > 400 or design.entries > 1e5
        spread = design.scaling.spread[working.columns]
        easy = ridge.mean() > 0.1 * self.null.curvature * spread.max() ** 2
        # A sweep's cost grows with the classes, and a Hessian's with their square.
        most = 800 if outputs > 8 else min(300 + 16 * design.n**0.5, 3000)
        return width > min(most, (250 if easy else 500) + design.n * outputs)

    def _fit(self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits) -> Fits:
        design, null, outputs = self.design, self.null, self.loss.outputs
        width = len(working.coordinates)
        sweeps = self._favours_sweeps(working, alphas[-1] * terms.l2)
        objective = self._objective_on(working, sweeps)
        sizes = self.gradient_sizes[working.coordinates % design.p]
        accuracy = Accuracy(
            null.excess,
            null.curvature,
            gap=_SAFETY * self.problem.tol * null.excess,
            slack=1e-12 * np.concatenate([sizes, [null.noise] * outputs]) + 1e-300,
            polish=self.polish,
            rough=self.rough and objective.is_dense and not sweeps,
            stopping=self.stopping if sweeps else None,
        )
        known, levels = len(trail.alphas), np.concatenate([trail.alphas, alphas])
        points, gradients = np.empty((2, len(levels), width + outputs))
        points[:known, :width], points[:known, width:] = trail.coef, trail.intercept
        gradients[:known, :width], gradients[:known, width:] = trail.gradient, trail.balance
        screened = not self.whole and width <= self.most_screened
        residuals = np.empty((len(levels), outputs, design.n)) if screened else None
        terms = terms.with_intercepts(outputs, design.intercept)
        newton = Newton(objective, terms, accuracy, levels, points, gradients, residuals)
        newton.follow(known)
        if accuracy.rough:
            self.rough = newton.rough
        self._kept = None if residuals is None else residuals[known:].reshape(-1, design.n)
        points, gradients = points[known:], gradients[known:]
        coef, gradient = points[:, :width].copy(), gradients[:, :width].copy()
        return Fits(alphas, coef, gradient, points[:, width:], gradients[:, width:])

    def _residuals(self, working: WorkingSet, fits: Fits) -> ndarray:
        if self._kept is None:
            return self._objective.residuals(np.hstack([fits.coef, fits.intercept]))
        return self._kept

    def _solution(self, working: WorkingSet, terms: Terms, fits: Fits) -> Solution:
        if working.outputs > 1:
            fits = fits._replace(coef=_centre_classes(working, terms, fits))
        return super()._solution(working, terms, fits)

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        if alphas[-1] > 0 and terms is self.problem.terms and gains_from_rotation(self.problem):
            return self._solve_rotated(alphas, terms)
        solution = super()._solve_falling(alphas, terms, start)
        unpenalised, coef = (alphas == 0) | (np.count_nonzero(terms.penalised) == 0), solution.coef
        if unpenalised[-1] and terms.unbounded and 0 < len(solution.columns) <= 4000:
            coef[unpenalised] = shortest(self.design, solution.columns, coef[unpenalised])
        return solution

    def _solve_rotated(self, alphas: ndarray, terms: Terms) -> Solution:
        rotation, m = Rotation(self.problem), len(alphas)
        inner = SmoothSolver(rotation.problem, m)
        inner.whole = inner.design.p * self.loss.outputs <= 3000
        rotated = ScreenedSolver._solve_falling(inner, alphas, rotation.problem.terms, None)
        slopes, intercept = rotated.in_original_units()
        points = np.hstack([rotated.coef.reshape(m, -1), rotated.intercept])
        residuals = inner._objective.residuals(points)
        coef = rotation.undo(slopes.reshape(len(residuals), -1)).reshape(m, -1)
        gradient, balance = rotation.Z.dots(residuals), residuals.sum(axis=1)
        fits = Fits(alphas, coef, gradient.reshape(m, -1), intercept, balance.reshape(m, -1))
        working = self._working(np.flatnonzero(terms.movable))
        return self._solution(working, terms.take(working.coordinates), fits)


def _centre_classes(working: WorkingSet, terms: Terms, fits: Fits) -> ndarray:
    """Adding one number to a column's coefficient in every class changes no probability.

    Of the shifts that leave the penalty as it is, take the one that leaves the least norm.
    """
    outputs, cells = working.outputs, working.complete()
    if not cells.size:
        return fits.coef
    l1, l2, lower, upper = terms.take(cells)
    table, alphas = fits.coef[:, cells], fits.alphas[:, None]
    ordered, shift = np.sort(table, axis=1), table.mean(axis=1)
    between_medians = np.clip(shift, ordered[:, (outputs - 1) // 2], ordered[:, outputs // 2])
    shift = np.where(alphas * l1[0] > 0, between_medians * (l2[0] == 0), shift)
    shift = np.clip(shift, ordered[:, -1] - upper[0], ordered[:, 0] - lower[0])
    shift *= (alphas == 0) | ((l1 == l1[0]) & (l2 == l2[0])).all(axis=0)
    coef = fits.coef.copy()
    coef[:, cells] -= shift[:, None]
    return coef
