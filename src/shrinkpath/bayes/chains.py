"""One Markov chain for each kind of likelihood. Each draws the prior's scales, then the point."""

from abc import ABC, abstractmethod

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..kernels import gibbs
from ..kernels.gaussian import System
from ..kernels.mixtures import (
    DISPERSION,
    SCALE,
    Mixture,
    draw_scales,
    fill_laplace_precisions,
    ridge_at,
)
from ..losses import PiecewiseLinear
from . import systems
from .layout import Layout


class Chain(ABC):
    """A state, and a way to move it that leaves the posterior as it is."""

    system: System

    def __init__(self, prior: Mixture, values: ndarray, rng: Generator) -> None:
        self.prior, self.rng = prior, rng
        self.state = gibbs.State(values.copy(), np.ones(len(prior.l1)), np.full(2, 0.3))

    @abstractmethod
    def advance(self, trace: ndarray, gain: float) -> None:
        """Fill each row with the values after one more iteration. A `gain` tunes the proposals."""

    @abstractmethod
    def adapt(self, trace: ndarray) -> None:
        """Learn from a stretch of the warm-up."""

    def _scale_crawls(self) -> bool:
        """Whether most coefficients follow the prior, and so hold its scale where it is."""
        norms = self.system.norms
        ridge = ridge_at(self.prior, self.state.local, *self.state.values[DISPERSION:])
        informed = np.sum(norms / (norms + ridge))
        return bool(self.prior.horseshoe or self.system.wide or informed < len(norms) / 2)


class ConditionalChain(Chain):
    """A chain whose point is exactly normal, given the scales. It first draws the point."""

    def __init__(self, prior: Mixture, values: ndarray, rng: Generator, freedom: float) -> None:
        super().__init__(prior, values, rng)
        self.freedom, self.moves = freedom, 1
        if not prior.strength:  # chains that start apart put R-hat to the test
            self.state.values[SCALE] += rng.standard_normal()

    def adapt(self, trace: ndarray) -> None:
        """Keep the moves that cost a further factorisation only where the scales would crawl."""
        self.moves = int(self._scale_crawls() or 0 < self.freedom < 3 * len(self.prior.l1))
        if self.prior.horseshoe and self.system.wide:
            self.moves = 3

    def _draw_point(self, freedom: float, moves: int, gain: float) -> None:
        gibbs.draw_point(self.system, self.prior, self.state, freedom, moves, gain, self.rng)


class GaussianChain(ConditionalChain):
    """Squared loss. Its system never changes, so whole runs of iterations stay in one kernel."""

    def __init__(
        self, prior: Mixture, values: ndarray, rng: Generator, freedom: float, system: System
    ) -> None:
        super().__init__(prior, values, rng, freedom)
        self.system = system
        self._draw_point(0.0, 0, 0.0)

    def advance(self, trace: ndarray, gain: float) -> None:
        system, prior, state = self.system, self.prior, self.state
        gibbs.sweep(system, prior, state, self.freedom, self.moves, gain, self.rng, trace)


class QuantileChain(ConditionalChain):
    """Absolute and quantile loss: half |r| + tilt r. Laplace noise is a mixture of normals."""

    def __init__(
        self,
        prior: Mixture,
        values: ndarray,
        rng: Generator,
        freedom: float,
        layout: Layout,
        loss: PiecewiseLinear,
        target: ndarray,
    ) -> None:
        super().__init__(prior, values, rng, freedom)
        self.layout, self.target = layout, target
        _, left, right = loss.pieces(target)
        self.half, self.tilt = (
            layout.counts * (right - left) / 2,
            layout.counts * -(left + right) / 2,
        )
        self.system = systems.from_rows(layout, layout.counts, target)
        self._draw_point(0.0, 0, 0.0)

    def advance(self, trace: ndarray, gain: float) -> None:
        (values, local, _), layout = self.state, self.layout
        count = layout.design.total_weight if self.freedom else 0.0
        # A tilt makes the normal's target depend on φ, which must then wait for the next draw.
        freedom = 0.0 if self.tilt.any() else self.freedom
        for row in trace:
            residual = self.target - layout.block.Z.times(values[None, : len(layout.columns)])[0]
            residual -= values[len(layout.columns) : layout.width].sum()
            loss = self.half @ np.abs(residual) + self.tilt @ residual
            draw_scales(self.prior, values, local, count, loss, self.rng)
            dispersion = np.exp(values[DISPERSION])
            weights = self.half / dispersion * residual
            fill_laplace_precisions(weights, self.rng)
            weights *= self.half**2
            target = self.target + dispersion * self.tilt / weights
            self.system = systems.from_rows(layout, weights, target)
            self._draw_point(freedom, self.moves, gain)
            row[:] = values
