"""Ridge on wide X. Its coefficients lie in the span of the rows, so n columns can stand for p."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..design import Columns, DenseDesign, Design
from ..penalty import Penalty
from ..problem import Problem
from ..threads import cached_property, even_slices, parallel_map, task_slices

_CHUNK = 1024  # columns that are held dense at a time


def gains_from_rotation(problem: Problem) -> bool:
    design, terms = problem.design, problem.terms
    wide = isinstance(design, DenseDesign) and design.p > max(1.5 * design.n, 100)
    return bool(wide and terms.l2.any() and not terms.l1.any() and terms.unbounded)


def row_kernel(design: Design, columns: ndarray, l2: ndarray) -> ndarray:
    """Z diag(1 / l2) Z' over some columns."""

    def total(task: slice) -> ndarray:
        kernel = np.zeros((design.n, design.n))
        for rows in stretched_columns(design, columns[task], l2[task]):
            kernel += rows.T @ rows
        return kernel

    # Each task holds an n × n matrix, so there are at most two.
    tasks = task_slices(len(columns), min(design.n**2 * len(columns), 1e7))
    return sum(parallel_map(total, tasks), np.zeros(1))


def stretched_columns(
    design: Design, columns: ndarray, l2: ndarray, size: int = _CHUNK
) -> Iterator[ndarray]:
    """Z' / sqrt(l2) for some columns, in dense runs of at most `size`."""
    for part in even_slices(len(columns), -(-len(columns) // size)):
        rows = design.block(columns[part]).Z.array()
        yield rows if (l2[part] == 1).all() else rows / np.sqrt(l2[part, None])


class Rotation:
    """`problem` has the penalised columns turned into their principal components, then the free."""

    def __init__(self, problem: Problem, l2: ndarray | None = None) -> None:
        """`l2` replaces the problem's ridge on each column. An infinite one leaves it out."""
        design, terms = problem.design, problem.terms
        if l2 is None:
            l2 = np.where(terms.movable, terms.l2, np.inf)[: design.p]
        columns, l2 = np.flatnonzero(l2 < np.inf), l2[l2 < np.inf]
        self.design, self.columns = design, columns
        self.free, self.softness = l2 == 0, 1 / np.where(l2 > 0, l2, np.inf)
        values, vectors = np.linalg.eigh(row_kernel(design, columns[l2 > 0], l2[l2 > 0]))
        kept = values > 1e-14 * values[-1]
        self.lengths, self.vectors = np.sqrt(values[kept]), vectors[:, kept]
        X = np.hstack([self.vectors * self.lengths, design.block(columns[self.free]).Z.array().T])
        rows = np.arange(design.n), design.y, design.weights, design.total_weight, design.offset
        factor, limit = np.arange(X.shape[1]) < len(self.lengths), np.full(X.shape[1], np.inf)
        self.problem = replace(
            problem,
            design=DenseDesign(X, *rows, standardize=False, intercept=design.intercept),
            penalty=Penalty(0.0, None, factor * 1.0, -limit, limit),
        )

    @cached_property
    def Z(self) -> Columns:
        return self.design.block(self.columns).Z

    def undo(self, rotated: ndarray) -> ndarray:
        """The coefficients of Z's movable columns, from each row of rotated ones."""
        rank = len(self.lengths)
        coef = self.Z.dots(rotated[:, :rank] / self.lengths @ self.vectors.T) * self.softness
        coef[:, self.free] = rotated[:, rank:]
        return coef
