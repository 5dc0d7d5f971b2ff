"""The Hessian of a smooth loss on dense columns, for a point's coefficients and then intercepts."""

import numpy as np
from numpy import ndarray, uintp

from .blas import add_products
from .compile import in_place, step


@in_place
def assemble(
    values: ndarray,
    places: ndarray,
    cuts: ndarray,
    weights: ndarray,
    curvature: ndarray,
    floor: float,
    rows: ndarray,
    square: ndarray,
    out: ndarray,
) -> None:
    """Class k has the columns values[places[cuts[k]:cuts[k + 1]]], and `curvature` is (K, rows).

    The products are taken in `rows` and `square`, in their precision, with each class's intercept
    after its own columns.
    """
    classes, width = len(curvature), places.size
    # Between classes k and l a row's weight is -p_k p_l; within one, p_k (1 - p_k).
    for k in range(classes if classes > 1 else 0):
        root = rows[cuts[k + 1] + k]
        for i in range(weights.size):
            root[i] = np.sqrt(weights[i]) * max(curvature[k, i], floor)
        _weigh(values, places[cuts[k] : cuts[k + 1]], root, rows[cuts[k] + k :])
    if classes > 1:
        add_products(rows, np.bool_(True), np.intp(0), len(rows), -1.0, 0.0, square)
    for k in range(classes):
        root = rows[cuts[k + 1] + k]
        for i in range(weights.size):
            root[i] = classes == 1
        for other in range(classes):  # summed, as 1 - p_k would lose its digits
            for i in range(weights.size * (other != k)):
                root[i] += max(curvature[other, i], floor)
        for i in range(weights.size):
            root[i] = np.sqrt(weights[i] * max(curvature[k, i], floor) * root[i])
        _weigh(values, places[cuts[k] : cuts[k + 1]], root, rows[cuts[k] + k :])
        add_products(rows, np.bool_(True), cuts[k] + k, cuts[k + 1] + 1 - cuts[k], 1.0, 0.0, square)
    for a in range(len(square)):
        for b in range(uintp(a)):
            square[a, b] = square[b, a]
    for k in range(classes):
        for a in range(cuts[k], cuts[k + 1] + 1):
            source, target = square[a + k], out[a if a < cuts[k + 1] else width + k]
            for other in range(classes):
                target[width + other] = source[cuts[other + 1] + other]
                for b in range(uintp(cuts[other]), uintp(cuts[other + 1])):
                    target[b] = source[b + uintp(other)]


@step
def _weigh(values: ndarray, places: ndarray, root: ndarray, out: ndarray) -> None:
    for a in range(places.size):
        column = values[places[a]]
        for i in range(root.size):
            out[a, i] = column[i] * root[i]


@in_place
def steady(hessian: ndarray, classes: int, intercept: bool, lift: float) -> float:
    """Make a Hessian safe to factor. Return the rows' mean curvature, or NaN if it overflowed."""
    size, mean, trace = len(hessian), 0.0, 0.0
    for a in range(size - classes, size):
        mean += hessian[a, a]
    # Raising all intercepts changes nothing; curvature that way holds their sum still.
    for a in range(size - classes, size if classes > 1 and intercept else 0):
        for b in range(size - classes, size):
            hessian[a, b] += mean / (classes * classes)
    for a in range(size):
        hessian[a, a] *= 1 + lift
        trace += hessian[a, a]
    return mean if trace < np.inf else np.nan
