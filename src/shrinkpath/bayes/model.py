"""A problem read as a likelihood and a prior: the checks that it has a posterior, and its draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..errors import NoOptimumError
from ..kernels.gaussian import System
from ..kernels.mixtures import DISPERSION, SCALE, Mixture
from ..losses import Classifier, PiecewiseLinear, Squared
from ..problem import Problem
from ..solvers import make_solver
from ..threads import parallel_map
from . import evidence, systems
from .chains import Chain, GaussianChain, QuantileChain
from .checks import MOST_FACTORED, require_factorable
from .conjugate import Conjugate
from .hamiltonian import HamiltonianChain, climb
from .layout import Layout
from .likelihoods import JeffreysLikelihood, Likelihood
from .priors import Horseshoe, Jeffreys, Prior
from .sampler import sample


class Run(NamedTuple):
    """How much to draw."""

    draws: int
    chains: int
    warmup: int | None
    thin: int | None


class Model:
    """A likelihood and a prior on some data. `dispersion` is φ, or None if it is unknown."""

    def __init__(self, problem: Problem, prior: Prior, dispersion: float | None) -> None:
        self.problem, self.prior, self.design = problem, prior, problem.design
        self.gaussian = isinstance(problem.loss, Squared)
        self.smooth = not self.gaussian and not isinstance(problem.loss, PiecewiseLinear)
        self.dispersion = dispersion
        side = min(self.design.n, np.isfinite(problem.penalty.factor).sum()) * problem.loss.outputs
        require_factorable(side)
        narrow = self.design.p <= min(self.design.n, MOST_FACTORED)
        self.from_moments = self.gaussian and (narrow or not self.design.in_memory)
        if self.from_moments:
            self.design.moments  # noqa: B018 - asked first, it is the only pass over the rows
        self.layout = Layout(problem, prior.shrinks)
        self.freedom = 0.0 if self.dispersion else self.design.total_weight - self.layout.flat_size
        self._require_proper()

    def mixture(self, strength: float) -> Mixture:
        """The prior as kernels take it, for n alpha, or 0 to learn that."""
        shrunk, outputs = self.layout.shrunk, self.layout.outputs
        spread = self.design.scaling.spread[shrunk]
        l1, l2 = self.prior.weights(self.problem.penalty.factor[shrunk])
        l1, l2 = np.tile(l1 / spread, outputs), np.tile(l2 / spread**2, outputs)
        horseshoe = isinstance(self.prior, Horseshoe)
        if not len(shrunk):
            size = strength = 1.0  # there is nothing to learn it from, and nothing for it to act on
        else:  # the scale of a typical column's effect of 1 for each of its sds
            size = float(np.exp(np.log(l1 + np.sqrt(l2)).mean()))
        reference, shape = 1.0 if horseshoe else size, 0.5 if self.gaussian else 1.0
        # On separable classes the evidence grows with the scale, as the flat intercept gains room,
        # and it outgrows any Cauchy tail. Scores beyond about 20 change no probability.
        ceiling, slab = np.inf, 0.0
        if isinstance(self.problem.loss, Classifier) and len(shrunk):
            ceiling = size * (30 / len(shrunk) if horseshoe else 10 / len(shrunk) ** 0.5)
            slab = 0.01 * horseshoe
        ratio = self.prior.l1_ratio
        return Mixture(l1, l2, ratio, horseshoe, float(strength), reference, shape, ceiling, slab)

    def best_strength(self, run: Run, rng: Generator) -> float:
        """The n alpha of the largest marginal likelihood."""
        if not self.layout.shrunk_size:
            return 0.0
        if self._conjugate:
            return self._conjugate.best_strength()
        values = self.draw(0.0, Run(1000, 4, run.warmup, run.thin), rng)
        return evidence.best_strength(self.mixture(0.0), values)

    def draw(self, strength: float, run: Run, rng: Generator) -> ndarray:
        """Draws of the point, log φ and log t: (chains, draws, values)."""
        prior, streams = self.mixture(strength), rng.spawn(run.chains)
        if conjugate := self._conjugate:
            values = np.empty((run.chains, run.draws, self.layout.size + 2))
            parallel_map(
                lambda k: conjugate.draw(strength, streams[k], values[k]), range(run.chains)
            )
        else:
            chains = parallel_map(self._starter(prior, rng), streams)
            warmup = run.warmup
            if warmup is None:
                warmup = 400 if prior.horseshoe else 100 if self.gaussian else 200
            # On few entries the other chains are mostly Python, which threads would only slow.
            threaded = self.gaussian or self.design.n * self.layout.size > 105_000
            values = sample(chains, run.draws, warmup, run.thin, self._watched, threaded)
        if not self.smooth and self.design.intercept:
            values[..., self.layout.size - 1] += self._quadratic[1]
        return values

    @cached_property
    def _quadratic(self) -> tuple[System, float]:
        """The least-squares system, and the shift that centres its target."""
        if self.from_moments:
            return systems.from_moments(self.layout)
        response = self.design.response
        shift = float(np.median(response)) if self.design.intercept else 0.0
        return systems.from_rows(self.layout, self.layout.counts, response - shift), shift

    @cached_property
    def _conjugate(self) -> Conjugate | None:
        prior = self.mixture(0.0)
        if not self.gaussian or (len(prior.l1) and (prior.horseshoe or prior.l1_ratio > 0)):
            return None
        return Conjugate(self._quadratic[0], prior, self.freedom, self.dispersion)

    def _starter(self, prior: Mixture, rng: Generator) -> Callable[[Generator], Chain]:
        """What makes a chain from its random stream."""
        layout, loss, values = self.layout, self.problem.loss, np.zeros(self.layout.size + 2)
        if self.smooth:
            kind = JeffreysLikelihood if isinstance(self.prior, Jeffreys) else Likelihood
            likelihood = kind(layout, loss)
            if self.design.intercept:
                table = np.zeros((layout.outputs, layout.width))
                table[:, -1] = loss.link(np.atleast_1d(self.design.weights @ self.design.y))
                if likelihood.offset is not None:
                    table[:, -1] -= likelihood.offset @ self.design.weights
                values[:DISPERSION] = layout.pull(table)
            values[SCALE] = np.log(
                min(prior.reference / (1 + len(prior.l1)) ** 0.25, prior.ceiling)
            )
            system = climb(likelihood, prior, values, rng)
            return partial(HamiltonianChain, prior, values, likelihood=likelihood, system=system)

        system, shift = self._quadratic
        log_sd = np.log(system.total / self.design.total_weight or 1.0) / 2
        values[DISPERSION] = np.log(self.dispersion) if self.dispersion else log_sd / prior.shape
        values[SCALE] = log_sd + np.log(prior.reference) - np.log(1 + len(layout.shrunk)) / 2
        if not isinstance(loss, PiecewiseLinear):
            return partial(GaussianChain, prior, values, freedom=self.freedom, system=system)
        target = self.design.response - shift
        return partial(
            QuantileChain,
            prior,
            values,
            freedom=self.freedom,
            layout=layout,
            loss=loss,
            target=target,
        )

    def _watched(self, values: ndarray) -> list[ndarray]:
        coef, intercept = self.layout.in_original_units(values[..., :DISPERSION])
        scales = values[..., DISPERSION:]
        return [coef, np.concatenate([intercept.reshape(*scales.shape[:2], -1), scales], axis=2)]

    def _require_proper(self) -> None:
        layout, design, problem = self.layout, self.design, self.problem
        flat = len(layout.free) + design.intercept
        if flat > design.n or (not self.dispersion and self.freedom < 1 - 1e-9):
            raise NoOptimumError(
                f"The posterior is improper: {flat} coefficients, with any intercept, have no "
                f"penalty, and {min(design.n, design.total_weight):g} rows are too few for them. "
                "Use prior='horseshoe' or 'laplace', with a positive penalty_factor."
            )
        if not self.smooth:
            if self._quadratic[0].total <= 0 and not self.dispersion:
                raise NoOptimumError(
                    "The posterior is improper: y is constant, or exactly fitted by columns that "
                    "have no penalty, so its noise has no scale. Give one as dispersion."
                )
        elif len(layout.free):
            places = np.arange(len(layout.shrunk), len(layout.columns))
            free = design.block(layout.free, layout.scaling.take(places))
            systems.flat_root(free.Z.gram(free.weights))  # refuses collinear columns
            if isinstance(self.prior, Jeffreys):
                return
            factor = np.full(design.p, np.inf)
            factor[layout.free] = 0.0
            unpenalised = replace(problem, penalty=replace(problem.penalty, factor=factor))
            try:
                make_solver(unpenalised, 1).solve(np.zeros(1))
            except NoOptimumError:
                raise NoOptimumError(
                    "The posterior is improper: columns that have no penalty separate the classes "
                    "(or the zero counts), so the likelihood never falls as their coefficients "
                    "grow. Use prior='jeffreys', or prior='laplace' with a positive penalty_factor."
                ) from None
