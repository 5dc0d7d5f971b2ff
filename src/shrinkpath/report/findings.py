"""What a table's fit found, as plain values that a model file can hold. None is a training row."""

from typing import Literal

import msgspec
import numpy as np

from ..schema import Floats, floats, require


class Gain(msgspec.Struct, frozen=True):
    """The baseline's error less the model's, with a 95% interval from their paired losses."""

    value: float
    lower: float
    upper: float


class ErrorEstimate(msgspec.Struct, frozen=True):
    """The error on rows that neither the fit nor its tuning saw, with a 95% interval.

    ``baseline`` is the error, on the same rows, of a model that uses no columns.
    """

    metric: str
    value: float
    lower: float
    upper: float
    baseline: float
    gain: Gain | None = None  # a version 1 file has none

    @property
    def beats_baseline(self) -> bool:
        """Whether the gain is beyond chance."""
        return self.gain.lower > 0 if self.gain else self.upper < self.baseline


class Coefficient(msgspec.Struct, frozen=True, omit_defaults=True):
    """One term's effect in original units, with a 95% interval.

    ``estimate`` is what the model predicts with. ``spread`` is the term's standard deviation, so
    ``estimate * spread`` compares across terms. A level's effect is relative to level ``versus``.
    """

    term: str
    estimate: float
    lower: float
    upper: float
    column: str
    spread: float
    versus: str | None = None
    label: str | None = None  # the class, where there are more than two

    @property
    def is_clear(self) -> bool:
        """Whether the model uses the term and its interval lies on the same side of zero."""
        return min(self.lower, self.estimate) > 0 or max(self.upper, self.estimate) < 0


class Treatment(msgspec.Struct, frozen=True):
    """What was done to one column of the table."""

    column: str
    use: Literal["number", "category", "yes/no", "date", "time", "duration", "role", "left out"]
    detail: str


class Curves(msgspec.Struct, frozen=True):
    """Along the alphas of the chosen l1_ratio: the tuning's errors, and the largest terms."""

    alphas: Floats
    metric: str
    training: Floats
    validation: Floats
    standard_error: Floats
    terms: dict[str, Floats]  # standardised coefficients

    def __post_init__(self) -> None:
        lines = (self.training, self.validation, self.standard_error, *self.terms.values())
        require(self.terms, "a term's path")
        require(all(len(line) == len(self.alphas) > 0 for line in lines), "a value for each alpha")


class Scatter(msgspec.Struct, frozen=True, tag="scatter", tag_field="kind"):
    """Held-out predictions against actual values, counted on a square grid."""

    low: float
    step: float
    bins: tuple[tuple[int, int, int], ...] = msgspec.field(name="cells")  # predicted, actual, rows

    @classmethod
    def of(cls, predicted: np.ndarray, actual: np.ndarray, size: int = 120) -> "Scatter":
        pairs = np.stack([predicted, actual])
        low, step = float(pairs.min()), float(np.ptp(pairs)) / size or 1.0
        across, up = np.round((pairs - low) / step).astype(np.int64)
        bins, rows = np.unique(across * (size + 1) + up, return_counts=True)
        places = (*np.divmod(bins, size + 1), rows)
        return cls(low, step, tuple(zip(*(place.tolist() for place in places), strict=True)))


class Confusion(msgspec.Struct, frozen=True, tag="confusion", tag_field="kind"):
    """Held-out classes against predicted ones, and how often stated probabilities came true."""

    counts: tuple[Floats, ...]  # a row for each actual class; weighted
    stated: Floats  # the mean probability in each of up to ten bands
    observed: Floats
    cases: tuple[int, ...]

    def __post_init__(self) -> None:
        require(all(len(row) == len(self.counts) for row in self.counts), "a square table")
        require(len(self.stated) == len(self.observed) == len(self.cases), "three values a band")

    @classmethod
    def of(cls, chances: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> "Confusion":
        classes = chances.shape[1]
        pairs = actual * classes + chances.argmax(axis=1)
        counts = np.bincount(pairs, weights, classes**2).reshape(classes, classes)
        judged = slice(1, None) if classes == 2 else slice(None)
        stated = chances[:, judged].ravel()
        true = (actual[:, None] == np.arange(classes))[:, judged].ravel()
        weights = np.repeat(weights, stated.size // weights.size)
        band = np.minimum(stated * 10, 9).astype(np.intp)
        cases = np.bincount(band)
        total = np.bincount(band, weights)[cases > 0]
        means = (floats(np.bincount(band, weights * v)[cases > 0] / total) for v in (stated, true))
        return cls(tuple(map(floats, counts)), *means, tuple(cases[cases > 0].tolist()))  # type: ignore[call-arg, arg-type]

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / np.sum(self.counts))


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    """All that the screen and the page show of a model. `Model` describes the fields."""

    source: str | None
    command: str  # that repeats the fit
    target: str
    classes: tuple[str, ...]
    rows: int
    columns: int
    loss: str
    quantile: float | None
    target_scale: float | None  # if the target was divided by one
    alpha: float
    l1_ratio: float
    ratio_was_tuned: bool
    error: ErrorEstimate
    splits: str
    intervals: str
    coefficients: tuple[Coefficient, ...]
    treatments: tuple[Treatment, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    curves: Curves
    held_out: Scatter | Confusion
    band_intervals: np.ndarray  # (2, bands): 95% intervals for what a `Confusion` observed
