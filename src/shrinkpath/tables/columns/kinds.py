"""What a column holds, and how its cells become variables: numbers and categories."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schema import Floats
from ...text import counted, number, quoted
from ...threads import Item, Result, parallel_map
from ..cells.dates import CYCLES, Order, days_of, is_dated, is_real, place_in_cycle, read_dates
from ..cells.levels import Levels, read_levels, spelt_as
from ..cells.numbers import Mark, Spellings, is_numeric, is_symbol, read_numbers
from ..cells.spelling import SAMPLE, Cells, Parsed, as_text, captures, folded, parse_text, sample
from ..cells.times import SECONDS, read_durations, times_of_day
from ..read.table import Table

Variable = np.ndarray | Levels
Key = tuple[str, str]  # a column's name, and "" or the part of a date
Variables = dict[Key, Variable]
Warn = Callable[[str], None]

DAYS_A_YEAR = 365.25
_WORTH_THREADS = 20_000  # rows


class Number(msgspec.Struct, frozen=True, tag="number", tag_field="kind"):
    """A column of numbers."""

    name: str
    mark: Mark = "."  # for a file that doesn't show its own
    unit: str = ""
    words: tuple[str, ...] = ()  # stray words that training took as missing
    typical: float = 0.0  # a usual size, to notice a percentage given as a fraction
    codes: Floats = ()  # values, such as -999, that stand for a missing one

    @property
    def number_key(self) -> Key:
        return self.name, ""

    def parse(self, table: Table) -> Parsed:
        mark, unit, written = self.mark, self.unit, ""
        if table.is_plain(self.name):
            mark = "."
        else:
            spellings = Spellings.of(sample(table[self.name]))
            mark = decimal_mark(table, spellings) or mark
            written = spellings.unit()
            unit = written if written == "%" or (not unit and is_symbol(written)) else unit
        parsed = table.numbers(self.name, mark, unit)
        if (written == "%") != (self.unit == "%"):
            self._check_percent(parsed.values, 100 if written == "%" else 0.01)
        if self.words and (zeros := np.flatnonzero(parsed.values == 0)).size:
            # An accountant's dash is 0, unless training took it as missing.
            values = parsed.values.copy()
            values[zeros[spelt_as(table[self.name].take(zeros), self.words)]] = np.nan
            parsed = Parsed(values, parsed.unreadable)
        return parsed.without([*self.codes, *_stated(table, read_numbers)])

    def _check_percent(self, values: np.ndarray, factor: float) -> None:
        size = typical_size(values)
        if not (size and self.typical):
            return
        if abs(np.log(size * factor / self.typical)) < abs(np.log(size / self.typical)):
            raise ValueError(
                f"Column {quoted([self.name])} has values near {number(size)} where training had "
                f"{number(self.typical)}, as 5% is read as 0.05. Write them "
                f"{'with' if self.unit == '%' else 'without'} a percent sign, as in training."
            )

    def read(self, table: Table, warn: Warn) -> Variables:
        parsed = self.parse(table)
        _report_unreadable(table, self.name, parsed, "a number", self.words, warn)
        return {self.number_key: parsed.values}


class Category(msgspec.Struct, frozen=True, tag="category", tag_field="kind"):
    """A column of labels. In a boolean one, yes, true and 1 are the same label."""

    name: str
    boolean: bool = False
    cased: tuple[str, ...] = ()  # the keys of levels that letter case tells apart
    joined: tuple[str, ...] = ()  # an example of spellings that were taken as one level

    def levels(self, cells: Cells) -> Levels:
        return read_levels(cells, self.boolean, self.cased)

    def read(self, table: Table, warn: Warn) -> Variables:
        return {(self.name, ""): self.levels(table[self.name])}


class Date(msgspec.Struct, frozen=True, tag="date", tag_field="kind"):
    """A column of dates: a trend in years, and a category for each cycle that it spans."""

    name: str
    order: Order | None = None  # for a file that doesn't show its own
    cycles: tuple[str, ...] = ()
    zone: str = "UTC"  # that times with a zone are moved to; with none, they stay as written
    codes: Floats = ()  # days that stand for a missing date
    any_year: bool = False  # whether a stored date such as 9999-12-31 is taken as real

    @property
    def number_key(self) -> Key:
        return self.name, "year"

    def parse(self, table: Table) -> Parsed:
        order = date_order(table, self.name, self.order) or "dmy"
        parsed = table.dates(self.name, order, self.zone)
        stated = _stated(table, partial(read_dates, order=order))
        real = is_real(parsed.values) | (self.any_year and is_dated(table[self.name]))
        parsed = Parsed(np.where(real, parsed.values, np.nan), parsed.unreadable)
        return parsed.without([*self.codes, *stated])

    def read(self, table: Table, warn: Warn) -> Variables:
        parsed = self.parse(table)
        _report_unreadable(table, self.name, parsed, "a date", (), warn)
        years = 1970 + parsed.values / DAYS_A_YEAR
        return {self.number_key: years} | _cycles(self.name, self.cycles, parsed.values)


class TimeOfDay(msgspec.Struct, frozen=True, tag="time", tag_field="kind"):
    """A column of times on the clock: a trend through the day, and a category for the hour."""

    name: str
    cycles: tuple[str, ...] = ("hour",)

    @property
    def number_key(self) -> Key:
        return self.name, "hour later"

    def parse(self, table: Table) -> Parsed:
        return parse_text(table[self.name], times_of_day)

    def read(self, table: Table, warn: Warn) -> Variables:
        parsed = self.parse(table)
        _report_unreadable(table, self.name, parsed, "a time of day", (), warn)
        hours, days = (parsed.values / SECONDS[unit] for unit in ("hour", "day"))
        return {self.number_key: hours} | _cycles(self.name, self.cycles, days)


class Duration(msgspec.Struct, frozen=True, tag="duration", tag_field="kind"):
    """A column of lengths of time, as a number of some `unit`."""

    name: str
    unit: Literal["second", "minute", "hour", "day"] = "second"
    stopwatch: bool = False  # whether 2:50 is minutes and seconds

    @property
    def number_key(self) -> Key:
        return self.name, self.unit

    def parse(self, table: Table) -> Parsed:
        parsed = read_durations(table[self.name], self.stopwatch)
        return Parsed(parsed.values / SECONDS[self.unit], parsed.unreadable)

    def read(self, table: Table, warn: Warn) -> Variables:
        parsed = self.parse(table)
        _report_unreadable(table, self.name, parsed, "a length of time", (), warn)
        return {self.number_key: parsed.values}


Column = Number | Category | Date | TimeOfDay | Duration


@dataclass(frozen=True)
class Unusable:
    """A column that can't be used, and why."""

    reason: str


def _stated(table: Table, read: Callable[[Cells], Parsed]) -> list[float]:
    """Return the values that the user gave as missing, which a column may spell otherwise."""
    return read(pa.array(table.reading.missing)).values.tolist() if table.reading.missing else []


def _cycles(name: str, cycles: Sequence[str], days: np.ndarray) -> Variables:
    labels = {cycle: [*CYCLES[cycle], ""] for cycle in cycles}
    return {(name, c): Levels(place_in_cycle(days, c), labels[c], labels[c]) for c in cycles}


def read_variables(table: Table, columns: Sequence[Column], warn: Warn) -> Variables:
    """Read a table's columns as they were understood in training, matching them by name."""
    if absent := [column.name for column in columns if not table.matches(column.name)]:
        raise table.lacks(absent)
    owners: dict[str, str] = {}
    for column in columns:
        owner = owners.setdefault(table.find(column.name), column.name)
        if owner != column.name:  # two names that differ only in case, and one is absent
            raise table.lacks([name for name in (owner, column.name) if name not in table.names])
    told: dict[Column, list[str]] = {column: [] for column in columns}  # to keep their order
    found = by_column(lambda column: column.read(table, told[column].append), columns, len(table))
    for message in chain(*told.values()):
        warn(message)
    return {key: values for variables in found for key, values in variables.items()}


def by_column(task: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """Run a task for each column, on threads if they are long."""
    return list(map(task, items)) if rows < _WORTH_THREADS else parallel_map(task, items)


def typical_size(values: np.ndarray) -> float:
    """Return the median size of the values that are neither 0 nor missing."""
    sizes = np.abs(values[:100_000])
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if sizes.size else 0.0


def decimal_mark(table: Table, spellings: Spellings) -> Mark | None:
    """Return a column's decimal mark if the user, the column or the rest of its table tells it."""
    mark = table.reading.decimal or spellings.mark()
    if mark or not spellings.doubtful():
        return mark or "."
    return "." if table.delimiter == "," else table.usual_mark


def date_order(table: Table, name: str, usual: Order | None = None) -> Order | None:
    """Return whether a column's days or months come first; None if it makes no difference."""
    cells = table[name]
    if is_dated(cells) or is_numeric(cells):
        return None
    for size in (SAMPLE, len(cells)):
        text = sample(cells, size)
        dates = pc.unique(captures(text, r"^(?:[a-z]+,? )?(?P<date>\d\d?\D\d\d?\D\d+)")["date"])
        dates = dates.drop_null()
        day_first, month_first = days_of(dates, "dmy"), days_of(dates, "mdy")
        if np.array_equal(day_first, month_first, equal_nan=True):
            return None
        lead = np.isfinite(day_first).sum() - np.isfinite(month_first).sum()
        if table.reading.dates or lead:
            return table.reading.dates or ("dmy" if lead > 0 else "mdy")
    example = dates[int(np.argmax(np.nan_to_num(day_first - month_first) != 0))].as_py()
    if re.match(r"\d+\.\d+\.", example):  # points are only written day first
        return "dmy"
    if usual:
        return usual
    raise ValueError(
        f"Column {quoted([name])} has dates such as {quoted([example])} that could start with the "
        "day or with the month. Give --dates dmy or --dates mdy."
    )


def unreadable_words(table: Table, name: str, parsed: Parsed) -> list[str]:
    """Return the distinct cells that couldn't be read, in order."""
    return as_text(table[name].take(parsed.unreadable)).unique().to_pylist()


def _report_unreadable(
    table: Table, name: str, parsed: Parsed, expected: str, known: tuple[str, ...], warn: Warn
) -> None:
    if not parsed.unreadable.size:
        return
    words = unreadable_words(table, name, parsed)
    problem = (
        f"Column {quoted([name])} has {counted(parsed.unreadable.size, 'cell')} where {expected} "
        f"should be ({quoted(words)}, first in {table.row_name(parsed.unreadable[0])})"
    )
    if parsed.unreadable.size > np.isfinite(parsed.values).sum() and set(folded(words)) - {*known}:
        raise ValueError(f"{problem}. Correct them, in the units of the training rows.")
    warn(f"{problem}, taken as missing.")
