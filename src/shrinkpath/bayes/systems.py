"""Quadratic log-likelihoods, in the form that the Gibbs kernels take."""

import numpy as np
from numpy import ndarray
from scipy.linalg import lapack

from ..errors import NoOptimumError
from ..kernels.gaussian import System
from .layout import Layout

_DEPENDENT = 1e-13  # a squared pivot below this share of its diagonal entry is rounding error


def from_moments(layout: Layout) -> tuple[System, float]:
    """Squared loss without a look at the rows, and the shift that centres its target."""
    design, moments = layout.design, layout.design.moments
    chosen, scale = np.append(layout.columns, design.p), np.append(layout.scaling.scale, 1.0)
    second = moments.covariance[np.ix_(chosen, chosen)]
    if not design.intercept:
        second += np.outer(moments.mean[chosen], moments.mean[chosen])
    second *= design.total_weight / np.outer(scale, scale)
    count = len(layout.columns)
    gram, linear = np.eye(layout.width) * design.total_weight, np.zeros(layout.width)
    gram[:count, :count], linear[:count] = second[:-1, :-1], second[-1, :-1]
    shift = moments.mean[-1] if design.intercept else 0.0
    return from_gram(gram, linear, second[-1, -1], layout.shrunk_size), shift


def from_rows(layout: Layout, weights: ndarray, target: ndarray) -> System:
    """The system for Σ weight (target - score)², where each row has one score."""
    if is_wide(layout):
        root = np.sqrt(weights)
        return _from_root(layout.dense * root, target * root, layout.shrunk_size)
    pulled = weights * target
    linear = dots(layout, pulled[None])[0]
    return from_gram(gram(layout, weights), linear, pulled @ target, layout.shrunk_size)


def from_curvature(layout: Layout, curvature: ndarray, linear: ndarray) -> System:
    """The system for Σ (score' curvature score - 2 linear' score), from (n, K, K) and (K, n)."""
    if not is_wide(layout):
        pulled = layout.pull(dots(layout, linear))
        return from_gram(information(layout, curvature), pulled, 0.0, layout.shrunk_size)
    lift = 1e-9 * np.einsum("ikk->", curvature) / len(curvature) * np.eye(layout.outputs)
    root = np.linalg.cholesky(curvature + lift)
    target = np.linalg.solve(root, linear.T[:, :, None]).ravel()
    rows = np.einsum("ikl,ji->kjil", root, layout.dense).reshape(-1, len(target))
    return _from_root(layout.embedding.T @ rows, target, layout.shrunk_size)


def is_wide(layout: Layout) -> bool:
    return layout.design.n < len(layout.shrunk)


def dots(layout: Layout, vectors: ndarray) -> ndarray:
    """From (m, rows) to their products with the table's columns, (m, width)."""
    products = layout.block.Z.dots(vectors)
    return np.column_stack([products, vectors.sum(axis=1)])[:, : layout.width]


def gram(layout: Layout, weights: ndarray) -> ndarray:
    """The weighted products of the table's columns."""
    total, count = np.empty((layout.width, layout.width)), len(layout.columns)
    total[:count, :count] = layout.block.Z.gram(weights)
    if layout.design.intercept:
        total[-1] = total[:, -1] = dots(layout, weights[None])[0]
    return total


def information(layout: Layout, curvature: ndarray) -> ndarray:
    """The Hessian in the point, from each row's in its scores."""
    outputs, width = layout.outputs, layout.width
    if outputs == 1:
        return gram(layout, curvature[:, 0, 0])
    total = np.empty((outputs, width, outputs, width))
    for k in range(outputs):
        total[k, :, k] = gram(layout, np.abs(curvature[:, k, k]))
        for other in range(k):  # between classes the curvature is negative
            total[k, :, other] = total[other, :, k] = -gram(layout, -curvature[:, k, other])
    return layout.embedding.T @ total.reshape(outputs * width, -1) @ layout.embedding


def from_gram(gram: ndarray, linear: ndarray, total: float, count: int) -> System:
    """The system for x' gram x - 2 linear' x + total, whose first `count` entries are shrunken."""
    cross = gram[count:, :count]
    root, start, slope = _fit_flat(gram[count:, count:], linear[count:], cross)
    rest = np.ascontiguousarray(gram[:count, :count] - cross.T @ slope)
    target, norms = linear[:count] - start @ cross, np.maximum(rest.diagonal(), 0.0)
    left = max(total - start @ linear[count:], 1e-15 * total)
    return System(False, rest, target, float(left), norms, root, start, slope)


def _from_root(columns: ndarray, target: ndarray, count: int) -> System:
    shrunk, flat = columns[:count], columns[count:]
    root, start, slope = _fit_flat(flat @ flat.T, flat @ target, flat @ shrunk.T)
    rest, target = np.ascontiguousarray(shrunk - slope.T @ flat), target - start @ flat
    norms = np.einsum("ji,ji->j", rest, rest)
    return System(True, rest, target, float(target @ target), norms, root, start, slope)


def flat_root(gram: ndarray) -> ndarray:
    """The upper Cholesky factor for coordinates that only the data can pin down."""
    root, failed = lapack.dpotrf(gram)
    if failed or not (root.diagonal() ** 2 > _DEPENDENT * gram.diagonal()).all():
        raise NoOptimumError(
            "Columns that have no penalty are collinear, so the data can't tell their coefficients "
            "apart and the posterior is improper. Drop one, or use prior='normal' or 'laplace'."
        )
    return root


def _fit_flat(gram: ndarray, linear: ndarray, cross: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    if not len(gram):
        return np.empty((0, 0)), np.empty(0), np.empty(cross.shape)
    root = flat_root(gram)
    solved = lapack.dpotrs(root, np.column_stack([linear, cross]))[0]
    return np.ascontiguousarray(root), solved[:, 0].copy(), np.ascontiguousarray(solved[:, 1:])
