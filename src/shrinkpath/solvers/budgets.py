"""The constraint form: find the alpha whose fit spends each budget.

What a fit spends falls as alpha rises. Where it jumps over a budget, the fits on either side are
optimal at the same alpha, and so is the blend of them that spends the budget exactly.
"""

from collections.abc import Generator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads `optimize` only on first use
from numpy import ndarray

from ..design import Block
from ..errors import NoOptimumError
from ..losses import PiecewiseLinear
from .advice import advising
from .base import Solver
from .solution import Solution, block_scores
from .verification import verified

_CLOSE = 1e-10  # the share of a budget that may go unspent


class _Trial(NamedTuple):
    alpha: float
    spent: float
    fits: Solution
    position: int

    @property
    def fit(self) -> Solution:
        return self.fits.take(slice(self.position, self.position + 1))


# Yields an alpha to try and a trial near it, is sent the outcome, and returns a budget's fit.
_Narrowing = Generator[tuple[float, _Trial], _Trial, _Trial]


def solve_budgets(solver: Solver, budgets: ndarray) -> Solution:
    """The best fit within each budget, in the order given."""
    with advising(solver.problem, heeds_tol=False, budgets=True):
        return _search_together(solver, budgets)


def _search_together(solver: Solver, budgets: ndarray) -> Solution:
    """The budgets' searches advance together, so that each round of trials is one path."""
    search = _Search(solver)
    distinct, position = np.unique(budgets, return_inverse=True)
    ladder = search.ladder(distinct)
    running = {k: search.within(budget, ladder) for k, budget in enumerate(distinct.tolist())}
    outcomes: dict[int, Any] = dict.fromkeys(running)
    while running:
        asked = {}
        for k, narrowing in list(running.items()):
            try:
                asked[k] = narrowing.send(outcomes[k])
            except StopIteration as done:
                outcomes[k] = done.value
                del running[k]
        if asked:
            alphas = np.array([alpha for alpha, _ in asked.values()])
            near = list(asked.values())[alphas.argmax()][1]
            outcomes |= zip(asked, search.trials(alphas, near), strict=True)
    return Solution.join([trial.fit for trial in outcomes.values()], solver.design).take(position)


class _Search:
    def __init__(self, solver: Solver) -> None:
        self.solver, problem = solver, solver.problem
        self.first, self.last = solver.alpha_range()
        terms = problem.terms
        sparse = problem.penalty.power is None and not (terms.l2.any() and not terms.l1.any())
        self.linear = isinstance(solver.loss, PiecewiseLinear) and sparse and not terms.l2.any()
        if sparse:
            alpha = solver.largest_alpha()
            resting = solver.solve(np.array([alpha or self.first]))
        else:
            alpha, resting = np.inf, solver.solve(np.ones(1), None, terms.at_rest())
        self.resting = self._as_trials(replace(resting, alphas=np.array([alpha])))[0]

    def trials(self, alphas: ndarray, near: _Trial) -> list[_Trial]:
        return self._as_trials(self.solver.solve(alphas, near.fit))

    def ladder(self, budgets: ndarray) -> list[_Trial]:
        """Trials at falling alphas, which pass all the rising budgets that are not slack."""
        resting, separable = self.resting, False
        if budgets[0] < resting.spent * (1 - 1e-12):
            raise ValueError(
                f"budgets has the value {budgets[0]:g}, but the bounds keep the penalty at "
                f"{resting.spent:g} or more. Raise the budget, or widen the bounds."
            )
        binding, rungs = budgets[budgets > resting.spent * (1 + 1e-12)], [resting]
        if not len(binding):
            return rungs
        if resting.alpha == np.inf:
            rungs = self.trials(np.array([self.first]), resting)
            while rungs[0].spent > binding[0]:
                rungs[:0] = self.trials(np.array([100 * rungs[0].alpha]), resting)
        count = min(len(binding), 12)
        while (lowest := rungs[-1]).spent <= binding[-1] and lowest.alpha > 0:
            if lowest.alpha <= self.last and not separable:
                try:
                    rungs += self.trials(np.zeros(1), lowest)
                except NoOptimumError:
                    separable = True
            elif lowest.alpha < max(
                1e-14 * self.solver.null.excess / binding[-1], 1e-10 * self.last
            ):
                break  # spending more would lower the loss by next to nothing
            else:
                rungs += self.trials(lowest.alpha / 3 ** (np.arange(1, count + 1) / count), lowest)
        return rungs

    def within(self, budget: float, ladder: list[_Trial]) -> _Narrowing:
        room = budget - self.resting.spent
        if budget <= self.resting.spent * (1 + 1e-12):
            return self.resting
        brackets = (pair for pair in pairwise(ladder) if pair[1].spent > budget)
        if not (bracket := next(brackets, None)):
            return ladder[-1]
        # The Illinois method: a secant that halves the weight of an end that stays put.
        (under, over), weights, moved = bracket, [1.0, 1.0], -1
        aim = budget - _CLOSE / 100 * room
        while budget - under.spent > _CLOSE * room:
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
            trial = yield alpha, under
            if self.linear:
                level = self._loss(under) + alpha * under.spent
                if self._loss(trial) + alpha * trial.spent >= level * (1 - 1e-10):
                    return self._blend(under, over, budget, alpha)
            side = int(trial.spent > budget)
            under, over = (under, trial) if side else (trial, over)
            weights[side], weights[1 - side] = 1.0, weights[1 - side] / (2 if side == moved else 1)
            moved = side
        return under

    def _is_narrow(self, under: _Trial, over: _Trial) -> bool:
        """Whether the blend of two fits is as accurate as each of them."""
        width, solver = under.alpha - over.alpha, self.solver
        if width <= 1e-10 * (under.alpha if over.alpha else min(self.first, 1e4 * self.last)):
            return True
        gap = width * (over.spent - under.spent)
        close = over.alpha == 0 or width <= 1e-6 * under.alpha
        return not solver.exact and close and gap <= 0.1 * solver.problem.tol * solver.null.excess

    def _blend(self, under: _Trial, over: _Trial, budget: float, alpha: float | None) -> _Trial:
        solver = self.solver
        both = Solution.join([under.fit, over.fit], solver.design)

        def mixed(share: float) -> Solution:
            def mix(values: ndarray) -> ndarray:
                return values[:1] + share * (values[1:] - values[:1])

            alphas = mix(both.alphas) if alpha is None else np.array([alpha])
            return replace(both, alphas=alphas, coef=mix(both.coef), intercept=mix(both.intercept))

        aim = max(budget * (1 - 1e-14), under.spent)
        fit = mixed(
            scipy.optimize.brentq(lambda t: solver.spent(mixed(t))[0] - aim, 0, 1, xtol=1e-16)
        )
        if isinstance(solver.loss, PiecewiseLinear):  # its gradient is that of its latest fit
            solver.solve(fit.alphas, fit)
        fit = replace(fit, optimality=np.array([solver.optimality(fit)]))
        return self._as_trials(verified(solver, fit))[0]

    def _as_trials(self, fits: Solution) -> list[_Trial]:
        pairs = zip(fits.alphas.tolist(), self.solver.spent(fits).tolist(), strict=True)
        return [_Trial(alpha, spent, fits, t) for t, (alpha, spent) in enumerate(pairs)]

    def _loss(self, trial: _Trial) -> float:
        loss, fit = self.solver.loss, trial.fit

        def total(block: Block) -> ndarray:
            scores = block_scores(block, fit.coef, fit.intercept)[0]
            return loss.value(block.y, scores) @ block.weights

        return float(self.solver.design.blocks(fit.columns, fit.scaling).reduce(total))
