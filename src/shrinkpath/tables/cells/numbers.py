"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (12), 12 % and 12 kg."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import Cells, Parsed, as_floats, as_text, flags, is_missing, matching, parse_text
from .times import read_durations

Mark = Literal[".", ","]

_MONEY = r"(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|cny|rmb|jpy|元)"
_LARGEST = 1e150
_SIGN = "[-+−–]"
_NUMBER = (
    rf"^(?P<open>\(?) ?(?P<sign>{_SIGN}?) ?(?P<before>{_MONEY}?) ?(?P<inner>{_SIGN}?\(?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?[.,]?(?:e[-+−]?\d+)?)(?P<after_sign>(?:-\B)?) ?"
    r"(?P<after>(?:[$%a-z[:^ascii:]][$a-z/.[:^ascii:]]*[23]?)?) ?(?P<close>\)?)$"
)


# Accounting formats write zero as a dash: beside the currency, or else padded to line up.
_MONEY_DASH = rf"^(?:({_MONEY}) ?[-–—−]|[-–—−] ?({_MONEY}))$"
_PADDED_DASH = r"^ +- {2,}(\pL* *)$"


def _digits_pattern(mark: Mark) -> str:
    group = "[,'’ ]" if mark == "." else "[.'’ ]"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return rf"^(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{indian})(?:[{mark}]\d*)?(?:e.+)?$"


@dataclass(frozen=True, eq=False)
class Spellings:
    """Folded cells, each split into a sign, digits and a unit; null where it is no number."""

    digits: Cells
    units: Cells
    negative: np.ndarray

    @classmethod
    def of(cls, text: Cells) -> "Spellings":
        parts = pc.extract_regex(pc.replace_substring_regex(text, _MONEY_DASH, r"\10\2"), _NUMBER)

        def join(*names: str) -> Cells:
            return pc.binary_join_element_wise(*(pc.struct_field(parts, n) for n in names), "")

        signs = join("open", "sign", "inner", "after_sign", "close")
        sound = pc.match_substring_regex(signs, rf"^(?:{_SIGN}?|\(\))$")
        negative = matching(signs, "[-−–(]")
        return cls(pc.if_else(sound, join("digits"), None), join("before", "after"), negative)

    def fit(self, mark: Mark) -> np.ndarray:
        """Return which cells are numbers if ``mark`` is the decimal mark."""
        return matching(self.digits, _digits_pattern(mark))

    def shaped(self) -> np.ndarray:
        """Return which cells are numbers under either mark."""
        return self.fit(".") | self.fit(",")

    def mark(self) -> Mark | None:
        """Return the decimal mark that reads more of the cells, if either does."""
        lead = int(self.fit(".").sum()) - int(self.fit(",").sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def doubtful(self) -> str | None:
        """Return a cell such as 1,234, whose value depends on the decimal mark."""
        marked = matching(self.digits, "[.,]")
        rows = np.flatnonzero(marked & self.fit(".") & self.fit(","))
        return self.digits[rows[0]].as_py() if rows.size else None

    def distinct_units(self) -> list[str]:
        """Return all that is written beside the numbers."""
        return [unit for unit in pc.unique(self.units.filter(self.shaped())).to_pylist() if unit]

    def unit(self) -> str:
        """Return the column's unit: a currency, a percent sign, or what most cells end in."""
        units = self.units.filter(self.shaped()).to_pylist()
        for unit, count in Counter(filter(None, units)).most_common(1):
            if 2 * count > len(units) or is_symbol(unit):
                return unit
        return ""

    def values(self, mark: Mark, unit: str) -> np.ndarray:
        """Return the numbers; NaN where a cell is none, or is in another unit."""
        readable = self.fit(mark) & flags(pc.is_in(self.units, pa.array(["", unit])))
        digits = pc.if_else(readable, self.digits, None)
        digits = pc.replace_substring_regex(digits, rf"[^\d{mark}e+−-]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "−", "-")
        values = as_floats(digits)
        per_cent = flags(pc.equal(self.units, "%"))
        return np.where(self.negative, -values, values) / np.where(per_cent, 100, 1)


def is_symbol(unit: str) -> bool:
    """Return whether a unit is a currency or a percent sign, which is mere formatting."""
    return pc.match_substring_regex(unit, rf"^(?:{_MONEY}|%)$").as_py()


def is_numeric(cells: Cells) -> bool:
    """Return whether a column is stored as numbers."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(kind(cells.type) for kind in kinds)


def read_numbers(cells: Cells, mark: Mark = ".", unit: str = "") -> Parsed:
    """Read a column as numbers. One whose square would overflow is unreadable.

    Examples
    --------
    >>> read_numbers(pa.array(["1.234,5 €", "(7)", "n/a", "soon"]), ",", "€")
    Parsed(values=array([1234.5,   -7. ,    nan,    nan]), unreadable=array([3]))
    """
    if (values := plain_numbers(cells, mark)) is not None:
        parsed = Parsed(values, np.empty(0, np.intp))
    else:
        text = pc.replace_substring_regex(as_text(cells), _PADDED_DASH, r"0\1")
        parsed = parse_text(text, lambda words: Spellings.of(words).values(mark, unit))
    if not (huge := np.abs(parsed.values) > _LARGEST).any():
        return parsed
    unreadable = np.union1d(parsed.unreadable, np.flatnonzero(huge))
    return Parsed(np.where(huge, np.nan, parsed.values), unreadable)


def plain_numbers(cells: Cells, mark: Mark) -> np.ndarray | None:
    """Return the values of a column that needs no pattern, which is many times quicker."""
    if pa.types.is_duration(cells.type):
        return read_durations(cells).values
    if not pa.types.is_string(cells.type):
        return as_floats(cells) if is_numeric(cells) or pa.types.is_boolean(cells.type) else None
    if (blank := is_missing(cells)).any():
        cells = pc.if_else(blank, None, cells)
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        if len(cells) > 1000:  # a failed cast is slow, so fail early
            as_floats(cells[:100])
        return as_floats(cells)
    except pa.ArrowInvalid:
        return None
