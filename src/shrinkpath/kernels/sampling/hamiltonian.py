"""The sampler for smooth losses: Hamiltonian Monte Carlo around a normal approximation.

Given the prior's scales, the dynamics of a quadratic likelihood are exactly a rotation, and only
the rest is integrated in steps. So one or two gradients give a nearly independent point where the
posterior is nearly normal, and a Metropolis test makes the draw exact where it is not.

A `likelihood` has `energy(point)`, its negative log, and `gradient(point, out)`. With the one of
`likelihood.py` the whole loop is compiled. With any other, it runs as Python, so it uses
NumPy's functions: those of `math` raise there, where compiled ones give infinity or NaN.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..compile import either, in_place, step
from . import gaussian, horseshoe
from .gaussian import Factor, System, assign
from .scale_mixtures import (
    DISPERSION,
    SCALE,
    Mixture,
    State,
    draw_locals,
    draw_scales,
    fill_ridge,
    log_hyperprior,
    log_normaliser,
    rate_at,
)

POSITION, VELOCITY, MEAN, GRADIENT = range(4)  # the rows of a path
STRIDE = DISPERSION  # φ is 1, so its place among a state's steps holds the path's
_MOST_STEPS = 32
_ACCEPTANCE = 0.85


def roam(
    likelihood: Any,
    system: System,
    prior: Mixture,
    state: State,
    stretches: int,
    transfers: int | None,
    factored: Factor,
    path: ndarray,
    gain: float,
    rng: Generator,
    trace: ndarray,
) -> None:
    """Fill each row of `trace` with the values after one more iteration.

    `gain` tunes the proposals. `transfers` are for the horseshoe, and None leaves them out.
    """
    (values, local, steps), point = state, path[POSITION]
    assign(point, 1.0, values)
    energy = likelihood.energy(point)
    for t in range(len(trace)):
        draw_scales(prior, values, local, 0.0, 0.0, rng)
        draw_locals(prior, values, local, rng)
        # A quarter turn would forget the start of a normal, and a little more serves wider tails.
        # The turn and its steps vary, so that no resonance or sharp corner can hold the chain.
        turn, stride = 1.65 + 0.8 * rng.random(), steps[STRIDE] * (0.6 + 0.8 * rng.random())
        count = math.ceil(min(turn / stride, _MOST_STEPS))
        stride = min(stride, turn / count)
        gained = launch(system, prior, state, factored, path, stride / 2, rng)
        for left in range(count, 0, -1):
            likelihood.gradient(point, path[GRADIENT])
            gained -= _kick(system, factored, path, stride, left == 1)
        chance, _, energy = _test(energy, likelihood.energy(point), gained, point, values, rng)
        steps[STRIDE] = min(steps[STRIDE] * np.exp(gain * (chance - _ACCEPTANCE)), 4.0)

        for _ in range(stretches):
            change = steps[SCALE] * rng.standard_normal()
            gained = _stretch(prior, state, change, -1, point)
            chance, taken, energy = _test(
                energy, likelihood.energy(point), gained, point, values, rng
            )
            values[SCALE] += change * (taken and not prior.strength)
            steps[SCALE] *= np.exp(gain * (chance - 0.4))
        if transfers is not None:
            for _ in range(transfers):
                energy = _stretch_around(likelihood, prior, state, point, energy, rng)
                energy = _relocate(likelihood, prior, state, path, energy, rng)
        assign(trace[t], 1.0, values)


roam_compiled = in_place(roam)


@either
def _stretch_around(
    likelihood: Any, prior: Mixture, state: State, point: ndarray, energy: float, rng: Generator
) -> float:
    """Stretch a horseshoe's t, but hold one large effect, with t λ for it, where it is."""
    (values, local, _), change = state, 0.7 * rng.standard_normal()
    held, others = horseshoe.pick(local, rng)
    old, new = local[held], local[held] * np.exp(2 * change)
    # The odds of log λ under its prior, and of `pick`'s way back.
    gained = change + np.log((1 + old) * (1 + old * others) / ((1 + new) * (1 + new * others)))
    gained += _stretch(prior, state, change, held, point)
    _, taken, energy = _test(energy, likelihood.energy(point), gained, point, values, rng)
    if taken:
        values[SCALE], local[held] = values[SCALE] + change, new
    return energy


@either
def _relocate(
    likelihood: Any, prior: Mixture, state: State, path: ndarray, energy: float, rng: Generator
) -> float:
    """Offer a large horseshoe effect to another column, which the gradient without it suggests."""
    (values, local, _), point, gradient = state, path[POSITION], path[GRADIENT]
    (giver, others), left = horseshoe.pick(local, rng), horseshoe.from_prior(rng)
    assign(point, 1.0, values)
    point[giver] = rng.standard_normal() * np.exp(values[SCALE]) / (prior.l2[giver] * left) ** 0.5
    likelihood.gradient(point, gradient)
    if not gradient[giver] * values[giver] < 0:  # no move would lead back here
        return energy
    taker, gained = _suggest(gradient[: len(local)], giver, rng)
    if taker == giver:
        return energy
    size = values[giver] * (prior.l2[giver] / prior.l2[taker]) ** 0.5
    point[taker], total = math.copysign(size, -gradient[taker]), others + 1 / local[giver]
    gained -= np.log1p((1 / left - 1 / local[taker]) / total)  # for `pick`'s way back
    squares = point[giver] ** 2 + point[taker] ** 2 - values[giver] ** 2 - values[taker] ** 2
    gained -= prior.slab * squares / 2
    _, taken, energy = _test(energy, likelihood.energy(point), gained, point, values, rng)
    if taken:
        local[taker], local[giver] = local[giver], left
    return energy


@in_place
def _suggest(gradient: ndarray, giver: int, rng: Generator) -> tuple[int, float]:
    """Draw one of the steepest coordinates. Return it, and the log odds of drawing `giver`."""
    steepest = 0.0
    for j in range(len(gradient)):
        steepest = max(steepest, abs(gradient[j]))
    sharpness, taker, best = (np.log(len(gradient)) + 4) / steepest, giver, -np.inf
    for j in range(len(gradient)):
        height = sharpness * abs(gradient[j]) - np.log(rng.standard_exponential())
        if height > best:
            taker, best = j, height
    return taker, sharpness * (abs(gradient[giver]) - abs(gradient[taker]))


@in_place
def _test(
    energy: float, offered: float, gained: float, point: ndarray, values: ndarray, rng: Generator
) -> tuple[float, bool, float]:
    """The Metropolis test of `point`, given the log odds `gained` from all but the likelihood.

    Return its chance, whether it was taken, and the energy after that.
    """
    gained += energy - offered
    chance = 0.0 if math.isnan(gained) else math.exp(min(gained, 0.0))
    if rng.random() < chance:
        assign(values[:DISPERSION], 1.0, point)
        return chance, True, offered
    return chance, False, energy


@in_place
def _stretch(prior: Mixture, state: State, change: float, held: int, point: ndarray) -> float:
    """Propose to scale t and the shrunken coefficients together, as neither can go far alone.

    One may be `held`, unless that is -1. Given alpha, scale the whole point: separable classes
    leave it a long, narrow cone. Return the log odds from all but the likelihood.
    """
    (values, local, _), gained = state, 0.0
    scaled = len(point) if prior.strength else len(local)
    assign(point, 1.0, values)
    assign(point[:scaled], np.exp(change), values)
    if held >= 0:
        point[held] = values[held]
    for sign, coef, log_scale in ((1, point, values[SCALE] + change), (-1, values, values[SCALE])):
        rate = rate_at(prior, 0.0, log_scale)
        total = log_hyperprior(prior, 0.0, log_scale) - log_normaliser(prior, rate)
        for j in range(len(local)):
            l2 = prior.slab + rate * prior.l2[j] * (local[j] if prior.horseshoe else 1.0)
            total -= (j != held) * (rate * prior.l1[j] * abs(coef[j]) + l2 * coef[j] ** 2 / 2)
        gained += sign * total
    return gained + scaled * change


@in_place
def launch(
    system: System,
    prior: Mixture,
    state: State,
    factored: Factor,
    path: ndarray,
    angle: float,
    rng: Generator,
) -> float:
    """Draw a velocity, and rotate. Return the energy before that, apart from the likelihood's."""
    fill_ridge(prior, state.values, state.local, factored.ridge)
    gaussian.scatter(system, factored)
    gaussian.factor(system, factored, 1.0)
    assign(path[POSITION], 1.0, state.values)
    for row, sd in ((VELOCITY, 1.0), (MEAN, 0.0)):
        gaussian.draw(system, factored, sd, rng, path[row])
        gaussian.draw_flat(system, sd, rng, path[row])
    gaussian.add_multiple(path[VELOCITY], -1.0, path[MEAN])
    energy = _energy(system, factored, path)
    _rotate(path, angle)
    return energy


@in_place
def _kick(system: System, factored: Factor, path: ndarray, stride: float, last: bool) -> float:
    """Apply the force that the normal misses, given the likelihood's gradient, and rotate on.

    The `last` step of a path rotates half as far, and returns the energy.
    """
    force = path[GRADIENT]
    for j in range(len(factored.ridge)):
        force[j] += factored.ridge[j] * path[POSITION, j]
    gaussian.divide(system, factored, force)
    for j in range(len(force)):
        path[VELOCITY, j] -= stride * (force[j] - (path[POSITION, j] - path[MEAN, j]))
    _rotate(path, stride / 2 if last else stride)
    return _energy(system, factored, path) if last else 0.0


@step
def _energy(system: System, factored: Factor, path: ndarray) -> float:
    total = gaussian.squared_length(system, factored, path[VELOCITY])
    for j in range(len(factored.ridge)):
        total += factored.ridge[j] * (path[POSITION, j] ** 2 + path[VELOCITY, j] ** 2)
    return total / 2


@step
def _rotate(path: ndarray, angle: float) -> None:
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(path.shape[1]):
        away = path[POSITION, j] - path[MEAN, j]
        path[POSITION, j] = path[MEAN, j] + cosine * away + sine * path[VELOCITY, j]
        path[VELOCITY, j] = cosine * path[VELOCITY, j] - sine * away
