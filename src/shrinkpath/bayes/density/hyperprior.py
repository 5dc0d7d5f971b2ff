"""A prior on some data as kernels take it, with the hyperprior on its global scale.

That is a half-Cauchy (Gelman, 2006). The horseshoe's scale on wide data, and its slab for classes,
adapt those of Piironen and Vehtari (2017).
"""

import numpy as np

from ...kernels.sampling.scale_mixtures import Mixture
from ...losses import Classifier
from ...problem import Problem
from .coordinates import Coordinates
from .priors import Horseshoe, Prior


def as_mixture(
    problem: Problem, coords: Coordinates, prior: Prior, dispersion: float | None, gaussian: bool
) -> Mixture:
    """The prior with its strength left to be learnt. If `gaussian`, φ is a variance."""
    spread = problem.design.scaling.spread[coords.shrunk]
    l1, l2 = prior.weights(problem.penalty.factor[coords.shrunk])
    l1, l2 = np.tile(l1 / spread, coords.outputs), np.tile(l2 / spread**2, coords.outputs)
    n, p, shape = problem.design.total_weight, len(spread), 0.5 if gaussian else 1.0
    if not p:  # there is nothing to learn a strength from, and nothing for it to act on
        return Mixture(l1, l2, prior.l1_ratio, False, 1.0, 1.0, shape, np.inf, 0.0)

    horseshoe = isinstance(prior, Horseshoe)
    size = float(np.exp(np.log(l1 + np.sqrt(l2)).mean()))  # of an effect of 1 for each sd
    reference = 1.0 if horseshoe else size
    # Wide data can't bound σ from below, so a scale that lets far more than n coefficients escape
    # the spike would draw σ to 0. About k of them escape at k / (p - k) / √n.
    if horseshoe and dispersion is None and p > n:
        reference = min(4 * n**0.5 / (p - n), 1.0)
    # On separable classes the evidence grows with the scale, as the flat intercept gains room, and
    # it outgrows any Cauchy tail. Scores beyond about 20 change no probability.
    ceiling, slab = np.inf, 0.0
    if isinstance(problem.loss, Classifier) and not gaussian:
        ceiling, slab = (size * 30 / p, 0.01) if horseshoe else (size * 10 / p**0.5, 0.0)
    return Mixture(l1, l2, prior.l1_ratio, horseshoe, 0.0, reference, shape, ceiling, slab)
