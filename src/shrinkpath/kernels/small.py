"""A built-in loss on a few dense columns, for which Newton's method never returns to Python.

Hessians are in single precision. If that won't do, the steps stop, and the caller takes over.
"""

from typing import NamedTuple

from numpy import ndarray, uintp

from . import active_set, cholesky, newton
from .batch import Rows
from .compile import in_place, step, with_methods
from .hessian import assemble, steady
from .losses import derivatives

ROUGH_LIFT = 1e-6
ROUGH_PIVOT = 1e-4  # single precision hides any direction that is weaker than this


@with_methods
class Small(NamedTuple):
    """A model for `newton.follow`."""

    rows: Rows
    l1: ndarray
    l2: ndarray
    lower: ndarray
    upper: ndarray
    ridged: bool
    slack: ndarray
    typical: float  # the curvature that floors are shares of
    residuals: ndarray  # (m, K, rows): at each alpha's latest point, or with m = 1 at the latest
    curvature: ndarray  # (2, K, rows); the second is scratch space
    weighted: ndarray  # the rest are scratch space for the Hessian, and the quadratic's state
    square: ndarray
    hessian: ndarray
    factor: ndarray
    order: ndarray
    state: ndarray
    progress: ndarray
    vectors: ndarray  # (4, size): its linear term, alpha, minimiser, and gradient there

    def evaluate(self, point: ndarray, t: int, gradient: ndarray) -> None:
        slot, rows = min(t, len(self.residuals) - 1), self.rows
        residuals = self.residuals[slot : slot + 1]
        _slopes(rows, point, residuals, self.curvature)
        for k in range(len(rows.y)):
            part = slice(rows.cuts[k], rows.cuts[k + 1])
            total = _dots(rows.values, rows.places[part], residuals[0, k], gradient[part])
            gradient[rows.places.size + k] = total

    def renew(self, point: ndarray, start: ndarray, floor: float) -> bool:
        rows, hessian = self.rows, self.hessian
        _slopes(rows, point, self.curvature[1:], self.curvature)
        assemble(
            rows.values,
            rows.places,
            rows.cuts,
            rows.weights,
            self.curvature[0],
            floor * self.typical,
            self.weighted,
            self.square,
            hessian,
        )
        if not steady(hessian, len(rows.y), self.upper[-1] > 0, ROUGH_LIFT) > 0:
            return False
        active_set.restart(
            hessian,
            start,
            self.lower,
            self.upper,
            self.ridged,
            self.state,
            self.progress,
            self.factor,
            self.order,
        )
        return True

    def propose(self, point: ndarray, gradient: ndarray, alpha: float, end: ndarray) -> bool:
        linear, level, state = self.vectors[0], self.vectors[1, :1], self.state
        level[0], moved, done = alpha, False, 0
        for j in range(point.size):
            moved |= point[j] != state[active_set.COEF, j]
            linear[j] = gradient[j] + state[active_set.PRODUCT, j]
        if moved:
            active_set.combine(self.hessian, point, linear)
            for j in range(point.size):
                linear[j] += gradient[j]
        while not done:
            done = active_set.follow(
                self.hessian,
                self.vectors[:1],
                level,
                self.l1,
                self.l2,
                self.lower,
                self.upper,
                self.ridged,
                self.slack,
                state,
                self.progress,
                self.factor,
                self.order,
                self.vectors[2:],
                self.vectors[3:],
            )
        for j in range(point.size):
            end[j] = self.vectors[2, j]
        size = int(self.progress[active_set.SIZE])
        pivot = cholesky.least_pivot(self.factor, self.order, size, self.hessian)
        return done == 1 and pivot >= ROUGH_PIVOT


follow = in_place(newton.follow)


@step
def _slopes(rows: Rows, point: ndarray, out: ndarray, curvature: ndarray) -> None:
    """The loss's derivatives at each row, for one point."""
    for k in range(len(rows.y)):
        part, scores = slice(rows.cuts[k], rows.cuts[k + 1]), out[0, k]
        active_set.combine(rows.values, point[part], scores, rows.places[part])
        intercept = point[rows.places.size + k]
        for i in range(scores.size):
            scores[i] += intercept + rows.offset[k, i]
    derivatives(rows.kind, rows.delta, rows.y, rows.weights, out[:1], curvature)


@step
def _dots(values: ndarray, places: ndarray, vector: ndarray, out: ndarray) -> float:
    """out = values[places] @ vector, four columns at a time. Return the vector's sum."""
    last = places.size - 1
    for a in range(0, places.size, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        ja, jb, jc, jd = uintp(places[a]), uintp(places[b]), uintp(places[c]), uintp(places[d])
        sa = sb = sc = sd = 0.0
        for i in range(vector.size):
            sa, sb = sa + values[ja, i] * vector[i], sb + values[jb, i] * vector[i]
            sc, sd = sc + values[jc, i] * vector[i], sd + values[jd, i] * vector[i]
        out[a], out[b], out[c], out[d] = sa, sb, sc, sd
    total = 0.0
    for i in range(vector.size):
        total += vector[i]
    return total
