"""A smooth loss as a negative log-likelihood in the sampler's point.

Under Jeffreys' prior, its gradient is the modified score of Firth (1993).
"""

import math
from functools import reduce

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ...kernels.sampling.gaussian import System, empty_factor
from ...kernels.sampling.hamiltonian import MEAN, start_trajectory
from ...kernels.sampling.likelihood import CompiledLikelihood
from ...kernels.sampling.scale_mixtures import DISPERSION, Mixture, State
from ...losses import Loss, compiled_form
from ...threads import cached_property, checkpoint
from . import systems
from .coordinates import Coordinates
from .priors import Jeffreys

_RUN_ENTRIES = 200_000  # of X, in a run of rows that stays in cache
_NEAR_MODE = 0.01  # a smaller rise in log density ends the search; the warm-up does the rest


class Likelihood:
    """Scores and slopes are (K, rows) here."""

    def __init__(self, coords: Coordinates, loss: Loss) -> None:
        self.coords, self.loss, self.block = coords, loss, coords.block
        self.offset = None if self.block.offset is None else np.atleast_2d(self.block.offset.T)

    def scores(self, point: ndarray) -> ndarray:
        scores = self.coords.scores(point)
        return scores if self.offset is None else scores + self.offset

    def energy(self, point: ndarray) -> float:
        """The negative log-likelihood."""
        return self.loss.value(self.block.y, _for_loss(self.scores(point))) @ self.coords.counts

    def gradient(self, point: ndarray, out: ndarray) -> None:
        out[:] = self.coords.project(systems.dots(self.coords, self.slopes(self.scores(point))))

    def slopes(self, scores: ndarray) -> ndarray:
        """The gradient of the energy in the scores."""
        slopes = self.loss.gradient_hessian(self.block.y, _for_loss(scores))[0]
        return np.atleast_2d(slopes.T) * self.coords.counts

    @cached_property
    def compiled(self) -> CompiledLikelihood | None:
        """The same for kernels, if they know the loss and a dense copy of X is no burden."""
        coords, design, form = self.coords, self.coords.design, compiled_form(self.loss)
        roomy = design.n * coords.width < 8 * design.entries + 100_000 or systems.is_wide(coords)
        if form is None or not roomy or type(self) is not Likelihood:
            return None
        runs = math.ceil(design.n / max(_RUN_ENTRIES // max(coords.width, 1), 128))
        rows = 16 * math.ceil(design.n / (16 * runs))  # whole vector registers

        def cut(values: ndarray) -> ndarray:
            padded = np.zeros((runs, *values.shape[:-1], rows))
            for run, first in zip(padded, range(0, design.n, rows), strict=False):
                run[..., : design.n - first] = values[..., first : first + rows]
            return padded

        y, embedding = np.atleast_2d(self.block.y.T), coords.embedding.tocoo()
        offset = np.zeros(y.shape) if self.offset is None else self.offset
        data = cut(coords.dense), cut(y), cut(coords.counts), cut(offset)
        entries = embedding.row.astype(np.uintp), embedding.col.astype(np.uintp), embedding.data
        scratch = np.empty((2, embedding.shape[0])), np.empty((2, len(y), rows))
        return CompiledLikelihood(*data, form[0], *entries, *scratch)

    def curvature(self, scores: ndarray) -> ndarray:
        """Each row's Hessian in its scores: (rows, K, K)."""
        second = self.loss.gradient_hessian(self.block.y, _for_loss(scores))[1]
        if len(scores) == 1:
            return (second * self.coords.counts)[:, None, None]
        weighted = second * self.coords.counts[:, None]
        return weighted[:, :, None] * (np.eye(len(scores)) - second[:, None, :])

    def surrogate(self, points: ndarray) -> System:
        """The quadratic that has the mean slope and curvature of the likelihood at some points."""
        parts = ([s, s**2, self.slopes(s), self.curvature(s)] for s in map(self.scores, points))
        sums = reduce(lambda total, part: list(map(np.add, total, part)), parts)
        scores, squares, slopes, curvature = (total / len(points) for total in sums)
        # Separable rows are flat until a wall, which few points touch. The scores' own variance
        # then gives a curvature, which sums to no more than the posterior's precision.
        variance = 1 + np.maximum(squares - scores**2, 0).mean(axis=0)
        floor = (1.0 if len(points) > 1 else 1e-6) / (len(variance) * variance)
        curvature += floor[:, None, None] * np.eye(len(scores))
        if self.offset is not None:
            scores -= self.offset
        linear = np.einsum("ikl,li->ki", curvature, scores) - slopes
        return systems.from_curvature(self.coords, curvature, linear)

    def find_mode(self, prior: Mixture, values: ndarray, rng: Generator) -> System:
        """Move `values` near a mode by damped Newton steps, and return the quadratic there."""
        point, l1 = values[:DISPERSION], prior.strength * prior.l1
        point[:] = self._null_point()
        state, phase = State(values, 1 / np.maximum(l1, 1), np.empty(0)), np.empty((4, len(point)))
        with np.errstate(all="ignore"):
            for _ in range(100):
                checkpoint()
                system = self.surrogate(point[None])
                factored = empty_factor(system)
                start_trajectory(system, prior, state, factored, phase, 0.0, rng)

                def penalised(trial: ndarray, ridge: ndarray = factored.ridge) -> float:
                    return self.energy(trial) + ridge @ trial[: len(ridge)] ** 2 / 2

                before, move = penalised(point), phase[MEAN] - point
                while not (after := penalised(point + move)) <= before and move.any():
                    move *= 0.5 * (np.abs(move).max() > 1e-12)
                point += move
                if not before - after > _NEAR_MODE:
                    break
                # A given Laplace prior has its mode at the fixed point of these factors.
                state.local[:] = 1 / np.maximum(l1 * np.abs(point[: len(l1)]), 1)
        return system

    def _null_point(self) -> ndarray:
        design, table = self.coords.design, np.zeros((self.coords.outputs, self.coords.width))
        if design.intercept:
            table[:, -1] = self.loss.link(np.atleast_1d(design.weights @ design.y))
            if self.offset is not None:
                table[:, -1] -= self.offset @ design.weights
        return self.coords.project(table)


class JeffreysLikelihood(Likelihood):
    """The likelihood times Jeffreys' prior, which also depends on the point through the scores."""

    def energy(self, point: ndarray) -> float:
        information = systems.information(self.coords, self.curvature(self.scores(point)))
        return super().energy(point) - Jeffreys().log_density(information)

    def slopes(self, scores: ndarray) -> ndarray:
        """Firth's score: d log det I is the sum of each row's leverage times its d curvature."""
        coords, outputs, slopes = self.coords, len(scores), super().slopes(scores)
        curvature = self.curvature(scores)
        try:
            covariance = np.linalg.inv(systems.information(coords, curvature))
        except np.linalg.LinAlgError:  # the prior is 0 here, so no move that ends here is kept
            return slopes
        if outputs > 1:
            covariance = coords.embedding @ covariance @ coords.embedding.T
        half = covariance.reshape(-1, coords.width) @ coords.dense
        leverage = np.einsum(
            "kjli,ji->ikl", half.reshape(outputs, coords.width, outputs, -1), coords.dense
        )
        for k, nudge in enumerate(1e-6 * np.eye(outputs)):
            change = (self.curvature(scores + nudge[:, None]) - curvature) / 1e-6
            slopes[k] -= np.einsum("ikl,ikl->i", leverage, change) / 2
        return slopes


def _for_loss(scores: ndarray) -> ndarray:
    return scores[0] if len(scores) == 1 else scores.T
