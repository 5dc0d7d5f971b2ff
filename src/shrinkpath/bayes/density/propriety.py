"""The ways in which a posterior can be improper. Each is a `NoOptimumError`."""

from dataclasses import replace

import numpy as np

from ...errors import NoOptimumError
from ...kernels.sampling.gaussian import System
from ...problem import Problem
from ...solvers import make_solver
from .coordinates import Coordinates
from .priors import Jeffreys, Prior
from .systems import flat_root


def require_rows(coords: Coordinates, dispersion: float | None) -> None:
    """Each coefficient with a flat prior needs a row, and an unknown φ one more."""
    design, flat = coords.design, len(coords.free) + coords.design.intercept
    if flat > design.n or (not dispersion and design.total_weight < flat + 1 - 1e-9):
        raise NoOptimumError(
            f"The posterior is improper: {flat} coefficients, with any intercept, have no "
            f"penalty, and {min(design.n, design.total_weight):g} rows are too few for them. "
            "Use prior='horseshoe' or 'laplace', with a positive penalty_factor."
        )


def require_noise(system: System) -> None:
    if system.total <= 0:
        raise NoOptimumError(
            "The posterior is improper: y is constant, or exactly fitted by columns that "
            "have no penalty, so its noise has no scale. Give one as dispersion."
        )


def require_peak(problem: Problem, coords: Coordinates, prior: Prior) -> None:
    """A smooth likelihood must fall in every direction that the prior leaves flat."""
    if not len(coords.free):
        return
    places = np.arange(len(coords.shrunk), len(coords.columns))
    free = problem.design.block(coords.free, coords.scaling.take(places))
    flat_root(free.Z.gram(free.weights))  # refuses collinear columns
    if isinstance(prior, Jeffreys):
        return
    factor = np.full(problem.design.p, np.inf)
    factor[coords.free] = 0.0
    unpenalised = replace(problem, penalty=replace(problem.penalty, factor=factor))
    try:
        make_solver(unpenalised, 1).solve(np.zeros(1))
    except NoOptimumError:
        raise NoOptimumError(
            "The posterior is improper: columns that have no penalty separate the classes "
            "(or the zero counts), so the likelihood never falls as their coefficients "
            "grow. Use prior='jeffreys', or prior='laplace' with a positive penalty_factor."
        ) from None
