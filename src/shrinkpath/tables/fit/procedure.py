"""The procedure (encode, scale, tune, fit) and its results, for loaded and streamed rows alike.

It runs on all rows, and again in each outer fold. Nothing is learnt from a row that is held out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...path import as_path
from ...problem import Problem
from ...threads import cached_property
from ...validation.nested_error import Assessment
from ...validation.tuning import Search, Tuning, pose_search
from ..columns.plan import Plan
from ..columns.records import Records
from ..columns.target import Target
from ..model.drift import Forecasts
from ..options import Options
from ..terms.encoding import Encoding
from ..terms.summaries import Summaries

FOLDS = 5  # both outer and inner
ALPHAS = 41  # ten for each factor of ten; a finer grid tunes no better
L1_RATIOS = (1.0, 0.5, 0.1)

# Tuning uses the loss's own metric. These have none in the target's units, so report another.
REPORTED = {"poisson": "mse", "huber": "mae"}


def pose_tuning(
    X: Any, y: Any, weights: Any, target: Target, options: Options
) -> tuple[Problem, Search]:
    """Return the problem for an encoded X and a scaled y, and the penalties to compare."""
    ratios = L1_RATIOS if options.l1_ratio is None else [options.l1_ratio]
    loss = target.solver_loss()
    return pose_search(X, y, FOLDS, None, ALPHAS, l1_ratio=ratios, loss=loss, weights=weights)


@dataclass(frozen=True, eq=False)
class Trained:
    """What the procedure learnt from some rows."""

    target: Target  # with the scale of those rows
    encoding: Encoding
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
    def units(self) -> float:
        """What turns the tuning's metric into the target's units."""
        return self.target.scale ** (2 if self.target.loss in ("squared", "huber") else 1)

    @property
    def tuned_error(self) -> float:
        """The least error that tuning saw, where that is in the reported metric."""
        return np.nan if self.target.loss in REPORTED else self.tuning.error * self.units


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """All that the procedure found in a table, from which its `Model` is assembled."""

    plan: Plan
    summaries: Summaries
    trained: Trained  # on all rows
    size: int  # the number of rows used
    folds: int  # the number of outer ones
    error: Assessment
    sample: Records  # all rows, or a random sample of them
    held_out: np.ndarray  # the out-of-fold predictions of the sample
    bounds: np.ndarray  # the coefficients' intervals: (2, scores, width)
    method: str  # where those come from, in words
    notes: list[str]
    warnings: list[str]
    forecasts: Forecasts | None = None  # under --time
