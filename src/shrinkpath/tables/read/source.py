"""A file, a folder or a data frame, read into a `Table` without deciding what any cell means."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..options import Reading
from .delimited import read_delimited
from .frames import from_frame
from .parquet import PARQUET, read_parquet
from .table import Table
from .workbook import WORKBOOKS, read_workbook


def read_table(source: Any, wanted: Collection[str] = (), **options: Any) -> Table:
    """Read a path, or a pandas, Polars or Arrow table, under the `options` of `Reading`.

    The `wanted` names help to find the sheet and the header.
    """
    reading = Reading(**options)
    if not isinstance(source, str | os.PathLike):
        table = Table(from_frame(source, wanted))
    elif (path := Path(source).expanduser()).is_dir() or path.suffix.lower() in PARQUET:
        table = Table(read_parquet(path, wanted))
    elif path.suffix.lower() in WORKBOOKS:
        table = read_workbook(path, wanted, reading)
    else:
        table = read_delimited(path, wanted, reading)
    return replace(table, reading=reading).without(reading.missing)
