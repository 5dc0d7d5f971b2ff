"""One Markov chain for each kind of likelihood: what it holds, and what its warm-up learns.

Quantile loss is sampled through the normal mixture of Kozumi and Kobayashi (2011).
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ...kernels.sampling import gibbs, hamiltonian
from ...kernels.sampling.gaussian import System, empty_factor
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

_SHORT_STEP = 0.4  # below this, the posterior is far from normal
_SIDE_A_SCAN = 12  # a joint draw costs about one scan for every so many rows of its matrix


class Chain(ABC):
    """A state, and a way to move it that leaves the posterior as it is."""

    compiled = True  # if not, its iterations are mostly Python
    warmup = 200  # iterations, unless the user says

    def __init__(self, prior: Mixture, values: ndarray, system: System, rng: Generator) -> None:
        self.prior, self.system, self.rng = prior, system, rng
        self.state = State(values.copy(), np.ones(len(prior.l1)), np.array([0.5, 0.3]))

    @abstractmethod
    def advance(self, trace: ndarray, learning_rate: float) -> None:
        """Fill each row with the values after one more iteration, and tune the proposals."""

    @abstractmethod
    def adapt(self, trace: ndarray) -> None:
        """Learn from a window of the warm-up."""

    def _prior_dominates(self) -> bool:
        """Whether most coefficients follow the prior, and so hold its scale where it is."""
        norms, ridge = self.system.norms, np.empty(len(self.prior.l1))
        fill_ridge(self.prior, self.state.values, self.state.local, ridge)
        return bool(self.system.wide or np.sum(norms / (norms + ridge)) < len(norms) / 2)


class GaussianChain(Chain):
    """Squared loss, under which the point is exactly normal given the scales."""

    def __init__(
        self, prior: Mixture, values: ndarray, system: System, dof: float, rng: Generator
    ) -> None:
        super().__init__(prior, values, system, rng)
        switches = prior.horseshoe and system.wide
        self.schedule = gibbs.Schedule(
            dof, joint=True, moves=4 if switches else 1, scans=int(prior.horseshoe)
        )
        if not prior.horseshoe:
            self.warmup = 100
        self.order = np.zeros(len(prior.l1), np.uintp)
        self.products = np.empty((2, len(prior.l1))) if switches else None
        if not prior.strength:  # chains that start apart put R-hat to the test
            self.state.values[SCALE] += rng.standard_normal()

    def advance(self, trace: ndarray, learning_rate: float) -> None:
        factored, trial = empty_factor(self.system), empty_factor(self.system)
        room = factored, trial._replace(scattered=factored.scattered), self.order, self.products
        gibbs.sweep(
            self.system,
            self.prior,
            self.state,
            self.schedule,
            *room,
            learning_rate,
            self.rng,
            trace,
        )

    def adapt(self, trace: ndarray) -> None:
        """Leave out the factorisations that the posterior's shape does not call for."""
        if not self.prior.horseshoe:
            scale_sticks = self._prior_dominates() or 0 < self.schedule.dof < 3 * len(self.prior.l1)
            scans = self._scans_enough(trace[len(trace) // 4 :])
            self.schedule = gibbs.Schedule(self.schedule.dof, not scans, int(scale_sticks), scans)

    def _scans_enough(self, trace: ndarray) -> int:
        """How many scans do the work of a joint draw, or 0 if they would cost more.

        A scan moves each value by its variance given the others, and has its whole variance to go.
        """
        size, affordable = len(self.prior.l1), len(self.system.target) // _SIDE_A_SCAN
        if len(trace) < 30 or not affordable:
            return 0
        variance = trace.var(axis=0)
        slowest = max(
            (variance[:size] * self.system.norms).max() / np.exp(trace[:, DISPERSION].mean()),
            variance[DISPERSION] * (size + self.schedule.dof / 2),
            variance[SCALE] * size,
        )
        # On wide data the local factors hold a joint draw back too.
        worthwhile = slowest < affordable * (5 if self.system.wide else 1)
        return min(math.ceil(slowest), affordable) if worthwhile else 0


class QuantileChain(GaussianChain):
    """Absolute and quantile loss: half |r| + tilt r. Laplace noise is a mixture of normals."""

    compiled = False

    def __init__(
        self,
        prior: Mixture,
        values: ndarray,
        system: System,
        dof: float,
        coords: Coordinates,
        loss: PiecewiseLinear,
        target: ndarray,
        rng: Generator,
    ) -> None:
        self.coords, self.target = coords, target
        _, left, right = loss.pieces(target)
        self.half = coords.counts * (right - left) / 2
        self.tilt = coords.counts * -(left + right) / 2
        self.count = coords.design.total_weight if dof else 0.0
        # A tilt makes the normal's target depend on φ, which must then wait for the next draw.
        super().__init__(prior, values, system, 0.0 if self.tilt.any() else dof, rng)
        self.warmup = Chain.warmup
        super().advance(np.empty((1, len(values))), 0.0)

    def advance(self, trace: ndarray, learning_rate: float) -> None:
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
            super().advance(trace[t : t + 1], learning_rate)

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
        self.phase = np.empty((4, len(values) + DISPERSION))
        self.rescalings = 4 if prior.horseshoe else int(not prior.strength)
        self.horseshoe_moves = 8 if prior.horseshoe else None

    def advance(self, trace: ndarray, learning_rate: float) -> None:
        moves, room = (
            (self.rescalings, self.horseshoe_moves),
            (empty_factor(self.system), self.phase),
        )
        rest = self.system, self.prior, self.state, *moves, *room, learning_rate, self.rng, trace
        if shared := self.likelihood.compiled:
            own = shared._replace(tables=shared.tables.copy(), scores=shared.scores.copy())
            hamiltonian.run_compiled(own, *rest)
        else:
            with np.errstate(all="ignore"):
                hamiltonian.run(self.likelihood, *rest)

    def adapt(self, trace: ndarray) -> None:
        recent = trace[len(trace) // 3 :, :DISPERSION]
        with np.errstate(all="ignore"):
            self.system = self.likelihood.surrogate(recent[:: max(len(recent) // 24, 1)])
        if not self.prior.horseshoe:
            scale_sticks = not self.prior.strength and self._prior_dominates()
            self.rescalings = int(
                scale_sticks or self.state.steps[hamiltonian.STEP_SIZE] < _SHORT_STEP
            )
