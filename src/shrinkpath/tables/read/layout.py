"""Where the table lies in a sheet: below its header, above any totals."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...text import counted, quoted
from ..cells.numbers import Spellings, read_numbers
from ..cells.spelling import Cells, as_text, flags, fold, folded
from .header import Header
from .table import Table

_TOTAL = re.compile(r"((grand |sub ?)?total[se]?|sum|summe|gesamt|somme|合计|总计|合計|總計) ?:?")
_AVERAGE = re.compile(r"(average|mean|mittelwert|moyenne|平均值?) ?:?")


def lay_out(cells: pa.Table, header: Header, notes: list[str]) -> Table:
    """Return the table that the cells below a header hold."""
    notes = notes + header.notes
    cells = _without_totals(_without_headers(cells, header, notes), notes)
    names = header.names if header.lines else [str(j + 1) for j in range(cells.num_columns)]
    aliases = dict(zip(names, header.aliases, strict=False))
    return Table(name_columns(cells, names), notes, aliases)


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


def _without_headers(cells: pa.Table, header: Header, notes: list[str]) -> pa.Table:
    """Drop the header where it stands again, as it does when files are pasted together."""
    repeats = np.zeros(cells.num_rows, bool)
    for line in header.lines:
        line = line[: cells.num_columns]
        named = np.flatnonzero(line).tolist()
        if len(named) > 1 and pa.types.is_string((last := cells[named[-1]]).type):
            word, keys = line[named[-1]].split()[0], _unquoted(pa.array(line))
            rows = np.flatnonzero(flags(pc.match_substring(last, word, ignore_case=True)))
            for j in reversed(named):
                rows = rows[_unquoted(as_text(cells[j].take(rows))) == keys[j]]
                if not rows.size:
                    break
            repeats[rows] = True
    if not repeats.any():
        return cells
    notes.append(f"Skipped {counted(int(repeats.sum()))} that only repeated the column names.")
    return cells.filter(~repeats)


def _unquoted(text: Cells) -> np.ndarray:
    """Fold text, less the quotes that a pasted file's byte-order mark turns into text."""
    return pc.utf8_trim(fold(text.fill_null("")), '"').to_numpy(zero_copy_only=False)


def _without_totals(cells: pa.Table, notes: list[str]) -> pa.Table:
    """Drop totals and blanks from the bottom."""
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
