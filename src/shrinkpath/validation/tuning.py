"""Choose alpha and l1_ratio by held-out error."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..inputs import as_levels
from ..losses import Squared
from ..path import alpha_grid, as_alphas, as_budgets
from ..problem import Problem, pose
from ..solvers import Solution, make_solver
from .bucket_moments import BucketMoments
from .curves import Curve, Refits, Relearn
from .leave_one_out.shortcuts import ClosedForm, OneStep
from .metrics import Scoring, as_metric
from .splitting.folds import Folds

_PLATEAU = 1e-3  # a curve has levelled off if a tenth of alpha gains less than this share
_MOST_DECADES = 8  # that a grid is extended by


@dataclass(frozen=True, eq=False)
class Search:
    """What a user asked to have compared."""

    alphas: int | ndarray
    budgets: ndarray | None
    ratios: list[float]
    listed: bool  # whether l1_ratio was a list
    metric: Any
    shortcut: str | None  # the name of a leave-one-out method

    @property
    def levels(self) -> int | ndarray:
        """The budgets or the alphas; or a count, if the grid is the library's to lay out."""
        return self.alphas if self.budgets is None else self.budgets

    @property
    def count(self) -> int:
        return self.levels if isinstance(self.levels, int) else len(self.levels)


def pose_search(
    X: Any,
    y: Any,
    plan: Any,
    metric: Any,
    alphas: Any = 100,
    budgets: Any = None,
    l1_ratio: Any = 1.0,
    **options: Any,
) -> tuple[Problem, Search]:
    """Check the arguments of `cv_path`, other than those that split the rows."""
    listed = np.ndim(l1_ratio) > 0
    ratios = as_levels(l1_ratio, "l1_ratio").tolist() if listed else [l1_ratio]
    if listed and max(ratios) > 1:
        raise ValueError(f"l1_ratio has the value {max(ratios):g}. Use values from 0 to 1.")
    problem = pose(X, y, l1_ratio=min(ratios), **options)
    if callable(metric):
        metric = Scoring.of(metric, problem.loss, problem.design.y, problem.design.weights)
    as_metric(metric, problem.loss)
    alphas = as_alphas(alphas)
    budgets = None if budgets is None else as_budgets(budgets, alphas, problem)
    shortcut = plan if isinstance(plan, str) else None
    return problem, Search(alphas, budgets, ratios, listed, metric, shortcut)


@dataclass(frozen=True, eq=False)
class Tuning:
    """A curve for each l1_ratio, and the best point of all."""

    curves: list[Curve]
    curve: Curve
    best: int

    @property
    def problem(self) -> Problem:
        """The one that `curve` solves: at the best l1_ratio, and with its loss settled."""
        return self.curve.solver.problem

    @property
    def fit(self) -> Solution:
        return self.curve.solution().take([self.best])

    @property
    def alpha(self) -> float:
        return float(self.curve.alphas[self.best])

    @property
    def error(self) -> float:
        return float(self.curve.mean[self.best])

    @property
    def one_se(self) -> int:
        """The most penalised fit whose error is within a standard error of the least."""
        errors = _errors(self.curve)
        near = errors <= errors[self.best] + np.nan_to_num(self.curve.se[self.best])
        return int(np.where(near, self.curve.alphas, -1).argmax())


def tune(
    problem: Problem,
    folds: Folds,
    search: Search,
    moments: BucketMoments | None = None,
    relearn: Relearn | None = None,
) -> Tuning:
    """Validate every l1_ratio's path.

    `moments` are those of the folds' buckets, if known. `relearn` poses the problem on features
    that are learnt from a fold's training rows.
    """
    if search.shortcut is None and relearn is None:
        moments = moments or BucketMoments.gather(problem, folds.bucket, search.count)
    used = folds.used
    if moments or np.count_nonzero(used) < problem.design.n:
        problem = problem.reweighted(used, moments.of(used) if moments else None)
    curves: list[Curve] = []
    for ratio in search.ratios:
        posed = replace(problem, penalty=replace(problem.penalty, l1_ratio=float(ratio)))
        solver = make_solver(posed, search.count)
        metric = as_metric(curves[0].metric if curves else search.metric, solver.problem.loss)
        alphas = search.levels
        if isinstance(alphas, int):
            alphas = alpha_grid(solver, alphas)
        one_row_each = search.shortcut and folds.groups is None and search.budgets is None
        if one_row_each and ClosedForm.applies(solver, alphas):
            curves.append(ClosedForm(solver, folds, metric))
        elif search.shortcut == "approximate-loo":
            curves.append(OneStep(solver, folds, metric))
        else:
            curves.append(Refits(solver, folds, metric, posed, moments, relearn))
        curves[-1].extend(alphas, search.budgets)
    if isinstance(search.levels, int) and search.levels > 1:
        _extend_grids(curves)

    bests = [_best(curve) for curve in curves]
    least = [_errors(curve)[best] for curve, best in zip(curves, bests, strict=True)]
    if not np.isfinite(min(least)):
        raise ValueError(
            f"The metric {curves[0].metric.name} has no finite value on the held-out rows at any "
            "alpha. Use another metric, or splits whose test rows are more like the training rows."
        )
    winner = int(np.argmin(least))
    return Tuning(curves, curves[winner], bests[winner])


def _errors(curve: Curve) -> ndarray:
    """The curve with its best point lowest."""
    return np.where(np.isnan(curve.mean), np.inf, curve.metric.sign * curve.mean)


def _best(curve: Curve) -> int:
    errors = _errors(curve)
    tied = errors == errors.min()  # the simplest of them wins
    return int(np.where(tied, curve.alphas, -1).argmax())


def _extend_grids(curves: list[Curve]) -> None:
    """Go on down, a decade at a time, while any curve is still falling at its end."""
    for done in range(1, _MOST_DECADES + 1):
        falling = [curve for curve in curves if _is_falling(curve)]
        if not falling:
            return
        steps = np.arange(1, _steps_per_decade(falling[0]) + 1)
        try:
            for curve in curves:
                alphas = curve.alphas
                curve.extend(alphas[-1] * (alphas[1] / alphas[0]) ** steps)
        except ConvergenceError:  # no one asked for these fits; the result will name the edge
            for curve in curves:
                curve.truncate(done)
            return


def _steps_per_decade(curve: Curve) -> int:
    alphas = curve.alphas
    return int(np.clip(round(1 / np.log10(alphas[0] / alphas[1])), 1, len(alphas) - 1))


def _is_falling(curve: Curve) -> bool:
    errors, metric, problem = _errors(curve), curve.metric, curve.solver.problem
    if _best(curve) < len(errors) - 1:
        return False
    if curve.solver.affordable(deeper := curve.alphas[-1] / 10) > deeper:
        return False
    gain = errors[-1 - _steps_per_decade(curve)] - errors[-1]
    ideal = min(metric.sign * limit for limit in metric.limits)
    left = errors[-1] - ideal if np.isfinite(ideal) else errors[0] - errors[-1]
    resolution = 1e-14 if isinstance(problem.loss, Squared) else problem.tol
    if problem.loss.classes is not None:  # separable classes gain for ever, in confidence alone
        resolution = _PLATEAU
    return bool(gain > _PLATEAU * left and gain > resolution * (errors[0] - errors[-1]))
