"""The hat matrix of a smooth fit, on its active set: Z (H + P)⁻¹ Z' W.

H and P are the Hessians of the loss and the penalty. The trace gives the degrees of freedom (Zou,
Hastie and Tibshirani, 2007), and the diagonal approximate leave-one-out (Rad and Maleki, 2020).
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy import linalg

from ...design import Block
from ...losses import Squared
from ...problem import Problem
from ...solvers import Solution
from ...solvers.objective import Objective
from ...solvers.rotation import Rotation
from ...solvers.squared import fits_from_moments
from ...solvers.working import WorkingSet

MOST_SIDE = 10_000  # of a dense square matrix
_JITTER = 1e-12  # of each diagonal entry, so that redundant columns leave a Cholesky factor
_CHUNK = 256  # directions whose scores are held at a time


def active_set(problem: Problem, fits: Solution) -> tuple[ndarray, ndarray, ndarray]:
    """For each fit and coordinate: whether no kink or bound holds it, its value, and P there."""
    terms, power, alphas = problem.terms, problem.penalty.power, fits.alphas[:, None]
    coef = np.zeros((len(alphas), len(terms.l1)))
    coef.reshape(len(alphas), problem.loss.outputs, -1)[:, :, fits.columns] = fits.coef
    kinked = (alphas * terms.l1 > 0) & (coef == 0) & (power != 2)
    active = ~kinked & (coef > terms.lower) & (coef < terms.upper)
    ridge = alphas * terms.l2
    if power is not None and power > 1:
        size = np.maximum(np.abs(coef), 1e-100)
        ridge = alphas * terms.l1 * power * (power - 1) * size ** (power - 2)
    return active, coef, np.where(active, ridge, 0)


class _Expansion(NamedTuple):
    """The objective's quadratic about one fit."""

    objective: Objective
    point: ndarray
    hessian: ndarray  # H
    ridge: ndarray  # P's diagonal, for the coefficients


class HatMatrix:
    """For one fit after another. Neighbours along a path reuse what they have in common."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, self.loss = problem, problem.design, problem.loss
        self._squared = isinstance(problem.loss, Squared)
        self._objective: Objective | None = None
        self._rows: tuple[Any, ...] = (None,)
        self._rotation: tuple[ndarray, Rotation] | None = None

    def trace(self, fit: Solution) -> float:
        """The degrees of freedom, the intercept's included."""
        expansion = self._expand(fit)
        root = self._inverse_root(expansion)
        return float((root @ expansion.hessian * root).sum())

    def left_out_scores(self, fit: Solution, scores: ndarray) -> ndarray:
        """A fit's scores, each after one Newton step towards the fit without its row."""
        expansion = self._expand(fit)
        objective, root = expansion.objective, self._inverse_root(expansion)
        # Squared loss under the lasso has one Hessian for as long as the same columns are active.
        same = self._squared and objective is self._rows[0] and np.array_equal(root, self._rows[1])
        if not same:
            self._rows = objective, root, self._leverages(expansion, root)
        leverage, curvature = self._rows[2]
        slope = self.loss.gradient_hessian(self.design.y, scores)[0]
        if self.loss.outputs == 1:
            leverage, curvature = leverage.ravel(), curvature.ravel()
            return scores + leverage * slope / np.maximum(1 - leverage * curvature, _JITTER)
        slack = np.eye(self.loss.outputs) - leverage @ curvature
        return scores + np.linalg.solve(slack, leverage @ slope[:, :, None])[:, :, 0]

    def _leverages(self, expansion: _Expansion, root: ndarray) -> ndarray:
        """For each row, w z' (H + P)⁻¹ z and its loss's Hessian in its scores: (2, n, K, K)."""
        objective, outputs = expansion.objective, self.loss.outputs
        working, width = objective.working, objective.width

        def of_block(block: Block) -> list[ndarray]:
            leverage = np.zeros((len(block.weights), outputs, outputs))
            for first in range(0, len(root), _CHUNK):
                part = root[first : first + _CHUNK]
                table = working.spread(part[:, :width]).reshape(len(part) * outputs, -1)
                scores = block.Z.times(table).reshape(len(part), outputs, -1)
                scores += part[:, width:, None]
                if outputs > 1:  # a shift of all classes changes nothing, but only jitter bounds it
                    scores -= scores.mean(axis=1, keepdims=True)
                leverage += np.einsum("rki,rli->ikl", scores, scores)
            leverage *= block.weights[:, None, None]
            curvature = objective.curvature(block, expansion.point, 0.0).T[:, :, None]
            if outputs > 1:
                curvature = curvature * (np.eye(outputs) - curvature.swapaxes(1, 2))
            return [np.stack([leverage, curvature])]

        return np.concatenate(objective.blocks.reduce(of_block), axis=1)

    def _expand(self, fit: Solution) -> _Expansion:
        design, outputs = self.design, self.loss.outputs
        (mask,), (coef,), (ridge,) = active_set(self.problem, fit)
        active, ridge = np.flatnonzero(mask), ridge[mask]
        point = np.append(coef[mask], fit.intercept)
        working = WorkingSet(active, design.p, outputs)
        shared = len(active) == outputs * len(working.columns)  # by all classes
        rotate = shared and np.count_nonzero(ridge) > design.n * outputs
        if (side := design.n * outputs if rotate else len(active)) > MOST_SIDE:
            raise ValueError(
                f"The fit at alpha={fit.alphas[0]:.3g} has {side:,} free coefficients and as many "
                f"rows, past the limit of {MOST_SIDE:,} for its Hessian. Use cv_path with cv=10."
            )
        if rotate:
            return self._in_row_space(fit, working.columns, ridge[: len(working.columns)])
        objective = self._objective
        if objective is None or not np.array_equal(objective.working.coordinates, active):
            objective = self._objective = Objective(design, self.loss, working, False)
        if not (self._squared and design.intercept and fits_from_moments(self.problem, 100)):
            return _Expansion(objective, point, objective.hessian(point, 0.0, False), ridge)
        hessian, scale = np.eye(len(point)), design.scaling.scale[active]
        covariance = design.moments.covariance[np.ix_(active, active)]
        hessian[:-1, :-1] = covariance / np.outer(scale, scale)
        return _Expansion(objective, point, hessian, ridge)

    def _in_row_space(self, fit: Solution, columns: ndarray, ridge: ndarray) -> _Expansion:
        """The same hat matrix from at most n rotated columns, with the fit's scores as offset."""
        l2, outputs = np.full(self.design.p, np.inf), self.loss.outputs
        l2[columns] = ridge / ridge.max()
        if not (self._rotation and np.allclose(self._rotation[0], l2, 1e-12, 0)):
            self._rotation = l2, Rotation(self.problem, l2)
        rotated = self._rotation[1].problem
        design = replace(rotated.design, offset=fit.scores(self.design)[0])
        working = WorkingSet(np.arange(design.p * outputs), design.p, outputs)
        objective = Objective(design, self.loss, working, False)
        point, ridge = np.zeros(objective.width + outputs), ridge.max() * rotated.penalty.factor
        hessian = objective.hessian(point, 0.0, False)
        return _Expansion(objective, point, hessian, np.tile(ridge, outputs))

    def _inverse_root(self, expansion: _Expansion) -> ndarray:
        """R with R'R = (H + P)⁻¹, by Cholesky's method on the equilibrated matrix."""
        hessian, ridge = expansion.hessian, expansion.ridge
        size = len(hessian) if self.design.intercept else len(ridge)
        matrix = (hessian + np.diag(np.append(ridge, np.zeros(self.loss.outputs))))[:size, :size]
        lengths = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        matrix = matrix / np.outer(lengths, lengths) + _JITTER * np.eye(size)
        root = np.zeros((size, len(hessian)))
        if size:
            lower = np.linalg.cholesky(matrix)
            root[:, :size] = linalg.lapack.dtrtri(lower, lower=True)[0] / lengths
        return root
