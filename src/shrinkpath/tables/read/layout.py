"""Where the table lies in a sheet: below any title and units, above any totals."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...text import quoted
from ..cells.numbers import Spellings, read_numbers
from ..cells.spelling import as_text, flags, fold, folded, is_missing
from .table import name_keys

HEAD_ROWS = 60  # the column names are looked for among this many rows

_TOTAL = re.compile(r"((grand |sub ?)?total[se]?|sum|summe|gesamt|somme|合计|总计|合計|總計) ?:?")
_AVERAGE = re.compile(r"(average|mean|mittelwert|moyenne|平均值?) ?:?")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """Return the row of column names, and how many of the wanted names it holds.

    It is the first row that holds the most of them and is over half as full as the fullest.

    Examples
    --------
    >>> find_header([["Price"], [], ["Size", "Price"], ["3", "9"]], ["price"])
    (2, 1)
    """
    keys = set(name_keys(list(wanted)))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    found, fullest = [], 0
    for row, count in zip(rows, filled, strict=True):
        # A row with numbers, below one that is as full, is data whatever words it has.
        is_data = count <= fullest and any(map(_is_plain_number, row))
        found.append(0 if is_data else len(keys.intersection(name_keys(row))))
        fullest = max(fullest, count)
    best = max(range(len(rows)), key=lambda i: (found[i], 2 * filled[i] > fullest, -i))
    return best, found[best]


def _is_plain_number(cell: str) -> bool:
    return cell.lstrip("-").replace(".", "", 1).isdigit()


def name_columns(cells: pa.Table, header: Sequence[str]) -> pa.Table:
    """Name the columns, and drop those with neither a name nor a value."""
    names = [" ".join(name.split()) for name in header]
    names += [""] * (cells.num_columns - len(names))
    kept = [i for i, column in enumerate(cells.columns) if names[i] or not blank(column).all()]
    return cells.select(kept).rename_columns([names[i] or f"Unnamed: {i}" for i in kept])


def blank(cells: pa.ChunkedArray) -> np.ndarray:
    """Return which cells are empty."""
    if pa.types.is_string(cells.type):
        return flags(pc.equal(pc.utf8_trim_whitespace(cells.fill_null("")), ""))
    return flags(pc.is_null(cells, nan_is_null=True))


def blank_rows(cells: pa.Table) -> np.ndarray:
    """Return which rows are empty."""
    rows = np.ones(cells.num_rows, bool)
    for column in cells.columns:
        if rows.any():
            rows &= blank(column)
    return rows


def trim(cells: pa.Table, notes: list[str]) -> pa.Table:
    """Drop a row of units from the top of a sheet, and totals and blanks from the bottom."""
    if _starts_with_units(cells):
        notes.append("Skipped the row of units below the column names.")
        cells = cells.slice(1)
    while cells.num_columns > 1:
        filled = np.flatnonzero(~blank_rows(cells))
        cells = cells.slice(0, filled[-1] + 1 if filled.size else 0)
        if cells.num_rows < 4 or not _ends_with_totals(cells):
            break
        first = next(filter(None, _row(cells, -1)))
        notes.append(f"Skipped the row of totals at the bottom, which starts {quoted([first])}.")
        cells = cells.slice(0, cells.num_rows - 1)
    return cells


def _row(cells: pa.Table, row: int) -> list[str]:
    row %= cells.num_rows
    return [as_text(column[row : row + 1])[0].as_py() or "" for column in cells.columns]


def _starts_with_units(cells: pa.Table) -> bool:
    """No number in the first row; and words above two columns of numbers, or only above one."""
    if cells.num_rows < 4:
        return False
    first = fold(pa.array(_row(cells, 0), pa.string()))
    if Spellings.of(first).shaped().any():
        return False
    words = ~is_missing(first)
    enough = 1 if words.sum() == 1 and cells.num_columns > 2 else 2
    for row in (1, 2, 3):
        words &= Spellings.of(fold(pa.array(_row(cells, row)))).shaped()
    return words.sum() >= enough


def _ends_with_totals(cells: pa.Table) -> bool:
    """The last row starts with a word like "Total", or has the sums of the columns above."""
    last = folded(_row(cells, -1))
    place, label = next(((i, word) for i, word in enumerate(last) if word), (0, ""))
    # "Average" is also a grade, so it must stand where a row of data would have something else.
    unlike_data = "" in last or np.isfinite(read_numbers(cells.column(place)[:3]).values).all()
    if _TOTAL.fullmatch(label) or (_AVERAGE.fullmatch(label) and unlike_data):
        above = fold(as_text(cells.column(place)[:-1]))
        return not pc.any(pc.equal(above, label)).as_py()
    sums = 0
    for place in np.flatnonzero(Spellings.of(pa.array(last)).shaped()).tolist():
        values = read_numbers(cells.column(place)).values
        if not math.isclose(np.nansum(values[:-1]), values[-1], rel_tol=1e-6):
            return False
        sums += bool(np.count_nonzero(np.nan_to_num(values)) > 5)
    return sums >= 2
