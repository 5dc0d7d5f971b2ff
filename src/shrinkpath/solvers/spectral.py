"""Ridge and least squares by decomposition.

A *root* of the problem is a pair (A, b) with A'A = Z'WZ and A'b = Z'Wy. It has the conditioning of
Z itself, where the Gram matrix has its square.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import linalg

from ..design import Block, Design
from ..threads import serial_blas

_EPSILON = np.finfo(float).eps
RIDGE_CONDITION = 1e7  # the most that a Gram matrix plus its ridge may have


class Root(NamedTuple):
    """The matrix is upper triangular, unless it has fewer rows than columns."""

    matrix: ndarray
    target: ndarray
    noise: ndarray  # the rounding error in each column, as a share of its length

    def gradient(self, coef: ndarray) -> ndarray:
        return (self.target - coef @ self.matrix.T) @ self.matrix


def solve(
    design: Design,
    columns: ndarray,
    level: float,
    gram: ndarray | None,
    linear: ndarray,
    l2: ndarray,
    alphas: ndarray,
) -> tuple[ndarray, ndarray]:
    """Ridge at positive alphas or least squares at 0 alone, and the fits' gradients.

    `gram` and `linear` are Z'WZ, if it is at hand, and Z'Wy; `level` is y's mean.
    """
    root = None
    if gram is not None and alphas[0] > 0 and l2.all():
        stretch = 1 / np.sqrt(l2)
        coef = shifted_solves(gram * np.outer(stretch, stretch), linear * stretch, alphas)
        if coef is not None:
            return coef * stretch, linear - coef * stretch @ gram
    small = design.in_memory and design.n * len(columns) ** 2 <= 1e6  # then care costs little
    if gram is not None and not small:
        root = root_from_gram(gram, linear)
    root = root or root_from_rows(design, columns, level)
    coef = ridge(root, l2, alphas) if alphas[0] > 0 else least_squares(root)[None]
    if small and alphas[0] == 0 and isinstance(design.X, ndarray) and has_full_rank(root):
        coef += refinement(design, columns, root, coef[0])
    return coef, root.gradient(coef)


def shortest(design: Design, columns: ndarray, coef: ndarray) -> ndarray:
    """The coefficients of least norm that give the same scores as these."""
    gram = design.blocks(columns).reduce(lambda block: block.Z.gram(block.weights))
    if root_from_gram(gram, np.zeros(len(columns))):  # the columns are plainly independent
        return coef
    root = root_from_rows(design, columns, None)
    return Directions(root.matrix, root.noise).shortest(coef)


def root_from_rows(design: Design, columns: ndarray, level: float | None) -> Root:
    """A root with at most as many rows as columns. `level` is y's mean; None leaves y out."""

    def weighted(block: Block) -> ndarray:
        table = np.zeros((len(columns) + 2, len(block.weights)))
        table[0], table[1:-1] = design.intercept, block.Z.array()
        if level is not None:
            table[-1] = (block.y if block.offset is None else block.y - block.offset) - level
        table *= np.sqrt(block.weights)
        return table.T[:, int(not design.intercept) :]

    # The leading column of ones takes with it what rounding left of each column's mean.
    if design.n - design.intercept >= len(columns) or not design.in_memory:
        table = design.blocks(columns).reduce(
            lambda block: _triangle(weighted(block)), lambda a, b: _triangle(np.vstack([a, b]))
        )
    else:
        table = weighted(design.block(columns))
        if design.intercept:  # one Householder reflection
            mirror = table[:, 0].copy()
            mirror[0] += 1
            weights = mirror @ table
            with serial_blas():  # SciPy's idle threads would hold up NumPy's
                table = linalg.blas.dger(-1 / mirror[0], mirror, weights, a=table, overwrite_a=1)
    table = table[1:, 1:] if design.intercept else table
    center, scale, _, spread = design.scaling.take(columns)
    noise = _EPSILON * (
        8 * np.sqrt(max(design.n, len(columns))) + 2 * np.abs(center) / scale / spread
    )
    return Root(table[:, :-1], table[:, -1], noise)


def root_from_gram(gram: ndarray, linear: ndarray) -> Root | None:
    """A root by Cholesky's method, unless squaring has cost more than about four digits."""
    size = np.sqrt(gram.diagonal())
    unit = gram / np.outer(size, size)
    upper, failed = linalg.lapack.dpotrf(unit)
    if failed or linalg.lapack.dpocon(upper, np.abs(unit).sum(axis=0).max())[0] < 1e-5:
        return None
    target = linalg.lapack.dtrtrs(upper, linear / size, trans=1)[0]
    return Root(upper * size, target, np.zeros(len(size)))


def shifted_solves(gram: ndarray, linear: ndarray, alphas: ndarray) -> ndarray | None:
    """(gram + alpha I)⁻¹ linear for falling alphas, or None if that is too ill-conditioned."""
    if len(alphas) < 5 and gram.trace() < RIDGE_CONDITION * alphas[-1]:
        identity = np.eye(len(gram))
        return np.array([linalg.lapack.dposv(gram + a * identity, linear)[1] for a in alphas])
    values, vectors = np.linalg.eigh(gram)
    if values[-1] > RIDGE_CONDITION * (values[0] + alphas[-1]):
        return None
    return (linear @ vectors / (values + alphas[:, None])) @ vectors.T


def ridge(root: Root, l2: ndarray, alphas: ndarray) -> ndarray:
    """The ridge fits at positive alphas, from one decomposition. Columns with l2 = 0 are free."""
    matrix, target, noise = root
    free, coef = l2 == 0, np.empty((len(alphas), len(l2)))
    stretch = 1 / np.sqrt(l2[~free])
    shrunk = matrix if (l2 == 1).all() else matrix[:, ~free] * stretch
    rounding = noise[~free] * np.sqrt(np.einsum("ij,ij->j", shrunk, shrunk))
    if free.any():
        unshrunk = Directions(matrix[:, free], noise[free])
        shrunk = shrunk - unshrunk.left @ (unshrunk.left.T @ shrunk)
        target = target - unshrunk.left @ (unshrunk.left.T @ target)
    wide = len(shrunk) < shrunk.shape[1]
    dual = shifted_solves(shrunk @ shrunk.T, target, alphas) if wide else None
    if dual is not None:
        coef[:, ~free] = dual @ shrunk * stretch
    else:
        left, values, right = significant_svd(shrunk, rounding)
        coef[:, ~free] = (target @ left * values / (values**2 + alphas[:, None])) @ right * stretch
    if free.any():
        coef[:, free] = unshrunk.least_squares(root.target - coef[:, ~free] @ matrix[:, ~free].T)
    return coef


def least_squares(root: Root) -> ndarray:
    """The least-squares fit of minimum norm."""
    matrix, target, noise = root
    if has_full_rank(root):
        return linalg.solve_triangular(
            matrix[: len(noise)], target[: len(noise)], check_finite=False
        )
    return Directions(matrix, noise).least_squares(target[None])[0]


def has_full_rank(root: Root) -> bool:
    """Whether the root begins with a triangle that is safe to solve with."""
    upper = root.matrix[: len(root.noise)]
    if len(upper) < len(root.noise):
        return False
    return linalg.lapack.dtrcon(upper / np.linalg.norm(upper, axis=0))[0] > 10 * root.noise.max()


def refinement(design: Design, columns: ndarray, root: Root, coef: ndarray) -> ndarray:
    """A Newton step from the gradient in extended precision, taken from X itself.

    With large residuals, the error of a QR solve grows as the square of the condition number.
    """
    center, scale = design.scaling.take(columns)[:2]
    Z = (design.X[np.ix_(design.rows, columns)].astype(np.longdouble) - center) / scale
    residual = design.response - Z @ coef
    if design.intercept:
        residual -= np.average(residual, weights=design.weights)
    gradient = (residual * design.weights @ Z).astype(float)
    return linalg.lapack.dpotrs(root.matrix[: len(columns)], gradient)[0]


class Directions:
    """The SVD of a matrix with columns of unit length, so that units don't decide its rank."""

    def __init__(self, matrix: ndarray, noise: ndarray) -> None:
        self.lengths = np.linalg.norm(matrix, axis=0)
        self.left, self.values, self.right = significant_svd(matrix / self.lengths, noise)

    def least_squares(self, targets: ndarray) -> ndarray:
        return self.shortest((targets @ self.left / self.values) @ self.right / self.lengths)

    def shortest(self, coef: ndarray) -> ndarray:
        """The coefficients of least norm that give the same scores as each row of `coef`."""
        if len(self.values) == len(self.lengths):
            return coef
        order = np.argsort(-self.lengths)  # QR is accurate in small rows if the large come first
        basis = np.empty(self.right.T.shape)
        basis[order] = np.linalg.qr((self.right * self.lengths).T[order])[0]
        return coef @ basis @ basis.T


def significant_svd(matrix: ndarray, rounding: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The SVD, less the directions that the columns' rounding errors could account for."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    floor = np.sqrt(right**2 @ rounding**2) + 4 * _EPSILON * values.max(initial=0.0)
    kept = values > floor
    return left[:, kept], values[kept], right[kept]


def _triangle(table: ndarray) -> ndarray:
    """R of the QR decomposition, by LAPACK's recursive method, the quickest for tall blocks."""
    size = min(table.shape)
    return np.triu(linalg.lapack.dgeqrt(min(32, size), table, overwrite_a=True)[0][:size])
