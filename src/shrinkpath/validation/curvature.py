"""How a smooth fit responds to its rows: its leverages and its degrees of freedom."""

import numpy as np
from numpy import ndarray
from scipy import linalg

from ..design import Block, DenseDesign
from ..problem import Problem
from ..solvers import Solution
from ..solvers.objective import Objective
from ..solvers.screening import WorkingSet
from .spectrum import row_kernel

MOST_SIDE = 10_000  # of a dense square matrix
_JITTER = 1e-12  # of each diagonal entry, so that redundant columns leave a Cholesky factor
_CHUNK = 256


def moving_coordinates(problem: Problem, fit: Solution) -> tuple[ndarray, ndarray, ndarray]:
    """The coordinates that no kink or bound holds, their values, and the penalty's curvature."""
    terms, power, alpha = problem.terms, problem.penalty.power, fit.alphas[0]
    coef = np.zeros(len(terms.l1))
    coef.reshape(problem.loss.outputs, -1)[:, fit.columns] = fit.coef[0]
    kinked = (alpha * terms.l1 > 0) & (coef == 0) & (power != 2)
    moving = np.flatnonzero(~kinked & (coef > terms.lower) & (coef < terms.upper))
    coef, bend = coef[moving], alpha * terms.l2[moving]
    if power is not None and power > 1:
        size = np.maximum(np.abs(coef), 1e-100)
        bend = alpha * terms.l1[moving] * power * (power - 1) * size ** (power - 2)
    return moving, coef, bend


class Curvature:
    """The Hessian at one fit after another, over the coordinates that are free to move."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._objective: Objective | None = None
        self._rotation: tuple[ndarray, ndarray, ndarray] | None = None

    def degrees_of_freedom(self, fit: Solution) -> float:
        """The trace of the hat matrix, intercept included."""
        _, _, hessian, root = self._factor(fit)
        return float((root @ hessian * root).sum())

    def left_out_scores(self, fit: Solution) -> ndarray:
        """Each row's score after one Newton step towards the fit without it: (n,) or (n, K)."""
        objective, point, _, root = self._factor(fit)
        working, width, outputs = objective.working, objective.width, self.problem.loss.outputs

        def shift(block: Block) -> list[ndarray]:
            # reach = w z' H⁻¹ z is the change in a row's own scores for a unit of its slope.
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

        reach, bend = np.concatenate(objective.blocks.reduce(shift), axis=1)
        design = self.problem.design
        scores = fit.scores(design)[0]
        slope = self.problem.loss.gradient_hessian(design.y, scores)[0]
        if outputs == 1:
            reach, bend = reach.ravel(), bend.ravel()
            return scores + reach * slope / np.maximum(1 - reach * bend, _JITTER)
        slack = np.eye(outputs) - reach @ bend
        return scores + np.linalg.solve(slack, reach @ slope[:, :, None])[:, :, 0]

    def _factor(self, fit: Solution) -> tuple[Objective, ndarray, ndarray, ndarray]:
        """The objective, the fit's point, the loss's Hessian H, and R with R'R = (H + P)⁻¹."""
        design, outputs = self.problem.design, self.problem.loss.outputs
        moving, coef, bend = moving_coordinates(self.problem, fit)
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
        hessian = objective.hessian(point, 0.0, False)[0]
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
