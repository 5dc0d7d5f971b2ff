"""The whole procedure on a table that is held in memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...losses import Huber
from ...problem import pose
from ...progress import Progress
from ...text import counted
from ...validation.metrics import as_metric
from ...validation.nested_error import Assessment, Outcome, judge
from ...validation.splitting import folds, plans
from ...validation.tuning import tune
from ..columns.copies import find_copies
from ..columns.plan import make_plan
from ..columns.records import Records
from ..columns.target import Target
from ..model.drift import Forecasts
from ..options import Options
from ..read.source import read_table
from ..terms.encoding import Encoding
from ..terms.summaries import NumberSummary, summarise
from . import column_notes
from .coefficient_intervals import coefficient_intervals
from .memory import require_room
from .procedure import FOLDS, REPORTED, Analysis, Trained, pose_tuning

_SPLIT_REMEDIES = {
    "row": "more rows",
    "group": "a --group column with at least 3",
    "distinct time": "a --time column with at least 3",
    "starting time": "--time alone to forecast these groups, or --group alone to predict new ones",
}


def analyse_table(source: Any, options: Options) -> Analysis:
    """Run the procedure on a file or a data frame."""
    told: list[str] = []
    with Progress("Fitting", FOLDS + 3) as progress:
        table = read_table(source, options.columns, **options.reading)
        progress.advance()
        plan = make_plan(table, options)
        rows, notes = plan.read(table, told.append), table.notes
        del table  # its text is several times the size of the rows
        notes += column_notes.row_notes(plan.target.name, rows.no_target, rows.no_weight)
        if len(rows) < FOLDS:
            raise _too_few(f"{counted(len(rows))} with a target and weight", "row")
        rows = rows.with_mean_weight_one()
        if not options.independent and (copies := find_copies(rows)) is not None:
            rows = replace(rows, copies=copies)
            notes.append(column_notes.copies_note(len(rows) - len(np.unique(copies))))
        notes += column_notes.series_notes(plan, rows)
        progress.advance()

        summaries = summarise(rows.variables, rows.weights)
        encoding = Encoding.learn(summaries, options.degree)
        column_notes.require_predictors(plan, encoding)
        require_room(encoding, len(rows), plan.target)
        loaded = Loaded(rows, encoding, plan.target, options)
        trained, error = loaded.run(progress.advance)
    bounds, method = coefficient_intervals(trained, rows, options.seed)
    return Analysis(
        plan=plan,
        summaries=summaries,
        trained=trained,
        size=len(rows),
        folds=len(loaded.outer),
        error=error,
        sample=rows,
        held_out=error.out_of_fold,
        bounds=bounds,
        method=method,
        notes=notes,
        warnings=told,
        forecasts=loaded.forecasts(),
    )


class Loaded:
    """Splits, fits and assesses rows in memory. `encoding` is that of them all."""

    def __init__(self, rows: Records, encoding: Encoding, target: Target, options: Options) -> None:
        self.rows, self.encoding, self.target, self.options = rows, encoding, target, options
        self.X, y = encoding.design(rows.variables), target.for_solver(rows.y)
        self.unscaled = pose(self.X, y, loss=target.solver_loss(), weights=rows.weights)
        self.all = folds.Splittable.of(self.unscaled, y, rows.units)
        units, noun = self._units(self.all)
        if units < 3:
            raise _too_few(counted(units, noun), noun)
        plan = self._split_plan(self.all)
        if isinstance(plan, plans.TimeOrdered):  # tuning needs a past and a future of its own
            plan = [
                (train, test)
                for train, test in plan.pairs(self.all, "--time")
                if self._units(self.all.within(np.bincount(train, minlength=len(rows))))[0] > 1
            ]
        self.outer = plans.make_folds(plan, self.all, options.seed, "outer")

    def run(self, tick: Callable[[], None]) -> tuple[Trained, Assessment]:
        """Return the fit to all rows, and the error of the procedure in the outer folds."""

        def task(k: int | None) -> Any:
            if k is None:
                found: Any = self._train(self.encoding, self.X, self.outer.used)
            else:
                found = self._try(k)
            tick()
            return found

        problem = self.unscaled
        final, *outcomes = problem.design.map(task, [None, *range(len(self.outer))])
        if isinstance(loss := final.tuning.problem.loss, Huber) and loss.delta:
            problem = replace(problem, loss=Huber(loss.delta * final.target.scale))
        metric = as_metric(REPORTED.get(self.target.loss), problem.loss)
        return final, judge(problem, self.outer, metric, outcomes, final.tuned_error)

    def forecasts(self) -> Forecasts | None:
        """Under --time, return each tested row's fold and horizon."""
        if (times := self.rows.times) is None:
            return None
        fold, horizon = np.full(len(times), -1), np.zeros(len(times))
        for k in range(len(self.outer)):
            test = self.outer.test(k) > 0
            fold[test], horizon[test] = k, times[test] - times[self.outer.train(k) > 0].max()
        return Forecasts(fold[fold >= 0], horizon[fold >= 0])

    def _try(self, k: int) -> Outcome:
        """Train on outer fold k, and score its test rows."""
        rows, chosen = self.rows, self.outer.train(k) > 0
        summaries = summarise(rows.variables, rows.weights, np.flatnonzero(chosen))
        encoding = Encoding.learn(summaries, self.options.degree)
        trained = self._train(encoding, encoding.design(rows.variables), chosen)
        test = rows[np.flatnonzero(self.outer.test(k))]
        scores = encoding.scores(test.variables, *trained.line)
        return Outcome(scores if scores.shape[1] > 1 else scores[:, 0], trained.tuned_error)

    def _train(self, encoding: Encoding, X: Any, chosen: np.ndarray) -> Trained:
        """Scale the target, tune and fit, on the rows marked in `chosen`."""
        y, weights = self.rows.y, self.rows.weights
        spread = NumberSummary.of(y[chosen], None if weights is None else weights[chosen]).sd
        target = self.target.scaled_by(spread)
        problem, search = pose_tuning(X, target.for_solver(y), weights, target, self.options)
        # Other rows get weight 0, which keeps a class that only they have in its place.
        within = self.all.within(chosen)
        inner = plans.make_folds(self._split_plan(within), within, self.options.seed)
        return Trained(target, encoding, tune(problem.reweighted(chosen), inner, search))

    def _units(self, rows: folds.Splittable) -> tuple[int, str]:
        """Count what splits can keep apart: rows, groups, or the times at which they start."""
        if self.rows.times is None:
            return rows.units.max() + 1, "row" if self.rows.groups is None else "group"
        starts = np.unique(rows.starts(self.rows.times[rows.positions]))
        return starts.size, "distinct time" if self.rows.groups is None else "starting time"

    def _split_plan(self, rows: folds.Splittable) -> Any:
        units, _ = self._units(rows)
        if self.rows.times is None:
            return int(min(FOLDS, units))
        return plans.TimeOrdered(int(min(FOLDS, units - 1)), self.rows.times)


def _too_few(found: str, noun: str) -> ValueError:
    return ValueError(
        f"The table has only {found}, too few to fit on some and test on others. "
        f"Give {_SPLIT_REMEDIES[noun]}."
    )
