"""Any smooth loss: Newton's method on each working set of the path loop."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..design import DenseDesign
from ..penalty import Penalty, Terms
from ..problem import Problem
from ..threads import cached_property
from .base import NullModel
from .descent import Stopping
from .newton import Accuracy, Newton
from .objective import Objective
from .screening import Fits, ScreenedSolver, WorkingSet
from .solution import Solution
from .spectral import Directions, root_from_rows

_SAFETY = 0.4  # Newton's estimate of the gap is twice the gap, if its Hessian is right


class SmoothSolver(ScreenedSolver):
    def __init__(self, problem: Problem, count: int) -> None:
        super().__init__(problem)
        design, outputs = self.design, self.loss.outputs
        most = min(design.n / 4, 150 + 10 * count, 1000 if self.dense or outputs == 1 else 300)
        self.whole = design.p * outputs <= max(most, 100)
        if self.whole and self.dense and count > 10 and design.entries > 5e5 and design.p > 80:
            # The early fits use few columns, and are quicker without the rest.
            self.whole, self.most_screened = False, 0.4 * design.p * outputs
        self.polish = count <= 10 and count * design.entries <= 1e6
        if not design.in_memory:  # passes are dear, and each reads all columns anyway
            self.whole, self.polish = True, self.polish and count == 1
        self._objective: Objective

    @cached_property
    def null(self) -> NullModel:
        design, loss, outputs = self.design, self.loss, self.loss.outputs
        objective = Objective(design, loss, self._working(np.empty(0, np.intp)), False)

        def mean_of(name: str) -> ndarray:
            return objective.blocks.reduce(lambda block: block.weights @ getattr(block, name))

        point = np.zeros(outputs)
        if design.intercept:
            point += loss.link(mean_of("y")) - (0 if design.offset is None else mean_of("offset"))
        perfect = objective.blocks.reduce(lambda block: block.weights @ loss.perfect(block.y))
        excess, (gradient, curvature) = (
            objective.value(point[None])[0],
            objective.gradient(point[None]),
        )
        excess -= perfect
        if not np.isfinite(excess + gradient.sum()):
            raise ValueError(
                f"The {loss.name} loss is not finite at the null model. "
                "Check that y is in its domain, and that the offset is on the score's scale."
            )
        if (
            design.intercept
            and gradient[0] @ gradient[0] > 1e-26 * excess * curvature[0]
            and excess > 0
        ):
            terms = Terms(*np.empty((4, 0))).with_intercepts(outputs, True)
            typical = min(curvature[0], 1.0) or gradient[0] @ gradient[0] / excess
            accuracy = Accuracy(
                excess, typical, 1e-12 * excess, True, np.full(outputs, 1e-300), False, None
            )
            newton = Newton(objective, terms, accuracy, np.full(1, np.inf), point[None], gradient)
            point = newton.follow(np.zeros(1))[0][0]
            excess = objective.value(point[None])[0] - perfect
        noise = objective.slope_size(point)
        if self.whole:
            self._objective = self._objective_on(
                self._working(np.arange(design.p * outputs)), False
            )
            gradient = self._objective.gradient(
                np.append(np.zeros(design.p * outputs), point)[None]
            )[0]
            gradient = gradient[0, :-outputs]
        else:
            gradient = design.gradient(objective.residuals(point[None])).ravel()
        return NullModel(point, max(excess, 1e-15 * abs(perfect), 1e-300), noise, gradient)

    @cached_property
    def stopping(self) -> Stopping:
        gap = _SAFETY * self.problem.tol * self.null.excess
        return Stopping.within(gap, 1e-12 * self.gradient_scale, self.design.entries)

    @cached_property
    def _in_single_range(self) -> bool:
        spread = self.design.scaling.spread
        sizes = spread[spread > 0] ** 2 * self.null.curvature
        return bool(((sizes > 1e-15) & (sizes < 1e15)).all())

    def _objective_on(self, working: WorkingSet, sweeps: bool) -> Objective:
        """The objective on a working set: the last one, if the set is the same."""
        last = getattr(self, "_objective", None)
        if last and np.array_equal(last.working.coordinates, working.coordinates):
            return last
        return Objective(self.design, self.loss, working, sweeps)

    def _fit(self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits) -> Fits:
        design, null, outputs = self.design, self.null, self.loss.outputs
        width = len(working.coordinates)
        most = (
            min(3000, 500 + design.n * outputs)
            if self.dense
            else 200
            if design.entries > 1e5
            else 400
        )
        sweeps = not self.whole and width > most
        self._objective = self._objective_on(working, sweeps)
        sizes = np.append(
            self.gradient_sizes[working.coordinates % design.p], [null.noise] * outputs
        )
        accuracy = Accuracy(
            null.excess,
            null.curvature,
            _SAFETY * self.problem.tol * null.excess,
            self.polish,
            1e-12 * sizes + 1e-300,
            self.dense and design.n * width**2 > 2e6 and self._in_single_range,
            self.stopping if sweeps else None,
        )
        newton = Newton(
            self._objective,
            terms.with_intercepts(outputs, design.intercept),
            accuracy,
            trail.alphas,
            np.hstack([trail.coef, trail.intercept]),
            np.hstack([trail.gradient, trail.balance]),
        )
        points, gradients = newton.follow(alphas)
        coef, gradient = points[:, :width].copy(), gradients[:, :width].copy()
        return Fits(alphas, coef, gradient, points[:, width:], gradients[:, width:])

    def _residuals(self, working: WorkingSet, fits: Fits) -> ndarray:
        return self._objective.residuals(np.hstack([fits.coef, fits.intercept]))

    def _solution(self, working: WorkingSet, terms: Terms, fits: Fits) -> Solution:
        if working.outputs > 1:
            fits = fits._replace(coef=_centre_classes(working, terms, fits))
        return super()._solution(working, terms, fits)

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        design = self.design
        if (
            self.dense
            and design.p > max(1.5 * design.n, 100)
            and alphas[-1] > 0
            and terms is self.problem.terms
            and terms.l2.any()
            and not terms.l1.any()
            and terms.unbounded
        ):
            solution = self._ridge_in_row_space(alphas)
        else:
            solution = super()._solve_falling(alphas, terms, start)
        unpenalised = (alphas == 0) | ~terms.penalised.any()
        if unpenalised.any() and terms.unbounded and 0 < len(solution.columns) <= 4000:
            root = root_from_rows(design, solution.columns, None)
            solution.coef[unpenalised] = Directions(root.matrix, root.noise).shortest(
                solution.coef[unpenalised]
            )
        return solution

    def _ridge_in_row_space(self, alphas: ndarray) -> Solution:
        """Ridge coefficients lie in the span of the rows, so n rotated columns stand for all p."""
        design, terms, p = self.design, self.problem.terms, self.design.p
        columns = np.flatnonzero(terms.movable[:p])
        block, l2 = design.block(columns), terms.l2[columns]
        Z, stretch = block.Z.array(), 1 / np.sqrt(np.where(l2 > 0, l2, np.inf))[:, None]
        shrunk = Z * stretch
        values, vectors = np.linalg.eigh(shrunk.T @ shrunk)
        kept = values > 1e-14 * values[-1]
        lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
        X, rank = np.hstack([vectors * lengths, Z[l2 == 0].T]), len(lengths)
        factor, limit = np.arange(X.shape[1]) < rank, np.full(X.shape[1], np.inf)
        rotated = replace(
            self.problem,
            design=DenseDesign(
                X, np.arange(design.n), *block[1:3], 1.0, block.offset, False, design.intercept
            ),
            penalty=Penalty(0.0, None, factor * 1.0, -limit, limit),
        )
        inner = SmoothSolver(rotated, len(alphas))
        inner.whole = X.shape[1] * self.loss.outputs <= 3000
        small = ScreenedSolver._solve_falling(inner, alphas, rotated.terms, None)
        slopes, intercept = small.in_original_units()
        dual = (slopes[..., :rank] / lengths @ vectors.T).reshape(-1, design.n)
        coef = (dual @ shrunk.T * stretch.T).reshape(len(alphas), -1, len(columns))
        coef[..., l2 == 0] = slopes[..., rank:]
        working = self._working(np.flatnonzero(terms.movable))
        residuals = inner._objective.residuals(
            np.hstack([small.coef.reshape(len(alphas), -1), small.intercept])
        )
        coef, gradient = (
            coef.reshape(len(alphas), -1),
            block.Z.dots(residuals).reshape(len(alphas), -1),
        )
        balance = residuals.sum(axis=1).reshape(intercept.shape)
        fits = Fits(alphas, coef, gradient, intercept, balance)
        return self._solution(working, terms.take(working.coordinates), fits)


def _centre_classes(working: WorkingSet, terms: Terms, fits: Fits) -> ndarray:
    """Adding one number to a column's coefficient in every class changes no probability.

    Of the shifts that leave the penalty as it is, take the one that leaves the least norm.
    """
    outputs, cells = working.outputs, working.complete()
    if not cells.size:
        return fits.coef
    l1, l2, lower, upper = terms.take(cells)
    table, alphas = fits.coef[:, cells], fits.alphas[:, None]
    ordered, shift = np.sort(table, axis=1), table.mean(axis=1)
    between_medians = np.clip(shift, ordered[:, (outputs - 1) // 2], ordered[:, outputs // 2])
    shift = np.where(alphas * l1[0] > 0, between_medians * (l2[0] == 0), shift)
    shift = np.clip(shift, ordered[:, -1] - upper[0], ordered[:, 0] - lower[0])
    shift *= (alphas == 0) | ((l1 == l1[0]) & (l2 == l2[0])).all(axis=0)
    coef = fits.coef.copy()
    coef[:, cells] -= shift[:, None]
    return coef
