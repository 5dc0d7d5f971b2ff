"""The steps of the Gibbs sampler that join a normal mixture prior to a quadratic likelihood."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from . import gaussian, horseshoe
from .compile import kernel, step
from .gaussian import Factor, System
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

_FAR = 4.0  # in log t: with wide data, σ may have a second mode, at which the fit interpolates


class State(NamedTuple):
    values: ndarray  # the point, then log φ and log t
    local: ndarray  # each shrunken coordinate's factor on its prior precision
    steps: ndarray  # the proposal widths for log φ and log t


@step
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
        horseshoe.jump(system, prior, values, local, rng)
    ridge = ridge_at(prior, local, values[DISPERSION], values[SCALE])
    scattered = gaussian.scatter(system, ridge)
    factored = gaussian.factor(system, ridge, scattered, 1.0)

    learnt, mixed = prior.strength == 0, 0 < prior.l1_ratio < 1
    without_sd = learnt and freedom > 0 and not mixed  # then the ridge depends on t / σ alone
    for move in range(moves if len(local) and (learnt or freedom > 0) else 0):
        both = learnt and freedom > 0 and mixed
        which = DISPERSION if not learnt or (both and rng.random() < 0.5) else SCALE
        scales = values[DISPERSION:].copy()
        scales[which] += (_FAR if move == 1 else steps[which]) * rng.standard_normal()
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
        steps[which] *= np.exp(gain * (accepted - 0.4) * (move != 1))
    if without_sd:
        log_sd = np.log(factored.least / (2 * rng.standard_gamma(freedom / 2))) / 2
        values[SCALE] += log_sd - prior.shape * values[DISPERSION]
        values[DISPERSION] = log_sd / prior.shape
    sd = np.exp(prior.shape * values[DISPERSION])
    if prior.horseshoe and system.wide:
        horseshoe.switch(system, factored, local, sd, rng)
    gaussian.draw(system, factored, sd, rng, values)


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
