"""A table's rows, streamed from files and never loaded.

One pass learns the encodings. One gathers the moments that squared loss is fitted from, and a
sample for calibration. One tests. Each serves the fit to all rows and the outer folds' fits alike.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
from ...losses import PiecewiseLinear
from ...problem import Problem
from ...text import counted
from ...validation.nested_error import Assessment, Outcome
from ...validation.splitting.buckets import Dealer, occupied
from ...validation.splitting.folds import Folds
from ..columns.records import Records
from ..columns.target import Target
from ..options import Options
from ..read.parts import cut_into_parts
from ..terms.encoding import Encoding
from ..terms.summaries import NumberSummary, Summaries, merge
from . import column_notes
from .coefficient_intervals import sharded_intervals
from .pieces import Census, Encoder, Reader, as_it_is, draw_sample
from .preview import plan_parts
from .procedure import FOLDS, RowSource, Trained

# The sample has about this many values, within these limits on its rows.
_SAMPLE_ENTRIES, _SAMPLE_ROWS = 1_500_000, (5_000, 50_000)


class Streamed(RowSource):
    """The rows of some files, read by the current Dask scheduler.

    A fit sees a bucket for each inner fold of its training rows. Those that outer split k tests are
    in bucket FOLDS + k.
    """

    def __init__(self, files: list[Path], options: Options) -> None:
        if options.time:
            refuse("--time", "Leave it out")
        parts = cut_into_parts(files)
        plan, self.notes = plan_parts(parts, options)
        if isinstance(plan.target.solver_loss(), PiecewiseLinear):
            nearest = "logistic" if plan.target.classes else "huber"
            refuse(f"--loss {options.loss}", f"Use --loss {nearest}")
        self.files, self.plan, self.options = files, plan, options
        self.grouped = bool(plan.group or plan.has_copies)
        self.dealer = Dealer((FOLDS, FOLDS), options.seed, bool(plan.target.classes))
        self.passes = Passes(parts, {}, Reader(plan, options, self.dealer))

        dealt = self.dealer.folds(0).bucket
        self.census: Census = self.passes.total(as_it_is, partial(Census.of, dealt), add)
        self.size, *left_out = self.census.counts.tolist()
        self.notes += column_notes.row_notes(plan.target.name, *left_out)
        self.warnings = self.census.warnings
        self.filled = [k for k, target in enumerate(self.census.targets) if target.weight]
        if len(self.filled) < 3:
            raise ValueError(
                f"The table has too few {'groups' if options.group else 'rows'} to fit on some and "
                "test on others. Give more, or one file, which is split more evenly."
            )
        self.tested_in = np.searchsorted(self.filled, dealt)  # for each of the dealer's buckets
        buckets = np.arange(FOLDS + len(self.filled))
        table = np.array([[buckets < FOLDS, buckets == k] for k in buckets[FOLDS:]])
        self.outer = Folds(buckets, len(buckets), table, buckets if self.grouped else None)
        self.lines: dict[int, tuple[Encoding, np.ndarray, np.ndarray]] = {}

    def summarise(self, fold: int | None) -> tuple[Summaries, NumberSummary]:
        census, kept = self.census, [dealt for k, dealt in enumerate(self.filled) if k != fold]
        target = reduce(add, (census.targets[k] for k in kept))
        return merge(*(census.variables[k] for k in kept)), target

    def prepare(self, encoding: Encoding) -> None:
        require_narrow(encoding.width)
        self.passes.read = Reader(self.plan, self.options, self.dealer, encoding.width)
        share = np.clip(_SAMPLE_ENTRIES // encoding.width, *_SAMPLE_ROWS) / self.size
        draw = partial(draw_sample, share, self.options.seed, self.tested_in)
        self.sample = self.passes.submit(draw, list, add)

    def encode(self, fold: int | None, encoding: Encoding, target: Target) -> tuple[Any, Any, Any]:
        mean_weight = sum(part.weight for part in self.census.targets) / self.size
        tested, inner = self.tested_in, self.dealer.folds(1).bucket
        buckets = np.where(tested == fold, FOLDS + tested, inner)
        encoder = Encoder(encoding, target, mean_weight, buckets)
        return Shards(self.passes, encoder, max(encoding.width, 1), self.outer.buckets), None, None

    def inner_folds(self, fold: int | None, problem: Problem) -> Folds:
        bucket = np.where(self.outer.bucket < FOLDS, self.outer.bucket, -1)
        return occupied(Folds(bucket, FOLDS), problem.design, self.grouped, "tuning")

    def map(self, fit: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return self.passes.together(fit, items)

    def outcome(self, fold: int, trained: Trained) -> Outcome:
        self.lines[fold] = trained.encoding, *trained.line
        return trained.outcome

    def held_out(self, error: Assessment) -> tuple[Records, np.ndarray]:
        parts, scores = self.sample.result(), []
        for fold, rows in parts:
            encoding, intercept, coef = self.lines[fold]
            scores.append(encoding.scores(rows.variables, intercept, coef))
        sample = Records.join([rows for _, rows in parts])
        return sample, self.plan.target.predicted(np.concatenate(scores))

    def intervals(self, final: Trained) -> tuple[np.ndarray, str]:
        return sharded_intervals(final, self.options.seed)

    def closing_notes(self) -> Iterator[str]:
        yield f"Streamed {counted(len(self.files), 'file')} in {self.passes.count} passes."
        if (sampled := sum(len(rows) for _, rows in self.sample.result())) < self.size:
            yield (
                f"Prediction intervals and held-out figures use a random {counted(sampled)}; "
                "the fit and its error use all."
            )


@contextmanager
def dask_cluster(address: str | None) -> Iterator[None]:
    """Have Dask use the scheduler at an address, if one is given."""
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
