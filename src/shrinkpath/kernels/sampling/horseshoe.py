"""Moves of the horseshoe's local factors between the spike at 0 and the tail.

A factor is 1 / λ², where λ is half-Cauchy (Carvalho, Polson and Scott, 2010). Given its
coefficient it only creeps between the two, so these moves integrate the coefficient out.
"""

import numpy as np
from numpy import ndarray, uintp
from numpy.random import Generator

from ..blas import add_image, whiten
from ..cholesky import solve
from ..compile import in_place, step
from .gaussian import Factor, System, assign, dot

_LEAST_SHARE = 1e-5  # of a determinant; below this, rounding would decide
_SPIKE = 0.3  # a ridge above this share of a column's norm changes the fit too little to jump for
_RELOCATIONS = 3  # in an iteration; each costs two passes over A


@in_place
def from_prior(rng: Generator) -> float:
    return (rng.standard_normal() / rng.standard_normal()) ** 2


@in_place
def pick(local: ndarray, rng: Generator) -> tuple[int, float]:
    """A coefficient, chosen in proportion to λ², and the sum of λ² over the others."""
    total = others = 0.0
    for j in range(len(local)):
        total += 1 / local[j]
    chosen, left = 0, total * rng.random() - 1 / local[0]
    while left > 0 and chosen + 1 < len(local):
        chosen += 1
        left -= 1 / local[chosen]
    for j in range(len(local)):
        others += (j != chosen) / local[j]
    return chosen, others


@step
def jump(
    factor: float, unit: float, norm: float, linear: float, spike: float, rng: Generator
) -> float:
    """A Metropolis move of a factor, whose ridge is `unit` times it.

    The coefficient has the likelihood exp(linear c - norm c² / 2), in units of σ. Half the
    proposals come from the prior, and half from a half-Cauchy as wide as the likelihood. No move is
    made between two ridges above `spike`.
    """
    broad, old = norm + unit, unit * factor
    new = (unit if rng.random() < 0.5 else broad) * from_prior(rng)
    if min(old, new) > spike:
        return factor
    # The odds are the likelihood times the prior, over the proposal's density.
    odds = np.exp(linear**2 / 2 * (1 / (norm + new) - 1 / (norm + old)))
    odds *= np.sqrt(new * (norm + old) / (old * (norm + new)))
    tilt = np.sqrt(broad / unit)
    odds *= (1 + tilt * (unit + old) / (broad + old)) / (1 + tilt * (unit + new) / (broad + new))
    return new / unit if rng.random() < odds else factor


@step
def switch(
    system: System, factored: Factor, local: ndarray, sd: float, products: ndarray, rng: Generator
) -> None:
    """Move the factors with all the coefficients integrated out, for wide data.

    There the other coefficients can fit anything, so holding them would hold this one. With M the
    factored matrix, all that matters of a column a is its norm a'M⁻¹a and its linear term
    a'M⁻¹y / σ, which are the two rows of `products`.
    """
    ridge, rows, norms, linears = factored.ridge, factored.rows, products[0], products[1]
    for first in range(0, len(local), len(rows) - 1):
        count = min(len(rows) - 1, len(local) - first)
        for a in range(count + 1):
            assign(rows[a], 1.0, system.matrix[first + a] if a < count else system.target)
        whiten(factored.upper, rows, count + 1)
        for a in range(count):
            norms[first + a] = dot(rows[a], rows[a])
            linears[first + a] = dot(rows[a], rows[count]) / sd

    # Take a large λ from its column, and give it to whichever column it suits. An effect thus
    # passes between correlated columns, with no step that has it in both or in neither.
    for _ in range(_RELOCATIONS):
        giver, others = pick(local, rng)
        given, left = local[giver], from_prior(rng)
        if 1 - norms[giver] / ridge[giver] > _LEAST_SHARE:
            _change(system, factored, local, products, giver, left, 0)
            taker = _suited(ridge, local, products, given, others + 1 / left + 1 / given, rng)
            _change(system, factored, local, products, taker, given, 0)

    for j in range(len(local)):
        share = 1 - norms[j] / ridge[j]  # of the determinant, that is left without this column
        if share > _LEAST_SHARE:
            norm, linear, unit = norms[j] / share, linears[j] / share, ridge[j] / local[j]
            new = jump(local[j], unit, norm, linear, _SPIKE * norm, rng)
            if new != local[j] and unit * new > _LEAST_SHARE * norm:
                _change(system, factored, local, products, j, new, j + 1)


@step
def _suited(
    ridge: ndarray, local: ndarray, products: ndarray, given: float, total: float, rng: Generator
) -> int:
    """Draw the column to have a `given` factor. `total` is the sum of λ², with that one's too."""
    taker, best = 0, -np.inf
    for j in range(len(local)):
        change = (local[j] / given - 1) / ridge[j]
        growth = 1 + change * products[0, j]  # of the determinant
        against = np.sqrt(growth) * (total - 1 / local[j])  # the second is for `pick`'s way back
        log_odds = change * products[1, j] ** 2 / (2 * growth)
        log_odds -= np.log(against * rng.standard_exponential())  # the largest is a draw (Gumbel)
        if log_odds > best and growth > _LEAST_SHARE:
            taker, best = j, log_odds
    return taker


@step
def _change(
    system: System,
    factored: Factor,
    local: ndarray,
    products: ndarray,
    j: int,
    new: float,
    first: int,
) -> None:
    """Change one factor, and so M by one rank. Keep the products from `first` on up to date."""
    ridge, upper, direction = factored.ridge, factored.upper, factored.rows[0]
    assign(direction, 1.0, system.matrix[j])
    whiten(upper, factored.rows, np.intp(1))  # which gives the norm twice the digits that M⁻¹ would
    change, norm, linear = (
        (local[j] / new - 1) / ridge[j],
        dot(direction, direction),
        products[1, j],
    )
    growth = 1 + change * norm
    if not growth > _LEAST_SHARE / 10:  # the products have drifted
        return
    assign(direction, 1.0, system.matrix[j])
    solve(upper, len(upper), direction)
    ridge[j], local[j] = ridge[j] * new / local[j], new
    overlaps, norms, linears = factored.spare[first:], products[0, first:], products[1, first:]
    add_image(system.matrix[first:], direction, 1.0, 0.0, overlaps, np.False_)
    for k in range(len(overlaps)):
        norms[k] -= change / growth * overlaps[k] ** 2
        linears[k] -= change / growth * overlaps[k] * linear
    products[0, j], products[1, j] = (
        norm / growth,
        linear / growth,
    )  # the same, without the cancellation
    assign(direction, 1.0, system.matrix[j])
    _add_rank(upper, change, direction)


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
