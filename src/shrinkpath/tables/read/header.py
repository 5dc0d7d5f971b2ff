"""The column names of a sheet: which rows hold them, and how several rows make one name."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ...text import counted, quoted
from ..cells.spelling import MISSING
from .table import NO_HEADER, name_keys

HEAD_ROWS = 200  # the column names are judged against this many rows
_MOST_TITLE_ROWS = 60
_MOST_LINES = 3  # that are taken for a header unasked
_UNLIKELY = 0.01  # a row that data would give less often than this is a row of names
_SURPRISING = 0.25  # a word is, in a column that has a new one less often than this
_OVER_NUMBERS = 0.02  # the most often that a column of numbers has a word
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?")
_AMOUNT = re.compile(r"\W*0[\W0]*")  # the pattern of a number, a sum of money or a date

Lines = Sequence[Sequence[str]]


class Header(NamedTuple):
    """The `lines` that rows `top` to `end` hold, and the names that they give the columns."""

    top: int
    end: int
    lines: Lines
    names: list[str]
    found: int  # of the wanted names
    notes: list[str]

    @property
    def aliases(self) -> list[tuple[str, ...]]:
        """What else each column may be called: by all its lines, or by any one."""
        lines = [_joined(self.lines), *self.lines] if len(self.lines) > 1 else []
        return list(zip_longest(*lines, fillvalue=""))


def find_header(rows: Lines, wanted: Collection[str], depth: int | None = None) -> Header:
    """Return the header among a sheet's first rows. It has `depth` lines, if that is given.

    Examples
    --------
    >>> find_header([["Price"], [], ["Size", "Price"], ["3", "9"]], ["price"]).top
    2
    >>> find_header([["Model", "Model", "Price"], ["Year", "", ""]], ["price"], 2).names
    ['Model Year', 'Model', 'Price']
    """
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    keys = set(name_keys(list(wanted))) if depth != 0 else set()
    anchor = _row_of_names(rows[:_MOST_TITLE_ROWS], keys)
    top, end = _guessed_span(rows, anchor, keys) if depth is None else _span(rows, anchor, depth)
    lines, notes = [row for row in rows[top:end] if any(row)] or rows[top:end], []
    if any(map(any, rows[:top])):
        notes.append(f"Skipped {counted(top, 'line')} above the table.")
    if depth is not None or len(lines) == 1:
        names = _joined(lines)
    elif _names_all(lines[0], lines[1:]):
        names = lines[0]
        notes.append("Skipped further names or units below the header; --header 1 keeps them.")
    else:
        names = _joined([lines[0], *map(_without_filler, lines[1:])])
        notes.append(f"Joined {len(lines)} rows of column names; --header gives another number.")
    return Header(top, end, lines, names, _count(keys, lines), notes)


def require_names(header: Header, rows: Lines) -> None:
    """Refuse a row of data in which a column's number, given as its name, happens to stand."""
    numbers = [float(name) for name in header.names if _is_number(name)]
    if not (header.found and numbers):
        return
    below = _as_wide(rows[header.end :], header.names)
    # Years, wavelengths and the numbers of columns are names, and they rise.
    rising = len(numbers) > 2 and numbers == sorted(set(numbers))
    if not rising and all(_could_hold(below, j, name) for j, name in enumerate(header.names)):
        raise ValueError(
            f"The first row, {quoted(header.names, 10)}, looks like data and not like column "
            f"names. {NO_HEADER} If it is names, give --header 1."
        )


def pattern_of(cell: str) -> str:
    """Return what a cell shares with its like: its text, with 0 for each number.

    Examples
    --------
    >>> pattern_of(" $1,200.50"), pattern_of("12 KG")
    ('$0', '0 kg')
    """
    return _NUMBER.sub("0", cell.strip().lower())


def _row_of_names(rows: Lines, keys: set[str]) -> int:
    """The first row that holds the most wanted names, and is over half as full as the fullest."""
    filled = list(map(_filled, rows))

    def rank(i: int) -> tuple[int, bool, int]:
        # A row with numbers, below one that is as full, is data whatever words it has.
        is_data = filled[i] <= max(filled[:i], default=0) and _has_numbers(rows[i])
        return 0 if is_data else _count(keys, [rows[i]]), 2 * filled[i] > max(filled), -i

    return max(range(len(rows)), key=rank)


def _span(rows: Lines, anchor: int, depth: int) -> tuple[int, int]:
    """The `depth` rows about the anchor that take in neither a title nor data."""
    top = anchor
    if depth == 0:  # a row of data may be nearly empty
        top = next((i for i in range(top) if _filled(rows[i]) > 1 or _has_numbers(rows[i])), top)
    while top > max(anchor - depth + 1, 0) and (
        _filled(rows[top - 1]) > 1 or any(map(_has_numbers, rows[anchor + 1 : top + depth]))
    ):
        top -= 1
    if top + depth > len(rows):
        raise ValueError(f"The table has fewer rows than --header {depth}. Give a smaller number.")
    return top, top + depth


def _guessed_span(rows: Lines, anchor: int, keys: set[str]) -> tuple[int, int]:
    """The anchor, with the row above if it needs that, and the rows below that aren't data."""
    top, end = anchor, anchor + 1
    if top and _filled(above := rows[top - 1][: len(rows[top])]) > 1:
        needed = not _names_all(rows[top], [["", *above[1:]]])
        top -= needed and (_has_twins(rows[top]) or not _has_numbers(above))
    for i in [i for i in range(end, len(rows)) if any(rows[i])][: _MOST_LINES - (end - top)]:
        reveals = _count(keys, [_joined([*rows[top:end], rows[i]])]) > _count(keys, rows[top:end])
        if not (reveals or _is_unlike_data(rows[i], _joined(rows[top:end]), rows[i + 1 :])):
            break
        end = i + 1
    return top, end


def _is_unlike_data(row: Sequence[str], names: list[str], below: Lines) -> bool:
    """Whether a row has no cell like its column's, and more new ones than chance would give."""
    below = _as_wide(below, row)
    if len(below) < 3 or len(row) < 2:
        return False
    uses, words, blanks = Counter(names), [], []
    # Columns that share a heading may be told apart by anything, such as a year.
    shared = {j for j, name in enumerate(names) if uses[name] > 1 or not all(names[j : j + 2])}
    for j, cell in enumerate(row):
        cells = [other[j] for other in below]
        if cell.lower() in MISSING:
            blanks.append((sum(other.lower() in MISSING for other in cells) + 1) / len(cells))
        elif (chance := _chance_of(cell, cells)) is not None:
            words.append(chance)
        elif j not in shared:
            return False
    needed = not _names_all(names[1:], [row[1:]]) or _has_twins(names)
    reason = min(words, default=1) < _SURPRISING or (
        needed and not _has_twins(_joined([names, row]))
    )
    return reason and math.prod(min(chance, 1) for chance in words + blanks) < _UNLIKELY


def _chance_of(cell: str, column: list[str]) -> float | None:
    """How often a column has a new word; None if this cell is not new to it."""
    counts = Counter(other.lower() for other in column if other.lower() not in MISSING)
    if len(counts) < 2 and counts.total() < len(column):  # a survey's box: its name, or nothing
        return 1.0
    if cell.lower() in counts:
        return None
    patterns = Counter(map(pattern_of, counts.elements()))
    if pattern_of(cell) in patterns:
        return None
    numbers = sum(count for pattern, count in patterns.items() if _AMOUNT.fullmatch(pattern))
    if numbers > 0.9 * counts.total():
        return min(_OVER_NUMBERS, 1 / len(column))
    unique = sum(count == 1 for count in patterns.values())
    return (unique + 1) / (counts.total() + 1)  # Good and Turing's estimate


def _could_hold(rows: Lines, j: int, cell: str) -> bool:
    """Whether a cell is among those of column j, or is a number of their size."""
    column = [row[j].strip() for row in rows]
    if not _is_number(cell):
        return cell in column or pattern_of(cell) in set(map(pattern_of, column)) - {cell.lower()}
    values = [float(other) for other in column if _is_number(other)] or [math.nan]
    low, high = min(values), max(values)
    return 2 * low - high <= float(cell) <= 2 * high - low


def _as_wide(rows: Lines, row: Sequence[str]) -> Lines:
    """The rows that can be compared with this one."""
    return [other for other in rows if len(other) >= len(row) and other != row and any(other)]


def _has_twins(names: Sequence[str]) -> bool:
    return len(set(filter(None, names))) < _filled(names)


def _names_all(names: Sequence[str], others: Lines) -> bool:
    """Whether a line names, in a different way, every column that it or the others name."""
    columns = zip_longest(names, *others, fillvalue="")
    return not _has_twins(names) and all(c[0] or not any(c) for c in columns)


def _joined(lines: Lines) -> list[str]:
    """Each column's parts, top first. A heading also covers the blanks to its right."""
    names: list[str] = []
    headings = [""] * len(lines)
    for parts in zip_longest(*lines, fillvalue=""):
        for k, part in enumerate(parts):
            if part or not any(parts[k:]):
                headings[k:] = [part] + [""] * (len(lines) - k - 1)
        names.append(" ".join(dict.fromkeys(filter(None, headings))))
        headings = [h if any(parts[k + 1 :]) else "" for k, h in enumerate(headings)]
    return names


def _without_filler(line: Sequence[str]) -> list[str]:
    """Blank out a word, such as a survey's "Response", that stands under many names in a row."""
    counts = Counter(word for word, left in zip(line[1:], line, strict=False) if word == left)
    return [word if counts[word] < 3 else "" for word in line]


def _count(keys: set[str], lines: Lines) -> int:
    names = set().union(*lines, _joined(lines) if len(lines) > 1 else ())
    return len(keys.intersection(name_keys(list(names))))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(_is_number, set(row)))


def _is_number(cell: str) -> bool:
    return cell.removeprefix("-").replace(".", "", 1).isdecimal()
