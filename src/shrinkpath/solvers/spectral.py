"""Ridge and least squares by decomposition.

A *root* of the problem is a pair (A, b) with A'A = Z'WZ and A'b = Z'Wy. It has the conditioning of
Z itself, where the Gram matrix has its square.
"""

from typing import Any, NamedTuple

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


class Spectrum(NamedTuple):
    """A basis in which ridge is diagonal, so that one decomposition serves every alpha.

    Its vectors are rows. The first `free` of them aren't shrunken.
    """

    basis: ndarray
    values: ndarray  # each vector's curvature, against alpha for its penalty
    target: ndarray  # Z'Wy along each
    free: int = 0
    squared: bool = True  # it came from a Gram matrix, and has the square of Z's condition number

    @staticmethod
    def of_gram(gram: ndarray, linear: ndarray, l2: Any = 1.0) -> "Spectrum":
        """By eigenvectors, for a positive l2."""
        stretch = 1 / np.sqrt(l2)
        values, vectors = np.linalg.eigh(gram * np.outer(stretch, stretch))
        basis = vectors.T * stretch
        return Spectrum(basis, values, basis @ linear)

    def serves(self, alpha: float) -> bool:
        """Whether it is accurate down to this alpha."""
        values = self.values
        if not (self.squared and len(values)):
            return True
        return values[-1] < RIDGE_CONDITION * (values[0] + alpha)

    def fits(self, alphas: ndarray) -> ndarray:
        shrunken = np.arange(len(self.values)) >= self.free
        return self.target / (self.values + np.outer(alphas, shrunken)) @ self.basis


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
        coef = shifted_solves(gram, linear, l2, alphas)
        if coef is not None:
            return coef, linear - coef @ gram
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


def shifted_solves(gram: ndarray, linear: ndarray, l2: ndarray, alphas: ndarray) -> ndarray | None:
    """(gram + alpha diag(l2))⁻¹ linear for falling alphas, unless that is too ill-conditioned."""
    if len(alphas) < 5 and gram.diagonal() @ (1 / l2) < RIDGE_CONDITION * alphas[-1]:
        return np.array([linalg.lapack.dposv(gram + np.diag(a * l2), linear)[1] for a in alphas])
    spectrum = Spectrum.of_gram(gram, linear, l2)
    return spectrum.fits(alphas) if spectrum.serves(alphas[-1]) else None


def ridge(root: Root, l2: ndarray, alphas: ndarray) -> ndarray:
    """The ridge fits at positive alphas, from one decomposition. Columns with l2 = 0 are free."""
    form = StandardForm(root, l2)
    matrix, rows = form.matrix, len(form.matrix)
    if rows < matrix.shape[1]:
        dual = shifted_solves(matrix @ matrix.T, form.target, np.ones(rows), alphas)
        if dual is not None:
            return form.restore(dual @ matrix, form.free_target)
    return form.spectrum().fits(alphas)


class StandardForm:
    """Ridge with l2 = 1 throughout: the free columns are projected out, and the rest rescaled."""

    def __init__(self, root: Root, l2: ndarray) -> None:
        self.free, self.stretch = l2 == 0, 1 / np.sqrt(l2[l2 > 0])
        matrix = root.matrix if (l2 == 1).all() else root.matrix[:, ~self.free] * self.stretch
        self.rounding = root.noise[~self.free] * np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        self.unshrunk = Directions(root.matrix[:, self.free], root.noise[self.free])
        left = self.unshrunk.left
        self.overlap, self.free_target = matrix.T @ left, root.target @ left
        self.matrix = matrix - left @ self.overlap.T if self.free.any() else matrix
        self.target = root.target - left @ self.free_target

    def restore(self, standard: ndarray, free_scores: Any) -> ndarray:
        """All columns' coefficients, from those of `matrix` and the scores in the free span."""
        coef = np.empty((len(standard), len(self.free)))
        coef[:, ~self.free] = standard * self.stretch
        rest = (free_scores - standard @ self.overlap) @ self.unshrunk.left.T
        coef[:, self.free] = self.unshrunk.least_squares(rest)
        return coef

    def spectrum(self) -> Spectrum:
        """By SVD."""
        left, values, right = significant_svd(self.matrix, self.rounding)
        rank = len(self.free_target)
        standard = np.vstack([np.zeros((rank, len(self.stretch))), right])
        basis = self.restore(standard, np.eye(len(standard), rank))
        target = np.append(self.free_target, self.target @ left * values)
        return Spectrum(basis, np.append(np.ones(rank), values**2), target, rank, squared=False)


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
