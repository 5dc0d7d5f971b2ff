"""Cells as text: which spellings are the same, and which mean that there is no value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # an Arrow array, chunked or not

SAMPLE = 4000  # this many cells tell how a column is written
_SINGLE = 2.0**-23

# Among numbers, dates and yes/no answers. In other text, only an empty cell is missing.
MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null", "none", "nil", "missing"),
    *("-", "--", "---", "–", "—", "——", "?", ".", "..", "...", "/", "\\n", "(blank)", "k.a."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
    *("0000-00-00", "0000-00-00 00:00:00", "无", "空", "缺失", "暂无", "未知"),
)
_MISSING = pc.SetLookupOptions(pa.array([*MISSING, *map(str.upper, MISSING)]))
NO = ("false", "no", "n", "f", "0", "falsch", "nein", "faux", "non", "否")
YES = ("true", "yes", "y", "t", "1", "wahr", "ja", "vrai", "oui", "是")


def decoded(cells: Cells) -> Cells:
    """Return a categorical's values, or other cells as they are."""
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def as_text(cells: Cells) -> Cells:
    """Return cells of any simple type as text; NaN is no value."""
    cells = decoded(cells)
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    # A workbook holds a long code as a float, which Arrow would write with an exponent.
    cells = pc.if_else(pc.is_nan(cells), None, cells)
    whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
    digits = pc.if_else(whole, cells, None).cast(pa.int64(), safe=False)
    return pc.coalesce(digits.cast(pa.string()), cells.cast(pa.string()))


def tidy(text: Cells) -> Cells:
    """Remove what no reader sees: extra spacing, the width of characters and invisible marks."""
    if _is_ascii(text):
        return pc.ascii_trim(pc.replace_substring_regex(text, "  +", " "), " ")
    text = pc.utf8_normalize(text, "NFKD")
    text = pc.replace_substring_regex(text, r"\x1b\[[0-9;]*m|[^\P{Cc}\s]|\p{Cf}", "")
    return pc.utf8_trim(pc.replace_substring_regex(text, r"[\pZ\s]+", " "), " ")


def fold(text: Cells) -> Cells:
    """Return `tidy` text in lower case."""
    if _is_ascii(text := tidy(text)):
        return pc.ascii_lower(text)
    text = pc.utf8_lower(text)
    return pc.replace_substring(pc.replace_substring(text, "ß", "ss"), "ς", "σ")


def _is_ascii(text: Cells) -> bool:
    """Whether text is all printable ASCII, which is the usual and quick case."""
    return pc.all(pc.ascii_is_printable(text), min_count=0).as_py()


def folded(words: Iterable[str]) -> list[str]:
    """Return `fold` of each word.

    Examples
    --------
    >>> folded([" Lot  Area", "ＡＧＥ"])
    ['lot area', 'age']
    """
    return fold(pa.array(list(words), pa.string())).to_pylist()


@lru_cache(maxsize=16)
def folded_name(name: str) -> str:
    """Return `fold` of a column's name, which several tests ask for in turn."""
    return name.lower() if name.isascii() and name.isidentifier() else folded([name])[0]


def is_missing(text: Cells) -> np.ndarray:
    """Return which cells spell a missing value, in lower or upper case."""
    return flags(pc.is_in(text.fill_null("") if text.null_count else text, options=_MISSING))


def flags(mask: Cells) -> np.ndarray:
    """Return an Arrow mask as a NumPy one, with false for null."""
    return (mask.fill_null(False) if mask.null_count else mask).to_numpy(zero_copy_only=False)


def matching(text: Cells, pattern: str) -> np.ndarray:
    """Return which cells match a regular expression."""
    return flags(pc.match_substring_regex(text, pattern))


def captures(text: Cells, pattern: str) -> dict[str, Cells]:
    """Return each named group of a regular expression; null in cells that don't match."""
    match = pc.extract_regex(text, pattern)
    return {field.name: pc.struct_field(match, field.name) for field in match.type}


def as_floats(cells: Cells) -> np.ndarray:
    """Return numbers, or text that plainly spells them, with NaN for null."""
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def distinct(cells: Cells) -> tuple[Cells, np.ndarray]:
    """Return the distinct texts, with "" for no value, and each cell's place among them."""
    text = as_text(cells).fill_null("")
    words = pc.unique(text)
    return words, pc.index_in(text, words).to_numpy(zero_copy_only=False)


def spread(cells: Cells, size: int) -> Cells:
    """Return up to ``size`` cells from all along a column."""
    if len(cells) <= size:
        return cells
    return cells.take(np.linspace(0, len(cells) - 1, size).astype(np.int64))


def sample(cells: Cells, size: int = SAMPLE) -> Cells:
    """Return folded cells from all along a column, leaving out the missing ones."""
    for rows in (size, 25 * size, len(cells)):  # look harder where nearly all are missing
        words, places = distinct(spread(cells, rows))
        words = fold(words)
        places = places[~is_missing(words)[places]]
        if places.size >= size // 40 or rows >= len(cells):
            break
    return words.take(places)


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column read as numbers, days or seconds."""

    values: np.ndarray  # NaN where missing or unreadable
    unreadable: np.ndarray  # the rows that hold something else

    def without(self, codes: Sequence[float]) -> "Parsed":
        """Return the column with each of these values taken as missing."""
        if not len(codes):
            return self
        coded = np.isin(self.values, codes)
        for code in codes:
            if code % 1 > 0:  # -999.9 is another number in single precision
                coded |= np.abs(self.values - code) < _SINGLE * abs(code)
        return Parsed(np.where(coded, np.nan, self.values), self.unreadable)


def parse_text(cells: Cells, parse: Callable[[Cells], np.ndarray]) -> Parsed:
    """Read each distinct cell once. `parse` takes folded text, and gives NaN where it fails."""
    words, places = distinct(cells)
    words = fold(words)
    values = parse(words)
    return Parsed(values[places], np.flatnonzero((np.isnan(values) & ~is_missing(words))[places]))
