"""A table held in many files, or in one too large to load, read a piece at a time."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..options import Options
from .machine import memory_limit
from .parquet import PARQUET, files_in, opened, with_partitions
from .source import read_table
from .table import Table

_PART_CELLS = 20_000_000  # for one task, where row groups allow
_PIECE_CELLS = 1_000_000  # held at once
_BYTES_A_CELL = 64  # that a fit in memory takes, with its copies for folds
_MOST_FOLDER_CELLS = 5_000_000  # that are loaded: past this, streaming saves memory worth having


@dataclass(frozen=True)
class Part:
    """A file, or some row groups of a Parquet one."""

    number: int
    path: Path
    folders: Path  # its path from the top of the table, which may state columns
    groups: range | None = None
    first_row: int = 0

    def pieces(self, options: Options, columns: list[str] | None = None) -> Iterator[Table]:
        """Yield runs of rows, with all columns or at least the named ones."""
        with _reachable(self.path):
            if self.groups is None:
                whole = read_table(self.path, options.columns, **options.reading)
                whole = replace(whole, cells=with_partitions(whole.cells, self.folders))
                size = _piece_rows(len(whole.names))
                for first in range(0, len(whole), size):
                    yield _numbered(replace(whole, cells=whole.cells.slice(first, size)), first)
                return
            with opened(self.path) as file:
                names, first = file.schema_arrow.names, self.first_row
                exact = columns if columns and {*columns} <= {*names} else None
                size = _piece_rows(len(exact or names))
                for batch in file.iter_batches(size, self.groups, exact, use_threads=False):
                    cells = with_partitions(pa.table(batch), self.folders)
                    yield _numbered(read_table(cells, options.columns, **options.reading), first)
                    first += len(batch)


def find_files(source: Any) -> list[Path]:
    """Return the files that a path, a folder or a pattern names; none for a data frame."""
    if not isinstance(source, str | os.PathLike):
        return []
    path = Path(source).expanduser().absolute()
    if not is_pattern(source):
        return files_in(path) if path.is_dir() else [path]
    # A wildcard passes over names that start with a point, and those like Spark's _temporary.
    asked = [part for part in path.parts if part.startswith("_")]
    found = (Path(f).absolute() for f in glob.glob(os.path.expanduser(source), recursive=True))
    files = sorted(
        file
        for file in found
        if file.is_file()
        and all(any(fnmatch(p, a) for a in asked) for p in file.parts if p.startswith("_"))
    )
    if not files:
        raise ValueError(f"No file matches {source}. Check the path.")
    return files


def is_pattern(source: str | os.PathLike[str]) -> bool:
    path = Path(source).expanduser()
    return any(mark in str(path) for mark in "*?[") and not path.exists()


def is_streamed(source: Any, files: list[Path]) -> bool:
    """Return whether to stream: a pattern, a large folder, or a file too large to load."""
    if not files or is_pattern(source):
        return bool(files)
    most = memory_limit() // _BYTES_A_CELL
    if Path(source).expanduser().is_dir():
        most = min(most, _MOST_FOLDER_CELLS)
    return any(cells > most for cells in accumulate(map(_cells, files)))


def cut_into_parts(files: list[Path]) -> list[Part]:
    """Read only the footers of Parquet files, and gather their row groups into parts."""
    parts: list[Part] = []
    top = os.path.commonpath([path.parent for path in files])
    for path in files:
        folders = path.relative_to(top)
        if path.suffix.lower() not in PARQUET:
            parts.append(Part(len(parts), path, folders))
            continue
        with opened(path) as file:
            about, start, first, rows = file.metadata, 0, 0, 0
            for group in range(about.num_row_groups):
                rows += about.row_group(group).num_rows
                if rows * about.num_columns >= _PART_CELLS or group == about.num_row_groups - 1:
                    part = Part(len(parts), path, folders, range(start, group + 1), first)
                    parts += [part] * (rows > 0)
                    start, first, rows = group + 1, first + rows, 0
    return parts


def _cells(path: Path) -> int:
    if path.suffix.lower() not in PARQUET:
        return 0
    with opened(path) as file:
        return file.metadata.num_rows * file.metadata.num_columns


def _piece_rows(columns: int) -> int:
    return int(np.clip(_PIECE_CELLS // max(columns, 1), 4096, 100_000))


def _numbered(table: Table, first: int) -> Table:
    return replace(table, positions=np.arange(first, first + len(table)))


@contextmanager
def _reachable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(
            f"{path} isn't readable ({error}). On a cluster, every worker must find it there."
        ) from None
