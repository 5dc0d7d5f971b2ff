"""Files and data frames, read into a `Table` without yet deciding what any cell means."""

import io
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...text import counted, quoted
from .delimited import read_delimited
from .frames import from_frame, from_objects, spelt
from .layout import HEAD_ROWS, find_header, name_columns, trim
from .table import Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")


def read_table(
    source: Any,
    wanted: Collection[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Any = None,
    dates: Any = None,
) -> Table:
    """Read a file, or a pandas, Polars or Arrow table. ``wanted`` names help find the header."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", got {decimal!r}.')
    if dates not in (None, "dmy", "mdy"):
        raise ValueError(f'dates must be "dmy" (day first) or "mdy" (month first), got {dates!r}.')
    if not isinstance(source, str | os.PathLike):
        table = Table(from_frame(source))
    elif (path := Path(source).expanduser()).suffix.lower() in _WORKBOOKS:
        table = _read_workbook(path, wanted, sheet)
    elif path.suffix.lower() in PARQUET:
        table = Table(from_frame(_read_parquet(path)))
    else:
        table = read_delimited(path, wanted, encoding)
    return replace(table, decimal=decimal, dates=dates)


def _read_workbook(path: Path, wanted: Collection[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(
                f"{path} has no sheet {quoted([sheet])}. Choose {quoted(book.sheet_names, 20)}."
            )
        names = [sheet] if sheet else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise ValueError(f"{path} isn't a readable workbook ({error}). Save it again.") from None
    headers = {
        name: find_header([list(map(spelt, row)) for row in head], wanted)
        for name, content in sheets.items()
        if (head := content.to_python(nrows=HEAD_ROWS))
    }
    if not headers:
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    name = max(headers, key=lambda name: headers[name][1])
    notes = [f"Read the sheet {quoted([name])}; --sheet picks another."] * (len(headers) > 1)
    if top := headers[name][0]:
        notes.append(f"Skipped {counted(top)} above the column names.")
    columns = list(zip(*sheets[name].to_python()[top:], strict=True))
    arrays = [from_objects(column[1:]) for column in columns]
    cells = pa.table(arrays, names=[""] * len(arrays))
    return Table(trim(name_columns(cells, [spelt(c[0]) for c in columns]), notes), notes)


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        try:
            return ParquetFile(file).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} isn't readable Parquet ({error}). Save it again.") from None
