"""Moves of the horseshoe's local factors between the spike at 0 and the tail.

A factor is 1 / λ², where λ is half-Cauchy. Given its coefficient, it only creeps between the two.
"""

import numpy as np
from numpy import ndarray, uintp
from numpy.random import Generator

from . import gaussian
from .cholesky import solve
from .compile import inlined, step
from .gaussian import Factor, System, add_multiple, dot
from .mixtures import DISPERSION, SCALE, Mixture

_BIRTHS = 0.05  # the share of the spike that is offered the tail in one iteration


@inlined
def jump(system: System, prior: Mixture, values: ndarray, local: ndarray, rng: Generator) -> None:
    """Redraw each horseshoe factor with its coefficient integrated out, and then the coefficient.

    Half the proposals come from the prior, and half from a half-Cauchy as wide as the likelihood.
    """
    variance = np.exp(2 * prior.shape * values[DISPERSION])
    unit, left = variance * np.exp(-2 * values[SCALE]), gaussian.residual(system, values)
    for j in range(len(local)):
        norm, column, typical = system.norms[j], system.matrix[j], unit * prior.l2[j]
        pull = (dot(column, left) if system.wide else left[j]) + norm * values[j]
        other = norm + typical
        old = typical * local[j]
        new = typical if rng.random() < 0.5 else other
        new *= (rng.standard_normal() / rng.standard_normal()) ** 2
        # The odds are the likelihood times the prior, over the proposal's density.
        odds = np.exp(pull**2 / (2 * variance) * (1 / (norm + new) - 1 / (norm + old)))
        odds *= np.sqrt(new * (norm + old) / (old * (norm + new)))
        tilt = np.sqrt(other / typical)
        odds *= 1 + tilt * (typical + old) / (other + old)
        odds /= 1 + tilt * (typical + new) / (other + new)
        if rng.random() < odds:
            local[j] = new / typical
        precision = norm + typical * local[j]
        value = pull / precision + np.sqrt(variance / precision) * rng.standard_normal()
        add_multiple(left, values[j] - value, column)
        values[j] = value


@inlined
def switch(system: System, factored: Factor, local: ndarray, sd: float, rng: Generator) -> None:
    """Move factors into and out of the tail with every coefficient integrated out, for wide data.

    There the other coefficients can fit anything, so holding them would hold this one. A move
    changes the factored matrix by one rank, and `factored` is kept up to date.
    """
    ridge, upper, solved = factored.ridge, factored.upper, factored.solved
    tail = max(10.0, len(local) / 20)  # the λ above which the prior puts a dozen of them
    spike = np.arctan(tail)  # π / 2 times the prior's mass there
    for j in range(len(local)):
        old = 1 / np.sqrt(local[j])
        if old < tail and rng.random() > _BIRTHS:
            continue
        uniform = 1 - rng.random()
        new = tail / uniform**2 if old < tail else np.tan(spike * uniform)
        large = max(old, new)
        birth = 2 * large * np.sqrt(large / tail) / ((1 + large**2) * spike * _BIRTHS)

        column, moved = system.matrix[j], ridge[j] * (old / new) ** 2
        direction = column.copy()
        solve(upper, len(upper), direction)
        change, pull = 1 / moved - 1 / ridge[j], dot(column, solved)
        growth = 1 + change * dot(column, direction)  # of the determinant
        if not 1e-7 < growth < 1e7:  # rounding would decide
            continue
        odds = np.exp(change * pull**2 / (2 * sd**2 * growth)) / np.sqrt(growth)
        if rng.random() < (odds * birth if old < tail else odds / birth):
            ridge[j], local[j] = moved, 1 / new**2
            add_multiple(solved, -change * pull / growth, direction)
            _add_rank(upper, change, column.copy())


@step
def _add_rank(upper: ndarray, multiple: float, vector: ndarray) -> None:
    """Make `upper` the factor of U'U + multiple vector vector', using up `vector`."""
    size = len(vector)
    for i in range(size):
        lead = vector[i] / upper[i, i]
        stretch = np.sqrt(1 + multiple * lead**2)
        upper[i, i] *= stretch
        share = multiple * lead / stretch
        for j in range(uintp(i + 1), uintp(size)):
            vector[j] -= lead * upper[i, j]
            upper[i, j] = stretch * upper[i, j] + share * vector[j]
        multiple /= stretch**2
