"""Ridge leave-one-out for every alpha, from one decomposition.

Leaving out a row of weight w leaves the penalty alpha (1 - w) beside the other rows' sum. Its
residual is then r / (1 - h), where r and the leverage h are those of all rows under that penalty.
"""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray
from scipy import linalg

from ...design import Block, Design
from ...solvers import spectral
from ...solvers.squared import SquaredSolver
from ...threads import parallel_map, task_slices

_EPSILON = np.finfo(float).eps
_CHUNK = 512  # columns or directions that are held dense at a time


class ColumnSpectrum:
    """For more rows than columns: directions whose scores are orthogonal over the rows."""

    def __init__(self, solver: SquaredSolver, columns: ndarray, l2: ndarray, least: float) -> None:
        self.solver, self.columns, self.l2, self.free = solver, columns, l2, 0
        self.gram = solver.gram[np.ix_(columns, columns)]
        self.linear = solver.null.gradient[columns]
        if l2.all():
            stretch = 1 / np.sqrt(l2)
            self.values, vectors = np.linalg.eigh(self.gram * np.outer(stretch, stretch))
            self.basis = vectors.T * stretch
            self.target, self.squared = self.basis @ self.linear, True
        if not (l2.all() and self.serves(least)):
            self._from_root(l2)

    def serves(self, alpha: float) -> bool:
        """Whether the decomposition is accurate down to this alpha."""
        return not self.squared or _is_conditioned(self.values, alpha)

    def fits(self, alphas: ndarray) -> tuple[ndarray, ndarray] | None:
        """The ridge coefficients and the objective's gradient there, if they follow at once."""
        if not self.squared:
            return None
        coef = self.target / (self.values + alphas[:, None]) @ self.basis
        return coef, self.linear - coef @ self.gram - alphas[:, None] * self.l2 * coef

    def residuals(self, alphas: ndarray) -> ndarray:
        """Each row's residual when it is left out, (m, n); NaN where that needs a refit."""
        design, level, free = self.solver.design, self.solver.null.intercept[0], self.free
        parts = [slice(k, k + _CHUNK) for k in range(free, len(self.values), _CHUNK)]
        # A Gram matrix's rounding moves each leverage by up to this much times Σ (score q)².
        doubt = self.values.max(initial=0) / (self.values + alphas.min()) ** 2 * self.squared

        def of_block(block: Block) -> list[ndarray]:
            weights, response = block.weights, block.y
            response = response if block.offset is None else response - block.offset
            scores = block.Z.times(self.basis[:free])
            residuals = np.tile(response - level - self.target[:free] @ scores, (len(alphas), 1))
            reach = np.tile(design.intercept + (scores**2).sum(axis=0), (len(alphas), 1))
            error = np.zeros(len(weights))
            for part in parts:
                scores, values = block.Z.times(self.basis[part]), self.values[part]
                residuals -= _damped(self.target[part], scores, values, alphas, weights)
                np.square(scores, out=scores)
                reach += _damped(1.0, scores, values, alphas, weights)
                error += doubt[part] @ scores
            slack = 1 - reach * weights
            slack[slack < 1e-6 + 1e8 * _EPSILON * error * weights] = np.nan
            return [residuals / slack]

        return np.concatenate(design.blocks(self.columns).reduce(of_block), axis=1)

    def _from_root(self, l2: ndarray) -> None:
        """By SVD. The free columns' directions come first, and the others are clear of them."""
        solver, free = self.solver, l2 == 0
        matrix, target, noise = spectral.root_from_gram(
            self.gram, self.linear
        ) or spectral.root_from_rows(solver.design, self.columns, solver.null.intercept[0])
        unit = np.eye(len(l2))
        shrunk = unit[~free] / np.sqrt(l2[~free, None])
        rounding = noise[~free] * np.linalg.norm(shrunk @ matrix.T, axis=1)
        fixed = spectral.Directions(matrix[:, free], noise[free])
        first = (fixed.right / fixed.lengths / fixed.values[:, None]) @ unit[free]
        shrunk -= (shrunk @ matrix.T @ fixed.left) @ first
        left, values, right = spectral.significant_svd(matrix @ shrunk.T, rounding)
        self.free, self.squared = len(first), False
        self.basis = np.vstack([first, right @ shrunk])
        self.values = np.append(np.ones(len(first)), values**2)
        self.target = np.append(target @ fixed.left, target @ left * values)


class RowSpectrum:
    """For no more rows than columns: a basis for all that the free columns leave of the rows.

    Both r and 1 - h are then sums over the basis, so a leverage near 1 cancels nothing.
    """

    def __init__(self, solver: SquaredSolver, columns: ndarray, l2: ndarray, least: float) -> None:
        design = self.design = solver.design
        self.columns, self.l2, self.root = columns, l2, np.sqrt(design.weights)
        self.response = self.root * solver.centred
        fixed = design.block(columns[l2 == 0]).Z.array() * self.root
        fixed = np.vstack([self.root, fixed]) if design.intercept else fixed
        fixed = spectral.Directions(fixed.T, np.full(len(fixed), 100 * _EPSILON)).left
        shrunk, count = (columns[l2 > 0], l2[l2 > 0]), fixed.shape[1]

        kernel = row_kernel(design, *shrunk) * np.outer(self.root, self.root)
        self.kernel, reach = kernel, kernel @ fixed
        # Project the free directions out, and mark them with an eigenvalue below all others.
        reach -= fixed @ (fixed.T @ reach - np.eye(count) * (kernel.trace() / design.n or 1)) / 2
        values, vectors = np.linalg.eigh(kernel - reach @ fixed.T - fixed @ reach.T)
        self.values, self.basis, self.squared = values[count:], vectors.T[count:], True
        if not self.serves(least):
            self._from_root(shrunk, linalg.qr(fixed)[0][:, count:] if count else np.eye(design.n))
        self.target = self.basis @ self.response

    def serves(self, alpha: float) -> bool:
        return not self.squared or _is_conditioned(self.values, alpha)

    def fits(self, alphas: ndarray) -> tuple[ndarray, ndarray] | None:
        if not (self.squared and self.l2.all()):
            return None
        dual = self.target / (self.values + alphas[:, None]) @ self.basis
        excess = self.response - dual @ self.kernel - alphas[:, None] * dual
        vectors, coef = dual * self.root, np.empty((len(dual), len(self.columns)))

        def fill(task: slice) -> None:
            for part in _chunks(task):
                coef[:, part] = (
                    self.design.block(self.columns[part]).Z.dots(vectors) / self.l2[part]
                )

        parallel_map(fill, task_slices(len(self.columns), coef.size * self.design.n))
        # By Cauchy-Schwarz, no column's gradient is above this.
        return coef, np.linalg.norm(
            excess, axis=1, keepdims=True
        ) * self.design.scaling.spread.max()

    def residuals(self, alphas: ndarray) -> ndarray:
        values, squares, weights = self.values, self.basis**2, self.design.weights
        alphas = np.maximum(alphas, 1e-40 * values[values > 0].min(initial=1.0))  # 0 is a limit
        slack = _damped(1.0, squares, values, alphas, weights) * self.root
        slack[:, squares.sum(axis=0) < 1e-12] = np.nan  # a free column fits this row alone
        return _damped(self.target, self.basis, values, alphas, weights) / slack

    def _from_root(self, shrunk: tuple[ndarray, ndarray], rest: ndarray) -> None:
        upper = np.zeros((rest.shape[1],) * 2)
        for part in _chunks(slice(0, len(shrunk[0])), max(_CHUNK, len(upper))):
            rows = _stretched(self.design, shrunk[0][part], shrunk[1][part]) * self.root
            upper = linalg.qr(np.vstack([upper, rows @ rest]), mode="r")[0][: len(upper)]
        _, values, right = np.linalg.svd(upper)
        null = values <= 100 * _EPSILON * values.max(initial=0)
        self.values, self.basis = np.where(null, 0, values**2), right @ rest.T
        outside = (self.basis[null] ** 2).sum(axis=0) < 1e-20  # these rows have only rounding there
        self.basis[np.ix_(null, outside)], self.squared = 0, False


def row_kernel(design: Design, columns: ndarray, l2: ndarray) -> ndarray:
    """Z diag(1 / l2) Z' over some columns, which are never all dense at once."""

    def total(task: slice) -> ndarray:
        kernel = np.zeros((design.n, design.n))
        for part in _chunks(task, 2 * _CHUNK):
            rows = _stretched(design, columns[part], l2[part])
            kernel += rows.T @ rows
        return kernel

    tasks = task_slices(len(columns), min(design.n**2 * len(columns), 1e7))
    return sum(parallel_map(total, tasks), np.zeros(1))


def _stretched(design: Design, columns: ndarray, l2: ndarray) -> ndarray:
    rows = design.block(columns).Z.array()
    return rows if (l2 == 1).all() else rows / np.sqrt(l2)[:, None]


def _chunks(run: slice, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(k, min(k + size, run.stop)) for k in range(run.start, run.stop, size))


def _is_conditioned(values: ndarray, alpha: float) -> bool:
    return not len(values) or values[-1] < spectral.RIDGE_CONDITION * (values[0] + alpha)


def _damped(
    factors: ndarray | float, table: ndarray, values: ndarray, alphas: ndarray, weights: ndarray
) -> ndarray:
    """Σₖ factorsₖ tableₖᵢ / (valuesₖ + alpha (1 - wᵢ)), for each alpha and row i.

    It is a power series in each weight's distance from the usual one, which takes a few matrix
    products, and only one for equal weights.
    """
    usual, alphas = np.median(weights), alphas[:, None]
    distance = weights - usual
    far = np.abs(distance) > 0.01 * (1 - usual)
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
