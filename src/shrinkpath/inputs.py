"""Turn users' arrays into the few forms that the solvers take, or say what is wrong with them."""

from collections import Counter
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

Names = tuple[str, ...] | None

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def as_matrix(X: Any, names: Names = None) -> tuple[Any, Names]:
    """Return X as a 2-D float array or a sparse matrix, and its column names if it has any.

    Given `names`, a data frame's columns are matched to them. Values are not checked here: the
    first pass over X shows whether `require_finite` has anything to report.
    """
    if type(X) is ndarray and X.ndim == 2 and X.dtype in _FLOATS:
        return X, None
    refuse_dask(X)
    found = None
    if (labels := column_labels(X)) is not None:
        X, found = _frame_to_array(X, tuple(map(str, labels)), names)
    if not sparse.issparse(X):
        X = _as_floats(X, "X", keep=np.float32)
    elif X.dtype.kind not in "biuf":
        raise ValueError(f"X has the type {X.dtype}. Give real numbers.")
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {X.shape}. "
            "Use X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return X, found


def column_labels(X: Any) -> list[Any] | None:
    """A data frame's column labels, of any type; None for anything else."""
    labels = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    if labels is None:
        return None
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def plain_values(frame: Any) -> ndarray | None:
    """A frame's values, if its own library makes numbers of them: Narwhals would take longer."""
    if not hasattr(frame, "to_numpy"):
        return None
    # pandas would box every value of a frame of mixed types, so a long one shows a row first.
    if len(frame) > 1000 and frame.head(1).to_numpy().dtype == object:
        return None
    values = frame.to_numpy()
    return values if values.dtype.kind in "biuf" else None


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask") and hasattr(values, "__dask_graph__")


def refuse_dask(X: Any) -> None:
    """Keep a Dask array from being gathered, by a function that needs X in memory."""
    if is_dask(X):
        raise ValueError(
            "X is a Dask collection, which only fit_path, cv_path, assess and posterior take. To "
            "predict, use X.map_blocks(fit.predict, drop_axis=1, dtype=float); or, if X fits in "
            "memory, give X.compute()."
        )


def as_vector(values: Any, name: str, length: int, per: str = "row of X") -> ndarray:
    """Return `length` finite floats."""
    vector = one_per(_as_floats(values, name), name, length, per)
    require_finite(vector, name)
    return vector


def as_offset(offset: Any, count: int, outputs: int) -> ndarray:
    """Return an offset for each of `count` rows, and for each class where there are several."""
    if outputs == 1:
        return as_vector(offset, "offset", count)
    values = _as_floats(offset, "offset")
    if values.shape != (count, outputs):
        raise ValueError(
            f"offset has the shape {values.shape}. "
            f"Give one value per row and class: the shape ({count}, {outputs})."
        )
    require_finite(values, "offset")
    return values


def as_weights(weights: Any, count: int) -> ndarray:
    """Return one weight per row: none negative, and not all zero."""
    values = as_vector(weights, "weights", count)
    if values.min() < 0:
        row = values.argmin()
        raise ValueError(f"weights[{row}] is negative: {values[row]:g}. Use 0 to leave a row out.")
    if not values.any():
        raise ValueError("weights are all zero. Give at least one row a positive weight.")
    return values


def as_levels(values: Any, name: str) -> ndarray:
    """Return one or more non-negative numbers, such as alphas or budgets, as a new array."""
    levels = np.array(_as_floats(values, name), ndmin=1)
    if levels.ndim != 1 or not levels.size:
        raise ValueError(f"{name} has the shape {levels.shape}. Give a list of one or more values.")
    require_finite(levels, name)
    if levels.min() < 0:
        raise ValueError(f"{name} has the negative value {levels.min():g}. Use 0 or more.")
    return levels


def as_per_column(values: Any, name: str, count: int) -> ndarray:
    """Return one number per column, from that many or from one for all. They may be infinite."""
    vector = _as_floats(values, name)
    vector = np.full(count, vector) if vector.ndim == 0 else vector
    vector = one_per(vector, name, count, "column of X")
    if np.isnan(vector).any():
        raise ValueError(f"{name} is NaN for column {np.isnan(vector).argmax()}. Give a number.")
    return vector


def as_labels(y: Any, count: int, rows: ndarray, name: str = "y") -> tuple[ndarray, ndarray]:
    """Return the labels that occur in `rows`, sorted, and each of those rows' position in them."""
    labels = one_per(np.asarray(y), name, count, "row of X")
    if labels.dtype.kind == "f":
        require_finite(labels, name)
    try:
        if labels.dtype != object:
            distinct = np.unique(labels[rows])
            return distinct, distinct.searchsorted(labels[rows])
        kept = labels[rows].tolist()  # hashing objects is far quicker than sorting them
        classes = sorted(set(kept))
        if any(label is None or label != label for label in classes):
            raise TypeError
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"{name} has missing labels or labels of mixed types ({', '.join(kinds)}). "
            "Drop the rows with no label, and give the rest one type."
        ) from None
    position = {label: code for code, label in enumerate(classes)}
    return np.array(classes, dtype=object), np.array([position[label] for label in kept])


def require_finite(values: Any, name: str) -> None:
    """Raise an error that names the first NaN or infinity in a dense or sparse array."""
    stored = values if isinstance(values, ndarray) else values.tocsc().data
    if np.count_nonzero(np.isfinite(stored)) == stored.size:
        return
    if sparse.issparse(values):
        entries = values.tocoo()
        first = np.isfinite(entries.data).argmin()
        index, value = (entries.row[first], entries.col[first]), entries.data[first]
    else:
        index = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        value = values[index]
    raise ValueError(
        f"{name}[{', '.join(map(str, index))}] is {'NaN' if np.isnan(value) else value}. "
        "Every value must be finite: fill it in, or leave it out."
    )


def _as_floats(values: Any, name: str, keep: type = np.float64) -> ndarray:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array if array.dtype == keep else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold real numbers ({error}). Convert it; for class labels choose a loss "
            "such as 'logistic', and for a table with text use shrinkpath.fit."
        ) from None


def one_per(values: ndarray, name: str, length: int, per: str) -> ndarray:
    if values.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} has the shape {values.shape}. Give one value per {per}: {length} in all."
        )
    return values.reshape(length)


def _frame_to_array(native: Any, names: tuple[str, ...], wanted: Names) -> tuple[ndarray, Names]:
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has several columns named {repeated!r}. Rename or drop them.")
    in_order = wanted is None or names == wanted
    if in_order and (values := plain_values(native)) is not None:
        return values, names

    import narwhals

    frame = narwhals.from_native(native, eager_only=True)
    if wanted is not None and not in_order:
        position = {name: j for j, name in enumerate(names)}
        if missing := [name for name in wanted if name not in position]:
            raise ValueError(
                f"X lacks the column {', '.join(map(repr, missing[:5]))}. "
                "Give every column that the model was fitted on."
            )
        return _frame_to_array(frame[:, [position[n] for n in wanted]].to_native(), wanted, None)
    for name, kind in frame.schema.items():
        if not (kind.is_numeric() or kind == narwhals.Boolean):
            raise ValueError(
                f"X's column {name!r} holds {kind}, not numbers. "
                "Encode or drop it, or use shrinkpath.fit, which takes raw tables."
            )
    if frame.implementation.is_pandas_like():  # by blocks, where Narwhals goes by columns
        return native.astype(float).to_numpy(), names
    return frame.select(narwhals.all().cast(narwhals.Float64)).to_numpy(), names
