"""Parquet files, and folders of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ..cells.spelling import as_text

PARQUET = (".parquet", ".pq", ".parq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path) -> pa.Table:
    """Read a file, or all those of a folder."""
    tables = []
    for file in files_in(path) if path.is_dir() else [path]:
        with opened(file) as content:
            tables.append(with_partitions(content.read(), file.relative_to(path)))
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
    texts = {f.name for table in tables for f in table.schema if pa.types.is_string(f.type)}
    try:
        alike = [
            pa.table(
                [as_text(table[n]) if n in texts else table[n] for n in table.column_names],
                table.column_names,
                metadata=table.schema.metadata,
            )
            for table in tables
        ]
        return pa.concat_tables(alike, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The files' columns differ ({error}). Save them all alike.") from None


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
