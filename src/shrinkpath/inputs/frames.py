"""The numbers in a pandas, Polars or Arrow frame. Narwhals says which columns hold numbers."""

from collections import Counter
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

Names = tuple[str, ...] | None

# Narwhals' name for each numeric type met so far. Asking about every column of every frame would
# take longer than a small fit.
_NUMERIC_TYPES: dict[Any, str] = {}
_NOT_IN_NUMPY = {"Decimal", "Int128", "UInt128"}


def column_labels(X: Any) -> list[Any] | None:
    """A data frame's column labels, of any type; None for anything else."""
    if getattr(X, "ndim", 2) != 2:  # pandas takes long to say that a series has no columns
        return None
    labels = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if labels is None else _as_list(labels)


def select_columns(frame: Any, names: tuple[str, ...], wanted: Names) -> Any:
    """The frame with just the `wanted` of its `names`, in that order; with all, for None."""
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has several columns named {repeated!r}. Rename or drop them.")
    if wanted is None or wanted == names:
        return frame
    position = {name: j for j, name in enumerate(names)}
    if missing := [name for name in wanted if name not in position]:
        raise ValueError(
            f"X lacks the column {', '.join(map(repr, missing[:5]))}. "
            "Give every column that the model was fitted on."
        )
    return _wrapped(frame)[:, [position[name] for name in wanted]].to_native()


def frame_values(frame: Any, name: str) -> Any:
    """A frame's values as an array, or as a sparse matrix if pandas stores few of them."""
    is_pandas = hasattr(frame, "iloc")
    types = _as_list(frame.dtypes if hasattr(type(frame), "dtypes") else frame.schema.types)
    kinds = {
        _NUMERIC_TYPES.get(dtype) or _numeric_type(frame, types, dtype, name)
        for dtype in dict.fromkeys(types)
    }
    if "Sparse" in kinds and (matrix := _sparse_values(frame)) is not None:
        return matrix
    if is_pandas:  # by blocks, where Narwhals would box mixed types or go by columns
        return frame.to_numpy(np.float32 if kinds == {"Float32"} else np.float64, na_value=np.nan)
    if kinds & _NOT_IN_NUMPY:
        import narwhals

        return _wrapped(frame).select(narwhals.all().cast(narwhals.Float64)).to_numpy()
    return (frame if hasattr(frame, "to_numpy") else _wrapped(frame)).to_numpy()


def refuse_categories(values: Any, name: str) -> None:
    """Keep a series of categories from passing for amounts, as the levels 1, 2, 3 would."""
    dtype = values.dtype if hasattr(values, "dtype") else getattr(values, "type", None)
    if type(dtype).__name__.startswith(("Categorical", "Enum", "Dictionary")):
        raise ValueError(
            f"{name} holds categories, not amounts. Convert it to numbers, or for class labels "
            "choose a loss such as 'softmax'."
        )


def _as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _wrapped(frame: Any) -> Any:
    import narwhals

    return narwhals.from_native(frame, eager_only=True)


def _numeric_type(frame: Any, types: list[Any], dtype: Any, name: str) -> str:
    """Narwhals' name for one of the frame's `types`, or else an error that names its column."""
    if hasattr(dtype, "fill_value") and dtype.subtype.kind in "biuf":  # Narwhals doesn't know it
        return _NUMERIC_TYPES.setdefault(dtype, "Sparse")
    import narwhals

    table, holds_objects = _wrapped(frame), isinstance(dtype, np.dtype) and dtype.kind == "O"
    for j in (j for j, other in enumerate(types) if type(other) is type(dtype) and other == dtype):
        column = table[:, j]
        if column.dtype.is_numeric() or column.dtype == narwhals.Boolean:
            return _NUMERIC_TYPES.setdefault(dtype, type(column.dtype).__name__)
        if not (holds_objects and _are_numbers(column.to_native())):
            raise ValueError(
                f"{name}'s column {column.name!r} holds {type(column.dtype).__name__}, not "
                "numbers. Encode it with shrinkpath.TableEncoder, drop it, or use shrinkpath.fit, "
                "which takes raw tables."
            )
    return "Object"


def _are_numbers(column: Any) -> bool:
    kinds = set(map(type, column.dropna()))
    return all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds)


def _sparse_values(frame: Any) -> Any:
    """A pandas frame with sparse columns, in CSC form; None if over half of it is stored."""
    columns: list[tuple[ndarray, ndarray]] = []
    for _, series in frame.items():
        stored, gap = series.array, getattr(series.dtype, "fill_value", None)
        if isinstance(gap, Real | np.bool_) and gap == 0:
            columns.append((stored.sp_index.indices, stored.sp_values))
        else:
            values = series.to_numpy(float, na_value=np.nan)
            columns.append((rows := np.flatnonzero(values), values[rows]))
    starts = np.cumsum([0, *(len(rows) for rows, _ in columns)])
    if 2 * starts[-1] > frame.size:
        return None
    rows, values = map(np.concatenate, zip(*columns, strict=True))
    return sparse.csc_array((values.astype(float), rows, starts), frame.shape)
