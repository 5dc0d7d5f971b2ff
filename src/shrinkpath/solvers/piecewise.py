"""Absolute, quantile and hinge loss, solved exactly along a path."""

from functools import cached_property

import numpy as np
from numpy import ndarray
from scipy import sparse

from ..design.sparse import SparseColumns
from ..losses import PiecewiseLinear
from ..penalty import Terms
from ..problem import Problem
from ..threads import serial_blas
from .base import NullModel, Solver
from .program import EXACT, Program, Vertex
from .quantiles import weighted_quantile
from .solution import Solution


class PiecewiseSolver(Solver):
    exact = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        design = self.design
        assert isinstance(self.loss, PiecewiseLinear)
        place, left, right = self.loss.pieces(design.y)
        place = place if design.offset is None else place - design.offset
        left, right = left * design.weights, right * design.weights
        span = right - left
        self.level = 0.0  # the null model's intercept, from which the program's is measured
        if design.intercept:
            self.level = weighted_quantile(place, span, -left.sum() / span.sum())
        place = place - self.level
        off = place != 0
        unit = weighted_quantile(np.abs(place[off]), span[off], 0.5) if off.any() else 1.0

        # Sparse columns stay uncentred, and the program's intercept makes up for it.
        columns = design.block(np.arange(design.p)).Z
        if isinstance(columns, SparseColumns):
            Z = sparse.hstack(
                [columns._matrix(columns.stored.data), np.ones((design.n, 1))], format="csc"
            )
        else:
            Z = np.vstack([columns.array(), np.ones(design.n)]).T
        self.shift = columns.shift
        spread = np.append(np.hypot(design.scaling.spread, self.shift), 1.0)
        self.program = Program(Z, place, left, right, spread, unit)
        self._latest = self._null_fit

    @cached_property
    def _null_fit(self) -> Vertex:
        """Rows at their kink share alike the slope that balances the others."""
        program = self.program
        dual, tied = np.where(program.place < 0, program.right, program.left), program.place == 0
        span = (program.right - program.left)[tied]
        if tied.any():
            dual[tied] += span * (-dual.sum() / span.sum() if self.design.intercept else 0.5)
        return program.vertex(np.zeros(self.design.p + 1), dual)

    @cached_property
    def null(self) -> NullModel:
        fit = self._null_fit
        excess = float(self.program.losses(fit.distance).sum())
        noise = float(np.sqrt(fit.dual**2 @ (1 / self.design.weights)))
        return NullModel(np.array([self.level]), excess, noise, fit.gradient[:-1])

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        """The subgradient that certified the latest fit."""
        return self._latest.gradient[:-1], self._latest.gradient[-1:]

    @cached_property
    def _resting(self) -> Vertex:
        """The fit of the intercept and the free columns, with all others at rest."""
        terms = self.problem.terms
        if not (terms.movable & ~terms.penalised).any() and not terms.rest.any():
            return self._null_fit
        with serial_blas():
            return self._solve_cold(self._scaled(terms.at_rest(), 0.0), self._null_fit)

    def largest_alpha(self) -> float:
        return self._largest_alpha

    @cached_property
    def _largest_alpha(self) -> float:
        """Any dual of the resting fit gives a bound, which is exact unless ties leave a choice."""
        terms, program, resting = self.problem.terms, self.program, self._resting
        rest = terms.rest
        terms = terms._replace(l1=terms.l1 + terms.l2 * np.abs(rest), l2=0 * terms.l2)
        push = terms._replace(l1=terms.l2).violations(rest, resting.gradient[:-1])
        push *= (terms.l1 > 0) & (resting.gradient[:-1] * rest >= 0)
        if push.max() <= 1e-12 * self.gradient_scale:
            return 0.0
        bound = float((push / np.where(terms.l1 > 0, terms.l1, 1)).max())
        ties = np.count_nonzero(np.abs(resting.distance) <= 1e-12 * program.unit)
        if ties <= self.design.intercept:
            return bound

        # The answer is the best ratio of loss saved to penalty spent: Dinkelbach's method.
        penalty, alpha, fit, found = self._scaled(terms, 1.0), 0.9 * bound, resting, False
        while alpha > 1e-9 * bound:
            with serial_blas():
                fit = self._solve_cold(self._scaled(terms, alpha), fit)
            saved = (program.losses(resting.distance) - program.losses(fit.distance)).sum()
            spent = penalty.change(resting.point, fit.point)
            if spent > 0 and saved - alpha * spent > EXACT * program.size(fit, penalty) / 100:
                alpha, found = min(float(saved / spent), bound), True
            elif found:
                self._resting = resting._replace(dual=fit.dual, gradient=fit.gradient)
                return alpha
            else:
                alpha *= max(0.7 * alpha / bound, 0.1)
        return 0.0

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        program, n = self.program, self.design.n
        resting = self._resting if terms is self.problem.terms else None
        fit = resting or self._null_fit
        if start is not None:
            fit = program.vertex(self._point_of(start), self._latest.dual)
        parts, rows, before = [], n, np.inf
        with serial_blas():
            for alpha in alphas:
                scaled = self._scaled(terms, alpha)
                guess = self._guess(fit, scaled, alpha / before if before < np.inf else 1.0)
                if program.error(guess, scaled) <= EXACT / 10:
                    fit = guess
                else:
                    fit = program.solve(scaled, guess, rows if alpha > before / 2 else n)
                    rows = self._rows_needed(guess, fit, rows)
                if not scaled.penalised.any():
                    fit = self._shortest(fit, scaled)
                elif resting and self._is_as_good(resting, fit, scaled):
                    fit = fit._replace(point=resting.point, distance=resting.distance)
                parts.append(self._solution(alpha, fit, scaled))
                self._latest, before = fit, alpha
        return Solution.join(parts, self.design)

    def _guess(self, fit: Vertex, terms: Terms, ratio: float) -> Vertex:
        point = np.clip(fit.point, terms.lower, terms.upper)
        return fit if np.array_equal(point, fit.point) else self.program.vertex(point, fit.dual)

    def _rows_needed(self, guess: Vertex, fit: Vertex, before: int) -> int:
        """How many rows to work on next, going by how far out the last guess was wrong."""
        closeness = np.abs(guess.distance) / self.program.leverage
        reached = guess.distance * fit.distance <= 1e-12 * self.program.unit * np.abs(
            guess.distance
        )
        needed = np.count_nonzero(closeness <= closeness[reached].max(initial=0))
        return max(int(1.5 * needed) + 100, before // 2)

    def _solve_cold(self, terms: Terms, fit: Vertex) -> Vertex:
        return self.program.solve(terms, self._guess(fit, terms, 1.0), self.design.n)

    def _is_as_good(self, rival: Vertex, fit: Vertex, terms: Terms) -> bool:
        program = self.program
        excess = (program.losses(rival.distance) - program.losses(fit.distance)).sum()
        return excess + terms.change(fit.point, rival.point) <= 1e-13 * program.size(fit, terms)

    def _shortest(self, fit: Vertex, terms: Terms) -> Vertex:
        """The unpenalised fit of least norm, which is the ridge fit at any small enough alpha."""
        program, rival = self.program, fit
        if program.losses(fit.distance).sum() <= 1e-12 * program.unit:
            fit = fit._replace(dual=0 * fit.dual, gradient=0 * fit.gradient)
        if not fit.point[:-1].any() or program.is_unique(fit, terms):
            return fit
        norm = min(fit.point[:-1] @ fit.point[:-1], (program.unit / program.spread[:-1].max()) ** 2)
        for strength in 10.0 ** -np.arange(3, 14, 2):
            l2 = np.append(np.full(self.design.p, strength * program.unit / norm), 0.0)
            rival = self._solve_cold(terms._replace(l2=l2), rival)
            shorter = rival._replace(dual=fit.dual, gradient=fit.gradient)
            if program.gap(shorter, terms) <= max(10 * EXACT, 2 * program.gap(fit, terms)):
                return shorter
        return fit

    def _scaled(self, terms: Terms, alpha: float) -> Terms:
        return terms.times(alpha).with_intercepts(1, self.design.intercept)

    def _point_of(self, start: Solution) -> ndarray:
        start, point = start.take([0]).on(self.design), np.zeros(self.design.p + 1)
        point[start.columns] = start.coef[0, 0]
        point[-1] = start.intercept[0, 0] - self.level - self.shift @ point[:-1]
        return point

    def _solution(self, alpha: float, fit: Vertex, terms: Terms) -> Solution:
        columns = np.flatnonzero(fit.point[:-1])
        intercept = self.level + fit.point[-1] + self.shift @ fit.point[:-1]
        worst = terms.violations(fit.point, fit.gradient).max()
        return Solution(
            np.array([alpha]),
            columns,
            self.design.scaling.take(columns),
            fit.point[columns][None, None],
            np.array([[intercept]]),
            np.array([worst / self.gradient_scale]),
        )
