"""How a smooth fit responds to its rows: its leverages and its degrees of freedom."""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy import linalg

from ...design import Block, DenseDesign
from ...losses import Squared
from ...problem import Problem
from ...solvers import Solution
from ...solvers.objective import Objective
from ...solvers.squared import fits_from_moments
from ...solvers.working import WorkingSet
from .closed_form import row_kernel

MOST_SIDE = 10_000  # of a dense square matrix
_JITTER = 1e-12  # of each diagonal entry, so that redundant columns leave a Cholesky factor
_CHUNK = 256


def freedom(problem: Problem, fits: Solution) -> tuple[ndarray, ndarray, ndarray]:
    """For each fit and coordinate: whether no kink or bound holds it, its value, and the penalty's
    curvature there."""
    terms, power, alphas = problem.terms, problem.penalty.power, fits.alphas[:, None]
    coef = np.zeros((len(alphas), len(terms.l1)))
    coef.reshape(len(alphas), problem.loss.outputs, -1)[:, :, fits.columns] = fits.coef
    kinked = (alphas * terms.l1 > 0) & (coef == 0) & (power != 2)
    moving = ~kinked & (coef > terms.lower) & (coef < terms.upper)
    bend = alphas * terms.l2
    if power is not None and power > 1:
        size = np.maximum(np.abs(coef), 1e-100)
        bend = alphas * terms.l1 * power * (power - 1) * size ** (power - 2)
    return moving, coef, np.where(moving, bend, 0)


class Curvature:
    """The Hessian at one fit after another, over the coordinates that are free to move."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        squared = isinstance(problem.loss, Squared) and problem.design.intercept
        self._from_moments = squared and fits_from_moments(problem, 100)
        self._objective: Objective | None = None
        self._last: tuple[Any, ...] = (None,)
        self._rotation: tuple[ndarray, ndarray, ndarray] | None = None

    def degrees_of_freedom(self, fit: Solution) -> float:
        """The trace of the hat matrix, intercept included."""
        _, _, hessian, root = self._factor(fit)
        return float((root @ hessian * root).sum())

    def left_out_scores(self, fit: Solution, scores: ndarray) -> ndarray:
        """A fit's scores, each after one Newton step towards the fit without its row."""
        objective, point, _, root = self._factor(fit)
        # Squared loss under the lasso has one Hessian for as long as the same columns move.
        squared = isinstance(self.problem.loss, Squared)
        if not (squared and objective is self._last[0] and np.array_equal(root, self._last[1])):
            self._last = objective, root, self._reach(objective, point, root)
        (reach, bend), design, loss = self._last[2], self.problem.design, self.problem.loss
        slope = loss.gradient_hessian(design.y, scores)[0]
        if loss.outputs == 1:
            reach, bend = reach.ravel(), bend.ravel()
            return scores + reach * slope / np.maximum(1 - reach * bend, _JITTER)
        slack = np.eye(loss.outputs) - reach @ bend
        return scores + np.linalg.solve(slack, reach @ slope[:, :, None])[:, :, 0]

    def _reach(self, objective: Objective, point: ndarray, root: ndarray) -> ndarray:
        """For each row: w z' H⁻¹ z, its scores' change for a unit of its slope; and its Hessian."""
        working, width, outputs = objective.working, objective.width, self.problem.loss.outputs

        def shift(block: Block) -> list[ndarray]:
            reach = np.zeros((len(block.weights), outputs, outputs))
            for first in range(0, len(root), _CHUNK):
                part = root[first : first + _CHUNK]
                table = working.spread(part[:, :width]).reshape(len(part) * outputs, -1)
                scores = block.Z.times(table).reshape(len(part), outputs, -1)
                scores += part[:, width:, None]
                reach += np.einsum("rki,rli->ikl", scores, scores)
            reach *= block.weights[:, None, None]
            bend = objective.curvature(block, point, 0.0).T[:, :, None]
            if outputs > 1:
                bend = bend * (np.eye(outputs) - bend.swapaxes(1, 2))
            return [np.stack([reach, bend])]

        return np.concatenate(objective.blocks.reduce(shift), axis=1)

    def _factor(self, fit: Solution) -> tuple[Objective, ndarray, ndarray, ndarray]:
        """The objective, the fit's point, the loss's Hessian H, and R with R'R = (H + P)⁻¹."""
        design, outputs = self.problem.design, self.problem.loss.outputs
        (mask,), (coef,), (bend,) = freedom(self.problem, fit)
        moving, coef, bend = np.flatnonzero(mask), coef[mask], bend[mask]
        working = WorkingSet(moving, design.p, outputs)
        shared = len(moving) == outputs * len(working.columns)  # by all classes
        rotate = shared and np.count_nonzero(bend) > design.n * outputs
        side = design.n * outputs if rotate else len(moving)
        if side > MOST_SIDE:
            raise ValueError(
                f"The fit at alpha={fit.alphas[0]:.3g} has {side:,} free coefficients and as many "
                f"rows, past the limit of {MOST_SIDE:,} for its Hessian. Use cv_path with cv=10."
            )
        if rotate:
            objective, bend = self._in_row_space(fit, working.columns, bend[: len(working.columns)])
            point = np.zeros(objective.width + outputs)
        else:
            last = self._objective
            same = last is not None and np.array_equal(last.working.coordinates, moving)
            objective = (
                last if last and same else Objective(design, self.problem.loss, working, False)
            )
            self._objective, point = objective, np.append(coef, fit.intercept[0])
        if self._from_moments and not rotate:
            hessian, scale = np.eye(len(point)), design.scaling.scale[moving]
            covariance = design.moments.covariance[np.ix_(moving, moving)]
            hessian[:-1, :-1] = covariance / np.outer(scale, scale)
        else:
            hessian = objective.hessian(point, 0.0, False)
        kept = np.arange(len(hessian) if design.intercept else len(bend))
        matrix = (hessian + np.diag(np.append(bend, np.zeros(outputs))))[np.ix_(kept, kept)]
        size = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        matrix = matrix / np.outer(size, size) + _JITTER * np.eye(len(kept))
        root = np.zeros((len(kept), len(hessian)))
        if len(kept):
            root[:, kept] = linalg.lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0] / size
        return objective, point, hessian, root

    def _in_row_space(
        self, fit: Solution, columns: ndarray, bend: ndarray
    ) -> tuple[Objective, ndarray]:
        """The same response to rows from at most n rotated columns, and their penalty."""
        design, loss = self.problem.design, self.problem.loss
        l2, last = bend / bend.max(), self._rotation
        if not (last and np.array_equal(last[0], columns) and np.allclose(last[1], l2, 1e-12, 0)):
            values, vectors = np.linalg.eigh(row_kernel(design, columns[l2 > 0], l2[l2 > 0]))
            free = design.block(columns[l2 == 0]).Z.array().T
            last = columns, l2, np.hstack([vectors * np.sqrt(np.maximum(values, 0)), free])
        self._rotation, X = last, last[2]
        rotated = DenseDesign(
            X,
            np.arange(design.n),
            design.y,
            design.weights,
            1.0,
            fit.scores(design)[0],
            False,
            design.intercept,
        )
        working = WorkingSet(np.arange(X.shape[1] * loss.outputs), X.shape[1], loss.outputs)
        penalty = bend.max() * (np.arange(X.shape[1]) < design.n)
        return Objective(rotated, loss, working, False), np.tile(penalty, loss.outputs)
