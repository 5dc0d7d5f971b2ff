"""Data frames and Python values, as Arrow cells of the few types that the column readers know."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..cells.spelling import Cells
from .layout import name_columns


def from_frame(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):  # pandas, whose names may repeat
        named = [(name, _from_series(series)) for name, series in frame.items()]
    elif isinstance(frame, Mapping):
        named = [(name, _from_series(values)) for name, values in frame.items()]
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema"):
        cells = pa.table(frame)
        named = list(zip(cells.column_names, cells.columns, strict=True))
    else:
        raise TypeError(
            f"The table must be a file's path or a pandas, Polars or Arrow table, got "
            f"{type(frame).__name__}. Columns are matched by name; for arrays, use fit_path."
        )
    named = [(name, cells) for name, cells in named if not str(name).startswith("__index_level_")]
    arrays = [_simplified(cells) for _, cells in named]
    return name_columns(pa.table(arrays, names=[""] * len(arrays)), [str(n) for n, _ in named])


def _from_series(values: Any) -> Cells:
    if str(getattr(values, "dtype", "")).startswith(("period", "interval")):
        return pa.array(values.astype("string"))
    if hasattr(values, "iloc") and values.dtype == "category":
        whole = values.cat.categories.dtype.kind in "iu"
        return pa.array(values if whole else values.astype("string"))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types
        if hasattr(values, "notna"):
            values = values.astype(object).where(values.notna(), None)
        return from_objects(values)


def _simplified(cells: Cells) -> Cells:
    """Return cells in one of the few types that the column readers know."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        if pa.types.is_string_view(values):  # Arrow can't yet look these up
            cells = cells.cast(pa.dictionary(kind.index_type, pa.string()))
        cells = _simplified(cells.cast(cells.type.value_type))
        # Numbers stay marked as categories; text is judged as any other text is.
        return cells.dictionary_encode() if pa.types.is_integer(values) else cells
    if pa.types.is_duration(kind):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    texts = (pa.large_string(), pa.string_view(), pa.null())
    return cells.cast(pa.string()) if kind in texts or pa.types.is_time(kind) else cells


def spelt(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def from_objects(values: Collection[Any]) -> Cells:
    """Return Python values of any mix of types as numbers if they all are, else as text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    if all(value is None or type(value) in (int, float) for value in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else spelt(value) for value in values], pa.string())
