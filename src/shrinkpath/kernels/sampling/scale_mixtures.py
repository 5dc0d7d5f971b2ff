"""Priors as scale mixtures of normals, and the draws of their scales given the coefficients.

A prior is exp(-rate Σ (l1 |c| + l2 c² / 2)), normalised. The horseshoe is the case l1 = 0 with each
l2 multiplied by a random local factor. The rate is n alpha / φ where alpha is given. Otherwise it
follows from the global scale t, the size of coefficient that costs about one unit of log density,
and t / σ is half-Cauchy.

The Laplace mixture is that of Park and Casella (2008), and the horseshoe's that of Makalic and
Schmidt (2016).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..compile import in_place, step

DISPERSION, SCALE = -2, -1  # where log φ and log t follow the point in a chain's values
WALK_ACCEPTANCE = 0.4  # the target for a random-walk move of either
_REACH = 20.0  # a draw of either stays in a window this wide, placed at random


class Mixture(NamedTuple):
    l1: ndarray
    l2: ndarray
    l1_ratio: float
    horseshoe: bool
    strength: float  # n alpha, or 0 if it is learnt
    reference: float  # the scale of the half-Cauchy
    shape: float  # σ = φ ** shape
    ceiling: float  # the half-Cauchy is tapered by exp(-(t / ceiling)²)
    slab: float  # and each coefficient's density by a normal of this precision


class State(NamedTuple):
    """Where a chain is."""

    values: ndarray  # the point, then log φ and log t
    local: ndarray  # each shrunken coordinate's factor on its prior precision
    steps: ndarray  # the proposal widths for log φ and log t


@step
def inverse_gaussian(inverse_mean: float, rng: Generator) -> float:
    """A draw of shape 1 (Michael, Schucany and Haas, 1976), in a form where no term cancels."""
    half_square = max(rng.standard_normal() ** 2 / 2, 1e-100)
    root = np.sqrt(half_square) * np.sqrt(half_square + 2 * inverse_mean)
    small = 1 / (inverse_mean + half_square + root)
    if rng.random() * (1 + inverse_mean * small) <= 1:
        return small
    return 1 / (inverse_mean * small) / inverse_mean


@in_place
def fill_laplace_precisions(values: ndarray, rng: Generator) -> None:
    """Replace each standard Laplace value by a draw of the precision of the normal behind it."""
    for i in range(len(values)):
        values[i] = inverse_gaussian(abs(values[i]), rng)


@step
def laplace_normal(mean: float, rate: float, rng: Generator) -> float:
    """A draw from exp(-(x - mean)² / 2 - rate |x|), by rejection from the narrower factor."""
    size = abs(mean)
    while True:
        if rate - size > 0.8:
            right = 2 * rate * rng.random() < rate + size
            draw = rng.standard_exponential() / ((rate if right else -rate) - size)
            excess = draw**2 / 2
        else:
            slope = min(size, rate)
            draw = size - slope + rng.standard_normal()
            excess = rate * abs(draw) - slope * draw
        if not (excess > 0 and excess > rng.standard_exponential()):
            return draw if mean > 0 else -draw


@in_place
def log_mass(l1: float, l2: float) -> float:
    """The log of the integral of exp(-l1 |c| - l2 c² / 2)."""
    if l1 * l1 > 1200 * l2:  # erfc would underflow, and its series has converged
        excess = l2 / l1**2
        return np.log(2 / l1) - excess + 2.5 * excess**2 - 37 / 3 * excess**3
    return np.log(2 * np.pi / l2) / 2 + l1**2 / (2 * l2) + np.log(math.erfc(l1 / np.sqrt(2 * l2)))


@in_place
def log_normaliser(prior: Mixture, rate: float) -> float:
    """The sum of `log_mass` over the coefficients, up to a term that is free of the rate."""
    if prior.l1_ratio == 0 or prior.l1_ratio == 1:
        return -len(prior.l1) * np.log(rate) * (1 + prior.l1_ratio) / 2
    total = term = known = 0.0
    for j in range(len(prior.l1)):
        factor = prior.l1[j] ** 2 / prior.l2[j]
        if abs(factor - known) > 1e-12 * factor:  # penalty factors are mostly alike
            known, term = factor, log_mass(rate * np.sqrt(factor), rate)
        total += term
    return total


@in_place
def rate_at(prior: Mixture, log_dispersion: float, log_scale: float) -> float:
    if prior.strength > 0:
        return prior.strength * np.exp(-log_dispersion)
    scale = np.exp(log_scale)
    return 1 / (scale * (prior.l1_ratio + (1 - prior.l1_ratio) * scale))


@in_place
def log_hyperprior(prior: Mixture, log_dispersion: float, log_scale: float) -> float:
    """The density of log φ and log t, up to a constant."""
    if prior.strength > 0:
        return 0.0
    distance = abs(log_scale - prior.shape * log_dispersion - np.log(prior.reference))
    return -distance - np.log1p(np.exp(-2 * distance)) - (np.exp(log_scale) / prior.ceiling) ** 2


@in_place
def fill_ridge(prior: Mixture, values: ndarray, local: ndarray, ridge: ndarray) -> None:
    """σ² times each coefficient's precision given its local factor."""
    rate = rate_at(prior, values[DISPERSION], values[SCALE])
    variance = np.exp(2 * prior.shape * values[DISPERSION])
    for j in range(len(local)):
        quadratic = prior.l2[j] * (local[j] if prior.horseshoe else 1.0)
        ridge[j] = variance * rate * (quadratic + rate * prior.l1[j] ** 2 * local[j]) + prior.slab


@step
def _log_joint(prior: Mixture, scales: ndarray, count: float, loss: float, penalty: float) -> float:
    log_dispersion, log_scale = scales[DISPERSION], scales[SCALE]
    rate = rate_at(prior, log_dispersion, log_scale)
    total = log_hyperprior(prior, log_dispersion, log_scale) - count * log_dispersion
    return total - loss * np.exp(-log_dispersion) - rate * penalty - log_normaliser(prior, rate)


@in_place
def draw_scales(
    prior: Mixture, values: ndarray, local: ndarray, count: float, loss: float, rng: Generator
) -> None:
    """Draw φ and t given the coefficients, for the likelihood φ ** -count exp(-loss / φ).

    A count of 0 holds φ. Laplace factors are integrated out, so they must be drawn afresh.
    """
    size, penalty = len(local), 0.0
    for j in range(size):
        quadratic = prior.l2[j] * (local[j] if prior.horseshoe else 1.0)
        penalty += prior.l1[j] * abs(values[j]) + quadratic * values[j] ** 2 / 2

    if count != 0:
        _slice(prior, values, np.intp(DISPERSION), 3 / np.sqrt(count), count, loss, penalty, rng)
    if prior.strength == 0 and size > 0:
        _slice(prior, values, np.intp(SCALE), 3 / np.sqrt(size), count, loss, penalty, rng)


@step
def _slice(
    prior: Mixture,
    values: ndarray,
    which: int,
    width: float,
    count: float,
    loss: float,
    penalty: float,
    rng: Generator,
) -> None:
    """Slice sampling of one scale (Neal, 2003): step out by `width`, and then shrink."""
    start = values[which]
    level = _log_joint(prior, values, count, loss, penalty) - rng.standard_exponential()
    low, least = start - width * rng.random(), start - _REACH * rng.random()
    high, values[which] = low + width, low
    while low > least and _log_joint(prior, values, count, loss, penalty) > level:
        low = values[which] = low - width
    values[which] = high
    while high < least + _REACH and _log_joint(prior, values, count, loss, penalty) > level:
        high = values[which] = high + width
    low, high = max(low, least), min(high, least + _REACH)
    for _ in range(200):
        trial = values[which] = low + (high - low) * rng.random()
        if _log_joint(prior, values, count, loss, penalty) >= level:
            break
        low, high = (low, trial) if trial > start else (trial, high)


@in_place
def draw_locals(prior: Mixture, values: ndarray, local: ndarray, rng: Generator) -> None:
    """Draw each coefficient's factor on its prior precision."""
    rate = rate_at(prior, values[DISPERSION], values[SCALE])
    for j in range(len(local)):
        if prior.horseshoe:  # 1 / (1 + local) is a mixture of exponentials
            mixed = rng.standard_exponential() / (1 + local[j])
            half_square = rate * prior.l2[j] * values[j] ** 2 / 2
            local[j] = rng.standard_exponential() / (mixed + half_square)
        elif prior.l1_ratio > 0:
            local[j] = inverse_gaussian(rate * prior.l1[j] * abs(values[j]), rng)
