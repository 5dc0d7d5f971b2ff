"""The chain for smooth losses: Hamiltonian Monte Carlo around a normal approximation.

Given the prior's scales, the dynamics of a quadratic likelihood are solved exactly, and only the
rest is integrated in steps. So one or two gradients give a nearly independent point where the
posterior is nearly normal, and a Metropolis test makes the draw exact where it is not.
"""

import math

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..kernels.gaussian import System
from ..kernels.hamiltonian import MEAN, POSITION, RIDGE, kick, launch
from ..kernels.mixtures import DISPERSION, SCALE, Mixture, log_hyperprior, log_normaliser, rate_at
from ..threads import checkpoint
from .chains import Chain
from .likelihoods import Likelihood

_MOST_STEPS = 32
_ACCEPTANCE = 0.85
_SHORT_STEP = 0.4  # below this, the posterior is far from normal


def climb(likelihood: Likelihood, prior: Mixture, values: ndarray, rng: Generator) -> System:
    """Move `values` near a mode by damped Newton steps, and return the quadratic there."""
    point, local = values[:DISPERSION], np.ones(len(prior.l1))
    with np.errstate(all="ignore"):
        for _ in range(100):
            checkpoint()
            system = likelihood.surrogate(point[None])
            path = launch(system, prior, values, local, False, 0.0, rng)[0]

            def height(trial: ndarray, ridge: ndarray = path[RIDGE]) -> float:
                return likelihood.energy(likelihood.scores(trial)) + ridge @ trial**2 / 2

            before, move = height(point), path[MEAN] - point
            while not (after := height(point + move)) <= before and move.any():
                move *= 0.5 * (np.abs(move).max() > 1e-12)
            point += move
            if not before - after > 0.01:
                break
    return system


class HamiltonianChain(Chain):
    def __init__(
        self,
        prior: Mixture,
        values: ndarray,
        rng: Generator,
        likelihood: Likelihood,
        system: System,
    ) -> None:
        super().__init__(prior, values, rng)
        self.likelihood, self.system, self.step = likelihood, system, 0.5
        self.scores = likelihood.scores(values[:DISPERSION])
        self.energy = likelihood.energy(self.scores)
        self.stretches = not prior.strength

    def advance(self, trace: ndarray, gain: float) -> None:
        with np.errstate(all="ignore"):
            for row in trace:
                self._travel(gain)
                if self.stretches:
                    self._stretch(gain)
                row[:] = self.state.values

    def adapt(self, trace: ndarray) -> None:
        recent = trace[len(trace) // 3 :, :DISPERSION]
        with np.errstate(all="ignore"):
            self.system = self.likelihood.surrogate(recent[:: max(len(recent) // 24, 1)])
        learnt = not self.prior.strength
        self.stretches = (learnt and self._scale_crawls()) or self.step < _SHORT_STEP

    def _travel(self, gain: float) -> None:
        system, rng, (values, local, _) = self.system, self.rng, self.state
        # A quarter turn would forget the start of a normal, and a little more serves wider tails.
        # The turn and its steps vary, so that no resonance or sharp corner can hold the chain.
        turn, step = 1.65 + 0.8 * rng.random(), self.step * (0.6 + 0.8 * rng.random())
        steps = min(math.ceil(turn / step), _MOST_STEPS)
        step = min(step, turn / steps)
        path, upper, before = launch(system, self.prior, values, local, True, step / 2, rng)
        for left in range(steps, 0, -1):
            gradient = self.likelihood.gradient(path[POSITION])
            after = kick(system, path, upper, gradient, step, left == 1)
        chance = self._try(path[POSITION], before - after)[1]
        self.step = min(self.step * math.exp(gain * (chance - _ACCEPTANCE)), 4.0)

    def _stretch(self, gain: float) -> None:
        """Scale t and the shrunken coefficients together, as neither can go far on its own.

        Given alpha, scale the whole point: separable classes leave it a long, narrow cone.
        """
        (values, _, steps), prior = self.state, self.prior
        count, change = len(prior.l1), steps[SCALE] * self.rng.standard_normal()
        point = values[:DISPERSION].copy()
        scaled = point if prior.strength else point[:count]
        scaled *= math.exp(change)
        gained = len(scaled) * change + self._log_prior(point[:count], values[SCALE] + change)
        accepted, chance = self._try(point, gained - self._log_prior(values[:count], values[SCALE]))
        values[SCALE] += change * (accepted and not prior.strength)
        steps[SCALE] *= math.exp(gain * (chance - 0.4))

    def _log_prior(self, coef: ndarray, log_scale: float) -> float:
        prior = self.prior
        rate = rate_at(prior, 0.0, log_scale)
        l2 = prior.l2 * self.state.local if prior.horseshoe else prior.l2
        penalty = prior.l1 @ np.abs(coef) + l2 @ coef**2 / 2
        scale = log_hyperprior(prior, 0.0, log_scale) - log_normaliser(prior, rate)
        return scale - rate * penalty - prior.slab * (coef @ coef) / 2

    def _try(self, point: ndarray, gained: float) -> tuple[bool, float]:
        """The Metropolis test, given the log odds from all but the likelihood."""
        scores = self.likelihood.scores(point)
        energy = self.likelihood.energy(scores)
        gained += self.energy - energy
        chance = 0.0 if math.isnan(gained) else math.exp(min(gained, 0.0))
        accepted = self.rng.random() < chance
        if accepted:
            self.state.values[:DISPERSION], self.scores, self.energy = point, scores, energy
        return accepted, chance
