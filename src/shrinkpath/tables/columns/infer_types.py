"""Deciding from its cells what each column holds."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ...schema import floats
from ...text import counted, quoted
from ..cells.dates import CYCLES, days_of, is_dated, is_real, place_in_cycle
from ..cells.levels import cased_keys, read_levels, spellings_by_case
from ..cells.numbers import Spellings, is_numeric
from ..cells.spelling import (
    NO,
    SAMPLE,
    YES,
    Cells,
    folded,
    folded_name,
    matching,
    sample,
    spread,
)
from ..cells.times import SECONDS, durations, read_durations, times_of_day
from ..read.frames import OPAQUE
from ..read.table import Table
from .identifiers import is_named_id
from .kinds import (
    Category,
    Column,
    Date,
    Duration,
    Number,
    TimeOfDay,
    Unusable,
    Warn,
    date_order,
    decimal_mark,
    typical_size,
    unreadable_words,
)

FEW_WORDS = 10  # this many distinct words among numbers are ways of saying "unknown"
MANY_NUMBERS = 20  # more distinct numbers than this are not a set of labels

_MOSTLY = 0.9
_DATE_SAMPLE = 100  # cells that tell whether a column holds dates

_CODE = r"^0\d+$"  # such as 007
_UTC = r":\d\d(\.\d+)? ?(z|utc|gmt|\+00:?(00)?)$"
_DURATION_NAME = re.compile("duration|elapsed|length|runtime|dauer|durée|时长")
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum)([\W_].*)?|day|.*日期")


def interpret(table: Table, name: str, warn: Warn) -> Column | Unusable:
    """Decide whether a column holds numbers, dates, times or labels."""
    cells = table[name]
    if cells.type == OPAQUE:
        return Unusable("lists, records, bytes or another type that holds no number or label")
    if is_dated(cells):
        return _date(table, name)
    if pa.types.is_duration(cells.type):
        return duration(table, name)
    if _is_measured(table, name):
        return Number(name, typical=typical_size(table.numbers(name).values))
    text = sample(cells)
    if len(text) == 0:
        labels = set(read_levels(cells).keys) - {""}  # such as "NA" and "None"
        return Category(name) if len(labels) > 1 else Unusable("empty")
    words = set(pc.unique(text).to_pylist())
    if words <= {*NO, *YES} and words - {"0", "1"} and words & {*NO} and words & {*YES}:
        return Category(name, boolean=True)
    if pa.types.is_dictionary(cells.type) or not matching(text, r"\d").any():
        return category(table, name)
    if _are_dates(spread(text, _DATE_SAMPLE), name):
        return _date(table, name)
    codes = pc.unique(text.filter(matching(text, _CODE))).to_pylist()
    if not codes and table.is_plain(name):
        parsed = table.numbers(name)
        if not parsed.unreadable.size or is_numeric(cells):
            return Number(name, typical=typical_size(parsed.values))
    spellings = Spellings.of(text)
    if time := _time(table, name, text, spellings):
        return time
    shaped = spellings.shaped()
    many = len(pc.unique(text.filter(shaped))) > MANY_NUMBERS
    if not codes and (many or shaped.mean() > 0.5) and not _are_labels(name, text, spellings):
        return _number(table, name, spellings, warn)
    if codes and many and not is_named_id(name):
        warn(f"Column {quoted([name])} was read as labels, as {quoted(codes)} start with 0.")
    return category(table, name)


def category(table: Table, name: str, as_written: bool = False) -> Category:
    """Read a column as labels, whose letter case counts if it seems to or if `as_written`."""
    spellings = spellings_by_case(table[name])
    alone = len(spellings) == 1 and len({*read_levels(table[name]).keys} - {""}) == 1
    cased = sorted(spellings) if as_written else cased_keys(spellings, alone)
    joined = next((sorted(spellings[key]) for key in sorted(spellings) if key not in cased), [])
    return Category(name, cased=tuple(cased), joined=tuple(joined))


def _are_labels(name: str, text: Cells, spellings: Spellings) -> bool:
    """Whether what follows the digits is part of a code, as in seat 12A, and not a unit."""
    units = spellings.distinct_units()
    letters = len(units) > 1 and all(len(unit) == 1 and unit.isalpha() for unit in units)
    amounts = {*units} <= {"k", "m", "b"} or matching(text, r"\d[ .,]").any()  # 5k, 2 g, 1.5l
    return (letters and not amounts) or len(units) > FEW_WORDS or bool(units and is_named_id(name))


def _time(table: Table, name: str, text: Cells, spellings: Spellings) -> Column | None:
    """Return a column of times of day, or of lengths of time, if it has those and few words."""
    if not matching(text, r"\d ?[:\pL]|\d\.\d\d\.").any():
        return None
    words = ~matching(text, r"\d")
    if len(pc.unique(text.filter(words))) <= FEW_WORDS and words.mean() < 0.5:
        text = text.filter(~words)
    clock, lengths = np.isfinite(times_of_day(text)), np.isfinite(durations(text))
    named = _DURATION_NAME.search(folded_name(name))
    if clock.mean() > _MOSTLY and clock.sum() >= lengths.sum() * 0.99 and not named:
        return TimeOfDay(name)
    # With one unit, as in "90 min" or "5 m", they are numbers like any others.
    plain = Spellings.of(text).shaped()[lengths].all() and len(spellings.distinct_units()) < 2
    # Beside days and weeks alone, as in the terms of a loan, "3m" is months.
    months = matching(text, r"^\d+ ?[dwm]$").all()
    return duration(table, name) if lengths.mean() > _MOSTLY and not (plain or months) else None


def duration(table: Table, name: str) -> Duration:
    """Read a column as lengths of time, in the largest unit that a usual one holds."""
    cells = table[name]
    # 59:30 beside 1:02:11 is minutes and seconds.
    stopwatch = pa.types.is_string(cells.type) and all(
        matching(cells, rf"^ *\d+{parts} *$").any() for parts in (r":\d\d", r":\d\d:\d\d")
    )
    usual = typical_size(read_durations(cells, stopwatch).values)
    unit: Any = next((u for u in ("day", "hour", "minute") if SECONDS[u] <= usual), "second")
    return Duration(name, unit, stopwatch)


def _is_measured(table: Table, name: str) -> bool:
    """Whether a column has plain numbers with fractions, which need no closer look."""
    cells = table[name]
    is_text = pa.types.is_string(cells.type)
    if not (is_text or is_numeric(cells)) or _DATE_NAME.fullmatch(folded_name(name)):
        return False
    if not table.is_plain(name) or (is_text and matching(spread(cells, SAMPLE), _CODE).any()):
        return False
    parsed = table.numbers(name)
    return not parsed.unreadable.size and bool((parsed.values[:SAMPLE] % 1 > 0).any())


def _are_dates(text: Cells, name: str) -> bool:
    if _DATE_NAME.fullmatch(folded_name(name)) and matching(text, r"^[2-6]\d{4}(\.\d+)?$").all():
        return True  # a spreadsheet's day numbers
    if matching(text, r"^\d{8}$").mean() > 0.5:
        days = days_of(text, "dmy")
        return bool((is_real(days) | matching(text, "^9999")).all() and is_real(days).any())
    if matching(text, r"^[-+]?\d*[.,]?\d*(e[-+]?\d+)?$|^\D*$").mean() > 0.5:
        return False
    days = np.fmin(days_of(text, "dmy"), days_of(text, "mdy"))
    return bool(np.mean(is_real(days) | matching(text, "9999|0001") & np.isfinite(days)) > 0.5)


def _date(table: Table, name: str) -> Date | Unusable:
    cells = table[name]
    in_utc = pa.types.is_string(cells.type) and matching(sample(cells), _UTC).all()
    zone = "UTC" if in_utc else getattr(cells.type, "tz", None) or ""
    order = date_order(table, name)
    days = table.dates(name, order or "dmy", zone).values
    if not (real := is_real(days)).any():
        return Unusable("empty")
    stand_ins = np.unique(days[~real & np.isfinite(days)])[:FEW_WORDS]
    return with_cycles(Date(name, order, zone=zone, codes=floats(stand_ins)), days[real])


def with_cycles(column: Date, days: np.ndarray) -> Date:
    """Return a column of dates with the cycles that these days go round."""
    days = days[np.isfinite(days)]
    # A cycle that the dates don't go round can't be told from the trend.
    spans = {"month": 330, "weekday": 13, "hour": 1}
    cycles = [
        cycle
        for cycle in CYCLES
        if np.ptp(days) >= spans[cycle] and np.ptp(place_in_cycle(days, cycle)) > 0
    ]
    if "weekday" in cycles and (np.diff(np.unique(days)) >= 28).all():  # monthly or yearly rows
        cycles.remove("weekday")
    return replace(column, cycles=tuple(cycles))


def _number(table: Table, name: str, spellings: Spellings, warn: Warn) -> Number | Category:
    """Judge a column in which most cells, or many distinct ones, look like numbers."""
    mark = decimal_mark(table, spellings)
    if mark is None:
        example = spellings.doubtful() or ""
        doubt = f"Column {quoted([name])} has numbers such as {quoted([example])}"
        if table.delimiter == ";":
            raise ValueError(
                f"{doubt}, and nothing shows whether that marks decimals or thousands. "
                'Give --decimal "." or --decimal ",".'
            )
        if "," in example:
            warn(f'{doubt}, read as thousands. If they are decimals, give --decimal ",".')
        mark = "."
    unit = spellings.unit()
    parsed = table.numbers(name, mark, unit)
    words = unreadable_words(table, name, parsed)
    present = parsed.values[np.isfinite(parsed.values)]
    stray = parsed.unreadable.size <= max(1, 0.02 * present.size)
    many = not stray and np.unique(present).size > MANY_NUMBERS
    if stray or (many and len(words) <= FEW_WORDS):
        known = tuple(folded(words[:FEW_WORDS]))
        return Number(name, mark, unit, known, typical_size(present))
    if many or len(words) > MANY_NUMBERS:
        mixture = f"Column {quoted([name])} mixes numbers with {quoted(words)}"
        if spellings.shaped().mean() > 0.9:
            raise ValueError(
                f"{mixture}, which are written in another way or unit. Write them all alike, "
                "or name the column in --categorical or --ignore."
            )
        warn(f"{mixture} in {counted(parsed.unreadable.size)}, so it was read as labels.")
    return category(table, name)
