"""Minimise a `Program`, at each alpha by the method that suits its size."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from ...penalty import Terms
from .ascent import DualAscent
from .program import ENOUGH, EXACT, Pair, Program
from .sifting import Sifter
from .simplex import Simplex


class Minimiser:
    def __init__(self, program: Program) -> None:
        self.program, self.simplex = program, Simplex(program)
        self.sifter, self.ascent = Sifter(program), DualAscent(program)

    def follow(self, terms: Terms, alphas: ndarray, guess: Pair) -> Iterator[Pair]:
        """The minimisers at falling alphas, a few at a time."""
        program, done, earlier = self.program, 0, guess
        point = np.minimum(np.maximum(guess.point, terms.lower), terms.upper)
        if np.count_nonzero(point != guess.point):
            guess = program.pair(point, guess.dual)
        pivoting = not program.rounded
        while done < len(alphas):
            fits = self.simplex.follow(terms, alphas[done:], guess) if pivoting else None
            if fits is None:
                pivoting = pivoting and not self.simplex.outgrown
                fits = self._in_bulk(terms, alphas[: done + 1], earlier, guess).at(np.newaxis)
            yield fits
            earlier = fits.at(-2) if len(fits.point) > 1 else guess
            guess, done = fits.at(-1), done + len(fits.point)

    def at(self, terms: Terms, guess: Pair) -> Pair:
        """The minimiser at alpha = 1."""
        return next(self.follow(terms, np.ones(1), guess)).at(0)

    def shortest(self, terms: Terms, guess: Pair) -> Pair:
        """The unpenalised fit of least norm, which is the ridge fit at any small enough alpha."""
        program, terms = self.program, terms.times(0.0)
        fit = rival = self.at(terms, guess)
        if program.losses(fit).sum() <= 1e-12 * program.unit and not program.rounded:
            fit = program.pair(fit.point, 0 * fit.dual)
        if not fit.point[:-1].any() or program.is_unique(fit, terms):
            return fit
        squares = np.append(program.stretch[:-1] ** -2.0, 0.0)
        norm = min(fit.point**2 @ squares, program.unit**2 * squares[:-1].min())
        # A fit through gross outliers is far longer, and only a far weaker ridge leaves it be.
        decades = np.log10(fit.point**2 @ squares / norm) / 2
        for strength in 10.0 ** -np.arange(3, 14 + decades, 2):
            rival = self.at(terms._replace(l2=strength * program.unit / norm * squares), rival)
            shorter = program.mixed(rival, fit)
            if program.error(shorter, terms) <= max(ENOUGH, program.error(fit, terms)):
                return shorter
        return fit

    def threshold(self, terms: Terms, resting: Pair, bound: float) -> tuple[float, Pair]:
        """The least alpha at which the resting fit is optimal, and that fit with the proof.

        It is the best ratio of loss saved to penalty spent: Dinkelbach's method finds it.
        """
        program, alpha, fit, found = self.program, 0.9 * bound, resting, False
        while alpha > 1e-9 * bound:
            fit = self.at(scaled := terms.times(alpha), fit)
            spent = terms.change(resting.point, fit.point)
            if spent > 0 and program.gain(resting, fit, scaled) > EXACT / 100:
                saved = (program.losses(resting) - program.losses(fit)).sum()
                alpha, found = float(saved / spent), True
            elif found:
                return alpha, program.mixed(resting, fit)
            else:
                alpha *= max(0.7 * alpha / bound, 0.1)
        return 0.0, resting

    def _in_bulk(self, terms: Terms, alphas: ndarray, earlier: Pair, guess: Pair) -> Pair:
        """The fit at the last of `alphas`, by methods that change many active sets at a step."""
        program, terms = self.program, terms.times(alphas[-1])
        if program.error(guess, terms) <= EXACT / 10:
            return guess
        close = len(alphas) > 1 and alphas[-1] > alphas[-2] / 2
        if close and len(alphas) > 2:  # while the active sets last, duals are linear in alpha
            before, last = np.diff(alphas[-3:])
            dual = guess.dual + (guess.dual - earlier.dual) * min(last / before, 1)
            guess = program.pair(guess.point, np.clip(dual, program.left, program.right))
        return self.ascent.solve(terms, guess) or self.sifter.solve(terms, guess, close)
