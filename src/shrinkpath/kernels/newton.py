"""Proximal Newton steps along a path, one alpha at a time: each minimises a penalised quadratic.

The Hessian only steers, so it is kept for as long as it pays. Gradients point downhill, and a point
holds coefficients and then intercepts. The steps reach the data through a `model`:

    evaluate(point, t, gradient)           fill in the gradient at a point, for the t-th alpha
    renew(point, start, floor) -> bool     take the Hessian, with each row's curvature >= floor
    propose(point, gradient, alpha, end) -> bool    fill in the minimiser of the quadratic

With the model of `small.py` all of this is compiled. With any other, it runs as Python.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .compile import either, in_place

NEAR = 0.4  # the least ratio of an alpha to one that it may be extrapolated from
_HESSIAN_SPAN = 3  # curvature may fall as fast as alpha, so a Hessian is kept for this ratio
LEAST_FLOOR = 1e-13
_MOST_STEPS = 500


class Goal(NamedTuple):
    """Falls are those of the objective to first order in the loss: about twice its gap."""

    target: float  # stop at this fall,
    enough: float  # or at this one, if rounding allows no better
    price: float  # of a Hessian, in gradients
    most_rise: float  # that an overshoot may risk, whatever fall a nearly flat Hessian foresaw


def follow(
    model: Any,
    goal: Goal,
    alphas: ndarray,
    points: ndarray,
    gradients: ndarray,
    first: int,
    spare: ndarray,
) -> int:
    """Fill the rows from `first` on, from those before. Return the first that fails, if any.

    `spare` has two rows, of which the second is left with the end of the step that would be next.
    """
    rent, renewed_at = np.inf, np.inf  # gradients that a fresher Hessian might have saved
    for t in range(first, len(alphas)):
        alpha, point, gradient, last = alphas[t], points[t], gradients[t], points[t - 1]
        guessed = alpha >= NEAR * alphas[t - 1] and alpha > 0
        if guessed:
            extrapolate(alphas, points, gradients, t, 1, alpha, point, gradient)
            if rent > goal.price or alpha * _HESSIAN_SPAN < renewed_at:
                guessed, rent, renewed_at = model.renew(point, last, LEAST_FLOOR), 0.0, alpha
        if guessed and model.propose(point, gradient, alpha, point):
            model.evaluate(point, t, gradient)
            hoped = fall(last, point, gradients[t - 1], alpha, model.l1, model.l2)
            rise = -fall(last, point, gradient, alpha, model.l1, model.l2)  # at most, by convexity
            guessed = rise <= min(hoped + goal.enough, goal.most_rise)
        else:
            guessed = False
        if not guessed:
            blend(last, last, 0.0, model.lower, model.upper, point)
            model.evaluate(point, t, gradient)
        steps, renewed = _converge(model, goal, alpha, t, point, gradient, not guessed, spare)
        if steps < 0:
            return t
        rent, renewed_at = (0.0, alpha) if renewed else (rent + steps, renewed_at)
    return len(alphas)


@either
def _converge(
    model: Any,
    goal: Goal,
    alpha: float,
    t: int,
    point: ndarray,
    gradient: ndarray,
    stale: bool,
    spare: ndarray,
) -> tuple[int, bool]:
    """Step from an evaluated point to the minimum. Return the steps, or -1, and if it renewed."""
    origin, end, l1, l2 = spare[0], spare[1], model.l1, model.l2
    before, least, slope, renewed = np.inf, np.inf, 0.0, False
    floor, floored = LEAST_FLOOR, False
    for steps in range(_MOST_STEPS):
        ahead = np.inf
        modest = slope <= min(before, goal.most_rise)
        if not stale and modest and model.propose(point, gradient, alpha, end):
            ahead = fall(point, end, gradient, alpha, l1, l2)
        # A step that ends uphill stands only if it brings the least fall yet, and by a margin.
        if not (slope <= 0 or ahead <= max(least / 4, goal.enough)):
            length = _search(model, alpha, t, origin, end, before, slope, point, gradient)
            if not length:
                break
            # Where the loss is straight, as Huber's is, a floor on its curvature tames the step.
            floor, ahead, before = min(floor * max(0.01 / length, 1.0), 0.1), np.inf, np.inf
        else:
            floor = LEAST_FLOOR if ahead <= goal.target else max(floor / 100, LEAST_FLOOR)
        rate = ahead / before
        slow = not rate <= 0.25 or (rate > 0.003 and ahead * rate ** (1 + goal.price) > goal.target)
        if slow or (floored and ahead <= goal.target):
            if not (
                model.renew(point, point, floor) and model.propose(point, gradient, alpha, end)
            ):
                break
            ahead = fall(point, end, gradient, alpha, l1, l2)
            stale, renewed, floored = False, True, floor > 1e3 * LEAST_FLOOR
        if (ahead <= goal.target or 0.9 * before < ahead <= goal.enough) and not floored:
            return steps, renewed
        blend(point, point, 0.0, model.lower, model.upper, origin)
        blend(end, end, 0.0, model.lower, model.upper, point)
        model.evaluate(point, t, gradient)
        slope = -fall(origin, point, gradient, alpha, l1, l2)
        before, least = ahead, min(least, ahead)
    return -1, renewed


@either
def _search(
    model: Any,
    alpha: float,
    t: int,
    origin: ndarray,
    end: ndarray,
    hoped: float,
    slope: float,
    point: ndarray,
    gradient: ndarray,
) -> float:
    """Draw `point` back towards `origin`, to just short of where the slope turns. Return how far.

    The slope runs from -`hoped` to `slope`. By convexity the objective falls wherever it is not yet
    positive, so no value of the loss is needed.
    """
    blend(point, point, 0.0, model.lower, model.upper, end)
    low, high, low_slope, high_slope = 0.0, 1.0, -hoped, slope
    for attempt in range(100):
        share = (-0.1 * hoped - low_slope) / (high_slope - low_slope)
        if not share > 0.1 or (attempt and not low):
            share = 0.1
        if low and attempt > 3:  # the secant crawls where the slope turns abruptly, so bisect
            share = 0.5
        length = low + min(share, 0.9) * (high - low)
        if low and high > 2 * low:
            length = np.sqrt(low * high)
        blend(origin, end, length, model.lower, model.upper, point)
        model.evaluate(point, t, gradient)
        slope = -fall(origin, end, gradient, alpha, model.l1, model.l2)
        if slope <= 0 and (slope >= -0.5 * hoped or high - low < 1e-6 * high):
            return length
        if slope <= 0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
    return 0.0


@either
def fall(
    start: ndarray, end: ndarray, gradient: ndarray, alpha: float, l1: ndarray, l2: ndarray
) -> float:
    """How far the objective falls between two points, if the loss has this gradient throughout.

    It is a NumPy float, so that dividing by 0 gives infinity in Python as it does when compiled.
    """
    return np.float64(_fall(start, end, gradient, alpha, l1, l2))


@in_place
def _fall(
    start: ndarray, end: ndarray, gradient: ndarray, alpha: float, l1: ndarray, l2: ndarray
) -> float:
    total = 0.0
    for j in range(start.size):
        move = end[j] - start[j]
        penalty = l1[j] * (abs(end[j]) - abs(start[j])) + l2[j] * move * (end[j] + start[j]) / 2
        total += gradient[j] * move - alpha * penalty
    return total


@in_place
def blend(
    start: ndarray, end: ndarray, length: float, lower: ndarray, upper: ndarray, out: ndarray
) -> None:
    for j in range(out.size):
        out[j] = min(max(start[j] + length * (end[j] - start[j]), lower[j]), upper[j])


@in_place
def extrapolate(
    alphas: ndarray,
    points: ndarray,
    gradients: ndarray,
    stop: int,
    stride: int,
    alpha: float,
    point: ndarray,
    gradient: ndarray,
) -> None:
    """The point and gradient at `alpha`, on a parabola through every `stride`-th row before `stop`.

    Rows that are missing, or too close together to show a trend, leave a line or a constant.
    """
    a = stop - 1
    b, c, wb, wc = max(a - stride, 0), max(a - 2 * stride, 0), 0.0, 0.0
    x, near, far = alpha - alphas[a], alphas[b] - alphas[a], alphas[c] - alphas[a]
    if abs(x) < 10 * near < np.inf:
        wb = x / near
        if 1.2 * near < far < np.inf:
            wb, wc = wb * (x - far) / (near - far), x / far * (x - near) / (far - near)
    for j in range(point.size):
        p, g = points[a, j], gradients[a, j]
        point[j] = p + wb * (points[b, j] - p) + wc * (points[c, j] - p)
        gradient[j] = g + wb * (gradients[b, j] - g) + wc * (gradients[c, j] - g)
