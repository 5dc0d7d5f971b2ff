"""Deciding from its cells what each column holds, and whether it can predict anything."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...text import counted, quoted
from ..cells.dates import CYCLES, days_of, is_dated, place_in_cycle, read_dates
from ..cells.levels import read_levels
from ..cells.numbers import Spellings, is_numeric
from ..cells.spelling import NO, SAMPLE, YES, Cells, flags, folded, folded_name, sample, spread
from ..read.table import Table
from .kinds import (
    Category,
    Column,
    Date,
    Number,
    Warn,
    date_order,
    decimal_mark,
    typical_size,
    unreadable_words,
)

IDENTIFIER = "an identifier"
FEW_WORDS = 10  # this many distinct words among numbers are ways of saying "unknown"
MANY_NUMBERS = 20  # more distinct numbers than this are not a set of labels

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|pid|uid|uuid|key)|id[\W_].*|.*(编号|序号|学号|工号|編號|序號)"
)
_CAMEL_ID_NAME = re.compile(r".*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"unnamed: \d+|column_?\d|#|(.*[\W_])?(index|idx|row|rownames|order|obs|no|nr|number|serial)\.?"
)
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum)([\W_].*)?|day|.*日期")


@dataclass(frozen=True)
class Unusable:
    """A column that can't be used, and why."""

    reason: str


def interpret(table: Table, name: str, warn: Warn) -> Column | Unusable:
    """Decide whether a column holds numbers, dates or labels."""
    cells = table[name]
    if pa.types.is_nested(cells.type) or cells.type in (pa.binary(), pa.large_binary()):
        return Unusable("lists, records or bytes")
    if pa.types.is_dictionary(cells.type):
        return Category(name)
    if is_dated(cells):
        return _date(table, name)
    if _is_measured(table, name):
        return Number(name, typical=typical_size(table.numbers(name).values))
    text = sample(cells)
    if len(text) == 0:
        labels = set(read_levels(cells).keys) - {""}  # such as "NA" and "None"
        return Category(name) if len(labels) > 1 else Unusable("empty")
    if _are_dates(text, name):
        return _date(table, name)
    padded = _has_codes(text)
    if not padded and not pa.types.is_boolean(cells.type) and table.is_plain(name):
        parsed = table.numbers(name)
        if not parsed.unreadable.size or is_numeric(cells):
            return Number(name, typical=typical_size(parsed.values))
    words = set(pc.unique(text).to_pylist())
    if words <= {*NO, *YES} and words - {"0", "1"} and words & {*NO} and words & {*YES}:
        return Category(name, boolean=True)
    if not any(character.isdigit() for word in words for character in word):
        return Category(name)
    spellings = Spellings.of(text)
    shaped = spellings.shaped()
    many = len(pc.unique(text.filter(shaped))) > MANY_NUMBERS
    if not padded and (many or shaped.mean() > 0.5):
        return _number(table, name, spellings, warn)
    if many and not is_named_id(name):
        codes = pc.unique(text.filter(pc.match_substring_regex(text, r"^0\d"))).to_pylist()
        warn(f"Column {quoted([name])} was read as labels, as {quoted(codes)} start with 0.")
    return Category(name)


def _is_measured(table: Table, name: str) -> bool:
    """Whether a column has plain numbers with fractions, which need no closer look."""
    cells = table[name]
    is_text = pa.types.is_string(cells.type)
    if not (is_text or is_numeric(cells)) or _DATE_NAME.fullmatch(folded_name(name)):
        return False
    if not table.is_plain(name) or (is_text and _has_codes(spread(cells, SAMPLE))):
        return False
    parsed = table.numbers(name)
    return not parsed.unreadable.size and bool((parsed.values[:SAMPLE] % 1 > 0).any())


def _has_codes(text: Cells) -> bool:
    """Whether any cell is like 007."""
    return bool(flags(pc.match_substring_regex(text, r"^0\d+$")).any())


def _are_dates(text: Cells, name: str) -> bool:
    def share(pattern: str) -> float:
        return flags(pc.match_substring_regex(text, pattern)).mean()

    if _DATE_NAME.fullmatch(folded_name(name)) and share(r"^[2-6]\d{4}(\.\d+)?$") == 1:
        return True  # a spreadsheet's day numbers
    if share(r"^\d{8}$") > 0.5:
        return bool(np.isfinite(days_of(text, "dmy")).all())
    if share(r"\d") <= 0.5 or share(r"^[-+]?\d*[.,]?\d*(e[-+]?\d+)?$") > 0.5:
        return False
    return max(np.isfinite(days_of(text, order)).mean() for order in ("dmy", "mdy")) > 0.5


def _date(table: Table, name: str) -> Date | Unusable:
    order = date_order(table, name)
    days = read_dates(table[name], order or "dmy").values
    days = days[np.isfinite(days)]
    if days.size == 0:
        return Unusable("empty")
    # A cycle that the dates don't go round can't be told from the trend.
    spans = {"month": 330, "weekday": 13, "hour": 1}
    cycles = [
        cycle
        for cycle in CYCLES
        if np.ptp(days) >= spans[cycle] and np.ptp(place_in_cycle(days, cycle)) > 0
    ]
    if "weekday" in cycles and (np.diff(np.unique(days)) >= 28).all():  # monthly or yearly rows
        cycles.remove("weekday")
    return Date(name, order, tuple(cycles))  # type: ignore[arg-type]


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
    return Category(name)


def is_named_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(folded_name(name)) or _CAMEL_ID_NAME.fullmatch(name))


def screen(table: Table, column: Column) -> Column | Unusable:
    """Set aside a column that only identifies rows; repeated IDs are labels, not amounts."""
    identifier = Unusable(IDENTIFIER)
    if isinstance(column, Category):
        levels = read_levels(table[column.name])
        counts = levels.counts()[[key != "" for key in levels.keys]]
        return identifier if counts.size >= max(8, 0.9 * counts.sum()) else column
    if isinstance(column, Date):
        return column
    named = is_named_id(column.name)
    counter = bool(_COUNTER_NAME.fullmatch(folded_name(column.name)))
    values = column.parse(table).values
    # A column with no telling name must count the rows, so its first cells rule most out.
    if not (named or counter or values[:3].tolist() in ([0, 1, 2], [1, 2, 3])):
        return column
    values = values[np.isfinite(values)]
    if (values != np.round(values)).any():
        return column
    if not (named or counter):
        alone = len(table.names) == 2  # a table's only predictor may count 1, 2, 3
        counts_rows = not alone and values.size >= 30 and (np.diff(values) == 1).all()
        return identifier if counts_rows else column
    if np.unique(values).size >= (0.9 if named else 1) * values.size:
        return identifier
    return Category(column.name) if named else column
