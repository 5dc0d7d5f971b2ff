"""Solve a `Program` by interior-point steps on working sets of its rows and columns.

Rows far from their kink keep their slope, so they sum to one linear term, and columns that the L1
term holds at 0 drop out. Both are only guesses: a fit is accepted by its duality gap on everything.
"""

import numpy as np
from numpy import ndarray

from ...errors import ConvergenceError
from ...penalty import Terms
from ...threads import checkpoint
from .interior import Interior, Kinks
from .program import ENOUGH, EXACT, Pair, Program

_MOST_STEPS = 200
_PATIENCE = 20  # steps that may fail to halve the gap, before careful ones take over
_PRESSING = 0.8  # the share of its L1 weight at which a gradient puts a column in the working set
MOST_HELD = 5000  # rows on their kinks: a step costs the cube of their number


def too_large(alphas: str) -> ValueError:
    return ValueError(
        f"The exact fit would have more than {MOST_HELD:,} non-zero coefficients, the limit for "
        f"a loss with a kink. Use {alphas}, ridge (l1_ratio=0) on sparse X, or a smooth loss: "
        "'logistic' in place of hinge, and 'huber' in place of absolute."
    )


class Sifter:
    """Learns from each fit how many rows the next will need."""

    def __init__(self, program: Program) -> None:
        self.program, self.count = program, len(program.place)

    def solve(self, terms: Terms, guess: Pair, close: bool) -> Pair:
        """The minimiser, from a guess that may or may not be `close` to it."""
        columns = (terms.movable & (terms.l1 == 0)) | (guess.point != 0)
        columns |= self.program.pressing(guess, terms, _PRESSING, columns, 50 + columns.sum())
        first, count = guess, self.count if close else len(guess.dual)
        if not isinstance(self.program.Z, ndarray):  # rows are cheap, and each holds few columns
            count = max(count, 30 * int(columns.sum()))
        near = self._nearest(guess, count)
        while True:
            fit, done = self._solve_on(terms, guess, near, columns, close)
            if done:
                self.count = max(int(1.5 * self._needed(first, fit)) + 100, count // 3)
                return fit
            crossed = self._crossed(fit, near)
            if crossed.sum() > near.sum() / 4:  # too few rows to hold the fit, which has run off
                near |= self._nearest(guess, 3 * int(near.sum()))
                continue
            if crossed.any():
                near |= crossed | self._nearest(fit, count)
            columns |= self.program.pressing(fit, terms, _PRESSING, columns, 50 + columns.sum())
            guess = fit

    def _solve_on(
        self,
        terms: Terms,
        guess: Pair,
        near: ndarray,
        chosen: ndarray,
        close: bool,
        careful: bool = False,
    ) -> tuple[Pair, bool]:
        """The optimum and True, or else a fit that shows the working sets to be too small."""
        program = self.program
        rows, columns = np.flatnonzero(near), np.flatnonzero(chosen & terms.movable)
        held = np.where(terms.movable, 0.0, terms.lower)
        if not len(columns):
            with np.errstate(over="ignore"):
                slopes = program.distance(held) / np.maximum(program.give, 1e-300)
            slopes = np.clip(slopes, program.left, program.right)
            fit = program.pair(held, slopes)
            return fit, not program.pressing(fit, terms, 1, chosen, 1).any()
        if min(len(rows), len(columns)) > 2 * MOST_HELD:
            raise too_large("larger alphas")
        far = np.where(guess.distance > 0, program.right, program.left) * ~near
        kinks, own = self._kinks(terms.take(columns), guess, rows, columns, held, far)
        blur = np.minimum(np.abs(guess.distance[rows]), 10 * program.unit).mean()
        if len(rows) == len(near) or blur < 1e-8 * program.unit:
            blur = max(blur, 0.01 * program.unit)
        blur *= 0.25 if close else 2
        if careful:  # steps converge from a start that spans the solution, outliers and all
            blur = np.abs(np.r_[blur, guess.distance[rows], guess.point, kinks.place]).max()
        interior = Interior(
            kinks, guess.point[columns], np.append(guess.dual[rows], own), blur, careful
        )

        ridged = ((terms.l1 == 0) & (terms.l2 > 0))[columns]  # tiny values there are no rounding

        def whole(part: ndarray, duals: ndarray) -> Pair:
            point, dual = held.copy(), far.copy()
            point[columns] = part * ((np.abs(part) > 1e-14 * program.unit) | ridged)
            dual[rows] = duals[: len(rows)]
            return program.pair(np.minimum(np.maximum(point, terms.lower), terms.upper), dual)

        sifted = len(rows) < len(near) or len(columns) < terms.movable.sum()
        size, ceiling = program.size(guess, terms), 3 * interior.gap
        # An early look at everything can save steps, if they cost more than looking does.
        look = 1e-3 * ceiling * (len(rows) * len(columns) ** 2 > 3 * program.Z.size + 1e6)
        best, least, tries, gaps = guess, np.inf, 0, []
        for count in range(1, _MOST_STEPS):
            checkpoint()
            interior.step()
            gaps.append(interior.gap)
            stalled = count > _PATIENCE and not careful and gaps[-1] > gaps[-_PATIENCE] / 2
            if stalled or not np.isfinite(interior.gap):
                break
            rounding = (
                1e-15 * np.abs(interior.point).sum()
            )  # of the scores: the gap can stall there
            if interior.gap < max(size * min(1e-9, 1e-6 / len(near)), rounding):
                tries += interior.gap < max(1e-13 * size, rounding)
                fit = whole(*interior.settle())
                rivals = [fit]
                if tries:  # where a kink is only just reached, settling can spoil the point or dual
                    rough = whole(interior.pinned()[0], interior.dual)
                    rivals += [program.mixed(fit, rough), rough]
                for rival in rivals:
                    if least > EXACT and (error := program.error(rival, terms)) <= least:
                        best, least = rival, error
                if least <= (ENOUGH if tries > 2 else EXACT):
                    return best, True
            elif not sifted or (count % 15 and look < interior.gap < ceiling):
                continue
            fit = whole(interior.point, interior.dual)
            look, ceiling = 0.0, max(ceiling, 3 * interior.gap)
            if self._crossed(fit, near).any() or program.pressing(fit, terms, 1, chosen, 1).any():
                return fit, False
            if tries > 8:
                break
            size = program.size(fit, terms)
        if least <= ENOUGH:
            return best, True
        if not careful:
            return self._solve_on(terms, guess, near, chosen, close=False, careful=True)
        raise ConvergenceError("The fit is too ill-conditioned to be shown to be optimal.")

    def _kinks(
        self,
        terms: Terms,
        guess: Pair,
        rows: ndarray,
        columns: ndarray,
        held: ndarray,
        far: ndarray,
    ) -> tuple[Kinks, ndarray]:
        """The problem on the working sets, and a guess at the duals of the coefficients' kinks."""
        program, (l1, l2, lower, upper) = self.program, terms
        zero = np.zeros(len(columns))
        left, right = program.left[rows], program.right[rows]
        place = -program.distance(held)[rows] if held.any() else program.place[rows]
        # A bound is a kink too steep for the loss and the penalty together to climb.
        wall = 2 * (2 * program.steepest + l1 + l2 * np.abs(terms.rest))
        exists = np.array([l1 > 0, lower > -np.inf, upper < np.inf])
        own = np.array([[zero, lower, upper], [-l1, -wall, zero], [l1, zero, wall]])[:, exists]
        owner = np.nonzero(exists)[1]
        # Very uneven shares of the barrier make a winding path, and so short steps.
        typical = program.steepest / len(far)
        kinks = Kinks(
            program.part(rows, columns),
            owner,
            np.concatenate([place, own[0]]),
            np.concatenate([left, own[1]]),
            np.concatenate([right, own[2]]),
            program.give[rows],
            np.concatenate([np.maximum(right - left, typical / 4), np.full(len(owner), typical)]),
            l2,
            (far @ program.Z)[columns] if len(rows) < len(far) else zero,
            program.unit,
        )
        point = guess.point[columns]
        force = guess.gradient[columns] - l2 * point
        slope = np.where(point == 0, np.minimum(np.maximum(force, -l1), l1), l1 * np.sign(point))
        duals = [slope, (force - slope) * (point == lower), (force - slope) * (point == upper)]
        return kinks, np.array(duals)[exists]

    def _nearest(self, fit: Pair, count: int) -> ndarray:
        """Mark the rows that the least change of coefficients would bring to their kinks."""
        if count > 0.7 * len(fit.distance):
            return np.ones(len(fit.distance), bool)
        remoteness = np.abs(fit.distance) / self.program.leverage
        return remoteness <= max(np.partition(remoteness, count)[count], 1e-10 * self.program.unit)

    def _needed(self, guess: Pair, fit: Pair) -> int:
        """How many of the guess's nearest rows cover all that reached their kinks."""
        if len(fit.distance) < 150:
            return len(fit.distance)
        remoteness = np.abs(guess.distance) / self.program.leverage
        reached = np.sign(guess.distance) * fit.distance <= 1e-12 * self.program.unit
        return int(np.count_nonzero(remoteness <= remoteness[reached].max(initial=0)))

    def _crossed(self, fit: Pair, near: ndarray) -> ndarray:
        """Mark the other rows that have ended on the wrong side of their kinks."""
        return ~near & ((fit.dual == self.program.right) != (fit.distance > 0))
