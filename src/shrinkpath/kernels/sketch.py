"""Vectors rounded to 16-bit integers, and their dot products."""

import numpy as np
from numpy import ndarray, uintp

from .compile import in_place
from .lanes import add_pairs, lane, zeros

# Each vector is scaled to this length. Then no entry overflows 16 bits, nor any dot product 32.
LENGTH = 32700.0


@in_place
def quantise(vectors: ndarray, out: ndarray, steps: ndarray) -> None:
    """Round each row to integers, such that out[j] steps[j] is nearly vectors[j]."""
    for j in range(vectors.shape[0]):
        square = 0.0
        for i in range(vectors.shape[1]):
            square += vectors[j, i] ** 2
        steps[j] = np.sqrt(square) / LENGTH
        stretch = 1 / steps[j] if square > 0 else 0.0
        for i in range(vectors.shape[1]):
            out[j, i] = np.int32(np.rint(vectors[j, i] * stretch))


@in_place
def add_dots(
    columns: ndarray,
    column_steps: ndarray,
    lanes: ndarray,
    lane_steps: ndarray,
    first: int,
    last: int,
    out: ndarray,
) -> None:
    """Add the dot product of column j and lane t to out[t, j], for a run of columns.

    Entries come in pairs: `columns` is (p, pairs) and `lanes` is (pairs, LANES).
    """
    for j in range(first, last, 4):  # four columns share each load of the lanes
        a, b = uintp(j), uintp(min(j + 1, last - 1))
        c, d = uintp(min(j + 2, last - 1)), uintp(min(j + 3, last - 1))
        sa = sb = sc = sd = zeros(np.int32)
        for i in range(lanes.shape[0]):
            sa, sb = add_pairs(sa, columns[a, i], lanes, i), add_pairs(sb, columns[b, i], lanes, i)
            sc, sd = add_pairs(sc, columns[c, i], lanes, i), add_pairs(sd, columns[d, i], lanes, i)
        for t in range(out.shape[0]):
            ga = out[t, a] + lane(sa, t) * column_steps[a] * lane_steps[t]
            gb = out[t, b] + lane(sb, t) * column_steps[b] * lane_steps[t]
            gc = out[t, c] + lane(sc, t) * column_steps[c] * lane_steps[t]
            gd = out[t, d] + lane(sd, t) * column_steps[d] * lane_steps[t]
            out[t, a], out[t, b], out[t, c], out[t, d] = ga, gb, gc, gd
