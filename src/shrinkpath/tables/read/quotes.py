"""A stray quote in a text file, which makes one cell of all the rows up to the next quote."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...text import quoted
from ..cells.spelling import SAMPLE, spread
from .header import pattern_of

_LONG = 5  # lines: real text doesn't pass for this many rows in turn
_MOST_LINES = 50  # of a cell, that are looked at


def refuse_stray_quote(path: Path, data: bytes, cells: pa.Table, delimiter: str) -> None:
    """Raise if a cell holds rows of the table, or the rest of the file."""
    last, seen = cells.num_columns - 1, {}

    def belongs(field: str, place: int) -> bool:
        if place not in seen:
            seen[place] = set(map(pattern_of, spread(cells[place], SAMPLE).to_pylist())) - {""}
        return pattern_of(field) in seen[place]

    for place, column in enumerate(cells.columns):
        tall = column.filter(pc.match_substring_regex(column, "[\r\n]")).to_pylist()
        strays = [cell for cell in tall if _holds_rows(cell, delimiter, place, last, belongs)]
        if 2 * len(strays) < len(tall):  # the column has real text of several lines
            strays = [cell for cell in strays if len(cell.splitlines()) >= _LONG]
        if place == last and tall and data[-1000:].endswith(tall[-1].encode()[-1000:]):
            strays.append(tall[-1])
        if strays:
            start = re.split(r'"|(?<=[\r\n])[^\r\n]*\Z', strays[0])[0]  # as the file has it
            line = len(data[: data.find(f'"{start}'.encode()) + 1].splitlines())
            raise ValueError(
                f"{path}, line {line:,}, never closes the quote before "
                f"{quoted(start[:30].splitlines()[:1])}, which joins the rows below to it. Close "
                'it, or if it is text, double it: "".'
            )


def _holds_rows(
    cell: str, delimiter: str, place: int, last: int, belongs: Callable[[str, int], bool]
) -> bool:
    """Whether most line breaks in a cell of column `place` fall between two rows.

    Such a break has the later columns' fields before it, and the earlier columns' after it.
    """
    lines = [line.split(delimiter) for line in cell.splitlines()[:_MOST_LINES] if line]
    breaks = 0
    for above, below in pairwise(lines):
        if len(above) > last - place and len(below) > place:
            fields = [*below[:place], *above[len(above) - (last - place) :]]
            breaks += any(belongs(field, j + (j >= place)) for j, field in enumerate(fields))
    return 2 * breaks > max(len(lines) - 1, 0)
