"""The constraint form: find the alpha whose fit spends each budget.

What a fit spends falls as alpha rises. Where it jumps over a budget, the fits on either side are
optimal at the same alpha, and so is the blend of them that spends the budget exactly.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.optimize import brentq

from ..design import Block
from ..errors import NoOptimumError
from ..losses import PiecewiseLinear
from .base import Solver
from .solution import Solution, block_scores

_CLOSE = 1e-10  # the share of a budget that may go unspent


class _Trial(NamedTuple):
    alpha: float
    spent: float
    fit: Solution


def solve_budgets(solver: Solver, budgets: ndarray) -> Solution:
    """The best fit within each budget, in the order given."""
    search = _Search(solver)
    distinct, position = np.unique(budgets, return_inverse=True)
    return Solution.join([search.within(t) for t in distinct], solver.design).take(position)


class _Search:
    """Takes rising budgets, and keeps the trials that may bracket later ones."""

    def __init__(self, solver: Solver) -> None:
        self.solver, problem = solver, solver.problem
        self.first, self.last = solver.alpha_range()
        self.sparse = problem.penalty.power is None and not (
            problem.terms.l2.any() and not problem.terms.l1.any()
        )
        self.linear = (
            isinstance(solver.loss, PiecewiseLinear) and self.sparse and not problem.terms.l2.any()
        )
        self.trials: list[_Trial] = []
        if self.sparse:
            resting = solver.solve(np.array([solver.largest_alpha() or self.first]))
            resting = replace(resting, alphas=np.array([solver.largest_alpha()]))
        else:
            resting = solver.solve(np.ones(1), None, problem.terms.at_rest())
            resting = replace(resting, alphas=np.array([np.inf]))
        self.resting = self._keep(resting)
        self.separable = False

    def within(self, budget: float) -> Solution:
        if budget < self.resting.spent * (1 - 1e-12):
            raise ValueError(
                f"budgets has the value {budget:g}, but the bounds keep the penalty at "
                f"{self.resting.spent:g} or more. Raise the budget, or widen the bounds."
            )
        if budget <= self.resting.spent * (1 + 1e-12):
            return self.resting.fit
        under, over = self._bracket(budget)
        if over is None:
            return under.fit
        # The Illinois method: a secant that halves the weight of an end that stays put.
        weights, moved = [1.0, 1.0], -1
        aim = budget - _CLOSE / 100 * (budget - self.resting.spent)
        while budget - under.spent > _CLOSE * (budget - self.resting.spent):
            if self._is_narrow(under, over):
                return self._blend(under, over, budget, None if over.alpha else 0.0)
            if self.linear:
                alpha = (self._loss(under) - self._loss(over)) / (over.spent - under.spent)
                alpha = min(max(alpha, over.alpha), under.alpha)
            elif over.alpha == 0:
                alpha = under.alpha / 10
            else:
                short, excess = weights[0] * (aim - under.spent), weights[1] * (over.spent - aim)
                alpha = under.alpha + (over.alpha - under.alpha) * short / (short + excess)
            if alpha < 1e-12 * self.first and self.linear:
                return self._blend(under, over, budget, 0.0)
            trial = self._try(alpha, under)
            if self.linear:
                level = self._loss(under) + alpha * under.spent
                if self._loss(trial) + alpha * trial.spent >= level * (1 - 1e-10):
                    return self._blend(under, over, budget, alpha)
            side = int(trial.spent > budget)
            under, over = (under, trial) if side else (trial, over)
            weights[side], weights[1 - side] = 1.0, weights[1 - side] / (2 if side == moved else 1)
            moved = side
        return under.fit

    def _bracket(self, budget: float) -> tuple[_Trial, _Trial | None]:
        """The nearest trials that spend less and more than a budget; one alone if it is slack."""
        while True:
            under = min((t for t in self.trials if t.spent <= budget), key=lambda t: t.alpha)
            self.trials = [t for t in self.trials if t.alpha <= under.alpha]
            overs = [t for t in self.trials if t.alpha < under.alpha]
            over = max(overs, key=lambda t: t.alpha, default=None)
            if under.alpha == np.inf:
                self._try(100 * over.alpha if over else self.first, under)
            elif over or under.alpha == 0:
                return under, over
            elif under.alpha > self.last or self.separable:
                if under.alpha * budget < 1e-14 * self.solver.null.excess or (
                    under.alpha < 1e-10 * self.last
                ):
                    return under, None  # spending more would lower the loss by next to nothing
                self._try(under.alpha / 3, under)
            else:
                try:
                    self._try(0.0, under)
                except NoOptimumError:
                    self.separable = True

    def _is_narrow(self, under: _Trial, over: _Trial) -> bool:
        """Whether the blend of two fits is as accurate as each of them."""
        width, solver = under.alpha - over.alpha, self.solver
        if width <= 1e-10 * (under.alpha if over.alpha else min(self.first, 1e4 * self.last)):
            return True
        gap = width * (over.spent - under.spent)
        close = over.alpha == 0 or width <= 1e-6 * under.alpha
        return not solver.exact and close and gap <= 0.1 * solver.problem.tol * solver.null.excess

    def _blend(self, under: _Trial, over: _Trial, budget: float, alpha: float | None) -> Solution:
        solver = self.solver
        both = Solution.join([under.fit, over.fit], solver.design)

        def mixed(share: float) -> Solution:
            def mix(values: ndarray) -> ndarray:
                return values[:1] + share * (values[1:] - values[:1])

            alphas = mix(both.alphas) if alpha is None else np.array([alpha])
            return replace(both, alphas=alphas, coef=mix(both.coef), intercept=mix(both.intercept))

        aim = max(budget * (1 - 1e-14), under.spent)
        fit = mixed(brentq(lambda share: solver.spent(mixed(share)) - aim, 0, 1, xtol=1e-16))
        if isinstance(solver.loss, PiecewiseLinear):  # its gradient is that of its latest fit
            solver.solve(fit.alphas, fit)
        return replace(fit, optimality=np.array([solver.optimality(fit)]))

    def _try(self, alpha: float, near: _Trial) -> _Trial:
        return self._keep(self.solver.solve(np.array([alpha]), near.fit))

    def _keep(self, fit: Solution) -> _Trial:
        self.trials.append(_Trial(float(fit.alphas[0]), self.solver.spent(fit), fit))
        return self.trials[-1]

    def _loss(self, trial: _Trial) -> float:
        loss, fit = self.solver.loss, trial.fit

        def total(block: Block) -> ndarray:
            scores = block_scores(block, fit.coef, fit.intercept)[0]
            return loss.value(block.y, scores) @ block.weights

        return float(self.solver.design.blocks(fit.columns, fit.scaling).reduce(total))
