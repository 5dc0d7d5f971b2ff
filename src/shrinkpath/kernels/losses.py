"""The built-in smooth losses and their derivatives. Each runs on arrays, and in a kernel."""

import math
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable
from numpy import ndarray

from .compile import INLINED, either, in_place, step

LOGISTIC, POISSON, HUBER, SOFTMAX = range(4)

_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH = tuple(1 / k for k in range(19, 0, -2))


def exp(x: Any) -> Any:
    return np.exp(x)


@overload(exp, jit_options=INLINED, strict=False)
def _exp(x: Any) -> Any:
    """e^x = 2^k e^r for |r| <= log(2) / 2. Unlike the C library's, this compiles to SIMD."""

    def series(x: float) -> float:
        x = -708.0 if x < -708 else 709.0 if x > 709 else x
        k = np.rint(x * (1 / math.log(2)))
        r, total = x - k * math.log(2), 0.0
        for coefficient in _TAYLOR:
            total = total * r + coefficient
        return total * np.int64((np.int32(k) + 1023) << 52).view(np.float64)

    return series


def log1p(x: Any) -> Any:
    return np.log1p(x)


@overload(log1p, jit_options=INLINED, strict=False)
def _log1p(x: Any) -> Any:
    """log(1 + x) = 2 atanh(z) at z = x / (2 + x), for 0 <= x <= 1. This too compiles to SIMD."""

    def series(x: float) -> float:
        halved = (x > 0.414) * 1.0  # which keeps |z| under 0.172
        z, total = (x - halved) / (2 + x + halved), 0.0
        for coefficient in _ATANH:
            total = total * (z * z) + coefficient
        return 2 * z * total + halved * math.log(2)

    return series


@register_jitable(**INLINED)  # too long to be inlined unasked, and a call would prevent SIMD
def logistic_value(y: Any, eta: Any) -> Any:
    return np.maximum(eta, 0.0) - y * eta + log1p(exp(-np.abs(eta)))


@either
def poisson_value(y: Any, eta: Any) -> Any:
    return exp(eta) - y * eta


@either
def sigmoid(eta: Any) -> Any:
    odds = exp(np.minimum(eta, 80.0))  # the cap gives 1 exactly, and fits single precision
    return odds / (1 + odds)


@either
def logistic(y: Any, eta: Any) -> tuple[Any, Any]:
    probability = sigmoid(eta)
    return probability - y, probability * (1 - probability)


@either
def poisson(y: Any, eta: Any) -> tuple[Any, Any]:
    mean = exp(eta)
    return mean - y, mean


@either
def huber(y: Any, eta: Any, delta: float) -> tuple[Any, Any]:
    error = eta - y
    slope = np.minimum(np.maximum(error, -delta), delta)
    return slope, (slope == error) * 1.0


@in_place
def derivatives(
    kind: int, delta: float, y: ndarray, weights: ndarray, scores: ndarray, curvature: ndarray
) -> None:
    """Turn `scores` into the loss's weighted downhill slopes, and fill `curvature`.

    Both are (m, K, rows), and `y` is (K, rows). Under softmax, probabilities stand for curvature.
    """
    for t in range(len(scores)):
        eta, bend, target = scores[t, 0], curvature[t, 0], y[0]
        if kind == LOGISTIC:
            for i in range(weights.size):
                slope, bend[i] = logistic(target[i], eta[i])
                eta[i] = -slope * weights[i]
        elif kind == POISSON:
            for i in range(weights.size):
                slope, bend[i] = poisson(target[i], eta[i])
                eta[i] = -slope * weights[i]
        elif kind == HUBER:
            for i in range(weights.size):
                slope, bend[i] = huber(target[i], eta[i], delta)
                eta[i] = -slope * weights[i]
        else:
            _probabilities(scores[t], curvature[t])
            _residuals(y, weights, curvature[t], scores[t])


@step
def total(kind: int, y: ndarray, weights: ndarray, scores: ndarray, spare: ndarray) -> float:
    """The weighted sum of a loss that is a likelihood. `scores` is (K, rows), and is used up."""
    found, eta, target = 0.0, scores[0], y[0]
    if kind == LOGISTIC:
        for i in range(weights.size):
            found += weights[i] * logistic_value(target[i], eta[i])
    elif kind == POISSON:
        for i in range(weights.size):
            found += weights[i] * poisson_value(target[i], eta[i])
    else:
        _probabilities(scores, spare)
        for k in range(len(y)):
            for i in range(weights.size):
                if y[k, i]:
                    found -= weights[i] * y[k, i] * np.log(spare[k, i])
    return found


@step
def _probabilities(scores: ndarray, out: ndarray) -> None:
    """The softmax of each column of `scores`, whose first row is then used up."""
    (classes, rows), top, total = scores.shape, out[0], scores[0]
    for i in range(rows):
        top[i] = scores[0, i]
    for k in range(1, classes):
        for i in range(rows):
            top[i] = scores[k, i] if scores[k, i] > top[i] else top[i]
    for k in range(1, classes):
        for i in range(rows):
            out[k, i] = exp(scores[k, i] - top[i])
    for i in range(rows):
        top[i] = total[i] = exp(total[i] - top[i])
    for k in range(1, classes):
        for i in range(rows):
            total[i] += out[k, i]
    for i in range(rows):
        total[i] = 1 / total[i]
    for k in range(classes):
        for i in range(rows):
            out[k, i] *= total[i]


@step
def _residuals(y: ndarray, weights: ndarray, probability: ndarray, out: ndarray) -> None:
    """w (y - p), where the likeliest class takes 1 - p from the others' sum, to keep its digits."""
    classes, rest = len(y), out[0]
    for i in range(weights.size):
        rest[i] = 0.0
    for k in range(classes):
        for i in range(weights.size):
            rest[i] += y[k, i] - probability[k, i] if probability[k, i] <= 0.5 else 0.0
    for k in range(classes - 1, -1, -1):
        for i in range(weights.size):
            own = y[k, i] - probability[k, i]
            out[k, i] = (own if probability[k, i] <= 0.5 else -rest[i]) * weights[i]
