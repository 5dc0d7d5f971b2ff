"""Making predictions honest, from how the model did on rows that it had not seen."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from scipy import sparse, special

from ...path import fit_path
from ...schema import Floats, floats, require
from ...validation import cv_path
from ..columns.kinds import Variables, Warn
from ..columns.records import Records
from ..terms.encoding import Encoding

_MOST_ROWS = 50_000
_FEWEST_ROWS = 50  # to tell where the errors are larger
_MOST_QUANTILES = 999
_NARROWEST = 0.1  # of the mean error: a straight line would otherwise reach zero


class Spread(msgspec.Struct, frozen=True, tag="spread", tag_field="kind"):
    """Prediction intervals: the size of error expected at a row, times quantiles of error / size.

    The size is linear in the design, in each number's distance from its mean, and in the
    prediction and its distance from ``centre``. So an interval follows uneven and skewed noise.
    """

    centre: float
    intercept: float
    coef: Floats
    quantiles: Floats  # the k-th of m is at probability k / (m + 1)

    @classmethod
    def learn(
        cls, encoding: Encoding, rows: Records, held_out: np.ndarray, errors: np.ndarray, seed: int
    ) -> "Spread":
        """Learn from each row's out-of-fold prediction and its error."""
        if len(rows) > _MOST_ROWS:
            chosen = np.random.default_rng(seed).choice(len(rows), _MOST_ROWS, replace=False)
            rows, held_out, errors = rows[chosen], held_out[chosen], errors[chosen]
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        centre = float(np.median(held_out))
        extra = np.transpose(list(_distances(encoding, rows.variables, held_out, centre)))
        intercept, coef = 1.0, np.zeros(encoding.width + extra.shape[1])
        expected = np.ones(len(rows))
        sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.99))
        if len(rows) >= _FEWEST_ROWS and sizes.any():
            design = encoding.design(rows.variables)
            stack: Any = sparse.hstack if sparse.issparse(design) else np.hstack
            sizes /= np.average(sizes, weights=weights)
            X, units = stack([design, extra]), rows.copies
            units = units if units is not None and len(np.unique(units)) >= 5 else None
            cv = cv_path(X, sizes, 5, groups=units, weights=weights, alphas=20, seed=seed)
            if cv.one_se.coef.any():  # the noise is clearly uneven
                intercept, coef, expected = cv.best.intercept, cv.best.coef, cv.out_of_fold
        ratios = errors / np.maximum(expected, _NARROWEST)
        order, count = np.argsort(ratios), min(len(rows), _MOST_QUANTILES)
        # A new row falls below the k-th of n ratios with probability k / (n + 1).
        places = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
        quantiles = np.interp(_probabilities(count), places, ratios[order])
        return cls(centre, float(intercept), floats(coef), floats(quantiles))

    def check(self, encoding: Encoding) -> None:
        require(len(self.coef) == encoding.width + len(encoding.varying) + 2, "a spread a column")
        require(self.quantiles and (np.diff(self.quantiles) >= 0).all(), "rising quantiles")

    def interval(
        self,
        encoding: Encoding,
        variables: Variables,
        prediction: np.ndarray,
        level: float,
        drift: np.ndarray | float,
        warn: Warn,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return bounds that a new row falls below, and above, with chance (1 - level) / 2.

        `drift` is the half-width of a further error, which is independent of the noise.
        """
        known = _probabilities(len(self.quantiles))
        if level > (widest := known[-1] - known[0]) + 1e-9:
            warn(f"The training rows support intervals of up to {widest:.1%}, so those are given.")
        own, others = self.coef[: encoding.width], self.coef[encoding.width :]
        expected = encoding.scores(variables, self.intercept, [own])[:, 0]
        distances = _distances(encoding, variables, prediction, self.centre)
        if any(others):
            expected += sum(b * column for b, column in zip(others, distances, strict=True))
        expected = np.maximum(expected, _NARROWEST)
        chances = [(1 - level) / 2, 0.5, (1 + level) / 2]
        low, middle, high = np.outer(np.interp(chances, known, self.quantiles), expected)
        below, above = np.hypot(middle - low, drift), np.hypot(high - middle, drift)
        return prediction + middle - below, prediction + middle + above


def _distances(
    encoding: Encoding, variables: Variables, prediction: np.ndarray, centre: float
) -> Iterator[np.ndarray]:
    """Yield the columns that the size of an error may follow, beside the design's."""
    for feature, values in zip(encoding.varying, encoding.filled(variables), strict=True):
        yield np.abs(values - feature.mean)
    yield from (prediction, np.abs(prediction - centre))


def _probabilities(count: int) -> np.ndarray:
    return np.arange(1, count + 1) / (count + 1)


class Odds(msgspec.Struct, frozen=True, tag="odds", tag_field="kind"):
    """Platt's scaling: the log-odds as a line in a score that has no probability of its own."""

    intercept: float
    slope: float

    @classmethod
    def learn(cls, rows: Records, scores: np.ndarray) -> "Odds":
        """Learn from each row's out-of-fold score."""
        if np.ptp(rows.y) == 0:
            return cls(0.0, 1.0)
        # A light ridge keeps the slope finite where the scores separate the classes.
        alphas = [0.1 / len(rows)]
        fit = fit_path(scores[:, None], rows.y, "logistic", 0.0, alphas, weights=rows.weights)[0]
        return cls(float(fit.intercept), float(fit.coef[0]))


def class_chances(predicted: np.ndarray, odds: Odds | None) -> np.ndarray:
    """Return a probability for each row and class, from what the loss predicts."""
    if odds:
        predicted = special.expit(odds.intercept + odds.slope * predicted)
    return predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
