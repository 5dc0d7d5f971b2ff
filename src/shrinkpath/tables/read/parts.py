"""A table held in many files, or in one too large to load, read a piece at a time."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..options import Options
from .machine import memory_limit
from .source import PARQUET, read_table
from .table import Table

_PART_CELLS = 20_000_000  # for one task, where row groups allow
_PIECE_CELLS = 1_000_000  # held at once
_BYTES_A_CELL = 64  # that a fit in memory takes, with its copies for folds


@dataclass(frozen=True)
class Part:
    """A file, or some row groups of a Parquet one."""

    number: int
    path: Path
    groups: range | None = None
    first_row: int = 0

    def pieces(self, options: Options, columns: list[str] | None = None) -> Iterator[Table]:
        """Yield runs of rows, with all columns or at least the named ones."""
        if self.groups is None:
            with _readable(self.path):
                whole = read_table(self.path, [options.target], **options.reading)
            size = _piece_rows(len(whole.names))
            for first in range(0, len(whole), size):
                yield _numbered(replace(whole, cells=whole.cells.slice(first, size)), first)
            return
        with _parquet(self.path) as file:
            names, first = file.schema_arrow.names, self.first_row
            exact = columns if columns and {*columns} <= {*names} else None
            size = _piece_rows(len(exact or names))
            for batch in file.iter_batches(size, self.groups, exact, use_threads=False):
                yield _numbered(read_table(batch, **options.reading), first)
                first += len(batch)


def find_files(source: Any, always: bool = False) -> list[Path]:
    """Return the files of a source that is to be streamed, or none for one to be loaded whole."""
    if not isinstance(source, str | os.PathLike):
        return []
    path = Path(source).expanduser()
    if path.is_file():
        return [path.absolute()] if always or _is_too_large(path) else []
    if path.is_dir():
        found = [file for file in path.rglob("*") if file.suffix.lower() in PARQUET]
    elif any(mark in str(path) for mark in "*?["):
        found = list(map(Path, glob.glob(str(path), recursive=True)))
    else:
        return []
    if not (files := sorted(file.absolute() for file in found if file.is_file())):
        lack = "Parquet file is in" if path.is_dir() else "file matches"
        raise ValueError(f"No {lack} {path}. Check the path.")
    return files


def cut_into_parts(files: list[Path]) -> list[Part]:
    """Read only the footers of Parquet files, and gather their row groups into parts."""
    parts: list[Part] = []
    for path in files:
        if path.suffix.lower() not in PARQUET:
            parts.append(Part(len(parts), path))
            continue
        with _parquet(path) as file:
            about, start, first, rows = file.metadata, 0, 0, 0
            for group in range(about.num_row_groups):
                rows += about.row_group(group).num_rows
                if rows * about.num_columns >= _PART_CELLS or group == about.num_row_groups - 1:
                    parts += [Part(len(parts), path, range(start, group + 1), first)] * (rows > 0)
                    start, first, rows = group + 1, first + rows, 0
    return parts


def _is_too_large(path: Path) -> bool:
    if path.suffix.lower() not in PARQUET:
        return False
    with _parquet(path) as file:
        return _BYTES_A_CELL * file.metadata.num_rows * file.metadata.num_columns > memory_limit()


def _piece_rows(columns: int) -> int:
    return int(np.clip(_PIECE_CELLS // max(columns, 1), 4096, 100_000))


def _numbered(table: Table, first: int) -> Table:
    return replace(table, positions=np.arange(first, first + len(table)))


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    # Read through a small buffer, a row group of any size takes the memory of a few pages.
    with _readable(path), ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        yield file


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(
            f"{path} isn't readable ({error}). Save it again or remove it; on a cluster, every "
            "worker must find it at this path."
        ) from None
