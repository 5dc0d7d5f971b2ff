"""The whole procedure on a table that is never loaded: a few passes, and a sample for calibration.

One pass learns the encodings, one gathers the moments that squared loss is fitted from, and one
tests. Every pass serves the fit to all rows and the outer folds' fits together.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from importlib.util import find_spec
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from ...design.sharded import refuse
from ...design.sharded.first_pass import require_narrow
from ...design.sharded.passes import Passes
from ...design.sharded.shards import Shards
from ...losses import Huber, PiecewiseLinear
from ...problem import Problem
from ...progress import Progress
from ...text import counted
from ...validation.metrics import Tally, as_metric
from ...validation.nested_error import Assessment, from_tallies, shard_tally
from ...validation.sharded_folds import Dealer, occupied
from ...validation.splitting.folds import Folds
from ...validation.tuning import tune
from ..columns.plan import Plan
from ..columns.records import Records
from ..options import Options
from ..read.parts import cut_into_parts
from ..terms.encoding import Encoding
from ..terms.summaries import Summaries, merge
from . import column_notes
from .coefficient_intervals import sharded_intervals
from .pieces import Census, Encoder, Piece, Reader, as_it_is
from .preview import plan_parts
from .procedure import FOLDS, REPORTED, Analysis, Trained, pose_tuning

_SAMPLE_ROWS, _SAMPLE_ENTRIES = (5_000, 50_000), 1_500_000
# Each fit sees the rows as a bucket for each tuning fold, and one more that it is tested on.
_TUNING = Folds(np.array([*range(FOLDS), -1]), FOLDS)
_TESTING = Folds(np.array([0] * FOLDS + [1]), 2, np.eye(2, dtype=int)[None])


def analyse_files(files: list[Path], options: Options, scheduler: str | None) -> Analysis:
    """Run the procedure on files, with the current Dask scheduler or the one at an address."""
    if options.time:
        refuse("--time", "Leave it out")
    with _cluster(scheduler), Progress("Fitting", 4) as progress:
        parts = cut_into_parts(files)
        plan, notes = plan_parts(parts, options)
        if isinstance(plan.target.solver_loss(), PiecewiseLinear):
            nearest = "logistic" if plan.target.classes else "huber"
            refuse(f"--loss {options.loss}", f"Use --loss {nearest}")
        dealer = Dealer((FOLDS, FOLDS), options.seed, bool(plan.target.classes))
        passes = Passes(parts, {}, Reader(plan, options, dealer))
        progress.advance()

        stream = Stream(passes, plan, options, dealer)
        progress.advance()
        final, *folds = passes.together(stream.train, [None, *stream.tested])
        progress.advance()
        error, sample, held_out = stream.assess(final, folds)
        bounds, method = sharded_intervals(final, options.seed)

    count, no_target, no_weight = stream.census.counts.tolist()
    notes += column_notes.row_notes(plan.target.name, no_target, no_weight)
    notes.append(f"Streamed {counted(len(files), 'file')} in {passes.count} passes.")
    if len(sample) < count:
        notes.append(
            f"Prediction intervals and held-out figures use a random {counted(len(sample))}; "
            "the fit and its error use all."
        )
    return Analysis(
        plan=plan,
        summaries=stream.summaries,
        trained=final,
        size=count,
        folds=len(folds),
        error=error,
        sample=sample,
        held_out=held_out,
        bounds=bounds,
        method=method,
        notes=notes,
        warnings=stream.census.warnings,
    )


class Stream:
    """Splits, fits and assesses rows in parts."""

    def __init__(self, passes: Passes, plan: Plan, options: Options, dealer: Dealer) -> None:
        self.passes, self.target, self.options = passes, plan.target, options
        self.grouped = bool(plan.group or plan.has_copies)
        self.outer, self.inner = dealer.folds(0), dealer.folds(1)
        self.census: Census = passes.total(as_it_is, partial(Census.of, self.outer.bucket), add)
        self.tested = [k for k, target in enumerate(self.census.targets) if target.weight]
        if len(self.tested) < 3:
            raise ValueError(
                f"The table has too few {'groups' if options.group else 'rows'} to fit on some and "
                "test on others. Give more, or one file, which is split more evenly."
            )
        self.problems: dict[int | None, Problem] = {}  # on all rows, under each fold's encoding
        self.summaries: Summaries = merge(*self.census.variables)
        self.encoding = Encoding.learn(self.summaries, options.degree)
        column_notes.require_predictors(plan, self.encoding)
        require_narrow(self.encoding.width)
        passes.read = Reader(plan, options, dealer, self.encoding.width)

    def train(self, held_out: int | None) -> Trained:
        """Encode, scale the target, tune and fit, on all rows but those of one outer fold."""
        kept = [k for k in self.tested if k != held_out]
        summaries = merge(*(self.census.variables[k] for k in kept))
        encoding = Encoding.learn(summaries, self.options.degree)
        target = self.target.scaled_by(reduce(add, (self.census.targets[k] for k in kept)).sd)
        mean_weight = sum(part.weight for part in self.census.targets) / self.census.counts[0]
        buckets = np.where(self.outer.bucket == held_out, FOLDS, self.inner.bucket)
        encoder = Encoder(encoding, target, mean_weight, buckets)
        shards = Shards(self.passes, encoder, max(encoding.width, 1), FOLDS + 1)
        problem, search = pose_tuning(shards, None, None, target, self.options)
        self.problems[held_out] = problem
        inner = occupied(_TUNING, problem.design, self.grouped, "tuning")
        return Trained(target, encoding, tune(problem.reweighted(inner.used), inner, search))

    def assess(
        self, final: Trained, folds: list[Trained]
    ) -> tuple[Assessment, Records, np.ndarray]:
        """Return the error on all rows, and a sample of rows with their held-out predictions."""
        trained = dict(zip(self.tested, folds, strict=True))
        loss = final.tuning.problem.loss
        metric = as_metric(REPORTED.get(self.target.loss), loss)

        def tally(k: int) -> Tally:
            problem, scale = self.problems[k], trained[k].target.scale
            if isinstance(loss, Huber) and loss.delta:  # every fold's baseline has the one width
                problem = replace(problem, loss=Huber(loss.delta * final.target.scale / scale))
            test = replace(_TESTING, groups=_TESTING.bucket if self.grouped else None)
            found = shard_tally(problem, trained[k].tuning.fit, test, 0, metric)
            return found.in_units(scale ** (2 if metric.name == "mse" else 1))

        rows = np.clip(_SAMPLE_ENTRIES // final.encoding.width, *_SAMPLE_ROWS)
        lines = {k: (fold.encoding, *fold.line) for k, fold in trained.items()}
        draw = partial(_draw, rows / self.census.counts[0], self.options.seed)
        predict = partial(_predict, lines, self.outer.bucket)
        drawn, *tallies = self.passes.together(
            lambda k: self.passes.total(draw, predict, add) if k is None else tally(k),
            [None, *self.tested],
        )
        learning = np.mean([fold.tuned_error for fold in folds]) - final.tuned_error
        sample, scores = zip(*drawn, strict=True)
        held_out = final.target.predicted(np.concatenate(scores))
        return from_tallies(tallies, 1.0, learning, metric), Records.join(list(sample)), held_out


def _draw(
    share: float, seed: int, piece: Piece, place: tuple[int, int]
) -> tuple[Records, np.ndarray]:
    chances = np.random.default_rng([seed, *place, 1]).random(len(piece.bucket))
    chosen = np.flatnonzero(chances < share)
    return piece.rows[chosen], piece.bucket[chosen]


def _predict(
    lines: dict[int, Any], fold_of_bucket: np.ndarray, drawn: tuple[Records, np.ndarray]
) -> list[tuple[Records, np.ndarray]]:
    """Return some rows by outer fold, each with its scores from the fit that didn't see it."""
    rows, folds, found = drawn[0], fold_of_bucket[drawn[1]], []
    for k in np.unique(folds):
        own, (encoding, *line) = rows[np.flatnonzero(folds == k)], lines[k]
        found.append((own, encoding.scores(own.variables, *line)))
    return found


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if not find_spec("dask") or (address and not find_spec("distributed")):
        raise ValueError(
            "Streaming files, on this machine or a cluster, needs Dask. Install it with: "
            "pip install 'shrinkpath[dask]'"
        )
    if address is None:
        yield
        return
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise ValueError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from None
        try:
            yield
        except KilledWorker as error:
            raise ValueError(f"{error} Give the workers more memory, or fewer threads.") from None
