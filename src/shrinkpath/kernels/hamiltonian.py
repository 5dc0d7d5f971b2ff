"""Hamiltonian paths around a normal distribution, whose own dynamics are exactly a rotation.

A path's rows are its position, its velocity, the normal's mean, and the prior's precision.
"""

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from . import gaussian
from .compile import inlined, kernel, step
from .gaussian import System, add_multiple
from .mixtures import DISPERSION, SCALE, Mixture, draw_scales, ridge_at

POSITION, VELOCITY, MEAN, RIDGE = range(4)


@kernel
def launch(
    system: System,
    prior: Mixture,
    values: ndarray,
    local: ndarray,
    redraw: bool,
    angle: float,
    rng: Generator,
) -> tuple[ndarray, ndarray, float]:
    """Draw the prior's scales if `redraw`, draw a velocity, and rotate.

    Returns the path, the triangle that `kick` needs, and the energy apart from the likelihood's.
    """
    if redraw:
        draw_scales(prior, values, local, 0.0, 0.0, rng)
    ridge = ridge_at(prior, local, values[DISPERSION], values[SCALE])
    factored = gaussian.factor(system, ridge, gaussian.scatter(system, ridge), 1.0)
    path = np.zeros((4, len(values) + DISPERSION))
    add_multiple(path[POSITION], 1.0, values[:DISPERSION])
    add_multiple(path[RIDGE], 1.0, ridge)
    for row in (VELOCITY, MEAN):
        gaussian.draw(system, factored, 1.0 if row == VELOCITY else 0.0, rng, path[row])
    add_multiple(path[VELOCITY], -1.0, path[MEAN])
    energy = _energy(system, path)
    _rotate(path, angle)
    return path, factored.upper, energy


@kernel
def kick(
    system: System, path: ndarray, upper: ndarray, gradient: ndarray, stride: float, last: bool
) -> float:
    """Apply the force that the normal misses, given the likelihood's gradient, and rotate on.

    The `last` step of a path rotates half as far, and returns the energy.
    """
    for j in range(len(gradient)):
        gradient[j] += path[RIDGE, j] * path[POSITION, j]
    gaussian.divide(system, path[RIDGE, : len(system.norms)], upper, gradient)
    for j in range(len(gradient)):
        path[VELOCITY, j] -= stride * (gradient[j] - (path[POSITION, j] - path[MEAN, j]))
    _rotate(path, stride / 2 if last else stride)
    return _energy(system, path) if last else 0.0


@inlined
def _energy(system: System, path: ndarray) -> float:
    total = gaussian.squared_length(system, path[VELOCITY])
    for j in range(len(system.norms)):
        total += path[RIDGE, j] * (path[POSITION, j] ** 2 + path[VELOCITY, j] ** 2)
    return total / 2


@step
def _rotate(path: ndarray, angle: float) -> None:
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(path.shape[1]):
        away = path[POSITION, j] - path[MEAN, j]
        path[POSITION, j] = path[MEAN, j] + cosine * away + sine * path[VELOCITY, j]
        path[VELOCITY, j] = cosine * path[VELOCITY, j] - sine * away
