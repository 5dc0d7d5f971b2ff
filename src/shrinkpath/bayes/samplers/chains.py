"""One Markov chain for each kind of likelihood: what it holds, and what its warm-up learns."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ...kernels.sampling import gibbs, hamiltonian
from ...kernels.sampling.gaussian import System, room_for
from ...kernels.sampling.scale_mixtures import (
    DISPERSION,
    SCALE,
    Mixture,
    State,
    draw_locals,
    draw_scales,
    fill_laplace_precisions,
    fill_ridge,
)
from ...losses import PiecewiseLinear
from ..density import systems
from ..density.coordinates import Coordinates
from ..density.likelihoods import Likelihood

_SHORT_STRIDE = 0.4  # below this, the posterior is far from normal


class Chain(ABC):
    """A state, and a way to move it that leaves the posterior as it is."""

    compiled = True  # if not, its iterations are mostly Python
    warmup = 200  # iterations, unless the user says

    def __init__(self, prior: Mixture, values: ndarray, system: System, rng: Generator) -> None:
        self.prior, self.system, self.rng = prior, system, rng
        self.state = State(values.copy(), np.ones(len(prior.l1)), np.array([0.5, 0.3]))

    @abstractmethod
    def advance(self, trace: ndarray, gain: float) -> None:
        """Fill each row with the values after one more iteration. A `gain` tunes the proposals."""

    @abstractmethod
    def adapt(self, trace: ndarray) -> None:
        """Learn from a stretch of the warm-up."""

    def _scale_crawls(self) -> bool:
        """Whether most coefficients follow the prior, and so hold its scale where it is."""
        norms, ridge = self.system.norms, np.empty(len(self.prior.l1))
        fill_ridge(self.prior, self.state.values, self.state.local, ridge)
        return bool(self.system.wide or np.sum(norms / (norms + ridge)) < len(norms) / 2)


class GaussianChain(Chain):
    """Squared loss, under which the point is exactly normal given the scales."""

    def __init__(
        self, prior: Mixture, values: ndarray, system: System, freedom: float, rng: Generator
    ) -> None:
        super().__init__(prior, values, system, rng)
        switches = prior.horseshoe and system.wide
        self.plan = gibbs.Plan(freedom, True, 4 if switches else 1, int(prior.horseshoe))
        if not prior.horseshoe:
            self.warmup = 100
        self.order = np.zeros(len(prior.l1), np.uintp)
        self.views = np.empty((2, len(prior.l1))) if switches else None
        if not prior.strength:  # chains that start apart put R-hat to the test
            self.state.values[SCALE] += rng.standard_normal()

    def advance(self, trace: ndarray, gain: float) -> None:
        factored, trial = room_for(self.system), room_for(self.system)
        room = factored, trial._replace(scattered=factored.scattered), self.order, self.views
        gibbs.sweep(self.system, self.prior, self.state, self.plan, *room, gain, self.rng, trace)

    def adapt(self, trace: ndarray) -> None:
        """Leave out the factorisations that the posterior's shape does not call for."""
        if not self.prior.horseshoe:
            crawls = self._scale_crawls() or 0 < self.plan.freedom < 3 * len(self.prior.l1)
            scans = self._scans_enough(trace[len(trace) // 4 :])
            self.plan = gibbs.Plan(self.plan.freedom, not scans, int(crawls), scans)

    def _scans_enough(self, trace: ndarray) -> int:
        """How many scans do the work of a joint draw, or 0 if they would cost more.

        A scan moves each value by its variance given the others, and has its whole variance to go.
        """
        size, price = len(self.prior.l1), len(self.system.target) // 12
        if len(trace) < 30 or not price:
            return 0
        variance = trace.var(axis=0)
        slowest = max(
            (variance[:size] * self.system.norms).max() / np.exp(trace[:, DISPERSION].mean()),
            variance[DISPERSION] * (size + self.plan.freedom / 2),
            variance[SCALE] * size,
        )
        # On wide data the local factors hold a joint draw back too.
        worthwhile = slowest < price * (5 if self.system.wide else 1)
        return min(math.ceil(slowest), price) if worthwhile else 0


class QuantileChain(GaussianChain):
    """Absolute and quantile loss: half |r| + tilt r. Laplace noise is a mixture of normals."""

    compiled = False

    def __init__(
        self,
        prior: Mixture,
        values: ndarray,
        system: System,
        freedom: float,
        coords: Coordinates,
        loss: PiecewiseLinear,
        target: ndarray,
        rng: Generator,
    ) -> None:
        self.coords, self.target = coords, target
        _, left, right = loss.pieces(target)
        self.half = coords.counts * (right - left) / 2
        self.tilt = coords.counts * -(left + right) / 2
        self.count = coords.design.total_weight if freedom else 0.0
        # A tilt makes the normal's target depend on φ, which must then wait for the next draw.
        super().__init__(prior, values, system, 0.0 if self.tilt.any() else freedom, rng)
        self.warmup = Chain.warmup
        super().advance(np.empty((1, len(values))), 0.0)

    def advance(self, trace: ndarray, gain: float) -> None:
        (values, local, _), coords = self.state, self.coords
        for t in range(len(trace)):
            residual = self.target - coords.scores(values[:DISPERSION])[0]
            loss = self.half @ np.abs(residual) + self.tilt @ residual
            draw_scales(self.prior, values, local, self.count, loss, self.rng)
            draw_locals(self.prior, values, local, self.rng)
            dispersion = np.exp(values[DISPERSION])
            weights = self.half / dispersion * residual
            fill_laplace_precisions(weights, self.rng)
            weights *= self.half**2
            target = self.target + dispersion * self.tilt / weights
            self.system = systems.from_rows(coords, weights, target)
            super().advance(trace[t : t + 1], gain)

    def _scans_enough(self, trace: ndarray) -> int:
        return 0  # each new system costs more than its factor does


class HamiltonianChain(Chain):
    """Smooth losses. `system` is the normal approximation that steers it."""

    def __init__(
        self,
        prior: Mixture,
        values: ndarray,
        system: System,
        likelihood: Likelihood,
        rng: Generator,
    ) -> None:
        super().__init__(prior, values, system, rng)
        self.likelihood, self.compiled = likelihood, likelihood.compiled is not None
        self.path = np.empty((4, len(values) + DISPERSION))
        self.stretches = 4 if prior.horseshoe else int(not prior.strength)
        self.transfers = 8 if prior.horseshoe else None

    def advance(self, trace: ndarray, gain: float) -> None:
        moves, room = (self.stretches, self.transfers), (room_for(self.system), self.path)
        rest = self.system, self.prior, self.state, *moves, *room, gain, self.rng, trace
        if runs := self.likelihood.compiled:
            runs = runs._replace(tables=runs.tables.copy(), scores=runs.scores.copy())
            hamiltonian.roam_compiled(runs, *rest)
        else:
            with np.errstate(all="ignore"):
                hamiltonian.roam(self.likelihood, *rest)

    def adapt(self, trace: ndarray) -> None:
        recent = trace[len(trace) // 3 :, :DISPERSION]
        with np.errstate(all="ignore"):
            self.system = self.likelihood.surrogate(recent[:: max(len(recent) // 24, 1)])
        if not self.prior.horseshoe:
            crawls = not self.prior.strength and self._scale_crawls()
            self.stretches = int(crawls or self.state.steps[hamiltonian.STRIDE] < _SHORT_STRIDE)
