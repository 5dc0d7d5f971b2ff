"""The path loop: solve a few alphas on a working set, then check all other columns at once.

Memory traffic is the cost where X is wide, so one pass over it serves a batch of alphas. Screening
only guesses: a fit is accepted when every coordinate outside the working set is optimal at rest.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..design import DenseDesign
from ..kernels.optimality import carry_over, count_passes, mark_strongest, pressure, violations
from ..penalty import Terms
from ..problem import Problem
from ..threads import cached_property, checkpoint, serial_blas
from .base import Solver
from .descent import MOST_GRAM, SlowSweeps
from .solution import Solution
from .working import Fits, WorkingSet

_BATCH = 8  # alphas per pass over X
_BASE = 4  # the fits that a line is drawn through, to foresee the next
_REACH = 0.45  # the least ratio of a batch's last alpha to the one before its first
# From far above its alpha every column of a wide X looks wanted, and the working set swells with
# those that are not. So a fall by more than this factor is broken by fits that are then discarded.
_LONGEST_FALL = 20
_STEP, _MOST_STEPS = 4, 15  # the fall between those fits, unless that takes more than so many


class _Trail(NamedTuple):
    """The latest fits, with their gradient over all coordinates."""

    coordinates: ndarray
    fits: Fits
    gradient: ndarray

    def pressure(self, alpha: float, rises: ndarray, falls: ndarray) -> ndarray:
        """Each coordinate's pressure at a smaller alpha, continuing the trail's line."""
        alphas, ahead = self.fits.alphas, 0.0
        back = max(len(alphas) - _BASE, 0)
        if len(alphas) > 1:
            ahead = (alphas[-1] - max(alpha, _REACH * alphas[-1])) / (alphas[back] - alphas[-1])
        last, earlier = self.gradient[-1], self.gradient[back]
        return pressure(last, earlier, ahead, rises, falls)

    def on(self, coordinates: ndarray) -> Fits:
        """The fits on another working set, which holds all that they use."""
        coef = np.zeros((len(self.gradient), len(coordinates)))
        if len(self.coordinates):
            carry_over(self.coordinates, np.ascontiguousarray(self.fits.coef), coordinates, coef)
        gradient = self.gradient.take(coordinates, axis=1)
        return Fits(self.fits.alphas, coef, gradient, self.fits.intercept, self.fits.balance)


class ScreenedSolver(Solver):
    """A solver for a smooth loss. Subclasses fit a working set; this follows the path."""

    whole: bool  # whether all columns are few enough to work on throughout
    growth = 2  # the most that a working set may be, as a multiple of the coordinates in use
    doubt = 0.17  # of a foreseen gradient, as a share of alpha, for each unit that log alpha falls
    least_swept = 0  # the size of working set below which sweeps have proved too slow
    most_screened = math.inf  # the size of working set at which to go over to all columns

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.dense = isinstance(self.design, DenseDesign)
        if not self.dense:  # rare columns come and go abruptly, and cost little to include
            self.growth, self.doubt = 50, 0.4

    @abstractmethod
    def _fit(self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits) -> Fits:
        """Fit falling alphas on a working set, given earlier fits, of which the last is nearest."""

    @abstractmethod
    def _residuals(self, working: WorkingSet, fits: Fits) -> ndarray:
        """The loss's weighted downhill slope at each row, (m K, n), for the latest `_fit`."""

    def largest_alpha(self) -> float:
        terms = self.problem.terms
        gradient, rest = self._resting.gradient[0], terms.rest
        if rest.any():  # a coefficient on a bound can only leave it away from 0, against its ridge
            terms = terms._replace(l1=terms.l1 + terms.l2 * np.abs(rest))
        rises, falls = _openings(terms)
        push = np.maximum(gradient * rises, -gradient * falls)
        largest = push.argmax()
        real = abs(gradient[largest]) > 1e-12 * self.gradient_scale
        return float(push[largest]) if real else 0.0

    @cached_property
    def _resting(self) -> _Trail:
        """The fit of the intercept and the free columns, with all others at rest."""
        terms = self.problem.terms
        trail, rest = self._null_trail(), terms.rest
        free = terms.movable & ~terms.penalised
        if not (np.count_nonzero(free) or np.count_nonzero(rest)):
            return trail
        coordinates = np.flatnonzero((terms.movable if self.whole else free) | (rest != 0))
        working, held = self._working(coordinates), terms.at_rest().take(coordinates)
        with serial_blas():
            fits = self._fit_somehow(working, held, np.zeros(1), trail.on(coordinates))
            if self.whole:
                gradient = np.zeros((1, len(rest)))
                gradient[:, coordinates] = fits.gradient
            else:
                gradient = self.design.gradient(self._residuals(working, fits)).reshape(1, -1)
        return _Trail(coordinates, fits._replace(alphas=np.full(1, np.inf)), gradient)

    def _fit_somehow(self, working: WorkingSet, terms: Terms, alphas: ndarray, trail: Fits) -> Fits:
        """`_fit`, once more with a matrix if sweeps crawl."""
        try:
            return self._fit(working, terms, alphas, trail)
        except SlowSweeps:
            if len(working.coordinates) > MOST_GRAM:
                raise
            self.least_swept = MOST_GRAM + 1
            return self._fit(working, terms, alphas, trail)

    def _null_trail(self) -> _Trail:
        nothing, intercept = np.empty((1, 0)), self.null.intercept[None]
        fits = Fits(np.array([np.inf]), nothing, nothing, intercept, np.zeros(intercept.shape))
        return _Trail(np.empty(0, np.intp), fits, self.null.gradient[None])

    def _working(self, coordinates: ndarray) -> WorkingSet:
        return WorkingSet(coordinates, self.design.p, self.loss.outputs)

    def _solve_falling(self, alphas: ndarray, terms: Terms, start: Solution | None) -> Solution:
        with serial_blas(self.design.n * len(terms.l1) ** 2):
            trail = self._resting if terms is self.problem.terms else self._null_trail()
            if start is not None:
                trail = self._trail_from(start, trail)
            parts, trail = ([], trail) if self.whole else self._screen(alphas, terms, trail)
            if len(rest := alphas[sum(len(part.alphas) for part in parts) :]):
                working = self._working((terms.movable | (terms.lower != 0)).nonzero()[0])
                if len(working.coordinates) < len(terms.l1):
                    terms = terms.take(working.coordinates)
                fits = self._fit_somehow(working, terms, rest, trail.on(working.coordinates))
                parts.append(self._solution(working, terms, fits))
        return Solution.join(parts, self.design)

    def _screen(
        self, alphas: ndarray, terms: Terms, trail: _Trail
    ) -> tuple[list[Solution], _Trail]:
        """Fit the leading alphas: all of them, unless the working set outgrows `most_screened`."""
        (rises, falls), push = _openings(terms), np.empty(len(terms.l1))
        # Coordinates with no kink at 0 to hold them are always worked on.
        always = (terms.movable & (terms.l1 * alphas[0] == 0)) | (terms.rest != 0)
        reached = max(trail.pressure(np.inf, rises, falls).max(), alphas[0])  # the trail's alpha
        chosen, parts, done = always.copy(), [], 0
        swells = self.design.p > self.design.n and np.count_nonzero(terms.l1)
        alphas, asked = _in_short_falls(reached, alphas) if swells else (alphas, None)
        while done < len(alphas):
            checkpoint()
            used = trail.coordinates[trail.fits.coef.any(axis=0)]
            # While few columns are in use, the path is straight enough to foresee twice as far.
            far = 4 * len(used) < self.design.n and self.design.entries < 1e6
            batch = alphas[done : done + _BATCH * (1 + far)]
            batch = batch[: max(1, np.count_nonzero(batch >= _REACH * reached))]
            fall = math.log(reached / max(batch[-1], _REACH * reached)) if reached else 0.0
            room = self.growth * (50 + len(used))
            threshold = batch[-1] * (1 - self.doubt * fall)
            foreseen = trail.pressure(batch[-1], rises, falls)
            mark_strongest(foreseen, threshold, len(used) + 30, room, chosen)
            chosen[used] = True
            working = self._working(chosen.nonzero()[0])
            if len(working.coordinates) > self.most_screened:
                break
            local = terms.take(working.coordinates)
            fits = self._fit_somehow(working, local, batch, trail.on(working.coordinates))

            gradient, error = self.design.screen(self._residuals(working, fits))
            if working.outputs > 1:
                gradient, error = gradient.reshape(len(batch), -1), np.tile(error, working.outputs)
            if fits.gradient is None:
                fits = fits._replace(gradient=gradient.take(working.coordinates, axis=1))
            gradient[:, working.coordinates] = fits.gradient  # exact, for extrapolation
            passed = count_passes(gradient, error, rises, falls, chosen, batch, push)
            if passed:  # the working set only grows until an alpha passes, so the loop ends
                chosen = always.copy()
            if passed < len(batch):
                mark_strongest(push, batch[passed], 30, room, chosen)
                fits = fits.take(slice(max(passed, 1)))
            kept = fits if asked is None else fits.take(asked[done : done + len(fits.alphas)])
            if passed and len(kept.alphas):
                parts.append(self._solution(working, local, kept))
            trail = _Trail(working.coordinates, fits, gradient[: len(fits.alphas)])
            done, reached = done + passed, fits.alphas[-1]
        return parts, trail

    def _solution(self, working: WorkingSet, terms: Terms, fits: Fits) -> Solution:
        worst = violations(fits.coef, fits.gradient, fits.alphas, *terms)
        if np.count_nonzero(fits.balance):
            worst = np.maximum(worst, np.abs(fits.balance).max(axis=1) * self.intercept_size)
        scaling = self.design.scaling
        if len(working.columns) < self.design.p:
            scaling = scaling.take(working.columns)
        optimality = worst / self.gradient_scale
        table = working.spread(fits.coef)
        return Solution(fits.alphas, working.columns, scaling, table, fits.intercept, optimality)

    def _trail_from(self, start: Solution, fallback: _Trail) -> _Trail:
        """A trail of one fit, whose alpha is infinite as it lies on no path of ours."""
        start = start.take(slice(1)).on(self.design)
        classes = np.arange(self.loss.outputs)[:, None]
        coordinates = (classes * self.design.p + start.columns).ravel()
        fits = fallback.fits._replace(coef=start.coef.reshape(1, -1), intercept=start.intercept)
        return _Trail(coordinates, fits, np.zeros_like(fallback.gradient))


def _in_short_falls(top: float, alphas: ndarray) -> tuple[ndarray, ndarray | None]:
    """Falling alphas with others in any long gap, and a mask of the given ones if there is one."""
    above = np.append(top, alphas[:-1])
    added: list[float] = []
    for t in np.flatnonzero((above > _LONGEST_FALL * alphas) & (alphas > 0)):
        count = min(round(math.log(above[t], _STEP) - math.log(alphas[t], _STEP)), _MOST_STEPS)
        added.extend(np.geomspace(above[t], alphas[t], count + 1)[1:-1])
    if not added:
        return alphas, None
    every = np.sort(np.append(alphas, added))[::-1].copy()
    return every, np.isin(every, alphas)


def _openings(terms: Terms) -> tuple[ndarray, ndarray]:
    """1 / l1 for each coordinate that may rise from rest, and for each that may fall; else 0."""
    reciprocal = 1 / np.where(terms.l1 > 0, terms.l1, np.inf)
    movable = terms.movable
    return reciprocal * (movable & (terms.upper > 0)), reciprocal * (movable & (terms.lower < 0))
