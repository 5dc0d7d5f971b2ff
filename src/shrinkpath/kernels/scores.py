"""The one pass over X that a large prediction makes."""

from numpy import ndarray, uintp

from .compile import in_place


@in_place
def row_scores(X: ndarray, coef: ndarray, out: ndarray) -> None:
    """out = X coef in float64. Reading four far-apart rows at once keeps memory busiest."""
    last, quarter = len(X) - 1, (len(X) + 3) // 4
    for first in range(quarter):
        a, b = uintp(first), uintp(min(first + quarter, last))
        c, d = uintp(min(first + 2 * quarter, last)), uintp(min(first + 3 * quarter, last))
        sum_a = sum_b = sum_c = sum_d = 0.0
        for j in range(coef.size):
            sum_a += X[a, j] * coef[j]
            sum_b += X[b, j] * coef[j]
            sum_c += X[c, j] * coef[j]
            sum_d += X[d, j] * coef[j]
        out[a], out[b], out[c], out[d] = sum_a, sum_b, sum_c, sum_d
