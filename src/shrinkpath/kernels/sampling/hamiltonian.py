"""The sampler for smooth losses: split Hamiltonian Monte Carlo (Shahbaba et al., 2014).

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
    WALK_ACCEPTANCE,
    Mixture,
    State,
    draw_locals,
    draw_scales,
    fill_ridge,
    log_hyperprior,
    log_normaliser,
    rate_at,
)

POSITION, VELOCITY, MEAN, GRADIENT = range(4)  # the rows of `phase`, a trajectory's state
STEP_SIZE = DISPERSION  # φ is 1, so its place among a state's steps holds the leapfrog's
_MOST_STEPS = 32  # in a trajectory; one that needs more stops short
_LARGEST_STEP = 4.0  # any larger takes a whole trajectory in one step
_ACCEPTANCE = 0.85  # a higher target takes smaller steps, and so more gradients


def run(
    likelihood: Any,
    system: System,
    prior: Mixture,
    state: State,
    rescalings: int,
    horseshoe_moves: int | None,
    factored: Factor,
    phase: ndarray,
    learning_rate: float,
    rng: Generator,
    trace: ndarray,
) -> None:
    """Fill each row of `trace` with the values after one more iteration.

    `learning_rate` tunes the proposals. `horseshoe_moves` is None for other priors, whose compiled
    form then leaves those moves out.
    """
    (values, local, steps), point = state, phase[POSITION]
    assign(point, 1.0, values)
    energy = likelihood.energy(point)
    for t in range(len(trace)):
        draw_scales(prior, values, local, 0.0, 0.0, rng)
        draw_locals(prior, values, local, rng)
        chance, energy = _trajectory(likelihood, system, prior, state, factored, phase, energy, rng)
        tuned = steps[STEP_SIZE] * np.exp(learning_rate * (chance - _ACCEPTANCE))
        steps[STEP_SIZE] = min(tuned, _LARGEST_STEP)
        for _ in range(rescalings):
            chance, energy = _rescale(likelihood, prior, state, point, energy, rng)
            steps[SCALE] *= np.exp(learning_rate * (chance - WALK_ACCEPTANCE))
        if horseshoe_moves is not None:
            for _ in range(horseshoe_moves):
                energy = _rescale_others(likelihood, prior, state, point, energy, rng)
                energy = _relocate(likelihood, prior, state, phase, energy, rng)
        assign(trace[t], 1.0, values)


run_compiled = in_place(run)


@either
def _trajectory(
    likelihood: Any,
    system: System,
    prior: Mixture,
    state: State,
    factored: Factor,
    phase: ndarray,
    energy: float,
    rng: Generator,
) -> tuple[float, float]:
    """One Hamiltonian move. Return its chance of acceptance, and the energy after it."""
    (values, _, steps), point = state, phase[POSITION]
    # A quarter turn would forget the start of a normal, and a little more serves wider tails.
    # The turn and its steps vary, so that no resonance or sharp corner can hold the chain.
    turn, step_size = 1.65 + 0.8 * rng.random(), steps[STEP_SIZE] * (0.6 + 0.8 * rng.random())
    count = math.ceil(min(turn / step_size, _MOST_STEPS))
    step_size = min(step_size, turn / count)
    log_ratio = start_trajectory(system, prior, state, factored, phase, step_size / 2, rng)
    for left in range(count, 0, -1):
        likelihood.gradient(point, phase[GRADIENT])
        log_ratio -= _kick(system, factored, phase, step_size, left == 1)
    chance, _, energy = _metropolis(energy, likelihood.energy(point), log_ratio, point, values, rng)
    return chance, energy


@either
def _rescale(
    likelihood: Any, prior: Mixture, state: State, point: ndarray, energy: float, rng: Generator
) -> tuple[float, float]:
    """A random-walk move of log t that takes the coefficients with it. It returns the same."""
    (values, _, steps), change = state, rng.standard_normal()
    change *= steps[SCALE]
    log_ratio = _propose_rescaling(prior, state, change, -1, point)
    proposed = likelihood.energy(point)
    chance, taken, energy = _metropolis(energy, proposed, log_ratio, point, values, rng)
    if taken and not prior.strength:
        values[SCALE] += change
    return chance, energy


@either
def _rescale_others(
    likelihood: Any, prior: Mixture, state: State, point: ndarray, energy: float, rng: Generator
) -> float:
    """Rescale a horseshoe's t, but hold one large effect, with t λ for it, where it is."""
    (values, local, _), change = state, 0.7 * rng.standard_normal()
    held, others = horseshoe.pick(local, rng)
    old, new = local[held], local[held] * np.exp(2 * change)
    # The odds of log λ under its prior, and of `pick`'s way back.
    log_ratio = change + np.log((1 + old) * (1 + old * others) / ((1 + new) * (1 + new * others)))
    log_ratio += _propose_rescaling(prior, state, change, held, point)
    _, taken, energy = _metropolis(energy, likelihood.energy(point), log_ratio, point, values, rng)
    if taken:
        values[SCALE], local[held] = values[SCALE] + change, new
    return energy


@either
def _relocate(
    likelihood: Any, prior: Mixture, state: State, phase: ndarray, energy: float, rng: Generator
) -> float:
    """Offer a large horseshoe effect to another column, which the gradient without it suggests."""
    (values, local, _), point, gradient = state, phase[POSITION], phase[GRADIENT]
    (giver, others), left = horseshoe.pick(local, rng), horseshoe.from_prior(rng)
    assign(point, 1.0, values)
    point[giver] = rng.standard_normal() * np.exp(values[SCALE]) / (prior.l2[giver] * left) ** 0.5
    likelihood.gradient(point, gradient)
    if not gradient[giver] * values[giver] < 0:  # no move would lead back here
        return energy
    taker, log_ratio = _suggest(gradient[: len(local)], giver, rng)
    if taker == giver:
        return energy
    size = values[giver] * (prior.l2[giver] / prior.l2[taker]) ** 0.5
    point[taker], total = math.copysign(size, -gradient[taker]), others + 1 / local[giver]
    log_ratio -= np.log1p((1 / left - 1 / local[taker]) / total)  # for `pick`'s way back
    squares = point[giver] ** 2 + point[taker] ** 2 - values[giver] ** 2 - values[taker] ** 2
    log_ratio -= prior.slab * squares / 2
    _, taken, energy = _metropolis(energy, likelihood.energy(point), log_ratio, point, values, rng)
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
        log_odds = sharpness * abs(gradient[j]) - np.log(rng.standard_exponential())  # Gumbel
        if log_odds > best:
            taker, best = j, log_odds
    return taker, sharpness * (abs(gradient[giver]) - abs(gradient[taker]))


@in_place
def _metropolis(
    energy: float,
    proposed: float,
    log_ratio: float,
    point: ndarray,
    values: ndarray,
    rng: Generator,
) -> tuple[float, bool, float]:
    """The Metropolis test of `point`, given the `log_ratio` from all but the likelihood.

    Return its chance, whether it was taken, and the energy after that.
    """
    log_ratio += energy - proposed
    chance = 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))
    if rng.random() < chance:
        assign(values[:DISPERSION], 1.0, point)
        return chance, True, proposed
    return chance, False, energy


@in_place
def _propose_rescaling(
    prior: Mixture, state: State, change: float, held: int, point: ndarray
) -> float:
    """Propose to scale t and the shrunken coefficients together, as neither can go far alone.

    One may be `held`, unless that is -1. Given alpha, scale the whole point: separable classes
    leave it a long, narrow cone. Return the log ratio from all but the likelihood.
    """
    (values, local, _), log_ratio = state, 0.0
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
        log_ratio += sign * total
    return log_ratio + scaled * change


@in_place
def start_trajectory(
    system: System,
    prior: Mixture,
    state: State,
    factored: Factor,
    phase: ndarray,
    angle: float,
    rng: Generator,
) -> float:
    """Draw a velocity, and rotate. Return the energy before that, apart from the likelihood's."""
    fill_ridge(prior, state.values, state.local, factored.ridge)
    gaussian.scatter(system, factored)
    gaussian.factor(system, factored, 1.0)
    assign(phase[POSITION], 1.0, state.values)
    for row, sd in ((VELOCITY, 1.0), (MEAN, 0.0)):
        gaussian.draw(system, factored, sd, rng, phase[row])
        gaussian.draw_flat(system, sd, rng, phase[row])
    gaussian.add_multiple(phase[VELOCITY], -1.0, phase[MEAN])
    energy = _energy(system, factored, phase)
    _rotate(phase, angle)
    return energy


@in_place
def _kick(system: System, factored: Factor, phase: ndarray, step_size: float, last: bool) -> float:
    """Apply the force that the normal misses, given the likelihood's gradient, and rotate on.

    The `last` step of a trajectory rotates half as far, and returns the energy.
    """
    force = phase[GRADIENT]
    for j in range(len(factored.ridge)):
        force[j] += factored.ridge[j] * phase[POSITION, j]
    gaussian.divide(system, factored, force)
    for j in range(len(force)):
        phase[VELOCITY, j] -= step_size * (force[j] - (phase[POSITION, j] - phase[MEAN, j]))
    _rotate(phase, step_size / 2 if last else step_size)
    return _energy(system, factored, phase) if last else 0.0


@step
def _energy(system: System, factored: Factor, phase: ndarray) -> float:
    total = gaussian.squared_length(system, factored, phase[VELOCITY])
    for j in range(len(factored.ridge)):
        total += factored.ridge[j] * (phase[POSITION, j] ** 2 + phase[VELOCITY, j] ** 2)
    return total / 2


@step
def _rotate(phase: ndarray, angle: float) -> None:
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(phase.shape[1]):
        away = phase[POSITION, j] - phase[MEAN, j]
        phase[POSITION, j] = phase[MEAN, j] + cosine * away + sine * phase[VELOCITY, j]
        phase[VELOCITY, j] = cosine * phase[VELOCITY, j] - sine * away
