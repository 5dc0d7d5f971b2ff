"""What solvers return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from ..design import Block, Design, Scaling


def block_scores(block: Block, coef: ndarray, intercept: ndarray) -> ndarray:
    """Scores as losses take them, (m, rows) or (m, rows, K), from (m, K, columns) and (m, K)."""
    m, outputs, width = coef.shape
    scores = block.Z.times(coef.reshape(m * outputs, width)).reshape(m, outputs, -1)
    scores += intercept[:, :, None]
    scores = scores[:, 0] if outputs == 1 else scores.swapaxes(1, 2)
    if block.offset is not None:
        scores += block.offset
    return scores


@dataclass(frozen=True, eq=False)
class Solution:
    """Fits at m alphas on the penalised scale, kept only for the columns that any of them uses."""

    alphas: ndarray
    columns: ndarray  # rising
    scaling: Scaling  # of those columns
    coef: ndarray  # (m, K, columns)
    intercept: ndarray  # (m, K): the score where Z is 0
    optimality: ndarray

    def take(self, positions: Any) -> "Solution":
        """The fits at some positions: a slice, a list or an array."""
        fits = self.coef[positions], self.intercept[positions], self.optimality[positions]
        return Solution(self.alphas[positions], self.columns, self.scaling, *fits)

    def in_original_units(self) -> tuple[ndarray, ndarray]:
        """The coefficients of `columns`, and the intercepts, for X itself."""
        coef = self.coef / self.scaling.scale
        return coef, self.intercept - coef @ self.scaling.center

    def on(self, design: Design) -> "Solution":
        """The same fits, on the scale of a design with other weights."""
        if self.scaling is design.scaling:
            return self
        scaling = design.scaling.take(self.columns)
        slopes = self.coef / self.scaling.scale
        intercept = self.intercept + slopes @ (scaling.center - self.scaling.center)
        coef = self.coef * (scaling.scale / self.scaling.scale)
        return Solution(self.alphas, self.columns, scaling, coef, intercept, self.optimality)

    def coordinates(self, p: int) -> ndarray:
        """The first fit's coefficients over all p columns, in the order of `Terms`."""
        coef = np.zeros((self.coef.shape[1], p))
        coef[:, self.columns] = self.coef[0]
        return coef.ravel()

    def with_coordinates(self, coef: ndarray, design: Design) -> "Solution":
        """This one fit with other coefficients, laid out as `coordinates` gives them."""
        table = coef.reshape(1, -1, design.p)
        columns = np.flatnonzero(table[0].any(axis=0))
        scaling = design.scaling.take(columns)
        return replace(self, columns=columns, scaling=scaling, coef=table[:, :, columns])

    def scores(self, design: Design) -> ndarray:
        """The scores of a design's rows, which may be held-out ones: (m, n) or (m, n, K)."""
        return block_scores(design.block(self.columns, self.scaling), self.coef, self.intercept)

    @staticmethod
    def join(parts: Sequence["Solution"], design: Design) -> "Solution":
        """Several solutions on one design, one after another."""
        if len(parts) == 1:
            return parts[0]
        used = np.zeros(design.p, bool)
        for part in parts:
            used[part.columns] = True
        columns, position = np.flatnonzero(used), np.cumsum(used) - 1
        alphas = np.concatenate([part.alphas for part in parts])
        coef, first = np.zeros((len(alphas), parts[0].coef.shape[1], len(columns))), 0
        for part in parts:
            coef[first : first + len(part.alphas), :, position[part.columns]] = part.coef
            first += len(part.alphas)
        intercept = np.concatenate([part.intercept for part in parts])
        optimality = np.concatenate([part.optimality for part in parts])
        return Solution(alphas, columns, design.scaling.take(columns), coef, intercept, optimality)
