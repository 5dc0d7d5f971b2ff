"""The Gibbs sampler that joins a normal mixture prior to a quadratic likelihood."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..compile import in_place, step
from . import gaussian, horseshoe
from .gaussian import Factor, System, add_multiple, assign, dot
from .scale_mixtures import (
    DISPERSION,
    SCALE,
    Mixture,
    State,
    draw_locals,
    draw_scales,
    fill_ridge,
    laplace_normal,
    log_hyperprior,
    log_normaliser,
    rate_at,
)

_FAR = 3.0  # in log t: with wide data, σ may have a second mode, at which the fit interpolates


class Plan(NamedTuple):
    """What one iteration does."""

    freedom: float  # the likelihood has the factor σ ** -freedom, and 0 holds φ
    joint: bool  # draw all the coefficients at once,
    moves: int  # after this many Metropolis moves of φ and t that integrate them out;
    scans: int  # then go through them one at a time, this many times over


@in_place
def sweep(
    system: System,
    prior: Mixture,
    state: State,
    plan: Plan,
    factored: Factor,
    trial: Factor,
    order: ndarray,
    views: ndarray | None,
    gain: float,
    rng: Generator,
    trace: ndarray,
) -> None:
    """Fill each row of `trace` with the values after one more iteration.

    `gain` tunes the proposals. `views` is room for `horseshoe.switch`, or None to leave that out.
    """
    (values, local, _), residual = state, trial.solved
    count = plan.freedom / 2 if prior.shape == 0.5 else 0.0  # other noise has its own draw of φ
    for t in range(len(trace)):
        if plan.joint:
            _move_scales(system, prior, state, plan, factored, trial, gain, rng)
            sd = np.exp(prior.shape * values[DISPERSION])
            if views is not None:
                horseshoe.switch(system, factored, local, sd, views, rng)
            gaussian.draw(system, factored, sd, rng, values)
        gaussian.fill_residual(system, values, residual)
        for scan in range(max(plan.scans, 1)):
            if plan.scans:
                _scan(system, prior, state, residual, order, scan, rng)
            loss = gaussian.squared_error(system, values, residual) / 2
            draw_scales(prior, values, local, count, loss, rng)
        draw_locals(prior, values, local, rng)
        gaussian.draw_flat(system, np.exp(prior.shape * values[DISPERSION]), rng, values)
        assign(trace[t], 1.0, values)


@step
def _scan(
    system: System,
    prior: Mixture,
    state: State,
    residual: ndarray,
    order: ndarray,
    scan: int,
    rng: Generator,
) -> None:
    """Move each coefficient given the others, and keep the residual current.

    The first scan shuffles their order, since a fixed one is slow where all columns are correlated.
    Two scans in three reflect each about its mode, which goes further than a fresh draw.
    """
    values, local, _ = state
    rate = rate_at(prior, values[DISPERSION], values[SCALE])
    sd = np.exp(prior.shape * values[DISPERSION])
    for place in range(len(local)):
        if scan == 0:
            other = int(rng.random() * (place + 1))
            order[place] = order[other]
            order[other] = place
    for j in order:
        norm, column, ridge = system.norms[j], system.matrix[j], sd**2 * rate * prior.l2[j]
        pull = ((dot(column, residual) if system.wide else residual[j]) + norm * values[j]) / sd
        if prior.horseshoe:
            local[j] = horseshoe.jump(local[j], ridge, norm, pull, np.inf, rng)
            ridge *= local[j]
        root = np.sqrt(norm + ridge + 1e-300)
        mean, slope, old = pull / root, rate * prior.l1[j] * sd / root, values[j] * root / sd
        if scan % 3:
            mode = mean - min(max(mean, -slope), slope)
            new = 2 * mode - old
            excess = (new - old) * (mode - mean) + slope * (abs(new) - abs(old))
            if excess > rng.standard_exponential():
                continue
        else:
            new = laplace_normal(mean, slope, rng)
        add_multiple(residual, values[j] - new * (sd / root), column)
        values[j] = new * (sd / root)


@step
def _move_scales(
    system: System,
    prior: Mixture,
    state: State,
    plan: Plan,
    factored: Factor,
    trial: Factor,
    gain: float,
    rng: Generator,
) -> None:
    """Move φ and t with the point integrated out, and leave the system factored at the result.

    Coefficients that the data say little about pin both scales, unless they move along with them.
    """
    (values, local, steps), freedom = state, plan.freedom
    learnt, mixed = prior.strength == 0, 0 < prior.l1_ratio < 1
    without_sd = learnt and freedom > 0 and not mixed  # then the ridge depends on t / σ alone
    moves = plan.moves if len(local) and (learnt or freedom > 0) else 0
    height = least = first = 0.0
    for move in range(-1, moves):  # the first only factors the present state
        both = learnt and freedom > 0 and mixed
        which = DISPERSION if not learnt or (both and rng.random() < 0.5) else SCALE
        start, moved = values[which], factored if move < 0 else trial
        if move >= 0:
            values[which] += (_FAR if move == 1 else steps[which]) * rng.standard_normal()
        fill_ridge(prior, values, local, moved.ridge)
        if len(local) and (move < 0 or mixed):
            gaussian.scatter(system, moved)
            first = moved.ridge[0]
        squares, log_det = gaussian.factor(system, moved, first and first / moved.ridge[0])
        found = _log_marginal(prior, values, moved.ridge, squares, freedom, without_sd)
        accepted = move < 0 or found - log_det / 2 - height > -rng.standard_exponential()
        if accepted:
            height, least = found - log_det / 2, squares
        else:
            values[which] = start
        if accepted and move >= 0:
            assign(factored.ridge, 1.0, trial.ridge)
            assign(factored.solved, 1.0, trial.solved)
            for i in range(len(trial.upper)):
                assign(factored.upper[i, i:], 1.0, trial.upper[i, i:])
        steps[which] *= np.exp(gain * (accepted - 0.4) * (abs(move) != 1))
    if without_sd:
        log_sd = np.log(least / (2 * rng.standard_gamma(freedom / 2))) / 2
        values[SCALE] += log_sd - prior.shape * values[DISPERSION]
        values[DISPERSION] = log_sd / prior.shape


@step
def _log_marginal(
    prior: Mixture, values: ndarray, ridge: ndarray, least: float, freedom: float, without_sd: bool
) -> float:
    """The density of log φ and log t with the point integrated out, but for the determinant."""
    log_sd = prior.shape * values[DISPERSION]
    total = log_hyperprior(prior, values[DISPERSION], values[SCALE])
    if without_sd:
        return total - freedom / 2 * np.log(least)
    if 0 < prior.l1_ratio < 1:  # only here does the local factors' density depend on the rate
        total -= log_normaliser(prior, rate_at(prior, values[DISPERSION], values[SCALE]))
        for j in range(len(ridge)):
            total -= np.log(ridge[j]) / 2 - log_sd
    return total - freedom * log_sd - least * np.exp(-2 * log_sd) / 2
