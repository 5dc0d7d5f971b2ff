"""Judge what any procedure made of the outer folds: its error, an interval, and a baseline."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray
from scipy import special

from ..design import DenseDesign, Design, Scaling
from ..penalty import as_penalty
from ..problem import Problem
from ..solvers import Solution, make_solver
from .curves import across_folds
from .metrics import Metric, Tally
from .splitting.folds import Folds

_LEVEL = 0.95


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
    """What a procedure made of one outer fold."""

    prediction: Solution | ndarray  # one fit to the problem's own X, or the test rows' scores
    tuned_error: float  # the best held-out metric that its tuning saw


def judge(
    problem: Problem, folds: Folds, metric: Metric, outcomes: list[Outcome], tuned_error: float
) -> Assessment:
    """`tuned_error` is the procedure's own on all rows: its fall from the folds' shows what the
    extra rows are worth."""
    design, paired = problem.design, _with_gain(metric)
    learning = np.mean([outcome.tuned_error for outcome in outcomes]) - tuned_error
    if not design.in_memory:
        tallies = design.map(
            lambda k: shard_tally(problem, outcomes[k].prediction, folds, k, metric),
            range(len(folds)),
        )
        found = from_tallies(tallies, folds.repeats, learning, metric)
        return replace(found, passes=design.passes)

    def test(k: int) -> tuple[Design, ndarray]:
        """The test rows, and their scores from the procedure and from the intercept alone."""
        rows, made = design.reweighted(folds.test(k)), outcomes[k].prediction
        scores = made.scores(rows)[0] if isinstance(made, Solution) else made
        null = _intercept_alone(problem.reweighted(folds.train(k)))
        return rows, np.array([scores, null.scores(rows)[0]])

    def tally(parts: list[tuple[Design, ndarray]]) -> Tally:
        rows = np.concatenate([part.rows for part, _ in parts])
        return paired.tally(
            np.concatenate([part.y for part, _ in parts]),
            np.concatenate([scores for _, scores in parts], axis=1),
            np.concatenate([p.weights * (p.total_weight / design.total_weight) for p, _ in parts]),
            None if folds.groups is None else folds.groups[rows],
        )

    tests = design.map(test, range(len(folds)))
    singly = len(folds) == design.n
    tallies = [] if singly else [tally([part]) for part in tests]
    tallies = [part for part in tallies if not np.isnan(part.mean).all()]
    if len(tallies) < min(2, len(folds)):
        tallies = [tally(tests)]
    with np.errstate(over="ignore"):
        predictions = folds.spread(metric.loss.inverse_link(scores[0]) for _, scores in tests)
    return replace(from_tallies(tallies, folds.repeats, learning, metric), out_of_fold=predictions)


def shard_tally(problem: Problem, fit: Any, folds: Folds, k: int, metric: Metric) -> Tally:
    """The tally of one fit and of the intercept alone on fold k's test rows, from sums."""
    rows, train = problem.design.reweighted(folds.test(k)), problem.reweighted(folds.train(k))
    alone = replace(train.design, intercept=True)
    no_columns = as_penalty(alone.p, 1.0, None, np.full(alone.p, np.inf), None)
    null = make_solver(replace(train, design=alone, penalty=no_columns), 1).null
    coef, intercept = np.concatenate([fit.coef, 0 * fit.coef]), [*fit.intercept, null.intercept]
    both = replace(fit, coef=coef, intercept=np.array(intercept))
    share = rows.total_weight / problem.design.total_weight
    return _with_gain(metric).measure(rows, both, folds.groups).scaled(share)


def _with_gain(metric: Metric) -> Metric:
    """The metric of a fit and of its baseline, followed by the fit's gain."""

    def values(y: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
        fit, baseline = metric.values(y, scores, weights)
        return np.array([fit, baseline, metric.sign * (baseline - fit)])

    return replace(metric, values=values)


def from_tallies(
    tallies: list[Tally], repeats: float, learning: float, metric: Metric
) -> Assessment:
    """Each tally is of a fit, its baseline and its gain.

    `learning` is how far the tuned error falls once the test rows join the training rows.
    """
    total = reduce(add, tallies)
    value, baseline, gain = total.mean.tolist()
    if np.isnan(value):
        raise ValueError(
            f"The metric {metric.name} has no value on the test rows. "
            "Use another metric, or an outer split whose test rows have every class."
        )
    means = np.array([part.mean for part in tallies])
    between = across_folds(means, np.array([part.sums[0, 0] for part in tallies]), repeats)[1]
    se, _, gain_se = np.maximum(total.se * np.sqrt(repeats), between)
    count = total.count / repeats
    lower, upper = _interval(value, se, count, np.nan_to_num(learning), metric)
    reach = _quantile(count) * gain_se if count >= 1.5 and np.isfinite(gain_se) else np.inf
    paired = Gain(gain, gain - reach, gain + reach)
    return Assessment(metric.name, value, lower, upper, baseline, paired, np.empty(0))


def _quantile(count: float) -> float:
    return float(special.stdtrit(count - 1, (1 + _LEVEL) / 2))


def _intercept_alone(problem: Problem) -> Solution:
    design = problem.design
    nothing = Scaling(*np.empty((4, 0)))
    blank = DenseDesign(
        np.zeros((design.X.shape[0], 1)),
        design.rows,
        design.y,
        design.weights,
        design.total_weight,
        design.offset,
        False,
        True,
    )
    penalty = as_penalty(1, 1.0, None, None, None)
    intercept = make_solver(replace(problem, design=blank, penalty=penalty), 1).null.intercept
    coef = np.empty((1, len(intercept), 0))
    return Solution(np.zeros(1), np.empty(0, np.intp), nothing, coef, intercept[None], np.zeros(1))


def _interval(
    value: float, se: float, count: float, learning: float, metric: Metric
) -> tuple[float, float]:
    low, high = metric.limits
    if count < 1.5 or not np.isfinite(value + se):
        return low, high
    quantile = _quantile(count)
    reach = quantile * se
    if high == 1:
        lower, upper = wilson(value, value * (1 - value) / se**2 if se > 1e-6 else count, quantile)
    elif low == 0 and value > 0:  # errors are skewed, and their logarithm less so
        lower, upper = value * np.exp(-reach / value), value * np.exp(reach / value)
    else:
        lower, upper = value - reach, value + reach
    if metric.sign > 0:
        lower -= max(learning, 0)
    else:
        upper -= min(learning, 0)
    return float(np.clip(lower, low, value)), float(np.clip(upper, value, high))


def wilson(share: Any, size: Any, quantile: float) -> tuple[Any, Any]:
    """Wilson's interval for a share of `size` cases, which has width even at 0 and 1."""
    pull = quantile**2 / (size + quantile**2)
    centre = share + pull * (0.5 - share)
    half = np.sqrt(pull * (1 - pull) * share * (1 - share) + pull**2 / 4)
    return centre - half, centre + half
