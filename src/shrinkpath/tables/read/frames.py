"""Data frames and Python values, as Arrow cells of the few types that the column readers know."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import pyarrow as pa

from ...text import quoted
from ..cells.numbers import is_numeric
from ..cells.spelling import Cells, decoded
from .layout import name_columns
from .table import name_keys

_READABLE = (
    *(pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
    *(pa.types.is_string, pa.types.is_date, pa.types.is_timestamp, pa.types.is_duration),
)
OPAQUE = pa.binary()  # stands for every type that is none of those: lists, records, bytes


def from_frame(frame: Any, wanted: Collection[str] = ()) -> pa.Table:
    """Return a frame's columns. A pandas index is among them only if its name is `wanted`."""
    keys, columns = set(name_keys(list(wanted))), {}
    for place, (name, cells, is_index) in enumerate(_columns(frame)):
        if not is_index or name_keys([str(name)])[0] in keys:
            columns[place, str(name)] = _simplified(cells)
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = [f"{name}: {len(cells):,}" for (_, name), cells in columns.items()]
        raise ValueError(f"The columns' lengths differ ({quoted(lengths, 6)}). Give equal ones.")
    cells = pa.table(list(columns.values()), names=[""] * len(columns))
    return name_columns(cells, [name for _, name in columns])


def _columns(frame: Any) -> Iterator[tuple[object, Cells, bool]]:
    """Yield each column's name and cells, and whether it is an index."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):  # pandas, whose names may repeat
        yield from ((name, _from_series(series), False) for name, series in frame.items())
        for level, name in enumerate(frame.index.names):
            if name is not None and name not in frame.columns:
                yield name, _from_series(frame.index.get_level_values(level).to_series()), True
    elif isinstance(frame, Mapping):
        yield from ((name, _from_series(v), False) for name, v in _aligned(frame).items())
    elif hasattr(frame, "get_columns"):  # Polars, whose types Arrow may lack
        yield from ((s.name, _from_polars(s), False) for s in frame.get_columns())
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema"):
        table = pa.table(frame)
        saved = json.loads((table.schema.metadata or {}).get(b"pandas", "{}"))
        index, about = saved.get("index_columns", ()), saved.get("columns", ())
        # Parquet keeps a categorical of numbers as plain numbers.
        labels = {c.get("field_name") for c in about if c.get("pandas_type") == "categorical"}
        for name, cells in zip(table.column_names, table.columns, strict=True):
            if getattr(cells.type, "extension_name", "").startswith(
                "pandas."
            ):  # periods, intervals
                cells = _from_series(cells.to_pandas())
            elif name in labels and is_numeric(cells):
                cells = cells.dictionary_encode()
            yield name, cells, name in index or name.startswith("__index_level_")
    else:
        raise TypeError(
            f"The table must be a file's path or a pandas, Polars or Arrow table, got "
            f"{type(frame).__name__}. Columns are matched by name; for arrays, use fit_path."
        )


def _aligned(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """Put pandas Series in the order of the first one's index."""
    aligned, index = dict(columns), None
    for name, series in columns.items():
        if hasattr(series, "iloc"):
            index = series.index if index is None else index
            if series.index.equals(index):
                continue
            if not index.is_unique or len(series) != len(index) or set(series.index) != set(index):
                raise ValueError(
                    f"Column {quoted([name])} has another index than the Series before it. Join "
                    "them in one frame, or give their values with .to_numpy()."
                )
            aligned[name] = series.reindex(index)
    return aligned


def _from_series(values: Any) -> Cells:
    if str(getattr(values, "dtype", "")).startswith(("period", "interval", "Sparse")):
        values = values.sparse.to_dense() if hasattr(values, "sparse") else values.astype("string")
    if hasattr(values, "iloc") and values.dtype == "category":
        codes, levels = values.cat.codes.to_numpy(), values.cat.categories.to_series()
        return pa.DictionaryArray.from_arrays(codes, _from_series(levels), mask=codes < 0)
    with suppress(pa.ArrowException, OverflowError):  # mixed types
        cells = pa.array(values, from_pandas=True)
        # Arrow moves Python's times to the first one's offset, which loses summer time.
        offsets = (getattr(cells.type, "tz", None) or "").startswith(("+", "-"))
        if not offsets or not (isinstance(values, list) or getattr(values, "dtype", "") == "O"):
            return cells
    if hasattr(values, "notna"):
        values = values.astype(object).where(values.notna(), None)
    return from_objects(values)


def _from_polars(series: Any) -> Cells:
    if series.dtype.is_object():
        return from_objects(series.to_list())
    try:
        return pa.chunked_array(series)
    except pa.ArrowException:
        return pa.nulls(len(series), OPAQUE)


def _simplified(cells: Cells) -> Cells:
    """Return cells in one of the few types that the column readers know."""
    kind = cells.type
    if pa.types.is_dictionary(kind):  # it stays one, which marks the column as a category
        if pa.types.is_string_view(kind.value_type):  # Arrow can't yet look these up
            cells = cells.cast(pa.dictionary(kind.index_type, pa.string()))
        cells = _simplified(decoded(cells))
        return cells if cells.type == OPAQUE else cells.dictionary_encode()
    if getattr(kind, "extension_name", None) == "arrow.uuid":
        return from_objects(cells.to_pylist())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    if kind in (pa.large_string(), pa.string_view(), pa.null()) or pa.types.is_time(kind):
        return cells.cast(pa.string())
    return cells if any(test(kind) for test in _READABLE) else pa.nulls(len(cells), OPAQUE)


def spelt(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def from_objects(values: Collection[Any]) -> Cells:
    """Return Python values as numbers or as durations if they all are, and else as text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if kinds == {timedelta}:
        return pa.array(values)
    return pa.array([None if value is None else spelt(value) for value in values], pa.string())
