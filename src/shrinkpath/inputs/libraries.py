"""Arrays of other libraries than NumPy: which can stay where they are, and how to fetch them."""

from typing import Any

import numpy as np
from numpy import ndarray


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


def is_foreign(values: Any) -> bool:
    """Whether this is an array of another library that follows the array API, such as CuPy."""
    marks = ("__array_namespace__", "__cuda_array_interface__")
    return (
        not isinstance(values, ndarray)
        and hasattr(type(values), "__dlpack__")
        and any(hasattr(values, mark) for mark in marks)
    )


def stays_on_device(values: Any) -> bool:
    """Whether this is a foreign array whose device can sum in float64. By default JAX can't."""
    if not is_foreign(values):
        return False
    import array_api_compat

    xp = array_api_compat.array_namespace(values)
    try:
        probe = xp.asarray(np.zeros(1), device=array_api_compat.device(values))
    except (TypeError, ValueError):
        return False
    return xp.finfo(probe.dtype).bits == 64


def on_host(values: Any) -> ndarray:
    """An array from any device, or anything else that NumPy reads, as a NumPy array.

    A mask is kept, for the caller to refuse.
    """
    if isinstance(values, ndarray):
        return values
    if is_dask(values):
        return on_host(values.compute())
    if not is_foreign(values):
        return np.asarray(values)
    import array_api_compat

    xp = array_api_compat.array_namespace(values)
    if xp.isdtype(values.dtype, "real floating") and xp.finfo(values.dtype).bits < 32:
        values = xp.astype(values, xp.float32)  # NumPy has no bfloat16
    return np.from_dlpack(values, device="cpu")
