"""A table's rows, held in memory."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...problem import Problem, pose
from ...text import counted
from ...threads import map_fits
from ...validation.nested_error import Assessment, Outcome
from ...validation.splitting.folds import Folds, Splittable
from ...validation.splitting.plans import TimeOrdered, make_folds
from ..columns.copies import find_copies
from ..columns.plan import make_plan
from ..columns.records import Records
from ..columns.target import Target
from ..model.drift import Forecasts
from ..options import Options
from ..read.source import read_table
from ..terms.encoding import Encoding
from ..terms.summaries import NumberSummary, Summaries, summarise
from . import column_notes
from .coefficient_intervals import coefficient_intervals
from .memory import require_room
from .procedure import FOLDS, RowSource, Trained

_SPLIT_REMEDIES = {
    "row": "more rows",
    "group": "a --group column with at least 3",
    "distinct time": "a --time column with at least 3",
    "starting time": "--time alone to forecast these groups, or --group alone to predict new ones",
}


class Loaded(RowSource):
    """The rows of a file or a data frame."""

    def __init__(self, source: Any, options: Options) -> None:
        table = read_table(source, options.columns, **options.reading)
        self.plan, self.options = make_plan(table, options), options
        self.notes, self.warnings = table.notes, []
        rows, target = self.plan.read(table, self.warnings.append), self.plan.target
        del table  # its text is several times the size of the rows
        self.notes += column_notes.row_notes(target.name, rows.no_target, rows.no_weight)
        if len(rows) < FOLDS:
            raise _too_few(f"{counted(len(rows))} with a target and weight", "row")
        rows = rows.with_mean_weight_one()
        if not options.independent and (copies := find_copies(rows)) is not None:
            rows = replace(rows, copies=copies)
            self.notes.append(column_notes.copies_note(len(rows) - len(np.unique(copies))))
        self.notes += column_notes.series_notes(self.plan, rows)
        self.rows, self.size, self.summaries = rows, len(rows), _summarise(rows, slice(None))

        # The target in its own units, with no columns: what rows are split by, and tested against.
        y, blank = target.for_solver(rows.y), np.zeros((len(rows), 1))
        self.unscaled = pose(blank, y, loss=target.solver_loss(), weights=rows.weights)
        self.splittable = Splittable.of(self.unscaled, y, rows.units)
        self.outer = self._outer_folds()

    def summarise(self, fold: int | None) -> tuple[Summaries, NumberSummary]:
        if fold is None:
            return self.summaries
        return _summarise(self.rows, np.flatnonzero(self.outer.train(fold)))

    def prepare(self, encoding: Encoding) -> None:
        require_room(encoding, self.size, self.plan.target)
        self.entries = encoding.size(self.size)[0] / 8

    def encode(self, fold: int | None, encoding: Encoding, target: Target) -> tuple[Any, Any, Any]:
        rows = self.rows
        return encoding.design(rows.variables), target.for_solver(rows.y), rows.weights

    def inner_folds(self, fold: int | None, problem: Problem) -> Folds:
        rows = self.splittable.within(self.outer.train(fold))
        return make_folds(self._split_plan(rows), rows, self.options.seed)

    def map(self, fit: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return map_fits(fit, items, self.entries)

    def outcome(self, fold: int, trained: Trained) -> Outcome:
        """Score the test rows at once, so that the fold's design can be freed."""
        test = self.rows[np.flatnonzero(self.outer.test(fold))]
        scores = trained.encoding.scores(test.variables, *trained.line)
        scores = scores if scores.shape[1] > 1 else scores[:, 0]
        return Outcome(self.unscaled, scores, trained.tuned_error)

    def held_out(self, error: Assessment) -> tuple[Records, np.ndarray]:
        return self.rows, error.out_of_fold

    def intervals(self, final: Trained) -> tuple[np.ndarray, str]:
        return coefficient_intervals(final, self.rows, self.options.seed)

    def forecasts(self) -> Forecasts | None:
        if (times := self.rows.times) is None:
            return None
        fold, horizon = np.full(len(times), -1), np.zeros(len(times))
        for k in range(len(self.outer)):
            test = self.outer.test(k) > 0
            fold[test], horizon[test] = k, times[test] - times[self.outer.train(k) > 0].max()
        return Forecasts(fold[fold >= 0], horizon[fold >= 0])

    def _outer_folds(self) -> Folds:
        rows = self.splittable
        units, noun = self._units(rows)
        if units < 3:
            raise _too_few(counted(units, noun), noun)
        plan = self._split_plan(rows)
        if isinstance(plan, TimeOrdered):  # tuning needs a past and a future of its own
            plan = [
                (train, test)
                for train, test in plan.pairs(rows, "--time")
                if self._units(rows.within(np.bincount(train, minlength=self.size)))[0] > 1
            ]
        return make_folds(plan, rows, self.options.seed, "outer")

    def _units(self, rows: Splittable) -> tuple[int, str]:
        """Count what splits can keep apart: rows, groups, or the times at which they start."""
        if self.rows.times is None:
            return rows.units.max() + 1, "row" if self.rows.groups is None else "group"
        starts = np.unique(rows.starts(self.rows.times[rows.positions]))
        return starts.size, "distinct time" if self.rows.groups is None else "starting time"

    def _split_plan(self, rows: Splittable) -> Any:
        units, _ = self._units(rows)
        if self.rows.times is None:
            return int(min(FOLDS, units))
        return TimeOrdered(int(min(FOLDS, units - 1)), self.rows.times)


def _summarise(rows: Records, kept: np.ndarray | slice) -> tuple[Summaries, NumberSummary]:
    target = NumberSummary.of(rows.y[kept], None if rows.weights is None else rows.weights[kept])
    return summarise(rows.variables, rows.weights, kept), target


def _too_few(found: str, noun: str) -> ValueError:
    return ValueError(
        f"The table has only {found}, too few to fit on some and test on others. "
        f"Give {_SPLIT_REMEDIES[noun]}."
    )
