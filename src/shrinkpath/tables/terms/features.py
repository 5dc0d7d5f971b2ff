"""How one variable becomes columns of the design, learnt from its summary."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

import msgspec
import numpy as np

from ...schema import Floats, require
from ...threads import cached_property
from ..cells.levels import Levels
from ..cells.spelling import NO, YES
from ..columns.kinds import Key
from .summaries import LevelSummary, NumberSummary

FEWEST_ROWS = 3  # levels with fewer rows share one effect

REFERENCE, NEW = -1, -2  # the places of levels that have no column of their own


class Term(NamedTuple):
    """One column of the design."""

    name: str
    column: str
    versus: str | None = None
    spread: float | None = None  # a typical change, where the design's column doesn't show it


class NumberFeature(msgspec.Struct, frozen=True, tag="number", tag_field="kind"):
    """A number, with its mean where it is missing and then a column that marks those rows."""

    key: Key
    mean: float
    sd: float
    low: float
    high: float
    marks_missing: bool

    @classmethod
    def learn(cls, key: Key, summary: NumberSummary) -> "NumberFeature | None":
        if not summary.weight or not (summary.sd or summary.missing):
            return None
        return cls(key, summary.mean, summary.sd, summary.low, summary.high, summary.missing > 0)

    @property
    def name(self) -> str:
        column, part = self.key
        return f"{column} (per {part})" if part else column

    @property
    def can_curve(self) -> bool:
        """Whether it takes more than two values, as only two reach Bhatia and Davis's bound."""
        return self.sd**2 < (1 - 1e-6) * (self.mean - self.low) * (self.high - self.mean)

    def filled(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        return np.where(missing, self.mean, values) if missing.any() else values

    def shape(self) -> tuple[float, ...]:
        """Return numbers that tell variables apart, whatever their names and units."""
        return (0, round((self.high - self.mean) / (self.sd or np.inf), 6))


def product(features: list[NumberFeature], exponents: list[int]) -> Term:
    """Return the term that multiplies these powers of some numbers."""
    factors = [(feature, k) for feature, k in zip(features, exponents, strict=True) if k]
    name = " × ".join(feature.name + f"^{k}" * (k > 1) for feature, k in factors)
    spread = math.exp(min(sum(k * math.log(feature.sd) for feature, k in factors), 700))
    return Term(name, factors[0][0].key[0], spread=spread)


class LevelFeature(msgspec.Struct, frozen=True, dict=True, tag="levels", tag_field="kind"):
    """A category: a column for each group of levels but the first, which is the reference."""

    key: Key
    groups: tuple[tuple[str, ...], ...]  # one level each, except that rare ones are pooled
    labels: tuple[str, ...]
    shares: Floats  # of the training weight

    def __post_init__(self) -> None:
        require(len(self.groups) == len(self.labels) == len(self.shares) > 1, "a share a level")

    @classmethod
    def learn(cls, key: Key, summary: LevelSummary) -> "LevelFeature | None":
        levels = summary.levels
        # The reference is "no", or else the commonest level.
        order = sorted(levels, key=lambda k: (k != "false", -levels[k][1], k == "", k))
        rare = tuple(level for level in order[1:] if levels[level][1] < FEWEST_ROWS)
        pooled = set(rare) if len(rare) > 1 else set()
        groups: list[tuple[str, ...]] = [(level,) for level in order if level not in pooled]
        labels = [levels[level][0] or "(missing)" for (level,) in groups]
        if pooled:
            groups.append(rare)
            labels.append(f"({len(rare):,} rare levels)")
        if len(groups) < 2:
            return None
        weights = np.array([sum(levels[level][2] for level in group) for group in groups])
        return cls(key, tuple(groups), tuple(labels), tuple((weights / weights.sum()).tolist()))

    @property
    def name(self) -> str:
        return " ".join(filter(None, self.key))

    def terms(self) -> list[Term]:
        return [Term(f"{self.name} = {s}", self.key[0], self.labels[0]) for s in self.labels[1:]]

    def shape(self) -> tuple[float, ...]:
        return (1, *np.round(self.shares[:20], 9))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: i - 1 for i, group in enumerate(self.groups) for level in group}

    @cached_property
    def _places_by_value(self) -> dict[object, int]:
        """Where a spreadsheet may have turned 020 into 20, or yes into TRUE."""
        places: dict[object, int] = {}
        for level, place in self._places.items():
            places[_value(level)] = place if places.get(_value(level), place) == place else NEW
        return places

    def places(self, levels: Levels) -> np.ndarray:
        """Return, for each of the keys of ``levels``, its column, `REFERENCE` or `NEW`."""
        known = self._places
        return np.array(
            [
                known[key] if key in known else self._places_by_value.get(_value(key), NEW)
                for key in levels.keys
            ],
            np.int32,
        )


def _value(level: str) -> object:
    if len(level) > 1 and level in (*NO, *YES):
        return int(level in YES)
    return Decimal(level) if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d{1,3})?", level) else level
