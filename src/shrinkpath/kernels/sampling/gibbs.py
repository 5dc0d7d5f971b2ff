"""The Gibbs sampler that joins a normal mixture prior to a quadratic likelihood.

The joint draw is that of the Bayesian lasso (Park and Casella, 2008). Around it, Metropolis moves
of the scales integrate the coefficients out, and single-site scans over-relax them.
"""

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
    WALK_ACCEPTANCE,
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


class Schedule(NamedTuple):
    """What one iteration does."""

    dof: float  # the likelihood has the factor σ ** -dof, and 0 holds φ
    joint: bool  # draw all the coefficients at once,
    moves: int  # after this many Metropolis moves of φ and t that integrate them out;
    scans: int  # then go through them one at a time, this many times over


@in_place
def sweep(
    system: System,
    prior: Mixture,
    state: State,
    schedule: Schedule,
    factored: Factor,
    trial: Factor,
    order: ndarray,
    products: ndarray | None,
    learning_rate: float,
    rng: Generator,
    trace: ndarray,
) -> None:
    """Fill each row of `trace` with the values after one more iteration.

    `learning_rate` tunes the proposals. `products` is room for `horseshoe.switch`, or None to leave
    that out.
    """
    (values, local, _), residual = state, trial.solved
    count = schedule.dof / 2 if prior.shape == 0.5 else 0.0  # other noise has its own draw of φ
    for t in range(len(trace)):
        if schedule.joint:
            _move_scales(system, prior, state, schedule, factored, trial, learning_rate, rng)
            sd = np.exp(prior.shape * values[DISPERSION])
            if products is not None:
                horseshoe.switch(system, factored, local, sd, products, rng)
            gaussian.draw(system, factored, sd, rng, values)
        gaussian.fill_residual(system, values, residual)
        for scan in range(max(schedule.scans, 1)):
            if schedule.scans:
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
    if scan == 0:  # a Fisher-Yates shuffle
        for place in range(len(local)):
            other = int(rng.random() * (place + 1))
            order[place] = order[other]
            order[other] = place
    for j in order:
        norm, column, ridge = system.norms[j], system.matrix[j], sd**2 * rate * prior.l2[j]
        linear = ((dot(column, residual) if system.wide else residual[j]) + norm * values[j]) / sd
        if prior.horseshoe:
            local[j] = horseshoe.jump(local[j], ridge, norm, linear, np.inf, rng)
            ridge *= local[j]
        root = np.sqrt(norm + ridge + 1e-300)
        mean, slope, old = linear / root, rate * prior.l1[j] * sd / root, values[j] * root / sd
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
    schedule: Schedule,
    factored: Factor,
    trial: Factor,
    learning_rate: float,
    rng: Generator,
) -> None:
    """Move φ and t with the point integrated out, and leave the system factored at the result.

    Coefficients that the data say little about pin both scales, unless they move along with them.
    """
    (values, local, steps), dof = state, schedule.dof
    learnt, mixed = prior.strength == 0, 0 < prior.l1_ratio < 1
    without_sd = learnt and dof > 0 and not mixed  # then the ridge depends on t / σ alone
    both = learnt and dof > 0 and mixed
    fill_ridge(prior, values, local, factored.ridge)
    gaussian.scatter(system, factored)
    first = factored.ridge[0] if len(local) else 0.0  # of the ridge that was scattered
    least, log_det = gaussian.factor(system, factored, 1.0)
    current = _log_marginal(prior, values, factored.ridge, least, dof, without_sd) - log_det / 2
    for move in range(schedule.moves if len(local) and (learnt or dof > 0) else 0):
        which = DISPERSION if not learnt or (both and rng.random() < 0.5) else SCALE
        start, far = values[which], move == 1
        values[which] += (_FAR if far else steps[which]) * rng.standard_normal()
        fill_ridge(prior, values, local, trial.ridge)
        if mixed:  # any other move only multiplies the ridge
            gaussian.scatter(system, trial)
            first = trial.ridge[0]
        squares, log_det = gaussian.factor(system, trial, first / trial.ridge[0])
        proposed = _log_marginal(prior, values, trial.ridge, squares, dof, without_sd) - log_det / 2
        accepted = proposed - current > -rng.standard_exponential()
        if accepted:
            current, least = proposed, squares
            assign(factored.ridge, 1.0, trial.ridge)
            assign(factored.solved, 1.0, trial.solved)
            for i in range(len(trial.upper)):
                assign(factored.upper[i, i:], 1.0, trial.upper[i, i:])
        else:
            values[which] = start
        if not far:
            steps[which] *= np.exp(learning_rate * (accepted - WALK_ACCEPTANCE))
    if without_sd:
        log_sd = np.log(least / (2 * rng.standard_gamma(dof / 2))) / 2
        values[SCALE] += log_sd - prior.shape * values[DISPERSION]
        values[DISPERSION] = log_sd / prior.shape


@step
def _log_marginal(
    prior: Mixture, values: ndarray, ridge: ndarray, least: float, dof: float, without_sd: bool
) -> float:
    """The density of log φ and log t with the point integrated out, but for the determinant."""
    log_sd = prior.shape * values[DISPERSION]
    total = log_hyperprior(prior, values[DISPERSION], values[SCALE])
    if without_sd:
        return total - dof / 2 * np.log(least)
    if 0 < prior.l1_ratio < 1:  # only here does the local factors' density depend on the rate
        total -= log_normaliser(prior, rate_at(prior, values[DISPERSION], values[SCALE]))
        for j in range(len(ridge)):
            total -= np.log(ridge[j]) / 2 - log_sd
    return total - dof * log_sd - least * np.exp(-2 * log_sd) / 2
