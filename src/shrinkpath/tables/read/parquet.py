"""Parquet files, and folders of them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ..cells.spelling import Cells, as_text, decoded
from .frames import from_frame

PARQUET = (".parquet", ".pq", ".parq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, wanted: Collection[str]) -> pa.Table:
    """Read a file, or all those of a folder."""
    tables = []
    for file in files_in(path) if path.is_dir() else [path]:
        with opened(file) as content:
            cells = with_partitions(content.read(), file.relative_to(path))
        tables.append(from_frame(cells, wanted))
    return stacked(tables)


def files_in(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, less any under a name that starts with _ or a point."""
    from pyarrow.dataset import dataset

    files = map(Path, dataset(folder, pa.schema([]), "parquet").files)
    if not (found := sorted(file for file in files if file.suffix.lower() in PARQUET)):
        raise ValueError(f"No Parquet file is in {folder}. Check the path.")
    return found


def with_partitions(cells: pa.Table, path: Path) -> pa.Table:
    """Add the columns that a file's folders state, as in ``year=2024/part-0.parquet``.

    They stay text, to be judged as a CSV file's would be: Arrow would turn the code 01 into 1.
    """
    for name, is_key, value in (unquote(folder).partition("=") for folder in path.parent.parts):
        if is_key and name not in cells.column_names:
            cell = pa.scalar(None if value == _NO_VALUE else value, pa.string())
            cells = cells.append_column(name, pa.repeat(cell, cells.num_rows))
    return cells


def stacked(tables: list[pa.Table]) -> pa.Table:
    """Join the parts of a table by column name. A column that is text in any is text in all."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    names = list(dict.fromkeys(name for table in tables for name in table.column_names))
    parts = [dict(zip(table.column_names, table.columns, strict=True)) for table in tables]
    try:
        columns = [
            _stacked([p.get(n, pa.nulls(len(t))) for p, t in zip(parts, tables, strict=True)])
            for n in names
        ]
    except pa.ArrowException as error:
        raise ValueError(f"The files' columns differ ({error}). Save them all alike.") from None
    return pa.table(columns, names)


def _stacked(parts: list[Cells]) -> Cells:
    """Join the parts of a column. One with no values has no say in the type."""
    kinds = [cells.type for cells in parts if cells.null_count < len(cells)] or [parts[0].type]
    parts = [decoded(c) if c.null_count < len(c) else pa.nulls(len(c)) for c in parts]
    if any(cells.type == pa.string() for cells in parts):
        parts = list(map(as_text, parts))
    tables = [pa.table([cells], [""]) for cells in parts]
    column = pa.concat_tables(tables, promote_options="permissive")[0]
    if column.type == pa.null():
        return column.cast(kinds[0])
    return column.dictionary_encode() if any(map(pa.types.is_dictionary, kinds)) else column


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a file so that a row group of any size takes the memory of a few pages."""
    from pyarrow.parquet import ParquetFile

    path.stat()  # an absent file is not a damaged one
    try:
        with ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} isn't readable Parquet ({error}). Save it again.") from None
