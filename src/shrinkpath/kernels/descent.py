"""Coordinate descent with soft-thresholding, written once for dense and sparse columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray, uintp

from .compile import in_place, kernel, with_inlined_methods
from .optimality import pull


@with_inlined_methods
class Dense(NamedTuple):
    values: ndarray  # one row per column

    def dot(X, j: int, v: ndarray) -> float:
        total = 0.0
        for i in range(v.size):
            total += X.values[j, i] * v[i]
        return total

    def add(X, j: int, a: float, h: ndarray, v: ndarray) -> None:
        for i in range(v.size):
            v[i] += a * h[i] * X.values[j, i]

    def sums(X, j: int, h: ndarray) -> tuple[float, float]:
        total = square = 0.0
        for i in range(h.size):
            total += h[i] * X.values[j, i]
            square += h[i] * X.values[j, i] ** 2
        return total, square


@with_inlined_methods
class Csc(NamedTuple):
    data: ndarray
    indices: ndarray
    indptr: ndarray

    def dot(X, j: int, v: ndarray) -> float:
        total = 0.0
        for k in range(X.indptr[j], X.indptr[j + uintp(1)]):
            total += X.data[k] * v[X.indices[k]]
        return total

    def add(X, j: int, a: float, h: ndarray, v: ndarray) -> None:
        for k in range(X.indptr[j], X.indptr[j + uintp(1)]):
            v[X.indices[k]] += a * h[X.indices[k]] * X.data[k]

    def sums(X, j: int, h: ndarray) -> tuple[float, float]:
        total = square = 0.0
        for k in range(X.indptr[j], X.indptr[j + uintp(1)]):
            total += h[X.indices[k]] * X.data[k]
            square += h[X.indices[k]] * X.data[k] ** 2
        return total, square


@kernel
def curvatures(X: Any, columns: ndarray, h: ndarray, centred: bool) -> tuple[ndarray, ndarray]:
    """Each column's mean under the row weights h, or 0, and Σ h (x - mean)²."""
    mean, curvature, mass = np.zeros(columns.size), np.empty(columns.size), h.sum()
    for a in range(columns.size):
        total, square = X.sums(uintp(columns[a]), h)
        if centred:
            mean[a] = total / mass
        curvature[a] = max(square - mean[a] * total, 1e-12 * square, 1e-300)
    return mean, curvature


@in_place
def lone_falls(
    coef: ndarray,
    gradient: ndarray,
    alpha: float,
    stiffness: ndarray,
    l1: ndarray,
    l2: ndarray,
    lower: ndarray,
    upper: ndarray,
) -> float:
    """The most that the objective falls along each coordinate alone, summed."""
    total = 0.0
    for j in range(coef.size):
        force = pull(coef[j], gradient[j], alpha * l1[j], alpha * l2[j], lower[j], upper[j])
        total += force * force / (2 * stiffness[j])
    return total


@in_place
def restrain(
    point: ndarray, near: ndarray, l1: ndarray, lower: ndarray, upper: ndarray, out: ndarray
) -> bool:
    """Hold a point inside the bounds, and on the same side of each kink as `near`. Did it move?"""
    moved = False
    for j in range(out.size):
        value = point[j] if (point[j] * near[j] > 0) | (l1[j] == 0) else 0.0
        out[j] = min(max(value, lower[j]), upper[j])
        moved |= out[j] != point[j]
    return moved


@in_place
def sweep(
    X: Any,
    columns: ndarray,
    shift: ndarray,
    h: ndarray,
    mass: float,
    mean: ndarray,
    curvature: ndarray,
    l1: ndarray,
    l2: ndarray,
    lower: ndarray,
    upper: ndarray,
    linear: ndarray,
    level: float,
    alpha: float,
    coef: ndarray,
    residual: ndarray,
) -> tuple[float, float, float]:
    """Minimise along each coordinate in turn, where its gradient is linear + (x - shift)'residual.

    The intercept's gradient is level + Σ residual, and its curvature is `mass`, or infinite if
    there is none. It follows each step, which centres a sparse column without touching its zeros.
    Return its move, a lower bound on the objective's fall, and the largest violation met.
    """
    balance = level
    for i in range(residual.size):
        balance += residual[i]
    fall, worst, lift = balance * balance / (2 * mass), 0.0, 0.0
    for a in range(columns.size):
        j, old, stiffness = uintp(columns[a]), coef[a], curvature[a] + alpha * l2[a]
        softness = 1 / stiffness
        z = linear[a] + level * shift[j] + X.dot(j, residual)
        z += curvature[a] * old - mean[a] * balance
        shrunk = max(z - alpha * l1[a], 0.0) + min(z + alpha * l1[a], 0.0)
        new = min(max(shrunk * softness, lower[a]), upper[a])
        if new != old:
            X.add(j, old - new, h, residual)
            balance -= (new - old) * mean[a] * mass if mean[a] else 0.0
            lift += (new - old) * shift[j]
            coef[a] = new
            fall += stiffness * (new - old) * (new - old) / 2
            worst = max(worst, stiffness * abs(new - old))
    for i in range(residual.size):
        residual[i] -= balance / mass * h[i]
    return lift + balance / mass, fall, worst
