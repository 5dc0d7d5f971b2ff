"""Absolute, quantile and hinge loss, solved exactly along a path.

A very narrow Huber loss comes here too: divided by its width, it is absolute loss with kinks that
give a little, and too sharp for Newton's method.
"""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from ..design import Design
from ..design.sparse import SparseColumns
from ..losses import Absolute, Huber, PiecewiseLinear
from ..penalty import Terms
from ..problem import Problem
from ..threads import cached_property, serial_blas
from .base import NullModel, Solver
from .program import ENOUGH, EXACT, Pair, Program
from .quantiles import weighted_quantile
from .ridged import DualAscent, RowSpace, only_ridge
from .sifting import Sifter
from .solution import Solution


def has_kinks(problem: Problem) -> bool:
    """Whether the loss has a kink, or a bend that is as good as one on the target's scale."""
    loss, design = problem.loss, problem.design
    if not isinstance(loss, Huber) or loss.delta is None or not design.in_memory:
        return isinstance(loss, PiecewiseLinear)
    y, weights = design.response, design.weights
    deviations = np.abs(y - weighted_quantile(y, weights, 0.5) * design.intercept)
    far = weights @ (deviations > 30 * loss.delta)
    # With columns enough to fit the outliers, even a few of them must be brought to the bend.
    return far > 0.25 or (far > 0 and design.n <= min(2 * design.p, 2000))


class PiecewiseSolver(Solver):
    exact = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        design = self.design
        width = self.loss.delta or 0.0 if isinstance(self.loss, Huber) else 0.0
        self.scale = width or 1.0  # the objective is the program's times this
        shape = self.loss if isinstance(self.loss, PiecewiseLinear) else Absolute()
        place, left, right = shape.pieces(design.y)
        place = place if design.offset is None else place - design.offset
        left, right = left * design.weights, right * design.weights
        span = right - left
        self.level = 0.0  # the quantile from which the program's intercept is measured
        if design.intercept:
            self.level = weighted_quantile(place, span, -left.sum() / span.sum())
        place = place - self.level
        off = place != 0
        unit = weighted_quantile(np.abs(place[off]), span[off], 0.5) if off.any() else 1.0
        Z, self.shift = _matrix(design)
        spread = np.append(np.hypot(design.scaling.spread, self.shift), 1.0)
        self.program = Program(Z, place, left, right, width / design.weights, spread, unit)
        self.sifter, self.ascent = Sifter(self.program), DualAscent(self.program)
        self._latest = self._null_fit

    @cached_property
    def null(self) -> NullModel:
        fit = self._null_fit
        noise = float(np.sqrt(fit.dual**2 @ (1 / self.design.weights)))
        excess = float(self.program.losses(fit).sum())
        gradient = self.scale * fit.gradient[:-1]
        return NullModel(
            self.level + fit.point[-1:], self.scale * excess, self.scale * noise, gradient
        )

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        """The subgradient that certified the latest fit."""
        if isinstance(self.loss, Huber):
            return super().gradient(fit)
        return self._latest.gradient[:-1], self._latest.gradient[-1:]

    def largest_alpha(self) -> float:
        return self._largest_alpha

    @cached_property
    def _null_fit(self) -> Pair:
        """Rows at their kink share alike the slope that balances the others."""
        program = self.program
        dual, tied = np.where(program.place < 0, program.right, program.left), program.place == 0
        span = (program.right - program.left)[tied]
        if tied.any():
            dual[tied] += span * (-dual.sum() / span.sum() if self.design.intercept else 0.5)
        fit = program.pair(np.zeros(self.design.p + 1), np.clip(dual, program.left, program.right))
        return self._fit(self._scaled(Terms(*np.zeros((4, self.design.p))), 0.0), fit)

    @cached_property
    def _resting(self) -> Pair:
        """The fit of the intercept and the free columns, with all others at rest."""
        return self._fit(self._scaled(self.problem.terms.at_rest(), 0.0), self._null_fit)

    @cached_property
    def _largest_alpha(self) -> float:
        """Any dual of the resting fit gives a bound, which is exact unless ties leave a choice."""
        terms, program, resting = self.problem.terms, self.program, self._resting
        rest, zero, gradient = terms.rest, 0 * terms.l2, self.scale * resting.gradient[:-1]
        terms = terms._replace(l1=terms.l1 + terms.l2 * np.abs(rest), l2=zero)
        push = terms._replace(l1=zero).violations(rest, gradient) * (terms.l1 > 0)
        if push.max() <= 1e-12 * self.gradient_scale:
            return 0.0
        bound = float((push / np.where(terms.l1 > 0, terms.l1, 1)).max())
        ties = np.sum(np.abs(resting.distance) <= 1e-12 * program.unit)
        if ties <= self.design.intercept or program.give.any():
            return bound

        # The answer is the best ratio of loss saved to penalty spent: Dinkelbach's method.
        alpha, fit, found = 0.9 * bound, resting, False
        while alpha > 1e-9 * bound:
            fit = self._fit(scaled := self._scaled(terms, alpha), fit)
            spent = scaled.change(resting.point, fit.point) / alpha
            if spent > 0 and program.gain(resting, fit, scaled) > EXACT / 100:
                saved = (program.losses(resting) - program.losses(fit)).sum()
                alpha, found = float(saved / spent), True
            elif found:
                self._resting = program.mixed(resting, fit)
                return alpha
            else:
                alpha *= max(0.7 * alpha / bound, 0.1)
        return 0.0

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        program, own = self.program, terms is self.problem.terms
        fit = resting = self._resting if own else self._null_fit
        if start is not None:
            fit = program.pair(self._point_of(start), self._latest.dual)
        parts, before = [], np.inf
        with serial_blas():
            for alpha in alphas:
                scaled = self._scaled(terms, alpha)
                fit = self._fit(scaled, fit, alpha > before / 2, own)
                if not scaled.penalised.any():
                    fit = self._shortest(fit, scaled)
                elif own and before == np.inf and program.gain(resting, fit, scaled) <= 1e-13:
                    fit = program.mixed(resting, fit)  # at the first alpha, other fits tie with it
                parts.append(self._solution(alpha, fit, scaled))
                self._latest, before = fit, alpha
        return Solution.join(parts, self.design)

    def _fit(self, terms: Terms, guess: Pair, close: bool = False, own: bool = False) -> Pair:
        """The minimiser. The terms are `own` if they are a multiple of the problem's."""
        program = self.program
        point = np.minimum(np.maximum(guess.point, terms.lower), terms.upper)
        if (point != guess.point).any():
            guess = program.pair(point, guess.dual)
        if program.error(guess, terms) <= EXACT / 10:
            return guess
        with serial_blas():
            if not isinstance(program.Z, ndarray):
                if fit := self.ascent.solve(terms, guess):
                    return fit
            elif own and terms.l2.any() and self._row_space:
                guess = self._row_space.solve(terms, guess, close)
                if program.error(guess, terms) <= ENOUGH:
                    return guess
            return self.sifter.solve(terms, guess, close)

    @cached_property
    def _row_space(self) -> RowSpace | None:
        terms = self._scaled(self.problem.terms, 1.0)
        wide = only_ridge(terms).sum() > 3 * self.design.n + 100
        return RowSpace(self.program, terms) if wide else None

    def _shortest(self, fit: Pair, terms: Terms) -> Pair:
        """The unpenalised fit of least norm, which is the ridge fit at any small enough alpha."""
        program, rival = self.program, fit
        if program.losses(fit).sum() <= 1e-12 * program.unit and not program.give.any():
            fit = program.pair(fit.point, 0 * fit.dual)
        if not fit.point[:-1].any() or program.is_unique(fit, terms):
            return fit
        norm = min(fit.point[:-1] @ fit.point[:-1], (program.unit / program.spread[:-1].max()) ** 2)
        for strength in 10.0 ** -np.arange(3, 14, 2):
            l2 = np.append(np.full(self.design.p, strength * program.unit / norm), 0.0)
            rival = self._fit(terms._replace(l2=l2), rival)
            shorter = program.mixed(rival, fit)
            if program.error(shorter, terms) <= max(ENOUGH, program.error(fit, terms)):
                return shorter
        return fit

    def _scaled(self, terms: Terms, alpha: float) -> Terms:
        return terms.times(alpha / self.scale).with_intercepts(1, self.design.intercept)

    def _point_of(self, start: Solution) -> ndarray:
        start, point = start.take([0]).on(self.design), np.zeros(self.design.p + 1)
        point[start.columns] = start.coef[0, 0]
        point[-1] = start.intercept[0, 0] - self.level - self.shift @ point[:-1]
        return point

    def _solution(self, alpha: float, fit: Pair, terms: Terms) -> Solution:
        columns = np.flatnonzero(fit.point[:-1])
        intercept = self.level + fit.point[-1] + self.shift @ fit.point[:-1]
        worst = self.scale * terms.violations(fit.point, fit.gradient).max()
        return Solution(
            np.array([alpha]),
            columns,
            self.design.scaling.take(columns),
            fit.point[columns][None, None],
            np.array([[intercept]]),
            np.array([worst / self.gradient_scale]),
        )


def _matrix(design: Design) -> tuple[Any, ndarray]:
    """Z plus a shift of each column, with a column of ones; and that shift.

    The intercept makes up for any shift, so take the one that leaves the most zeros.
    """
    columns, ones = design.block(np.arange(design.p)).Z, np.ones((1, design.n))
    if isinstance(columns, SparseColumns):
        stored = columns.matrix(columns.stored.data)
        return sparse.hstack([stored, ones.T], format="csc"), columns.shift
    values = columns.array()
    sample = np.sort(values[:, :: 1 + design.n // 50], axis=1)
    shift = -sample[:, sample.shape[1] // 2] * design.intercept
    if min(design.n, design.p) > 100 and np.count_nonzero(sample.T + shift) < 0.25 * sample.size:
        stored = sparse.csc_array(values.T + shift)
        return sparse.hstack([stored, ones.T], format="csc"), shift
    return np.vstack([values, ones]).T, 0 * shift
