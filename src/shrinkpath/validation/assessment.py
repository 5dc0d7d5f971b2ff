"""The error of a whole procedure, tuning included, on rows that it never saw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy import special

from ..design import DenseDesign, Design, Scaling
from ..design.shards import is_sharded
from ..losses import Huber
from ..penalty import as_penalty
from ..problem import Problem
from ..solvers import Solution, make_solver
from .cells import CellMoments
from .curves import across_folds
from .folds import Folds, Rows, common_cells
from .metrics import Metric, Tally, as_metric
from .resampling import run_tasks
from .shards import pose_nested_folds
from .splits import as_plan, nested_folds
from .tuning import pose_search, tune

_LEVEL = 0.95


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


def assess(
    X: Any,
    y: Any,
    outer: Any = 5,
    cv: Any = 10,
    groups: Any = None,
    metric: Any = None,
    seed: Any = 0,
    **path_options: Any,
) -> Assessment:
    """Estimate the error of `cv_path(...).best` on new rows, by repeating it within outer folds.

    Parameters
    ----------
    X, y, cv, groups, metric, seed, **path_options
        As for `cv_path`, which is run on each outer fold's training rows.
    outer : what `cv` takes
        The splits that test. A fraction is one test set. A `Split` also says how to tune. If
        either `outer` or `cv` is ordered in time and the other is a number, both are.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 6))
    >>> error = assess(X[:, :5], 3 * X[:, 0] + X[:, 5])
    >>> error.lower < 1 < error.upper < error.baseline
    True
    """
    plans = as_plan(outer, "outer"), as_plan(cv, "cv")
    if is_sharded(X):
        posed = pose_nested_folds(X, y, plans, groups, metric, seed, path_options)
        problem, search, folds, tuning_folds = posed
    else:
        problem, search = pose_search(X, y, plans[1], metric, **path_options)
        folds, tuning_folds = nested_folds(*plans, Rows.of(problem, y, groups), seed)
    count = len(folds)

    def multipliers(k: int) -> ndarray:
        return folds.train(k) if k < count else folds.used

    cells = None
    if search.shortcut is None and count <= 20 and CellMoments.suit(problem, count, search.count):
        inner = (tuning_folds(multipliers(k)).cell for k in range(count + 1))
        cell = np.full(len(folds.cell), -1)
        cell[folds.used] = common_cells(c[folds.used] for c in (folds.cell, *inner))[0]
        cells = CellMoments.gather(problem, cell, search.count)

    def procedure(k: int) -> Outcome:
        weights = multipliers(k)
        inner = tuning_folds(weights)
        known = cells and cells.regrouped(inner.cell, weights)
        tuning = tune(problem.reweighted(weights), inner, search, known)
        return Outcome(tuning.curve.solution().take([tuning.best]), tuning.curve.mean[tuning.best])

    *outcomes, final = run_tasks(procedure, range(count + 1), problem.design)
    loss = problem.loss
    if isinstance(loss, Huber):  # every fold is measured at the one width
        loss = make_solver(problem, 1).problem.loss
    return _judge(problem, folds, as_metric(metric, loss), outcomes, final.tuned_error)


def assess_procedure(
    procedure: Callable[[ndarray, ndarray], Outcome],
    problem: Problem,
    folds: Folds,
    metric: Any = None,
    tuned_error: float = np.nan,
) -> Assessment:
    """Assess any procedure that, given (train, test) row numbers, fits on one and scores the other.

    `problem` gives the loss, target, weights and offset; its X is not read. `tuned_error` is the
    procedure's own on all rows: its fall from the folds' shows what the extra rows are worth.
    """

    def run(k: int) -> Outcome:
        return procedure(np.flatnonzero(folds.train(k)), np.flatnonzero(folds.test(k)))

    outcomes = run_tasks(run, range(len(folds)), problem.design)
    return _judge(problem, folds, as_metric(metric, problem.loss), outcomes, tuned_error)


def _judge(
    problem: Problem, folds: Folds, metric: Metric, outcomes: list[Outcome], tuned_error: float
) -> Assessment:
    design = problem.design
    gain = np.mean([outcome.tuned_error for outcome in outcomes]) - tuned_error
    if not design.in_memory:
        tallies = run_tasks(
            lambda k: shard_tally(problem, outcomes[k].prediction, folds, k, metric),
            range(len(folds)),
            design,
        )
        figures = summarise_tallies(tallies, folds.repeats, gain, metric)
        return Assessment(metric.name, *figures, np.empty(0), design.passes)

    def test(k: int) -> tuple[Design, ndarray]:
        """The test rows, and their scores from the procedure and from the intercept alone."""
        rows, made = design.reweighted(folds.test(k)), outcomes[k].prediction
        scores = made.scores(rows)[0] if isinstance(made, Solution) else made
        null = _intercept_alone(problem.reweighted(folds.train(k)))
        return rows, np.array([scores, null.scores(rows)[0]])

    def tally(parts: list[tuple[Design, ndarray]]) -> Tally:
        rows = np.concatenate([part.rows for part, _ in parts])
        return metric.tally(
            np.concatenate([part.y for part, _ in parts]),
            np.concatenate([scores for _, scores in parts], axis=1),
            np.concatenate([p.weights * (p.total_weight / design.total_weight) for p, _ in parts]),
            None if folds.groups is None else folds.groups[rows],
        )

    tests = run_tasks(test, range(len(folds)), design)
    singly = len(folds) == design.n
    tallies = [] if singly else [tally([part]) for part in tests]
    tallies = [part for part in tallies if not np.isnan(part.mean).all()]
    if len(tallies) < min(2, len(folds)):
        tallies = [tally(tests)]
    with np.errstate(over="ignore"):
        predictions = folds.spread(metric.loss.inverse_link(scores[0]) for _, scores in tests)
    figures = summarise_tallies(tallies, folds.repeats, gain, metric)
    return Assessment(metric.name, *figures, predictions)


def shard_tally(problem: Problem, fit: Any, folds: Folds, k: int, metric: Metric) -> Tally:
    """The tally of one fit and of the intercept alone on fold k's test rows, from sums."""
    rows, train = problem.design.reweighted(folds.test(k)), problem.reweighted(folds.train(k))
    alone = replace(train.design, intercept=True)
    no_columns = as_penalty(alone.p, 1.0, None, np.full(alone.p, np.inf), None)
    null = make_solver(replace(train, design=alone, penalty=no_columns), 1).null
    coef, intercept = np.concatenate([fit.coef, 0 * fit.coef]), [*fit.intercept, null.intercept]
    both = replace(fit, coef=coef, intercept=np.array(intercept))
    share = rows.total_weight / problem.design.total_weight
    return metric.measure(rows, both, folds.groups).scaled(share)


def summarise_tallies(
    tallies: list[Tally], repeats: float, gain: float, metric: Metric
) -> tuple[float, float, float, float]:
    """The metric, its interval, and the baseline's. `gain` is what the test rows add to tuning."""
    total = reduce(add, tallies)
    value, baseline = total.mean.tolist()
    if np.isnan(value):
        raise ValueError(
            f"The metric {metric.name} has no value on the test rows. "
            "Use another metric, or an outer split whose test rows have every class."
        )
    means = np.array([part.mean[:1] for part in tallies])
    between = across_folds(means, np.array([part.sums[0, 0] for part in tallies]))[1][0]
    se = max(total.se[0] * np.sqrt(repeats), between)
    lower, upper = _interval(value, se, total.count / repeats, np.nan_to_num(gain), metric)
    return value, lower, upper, baseline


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
    value: float, se: float, count: float, gain: float, metric: Metric
) -> tuple[float, float]:
    low, high = metric.limits
    if count < 1.5 or not np.isfinite(value + se):
        return low, high
    quantile = special.stdtrit(count - 1, (1 + _LEVEL) / 2)
    reach = quantile * se
    if high == 1:  # Wilson's interval, which has width even where no row was wrong
        size = value * (1 - value) / se**2 if se > 1e-6 else count
        pull = quantile**2 / (size + quantile**2)
        half = np.sqrt(pull * (1 - pull) * value * (1 - value) + pull**2 / 4)
        lower, upper = value + pull * (0.5 - value) - half, value + pull * (0.5 - value) + half
    elif low == 0 and value > 0:  # errors are skewed, and their logarithm less so
        lower, upper = value * np.exp(-reach / value), value * np.exp(reach / value)
    else:
        lower, upper = value - reach, value + reach
    if metric.sign > 0:
        lower -= max(gain, 0)
    else:
        upper -= min(gain, 0)
    return float(np.clip(lower, low, value)), float(np.clip(upper, value, high))
