"""The encoding: learnt from summaries, and then a pure function from variables to a design."""

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Any

import msgspec
import numpy as np
from scipy import sparse

from ...polynomial import MOST_DEGREE, Polynomial, in_monomials
from ...text import counted, quoted
from ...threads import cached_property
from ..cells.levels import Levels
from ..columns.kinds import Variables, Warn
from .features import NEW, LevelFeature, NumberFeature, Term, product
from .summaries import NumberSummary, Summaries


class Encoding(msgspec.Struct, frozen=True, dict=True):
    """The design's columns: the numbers or their polynomial, marks for missing ones, levels."""

    numbers: tuple[NumberFeature, ...]
    categories: tuple[LevelFeature, ...]
    degree: Annotated[int, msgspec.Meta(ge=1)] = 1

    @classmethod
    def learn(cls, summaries: Summaries, degree: int = 1) -> "Encoding":
        """Learn an encoding of the variables that vary."""
        learnt = (
            NumberFeature.learn(key, summary)
            if isinstance(summary, NumberSummary)
            else LevelFeature.learn(key, summary)
            for key, summary in summaries.items()
        )
        # Ordered by content, so that moving or renaming a column changes no random draw.
        features = sorted(filter(None, learnt), key=lambda feature: (feature.shape(), feature.key))
        return cls(
            tuple(feature for feature in features if isinstance(feature, NumberFeature)),
            tuple(feature for feature in features if isinstance(feature, LevelFeature)),
            degree,
        )

    @property
    def features(self) -> list[NumberFeature | LevelFeature]:
        return [*self.numbers, *self.categories]

    @cached_property
    def varying(self) -> list[NumberFeature]:
        return [feature for feature in self.numbers if feature.sd > 0]

    @cached_property
    def marked(self) -> list[NumberFeature]:
        return [feature for feature in self.numbers if feature.marks_missing]

    @cached_property
    def _curved(self) -> list[int]:
        """The places, among the numbers that vary, of those that the polynomial is in."""
        return [
            j for j, feature in enumerate(self.varying) if self.degree > 1 and feature.can_curve
        ]

    @cached_property
    def _centres(self) -> np.ndarray:
        centres = np.zeros(len(self.varying))
        centres[self._curved] = [self.varying[j].mean for j in self._curved]
        return centres

    @cached_property
    def _basis(self) -> Polynomial | None:
        if not self._curved:
            return None
        low, high = np.transpose([(feature.low, feature.high) for feature in self.varying])
        grid = np.linspace(low, high, min(self.degree, MOST_DEGREE) + 1) - self._centres
        return Polynomial.learn(grid, self.degree, self._curved, interactions=True)

    @cached_property
    def _starts(self) -> list[int]:
        """Where each category's columns start, and last the design's width."""
        curved = len(self._curved)
        numbers = len(self.varying) - curved + math.comb(curved + self.degree, curved) - 1
        widths = (len(feature.groups) - 1 for feature in self.categories)
        return list(accumulate(widths, initial=numbers + len(self.marked)))

    @property
    def width(self) -> int:
        return self._starts[-1]

    def terms(self) -> list[Term]:
        """Name the design's columns, as `readable` gives their coefficients."""
        straight = [feature for j, feature in enumerate(self.varying) if j not in self._curved]
        exponents = self._basis.exponents.tolist() if self._basis else []
        return [
            *(Term(feature.name, feature.key[0]) for feature in straight),
            *(product([self.varying[j] for j in self._curved], row) for row in exponents),
            *(Term(f"{feature.key[0]} is missing", feature.key[0]) for feature in self.marked),
            *(term for feature in self.categories for term in feature.terms()),
        ]

    def readable(self, intercept: Any, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Restate a fit with ordinary powers of each number's distance from its mean."""
        if self._basis is None:
            return intercept, coef
        count = len(self._basis.degrees)
        intercept, monomials = in_monomials(self._basis, intercept, coef[..., :count])
        return intercept, np.concatenate([monomials, coef[..., count:]], axis=-1)

    def size(self, rows: int) -> tuple[int, bool]:
        """Return the bytes of a design with so many rows, and whether it is stored sparse."""
        dense, stored = 8 * rows * self.width, 12 * rows * (self._starts[0] + len(self.categories))
        thin = 3 * stored < dense and (self.width > 200 or dense > 2e8)
        return (stored if thin else dense), thin

    def design(self, variables: Variables) -> Any:
        """Return the design, as an array or a sparse matrix, of rows with no new levels.

        Where nothing varies, as in a small fold, it is one column of zeros.
        """
        rows, leading = _rows(variables), self._starts[0]
        thin = self.size(rows)[1]
        design = np.zeros((rows, leading if thin else max(self.width, 1)), order="F")
        for j, column in enumerate(self._leading(variables)):
            design[:, j] = column
        if thin:
            return sparse.hstack([sparse.csc_array(design), self._levels(variables, rows)], "csc")
        for _, start, places in self._placed(variables):
            own = np.flatnonzero(places >= 0)
            design[own, start + places[own]] = 1
        return design

    def scores(self, variables: Variables, intercept: Any, coef: Any) -> np.ndarray:
        """Return the (rows, k) scores of k lines. A new level has its column's mean effect."""
        coef = np.asarray(coef)
        scores = np.repeat(np.reshape(intercept, (-1, 1)), _rows(variables), axis=1)
        for column, slopes in zip(self._leading(variables), coef.T, strict=False):
            scores += slopes[:, None] * column
        for feature, start, places in self._placed(variables):
            own = coef[:, start : start + len(feature.groups) - 1]
            # The last two are those that NEW and REFERENCE index.
            effects = np.column_stack([own, own @ feature.shares[1:], np.zeros(len(own))])
            scores += effects.take(places, axis=1)
        return scores.T

    def complete_design(self, variables: Variables) -> Any:
        """Return the design in which a new level has its column's mean effect, as in `scores`."""
        design = self.design(variables)
        for feature, start, places in self._placed(variables):
            if (is_new := places == NEW).any():
                shares = np.zeros((1, self.width))
                shares[0, start : start + len(feature.groups) - 1] = feature.shares[1:]
                design = design + sparse.csc_array(is_new[:, None]) @ sparse.csc_array(shares)
        return design

    def report_new_levels(self, variables: Variables, warn: Warn) -> None:
        """Name the levels that were not seen in training."""
        for feature in self.categories:
            levels = _as_levels(variables[feature.key])
            counts = levels.counts()
            if (new := np.flatnonzero((feature.places(levels) == NEW) & (counts > 0))).size:
                labels = quoted([levels.labels[i] or "(missing)" for i in new])
                warn(
                    f"Column {quoted([feature.name])} has {labels} in "
                    f"{counted(counts[new].sum())}, not seen in training, and given the column's "
                    "average effect."
                )

    def filled(self, variables: Variables) -> Iterator[np.ndarray]:
        """Yield the numbers that vary, with the training mean for each one missing."""
        return (feature.filled(np.asarray(variables[feature.key])) for feature in self.varying)

    def _leading(self, variables: Variables) -> Iterator[np.ndarray]:
        """Yield the design's columns that come before the levels."""
        numbers = self.filled(variables)
        if self._basis:
            yield from self._basis.expand(np.transpose(list(numbers)) - self._centres).T
        else:
            yield from numbers
        yield from (np.isnan(np.asarray(variables[feature.key])) for feature in self.marked)

    def _placed(self, variables: Variables) -> Iterator[tuple[LevelFeature, int, np.ndarray]]:
        """Yield each category, its first column, and each row's place among its columns."""
        for feature, start in zip(self.categories, self._starts, strict=False):
            levels = _as_levels(variables[feature.key])
            yield feature, start, feature.places(levels)[levels.codes]

    def _levels(self, variables: Variables, rows: int) -> sparse.csc_array:
        places = np.stack([places for _, _, places in self._placed(variables)])
        category, row = np.nonzero(places >= 0)
        column = places[category, row] + np.array(self._starts)[category] - self._starts[0]
        shape = (rows, self.width - self._starts[0])
        return sparse.csc_array((np.ones(row.size), (row, column)), shape)


def _rows(variables: Variables) -> int:
    return len(next(iter(variables.values())))


def _as_levels(values: object) -> Levels:
    assert isinstance(values, Levels)
    return values
