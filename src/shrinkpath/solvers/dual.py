"""Squared loss with a ridge term, where far more columns are in use than there are rows.

Given the residuals r, each coefficient is its column's soft-thresholded gradient over its ridge. So
Newton's method can work on r alone, with an n × n matrix.
"""

import numpy as np
from numpy import ndarray
from scipy.linalg.lapack import dpotrf, dpotrs

from ..penalty import Terms
from ..threads import checkpoint


def dual_path(
    columns: ndarray, target: ndarray, terms: Terms, alphas: ndarray, start: ndarray, slack: ndarray
) -> tuple[ndarray, ndarray] | None:
    """The fits and their gradients, or None if one can't get within `slack` of optimality.

    `columns` is (working, n). It and `target` are scaled by the roots of the weights.
    """
    coefs, gradients = np.empty((2, len(alphas), len(start)))
    coef, least_ridge = start, 1e-7 * np.vecdot(columns, columns)
    for t, alpha in enumerate(alphas):
        scaled = terms.times(alpha)
        # A free column is pulled slightly towards where it was, which the last steps undo.
        ridge = np.where(scaled.l2 > 0, scaled.l2, least_ridge)
        anchor = (ridge - scaled.l2) * coef
        coef, active, factor = _ascend(columns, target, scaled._replace(l2=ridge), anchor, coef)
        for _ in range(5):  # dividing by the ridge magnifies rounding, so refine the coefficients
            gradient = columns @ (target - coef @ columns)
            if (scaled.violations(coef, gradient) <= slack).all():
                break
            move = (gradient - scaled.l1 * np.sign(coef) - scaled.l2 * coef) * active / ridge
            move -= columns @ dpotrs(factor, move @ columns)[0] * active / ridge
            coef = np.clip(coef + move, terms.lower, terms.upper)
        else:
            return None
        coefs[t], gradients[t] = coef, gradient
    return coefs, gradients


def _ascend(
    columns: ndarray, target: ndarray, terms: Terms, anchor: ndarray, start: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """The coefficients, which of them are active, and the factor of the dual's Hessian."""
    l1, l2, lower, upper = terms

    def evaluate(residual: ndarray) -> tuple[ndarray, ndarray, float]:
        push = columns @ residual + anchor
        coef = np.clip(np.sign(push) * np.maximum(np.abs(push) - l1, 0) / l2, lower, upper)
        side = np.where(l1 > 0, np.sign(coef), 1) * ((coef > lower) & (coef < upper))
        return coef, side, (target - residual / 2) @ residual - push @ coef + terms.value(coef)

    residual = target - start @ columns
    coef, side, value = evaluate(residual)
    for _ in range(200):
        checkpoint()
        active = side != 0
        rooted = columns[active] / np.sqrt(l2[active])[:, None]
        factor = dpotrf(rooted.T @ rooted + np.eye(len(target)))[0]
        step = dpotrs(factor, target - residual - coef @ columns)[0]
        for length in 0.25 ** np.arange(30):
            coef, new_side, new = evaluate(residual + length * step)
            if length == 1 and np.array_equal(side, new_side):  # the piece was the right one
                return coef, active, factor
            if new > value:
                break
        else:
            break
        residual, side, value = residual + length * step, new_side, new
    return coef, active, factor
