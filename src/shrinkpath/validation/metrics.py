"""Measures of held-out error. Most are a loss's own value, averaged over weighted rows.

AUC's standard error is that of DeLong, DeLong and Clarke-Pearson (1988).
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from ..design import Block, Design
from ..design.sharded.shards import UNITS
from ..losses import Absolute, Classifier, Hinge, Logistic, Loss, Poisson, Softmax, Squared
from ..solvers import Solution
from ..solvers.solution import block_scores

_BATCHES = 20  # for the jackknife of a metric that is not a mean over rows


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums of w, w v, w², w² v and w² v² over independent rows or groups, for each of m fits."""

    sums: ndarray  # (5, m)

    @staticmethod
    def of(values: ndarray, weights: ndarray, units: ndarray | None = None) -> "Tally":
        if units is not None:
            units = np.unique(units, return_inverse=True)[1]
            values = np.array([np.bincount(units, weights * row) for row in values])
            weights = np.bincount(units, weights)
            values /= weights
        sums, squares = np.empty((5, len(values))), weights**2
        sums[0], sums[1], sums[2] = weights.sum(), values @ weights, squares.sum()
        sums[3], sums[4] = values @ squares, values**2 @ squares
        return Tally(sums)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums)

    def scaled(self, share: float) -> "Tally":
        """The tally with every weight multiplied."""
        return Tally(self.sums * share ** np.array([1, 1, 2, 2, 2])[:, None])

    @property
    def weight(self) -> float:
        return self.sums[0, 0]

    @property
    def mean(self) -> ndarray:
        return self.sums[1] / self.sums[0]

    @property
    def count(self) -> float:
        """The effective sample size: how many equal weights the units are worth."""
        return float(self.sums[0, 0] ** 2 / self.sums[2, 0])

    @property
    def se(self) -> ndarray:
        """The mean's standard error, or 0 where one unit can't show it."""
        weight, _, squares, first, second = self.sums
        with np.errstate(invalid="ignore", over="ignore"):
            scatter = np.maximum(second - self.mean * (2 * first - self.mean * squares), 0)
        return np.sqrt(scatter * self.count / max(self.count - 1, 1e-9)) / weight * (self.count > 1)


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric for one loss's scores: (m, rows), or (m, rows, K) for softmax."""

    name: str
    loss: Loss
    values: Callable[[ndarray, ndarray, ndarray], ndarray]  # (y, scores, weights) to (m, rows)
    by_row: bool = True  # a row's value depends on that row alone
    sign: int = 1  # -1 where more is better
    limits: tuple[float, float] = (0.0, np.inf)

    @property
    def is_squared_error(self) -> bool:
        return isinstance(self.loss, Squared) and self.values is _squared_error

    def tally(
        self,
        y: ndarray,
        scores: ndarray,
        weights: ndarray,
        units: ndarray | None = None,
        with_se: bool = True,
    ) -> Tally:
        """The tally of some rows, of which those in one of the `units` aren't independent."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.values(y, scores, weights)
            if values.ndim == 2:
                return Tally.of(values, weights, units)
            # One number for all the rows: a delete-a-group jackknife gives it pseudo-values.
            units = np.arange(len(y)) if units is None else np.unique(units, return_inverse=True)[1]
            batch = units % _BATCHES
            sizes = np.bincount(batch, weights)
            effects = np.zeros((len(values), len(sizes)))
            for b, size in enumerate(sizes if with_se and len(sizes) > 1 else []):
                kept = batch != b
                without = self.values(y[kept], scores[:, kept], weights[kept])
                effects[:, b] = (values - without) * (sizes.sum() / size - 1)
            return Tally.of((values - effects @ sizes / sizes.sum())[:, None] + effects, sizes)

    def measure(
        self, design: Design, fits: Solution, groups: ndarray | None = None, with_se: bool = True
    ) -> Tally:
        """The tally of some fits on a design's rows. `groups` has a code for each row of X."""
        if groups is not None and not design.in_memory:
            return self._measure_units(design, fits)
        if not self.by_row or groups is not None:
            units = None if groups is None else groups[design.rows]
            return self.tally(design.y, fits.scores(design), design.weights, units, with_se)

        def of_block(block: Block) -> Tally:
            scores = block_scores(block, fits.coef, fits.intercept)
            return self.tally(block.y, scores, block.weights)

        return design.blocks(fits.columns, fits.scaling).reduce(of_block)

    def _measure_units(self, design: Design, fits: Solution) -> Tally:
        """Groups may span shards, so each unit of them is summed before it is tallied."""

        def sums(block: Any) -> ndarray:
            scores = block_scores(block, fits.coef, fits.intercept)
            values = [1.0, *self.values(block.y, scores, block.weights)]
            return np.array([np.bincount(block.units, block.weights * v, UNITS) for v in values])

        totals = design.blocks(fits.columns, fits.scaling).reduce(sums)
        totals = totals[:, totals[0] > 0]
        return Tally.of(totals[1:] / totals[0], totals[0])


@dataclass(frozen=True, eq=False)
class Scoring:
    """A user's function of (y, predicted), and whether more of it is better."""

    function: Callable[..., Any]
    sign: int

    @staticmethod
    def of(function: Callable[..., Any], loss: Loss, y: ndarray, weights: ndarray) -> "Scoring":
        """Find the sign from what the function makes of a perfect prediction, and of poor ones."""
        order = np.argsort(y if y.ndim == 1 else _codes(y), kind="stable")
        swapped = np.empty_like(y)  # high values go to low rows
        swapped[order] = y[np.roll(order, len(y) // 2)]
        evaluate = _call(function, loss, lambda predicted: predicted)

        def score(predicted: ndarray) -> float:
            # Stay off the edge of y's range, where a logarithm may have no value.
            predicted = predicted + 1e-9 * (y.mean(axis=0) - predicted)
            predicted = 2 * predicted - 1 if isinstance(loss, Hinge) else predicted
            with np.errstate(all="ignore"):
                values = evaluate(y, predicted[None], weights)[0]
                return float(values @ weights if values.ndim else values)

        # Swapping keeps the mean, so a measure of bias needs a prediction that is too high.
        high = (y + 3 * y[order[-1]]) / 4
        gaps = np.nan_to_num(score(y) - np.array([score(swapped), score(high)]))
        return Scoring(function, -1 if gaps[np.abs(gaps).argmax()] > 0 else 1)


def as_metric(metric: Any, loss: Loss) -> Metric:
    """The metric that a user named or gave, or the loss's own."""
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, Scoring):
        name = getattr(metric.function, "__name__", "metric").strip("<>")
        values = _call(metric.function, loss, loss.inverse_link)
        return Metric(name, loss, values, False, metric.sign, (-np.inf, np.inf))

    def own(y: ndarray, scores: ndarray, _: ndarray) -> ndarray:
        return loss.value(y, scores)

    def deviance(y: ndarray, scores: ndarray, _: ndarray) -> ndarray:
        return 2 * (loss.value(y, scores) - loss.perfect(y))

    def error(power: int) -> Callable[..., ndarray]:
        def values(y: ndarray, scores: ndarray, _: ndarray) -> ndarray:
            errors = np.abs(y - loss.inverse_link(scores)) ** power
            return errors if errors.ndim == 2 else errors.sum(axis=-1)

        return values

    def mistakes(y: ndarray, scores: ndarray, _: ndarray) -> ndarray:
        assert isinstance(loss, Classifier)
        return (loss.decide(scores) != _codes(y)).astype(float)

    probable = isinstance(loss, Logistic | Softmax)
    known = [Metric("deviance", loss, _squared_error if isinstance(loss, Squared) else deviance)]
    if probable or not isinstance(loss, Classifier):
        known.append(Metric("mse", loss, _squared_error if isinstance(loss, Squared) else error(2)))
        known.append(Metric("mae", loss, error(1)))
    if probable:
        known.append(Metric("log-loss", loss, own))
    if isinstance(loss, Classifier):
        known.append(Metric("zero-one", loss, mistakes, limits=(0.0, 1.0)))
        known.append(Metric("auc", loss, _auc, by_row=False, sign=-1, limits=(0.0, 1.0)))
    default = "log-loss" if probable else _DEFAULTS.get(type(loss))
    if default is None:
        built_in = type(loss).__module__ == Loss.__module__
        known.append(Metric(loss.name, loss, own, limits=(0.0 if built_in else -np.inf, np.inf)))
    wanted = (default or loss.name) if metric is None else metric
    for candidate in known:
        if isinstance(wanted, str) and candidate.name == wanted:
            return candidate
    raise ValueError(
        f"metric {metric!r} is not one for {loss.name} loss. Use one of "
        f"{', '.join(repr(candidate.name) for candidate in known)}, or a function (y, predicted)."
    )


_DEFAULTS: dict[type, str] = {Squared: "mse", Absolute: "mae", Poisson: "deviance"}


def _squared_error(y: ndarray, scores: ndarray, _: ndarray) -> ndarray:
    errors = y - scores
    return np.square(errors, out=errors)


def _codes(y: ndarray) -> ndarray:
    return y.argmax(axis=1) if y.ndim > 1 else (y > 0.5).astype(np.intp)


def _auc(y: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
    """Values whose mean is the AUC and whose scatter gives DeLong's standard error.

    With several classes, it is the mean of each against the rest. It is NaN if there is one class.
    """
    codes = _codes(y)
    present = np.unique(codes)
    if len(present) < 2:
        return np.full(scores.shape[:2], np.nan)
    if scores.ndim == 2:
        return np.array([_placements(codes == 1, row, weights) for row in scores])
    tables = Softmax().inverse_link(scores)
    return np.array(
        [np.mean([_placements(codes == k, t[:, k], weights) for k in present], 0) for t in tables]
    )


def _placements(positive: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
    rank = np.unique(scores, return_inverse=True)[1]
    ups, downs = (np.bincount(rank, weights * side) for side in (positive, ~positive))
    beaten = (np.cumsum(downs) - downs / 2) / downs.sum()  # the share of negatives below a score
    beating = 1 - (np.cumsum(ups) - ups / 2) / ups.sum()
    auc = ups @ beaten / ups.sum()
    influence = (beaten - auc)[rank] / ups.sum(), (beating - auc)[rank] / downs.sum()
    return auc + np.where(positive, *influence) * weights.sum()


def _call(
    function: Callable[..., Any], loss: Loss, predict: Callable[[ndarray], ndarray]
) -> Callable[..., ndarray]:
    """Call a user's metric on each fit's predictions. It gives one number, or one for each row."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[2:]
    except ValueError:  # a ufunc, say
        parameters = []
    takers = [
        p.name
        for p in parameters
        if p.name in ("sample_weight", "weights", "w")
        or (p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD)
    ]

    def values(y: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
        truth = y if loss.classes is None else loss.classes[_codes(y)]
        extra = {name: weights / weights.mean() for name in takers[:1]}
        found = [function(truth.copy(), predict(row).copy(), **extra) for row in scores]
        result = np.array(found, dtype=float)
        if result.shape[1:] not in ((), (len(y),)):
            raise ValueError(
                f"metric returned the shape {result.shape[1:]} for {len(y)} rows. "
                "Return one number, or one for each row."
            )
        if result.ndim == 1 and not takers and np.ptp(weights) > 1e-12 * weights.max():
            raise ValueError(
                "metric returns one number and takes no weights, but the rows have some. "
                "Give it a sample_weight argument, or return one value for each row."
            )
        return result

    return values
