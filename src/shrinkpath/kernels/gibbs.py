"""The steps of the Gibbs sampler that join a normal mixture prior to a quadratic likelihood."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from . import gaussian
from .compile import kernel
from .gaussian import Factor, System, add_multiple, dot
from .mixtures import (
    DISPERSION,
    SCALE,
    Mixture,
    draw_scales,
    log_hyperprior,
    log_normaliser,
    rate_at,
    ridge_at,
)

_JUMPS = 2  # sweeps of single coefficients for each joint draw, under the horseshoe


class State(NamedTuple):
    values: ndarray  # the point, then log φ and log t
    local: ndarray  # each shrunken coordinate's factor on its prior precision
    steps: ndarray  # the proposal widths for log φ and log t


@kernel
def _jump(system: System, prior: Mixture, state: State, rng: Generator) -> None:
    """Redraw each horseshoe factor with its coefficient integrated out, and then the coefficient.

    Given its coefficient, a factor only creeps between the spike at 0 and the tail. Half of these
    proposals come from the prior, and half from a half-Cauchy as wide as the likelihood.
    """
    values, local = state.values, state.local
    variance = np.exp(2 * prior.shape * values[DISPERSION])
    unit, left = variance * np.exp(-2 * values[SCALE]), gaussian.residual(system, values)
    for j in range(len(local)):
        norm, column, typical = system.norms[j], system.matrix[j], unit * prior.l2[j]
        pull = (dot(column, left) if system.wide else left[j]) + norm * values[j]
        other = norm + typical
        old = typical * local[j]
        new = typical if rng.random() < 0.5 else other
        new *= (rng.standard_normal() / rng.standard_normal()) ** 2
        # The odds are the likelihood times the prior, over the proposal's density.
        odds = np.exp(pull**2 / (2 * variance) * (1 / (norm + new) - 1 / (norm + old)))
        odds *= np.sqrt(new * (norm + old) / (old * (norm + new)))
        tilt = np.sqrt(other / typical)
        odds *= 1 + tilt * (typical + old) / (other + old)
        odds /= 1 + tilt * (typical + new) / (other + new)
        if rng.random() < odds:
            local[j] = new / typical
        precision = norm + typical * local[j]
        value = pull / precision + np.sqrt(variance / precision) * rng.standard_normal()
        add_multiple(left, values[j] - value, column)
        values[j] = value


@kernel
def _log_marginal(
    prior: Mixture, factored: Factor, scales: ndarray, freedom: float, without_sd: bool
) -> float:
    """The density of log φ and log t given the local factors, with the point integrated out."""
    log_sd = prior.shape * scales[DISPERSION]
    total = log_hyperprior(prior, scales[DISPERSION], scales[SCALE]) - factored.log_det / 2
    if without_sd:
        return total - freedom / 2 * np.log(factored.least)
    if 0 < prior.l1_ratio < 1:  # only here does the local factors' density depend on the rate
        total -= log_normaliser(prior, rate_at(prior, scales[DISPERSION], scales[SCALE]))
        for ridge in factored.ridge:
            total -= np.log(ridge) / 2 - log_sd
    return total - freedom * log_sd - factored.least * np.exp(-2 * log_sd) / 2


@kernel
def draw_point(
    system: System,
    prior: Mixture,
    state: State,
    freedom: float,
    moves: int,
    gain: float,
    rng: Generator,
) -> None:
    """Draw the point exactly, after some Metropolis `moves` of φ and t that integrate it out.

    Coefficients that the data say little about pin both scales, unless they move along with them.
    The likelihood has the factor σ ** -freedom, and 0 holds φ. `gain` tunes the proposals.
    """
    values, local, steps = state
    if prior.horseshoe:
        for _ in range(_JUMPS):
            _jump(system, prior, state, rng)
    ridge = ridge_at(prior, local, values[DISPERSION], values[SCALE])
    scattered = gaussian.scatter(system, ridge)
    factored = gaussian.factor(system, ridge, scattered, 1.0)

    learnt, mixed = prior.strength == 0, 0 < prior.l1_ratio < 1
    without_sd = learnt and freedom > 0 and not mixed  # then the ridge depends on t / σ alone
    for _ in range(moves if len(local) and (learnt or freedom > 0) else 0):
        both = learnt and freedom > 0 and mixed
        which = DISPERSION if not learnt or (both and rng.random() < 0.5) else SCALE
        scales = values[DISPERSION:].copy()
        scales[which] += steps[which] * rng.standard_normal()
        moved = ridge_at(prior, local, scales[DISPERSION], scales[SCALE])
        if mixed:
            trial = gaussian.factor(system, moved, gaussian.scatter(system, moved), 1.0)
        else:
            trial = gaussian.factor(system, moved, scattered, ridge[0] / moved[0])
        change = _log_marginal(prior, trial, scales, freedom, without_sd)
        change -= _log_marginal(prior, factored, values, freedom, without_sd)
        accepted = change > -rng.standard_exponential()
        if accepted:
            factored, values[which] = trial, scales[which]
        steps[which] *= np.exp(gain * (accepted - 0.4))
    if without_sd:
        log_sd = np.log(factored.least / (2 * rng.standard_gamma(freedom / 2))) / 2
        values[SCALE] += log_sd - prior.shape * values[DISPERSION]
        values[DISPERSION] = log_sd / prior.shape
    gaussian.draw(system, factored, np.exp(prior.shape * values[DISPERSION]), rng, values)


@kernel
def sweep(
    system: System,
    prior: Mixture,
    state: State,
    freedom: float,
    moves: int,
    gain: float,
    rng: Generator,
    trace: ndarray,
) -> None:
    """For Gaussian noise, fill each row of `trace` with the values after one more iteration."""
    for row in trace:
        loss = gaussian.squared_error(system, state.values) / 2 if freedom > 0 else 0.0
        draw_scales(prior, state.values, state.local, freedom / 2, loss, rng)
        draw_point(system, prior, state, freedom, moves, gain, rng)
        for j in range(len(row)):
            row[j] = state.values[j]


@kernel
def launch(
    system: System, prior: Mixture, state: State, rng: Generator, redraw: bool
) -> tuple[Factor, ndarray, float]:
    """Draw the scales, if `redraw`, and a velocity for a path around the system's normal.

    Returns the factor; rows for the position, the velocity and the normal's mean; and the energy.
    """
    values, local, _ = state
    if redraw:
        draw_scales(prior, values, local, 0.0, 0.0, rng)
    ridge = ridge_at(prior, local, values[DISPERSION], values[SCALE])
    factored = gaussian.factor(system, ridge, gaussian.scatter(system, ridge), 1.0)
    path = np.zeros((3, len(values) + DISPERSION))
    add_multiple(path[0], 1.0, values[:DISPERSION])
    gaussian.draw(system, factored, 1.0, rng, path[1])
    gaussian.draw(system, factored, 0.0, rng, path[2])
    add_multiple(path[1], -1.0, path[2])
    return factored, path, energy(system, ridge, path)


@kernel
def energy(system: System, ridge: ndarray, path: ndarray) -> float:
    """The kinetic energy and the prior's, which is all but the likelihood's."""
    total = gaussian.squared_length(system, ridge, path[1])
    for j in range(len(ridge)):
        total += ridge[j] * path[0, j] ** 2
    return total / 2


@kernel
def rotate(path: ndarray, angle: float) -> None:
    """Follow the normal's own dynamics, which are exactly a rotation about its mean."""
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(path.shape[1]):
        away = path[0, j] - path[2, j]
        path[0, j] = path[2, j] + cosine * away + sine * path[1, j]
        path[1, j] = cosine * path[1, j] - sine * away


@kernel
def kick(
    system: System, factored: Factor, path: ndarray, gradient: ndarray, step: float, angle: float
) -> None:
    """Apply the force that the normal misses, given the likelihood's gradient. Then rotate."""
    for j in range(len(factored.ridge)):
        gradient[j] += factored.ridge[j] * path[0, j]
    gaussian.divide(system, factored, gradient)
    for j in range(len(gradient)):
        path[1, j] -= step * (gradient[j] - (path[0, j] - path[2, j]))
    rotate(path, angle)
