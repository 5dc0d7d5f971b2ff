"""Quadratic log-likelihoods, in the form that the Gibbs kernels take."""

import numpy as np
from numpy import ndarray
from scipy.linalg import lapack

from ...errors import NoOptimumError
from ...kernels.sampling.gaussian import System
from .coordinates import Coordinates

_DEPENDENT = 1e-13  # a squared pivot below this share of its diagonal entry is rounding error


def from_moments(coords: Coordinates) -> tuple[System, float]:
    """Squared loss without a look at the rows, and the shift that centres its target."""
    design, moments = coords.design, coords.design.moments
    chosen, scale = np.append(coords.columns, design.p), np.append(coords.scaling.scale, 1.0)
    second = moments.covariance[np.ix_(chosen, chosen)]
    if not design.intercept:
        second += np.outer(moments.mean[chosen], moments.mean[chosen])
    second *= design.total_weight / np.outer(scale, scale)
    count = len(coords.columns)
    gram, linear = np.eye(coords.width) * design.total_weight, np.zeros(coords.width)
    gram[:count, :count], linear[:count] = second[:-1, :-1], second[-1, :-1]
    shift = moments.mean[-1] if design.intercept else 0.0
    return from_gram(gram, linear, second[-1, -1], coords.shrunk_size), shift


def from_rows(coords: Coordinates, weights: ndarray, target: ndarray) -> System:
    """The system for Σ weight (target - score)², where each row has one score."""
    if is_wide(coords):
        root = np.sqrt(weights)
        return _from_root(coords.dense * root, target * root, coords.shrunk_size)
    weighted = weights * target
    linear = dots(coords, weighted[None])[0]
    return from_gram(gram(coords, weights), linear, weighted @ target, coords.shrunk_size)


def from_curvature(coords: Coordinates, curvature: ndarray, linear: ndarray) -> System:
    """The system for Σ (score' curvature score - 2 linear' score), from (n, K, K) and (K, n)."""
    if not is_wide(coords):
        weighted = coords.project(dots(coords, linear))
        return from_gram(information(coords, curvature), weighted, 0.0, coords.shrunk_size)
    lift = 1e-9 * np.einsum("ikk->", curvature) / len(curvature) * np.eye(coords.outputs)
    root = np.linalg.cholesky(curvature + lift)
    target = np.linalg.solve(root, linear.T[:, :, None]).ravel()
    rows = np.einsum("ikl,ji->kjil", root, coords.dense).reshape(-1, len(target))
    return _from_root(coords.embedding.T @ rows, target, coords.shrunk_size)


def is_wide(coords: Coordinates) -> bool:
    return coords.design.n < len(coords.shrunk)


def dots(coords: Coordinates, vectors: ndarray) -> ndarray:
    """From (m, rows) to their products with the table's columns, (m, width)."""
    products = coords.block.Z.dots(vectors)
    return np.column_stack([products, vectors.sum(axis=1)])[:, : coords.width]


def gram(coords: Coordinates, weights: ndarray) -> ndarray:
    """The weighted products of the table's columns."""
    total, count = np.empty((coords.width, coords.width)), len(coords.columns)
    total[:count, :count] = coords.block.Z.gram(weights)
    if coords.design.intercept:
        total[-1] = total[:, -1] = dots(coords, weights[None])[0]
    return total


def information(coords: Coordinates, curvature: ndarray) -> ndarray:
    """The Hessian in the point, from each row's in its scores."""
    outputs, width = coords.outputs, coords.width
    if outputs == 1:
        return gram(coords, curvature[:, 0, 0])
    total = np.empty((outputs, width, outputs, width))
    for k in range(outputs):
        total[k, :, k] = gram(coords, np.abs(curvature[:, k, k]))
        for other in range(k):  # between classes the curvature is negative
            total[k, :, other] = total[other, :, k] = -gram(coords, -curvature[:, k, other])
    return coords.embedding.T @ total.reshape(outputs * width, -1) @ coords.embedding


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
