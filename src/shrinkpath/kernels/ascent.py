"""Coordinate ascent on the dual of a piecewise-linear loss with a ridge term."""

from numpy import ndarray, uintp

from .compile import in_place


@in_place
def ascend(
    data: ndarray,
    indices: ndarray,
    indptr: ndarray,
    order: ndarray,
    rows: ndarray,
    columns: ndarray,
    dual: ndarray,
) -> None:
    """Raise the dual along each row in `order`.

    A row of `rows` holds a kink's place, its left and right slopes, and a bound on the dual's
    curvature. One of `columns` holds the gradient -Z'dual, the coefficient that it implies, and the
    l1, 1 / l2, lower and upper that turn one into the other.
    """
    for i in order:
        first, end = uintp(indptr[i]), uintp(indptr[i + 1])
        distance = -rows[i, 0]
        for k in range(first, end):
            distance += data[k] * columns[uintp(indices[k]), 1]
        new = min(max(dual[i] + distance / rows[i, 3], rows[i, 1]), rows[i, 2])
        change, dual[i] = new - dual[i], new
        if change == 0:
            continue
        for k in range(first, end):
            j = uintp(indices[k])
            gradient, l1 = columns[j, 0] - change * data[k], columns[j, 2]
            coef = (max(gradient - l1, 0.0) + min(gradient + l1, 0.0)) * columns[j, 3]
            columns[j, 0], columns[j, 1] = gradient, min(max(coef, columns[j, 4]), columns[j, 5])
