"""The directions in which an active-set method may move the coefficients in use.

There is one for each such coefficient. An *edge* lifts one row off its kink at unit rate, and keeps
all others on theirs. A *free* direction keeps them all on. Free directions are orthonormal in the
ridge term's metric, so Newton's step is a sum over them. Where there are none, the edges are the
simplex method's inverse of the basis.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from .blas import multiply
from .compile import step


class Basis(NamedTuple):
    directions: ndarray  # the edges, then the free ones
    length: ndarray  # of each
    held: ndarray  # each edge's row
    counts: ndarray  # of the edges, and of all directions


@step
def orthonormalise(basis: Basis, c: int, others: ndarray, metric: ndarray, spare: ndarray) -> None:
    """Make direction c orthogonal to some others, and of unit size, in a diagonal metric."""
    new, square, plain = basis.directions[c], 0.0, 0.0
    for j in range(new.size):
        spare[0, j] = -metric[j] * new[j]
    multiply(others, spare[0], spare[1], np.False_)
    multiply(others, spare[1], new, np.True_)
    for j in range(new.size):
        square, plain = square + metric[j] * new[j] ** 2, plain + new[j] ** 2
    for j in range(new.size):
        new[j] /= np.sqrt(square)
    basis.length[c] = np.sqrt(plain / square)


@step
def swap(basis: Basis, a: int, b: int) -> None:
    directions, length, held, _ = basis
    for j in range(directions.shape[1]):
        directions[a, j], directions[b, j] = directions[b, j], directions[a, j]
    length[a], length[b], held[a], held[b] = length[b], length[a], held[b], held[a]


@step
def constrain(basis: Basis, rates: ndarray, edge: ndarray) -> int:
    """Give one free direction a unit rate of change in some quantity, and all others none.

    It takes one rank-one update, which on the free directions is a Householder reflection, and so
    keeps them orthonormal. `rates` are the present rates. Return the direction.
    """
    directions, length, _, (edges, size) = basis
    chosen, square = edges, 0.0
    for c in range(edges, size):
        square += rates[c] ** 2
        if abs(rates[c]) > abs(rates[chosen]):
            chosen = c
    norm = np.copysign(np.sqrt(square), rates[chosen])
    for j in range(edge.size):
        edge[j] = norm * directions[chosen, j]
    multiply(directions[edges:size], rates[edges:], edge, np.True_)
    stretch = 1 / (norm * (norm + rates[chosen]))
    for j in range(edge.size):
        directions[chosen, j] = 0.0
    rates[chosen] = -1.0
    for c in range(size):
        if rates[c] != 0:
            factor, square = rates[c] * stretch, 0.0
            for j in range(edge.size):
                directions[c, j] -= factor * edge[j]
                square += directions[c, j] ** 2
            length[c] = np.sqrt(square)
    return chosen
