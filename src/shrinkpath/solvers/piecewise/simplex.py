"""Follow a `Program` along a path by active-set steps, which carry on from one fit to the next.

The steps see a working set of columns. A fit is accepted by its duality gap on all of them.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from ...kernels import pivot, simplex
from ...kernels.basis import Basis
from ...kernels.pivot import POINT, SIGN
from ...kernels.rows import Matrix
from ...penalty import Terms
from ...threads import checkpoint
from .program import ENOUGH, Pair, Program

_FEW = 128  # columns that are not worth screening
_WIDEST = 1400  # with more, the factors of an interior-point method are quicker than pivots
# How far kinks are moved so that none tie, as a share of a typical distance; and the error allowed.
# The second attempt is for data whose own detail is as fine as the first one's nudges.
_ATTEMPTS = (1e-9, ENOUGH / 20), (1e-12, ENOUGH)
_NO_INDICES = np.empty(0, np.uint32)


class Simplex:
    def __init__(self, program: Program) -> None:
        self.program, self.outgrown = program, False
        self.widest = min(_WIDEST, 3 * len(program.place) + 300)
        self.latest: ndarray | None = None  # the point that the state below stands for

    def follow(self, terms: Terms, alphas: ndarray, guess: Pair) -> Pair | None:
        """The minimisers at the first few alphas.

        None if the first needs too many columns, or is far from the guess, or eludes proof.
        """
        continues, self.latest = self._continues(guess, terms), None
        for nudge, allowed in _ATTEMPTS:
            fit = guess
            while True:
                working = self._choose(fit, terms, alphas[0], continues)
                self.outgrown = len(working) > self.widest
                if self.outgrown or self._is_far(working, guess, terms):
                    return None
                if not continues:
                    self._restart(guess, working, nudge)
                elif working is not self.working:
                    self._work_on(working)
                elif fit is not guess:
                    break
                if (fits := self._pivot(terms, alphas)) is None:
                    if self.outgrown:
                        return None
                    break
                errors = self.program.errors(fits, terms, alphas[: len(fits.point)])
                if count := np.count_nonzero(np.logical_and.accumulate(errors <= allowed)):
                    self.latest = fits.point[-1]
                    return fits.at(slice(count))
                fit, continues = fits.at(0), True
            continues = False
        return None

    def _continues(self, guess: Pair, terms: Terms) -> bool:
        """Whether the guess is the latest fit, and these terms allow it."""
        if (
            self.latest is None
            or np.abs(guess.point - self.latest).max() > 1e-9 * self.program.unit
        ):
            return False
        point, (_, _, lower, upper) = self.columns[POINT], terms.take(self.working)
        slack = 1e-12 * self.program.unit * np.abs(self.columns[SIGN]) * (lower < upper)
        return bool(((lower - slack <= point) & (point <= upper + slack)).all())

    def _choose(self, fit: Pair, terms: Terms, alpha: float, continues: bool) -> ndarray:
        """The working set: the present one, unless a column outside it presses to move."""
        program, p = self.program, len(fit.point)
        if continues and len(self.working) == p:
            return self.working
        if p <= _FEW:
            return np.arange(p)
        terms, chosen = terms.times(alpha), fit.point != 0
        if continues:
            chosen[self.working] = True
            if not program.pressing(fit, terms, 1, chosen, p).any():
                return self.working
            chosen[self.working] = self.columns[POINT : SIGN + 1].any(axis=0)
        chosen |= terms.movable & (terms.l1 == 0)
        chosen |= program.pressing(fit, terms, 0.5, chosen, 60 + chosen.sum() // 2)
        chosen[-1] = True
        return np.flatnonzero(chosen | (chosen.mean() > 0.75))

    def _is_far(self, working: ndarray, guess: Pair, terms: Terms) -> bool:
        """Whether so many coefficients must leave 0 that one at a time is too slow."""
        if len(working) <= 200:
            return False
        return len(working) > 200 + 3 * int(np.count_nonzero((guess.point != 0) | (terms.l1 == 0)))

    def _restart(self, guess: Pair, working: ndarray, nudge: float) -> None:
        program, n = self.program, len(guess.dual)
        place, left, right = program.place, program.left, program.right
        nudged = place + nudge * (program.unit + np.abs(place)) * np.sin(np.arange(1.0, n + 1) ** 2)
        side = np.ones(n)  # every row starts on the right, until the kernel looks
        self.rows = np.array([place, nudged, left, right, program.leverage, right, side, side])
        self.tally = np.array([3 * (n * (1 + np.count_nonzero(guess.point))) ** 0.5, 0.0])
        self._allocate(working)
        self.columns[POINT] = guess.point[working]

    def _work_on(self, working: ndarray) -> None:
        """Carry the state over to other columns, which include all that are in use."""
        used = np.flatnonzero(self.columns[POINT : SIGN + 1].any(axis=0))
        places, columns, old = working.searchsorted(self.working[used]), self.columns, self.basis
        self._allocate(working)
        new, size = self.basis, old.counts[1]
        self.columns[:, places] = columns[:, used]
        new.directions[:size, places] = old.directions[:size, used]
        new.length[:size], new.held[:size] = old.length[:size], old.held[:size]
        new.counts[:] = old.counts

    def _allocate(self, working: ndarray) -> None:
        self.working, width = working, len(working)
        self.Z = _by_rows(self.program.part(None, working))
        self.columns = np.zeros((pivot.COLUMN_LINES, width))
        held, counts = np.empty(width, np.uintp), np.zeros(2, np.intp)
        self.basis = Basis(np.zeros((width, width)), np.empty(width), held, counts)

    def _pivot(self, terms: Terms, alphas: ndarray) -> Pair | None:
        program, (n, p), width = self.program, self.program.Z.shape, len(self.working)
        alphas = alphas[: max(500_000 // (n + p), 1) if width == p else 1]
        self.columns[:POINT] = terms if width == p else terms.take(self.working)
        found, duals, count = np.empty((len(alphas), width)), np.empty((len(alphas), n)), 0
        scratch = np.empty((pivot.KINK_LINES, n + 2 * width)), np.empty(n, np.uintp)
        state = self.Z, self.rows, self.columns, self.basis, *scratch, self.tally
        # On sparse rows the factors cost about a pivot for each column, and ties can need far more.
        racing = width > 400 and len(self.Z.indices) > 0
        most = width if racing else 1000 + 100 * width + 2 * n
        while not count:
            checkpoint()
            count = simplex.follow(*state, alphas, program.unit, most, found, duals)
        if count == simplex.STUCK:
            self.outgrown = racing
            return None
        points = np.zeros((count, p))
        points[:, self.working] = found[:count]
        return program.pair(points, duals[:count])


def _by_rows(Z: Any) -> Matrix:
    if isinstance(Z, ndarray):
        return Matrix(Z.ravel(), _NO_INDICES, np.arange(0, Z.size + 1, Z.shape[1], dtype=np.uintp))
    return Matrix(Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.uintp))
