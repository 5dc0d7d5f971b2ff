"""The penalty and the bounds: as users state them, and as solvers see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .inputs import Names, as_per_column, column_labels


class Terms(NamedTuple):
    """The penalty alpha Σ (l1 |c| + l2 c² / 2), with lower <= c <= upper, on the penalised scale.

    Each array has one entry per coordinate: class k's coefficient of column j is at k p + j.
    A column that is left out is held in place by equal bounds.
    """

    l1: ndarray
    l2: ndarray
    lower: ndarray
    upper: ndarray

    def take(self, coordinates: ndarray | slice) -> "Terms":
        l1, l2, lower, upper = self
        return Terms(l1[coordinates], l2[coordinates], lower[coordinates], upper[coordinates])

    def value(self, coef: ndarray) -> ndarray:
        """The penalty at alpha = 1, for each row of `coef`."""
        return np.abs(coef) @ self.l1 + coef**2 @ self.l2 / 2

    def change(self, start: ndarray, end: ndarray) -> ndarray:
        """value(end) - value(start), without the cancellation."""
        return (np.abs(end) - np.abs(start)) @ self.l1 + (
            (end - start) * (end + start)
        ) @ self.l2 / 2

    def violations(self, coef: ndarray, gradient: ndarray) -> ndarray:
        """How far each coordinate is from optimal at alpha = 1, given the downhill gradient."""
        smooth = gradient - self.l2 * coef
        up = (smooth - np.where(coef >= 0, self.l1, -self.l1)) * (coef < self.upper)
        down = (-smooth - np.where(coef <= 0, self.l1, -self.l1)) * (coef > self.lower)
        return np.maximum(np.maximum(up, down), 0.0)

    def times(self, alpha: float) -> "Terms":
        return Terms(alpha * self.l1, alpha * self.l2, self.lower, self.upper)

    def at_rest(self) -> "Terms":
        """These terms with every penalised coordinate held at rest: an infinite alpha."""
        lower, upper = np.where(self.penalised, self.rest, [self.lower, self.upper])
        return Terms(self.l1, self.l2, lower, upper)

    def with_intercepts(self, count: int, free: bool) -> "Terms":
        """These terms, followed by those of intercepts that are free or else held at 0."""
        table, width = np.zeros((4, len(self.l1) + count)), len(self.l1)
        table[0, :width], table[1, :width], table[2, :width], table[3, :width] = self
        if free:
            table[2, width:], table[3, width:] = -np.inf, np.inf
        return Terms(table[0], table[1], table[2], table[3])

    @property
    def rest(self) -> ndarray:
        """The least penalised coefficients that the bounds allow."""
        return np.minimum(np.maximum(self.lower, 0.0), self.upper)

    @property
    def movable(self) -> ndarray:
        return self.lower < self.upper

    @property
    def penalised(self) -> ndarray:
        return self.l1 + self.l2 > 0

    @property
    def unbounded(self) -> bool:
        """Whether every coordinate may take any value, or is held at 0."""
        held = (self.lower == 0) & (self.upper == 0)
        return bool((held | ((self.lower == -np.inf) & (self.upper == np.inf))).all())


@dataclass(frozen=True, eq=False)
class Penalty:
    """A user's penalty, checked. Arrays have one entry per column, in the columns' own units."""

    l1_ratio: float
    power: float | None
    factor: ndarray
    lower: ndarray
    upper: ndarray

    def terms(self, scale: ndarray, inert: ndarray, unscaled: ndarray, outputs: int) -> Terms:
        """The terms for columns divided by `scale`.

        `inert` columns can't change the fit, and `unscaled` ones have no spread to penalise.
        """
        left_out = inert | (self.factor == np.inf)
        factor = self.factor.copy()
        factor[left_out | unscaled] = 0.0
        terms = Terms(
            factor * self.l1_ratio,
            factor * (1 - self.l1_ratio),
            self.lower * scale,
            self.upper * scale,
        )
        if np.count_nonzero(left_out):
            terms.lower[left_out] = terms.upper[left_out] = terms.rest[left_out]
        return terms if outputs == 1 else Terms(*(np.tile(values, outputs) for values in terms))


def as_penalty(
    count: int, l1_ratio: Any, power: Any, factor: Any, bounds: Any, names: Names = None
) -> Penalty:
    """Check the penalty's options for `count` columns, which they may give by their `names`."""
    if not isinstance(l1_ratio, Real) or not 0 <= float(l1_ratio) <= 1:
        raise ValueError(
            f"l1_ratio must be a number in [0, 1], got {l1_ratio!r}. Use 1 for the lasso or 0 for "
            "ridge; set the penalty's strength with alphas. Only cv_path takes a list."
        )
    if power is not None:
        if not isinstance(power, Real) or not 0 < float(power) <= 2:
            raise ValueError(f"power must be in (0, 2], got {power!r}. Use 1 for the lasso.")
        if l1_ratio != 1:
            raise ValueError(f"power={power} replaces l1_ratio={l1_ratio}. Give only one of them.")
        power = None if power == 1 else float(power)
    factors = np.ones(count) if factor is None else _as_factors(factor, count, names)
    if bounds is None:
        lower, upper = np.full(count, -np.inf), np.full(count, np.inf)
    else:
        lower, upper = _as_bounds(bounds, factors, names)
    return Penalty(float(l1_ratio), power, factors, lower, upper)


def _as_factors(values: Any, count: int, names: Names) -> ndarray:
    factors = as_per_column(values, "penalty_factor", count, names)
    if factors.min() < 0:
        raise ValueError(
            f"penalty_factor[{factors.argmin()}] is negative: {factors.min():g}. "
            "Use 0 to leave a column free, or infinity to leave it out."
        )
    return factors


def _as_bounds(bounds: Any, factors: ndarray, names: Names) -> tuple[ndarray, ndarray]:
    try:
        if isinstance(bounds, Mapping) or column_labels(bounds):  # it would unpack into its keys
            raise TypeError
        lower, upper = bounds
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be a pair (lower, upper), got {bounds!r:.60}. "
            "Use (0, None) for non-negative coefficients."
        ) from None
    lower = as_per_column(-np.inf if lower is None else lower, "bounds[0]", len(factors), names)
    upper = as_per_column(np.inf if upper is None else upper, "bounds[1]", len(factors), names)
    for wrong, remedy in (
        ((lower > upper) | (lower == np.inf) | (upper == -np.inf), "Give (lower, upper)."),
        ((factors == np.inf) & ((lower > 0) | (upper < 0)), "Allow 0, as its factor is infinite."),
    ):
        if wrong.any():
            j = wrong.argmax()
            raise ValueError(
                f"bounds ({lower[j]:g}, {upper[j]:g}) leave column {j} no value. {remedy}"
            )
    return lower, upper
