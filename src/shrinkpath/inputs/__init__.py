"""Turn users' arrays into the few forms that the solvers take, or say what is wrong with them."""

from .alignment import require_aligned, require_same_order, row_labels
from .arrays import (
    Matrix,
    as_labels,
    as_levels,
    as_matrix,
    as_offset,
    as_per_column,
    as_vector,
    as_weights,
    one_per,
    require_finite,
    unmasked,
)
from .frames import Names, column_labels, refuse_categories
from .libraries import is_dask, is_foreign, on_host, refuse_dask, stays_on_device

__all__ = [
    "Matrix",
    "Names",
    "as_labels",
    "as_levels",
    "as_matrix",
    "as_offset",
    "as_per_column",
    "as_vector",
    "as_weights",
    "column_labels",
    "is_dask",
    "is_foreign",
    "on_host",
    "one_per",
    "refuse_categories",
    "refuse_dask",
    "require_aligned",
    "require_finite",
    "require_same_order",
    "row_labels",
    "stays_on_device",
    "unmasked",
]
