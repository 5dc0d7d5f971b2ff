"""A sheet of a workbook, read as columns of cells."""

import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...text import quoted
from ..options import Reading
from .frames import from_objects, spelt
from .header import HEAD_ROWS, find_header
from .layout import lay_out
from .table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(path: Path, wanted: Collection[str], reading: Reading) -> Table:
    """Read the sheet that is asked for, or else the first visible one that has the names."""
    sheets = {name: rows for name, rows in _sheets(path, reading.sheet).items() if rows}
    if not sheets:
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    headers = {
        name: find_header([[*map(spelt, row)] for row in rows[:HEAD_ROWS]], wanted, reading.header)
        for name, rows in sheets.items()
    }
    name = max(headers, key=lambda name: headers[name].found)
    notes = [f"Read the sheet {quoted([name])}; --sheet picks another."] * (len(sheets) > 1)
    rows, header = sheets[name], headers[name]
    arrays = [from_objects(column[header.end :]) for column in zip(*rows, strict=True)]
    return lay_out(pa.table(arrays, names=[""] * len(arrays)), header, notes)


def _sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(
                f"{path} has no sheet {quoted([sheet])}. Choose {quoted(book.sheet_names, 20)}."
            )
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merges = path.suffix.lower() != ".ods"  # whose merged cells calamine doesn't read
        return {
            name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
            for name in ([sheet] if sheet else visible)
        }
    except CalamineError as error:
        raise ValueError(f"{path} isn't a readable workbook ({error}). Save it again.") from None


def _rows(sheet: Any, merges: bool) -> list[list[Any]]:
    """Return a sheet's rows, with a merged cell's value in each row that it spans."""
    rows = sheet.to_python()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges and rows else ():
        top, bottom, left = top - sheet.start[0], bottom - sheet.start[0], left - sheet.start[1]
        if top >= 0 and 0 <= left < sheet.width:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows
