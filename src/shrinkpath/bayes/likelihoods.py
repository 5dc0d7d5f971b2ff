"""A smooth loss as a negative log-likelihood in the sampler's point."""

from functools import reduce

import numpy as np
from numpy import ndarray
from scipy import sparse

from ..kernels.gaussian import System
from ..losses import Loss
from . import systems
from .layout import Layout
from .priors import Jeffreys


class Likelihood:
    """Scores and slopes are (K, rows) here. `energy` decides; `gradient` only steers."""

    def __init__(self, layout: Layout, loss: Loss) -> None:
        self.layout, self.loss, self.block = layout, loss, layout.block
        self.offset = None if self.block.offset is None else np.atleast_2d(self.block.offset.T)
        # Single precision is twice as quick, and will do unless a row is known to seven digits.
        heaviest = layout.counts.max() * max(np.abs(self.block.y).max(), 1.0)
        self.rough: tuple[ndarray, ndarray, ndarray] | None = None
        if heaviest < 1e7 and not sparse.issparse(layout.design.X):
            columns, y, counts = (
                values.astype(np.float32) for values in (layout.dense, self.block.y, layout.counts)
            )
            self.rough = columns, y, counts

    def scores(self, point: ndarray) -> ndarray:
        table, count = self.layout.table(point), len(self.layout.columns)
        scores = self.block.Z.times(table[:, :count])
        if self.layout.design.intercept:
            scores += table[:, count:]
        return scores if self.offset is None else scores + self.offset

    def energy(self, scores: ndarray) -> float:
        """The negative log-likelihood."""
        return self.loss.value(self.block.y, _for_loss(scores)) @ self.layout.counts

    def slopes(self, scores: ndarray) -> ndarray:
        """The gradient of `energy`."""
        slopes = self.loss.gradient_hessian(self.block.y, _for_loss(scores))[0]
        return np.atleast_2d(slopes.T) * self.layout.counts

    def gradient(self, point: ndarray) -> ndarray:
        """The gradient of `energy` in the point, perhaps to single precision."""
        layout = self.layout
        if self.rough is None:
            return layout.pull(systems.dots(layout, self.slopes(self.scores(point))))
        columns, y, counts = self.rough
        scores = layout.table(point).astype(np.float32) @ columns
        if self.offset is not None:
            scores += self.offset
        slopes = self.loss.gradient_hessian(y, _for_loss(scores))[0].T * counts
        return layout.pull((slopes.reshape(scores.shape) @ columns.T).astype(float))

    def curvature(self, scores: ndarray) -> ndarray:
        """Each row's Hessian in its scores: (rows, K, K)."""
        second = self.loss.gradient_hessian(self.block.y, _for_loss(scores))[1]
        if len(scores) == 1:
            return (second * self.layout.counts)[:, None, None]
        weighted = second * self.layout.counts[:, None]
        return weighted[:, :, None] * (np.eye(len(scores)) - second[:, None, :])

    def surrogate(self, points: ndarray) -> System:
        """The quadratic that has the mean slope and curvature of the likelihood at some points."""
        parts = ([s, s**2, self.slopes(s), self.curvature(s)] for s in map(self.scores, points))
        sums = reduce(lambda total, part: list(map(np.add, total, part)), parts)
        scores, squares, slopes, curvature = (total / len(points) for total in sums)
        # Separable rows are flat until a wall, which few points touch. The scores' own spread then
        # gives a curvature, which sums to no more than the posterior's precision.
        spread = 1 + np.maximum(squares - scores**2, 0).mean(axis=0)
        floor = (1.0 if len(points) > 1 else 1e-6) / (len(spread) * spread)
        curvature += floor[:, None, None] * np.eye(len(scores))
        if self.offset is not None:
            scores -= self.offset
        linear = np.einsum("ikl,li->ki", curvature, scores) - slopes
        return systems.from_curvature(self.layout, curvature, linear)


class JeffreysLikelihood(Likelihood):
    """The likelihood times Jeffreys' prior, which also depends on the point through the scores."""

    def __init__(self, layout: Layout, loss: Loss) -> None:
        super().__init__(layout, loss)
        self.rough = None

    def energy(self, scores: ndarray) -> float:
        information = systems.information(self.layout, self.curvature(scores))
        return super().energy(scores) - Jeffreys().log_density(information)

    def slopes(self, scores: ndarray) -> ndarray:
        """Firth's score: d log det I is the sum of each row's leverage times its d curvature."""
        layout, outputs, slopes = self.layout, len(scores), super().slopes(scores)
        curvature = self.curvature(scores)
        try:
            covariance = np.linalg.inv(systems.information(layout, curvature))
        except np.linalg.LinAlgError:  # the prior is 0 here, so no path that ends here is kept
            return slopes
        if outputs > 1:
            covariance = layout.embedding @ covariance @ layout.embedding.T
        half = covariance.reshape(-1, layout.width) @ layout.dense
        leverage = np.einsum(
            "kjli,ji->ikl", half.reshape(outputs, layout.width, outputs, -1), layout.dense
        )
        for k, nudge in enumerate(1e-6 * np.eye(outputs)):
            change = (self.curvature(scores + nudge[:, None]) - curvature) / 1e-6
            slopes[k] -= np.einsum("ikl,ikl->i", leverage, change) / 2
        return slopes


def _for_loss(scores: ndarray) -> ndarray:
    return scores[0] if len(scores) == 1 else scores.T
