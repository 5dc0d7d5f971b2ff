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
    steps: ndarray,
    lanes: ndarray,
    lane_steps: ndarray,
    scale: ndarray,
    first: int,
    last: int,
    fresh: bool,
    out: ndarray,
) -> None:
    """Add the dot product of column j and lane t, over scale[j], to out[t, j], or to 0 if `fresh`.

    Entries come in pairs: `columns` is (p, pairs) and `lanes` is (pairs, LANES).
    """
    for j in range(first, last, 4):  # four columns share each load of the lanes
        a, b = uintp(j), uintp(min(j + 1, last - 1))
        c, d = uintp(min(j + 2, last - 1)), uintp(min(j + 3, last - 1))
        sa = sb = sc = sd = zeros(np.int32)
        for i in range(lanes.shape[0]):
            sa, sb = add_pairs(sa, columns[a, i], lanes, i), add_pairs(sb, columns[b, i], lanes, i)
            sc, sd = add_pairs(sc, columns[c, i], lanes, i), add_pairs(sd, columns[d, i], lanes, i)
        ua, ub = steps[a] / scale[a], steps[b] / scale[b]
        uc, ud = steps[c] / scale[c], steps[d] / scale[d]
        for t in range(out.shape[0]):
            unit = lane_steps[t]
            ga, gb = lane(sa, t) * ua * unit, lane(sb, t) * ub * unit
            gc, gd = lane(sc, t) * uc * unit, lane(sd, t) * ud * unit
            if not fresh:
                ga, gb, gc, gd = ga + out[t, a], gb + out[t, b], gc + out[t, c], gd + out[t, d]
            out[t, a], out[t, b], out[t, c], out[t, d] = ga, gb, gc, gd
