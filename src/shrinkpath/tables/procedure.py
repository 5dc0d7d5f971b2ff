"""The whole procedure (encode, scale, tune, fit), run on all rows and again in each outer fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..losses import Huber
from ..path import as_path
from ..problem import pose
from ..results import Path
from ..threads import cached_property
from ..validation import folds, splits
from ..validation.assessment import Outcome, assess_procedure
from ..validation.tuning import Tuning, pose_search, tune
from .cells import counted
from .encoding import Encoding
from .findings import ErrorEstimate
from .plan import Options, Plan, Rows
from .summaries import NumberSummary, Summaries, summarise
from .target import Target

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
    tuning: Tuning

    @cached_property
    def line(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts (scores,) and coefficients (scores, width), in original units."""
        curve, scale = self.tuning.curve, self.target.scale
        fit = as_path(curve.solver.problem, curve.solution().take([self.tuning.best]))[0]
        coef = np.atleast_2d(fit.coef)[:, : self.encoding.width]
        return np.atleast_1d(fit.intercept) * scale, coef * scale

    @property
    def alpha(self) -> float:
        return float(self.tuning.curve.alphas[self.tuning.best])

    @property
    def l1_ratio(self) -> float:
        return float(self.tuning.curve.solver.problem.penalty.l1_ratio)

    def path(self) -> Path:
        """Return the fits at the chosen l1_ratio, for the scaled target."""
        return as_path(self.tuning.curve.solver.problem, self.tuning.curve.solution())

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
        least = self.tuning.curve.mean[self.tuning.best] * self.units
        return np.nan if self.target.loss in REPORTED else least


class Study(NamedTuple):
    """All that the procedure found in a table, from which its `Model` is written."""

    plan: Plan
    summaries: Summaries
    trained: Trained
    size: int  # the number of rows used
    rows: Rows  # those, or a random sample of them
    held_out: np.ndarray  # for each of `rows`
    error: ErrorEstimate
    splits: str
    bounds: np.ndarray  # of the coefficients
    method: str
    notes: list[str]
    warnings: list[str]


class Procedure:
    """Fits and assesses a table's rows. Nothing is learnt from a row that is being held out."""

    def __init__(self, rows: Rows, target: Target, options: Options) -> None:
        self.rows, self.target, self.options = rows, target, options
        if len(rows) < FOLDS:
            raise ValueError(
                _too_few(f"{counted(len(rows))} with a target and weight", "more rows")
            )
        self.y = rows.y.astype(np.intp) if target.classes else rows.y
        self.all = folds.Rows.of(self._blank(target), self.y, rows.groups)
        units, noun = self._units(self.all)
        if units < 3:
            raise ValueError(_too_few(counted(units, noun), _SPLIT_REMEDIES[noun]))
        plan = self._plan(self.all)
        if isinstance(plan, splits.TimeOrdered):  # tuning needs a past and a future of its own
            plan = [
                (train, test)
                for train, test in plan.pairs(self.all, "--time")
                if self._units(self.all.within(np.bincount(train, minlength=len(rows))))[0] > 1
            ]
        self.outer = splits.make_folds(plan, self.all, options.seed, "outer")

    def describe_splits(self) -> str:
        order = "" if self.rows.times is None else ", each tested after its training rows in time"
        whole = "" if self.rows.groups is None else ", with groups kept whole"
        return f"{len(self.outer)}-fold nested cross-validation{order}{whole}"

    def train(self, encoding: Encoding, chosen: np.ndarray | None = None) -> Trained:
        """Scale the target, tune and fit, on the chosen rows or on all."""
        rows, target = self.rows, self.target
        counts = np.ones(len(rows)) if chosen is None else np.bincount(chosen, minlength=len(rows))
        y = self.y
        if target.is_scaled:
            weights = None if rows.weights is None else rows.weights[counts > 0]
            scale = NumberSummary.of(y[counts > 0], weights).sd or 1.0
            target, y = msgspec.structs.replace(target, scale=scale), y / scale
        X = encoding.design(rows.variables) if encoding.width else np.zeros((len(rows), 1))
        ratios = L1_RATIOS if self.options.l1_ratio is None else [self.options.l1_ratio]
        problem, search = pose_search(
            X,
            y,
            FOLDS,
            None,
            ALPHAS,
            l1_ratio=ratios,
            loss=target.solver_loss(),
            weights=rows.weights,
        )
        # Other rows get weight 0, which keeps a class that only they have in its place.
        within = self.all.within(counts)
        inner = splits.make_folds(self._plan(within), within, self.options.seed)
        return Trained(target, encoding, tune(problem.reweighted(counts), inner, search))

    def assess(self, final: Trained, tick: Callable[[], None]) -> tuple[ErrorEstimate, np.ndarray]:
        """Return the error of the procedure, and each row's out-of-fold prediction."""

        def fold(train: np.ndarray, test: np.ndarray) -> Outcome:
            part = self.rows[train]
            encoding = Encoding.learn(summarise(part.variables, part.weights), self.options.degree)
            del part
            trained = self.train(encoding, train)
            intercept, coef = trained.line
            scores = trained.encoding.times(self.rows[test].variables, coef.T) + intercept
            tick()
            return Outcome(scores if len(coef) > 1 else scores[:, 0], trained.tuned_error)

        target, settled = self.target, final.tuning.curve.solver.problem
        if isinstance(settled.loss, Huber) and settled.loss.delta:
            target = msgspec.structs.replace(
                target, parameter=settled.loss.delta * final.target.scale
            )
        problem = self._blank(target, settled.design.X)
        metric = REPORTED.get(target.loss)
        found = assess_procedure(fold, problem, self.outer, metric, final.tuned_error)
        return in_own_units(found), found.out_of_fold

    def _blank(self, target: Target, X: Any = None) -> Any:
        """Pose the target in its own units. X is not read, but its size decides on threads."""
        X = np.zeros((len(self.rows), 1)) if X is None else X
        return pose(X, self.y, loss=target.solver_loss(), weights=self.rows.weights)

    def _units(self, rows: folds.Rows) -> tuple[int, str]:
        """Count what splits can keep apart: rows, groups, or the times at which they start."""
        units = rows.units
        if self.rows.times is None:
            return units.max() + 1, "row" if rows.groups is None else "group"
        starts = np.full(units.max() + 1, np.inf)
        np.minimum.at(starts, units, self.rows.times[rows.positions])
        return np.unique(starts).size, "distinct time" if rows.groups is None else "starting time"

    def _plan(self, rows: folds.Rows) -> Any:
        units, _ = self._units(rows)
        if self.rows.times is None:
            return int(min(FOLDS, units))
        return splits.TimeOrdered(int(min(FOLDS, units - 1)), self.rows.times)


_SPLIT_REMEDIES = {
    "group": "a --group column with at least 3",
    "distinct time": "a --time column with at least 3",
    "starting time": "--time alone to forecast these groups, or --group alone to predict new ones",
}


def _too_few(found: str, remedy: str) -> str:
    return f"The table has only {found}, too few to fit on some and test on others. Give {remedy}."


def in_own_units(found: Any) -> ErrorEstimate:
    """Return an assessment's figures, with a squared error as its root."""
    figures = np.array([found.value, found.lower, found.upper, found.baseline])
    if found.metric == "mse":
        return ErrorEstimate("rmse", *np.sqrt(figures).tolist())
    return ErrorEstimate(found.metric, *figures.tolist())
