"""Leave-one-out without n refits: exactly for ridge, and by one Newton step for smooth losses.

Both keep the columns' scales as they are on all rows.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from ...losses import PiecewiseLinear
from ...solvers import Solution, Solver, make_solver, verified
from ...solvers.squared import SquaredSolver
from ..curves import Curve
from ..metrics import Metric
from ..splitting.folds import Folds
from .closed_form import Dual, Primal
from .hat_matrix import MOST_SIDE, HatMatrix

_MOST_SCORES = 20_000_000  # held at once
_A_TASK = 10  # alphas: neighbours share their leverages, and tasks share the threads


class _EachRow(Curve):
    """A curve from every row's score under the fit that leaves it out."""

    @abstractmethod
    def _left_out(self, fits: Solution) -> ndarray:
        """Those scores, (m, n) or (m, n, K), given the fits to all rows."""

    def held_out(self, position: int) -> ndarray:
        segment, place = self._locate(position)
        scores = self._left_out(self.segments[segment].take([place]))[0]
        predictions = np.full((len(self.folds.bucket), *scores.shape[1:]), np.nan)
        with np.errstate(over="ignore"):
            predictions[self.design.rows] = self.metric.loss.inverse_link(scores)
        return predictions

    def _validate(self, alphas: ndarray, budgets: Any) -> tuple[Solution, ndarray, ndarray]:
        design, fits = self.design, self._fit_all_rows(alphas, budgets)
        step = max(1, _MOST_SCORES // design.y.size)
        batches = (fits.take(slice(k, k + step)) for k in range(0, len(fits.alphas), step))
        tallies = [self.metric.tally(design.y, self._left_out(b), design.weights) for b in batches]
        return fits, np.hstack([t.mean for t in tallies]), np.hstack([t.se for t in tallies])


class ClosedForm(_EachRow):
    """Ridge and least squares."""

    solver: SquaredSolver

    def __init__(self, solver: Solver, folds: Folds, metric: Metric) -> None:
        super().__init__(solver, folds, metric)
        self.columns = np.flatnonzero(solver.problem.terms.movable)
        self.l2 = solver.problem.terms.l2[self.columns]
        self.forms: dict[bool, Primal | Dual] = {}
        if min(self.design.n, len(self.columns)) > MOST_SIDE:
            raise ValueError(
                f"cv='loo' decomposes X, whose shape {self.design.X.shape} is past the limit of "
                f"{MOST_SIDE:,} on its smaller side. Use cv=10."
            )

    @staticmethod
    def applies(solver: Solver, alphas: ndarray) -> bool:
        terms = solver.problem.terms
        linear = terms.unbounded and terms.movable.any() and not (terms.l1.any() and alphas.any())
        return isinstance(solver, SquaredSolver) and bool(linear)

    def training(self) -> ndarray:
        form, alphas = self.forms.get(True), self.alphas[:, None]
        if not (isinstance(form, Dual) and alphas.all() and self.metric.is_squared_error):
            return super().training()
        residuals = alphas * form.spectrum.target / (form.spectrum.values + alphas)
        return np.sum(residuals**2, axis=1)

    def _form(self, alphas: ndarray) -> Primal | Dual:
        """The decomposition for positive alphas, or for 0."""
        ridge, least = bool(alphas[0] > 0 and self.l2.any()), float(alphas.min() * self.l2.any())
        if ridge not in self.forms or not self.forms[ridge].spectrum.serves(least):
            wide = self.design.n <= len(self.columns) + 1
            # Least squares depends on the columns' scales only where it takes the minimum norm.
            plain = np.ones(len(self.l2)) if wide else self.design.scaling.spread[self.columns] ** 2
            kind = Dual if wide else Primal
            self.forms[ridge] = kind(self.solver, self.columns, self.l2 if ridge else plain, least)
        return self.forms[ridge]

    def _fit_all_rows(self, alphas: ndarray, budgets: Any) -> Solution:
        found = self._form(alphas).fits(alphas) if alphas.all() and self.l2.any() else None
        if found is None:
            return super()._fit_all_rows(alphas, budgets)
        coef, worst = found
        fits = Solution(
            alphas,
            self.columns,
            self.design.scaling.take(self.columns),
            coef[:, None],
            np.full((len(alphas), 1), self.solver.null.intercept),
            worst / self.solver.gradient_scale,
        )
        return verified(self.solver, fits)

    def _left_out(self, fits: Solution) -> ndarray:
        scores = np.empty((len(fits.alphas), self.design.n))
        for kind in (fits.alphas > 0, fits.alphas == 0):
            if len(alphas := fits.alphas[kind]):
                part = self.design.y - self._form(alphas).residuals(alphas * self.l2.any())
                doubtful = np.flatnonzero(np.isnan(part.sum(axis=0)))
                refits = self.design.map(partial(self._refit, alphas), doubtful)
                part[:, doubtful] = np.transpose(refits)
                scores[kind] = part
        return scores

    def _refit(self, alphas: ndarray, i: int) -> ndarray:
        """The scores of a row whose leverage is too near 1 for the formula."""
        problem, design = self.solver.problem, self.design
        if alphas[0] > 0:
            factor = np.full(design.p, np.inf)
            factor[self.columns] = self.l2 * design.scaling.scale[self.columns] ** 2
            problem = replace(
                problem,
                design=replace(design, standardize=False),
                penalty=replace(problem.penalty, factor=factor),
            )
        row = np.arange(len(self.folds.bucket)) == design.rows[i]
        fits = make_solver(problem.reweighted(~row), len(alphas)).solve(alphas)
        return fits.scores(design.reweighted(row))[:, 0]


class OneStep(_EachRow):
    """Approximate leave-one-out: one Newton step from the fit to all rows, on its active set."""

    def __init__(self, solver: Solver, folds: Folds, metric: Metric) -> None:
        super().__init__(solver, folds, metric)
        if isinstance(solver.loss, PiecewiseLinear):
            raise ValueError(
                f"cv='approximate-loo' needs a smooth loss, not {solver.loss.name}. Use cv=10."
            )
        if folds.groups is not None:
            raise ValueError(
                "cv='approximate-loo' leaves out single rows, so it can't keep groups whole. "
                "Use cv=10, or cv='loo' to leave out each group."
            )

    def _left_out(self, fits: Solution) -> ndarray:
        def run(part: slice) -> list[ndarray]:
            hat, own = HatMatrix(self.solver.problem), fits.take(part)
            every = enumerate(own.scores(self.design))
            return [hat.left_out_scores(own.take([k]), scores) for k, scores in every]

        parts = [slice(k, k + _A_TASK) for k in range(0, len(fits.alphas), _A_TASK)]
        return np.concatenate(self.design.map(run, parts))
