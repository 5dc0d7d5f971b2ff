"""The normal distribution exp(-(|y - A c - F b|² + Σ ridge c²) / 2σ²) of a point (c, b).

The flat coordinates b are projected out beforehand. What is left is factored as A'A + ridge if A is
tall, and as I + A A' / ridge if it is wide (Bhattacharya, Chakraborty and Mallick, 2016).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray, uintp
from numpy.random import Generator

from .blas import add_scatter, factorise
from .cholesky import solve
from .compile import inlined, kernel, step

ROUNDING = 1e-14  # a sum of squares below this share of its terms is rounding error
_CHUNK = 128  # rows that stay in cache


class System(NamedTuple):
    """The data's part, with A and y made orthogonal to F."""

    wide: bool
    matrix: ndarray  # A' if wide, or else A'A
    target: ndarray  # y if wide, or else A'y
    total: float  # y'y
    norms: ndarray  # the diagonal of A'A
    flat_root: ndarray  # the upper Cholesky factor of F'F
    flat_start: ndarray  # given c, the best b is flat_start - flat_slope c
    flat_slope: ndarray


class Factor(NamedTuple):
    """A system joined to one ridge."""

    ridge: ndarray
    upper: ndarray
    solved: ndarray  # the system's target, divided by the factored matrix
    least: float  # the least value of the sum of squares
    log_det: float  # of I + A A' / ridge


@step
def dot(left: ndarray, right: ndarray) -> float:
    """The product of `left` with as much of `right`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@step
def add_multiple(total: ndarray, multiple: float, vector: ndarray) -> None:
    for i in range(len(vector)):
        total[i] += multiple * vector[i]


@kernel
def scatter(system: System, ridge: ndarray) -> ndarray:
    """The upper triangle of A A' / ridge if wide, or else A'A."""
    if not system.wide:
        return system.matrix
    count, size = system.matrix.shape
    total, rows = np.zeros((size, size)), np.empty((_CHUNK, size))
    for first in range(0, count, _CHUNK):
        taken = min(_CHUNK, count - first)
        for j in range(taken):
            column, scale = system.matrix[first + j], 1 / np.sqrt(ridge[first + j])
            for i in range(size):
                rows[j, i] = scale * column[i]
        add_scatter(rows, taken, total)
    return total


@kernel
def factor(system: System, ridge: ndarray, scattered: ndarray, stretch: float) -> Factor:
    """Factor, given the `scatter` of a ridge that is `stretch` times this one."""
    size, wide = len(scattered), system.wide
    upper, multiple, lift = np.empty((size, size)), stretch if wide else 1.0, ROUNDING
    while lift < 1:  # the lift keeps twin columns apart however weak the ridge is
        for i in range(size):
            for j in range(uintp(i), uintp(size)):
                upper[i, j] = multiple * scattered[i, j]
            upper[i, i] += max(1.0 if wide else ridge[i], lift * upper[i, i])
        if size == 0 or factorise(upper, size):
            break
        lift *= 10
    log_det = 0.0
    for i in range(size):
        log_det += np.log(upper[i, i] ** 2 / (1.0 if wide else ridge[i]))
    solved = system.target.copy()
    solve(upper, size, solved)
    explained = dot(solved, system.target)
    least = explained if wide else max(system.total - explained, ROUNDING * system.total)
    return Factor(ridge, upper, solved, least, log_det)


@step
def _fill_noise(upper: ndarray, sd: float, rng: Generator, noise: ndarray) -> None:
    """Overwrite `noise` with a draw of covariance sd² (U'U)⁻¹."""
    for i in range(len(upper) - 1, -1, -1):
        rest = dot(upper[i, i + 1 :], noise[i + 1 :])
        noise[i] = (sd * rng.standard_normal() - rest) / upper[i, i]


@step
def _correct(
    system: System, ridge: ndarray, upper: ndarray, residual: ndarray, point: ndarray
) -> None:
    """Add to `point` the wide ridge fit of what it leaves of `residual`."""
    for j in range(len(ridge)):
        add_multiple(residual, -point[j], system.matrix[j])
    solve(upper, len(residual), residual)
    for j in range(len(ridge)):
        point[j] += dot(system.matrix[j], residual) / ridge[j]


@kernel
def draw(system: System, factored: Factor, sd: float, rng: Generator, point: ndarray) -> None:
    """Overwrite `point` with a draw for σ = `sd`. At 0 that is the mean."""
    count = len(factored.ridge)
    if system.wide:
        residual = system.target.copy()
        for i in range(len(residual)):
            residual[i] += sd * rng.standard_normal()
        for j in range(count):
            point[j] = sd * rng.standard_normal() / np.sqrt(factored.ridge[j])
        _correct(system, factored.ridge, factored.upper, residual, point)
    else:
        _fill_noise(factored.upper, sd, rng, point)
        add_multiple(point, 1.0, factored.solved)
    _fill_noise(system.flat_root, sd, rng, point[count:])
    for i in range(len(system.flat_start)):
        point[count + i] += system.flat_start[i] - dot(system.flat_slope[i], point)


@inlined
def divide(system: System, ridge: ndarray, upper: ndarray, vector: ndarray) -> None:
    """Overwrite `vector` with the covariance at σ = 1 times it."""
    count, flat = len(ridge), vector[len(ridge) :]
    for i in range(len(flat)):
        add_multiple(vector, -flat[i], system.flat_slope[i])
    if system.wide:
        for j in range(count):
            vector[j] /= ridge[j]
        _correct(system, ridge, upper, np.zeros(len(system.target)), vector)
    else:
        solve(upper, count, vector)
    solve(system.flat_root, len(flat), flat)
    for i in range(len(flat)):
        flat[i] -= dot(system.flat_slope[i], vector)


@inlined
def residual(system: System, point: ndarray) -> ndarray:
    """y - A c if wide, or else A' times that."""
    left = system.target.copy()
    for j in range(len(system.norms)):
        add_multiple(left, -point[j], system.matrix[j])
    return left


@inlined
def squared_error(system: System, point: ndarray) -> float:
    """|y - A c|²."""
    left = residual(system, point)
    if system.wide:
        return dot(left, left)
    error = system.total - dot(system.target, point) - dot(left, point)
    return max(error, ROUNDING * system.total)


@inlined
def squared_length(system: System, vector: ndarray) -> float:
    """|A c + F b|² for a vector (c, b), before A was made orthogonal to F."""
    count, image = len(system.norms), np.zeros(len(system.target))
    for j in range(count):
        add_multiple(image, vector[j], system.matrix[j])
    total = dot(image, image if system.wide else vector)
    flat = vector[count:].copy()
    for i in range(len(flat)):
        flat[i] += dot(system.flat_slope[i], vector)
    for i in range(len(flat)):
        total += dot(system.flat_root[i, i:], flat[i:]) ** 2
    return total
