"""Ridge leave-one-out for every alpha, from one decomposition (Rifkin and Lippert, 2007).

Leaving out a row of weight w leaves the penalty alpha (1 - w) beside the other rows' sum. Its
residual is then r / (1 - h), where r and the leverage h are those of all rows under that penalty.
"""

import numpy as np
from numpy import ndarray
from scipy import linalg

from ...design import Block
from ...solvers import spectral
from ...solvers.rotation import row_kernel, stretched_columns
from ...solvers.spectral import Spectrum
from ...solvers.squared import SquaredSolver
from ...threads import even_slices, parallel_map, task_slices

_EPSILON = np.finfo(float).eps
_CHUNK = 512  # columns or directions that are held dense at a time
_LEAST_SLACK = 1e-6  # a smaller 1 - h has lost too many digits, and its row is refitted
_NEAR_WEIGHT = 0.01  # weights this near the usual one share a series; any other costs a product


class Primal:
    """For more rows than columns: directions whose scores are orthogonal over the rows."""

    def __init__(self, solver: SquaredSolver, columns: ndarray, l2: ndarray, least: float) -> None:
        self.design, self.columns, self.l2 = solver.design, columns, l2
        self.gram = solver.gram[np.ix_(columns, columns)]
        self.linear, self.level = solver.null.gradient[columns], solver.null.intercept[0]
        spectrum = Spectrum.of_gram(self.gram, self.linear, l2) if l2.all() else None
        if spectrum is None or not spectrum.serves(least):
            root = spectral.root_from_gram(self.gram, self.linear)
            root = root or spectral.root_from_rows(self.design, columns, self.level)
            spectrum = spectral.StandardForm(root, l2).spectrum()
        self.spectrum = spectrum

    def fits(self, alphas: ndarray) -> tuple[ndarray, ndarray] | None:
        """The ridge coefficients and their largest KKT violations, if they follow at once."""
        if not self.spectrum.squared:
            return None
        coef = self.spectrum.fits(alphas)
        violations = self.linear - coef @ self.gram - alphas[:, None] * self.l2 * coef
        return coef, np.abs(violations).max(axis=1)

    def residuals(self, alphas: ndarray) -> ndarray:
        """Each row's residual when it is left out, (m, n); NaN where that needs a refit."""
        design, (basis, values, target, free, squared) = self.design, self.spectrum
        # A Gram matrix's rounding moves each leverage by up to this much times Σ (score q)².
        doubt = values.max(initial=0) / (values + alphas.min()) ** 2 * squared

        def of_block(block: Block) -> list[ndarray]:
            weights, response = block.weights, block.y
            response = response if block.offset is None else response - block.offset
            scores = block.Z.times(basis[:free])
            residuals = np.tile(response - self.level - target[:free] @ scores, (len(alphas), 1))
            leverage = np.tile(design.intercept + (scores**2).sum(axis=0), (len(alphas), 1))
            error = np.zeros(len(weights))
            for first in range(free, len(values), _CHUNK):
                part = slice(first, first + _CHUNK)
                scores = block.Z.times(basis[part])
                residuals -= _shrunken_sums(target[part], scores, values[part], alphas, weights)
                np.square(scores, out=scores)
                leverage += _shrunken_sums(1.0, scores, values[part], alphas, weights)
                error += doubt[part] @ scores
            slack = 1 - leverage * weights
            slack[slack < _LEAST_SLACK + 1e8 * _EPSILON * error * weights] = np.nan
            return [residuals / slack]

        return np.concatenate(design.blocks(self.columns).reduce(of_block), axis=1)


class Dual:
    """For no more rows than columns: a basis for all that the free columns leave of the rows.

    Both r and 1 - h are then sums over the basis, so a leverage near 1 cancels nothing.
    """

    def __init__(self, solver: SquaredSolver, columns: ndarray, l2: ndarray, least: float) -> None:
        design = self.design = solver.design
        self.columns, self.l2, self.root = columns, l2, np.sqrt(design.weights)
        self.response = self.root * solver.centred
        free = design.block(columns[l2 == 0]).Z.array() * self.root
        free = np.vstack([self.root, free]) if design.intercept else free
        free = spectral.Directions(free.T, np.full(len(free), 100 * _EPSILON)).left
        shrunk = columns[l2 > 0], l2[l2 > 0]
        self.kernel = row_kernel(design, *shrunk) * np.outer(self.root, self.root)
        self.spectrum = self._by_eigenvectors(free)
        if not self.spectrum.serves(least):
            self.spectrum = self._by_svd(free, *shrunk)

    def fits(self, alphas: ndarray) -> tuple[ndarray, ndarray] | None:
        if not (self.spectrum.squared and self.l2.all()):
            return None
        design, dual = self.design, self.spectrum.fits(alphas)
        vectors, coef = dual * self.root, np.empty((len(dual), len(self.columns)))

        def fill(part: slice) -> None:
            coef[:, part] = design.block(self.columns[part]).Z.dots(vectors) / self.l2[part]

        tasks = len(task_slices(len(self.columns), coef.size * design.n))
        parallel_map(fill, even_slices(len(self.columns), tasks + len(self.columns) // _CHUNK))
        # By Cauchy-Schwarz, no column's violation is above this.
        excess = self.response - dual @ self.kernel - alphas[:, None] * dual
        return coef, np.linalg.norm(excess, axis=1) * design.scaling.spread.max()

    def residuals(self, alphas: ndarray) -> ndarray:
        (basis, values, target, *_), weights = self.spectrum, self.design.weights
        squares = basis**2
        alphas = np.maximum(alphas, 1e-40 * values[values > 0].min(initial=1.0))  # 0 is a limit
        slack = _shrunken_sums(1.0, squares, values, alphas, weights) * self.root
        slack[:, squares.sum(axis=0) < 1e-12] = np.nan  # a free column fits this row alone
        return _shrunken_sums(target, basis, values, alphas, weights) / slack

    def _by_eigenvectors(self, free: ndarray) -> Spectrum:
        """Project the free directions out, and mark them with an eigenvalue below all others."""
        kernel, rank = self.kernel, free.shape[1]
        image = kernel @ free
        image -= free @ (free.T @ image - np.eye(rank) * (kernel.trace() / len(kernel) or 1)) / 2
        values, vectors = np.linalg.eigh(kernel - image @ free.T - free @ image.T)
        return Spectrum(vectors.T[rank:], values[rank:], vectors.T[rank:] @ self.response)

    def _by_svd(self, free: ndarray, columns: ndarray, l2: ndarray) -> Spectrum:
        rest = linalg.qr(free)[0][:, free.shape[1] :] if free.size else np.eye(len(free))
        upper = np.zeros((rest.shape[1],) * 2)
        for rows in stretched_columns(self.design, columns, l2, max(_CHUNK, len(upper))):
            stacked = np.vstack([upper, rows * self.root @ rest])
            upper = linalg.qr(stacked, mode="r")[0][: len(upper)]
        _, values, right = np.linalg.svd(upper)
        null, basis = values <= 100 * _EPSILON * values.max(initial=0), right @ rest.T
        outside = (basis[null] ** 2).sum(axis=0) < 1e-20  # these rows have only rounding there
        basis[np.ix_(null, outside)] = 0
        return Spectrum(basis, np.where(null, 0, values**2), basis @ self.response, squared=False)


def _shrunken_sums(
    factors: ndarray | float, table: ndarray, values: ndarray, alphas: ndarray, weights: ndarray
) -> ndarray:
    """Σₖ factorsₖ tableₖᵢ / (valuesₖ + alpha (1 - wᵢ)), for each alpha and row i.

    It is a power series in each weight's distance from the usual one, which takes a few matrix
    products, and only one for equal weights.
    """
    usual, alphas = np.median(weights), alphas[:, None]
    distance = weights - usual
    far = np.abs(distance) > _NEAR_WEIGHT * (1 - usual)
    distance[far] = 0
    inverse = 1 / (values + alphas * (1 - usual))
    term, ratio = factors * inverse, np.abs(distance).max() / (1 - usual)
    sums, order = term @ table, 1
    while ratio**order > _EPSILON:
        term = term * (alphas * inverse)
        sums += term @ table * distance**order
        order += 1
    for i in np.flatnonzero(far):
        sums[:, i] = factors / (values + alphas * (1 - weights[i])) @ table[:, i]
    return sums
