"""Coordinate ascent on the dual of a `Program` that has a ridge term."""

import numpy as np
import scipy
from numpy import ndarray

from ...kernels.ascent import ascend
from ...penalty import Terms
from ...threads import checkpoint
from .program import ENOUGH, Pair, Program


class DualAscent:
    """Sweeps over the rows of a large sparse Z, for as long as they beat factoring a matrix."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.least_budget = np.inf if program.rounded or isinstance(program.Z, ndarray) else 100

    def solve(self, terms: Terms, guess: Pair) -> Pair | None:
        """The minimiser, or None where interior-point steps would find it sooner."""
        program, (n, width) = self.program, self.program.Z.shape
        working = terms.movable & ((np.abs(guess.gradient) > 0.9 * terms.l1) | (terms.l1 == 0))
        free = terms.movable & (terms.l2 == 0)
        tied = np.count_nonzero((guess.dual > program.left) & (guess.dual < program.right))
        side = min(working.sum(), 2 * tied + n / 2, n)
        budget = int(side**3 / (3 * program.Z.size + 3e5))  # sweeps, for the price of the factors
        if budget < self.least_budget or free.sum() > 20 or terms.l1[free].any():
            return None

        # A column with no ridge gets one about its latest value: the method of multipliers.
        softness = np.divide(1, terms.l2, where=terms.l2 > 0, out=np.zeros(width))
        typical = softness @ working
        softness[free] = 0.1 * typical
        curvature = program.Z.power(2) @ (softness * working) + 1e-300
        rows = np.column_stack([program.place, program.left, program.right, curvature])
        columns = np.column_stack([*np.zeros((2, width)), terms.l1, softness, *terms[2:]])
        Z, shuffle, dual = program.Z, np.random.default_rng(0), guess.dual.copy()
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
        return scipy.optimize.brentq(total, -reach, reach, xtol=1e-15 * program.unit, maxiter=500)
