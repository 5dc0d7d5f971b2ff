"""A sheet of a workbook, read as columns of cells."""

import io
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ...text import quoted
from ..options import Reading
from .frames import from_objects, spelt
from .header import HEAD_ROWS, find_header, require_names
from .layout import lay_out
from .table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class _Sheet(NamedTuple):
    """Rows in which merged cells are filled downwards: across, they may be titles or headings."""

    rows: list[list[Any]]
    merges: list[tuple[int, int, int, int]]  # slices of the rows and of the columns


def read_workbook(path: Path, wanted: Collection[str], reading: Reading) -> Table:
    """Read the sheet that is asked for, or else the first visible one that has the names."""
    sheets, hidden = _sheets(path, reading.sheet)
    heads = {name: [[*map(spelt, row)] for row in sheets[name].rows[:HEAD_ROWS]] for name in sheets}
    headers = {n: find_header(head, wanted, reading.header) for n, head in heads.items() if head}
    if not headers:
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    name = max(headers, key=lambda name: headers[name].found)
    several = len(headers) > 1 or hidden
    notes = [f"Read the sheet {quoted([name])}; --sheet picks another."] * several
    (rows, merges), header = sheets[name], headers[name]
    if reading.header is None:
        require_names(header, heads[name])
    for top, bottom, left, right in merges:
        for row in rows[max(top, header.end) : bottom]:
            if any(cell != "" for cell in row[:left] + row[right:]):  # or else it is a remark
                row[left:right] = [row[left]] * len(row[left:right])
    arrays = [from_objects(column[header.end :]) for column in zip(*rows, strict=True)]
    return lay_out(pa.table(arrays, names=[""] * len(arrays)), header, notes)


def _sheets(path: Path, sheet: str | None) -> tuple[dict[str, _Sheet], bool]:
    """Return the named sheet or the visible ones, and whether hidden ones were passed over."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(
                f"{path} has no sheet {quoted([sheet])}. Choose {quoted(book.sheet_names, 20)}."
            )
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merges = path.suffix.lower() != ".ods"  # whose merged cells calamine doesn't read
        sheets = {
            name: _sheet(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
            for name in ([sheet] if sheet else visible)
        }
        return sheets, not sheet and len(visible) < len(book.sheet_names)
    except CalamineError as error:
        raise ValueError(f"{path} isn't a readable workbook ({error}). Save it again.") from None


def _sheet(sheet: Any, has_merges: bool) -> _Sheet:
    rows, merges = sheet.to_python(), []
    for first, last in sheet.merged_cell_ranges if has_merges and rows else ():
        top, left = first[0] - sheet.start[0], first[1] - sheet.start[1]
        bottom, right = last[0] + 1 - sheet.start[0], last[1] + 1 - sheet.start[1]
        if top >= 0 and 0 <= left < sheet.width:
            merges.append((top, bottom, left, right))
            for row in rows[top + 1 : bottom]:
                row[left] = rows[top][left]
    return _Sheet(rows, merges)
