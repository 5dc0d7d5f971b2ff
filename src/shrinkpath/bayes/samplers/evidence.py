"""Empirical Bayes where the marginal likelihood has no closed form."""

import numpy as np
from numpy import ndarray
from scipy import special

from ...kernels.sampling.scale_mixtures import DISPERSION, SCALE, Mixture, log_normaliser, rate_at

_POINTS = 400


def best_strength(prior: Mixture, values: ndarray) -> float:
    """The n alpha at which the marginal likelihood peaks, from draws under the hyperprior.

    The evidence for a strength is the posterior mean of p(c | strength, φ) / p(c | φ), where the
    denominator integrates the hyperprior out. Each draw thus adds a smooth curve.
    """
    values = values.reshape(-1, values.shape[-1])
    coef, log_dispersion = values[:, : len(prior.l1)], values[:, DISPERSION, None]
    penalty = (np.abs(coef) @ prior.l1 + coef**2 @ prior.l2 / 2)[:, None]

    margin = 6 / np.sqrt(len(prior.l1))
    log_scales = np.linspace(
        values[:, SCALE].min() - margin, values[:, SCALE].max() + margin, _POINTS
    )[::-1]
    rates = np.array([rate_at(prior, 0.0, log_scale) for log_scale in log_scales])
    normalisers = np.array([log_normaliser(prior, rate) for rate in rates])
    distance = log_scales - prior.shape * log_dispersion - np.log(prior.reference)
    joint = -rates * penalty - normalisers - np.logaddexp(distance, -distance)
    joint -= (np.exp(log_scales) / prior.ceiling) ** 2
    marginal = special.logsumexp(joint, axis=1, keepdims=True)

    drawn = np.interp(-values[:, SCALE], -log_scales, np.log(rates)) + log_dispersion[:, 0]
    candidates = np.linspace(np.quantile(drawn, 0.005), np.quantile(drawn, 0.995), _POINTS)
    log_rates = candidates - log_dispersion
    heights = -np.exp(log_rates) * penalty - np.interp(log_rates, np.log(rates), normalisers)
    return float(np.exp(candidates[special.logsumexp(heights - marginal, axis=0).argmax()]))
