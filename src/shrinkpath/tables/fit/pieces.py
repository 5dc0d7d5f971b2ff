"""What is done to each piece of a streamed table, wherever Dask runs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...design.sharded.passes import Place
from ...design.sharded.shards import Shard, naming
from ...validation.splitting.buckets import Dealer
from ..columns.plan import Plan
from ..columns.records import Records
from ..columns.target import Target
from ..options import Options
from ..read.parts import Part
from ..terms.encoding import Encoding
from ..terms.summaries import NumberSummary, Summaries, merge, summarise

_DESIGN_ENTRIES = 20_000_000  # in one piece: fewer save memory, and cost more calls
_MOST_WARNINGS = 10


def as_it_is(piece: Any, _: Place) -> Any:
    return piece


class Piece(NamedTuple):
    """Some rows that have been read and dealt into buckets."""

    rows: Records
    bucket: np.ndarray
    units: np.ndarray | None
    name: str
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads a part as pieces. Given the design's `width`, each is small enough to encode."""

    plan: Plan
    options: Options
    dealer: Dealer
    width: int | None = None

    def __call__(self, part: Part) -> Iterator[Piece]:
        for count, table in enumerate(part.pieces(self.options)):
            told: list[str] = []
            with naming(part.path):
                rows = self.plan.read(table, told.append)
            bucket, units = self.dealer(len(rows), rows.y, rows.units, (part.number, count))
            if self.width is None:
                yield Piece(rows, bucket, units, "", [f"In {part.path.name}: {m}" for m in told])
                continue
            size = max(_DESIGN_ENTRIES // max(self.width, 1), self.width)
            for first in range(0, len(rows), size):
                run = slice(first, first + size)
                yield Piece(
                    rows[run],
                    bucket[run],
                    None if units is None else units[run],
                    str(part.path),
                    [],
                )


@dataclass(frozen=True, eq=False)
class Census:
    """The summaries of each outer fold's rows, from which every encoding is learnt."""

    variables: list[Summaries]
    targets: list[NumberSummary]
    counts: np.ndarray  # of the rows that are used, have no target, and have no weight
    warnings: list[str]

    @staticmethod
    def of(fold_of_bucket: np.ndarray, piece: Piece) -> "Census":
        rows, folds = piece.rows, fold_of_bucket[piece.bucket]
        each = [rows[np.flatnonzero(folds == k)] for k in range(fold_of_bucket.max() + 1)]
        return Census(
            [summarise(own.variables, own.weights) for own in each],
            [NumberSummary.of(own.y, own.weights) for own in each],
            np.array([len(rows), rows.no_target, rows.no_weight]),
            piece.warnings,
        )

    def __add__(self, other: "Census") -> "Census":
        return Census(
            list(map(merge, self.variables, other.variables)),
            list(map(add, self.targets, other.targets)),
            self.counts + other.counts,
            (self.warnings + other.warnings)[:_MOST_WARNINGS],
        )


@dataclass(frozen=True, eq=False)
class Encoder:
    """Makes a piece a shard, under one fold's encoding and scale of the target."""

    encoding: Encoding
    target: Target
    mean_weight: float
    buckets: np.ndarray  # what each of the dealer's becomes

    def __call__(self, piece: Piece, _: Place) -> Shard:
        rows, encoding = piece.rows, self.encoding
        X = encoding.complete_design(rows.variables)
        X = X.toarray() if sparse.issparse(X) else X
        y = self.target.for_solver(rows.y)
        weights = None if rows.weights is None else rows.weights / self.mean_weight
        bucket = self.buckets[piece.bucket]
        return Shard(np.ascontiguousarray(X), y, weights, None, bucket, piece.units, piece.name)


def draw_sample(
    share: float, seed: int, fold_of_bucket: np.ndarray, piece: Piece, place: Place
) -> list[tuple[int, Records]]:
    """Return a random share of a piece's rows, by the outer fold that tests them."""
    drawn = np.random.default_rng([seed, *place, 1]).random(len(piece.bucket)) < share
    folds = fold_of_bucket[piece.bucket]
    return [(k, piece.rows[np.flatnonzero(drawn & (folds == k))]) for k in np.unique(folds[drawn])]
