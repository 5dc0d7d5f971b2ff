"""Two short cuts for a `Program` in which a ridge term keeps very many columns active."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import linalg, optimize

from ..kernels.ascent import ascend
from ..penalty import Terms
from ..threads import cached_property, checkpoint
from .program import ENOUGH, Pair, Program
from .sifting import Sifter


def only_ridge(terms: Terms) -> ndarray:
    """Mark the columns that have a ridge term, and neither an L1 term nor a bound."""
    return (terms.l2 > 0) & (terms.l1 == 0) & (terms.lower == -np.inf) & (terms.upper == np.inf)


class RowSpace:
    """Ridge coefficients lie in the span of the rows, so n rotated columns stand for them all.

    It serves every multiple of the terms that it was made for.
    """

    def __init__(self, program: Program, terms: Terms) -> None:
        self.program, self.plain = program, only_ridge(terms)
        self.stretch = np.sqrt(terms.l2[self.plain][0] / terms.l2[self.plain])
        stretched = program.Z.T[self.plain] * self.stretch[:, None]
        self.basis, triangle = linalg.qr(stretched, True, mode="economic", check_finite=False)
        spread = np.sqrt((triangle**2).mean(axis=1))
        spread = np.append(np.maximum(spread, 1e-8 * spread.max()), program.spread[~self.plain])
        Z = np.vstack([triangle, program.Z.T[~self.plain]]).T
        self.sifter = Sifter(replace(program, Z=Z, spread=spread))

    def solve(self, terms: Terms, guess: Pair, close: bool) -> Pair:
        plain, n = self.plain, len(guess.dual)
        small = terms.take(np.append(np.full(n, plain.argmax()), np.flatnonzero(~plain)))
        point = np.append((guess.point[plain] / self.stretch) @ self.basis, guess.point[~plain])
        fit = self.sifter.solve(small, self.sifter.program.pair(point, guess.dual), close)
        point = np.empty(len(plain))
        point[plain], point[~plain] = self.stretch * (self.basis @ fit.point[:n]), fit.point[n:]
        return self.program.pair(point, fit.dual)


class DualAscent:
    """Sweeps over the rows of a large sparse Z, for as long as they beat factoring a matrix."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.least_budget = np.inf if program.give.any() else 100

    @cached_property
    def by_rows(self) -> Any:
        return self.program.Z.tocsr()

    def solve(self, terms: Terms, guess: Pair) -> Pair | None:
        """The minimiser, or None where interior-point steps would find it sooner."""
        program, (n, width) = self.program, self.program.Z.shape
        working = terms.movable & ((np.abs(guess.gradient) > 0.9 * terms.l1) | (terms.l1 == 0))
        free = terms.movable & (terms.l2 == 0)
        tied = np.count_nonzero((guess.dual > program.left) & (guess.dual < program.right))
        side = min(working.sum(), 2 * tied + n / 2, n)
        budget = int(side**3 / (3 * program.Z.nnz + 3e5))  # sweeps, for the price of the factors
        if budget < self.least_budget or free.sum() > 20 or terms.l1[free].any():
            return None

        # A column with no ridge gets one about its latest value: the method of multipliers.
        softness = np.divide(1, terms.l2, where=terms.l2 > 0, out=np.zeros(width))
        typical = (softness * working) @ program.spread**2
        softness[free] = 0.1 * typical / program.spread[free] ** 2
        curvature = program.squares(softness * working) + 1e-300
        rows = np.column_stack([program.place, program.left, program.right, curvature])
        columns = np.column_stack([*np.zeros((2, width)), terms.l1, softness, *terms[2:]])
        Z, shuffle, dual = self.by_rows, np.random.default_rng(0), guess.dual.copy()
        fit, columns[free, 1] = guess, guess.point[free]
        for _ in range(budget // 10):
            if free[-1]:
                columns[-1, 1] += self._balancing_shift(fit, curvature)
            force = fit.gradient + np.divide(columns[:, 1], softness, where=free, out=0 * softness)
            shrunk = np.sign(force) * np.maximum(np.abs(force) - terms.l1, 0) * softness
            columns[:, 0], columns[:, 1] = force, np.clip(shrunk, terms.lower, terms.upper)
            centre = (force - fit.gradient)[free] * softness[free]
            resting = dual == np.where(fit.distance > 0, program.right, program.left)
            for sweep in range(10):
                checkpoint()
                order = shuffle.permutation(np.flatnonzero(~resting) if sweep else n)
                ascend(Z.data, Z.indices, Z.indptr, order, rows, columns, dual)
                columns[free, 0] += (columns[free, 1] - centre) / softness[free]
                centre = columns[free, 1]
            fit = program.pair(columns[:, 1].copy(), dual.copy())
            if program.error(fit, terms) <= ENOUGH:
                return fit
        self.least_budget = 2 * budget
        return None

    def _balancing_shift(self, fit: Pair, curvature: ndarray) -> float:
        """The change of intercept at which the rows' next duals would sum to 0."""
        program = self.program

        def total(shift: float) -> float:
            duals = fit.dual + (fit.distance + shift) / curvature
            return np.clip(duals, program.left, program.right).sum()

        if abs(total(0.0)) <= 1e-15 * program.steepest:
            return 0.0
        reach = np.abs(fit.distance).max() + program.steepest * curvature.max()
        return optimize.brentq(total, -reach, reach, xtol=1e-15 * program.unit, maxiter=500)
