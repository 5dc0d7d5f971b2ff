"""A `Problem` whose loss has a kink, posed as a `Program`.

A very narrow Huber loss comes here too: divided by its width, it is absolute loss with kinks that
give a little, and too sharp for Newton's method.
"""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from ...kernels.optimality import violations
from ...losses import Absolute, Huber, PiecewiseLinear
from ...penalty import Terms
from ...problem import Problem
from ...threads import cached_property, serial_blas
from ..base import NullModel, Solver
from ..quantiles import weighted_quantile
from ..rotation import Rotation, gains_from_rotation
from ..solution import Solution
from .minimiser import Minimiser
from .program import ENOUGH, PROMISED, Pair, Program
from .sifting import MOST_HELD, too_large
from .smoothing import Smoothing

# With more rows and columns than _LARGE, the default grid ends at about _QUICK non-zeros.
_LARGE, _QUICK = 2000, 750


def has_kinks(problem: Problem) -> bool:
    """Whether the loss has a kink, or a bend that is as good as one on the target's scale."""
    loss, design = problem.loss, problem.design
    if not isinstance(loss, Huber) or loss.delta is None or not design.in_memory:
        return isinstance(loss, PiecewiseLinear)
    y, weights = design.response, design.weights
    deviations = np.abs(y - weighted_quantile(y, weights, 0.5) * design.intercept)
    far = weights @ (deviations > 30 * loss.delta)
    # With columns enough to fit the outliers, even a few of them must be brought to the bend.
    return far > 0.25 or (far > 0 and design.n <= min(2 * design.p, 2000))


class PiecewiseSolver(Solver):
    exact = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        width = self.loss.delta or 0.0 if isinstance(self.loss, Huber) else 0.0
        sharp = self.loss if isinstance(self.loss, PiecewiseLinear) else Absolute()
        self.program = program = Program(self.design, sharp, width)
        self.minimiser, self.smoothing = Minimiser(program), Smoothing(problem, program)
        self.terms = program.terms(problem.terms)
        self._latest = self._null_fit = program.level_fit()
        if program.rounded:
            held = program.terms(Terms(*np.zeros((4, self.design.p))))
            self._latest = self._null_fit = self.minimiser.at(held, self._null_fit)

    @cached_property
    def null(self) -> NullModel:
        fit, program = self._null_fit, self.program
        noise = program.scale * float(fit.dual @ (fit.dual / self.design.weights)) ** 0.5
        excess = program.scale * float(program.losses(fit).sum())
        return NullModel(program.level + fit.point[-1:], excess, noise, program.pulls(fit)[:-1])

    def gradient(self, fit: Solution) -> tuple[ndarray, ndarray]:
        """The subgradient that certifies this fit, which must be optimal where the latest was."""
        if self.program.rounded:
            return super().gradient(fit)
        gradient = self.program.pulls(self._latest)
        return gradient[:-1], gradient[-1:]

    @property
    def allowed_gap(self) -> float:
        """At a kink no gradient can tell. `_solution` holds each fit to its duality gap instead."""
        return np.inf

    def largest_alpha(self) -> float:
        return self._largest_alpha

    def alpha_range(self) -> tuple[float, float]:
        first, last = super().alpha_range()
        return first, min(self.affordable(last), first / 2)

    def affordable(self, alpha: float) -> float:
        large = min(self.design.n, self.design.p) > _LARGE
        return self.smoothing.deepest(alpha, _QUICK) if large else alpha

    @cached_property
    def _resting(self) -> Pair:
        """The fit of the intercept and the free columns, with all others at rest."""
        terms = self.problem.terms
        if np.count_nonzero(terms.rest) or np.count_nonzero(terms.movable > terms.penalised):
            return self.minimiser.at(self.terms.at_rest().times(0.0), self._null_fit)
        return self._null_fit

    @cached_property
    def _tied(self) -> bool:
        """Whether so many rows rest on their kinks that their duals may leave a choice."""
        on_kinks = np.abs(self._resting.distance) <= 1e-12 * self.program.unit
        return int(np.count_nonzero(on_kinks)) > self.design.intercept

    @cached_property
    def _largest_alpha(self) -> float:
        """Any dual of the resting fit gives a bound, which is exact unless there are ties."""
        terms, program, resting = self.terms, self.program, self._resting
        rest, zero = terms.rest, 0 * terms.l2
        terms = terms._replace(l1=terms.l1 + terms.l2 * np.abs(rest), l2=zero)
        push = terms._replace(l1=zero).violations(rest, resting.gradient) * (terms.l1 > 0)
        if (push * program.stretch).max() * program.scale <= 1e-12 * self.gradient_scale:
            return 0.0
        alpha = float((push / np.where(terms.l1 > 0, terms.l1, 1)).max())
        if self._tied and not program.rounded:
            with serial_blas():
                alpha, self._resting = self.minimiser.threshold(terms, resting, alpha)
        return alpha

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        program, own, parts = self.program, terms is self.problem.terms, []
        if own and min(self.design.n, self.design.p) > MOST_HELD:
            least = self.smoothing.deepest(alphas[-1], MOST_HELD)
            if least > alphas[-1]:
                raise too_large(f"alphas of {1.005 * least:.3g} or more")
        posed = self.terms if own else program.terms(terms)
        with serial_blas(program.Z.size * max(self.design.p, len(alphas))):
            guess = self._resting if own else self._null_fit
            start = start or self.smoothing.head_start(terms, alphas[0], guess)
            if start is not None:
                guess = program.pair(program.point_of(start), self._latest.dual)
            for fits in self._path(posed, alphas, guess):
                parts.append(self._solution(fits, terms, posed, alphas[: len(fits.point)]))
                self._latest, alphas = fits.at(-1), alphas[len(fits.point) :]
        return Solution.join(parts, self.design)

    def _path(self, terms: Terms, alphas: ndarray, guess: Pair) -> Iterator[Pair]:
        """The fits, a few at a time, under the rules that choose among equally good ones."""
        program, own = self.program, terms is self.terms
        count = np.count_nonzero(alphas) if np.count_nonzero(terms.penalised) else 0
        if own and count and gains_from_rotation(self.problem):
            runs = self._rotated(alphas[:count])
        else:
            runs = self.minimiser.follow(terms, alphas[:count], guess)
        may_tie = own and (program.rounded or self._tied) and terms.l1.any()
        for fits in runs:
            if may_tie and program.gain(self._resting, fits.at(0), terms.times(alphas[0])) <= 1e-13:
                # At the first alpha of a path, the fit at rest is as good as any.
                yield program.mixed(self._resting, guess := fits.at(0)).at(np.newaxis)
                fits = fits.at(slice(1, None))
            may_tie = False
            if len(fits.point):
                yield fits
                guess = fits.at(-1)
        if count < len(alphas):
            fits = self.minimiser.shortest(terms, guess).at(np.newaxis)
            yield fits.at([0] * (len(alphas) - count))

    def _rotated(self, alphas: ndarray) -> Iterator[Pair]:
        """Ridge fits on wide X, from the same problem on its principal components."""
        program, (rotation, inner) = self.program, self._rotation
        for fits in inner.minimiser.follow(inner.terms, alphas, inner._latest):
            inner._latest, (turned, level) = fits.at(-1), inner.program.coefficients(fits.point)
            coef, count = np.zeros((len(level), self.design.p)), len(level)
            coef[:, self.problem.terms.movable] = rotation.undo(turned)
            points = program.points(coef, level - turned @ inner.design.scaling.center)
            fits = program.pair(points, fits.dual)
            if program.errors(fits, self.terms, alphas[:count]).max() <= ENOUGH:
                yield fits
            else:  # the rotation lost digits
                yield from self.minimiser.follow(self.terms, alphas[:count], fits.at(0))
            alphas = alphas[count:]

    @cached_property
    def _rotation(self) -> tuple[Rotation, "PiecewiseSolver"]:
        rotation = Rotation(self.problem)
        return rotation, PiecewiseSolver(rotation.problem)

    def _solution(self, fits: Pair, terms: Terms, posed: Terms, alphas: ndarray) -> Solution:
        (coef, intercept), pulls = self.program.coefficients(fits.point), self.program.pulls(fits)
        worst = violations(coef, pulls[:, :-1].copy(), alphas, *terms)
        if self.design.intercept:
            worst = np.maximum(worst, np.abs(pulls[:, -1]))
        columns = np.logical_or.reduce(coef).nonzero()[0]
        scaling, coef = self.design.scaling.take(columns), coef.take(columns, axis=1)[:, None]
        proven = self.program.errors(fits, posed, alphas) <= PROMISED
        optimality = np.where(proven, worst / self.gradient_scale, np.inf)
        return Solution(alphas, columns, scaling, coef, intercept[:, None], optimality)
