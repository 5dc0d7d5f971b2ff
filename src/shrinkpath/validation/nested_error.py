"""Nested cross-validation of any procedure: its error, an interval for that, and a baseline.

The procedure, with all its tuning, is repeated in each outer fold (Varma and Simon, 2006). A share,
such as the zero-one error, gets Wilson's (1927) interval.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray
from scipy import special

from ..design import DenseDesign, Design, Scaling
from ..losses import Huber
from ..penalty import as_penalty
from ..problem import Problem
from ..solvers import Solution, make_solver
from .curves import across_folds
from .metrics import Metric, Tally, as_metric
from .splitting.folds import Folds

_LEVEL = 0.95

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


class Gain(float):
    """How much better than the baseline a model is, with a 95% interval from paired losses."""

    def __new__(cls, value: float, lower: float = -np.inf, upper: float = np.inf) -> Self:
        return super().__new__(cls, value)

    def __init__(self, value: float, lower: float = -np.inf, upper: float = np.inf) -> None:
        self.value, self.lower, self.upper = float(value), float(lower), float(upper)

    def __repr__(self) -> str:
        return f"Gain({self.value:.4g}, 95% interval {self.lower:.4g} to {self.upper:.4g})"


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How well the tuned model predicts new rows.

    Attributes
    ----------
    metric : str
    value, lower, upper : float
        The metric on rows that no fit or choice had seen, and a 95% interval for the model that
        is tuned and fitted on all rows.
    baseline : float
        The same metric on the same rows, for the intercept alone.
    gain : float, with ``lower`` and ``upper``
        The baseline's error less the model's (or the model's score less the baseline's). Both
        meet the same rows, so its interval is far narrower than theirs.
    out_of_fold : ndarray of shape (n,), or (n, K) for softmax
        Each row's prediction from the procedure that didn't see it; NaN if it was never tested.
        It is empty for a Dask or device array.
    passes : int or None
        For such an array, how many times it was read.
    """

    metric: str
    value: float
    lower: float
    upper: float
    baseline: float
    gain: Gain
    out_of_fold: ndarray
    passes: int | None = None

    def __post_init__(self) -> None:
        self.out_of_fold.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"Assessment({self.metric} {self.value:.4g}, 95% interval {self.lower:.4g} to "
            f"{self.upper:.4g}; the intercept alone gives {self.baseline:.4g})"
        )


class Outcome(NamedTuple):
    """What a procedure made of some training rows."""

    problem: Problem  # on all rows, with y divided by `scale`
    prediction: Solution | ndarray  # one fit to that problem's X, or the test rows' scores
    tuned_error: float  # the best held-out metric that its tuning saw
    scale: float = 1.0


class _Tested(NamedTuple):
    """One fold's test rows."""

    rows: ndarray
    y: ndarray
    weights: ndarray  # shares of all rows' weight
    scores: ndarray  # the procedure's, and then the baseline's


def nested_error(
    procedure: Callable[[int | None], Outcome], folds: Folds, metric: Any, run: Map
) -> Assessment:
    """Run `procedure` on all rows (None) and on each split's training rows, and test the latter.

    `run` maps a function over items, as `Design.map` does.
    """
    final, *outcomes = run(procedure, [None, *range(len(folds))])
    outcomes = [_under_loss_of(final, outcome) for outcome in outcomes]
    design, metric = final.problem.design, as_metric(metric, final.problem.loss)
    test = _test_rows if design.in_memory else _test_sums
    tallies, out_of_fold = test(outcomes, folds, metric, run)

    total = reduce(add, tallies)
    value, baseline, gain = total.mean.tolist()
    if np.isnan(value):
        raise ValueError(
            f"The metric {metric.name} has no value on the test rows. "
            "Use another metric, or an outer split whose test rows have every class."
        )
    means, weights = np.array([t.mean for t in tallies]), np.array([t.weight for t in tallies])
    between_folds = across_folds(means, weights, folds.repeats)[1]
    se, _, gain_se = np.maximum(total.se * np.sqrt(folds.repeats), between_folds)
    count = total.count / folds.repeats
    # The final fit has the test rows too. The fall in the tuned error shows what they are worth.
    learning = np.mean([outcome.tuned_error for outcome in outcomes]) - final.tuned_error
    lower, upper = _interval(value, se, count, np.nan_to_num(learning), metric)
    quantile = _t_quantile(count)
    margin = quantile * gain_se if np.isfinite(quantile + gain_se) else np.inf
    paired = Gain(gain, gain - margin, gain + margin)
    return Assessment(
        metric.name, value, lower, upper, baseline, paired, out_of_fold, design.passes
    )


def _under_loss_of(final: Outcome, outcome: Outcome) -> Outcome:
    """Give every fold's baseline the final fit's width, in the fold's own units."""
    if isinstance(loss := final.problem.loss, Huber) and loss.delta:
        loss = Huber(loss.delta * final.scale / outcome.scale)
        return outcome._replace(problem=replace(outcome.problem, loss=loss))
    return outcome


def _test_rows(
    outcomes: list[Outcome], folds: Folds, metric: Metric, run: Map
) -> tuple[list[Tally], ndarray]:
    """A tally for each fold, or one of all their rows pooled; and each row's prediction."""

    def test(k: int) -> _Tested:
        problem, prediction, _, scale = outcomes[k]
        rows = problem.design.reweighted(folds.test(k))
        own = prediction.scores(rows)[0] if isinstance(prediction, Solution) else prediction
        train = problem.reweighted(folds.train(k))
        null = _baseline(replace(train, design=_without_columns(train.design))).scores(rows)[0]
        weights = rows.weights * (rows.total_weight / problem.design.total_weight)
        return _Tested(rows.rows, scale * rows.y, weights, scale * np.array([own, null]))

    def tally(parts: list[_Tested]) -> Tally:
        rows, y, weights, scores = zip(*parts, strict=True)
        groups = None if folds.groups is None else folds.groups[np.concatenate(rows)]
        pooled = np.concatenate(y), np.concatenate(scores, axis=1), np.concatenate(weights)
        return _with_gain(metric).tally(*pooled, groups)

    tested = run(test, range(len(folds)))
    singly = len(folds) == outcomes[0].problem.design.n
    tallies = [] if singly else [tally([part]) for part in tested]
    tallies = [part for part in tallies if not np.isnan(part.mean).all()]  # AUC needs two classes
    if len(tallies) < min(2, len(folds)):
        tallies = [tally(tested)]
    with np.errstate(over="ignore"):
        return tallies, folds.spread(metric.loss.inverse_link(part.scores[0]) for part in tested)


def _test_sums(
    outcomes: list[Outcome], folds: Folds, metric: Metric, run: Map
) -> tuple[list[Tally], ndarray]:
    """The same for shards, from one pass. It gathers no predictions."""

    def tally(k: int) -> Tally:
        problem, fit, _, scale = outcomes[k]
        assert isinstance(fit, Solution)
        rows = problem.design.reweighted(folds.test(k))
        null = _baseline(problem.reweighted(folds.train(k)))
        both = replace(
            fit,
            coef=np.concatenate([fit.coef, 0 * fit.coef]),
            intercept=np.concatenate([fit.intercept, null.intercept]),
        )
        share = rows.total_weight / problem.design.total_weight
        return _with_gain(metric, scale).measure(rows, both, folds.groups).scaled(share)

    return run(tally, range(len(folds))), np.empty(0)


def _with_gain(metric: Metric, scale: float = 1.0) -> Metric:
    """The metric of a fit and of its baseline, followed by the fit's gain."""

    def values(y: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
        fit, baseline = metric.values(scale * y, scale * scores, weights)
        return np.array([fit, baseline, metric.sign * (baseline - fit)])

    return replace(metric, values=values)


def _baseline(train: Problem) -> Solution:
    """The fit of the intercept alone."""
    design = replace(train.design, intercept=True)
    no_columns = as_penalty(design.p, 1.0, None, np.full(design.p, np.inf), None)
    intercept = make_solver(replace(train, design=design, penalty=no_columns), 1).null.intercept
    scaling, coef = Scaling(*np.empty((4, 0))), np.empty((1, len(intercept), 0))
    return Solution(np.zeros(1), np.empty(0, np.intp), scaling, coef, intercept[None], np.zeros(1))


def _without_columns(design: Design) -> Design:
    """The same rows with one column of zeros, which spares a baseline any pass over X."""
    rows = design.rows, design.y, design.weights, design.total_weight, design.offset
    return DenseDesign(np.zeros((design.X.shape[0], 1)), *rows, standardize=False, intercept=True)


def _t_quantile(count: float) -> float:
    """Student's, for a mean of `count` values. It takes about two of them to show any scatter."""
    return float(special.stdtrit(count - 1, (1 + _LEVEL) / 2)) if count >= 1.5 else np.inf


def _interval(
    value: float, se: float, count: float, learning: float, metric: Metric
) -> tuple[float, float]:
    """An interval for the final fit's error, which may beat the folds' by `learning`."""
    (low, high), quantile = metric.limits, _t_quantile(count)
    if not np.isfinite(value + se + quantile):
        return low, high
    margin = quantile * se
    if high == 1:  # a share, of as many cases as would give it this standard error
        lower, upper = wilson(value, value * (1 - value) / se**2 if se > 1e-6 else count, quantile)
    elif low == 0 and value > 0:  # errors are skewed, and their logarithm less so
        lower, upper = value * np.exp(-margin / value), value * np.exp(margin / value)
    else:
        lower, upper = value - margin, value + margin
    if metric.sign > 0:
        lower -= max(learning, 0)
    else:
        upper -= min(learning, 0)
    return float(np.clip(lower, low, value)), float(np.clip(upper, value, high))


def wilson(share: Any, size: Any, quantile: float) -> tuple[Any, Any]:
    """Wilson's interval for a share of `size` cases, which has width even at 0 and 1."""
    shrinkage = quantile**2 / (size + quantile**2)
    centre = share + shrinkage * (0.5 - share)
    half = np.sqrt(shrinkage * (1 - shrinkage) * share * (1 - share) + shrinkage**2 / 4)
    return centre - half, centre + half
