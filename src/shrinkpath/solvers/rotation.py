"""Ridge on wide X. Its coefficients lie in the span of the rows, so n columns can stand for p."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..design import DenseDesign
from ..penalty import Penalty
from ..problem import Problem


def gains_from_rotation(problem: Problem) -> bool:
    design, terms = problem.design, problem.terms
    wide = isinstance(design, DenseDesign) and design.p > max(1.5 * design.n, 100)
    return bool(wide and terms.l2.any() and not terms.l1.any() and terms.unbounded)


class Rotation:
    """`problem` has the penalised columns turned into their principal components, then the free."""

    def __init__(self, problem: Problem) -> None:
        design, terms = problem.design, problem.terms
        columns = np.flatnonzero(terms.movable[: design.p])
        self.Z, l2 = design.block(columns).Z, terms.l2[columns]
        self.free, self.softness = l2 == 0, 1 / np.where(l2 > 0, l2, np.inf)
        shrunk = self.Z.array() * np.sqrt(self.softness)[:, None]
        values, vectors = np.linalg.eigh(shrunk.T @ shrunk)
        kept = values > 1e-14 * values[-1]
        self.lengths, self.vectors = np.sqrt(values[kept]), vectors[:, kept]
        X = np.hstack([self.vectors * self.lengths, self.Z.array()[self.free].T])
        rows = np.arange(design.n), design.y, design.weights, design.total_weight, design.offset
        factor, limit = np.arange(X.shape[1]) < len(self.lengths), np.full(X.shape[1], np.inf)
        self.problem = replace(
            problem,
            design=DenseDesign(X, *rows, standardize=False, intercept=design.intercept),
            penalty=Penalty(0.0, None, factor * 1.0, -limit, limit),
        )

    def undo(self, rotated: ndarray) -> ndarray:
        """The coefficients of Z's movable columns, from each row of rotated ones."""
        rank = len(self.lengths)
        coef = self.Z.dots(rotated[:, :rank] / self.lengths @ self.vectors.T) * self.softness
        coef[:, self.free] = rotated[:, rank:]
        return coef
