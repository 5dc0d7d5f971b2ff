"""What the encoding needs to know of each variable, in a form that merges across parts."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ..cells.levels import Levels
from ..columns.kinds import Key, Variables


@dataclass(frozen=True)
class NumberSummary:
    """Weighted moments and the range of the values present."""

    missing: int
    weight: float = 0.0
    mean: float = 0.0
    scatter: float = 0.0  # Σ w (x − mean)²
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "NumberSummary":
        present = ~np.isnan(values)
        missing = int(values.size - np.count_nonzero(present))
        if missing == values.size:
            return cls(missing)
        if missing:
            values, weights = values[present], None if weights is None else weights[present]
        each, weight = (1.0, values.size) if weights is None else (weights, float(weights.sum()))
        mean = float((each * values).sum()) / weight
        scatter = float((each * (values - mean) ** 2).sum())
        return cls(missing, weight, mean, scatter, float(values.min()), float(values.max()))

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        # Chan, Golub and LeVeque's update, which never subtracts two large sums.
        weight = self.weight + other.weight
        share, step = other.weight / (weight or 1), other.mean - self.mean
        return NumberSummary(
            self.missing + other.missing,
            weight,
            self.mean + share * step,
            self.scatter + other.scatter + share * self.weight * step * step,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.scatter / self.weight)) if self.low < self.high else 0.0


@dataclass(frozen=True)
class LevelSummary:
    """The label, rows and weight of each level present, by key."""

    levels: dict[str, tuple[str, int, float]]

    @classmethod
    def of(cls, values: Levels, weights: np.ndarray | None = None) -> "LevelSummary":
        rows, totals = values.counts().tolist(), values.counts(weights).tolist()
        entries = zip(values.labels, rows, totals, strict=True)
        return cls({key: e for key, e in zip(values.keys, entries, strict=True) if e[1]})

    def __add__(self, other: "LevelSummary") -> "LevelSummary":
        levels = dict(self.levels)
        for key, (label, rows, weight) in other.levels.items():
            label, my_rows, my_weight = levels.get(key, (label, 0, 0.0))
            levels[key] = (label, my_rows + rows, my_weight + weight)
        return LevelSummary(levels)


Summaries = dict[Key, NumberSummary | LevelSummary]


def summarise(
    variables: Variables, weights: np.ndarray | None = None, rows: np.ndarray | slice = slice(None)
) -> Summaries:
    """Summarise every variable of one table or part, on some rows. Weights are positive."""
    weights = None if weights is None else weights[rows]
    return {
        key: (
            LevelSummary.of(values[rows], weights)
            if isinstance(values, Levels)
            else NumberSummary.of(values[rows], weights)
        )
        for key, values in variables.items()
    }


def merge(*parts: Summaries) -> Summaries:
    """Return the summaries of several parts taken together."""
    return {key: reduce(add, (part[key] for part in parts)) for key in parts[0]}
