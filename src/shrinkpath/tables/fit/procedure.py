"""The procedure that fits a table, written once for rows that are loaded or streamed.

`train` encodes, scales, tunes and fits. It runs on all rows, and again in each outer fold, so any
choice that is made there is learnt from no row that tests it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...path import as_path
from ...problem import Problem
from ...threads import cached_property
from ...validation.nested_error import Assessment, Outcome, nested_error
from ...validation.splitting.folds import Folds
from ...validation.tuning import Tuning, pose_search, tune
from ..columns.plan import Plan
from ..columns.records import Records
from ..columns.target import Target
from ..model.drift import Forecasts
from ..options import Options
from ..terms.encoding import Encoding
from ..terms.summaries import NumberSummary, Summaries
from .column_notes import require_predictors

FOLDS = 5  # both outer and inner
ALPHAS = 41  # ten for each factor of ten; a finer grid tunes no better
L1_RATIOS = (1.0, 0.5, 0.1)

# Tuning uses the loss's own metric. These have none in the target's units, so report another.
REPORTED = {"poisson": "mse", "huber": "mae"}


@dataclass(frozen=True, eq=False)
class Trained:
    """What the procedure learnt from some rows."""

    target: Target  # with the scale of those rows
    encoding: Encoding
    problem: Problem  # on all rows, so encoded and scaled
    tuning: Tuning

    @cached_property
    def line(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts (scores,) and coefficients (scores, width), in original units."""
        fit, scale = as_path(self.tuning.problem, self.tuning.fit)[0], self.target.scale
        coef = np.atleast_2d(fit.coef)[:, : self.encoding.width]
        return np.atleast_1d(fit.intercept) * scale, coef * scale

    def as_effects(self, coef: np.ndarray) -> np.ndarray:
        """Return coefficients (..., scores, width) as users read them."""
        coef = self.encoding.readable(np.zeros(coef.shape[:-1]), coef)[1]
        # Adding the same to every class's score changes nothing, so compare with their mean.
        return coef - coef.mean(axis=-2, keepdims=True) if coef.shape[-2] > 1 else coef

    @property
    def metric_scale(self) -> float:
        """What turns the tuning's metric into the target's units."""
        return self.target.scale ** (2 if self.target.loss in ("squared", "huber") else 1)

    @property
    def tuned_error(self) -> float:
        """The least error that tuning saw, where that is in the reported metric."""
        return np.nan if self.target.loss in REPORTED else self.tuning.error * self.metric_scale

    @property
    def outcome(self) -> Outcome:
        settled = replace(self.problem, loss=self.tuning.problem.loss)
        return Outcome(settled, self.tuning.fit, self.tuned_error, self.target.scale)


class RowSource(ABC):
    """A table's rows. A `fold` means the training rows of that outer split, and None all rows."""

    plan: Plan
    options: Options
    size: int  # the number of rows used
    outer: Folds
    notes: list[str]
    warnings: list[str]

    @abstractmethod
    def summarise(self, fold: int | None) -> tuple[Summaries, NumberSummary]:
        """Return the summaries of a fold's predictors, and of its target."""

    @abstractmethod
    def prepare(self, encoding: Encoding) -> None:
        """Get ready for designs of about this one's size, or refuse them."""

    @abstractmethod
    def encode(self, fold: int | None, encoding: Encoding, target: Target) -> tuple[Any, Any, Any]:
        """Return the X, y and weights of all rows, as `pose` takes them."""

    @abstractmethod
    def inner_folds(self, fold: int | None, problem: Problem) -> Folds:
        """Return the splits of a fold's rows that tune."""

    @abstractmethod
    def map(self, fit: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Run fits side by side."""

    @abstractmethod
    def outcome(self, fold: int, trained: Trained) -> Outcome:
        """Keep what is needed to test an outer fold's fit."""

    @abstractmethod
    def held_out(self, error: Assessment) -> tuple[Records, np.ndarray]:
        """Return all rows or a random sample, each predicted by the fit that didn't see it."""

    @abstractmethod
    def intervals(self, final: Trained) -> tuple[np.ndarray, str]:
        """Return the coefficients' intervals, (2, scores, width), and say what they are."""

    def forecasts(self) -> Forecasts | None:
        """Under --time, return each tested row's fold and horizon."""
        return None

    def closing_notes(self) -> Iterable[str]:
        """Say what is only known once the work is done."""
        return ()


def train(source: RowSource, fold: int | None) -> Trained:
    """Learn a model from one fold's rows alone."""
    options, (variables, response) = source.options, source.summarise(fold)
    encoding = Encoding.learn(variables, options.degree)
    target = source.plan.target.scaled_by(response.sd)
    X, y, weights = source.encode(fold, encoding, target)
    ratios = L1_RATIOS if options.l1_ratio is None else [options.l1_ratio]
    problem, search = pose_search(
        X, y, FOLDS, None, ALPHAS, l1_ratio=ratios, loss=target.solver_loss(), weights=weights
    )
    # Other rows get weight 0, which keeps a class that only they have in its place.
    inner = source.inner_folds(fold, problem)
    return Trained(target, encoding, problem, tune(problem.reweighted(inner.used), inner, search))


def train_and_assess(source: RowSource, tick: Callable[[], None]) -> tuple[Trained, Assessment]:
    """Return the model of all rows, and the error of `train` in the outer folds."""
    encoding = Encoding.learn(source.summarise(None)[0], source.options.degree)
    require_predictors(source.plan, encoding)
    source.prepare(encoding)
    finals: list[Trained] = []

    def procedure(fold: int | None) -> Outcome:
        trained = train(source, fold)
        tick()
        if fold is not None:
            return source.outcome(fold, trained)
        finals.append(trained)
        return trained.outcome

    error = nested_error(procedure, source.outer, REPORTED.get(source.plan.target.loss), source.map)
    return finals[0], error
