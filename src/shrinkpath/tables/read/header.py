"""The column names of a sheet: which rows hold them, and how several rows make one name."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

import pyarrow as pa

from ...text import counted
from ..cells.numbers import Spellings
from ..cells.spelling import fold, is_missing
from .table import name_keys

HEAD_ROWS = 200  # the column names are judged against this many rows
_MOST_TITLE_ROWS = 60
_MOST_LINES = 3  # that are taken for a header unasked
_MOST_NEW = 0.25  # the share of a column's cells that may be unique, if a new word is to surprise

Lines = Sequence[Sequence[str]]


class Header(NamedTuple):
    """The `lines` from row `top` on, and the names that they give the columns."""

    top: int
    lines: Lines
    names: list[str]
    found: int  # of the wanted names
    notes: list[str]

    @property
    def end(self) -> int:
        return self.top + len(self.lines)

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
    lines, notes = rows[top:end], []
    if any(map(any, rows[:top])):
        notes.append(f"Skipped {counted(top, 'line')} above the table.")
    if depth is not None or len(lines) == 1:
        names = _joined(lines)
    elif _names_all(lines[0], lines[1:]):
        names = lines[0]
        notes.append("Skipped the units or remarks below the column names; --header 1 keeps them.")
    else:
        names = _joined([lines[0], *map(_without_filler, lines[1:])])
        notes.append(f"Joined {len(lines)} rows of column names; --header gives another number.")
    return Header(top, lines, names, _count(keys, lines), notes)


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
    if top and _filled(above := rows[top - 1]) > 1 and not _has_numbers(above):
        top -= not _names_all(rows[anchor], [["", *above[1:]]])
    while end < min(len(rows), top + _MOST_LINES) and (
        _count(keys, [_joined(rows[top : end + 1])]) > _count(keys, rows[top:end])
        or _is_unlike_data(rows[end], rows[end + 1 :])
    ):
        end += 1
    return top, end


def _is_unlike_data(row: Sequence[str], below: Lines) -> bool:
    """Whether a row has no numbers, and most of its words are a surprise in their columns."""
    words = fold(pa.array(row, pa.string()))
    if Spellings.of(words).shaped().any():
        return False
    below = [other for other in below if len(other) >= len(row) and other != row and any(other)]
    places = (~is_missing(words)).nonzero()[0].tolist()
    if len(below) < 3 or len(row) < 2 or not len(places):
        return False
    surprises = sum(_surprises(row[j], [other[j] for other in below]) for j in places)
    return surprises > len(places) / 2 and surprises >= min(len(places), 2)


def _surprises(word: str, column: list[str]) -> bool:
    """Whether a word is new to a column of numbers, or to one that seldom has a new word."""
    cells = fold(pa.array([word, *filter(None, column)]))
    key, *others = cells.to_pylist()
    if key in others or not others:
        return False
    unique = sum(count == 1 for count in Counter(others).values())  # Good and Turing's estimate
    numbers = Spellings.of(cells[1:]).shaped() | is_missing(cells[1:])
    return bool(numbers.mean() > 0.9) or unique + 1 <= _MOST_NEW * len(others)


def _names_all(names: Sequence[str], others: Lines) -> bool:
    """Whether a line names, in a different way, every column that it or the others name."""
    named = list(filter(None, names))
    columns = zip_longest(names, *others, fillvalue="")
    return len(set(named)) == len(named) and all(c[0] or not any(c) for c in columns)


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
    names = [name for line in (*lines, _joined(lines)) for name in line]
    return len(keys.intersection(name_keys(names)))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(cell.lstrip("-").replace(".", "", 1).isdigit() for cell in row)
