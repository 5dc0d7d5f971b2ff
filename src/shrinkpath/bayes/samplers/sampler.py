"""A problem read as a likelihood and a prior, and the choice of how to draw from it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ...kernels.sampling.gaussian import System
from ...kernels.sampling.scale_mixtures import DISPERSION, SCALE, Mixture
from ...losses import PiecewiseLinear, Squared
from ...problem import Problem
from ...threads import parallel_map
from ..checks import MOST_FACTORED
from ..density import propriety, systems
from ..density.coordinates import Coordinates
from ..density.hyperprior import as_mixture
from ..density.likelihoods import JeffreysLikelihood, Likelihood
from ..density.priors import Jeffreys, Prior
from . import evidence
from .chains import Chain, GaussianChain, HamiltonianChain, QuantileChain
from .conjugate import Conjugate
from .mcmc import Effort, sample

_WORTH_THREADS = 105_000  # entries; on fewer, threads only slow a chain that is mostly Python


class Sampler:
    """A likelihood and a prior on some data. `dispersion` is φ, or None if it is unknown.

    An `expansion` is a quadratic that stands in for the likelihood.
    """

    def __init__(
        self,
        problem: Problem,
        prior: Prior,
        dispersion: float | None,
        expansion: System | None = None,
    ) -> None:
        self.problem, self.prior, self.dispersion = problem, prior, dispersion
        design, squared = problem.design, isinstance(problem.loss, Squared)
        from_moments = squared and (
            design.p <= min(design.n, MOST_FACTORED) or not design.in_memory
        )
        if from_moments:
            design.moments  # noqa: B018 - asked first, it is the only pass over the rows
        self.coords = coords = Coordinates(problem, prior.shrinks)
        self.dof = 0.0 if dispersion else design.total_weight - coords.flat_size
        propriety.require_rows(coords, dispersion)

        # The least-squares system, which a smooth loss lacks, and what centres its target.
        self.system, self.shift = expansion, 0.0
        if from_moments:
            self.system, self.shift = systems.from_moments(coords)
        elif expansion is None and isinstance(problem.loss, Squared | PiecewiseLinear):
            self.shift = float(np.median(design.response)) * design.intercept
            self.system = systems.from_rows(coords, coords.counts, design.response - self.shift)
        if self.system is None:
            propriety.require_peak(problem, coords, prior)
        elif not dispersion:
            propriety.require_noise(self.system)

        self.gaussian = squared or expansion is not None
        self.mixture = mixture = as_mixture(problem, coords, prior, dispersion, self.gaussian)
        self.conjugate = None
        if self.system and self.gaussian and not (mixture.horseshoe or mixture.l1.any()):
            self.conjugate = Conjugate(self.system, mixture, self.dof, dispersion)

    def best_strength(self, effort: Effort, rng: Generator) -> float:
        """The n alpha of the largest marginal likelihood."""
        if not self.coords.shrunk_size:
            return 0.0
        if self.conjugate:
            return self.conjugate.best_strength()
        values = self.draw(0.0, effort._replace(draws=1000, chains=4), rng)
        return evidence.best_strength(self.mixture, values)

    def draw(self, strength: float, effort: Effort, rng: Generator) -> ndarray:
        """The point, log φ and log t, as (chains, draws, values). A strength of 0 is learnt."""
        streams, coords = rng.spawn(effort.chains), self.coords
        if conjugate := self.conjugate:
            values = np.empty((effort.chains, effort.draws, coords.size + 2))
            parallel_map(
                lambda k: conjugate.draw(strength, streams[k], values[k]), range(effort.chains)
            )
        else:
            prior = self.mixture._replace(strength=float(strength or self.mixture.strength))
            chains = parallel_map(self._starter(prior, rng), streams)
            threaded = chains[0].compiled or coords.design.n * coords.size > _WORTH_THREADS
            values = sample(chains, effort, self._watched, threaded)
        if self.shift:
            values[..., coords.size - 1] += self.shift
        return values

    def _starter(self, prior: Mixture, rng: Generator) -> Callable[[Generator], Chain]:
        """What makes a chain from its random stream."""
        coords, loss, system = self.coords, self.problem.loss, self.system
        values = np.zeros(coords.size + 2)
        if system is None:
            kind = JeffreysLikelihood if isinstance(self.prior, Jeffreys) else Likelihood
            likelihood = kind(coords, loss)
            scale = prior.reference / (1 + len(prior.l1)) ** 0.25
            values[SCALE] = np.log(min(scale, prior.ceiling))
            system = likelihood.find_mode(prior, values, rng)
            return partial(HamiltonianChain, prior, values, system, likelihood)

        sd = np.sqrt(system.total / coords.design.total_weight or 1.0)
        values[DISPERSION] = np.log(self.dispersion or sd ** (1 / prior.shape))
        scale = sd * prior.reference / np.sqrt(1 + len(prior.l1))
        values[SCALE] = np.log(min(scale, prior.ceiling))
        if self.gaussian or not isinstance(loss, PiecewiseLinear):
            return partial(GaussianChain, prior, values, system, self.dof)
        target = coords.design.response - self.shift
        return partial(QuantileChain, prior, values, system, self.dof, coords, loss, target)

    def _watched(self, values: ndarray) -> list[ndarray]:
        """What must have mixed: the coefficients, and then the intercepts and scales."""
        coef, intercept = self.coords.in_original_units(values[..., :DISPERSION])
        scales = values[..., DISPERSION:]
        return [coef, np.concatenate([intercept.reshape(*scales.shape[:2], -1), scales], axis=2)]
