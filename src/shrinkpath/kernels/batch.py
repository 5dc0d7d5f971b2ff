"""A built-in loss's gradient at several points, in one read of dense columns.

Rows go by in tiles that stay in cache from the scores to the dot products. For so few points BLAS
would spend half its time repacking the columns; here four columns meet two points in registers.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray, uintp

from .compile import kernel, step
from .losses import derivatives

_TILE_ENTRIES = 40_000


class Rows(NamedTuple):
    """Class k has the columns values[places[cuts[k]:cuts[k + 1]]]. The vectors are (K, rows)."""

    values: ndarray
    places: ndarray
    cuts: ndarray
    y: ndarray
    weights: ndarray
    offset: ndarray
    kind: int
    delta: float


@kernel
def gradients(rows: Rows, points: ndarray, residuals: ndarray) -> ndarray:
    """A row for each point: its downhill gradient, then the mean curvature.

    `residuals` is filled too, (m, K, rows), unless it is empty.
    """
    (m, size), (classes, n) = points.shape, rows.y.shape
    tile = min(max(_TILE_ENTRIES // (len(rows.values) + m * classes) // 32, 8) * 32, 1024, n)
    scores, curvature = np.empty((m, classes, tile)), np.empty((m, classes, tile))
    y, weights, out = np.empty((classes, tile)), np.empty(tile), np.zeros((m, size + 1))
    used, starts, count = np.empty(size, np.intp), np.zeros(classes + 1, np.intp), 0
    for k in range(classes):
        for a in range(rows.cuts[k], rows.cuts[k + 1]):
            used[count], zeros = a, 0
            for t in range(m):
                zeros += points[t, a] == 0
            count += zeros < m
        starts[k + 1] = count
    for top in range(0, n, tile):
        first = uintp(min(top, n - tile))  # the last tile overlaps, with no weight where it does
        for i in range(uintp(tile)):
            weights[i] = rows.weights[first + i] * (first + i >= uintp(top))
        for k in range(classes):
            for i in range(uintp(tile)):
                y[k, i] = rows.y[k, first + i]
            for t in range(m):
                intercept = points[t, size - classes + k]
                for i in range(uintp(tile)):
                    scores[t, k, i] = intercept + rows.offset[k, first + i]
            _add_scores(rows, first, k, used[starts[k] : starts[k + 1]], points, scores)
        derivatives(rows.kind, rows.delta, y, weights, scores, curvature)
        for k in range(classes):
            _add_dots(rows, first, k, scores, out)
            for t in range(m):
                balance, bend, coupled = 0.0, 0.0, 1.0 * (classes > 1)
                for i in range(tile):
                    balance += scores[t, k, i]
                    bend += weights[i] * curvature[t, k, i] * (1 - coupled * curvature[t, k, i])
                out[t, size - classes + k] += balance
                out[t, size] += bend
                for i in range(uintp(top) - first, uintp(tile if residuals.size else 0)):
                    residuals[t, k, first + i] = scores[t, k, i]
    return out


@step
def _add_scores(
    rows: Rows, first: int, k: int, used: ndarray, points: ndarray, scores: ndarray
) -> None:
    values, last, m = rows.values, used.size - 1, len(points)
    for q in range(0, used.size, 4):
        a, b, c, d = used[q], used[min(q + 1, last)], used[min(q + 2, last)], used[min(q + 3, last)]
        xa, xb = values[rows.places[a], first:], values[rows.places[b], first:]
        xc, xd = values[rows.places[c], first:], values[rows.places[d], first:]
        for t in range(0, m, 2):
            u, other = min(t + 1, m - 1), scores[t, k]
            ta, tb = points[t, a], points[t, b] * (q + 1 <= last)
            tc, td = points[t, c] * (q + 2 <= last), points[t, d] * (q + 3 <= last)
            if u == t:
                for i in range(other.size):
                    other[i] += ta * xa[i] + tb * xb[i] + tc * xc[i] + td * xd[i]
                break
            ua, ub, own = points[u, a], points[u, b] * (q + 1 <= last), scores[u, k]
            uc, ud = points[u, c] * (q + 2 <= last), points[u, d] * (q + 3 <= last)
            for i in range(own.size):
                va, vb, vc, vd = xa[i], xb[i], xc[i], xd[i]
                other[i] += ta * va + tb * vb + tc * vc + td * vd
                own[i] += ua * va + ub * vb + uc * vc + ud * vd


@step
def _add_dots(rows: Rows, first: int, k: int, residuals: ndarray, out: ndarray) -> None:
    values, last, m = rows.values, rows.cuts[k + 1] - 1, len(residuals)
    for a in range(rows.cuts[k], last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        xa, xb = values[rows.places[a], first:], values[rows.places[b], first:]
        xc, xd = values[rows.places[c], first:], values[rows.places[d], first:]
        for t in range(0, m, 2):
            u = min(t + 1, m - 1)
            one, other = residuals[t, k], residuals[u, k]
            ta = tb = tc = td = ua = ub = uc = ud = 0.0
            for i in range(one.size):
                ta, ua = ta + xa[i] * one[i], ua + xa[i] * other[i]
                tb, ub = tb + xb[i] * one[i], ub + xb[i] * other[i]
                tc, uc = tc + xc[i] * one[i], uc + xc[i] * other[i]
                td, ud = td + xd[i] * one[i], ud + xd[i] * other[i]
            # All are read before any is written, as the last column or point may be repeated.
            ta, tb, tc, td = ta + out[t, a], tb + out[t, b], tc + out[t, c], td + out[t, d]
            ua, ub, uc, ud = ua + out[u, a], ub + out[u, b], uc + out[u, c], ud + out[u, d]
            out[t, a], out[t, b], out[t, c], out[t, d] = ta, tb, tc, td
            out[u, a], out[u, b], out[u, c], out[u, d] = ua, ub, uc, ud
