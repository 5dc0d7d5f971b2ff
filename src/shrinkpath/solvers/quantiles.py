"""Weighted quantiles, for which an integer weight is a repeated value."""

import numpy as np
from numpy import ndarray


def weighted_quantile(values: ndarray, weights: ndarray, level: float) -> float:
    """The value with a share `level` of the weight below it, or the middle of a gap that has."""
    order = np.argsort(values)
    below = np.cumsum(weights[order], dtype=np.longdouble)
    ends = np.searchsorted(below[:-1], below[-1] * (level + np.array([-1e-13, 1e-13])))
    return float(values[order[ends]].mean())
