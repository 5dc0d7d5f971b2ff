"""The linear system of an interior-point step, factored on its smaller side.

    stiffness * move + Z' change = force
    Z move - change / firmness = -excess

Z is a NumPy array or a SciPy sparse one, with a row for each `firmness`.
"""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.linalg.lapack import dpotrf, dpotrs

from ..errors import ConvergenceError


def is_wide(Z: Any) -> bool:
    return Z.shape[1] > 1.3 * Z.shape[0] + 50


class Saddle:
    def __init__(self, Z: Any, firmness: ndarray, stiffness: ndarray) -> None:
        self.Z, self.firmness, self.stiffness = Z, firmness, stiffness
        self.by_rows = is_wide(Z)
        if self.by_rows:
            self.factor = _factorise(_gram(Z.T, 1 / stiffness), 1 / firmness)
        else:
            self.factor = _factorise(_gram(Z, firmness), stiffness)

    def solve(self, force: ndarray, excess: ndarray) -> tuple[ndarray, ndarray]:
        """The move of the coefficients, and the change in the rows' duals."""
        Z = self.Z
        if self.by_rows:
            change = dpotrs(self.factor, Z @ (force / self.stiffness) + excess, lower=True)[0]
            return (force - Z.T @ change) / self.stiffness, change
        move = dpotrs(self.factor, force - Z.T @ (self.firmness * excess), lower=True)[0]
        return move, self.firmness * (Z @ move + excess)


def _gram(Z: Any, weights: ndarray) -> ndarray:
    rooted = Z * np.sqrt(weights)[:, None]
    gram = rooted.T @ rooted
    return gram if isinstance(gram, ndarray) else gram.toarray(order="C")


def _factorise(gram: ndarray, extra: ndarray) -> ndarray:
    """The Cholesky factor of gram + diag(extra). Ties make it singular, so lift the diagonal."""
    diagonal = gram.diagonal() + extra
    for lift in (1e-15, 1e-13, 1e-11, 1e-8):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + lift)
        factor, failed = dpotrf(gram.T, lower=True, clean=False)
        if not failed:
            return factor
    raise ConvergenceError("The fit overflows. Check the scale of X, y and the offset.")
