"""The coordinates in which a posterior is sampled."""

import numpy as np
from numpy import ndarray
from scipy import linalg, sparse

from ...design import Block, Scaling
from ...problem import Problem
from ...threads import cached_property


class Coordinates:
    """A point holds each class's shrunken coefficients, and then the flat ones and the intercept.

    Every column is scaled to unit size, whatever scale the prior acts on. Under softmax, the flat
    part is held as K - 1 contrasts, so that it sums to zero over the classes. A table is the same
    point as (K, width): the coefficients of `columns`, and then the intercept if there is one.
    """

    def __init__(self, problem: Problem, shrinks: bool) -> None:
        self.design = design = problem.design
        self.outputs = outputs = problem.loss.outputs
        terms = problem.terms.take(np.arange(design.p))
        shrunk = terms.movable & terms.penalised & shrinks
        self.shrunk, self.free = np.flatnonzero(shrunk), np.flatnonzero(terms.movable & ~shrunk)
        self.columns = np.concatenate([self.shrunk, self.free])
        self.width = len(self.columns) + design.intercept
        self.contrasts = linalg.helmert(outputs).T if outputs > 1 else np.ones((1, 1))
        self.shrunk_size = outputs * len(self.shrunk)
        self.flat_size = self.contrasts.shape[1] * (self.width - len(self.shrunk))
        self.size = self.shrunk_size + self.flat_size
        center, scale, deviation, spread = design.scaling.take(self.columns)
        self.scaling = Scaling(center, scale * spread, deviation, np.ones(len(spread)))

    @cached_property
    def block(self) -> Block:
        return self.design.block(self.columns, self.scaling)

    @cached_property
    def counts(self) -> ndarray:
        return self.block.weights * self.design.total_weight

    @cached_property
    def dense(self) -> ndarray:
        """The columns, and one of ones for the intercept: (width, rows)."""
        return np.vstack(
            [self.block.Z.array(), np.ones((int(self.design.intercept), self.design.n))]
        )

    @cached_property
    def embedding(self) -> sparse.csr_array:
        """The matrix that turns a point into its flattened table."""
        count, identity = len(self.shrunk), sparse.eye_array(self.width, format="csc")
        shrunk = sparse.kron(sparse.eye_array(self.outputs), identity[:, :count])
        return sparse.hstack([shrunk, sparse.kron(self.contrasts, identity[:, count:])], "csr")

    def table(self, points: ndarray) -> ndarray:
        """From (..., size) to (..., K, width)."""
        if self.outputs == 1:
            return points[..., None, :]
        leading, count = points.shape[:-1], len(self.shrunk)
        shrunk = points[..., : self.shrunk_size].reshape(*leading, self.outputs, count)
        flat = points[..., self.shrunk_size :].reshape(
            *leading, self.outputs - 1, self.width - count
        )
        return np.concatenate([shrunk, self.contrasts @ flat], axis=-1)

    def scores(self, point: ndarray) -> ndarray:
        """The rows' scores without their offset: (K, rows)."""
        table, count = self.table(point), len(self.columns)
        return self.block.Z.times(table[:, :count]) + table[:, count:].sum(axis=1, keepdims=True)

    def project(self, table: ndarray) -> ndarray:
        """The embedding's transpose, which turns a gradient in a table into one in the point."""
        if self.outputs == 1:
            return table[0]
        count = len(self.shrunk)
        return np.append(table[:, :count], self.contrasts.T @ table[:, count:])

    def in_original_units(self, points: ndarray) -> tuple[ndarray, ndarray]:
        """The coefficients of all of X's columns, and the intercepts, as users see them."""
        table, count = self.table(points), len(self.columns)
        used = table[..., :count] / self.scaling.scale
        intercept = table[..., count:].sum(axis=-1) - used @ self.scaling.center
        coef = used
        if not np.array_equal(self.columns, np.arange(self.design.p)):
            coef = np.zeros((*used.shape[:-1], self.design.p))
            coef[..., self.columns] = used
        if self.outputs == 1:
            return coef[..., 0, :], intercept[..., 0]
        return coef, intercept - intercept.mean(axis=-1, keepdims=True)
