"""Held-out error along one path, from refitting it on each fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from ..design import Design
from ..losses import PiecewiseLinear
from ..path import solve_path
from ..problem import Problem
from ..solvers import Solution, Solver, make_solver
from ..solvers.squared import fits_from_moments
from .bucket_moments import BucketMoments, squared_errors
from .metrics import Metric
from .splitting.folds import Folds

Relearn = Callable[[ndarray], Problem]  # from the multipliers of some training rows


class Curve(ABC):
    """One path on all rows, with the mean and standard error of its held-out metric."""

    def __init__(self, solver: Solver, folds: Folds, metric: Metric) -> None:
        self.solver, self.design, self.folds, self.metric = solver, solver.design, folds, metric
        self.segments: list[Solution] = []  # the first grid, and each extension of it
        self.mean, self.se = np.empty(0), np.empty(0)

    def extend(self, alphas: ndarray, budgets: Any = None) -> None:
        """Add fits at more alphas; after the first call, they continue downwards."""
        fits, mean, se = self._validate(alphas, budgets)
        self.segments.append(fits)
        self.mean, self.se = np.append(self.mean, mean), np.append(self.se, se)

    @property
    def alphas(self) -> ndarray:
        return np.concatenate([fits.alphas for fits in self.segments])

    def solution(self) -> Solution:
        return Solution.join(self.segments, self.design)

    def truncate(self, count: int) -> None:
        """Keep only the first `count` segments."""
        del self.segments[count:]
        self.mean, self.se = self.mean[: len(self.alphas)], self.se[: len(self.alphas)]

    def training(self) -> ndarray:
        """The metric of each fit on the rows that it was fitted to."""
        fits, errors = self.solution(), None
        if self.metric.is_squared_error and fits_from_moments(self.solver.problem, len(self.mean)):
            errors = squared_errors(self.design.moments, fits)
        if errors is None:
            errors = self.metric.measure(self.design, fits, with_se=False).mean
        return errors

    @abstractmethod
    def held_out(self, position: int) -> ndarray:
        """For each row of X, the prediction of a fit that didn't see it, at one alpha."""

    @abstractmethod
    def _validate(self, alphas: ndarray, budgets: Any) -> tuple[Solution, ndarray, ndarray]:
        """The fits on all rows, and the metric's mean and standard error."""

    def _fit_all_rows(self, alphas: ndarray, budgets: Any) -> Solution:
        if budgets is not None:
            return solve_path(self.solver.problem, len(budgets), budgets)[1]
        return self.solver.solve(alphas, self.segments[-1].take([-1]) if self.segments else None)

    def _locate(self, position: int) -> tuple[int, int]:
        """The segment that holds an alpha, and its place there."""
        starts = np.cumsum([0, *(len(fits.alphas) for fits in self.segments)])
        segment = int(np.searchsorted(starts, position, "right")) - 1
        return segment, position - starts[segment]


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What one fold's fits gave."""

    weight: float
    mean: ndarray
    se: ndarray | None  # from the rows' own scatter
    kept: Solution | ndarray  # the fits or their test scores, whichever takes less memory
    last: Solution  # from which a further segment starts


class Refits(Curve):
    """`problem` is as the user posed it, so that each fold settles its loss from its own rows."""

    def __init__(
        self,
        solver: Solver,
        folds: Folds,
        metric: Metric,
        problem: Problem,
        moments: BucketMoments | None,
        relearn: Relearn | None,
    ) -> None:
        super().__init__(solver, folds, metric)
        self.problem, self.moments, self.relearn = problem, moments, relearn
        self.results: list[list[FoldResult]] = []
        self.repeats = folds.repeats
        self.one_row_each = len(folds) == self.design.n and self.repeats == 1
        # Splits that all test much the same rows can't show how the error varies with the rows.
        self.se_by_rows = len(folds) < 1.5 * self.repeats

    def held_out(self, position: int) -> ndarray:
        segment, place = self._locate(position)

        def predict(k: int) -> ndarray:
            scores = self._scores(k, self.results[segment][k], slice(place, place + 1))
            with np.errstate(over="ignore"):
                return self.metric.loss.inverse_link(scores[0])

        return self.folds.spread(self.design.map(predict, range(len(self.folds))))

    def _validate(self, alphas: ndarray, budgets: Any) -> tuple[Solution, ndarray, ndarray]:
        problem, count = self.problem, len(self.folds)
        # One row changes little, so its refit starts from the fit to all. But where the optimum
        # depends on the start, that would pass on what the row said.
        unique = not isinstance(problem.loss, PiecewiseLinear) and problem.penalty.power is None
        warm = (
            self.one_row_each and unique and budgets is None and not (self.results or self.relearn)
        )
        # A large fit uses every thread by itself, and leaves the folds to share out evenly.
        first = warm or (self.design.fills_threads and not self.moments)
        whole = self._fit_all_rows(alphas, budgets) if first else None
        near = whole.take([alphas.argmax()]) if whole and warm else None

        def task(k: int) -> Any:
            if k < 0:
                return whole or self._fit_all_rows(alphas, budgets)
            return self._fit_fold(
                k, alphas, budgets, self.results[-1][k].last if self.results else near
            )

        fits, *results = self.design.map(task, range(-1, count))
        self.results.append(results)
        return fits, *self._summarise(results)

    def _fit_fold(
        self, k: int, alphas: ndarray, budgets: Any, start: Solution | None
    ) -> FoldResult:
        multipliers = self.folds.train(k)
        moments = self.moments.of(multipliers) if self.moments else None
        train = self._posed(k).reweighted(multipliers, moments)
        if budgets is None:
            return self._test_fold(k, make_solver(train, len(alphas)).solve(alphas, start))
        return self._test_fold(k, solve_path(train, len(budgets), budgets)[1])

    def _test_fold(self, k: int, fits: Solution) -> FoldResult:
        metric, last = self.metric, fits.take([-1])
        if self.moments and metric.is_squared_error and not self.se_by_rows:
            moments = self.moments.of(self.folds.test(k))
            if (errors := squared_errors(moments, fits)) is not None:
                return FoldResult(moments.weight, errors, None, fits, last)
        test = self._test(k)
        if self.se_by_rows:
            tally = metric.measure(test, fits, self.folds.groups)
            return FoldResult(test.total_weight, tally.mean, tally.se, fits, last)
        if test.n > len(fits.columns) or not test.in_memory:
            mean = metric.measure(test, fits, with_se=False).mean
            return FoldResult(test.total_weight, mean, None, fits, last)
        scores, mean = fits.scores(test), np.full(len(fits.alphas), np.nan)
        if metric.by_row or not self.one_row_each:
            mean = metric.tally(test.y, scores, test.weights, with_se=False).mean
        return FoldResult(test.total_weight, mean, None, scores, last)

    def _summarise(self, results: list[FoldResult]) -> tuple[ndarray, ndarray]:
        if not (self.metric.by_row or len(results) == 1):  # AUC, say, needs both classes in a fold
            scored = [result for result in results if not np.isnan(result.mean).all()]
            if len(scored) < (1 if self.se_by_rows else max(2, 1.5 * self.repeats)):
                return self._pool(results)
            results = scored
        weights = np.array([result.weight for result in results])
        mean, se = across_folds(np.array([t.mean for t in results]), weights, self.repeats)
        if self.se_by_rows:
            se = weights / weights.sum() @ np.array([result.se for result in results])
        return mean, se

    def _pool(self, results: list[FoldResult]) -> tuple[ndarray, ndarray]:
        """The metric of all folds' scores together."""
        tests = [self._test(k) for k in range(len(results))]
        scores = [self._scores(k, result, slice(None)) for k, result in enumerate(results)]
        weights = np.concatenate([test.weights * test.total_weight for test in tests])
        y = np.concatenate([test.y for test in tests])
        tally = self.metric.tally(y, np.concatenate(scores, axis=1), weights / weights.sum())
        return tally.mean, tally.se * np.sqrt(self.repeats)

    def _posed(self, k: int) -> Problem:
        """The problem on all rows, with the features that fold k sees."""
        if self.relearn is None:
            return self.problem
        own = self.relearn(self.folds.train(k))
        return replace(own, penalty=replace(own.penalty, l1_ratio=self.problem.penalty.l1_ratio))

    def _test(self, k: int) -> Design:
        return self._posed(k).design.reweighted(self.folds.test(k))

    def _scores(self, k: int, result: FoldResult, places: slice) -> ndarray:
        if isinstance(result.kept, ndarray):
            return result.kept[places]
        return result.kept.take(places).scores(self._test(k))


def across_folds(
    values: ndarray, weights: ndarray, repeats: float = 1.0
) -> tuple[ndarray, ndarray]:
    """The weighted mean of the folds' values, (folds, m), and its standard error.

    Testing each row `repeats` times adds no rows, so that many folds count as one.
    """
    shares = weights / weights.sum()
    with np.errstate(invalid="ignore", over="ignore"):
        mean = shares @ values
        unit = np.where(mean != 0, np.abs(mean), 1.0)  # squares of errors may leave the range
        scatter = shares @ ((values - mean) / unit) ** 2
        return mean, unit * np.sqrt(scatter / max(len(values) / repeats - 1, 1))
