"""Squared loss: the objective is itself a penalised quadratic."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..design import Block, DenseDesign
from ..design.dense import DenseColumns, product
from ..kernels.dense import patch_gram
from ..penalty import Terms
from ..problem import Problem
from ..threads import cached_property
from . import krylov, spectral
from .base import NullModel
from .descent import MOST_GRAM, ColumnQuadratic, Stopping
from .dual import dual_path
from .quadratic import GramQuadratic
from .screening import ScreenedSolver
from .solution import Solution
from .working import Fits, WorkingSet

_EXACT = 1e-10  # of the largest gradient at the null model


def fits_from_moments(problem: Problem, count: int) -> bool:
    """Whether `count` fits with squared loss are quickest from the Gram matrix of all columns."""
    design = problem.design
    if not design.in_memory:
        return True
    if not isinstance(design, DenseDesign):
        # Along a path, factoring a large matrix costs more than sweeping a thin X.
        thin = count > 10 and problem.penalty.l1_ratio > 0 and design.p**3 > 4000 * design.entries
        return design.p <= 100 or (design.p <= min(design.n, 1000) and not thin)
    most = 40 * count + (2000 if problem.penalty.l1_ratio == 0 else 150)
    return design.p <= min(max(min(design.n, most), 100), MOST_GRAM)


class SquaredSolver(ScreenedSolver):
    def __init__(self, problem: Problem, count: int) -> None:
        super().__init__(problem)
        self.exact = self.dense or not self.design.in_memory
        self.whole = bool(self.design.known_moments) or fits_from_moments(problem, count)
        self._held = np.empty(0, np.intp), np.empty((0, self.design.n)), np.empty((0, 0))
        self._block: Block
        self._swept: ndarray | None = None  # the latest residuals, if sweeps left them
        if self.whole:
            _ = self.design.moments

    @cached_property
    def gram(self) -> ndarray:
        """Z'WZ for all columns, from the moments."""
        moments, stretch = self.design.moments, 1 / self.design.scaling.scale
        gram = moments.covariance[:-1, :-1] * stretch
        gram *= stretch[:, None]
        if not self.design.intercept:
            mean = moments.mean[:-1] * stretch
            gram += np.outer(mean, mean)
        return gram

    @cached_property
    def centred(self) -> ndarray:
        """The response less the null model's intercept."""
        y, weights = self.design.response, self.design.weights
        if not self.design.intercept:
            return y
        y = y - y[weights.argmax()]  # a constant becomes exactly 0
        return y - weights @ y

    @cached_property
    def null(self) -> NullModel:
        design = self.design
        if self.whole:
            mean, second = design.moments.mean, design.moments.covariance[-1]
            intercept = mean[-1] if design.intercept else 0.0
            second = second if design.intercept else second + mean[-1] * mean
            gradient, variance = second[:-1] / design.scaling.scale, max(second[-1], 0.0)
        else:
            y, heaviest = self.centred, design.weights.argmax()
            intercept = design.response[heaviest] - y[heaviest]
            gradient = design.gradient((design.weights * y)[None])[0]
            with np.errstate(over="ignore"):
                variance = design.weights @ y**2
            if variance == np.inf:
                design.refuse_values()
        return NullModel(np.array([intercept]), variance / 2, np.sqrt(variance), gradient)

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        if self.whole:
            return self.null.gradient - self.gram @ fit.coordinates(self.design.p), np.zeros(1)
        scores = self.design.operator().times(fit.coordinates(self.design.p)[None])
        return self.design.gradient((self.centred - scores) * self.design.weights)[0], np.zeros(1)

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        """With no L1 term and no bounds the fits are linear in y, and need no path."""
        if (alphas[-1] > 0 and np.count_nonzero(terms.l1)) or not (
            terms.unbounded and terms.movable.any()
        ):
            return super()._solve_falling(alphas, terms, start)
        if not terms.penalised.any():
            fit = self._linear_fits(np.zeros(1), terms).take([0] * len(alphas))
            return replace(fit, alphas=alphas)
        positive, parts = alphas[alphas > 0], []
        if len(positive):
            shrunk = terms.l2 > 0
            sizes = self.design.scaling.spread[shrunk] ** 2 / terms.l2[shrunk]
            # A decomposition loses columns in far smaller units than the rest; Cholesky's doesn't.
            if terms.l1.any() or (self.whole and sizes.max() > 1e10 * sizes.min()):
                parts.append(super()._solve_falling(positive, terms, start))
            else:
                parts.append(self._linear_fits(positive, terms))
        if alphas[-1] == 0:
            parts.append(self._linear_fits(alphas[-1:], terms))
        return Solution.join(parts, self.design)

    def _linear_fits(self, alphas: ndarray, terms: Terms) -> Solution:
        """Ridge at positive alphas, or least squares at 0 alone."""
        design, null, columns = self.design, self.null, np.flatnonzero(terms.movable)
        local, linear = terms.take(columns), null.gradient[columns]
        side, several = min(design.n, len(columns)), len(alphas) > 4 or not alphas[0]
        if self.whole or (self.dense and side <= MOST_GRAM / (1 if several else 2)):
            gram = self._gram_of(columns) if self.whole else None
            coef, gradient = spectral.solve(
                design, columns, null.intercept[0], gram, linear, local.l2, alphas
            )
        else:
            slack, gap = self.stopping.slack, 1e-4 * self.stopping.gap
            everywhere = krylov.ridge(design, self.centred, terms, alphas, slack, gap)
            coef, gradient = (values.take(columns, axis=1) for values in everywhere)
        return self._solution(self._working(columns), local, self._fits(alphas, coef, gradient))

    @cached_property
    def stopping(self) -> Stopping:
        gap = 0.0 if self.dense else self.problem.tol * self.null.excess
        return Stopping.within(gap, _EXACT * self.gradient_scale, self.design.entries)

    def _fit(self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits) -> Fits:
        columns = working.columns
        if self._favours_rows(terms, alphas, trail):
            self._block, self._swept = self.design.block(columns), None
            root = np.sqrt(self.design.weights)
            slack, Z = _EXACT * self.gradient_sizes[columns], self._block.Z.array() * root
            if fits := dual_path(Z, self.centred * root, terms, alphas, trail.coef[-1], slack):
                return self._fits(alphas, *fits)
        linear, gram = self.null.gradient[columns], self._gram_of(columns)
        if gram is None:
            coef, self._swept = self._sweep_path(working, terms, alphas, trail)
            return self._fits(alphas, coef, self._block.Z.dots(self._swept) if self.dense else None)
        self._swept = None
        quadratic = GramQuadratic(
            gram, terms, _EXACT * self.gradient_sizes[columns], trail.coef[-1]
        )
        return self._fits(alphas, *quadratic.path(linear[None], alphas))

    def _favours_rows(self, terms: Terms, alphas: ndarray, trail: Fits) -> bool:
        """Whether a ridge term lets so many columns in that a system on the rows is smaller."""
        n, width = self.design.n, len(terms.l2)
        if self.whole or not self.dense or n > MOST_GRAM or width < 3 * n + 150 or not alphas[-1]:
            return False
        crowded = width > 800 + 2 * n or np.count_nonzero(trail.coef[-1]) > 3 * n
        return bool(crowded and np.count_nonzero(terms.l2) > width - n)

    def _sweep_path(
        self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits
    ) -> tuple[ndarray, ndarray]:
        """The coefficients and the residuals at each alpha, by coordinate descent."""
        design, known = self.design, list(trail.alphas[-2:])
        points = [np.append(coef, 0.0) for coef in trail.coef[-2:]]
        terms, flat = terms.with_intercepts(1, design.intercept), np.ones((1, design.n))
        quadratic = ColumnQuadratic(
            self._block.Z, working, design.weights, flat, terms, self.stopping, points[-1]
        )
        null, nothing = self.centred * design.weights, np.zeros(len(points[-1]))
        residuals = [null + quadratic.response(point)[0] for point in points]
        for alpha in alphas:
            guess, residual = points[-1], residuals[-1].copy()
            if len(known) > 1 and known[-2] > known[-1]:  # the path is piecewise linear in alpha
                ahead = min((known[-1] - alpha) / (known[-2] - known[-1]), 2)
                guess = guess + ahead * (guess - points[-2])
                residual += ahead * (residual - residuals[-2])
            points.append(quadratic.minimise(guess, nothing, residual, alpha))
            residuals.append(residual)
            known.append(alpha)
        return np.array(points[-len(alphas) :])[:, :-1].copy(), np.vstack(residuals[-len(alphas) :])

    def _fits(self, alphas: ndarray, coef: ndarray, gradient: ndarray | None) -> Fits:
        intercept = self.null.intercept.repeat(len(alphas))[:, None]
        return Fits(alphas, coef, gradient, intercept, np.zeros(intercept.shape))

    def _residuals(self, working: WorkingSet, fits: Fits) -> ndarray:
        if self._swept is not None:
            return self._swept
        return (self.centred - self._block.Z.times(fits.coef)) * self.design.weights

    def _gram_of(self, columns: ndarray) -> ndarray | None:
        """The working columns' Gram matrix, unless sweeps over the columns would be quicker."""
        design = self.design
        if self.whole:
            return self.gram if len(columns) == design.p else self.gram[np.ix_(columns, columns)]
        width = len(columns)
        if self.dense and width <= min(MOST_GRAM, max(800 + 2 * design.n, self.least_swept)):
            return self._update_gram(columns)
        self._block = design.block(columns)
        few = not self.dense and width <= 300 and self._block.Z.stored.data.size <= 10_000
        return self._block.Z.gram(design.weights) if few or width < self.least_swept else None

    def _update_gram(self, columns: ndarray) -> ndarray:
        """Read and multiply only the columns that the last working set lacked."""
        design, (held, held_values, held_gram) = self.design, self._held
        source = held.searchsorted(columns)
        is_held = np.concatenate([held, [-1]])[source] == columns
        kept, new = is_held.nonzero()[0], (~is_held).nonzero()[0]
        source = source[kept]
        values, gram = np.empty((len(columns), design.n)), np.empty((len(columns), len(columns)))
        fresh = design.block(columns[new]).Z.array()
        values[kept], values[new] = held_values[source], fresh
        cross = product(fresh * design.weights, values.T)
        patch_gram(held_gram, source, kept, cross, new, gram)
        self._held = columns, values, gram
        self._block = Block(DenseColumns(values), design.y, design.weights, design.offset)
        return gram
