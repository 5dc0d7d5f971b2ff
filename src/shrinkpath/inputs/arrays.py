"""Checks of matrices, vectors and labels, which return them as NumPy or SciPy arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy import sparse

from .alignment import in_column_order
from .frames import Names, column_labels, frame_values, refuse_categories, select_columns
from .libraries import is_dask, on_host, refuse_dask

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


class Matrix(NamedTuple):
    """What `as_matrix` made of an X. It may stand for that X, names included."""

    values: Any
    names: Names


def as_matrix(X: Any, names: Names = None) -> Matrix:
    """Return X as a 2-D float array or a sparse matrix, and its column names if it has any.

    Given `names`, a data frame's columns are matched to them. Values are not checked here: the
    first pass over X shows whether `require_finite` has anything to report.
    """
    if type(X) is ndarray and X.ndim == 2 and X.dtype in _FLOATS:
        return Matrix(X, None)
    if type(X) is Matrix:
        return X
    refuse_dask(X)
    found = None
    if (labels := column_labels(X)) is not None:
        found = tuple(map(str, labels))
        X, found = frame_values(select_columns(X, found, names), "X"), names or found
    if not sparse.issparse(X):
        X = _as_floats(X, "X", keep=np.float32)
    elif X.dtype.kind not in "biuf":
        raise ValueError(f"X has the type {X.dtype}. Give real numbers.")
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {X.shape}. "
            "Use X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return Matrix(X, found)


def as_vector(values: Any, name: str, length: int, per: str = "row of X") -> ndarray:
    """Return `length` finite floats."""
    vector = one_per(_as_floats(values, name), name, length, per)
    require_finite(vector, name)
    return vector


def as_offset(offset: Any, count: int, outputs: int, classes: ndarray | None = None) -> ndarray:
    """Return an offset for each of `count` rows, and for each class where there are several."""
    if outputs == 1:
        return as_vector(offset, "offset", count)
    if classes is not None and (labels := column_labels(offset)):
        found, wanted = tuple(map(str, labels)), tuple(map(str, classes))
        if sorted(found) == sorted(wanted):
            offset = select_columns(offset, found, wanted)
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


def as_per_column(values: Any, name: str, count: int, names: Names) -> ndarray:
    """Return one number per column, from that many or from one for all. They may be infinite."""
    vector = _as_floats(in_column_order(values, name, names, count), name)
    vector = np.full(count, vector) if vector.ndim == 0 else vector
    vector = one_per(vector, name, count, "column of X")
    if np.isnan(vector).any():
        raise ValueError(f"{name} is NaN for column {np.isnan(vector).argmax()}. Give a number.")
    return vector


def as_labels(y: Any, count: int, rows: ndarray, name: str = "y") -> tuple[ndarray, ndarray]:
    """Return the labels that occur in `rows`, sorted, and each of those rows' position in them."""
    labels = one_per(unmasked(on_host(y), name), name, count, "row of X")
    if labels.dtype.kind in "mM" and (missing := np.isnat(labels)).any():
        raise ValueError(f"{name}[{missing.argmax()}] is NaT. Fill it in, or leave the row out.")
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


def unmasked(values: Any, name: str) -> Any:
    """A masked array's data, so long as none is masked. Anything else passes through."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if np.ma.is_masked(values):
        index = np.argwhere(np.ma.getmaskarray(values))[0]
        raise ValueError(
            f"{name}[{', '.join(map(str, index))}] is masked, so it is missing, like a NaN. "
            "Fill it in, or leave it out."
        )
    return np.asarray(values)


def _as_floats(values: Any, name: str, keep: type = np.float64) -> ndarray:
    if type(values) is not ndarray:
        values = unmasked(values.compute() if is_dask(values) else values, name)
        refuse_categories(values, name)
        if column_labels(values) is not None:
            values = frame_values(values, name)
            values = values.toarray() if sparse.issparse(values) else values
    try:
        array = np.asarray(on_host(values))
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
