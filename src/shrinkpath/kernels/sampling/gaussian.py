"""The normal distribution exp(-(|y - A c - F b|² + Σ ridge c²) / 2σ²) of a point (c, b).

The flat coordinates b are projected out beforehand. What is left is factored as A'A + ridge if A is
tall, and as I + A A' / ridge if it is wide (Bhattacharya, Chakraborty and Mallick, 2016).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..blas import add_image, add_products, factorise
from ..cholesky import solve
from ..compile import in_place, step

ROUNDING = 1e-14  # a sum of squares below this share of its terms is rounding error
_FAINT = 1e-11  # added to a wide one, as σ any nearer to 0 would leave I + A A' / ridge no digits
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
    """Room to join a system to one ridge."""

    ridge: ndarray
    scattered: ndarray  # the upper triangle of A A' / ridge if wide, or else A'A
    upper: ndarray
    solved: ndarray  # the system's target, divided by the factored matrix
    rows: ndarray  # scratch space: vectors like the target,
    spare: ndarray  # one like c,
    flat: ndarray  # and one like b


def empty_factor(system: System) -> Factor:
    side = len(system.target)
    return Factor(
        np.empty(len(system.norms)),
        np.empty((side, side)) if system.wide else system.matrix,
        np.empty((side, side)),
        np.empty(side),
        np.empty((_CHUNK, side)),
        np.empty(len(system.norms)),
        np.empty(len(system.flat_start)),
    )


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


@in_place
def assign(target: ndarray, multiple: float, vector: ndarray) -> None:
    """Fill `target` with a multiple of as much of `vector`."""
    for i in range(len(target)):
        target[i] = multiple * vector[i]


@step
def scatter(system: System, factored: Factor) -> None:
    """Bring `scattered` up to date with the ridge."""
    if not system.wide:
        return
    ridge, rows = factored.ridge, factored.rows
    factored.scattered[:] = 0.0
    for first in range(0, len(ridge), len(rows)):
        count = min(len(rows), len(ridge) - first)
        for j in range(count):
            assign(rows[j], 1 / np.sqrt(ridge[first + j]), system.matrix[first + j])
        add_products(rows, np.bool_(False), np.intp(0), count, 1.0, 1.0, factored.scattered)


@step
def factor(system: System, factored: Factor, stretch: float) -> tuple[float, float]:
    """Factor, given the `scatter` of a ridge that is `stretch` times the present one.

    Return the least value of the sum of squares, and the log determinant of I + A A' / ridge.
    """
    (ridge, scattered, upper, solved), wide = factored[:4], system.wide
    size, multiple, lift = len(upper), stretch if wide else 1.0, ROUNDING
    while lift < 1:  # the lift keeps twin columns apart however weak the ridge is
        for i in range(size):
            assign(upper[i, i:], multiple, scattered[i, i:])
            upper[i, i] += max(1.0 if wide else ridge[i], lift * upper[i, i])
        if size == 0 or factorise(upper, size):
            break
        lift *= 10
    log_det = 0.0
    for i in range(size):
        log_det += np.log(upper[i, i] ** 2 / (1.0 if wide else ridge[i]))
    assign(solved, 1.0, system.target)
    solve(upper, size, solved)
    explained = dot(solved, system.target)
    if wide:
        return explained + _FAINT * system.total, log_det
    return max(system.total - explained, ROUNDING * system.total), log_det


@step
def draw(system: System, factored: Factor, sd: float, rng: Generator, point: ndarray) -> None:
    """Overwrite c with a draw for σ = `sd`. At 0 that is the mean."""
    if system.wide:
        noisy = factored.rows[0]
        for i in range(len(noisy)):
            noisy[i] = system.target[i] + sd * rng.standard_normal()
        for j in range(len(factored.ridge)):
            point[j] = sd * rng.standard_normal() / np.sqrt(factored.ridge[j])
        _correct(system, factored, noisy, point)
    else:
        _fill_noise(factored.upper, sd, rng, point)
        add_multiple(point, 1.0, factored.solved)


@step
def draw_flat(system: System, sd: float, rng: Generator, point: ndarray) -> None:
    """Overwrite b with a draw given c."""
    flat = point[len(system.norms) :]
    _fill_noise(system.flat_root, sd, rng, flat)
    add_multiple(flat, 1.0, system.flat_start)
    add_image(system.flat_slope, point, -1.0, 1.0, flat, np.False_)


@step
def divide(system: System, factored: Factor, vector: ndarray) -> None:
    """Overwrite `vector` with the covariance at σ = 1 times it."""
    count, flat = len(factored.ridge), vector[len(factored.ridge) :]
    add_image(system.flat_slope, flat, -1.0, 1.0, vector, np.True_)
    if system.wide:
        for j in range(count):
            vector[j] /= factored.ridge[j]
        assign(factored.rows[0], 0.0, system.target)
        _correct(system, factored, factored.rows[0], vector)
    else:
        solve(factored.upper, count, vector)
    solve(system.flat_root, len(flat), flat)
    add_image(system.flat_slope, vector, -1.0, 1.0, flat, np.False_)


@step
def fill_residual(system: System, point: ndarray, residual: ndarray) -> None:
    """y - A c if wide, or else A' times that."""
    assign(residual, 1.0, system.target)
    add_image(system.matrix, point, -1.0, 1.0, residual, np.True_)


@step
def squared_error(system: System, point: ndarray, residual: ndarray) -> float:
    """|y - A c|²."""
    if system.wide:
        return dot(residual, residual) + _FAINT * system.total
    error = system.total - dot(system.target, point) - dot(residual, point)
    return max(error, ROUNDING * system.total)


@step
def squared_length(system: System, factored: Factor, vector: ndarray) -> float:
    """|A c + F b|² for a vector (c, b), before A was made orthogonal to F."""
    image, flat = factored.rows[0], factored.flat
    add_image(system.matrix, vector, 1.0, 0.0, image, np.True_)
    assign(flat, 1.0, vector[len(system.norms) :])
    add_image(system.flat_slope, vector, 1.0, 1.0, flat, np.False_)
    total = dot(image, image if system.wide else vector)
    for i in range(len(flat)):
        total += dot(system.flat_root[i, i:], flat[i:]) ** 2
    return total


@step
def _fill_noise(upper: ndarray, sd: float, rng: Generator, noise: ndarray) -> None:
    """Overwrite `noise` with a draw of covariance sd² (U'U)⁻¹."""
    for i in range(len(upper) - 1, -1, -1):
        rest = dot(upper[i, i + 1 :], noise[i + 1 :])
        noise[i] = (sd * rng.standard_normal() - rest) / upper[i, i]


@step
def _correct(system: System, factored: Factor, target: ndarray, point: ndarray) -> None:
    """Add to `point` the wide ridge fit of what it leaves of `target`, which is used up."""
    add_image(system.matrix, point, -1.0, 1.0, target, np.True_)
    solve(factored.upper, len(target), target)
    spare = factored.spare
    add_image(system.matrix, target, 1.0, 0.0, spare, np.False_)
    for j in range(len(spare)):
        point[j] += spare[j] / factored.ridge[j]
