"""The linear system of an interior-point step, solved on its smaller side.

stiffness * move + Z' change = force
Z move - change / firmness = -excess
"""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dgetrf, dgetrs, dpotrf, dpotrs

from ...design.dense import product
from ...errors import ConvergenceError
from ...kernels.barrier import sparse_gram
from ...threads import checkpoint

_PANEL = 512  # a large factor is made in panels, which share out among threads and heed Ctrl-C
_MOST_ENTRIES = 4000**2  # of a careful step's matrix, which then takes seconds to factor


class Saddle:
    """Z is a NumPy array or a SciPy sparse one."""

    def __init__(self, Z: Any, by_rows: bool) -> None:
        self.by_rows = by_rows
        if isinstance(Z, ndarray):
            self.Z, self.flipped = Z, Z.T
        else:
            self.Z, self.flipped = Z.tocsr(), Z.T.tocsr()
            self.Z.sort_indices()
            self.flipped.sort_indices()

    def factor(self, firmness: ndarray, stiffness: ndarray) -> None:
        self.firmness, self.stiffness = firmness, stiffness
        if self.by_rows:
            self.triangle = _factorise(_gram(self.flipped, 1 / stiffness), 1 / firmness)
        else:
            self.triangle = _factorise(_gram(self.Z, firmness), stiffness)

    def solve(self, force: ndarray, excess: ndarray) -> tuple[ndarray, ndarray]:
        """The move of the coefficients, and the change in the rows' duals."""
        if self.by_rows:
            change = self._inverse(self.Z @ (force / self.stiffness) + excess)
            return (force - self.flipped @ change) / self.stiffness, change
        move = self._inverse(force - self.flipped @ (self.firmness * excess))
        return move, self.firmness * (self.Z @ move + excess)

    def _inverse(self, vector: ndarray) -> ndarray:
        return dpotrs(self.triangle, vector, 1)[0]


class PivotedSaddle(Saddle):
    """Slower, but keeps the firmest rows out of the Gram matrix, which squares their conditioning.

    `unit` is a large distance.
    """

    def __init__(self, Z: Any, unit: float) -> None:
        super().__init__(Z, by_rows=False)
        self.root = np.sqrt(unit)

    def factor(self, firmness: ndarray, stiffness: ndarray) -> None:
        self.firm = np.argsort(-firmness)[: len(stiffness) + 300]
        self.firmness = firmness.copy()
        self.firmness[self.firm] = 0
        gram, rows = np.triu(_gram(self.Z, self.firmness)), self.Z[self.firm]
        rows = rows if isinstance(rows, ndarray) else rows.toarray()
        corner = gram + np.triu(gram, 1).T + np.diag(stiffness)
        matrix = np.block([[corner, rows.T], [rows, np.diag(-1 / firmness[self.firm])]])
        self.scale = np.repeat([self.root, 1 / self.root], [len(stiffness), len(rows)])
        self.pieces = dgetrf(matrix * np.outer(self.scale, self.scale))[:2]

    def solve(self, force: ndarray, excess: ndarray) -> tuple[ndarray, ndarray]:
        sides = np.append(force - self.flipped @ (self.firmness * excess), -excess[self.firm])
        both = self.scale * dgetrs(*self.pieces, self.scale * sides)[0]
        move = both[: len(force)]
        change = self.firmness * (self.Z @ move + excess)
        change[self.firm] = both[len(force) :]
        return move, change


class OrthogonalSaddle(Saddle):
    """As careful, for wide Z: the change in the duals is a least-squares fit, which QR finds.

    Its matrix is Z' / √stiffness above 1 / √firmness, and its residual gives the move.
    """

    def __init__(self, Z: Any) -> None:
        super().__init__(Z if isinstance(Z, ndarray) else Z.toarray(), by_rows=True)

    def factor(self, firmness: ndarray, stiffness: ndarray) -> None:
        self.softness, self.firmness = stiffness**-0.5, firmness**0.5
        matrix = np.vstack([self.flipped * self.softness[:, None], np.diag(1 / self.firmness)])
        order = np.argsort(
            -np.abs(matrix).max(axis=1)
        )  # large rows first, to keep small ones' digits
        basis, self.triangle = qr(matrix[order], mode="economic", check_finite=False)
        self.basis = basis[np.argsort(order)]

    def solve(self, force: ndarray, excess: ndarray) -> tuple[ndarray, ndarray]:
        target = np.append(force * self.softness, excess * self.firmness)
        along = target @ self.basis
        move = (target - self.basis @ along)[: len(force)] * self.softness
        return move, solve_triangular(self.triangle, along, check_finite=False)


def careful_saddle(Z: Any, wide: bool, unit: float) -> Saddle:
    """A system that doesn't square Z's conditioning, if one is affordable."""
    rows, columns = Z.shape
    if wide and rows * (rows + columns) <= _MOST_ENTRIES:
        return OrthogonalSaddle(Z)
    if (columns + min(rows, columns)) ** 2 <= _MOST_ENTRIES:
        return PivotedSaddle(Z, unit)
    return Saddle(Z, wide)


def _gram(Z: Any, weights: ndarray) -> ndarray:
    """At least the upper triangle of Z' diag(weights) Z."""
    if not isinstance(Z, ndarray):
        return sparse_gram(Z.data, Z.indices, Z.indptr, weights, Z.shape[1])
    roots, step = np.sqrt(weights)[:, None], max(int(1e10 / Z.shape[1] ** 2), 256)
    gram: Any = None
    for first in range(0, len(Z), step):
        checkpoint()
        rooted = Z[first : first + step] * roots[first : first + step]
        gram = rooted.T @ rooted if gram is None else gram + rooted.T @ rooted
    return gram


def _factorise(gram: ndarray, extra: ndarray) -> ndarray:
    """The Cholesky factor of gram + diag(extra). Ties make it singular, so lift the diagonal."""
    diagonal = gram.diagonal() + extra
    for lift in (1e-15, 1e-13, 1e-11, 1e-8):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + lift)
        factor, failed = dpotrf(gram.T, 1, 0) if len(gram) <= 4 * _PANEL else _in_panels(gram.T)
        if not failed:
            return factor
    raise ConvergenceError("The fit overflows. Check the scale of X, y and the offset.")


def _in_panels(matrix: ndarray) -> tuple[ndarray, int]:
    lower = matrix.copy(order="F")
    for first in range(0, len(lower), _PANEL):
        checkpoint()
        done, own = slice(first), slice(first, first + _PANEL)
        panel = lower[first:, own] - product(lower[own, done], lower[first:, done].T).T
        lower[own, own], failed = dpotrf(panel[:_PANEL], 1, 0)
        if failed:
            break
        lower[own.stop :, own] = solve_triangular(
            lower[own, own], panel[_PANEL:].T, lower=True, check_finite=False
        ).T
    return lower, failed
