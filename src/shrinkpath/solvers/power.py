"""The penalty alpha Σ f |c|^q, by refitting under elastic-net terms that match it near a guess.

For q > 1 the terms match its slope and curvature, so this is Newton's method. For q < 1 they are
its tangent, which lies above it, so each refit lowers the objective.
"""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..losses import PiecewiseLinear
from ..penalty import Terms
from ..problem import Problem
from ..threads import checkpoint
from .base import NullModel, Solver
from .solution import Solution

_MOST_REFITS = 5000
# The share of its curvature at the null model that the loss is trusted to keep, along correlated
# columns or where classes nearly separate. It bounds what another refit could gain.
_SOFTEST = 1e-3
# Coefficients below this are 0, and the penalty's slope at 0 is its slope here. For q just above 1
# that is far from nothing: 1e-300 ** 0.001 is a half.
_TINY = 1e-300


def inner_problem(problem: Problem) -> Problem:
    """The lasso with the same factors, or for q = 2 the ridge with twice them."""
    plain = replace(problem.penalty, power=None)
    if problem.penalty.power == 2:
        return replace(problem, penalty=replace(plain, l1_ratio=0.0, factor=2 * plain.factor))
    return replace(problem, penalty=plain, tol=problem.tol / 100)


class PowerSolver(Solver):
    """`inner` solves the `inner_problem`, under terms that this solver chooses."""

    def __init__(self, problem: Problem, inner: Solver) -> None:
        super().__init__(problem)
        assert problem.penalty.power is not None
        self.inner, self.power, self.factor = inner, problem.penalty.power, problem.terms.l1
        self.exact, self.kinked = inner.exact, isinstance(self.loss, PiecewiseLinear)
        spread = np.tile(self.design.scaling.spread, self.loss.outputs)
        spread = np.where(spread > 0, spread, 1.0)
        self.curvature = self.null.curvature * spread**2
        self.allowed = (1e-11 if self.exact else 0.1 * problem.tol) * self.null.excess
        # Below this size a coefficient changes no score.
        share = 1e-12 if self.kinked else 1e-14
        self.negligible = share * (self.null.noise or 1.0) / (self.null.curvature * spread)

    @property
    def null(self) -> NullModel:
        return self.inner.null

    @property
    def allowed_gap(self) -> float:
        return max(self.inner.allowed_gap, 10 * self.allowed)

    def largest_alpha(self) -> float:
        return self.inner.largest_alpha()

    def alpha_range(self) -> tuple[float, float]:
        """The lasso's grid, moved to where this penalty's slope matches the L1 term's."""
        (first, last), q = self.inner.alpha_range(), self.power
        if q == 2 or not self.factor.any():
            return first, last
        gradient = np.abs(self.null.gradient)
        j = (gradient / np.where(self.factor > 0, self.factor, np.inf)).argmax()
        size = gradient[j] / self.curvature[j] or 1.0  # of the leading coefficient, unpenalised
        if q < 1:
            return first, last * min(size ** (1 - q), 1)
        return first / (q * (size / 100) ** (q - 1)), last / (q * size ** (q - 1))

    def affordable(self, alpha: float) -> float:
        return self.inner.affordable(alpha)

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        return self.inner.gradient(fit)

    def tangent(self, coef: ndarray) -> Terms:
        slope = self._slope(np.maximum(np.abs(coef), _TINY))
        if self.power < 1:
            slope[(coef == 0) & (self.factor > 0)] = np.inf
        return self.problem.terms._replace(l1=np.minimum(slope, 1e200))

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        if terms is not self.problem.terms:
            return self.inner.solve(alphas, start, terms)
        if self.power == 2 or not self.factor.any():
            return self.inner.solve(alphas, start)
        positive, parts = alphas[alphas > 0], []
        if self.power < 1 and len(positive):
            lasso = self.inner.solve(positive, start)
            parts = [self._descend(lasso.take([i])) for i in range(len(positive))]
        elif len(positive):
            fit = (
                start.take([0]).on(self.design)
                if start
                else self.inner.solve(np.ones(1), None, terms.at_rest())
            )
            for alpha in positive:
                parts.append(fit := self._newton(alpha, fit))
        if alphas[-1] == 0:
            parts.append(self.inner.solve(alphas[-1:]))
        return Solution.join(parts, self.design)

    def _newton(self, alpha: float, fit: Solution) -> Solution:
        q, terms, p = self.power, self.problem.terms, self.design.p
        coef = fit.coordinates(p)
        size, force = np.abs(coef), self._pushes(self.inner.gradient(fit)[0], coef)
        anchor, settled = 1e9 * self.negligible, 0
        for refit in range(_MOST_REFITS // 20):
            checkpoint()
            ahead = self._ahead(alpha, size, force)
            if self.kinked and refit:  # kinks can stop a coefficient dead
                ahead = np.where(size > 0, size, ahead)
            anchor = np.maximum(np.maximum(ahead, (size == 0) * anchor / 100), self.negligible)
            slope = self._slope(anchor)
            model = terms._replace(l1=(2 - q) * slope, l2=(q - 1) * slope / anchor)
            fit = self.inner.solve(np.array([alpha]), fit, model)
            coef = fit.coordinates(p)
            size, gradient = np.abs(coef), self.inner.gradient(fit)[0]
            pushes = self._pushes(gradient, coef)
            # The terms' slope is the gradient less the inner solver's error. But terms made for a
            # tiny size are so stiff that the solver may ignore a force which would matter.
            ignored = size == 0
            if not self.exact:
                ignored |= self._ahead(alpha, size, pushes) > 2 * size
            force = np.where(ignored, pushes, alpha * (model.l1 + model.l2 * size))
            target = self._size_at(alpha, force)
            slight = (np.maximum(size, target) < 10 * self.negligible) & (self.factor > 0)
            surplus = np.abs(force - alpha * self._slope(size)) * ~slight * (self.factor > 0)
            softest = np.where(ignored, 1.0, _SOFTEST)  # no refit acts on a force that is ignored
            target = target if self.kinked else self._ahead(alpha, size, force, softest)
            # A small coefficient's error hardly shows in the objective, so exact fits press on.
            settled += surplus @ np.abs(target - size) <= self.allowed
            if surplus.max() <= 3e-10 * self.gradient_scale or settled > 30 * self.exact:
                coef = self._filled(alpha, coef, gradient, slight)
                return self._measured(fit.with_coordinates(coef, self.design))
        raise self._failure(alpha)

    def _slope(self, size: ndarray) -> ndarray:
        return self.power * self.factor * size ** (self.power - 1)

    def _size_at(self, alpha: float, force: ndarray) -> ndarray:
        """The size at which the penalty's slope equals a force."""
        weight = alpha * self.power * np.where(self.factor > 0, self.factor, np.inf)
        size = np.exp(np.minimum(np.log(force / weight + _TINY) / (self.power - 1), 300))
        return size * (size >= _TINY)

    def _ahead(
        self, alpha: float, size: ndarray, force: ndarray, share: ndarray | float = 1.0
    ) -> ndarray:
        """Grow a size towards that one, no further than a share of the loss's curvature allows."""
        furthest = size + np.abs(force - alpha * self._slope(size)) / (share * self.curvature)
        return np.clip(self._size_at(alpha, force), size, furthest)

    def _pushes(self, gradient: ndarray, coef: ndarray) -> ndarray:
        """The gradient's size, where the bounds let it move a coefficient."""
        terms = self.problem.terms
        return np.abs(gradient) * np.where(gradient > 0, coef < terms.upper, coef > terms.lower)

    def _filled(self, alpha: float, coef: ndarray, gradient: ndarray, slight: ndarray) -> ndarray:
        """The penalty is so steep near 0 that `slight` coefficients follow from the gradient."""
        terms = self.problem.terms
        filled = np.sign(gradient) * self._size_at(alpha, np.abs(gradient))
        filled = np.clip(filled, terms.lower, terms.upper)
        slight = slight & (np.abs(filled) < 100 * self.negligible)
        if not self.exact:
            violation = np.abs(gradient - alpha * np.sign(coef) * self._slope(np.abs(coef)))
            slight |= self._harmless(np.abs(filled - coef), violation)
        return np.where(slight, filled, coef)

    def _harmless(self, moves: ndarray, violation: ndarray) -> ndarray:
        """Mark small moves that remove a violation, and together add little to the loss."""
        useful = (10 * moves * self.curvature < violation) & (self.factor > 0)
        shifts = np.where(useful, moves * np.sqrt(self.curvature), np.inf)
        order, marked = np.argsort(shifts), np.empty(len(moves), bool)
        marked[order] = np.cumsum(shifts[order]) <= np.sqrt(self.allowed)
        return marked

    def _descend(self, fit: Solution) -> Solution:
        terms, alpha, p = self.problem.terms, fit.alphas[0], self.design.p
        coef, sizes = fit.coordinates(p), np.tile(self.gradient_sizes, self.loss.outputs)
        for _ in range(_MOST_REFITS):
            checkpoint()
            kept = (coef != 0) | (self.factor == 0)  # the slope at 0 is infinite
            slope = self.tangent(coef).l1 * kept
            lower, upper = np.where(kept, [terms.lower, terms.upper], 0.0)
            fit = self.inner.solve(fit.alphas, fit, Terms(slope, terms.l2, lower, upper))
            coef = fit.coordinates(p)
            surplus = alpha * np.abs(self.tangent(coef).l1 - slope) * (coef != 0)
            if (surplus <= (3e-10 if self.exact else self.problem.tol) * sizes).all():
                return self._measured(fit)
        raise self._failure(alpha)

    def _measured(self, fit: Solution) -> Solution:
        return replace(fit, optimality=np.array([self.optimality(fit)]))

    def _failure(self, alpha: float) -> ConvergenceError:
        return ConvergenceError(
            f"The fit with power={self.power:g} did not settle at alpha={alpha:g}."
        )
