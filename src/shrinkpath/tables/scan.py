"""What is done to each piece of a streamed table, wherever Dask runs it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ..design.passes import Passes, Place
from ..design.shards import Shard, naming
from ..validation.shards import Dealer
from .cells import Levels, as_text, sample
from .columns import Number, Variable
from .encoding import Encoding
from .meaning import Unusable, screen
from .parts import Part
from .plan import Options, Plan, Rows, make_plan
from .summaries import NumberSummary, Summaries, merge, summarise
from .table import Table

_HEAD_PARTS, _HEAD_CELLS = 16, 1_000_000  # the sample that shows what the columns mean
_MOST_EXAMPLES = 1000
_DESIGN_ENTRIES = 20_000_000
_MOST_WARNINGS = 10


def as_it_is(piece: Any, _: Place) -> Any:
    return piece


def plan_parts(parts: list[Part], options: Options, warn: Any) -> tuple[Plan, list[str]]:
    """Decide what the columns mean from the first rows of some parts. Also return reading's notes.

    Sorted rows could hide a class, or all of a column's values, so those columns are read whole.
    """
    chosen = parts[:: 1 + len(parts) // _HEAD_PARTS]

    def head(part: Part) -> Iterator[Table]:
        for table in part.pieces(options):
            rows = max(_HEAD_CELLS // len(table.names), 4096) // len(chosen)
            yield replace(
                table, cells=table.cells.take(np.arange(min(rows, len(table)))), positions=None
            )
            break

    heads = chosen and Passes(chosen, {}, head).total(as_it_is, lambda table: [table], add)
    if not heads:
        raise ValueError("The table has column names but no rows. Give it some.")
    first = heads[0]
    cells = _stacked([table.cells for table in heads])
    blank = [name for name in first.names if _is_blank(cells[name])]
    wanted = list(dict.fromkeys([first.find(options.target), *blank]))

    def examples(part: Part) -> Iterator[dict[str, pa.Table]]:
        for table in part.pieces(options, wanted):
            with naming(part.path):
                yield {name: _distinct(pa.table({name: table[name]})) for name in wanted}

    def union(one: Any, other: Any) -> Any:
        return {name: _distinct(_stacked([one[name], other[name]])) for name in wanted}

    found = Passes(parts, {}, examples).total(as_it_is, dict, union)
    plan = make_plan(replace(first, cells=_stacked([cells, *found.values()])), options, warn)
    # A column that counts the rows does so only within one head.
    named = {first.find(name) for name in options.keep}
    numbers = [c for c in plan.columns if isinstance(c, Number) and c.name not in named]
    alone = len(first.names) == 2
    counters = {
        column.name: verdict.reason
        for column in numbers
        if first.matches(column.name)
        and isinstance(verdict := screen(first, column, alone), Unusable)
    }
    columns = tuple(column for column in plan.columns if column.name not in counters)
    return replace(plan, columns=columns, left_out=plan.left_out | counters), first.notes


def _is_blank(cells: Any) -> bool:
    if pa.types.is_string(cells.type):
        return len(sample(cells)) == 0
    return cells.is_null(nan_is_null=True).to_numpy().all()


def _distinct(table: pa.Table) -> pa.Table:
    values = table.column(0).unique()
    return pa.table([values.take(np.arange(min(len(values), _MOST_EXAMPLES)))], table.column_names)


def _stacked(tables: list[pa.Table]) -> pa.Table:
    """Join tables by column name. A column that is text in any is text in all."""
    texts = {f.name for table in tables for f in table.schema if pa.types.is_string(f.type)}
    alike = [
        pa.table(
            [
                as_text(cells) if name in texts else cells
                for name, cells in zip(table.column_names, table.columns, strict=True)
            ],
            table.column_names,
        )
        for table in tables
    ]
    try:
        return pa.concat_tables(alike, promote_options="permissive").combine_chunks()
    except pa.ArrowException as error:
        raise ValueError(f"The files' columns differ ({error}). Save them all alike.") from None


class Piece(NamedTuple):
    """Some rows that have been read and dealt into cells."""

    rows: Rows
    cell: np.ndarray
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
            cell, units = self.dealer(len(rows), rows.y, rows.groups, (part.number, count))
            if self.width is None:
                yield Piece(rows, cell, units, "", [f"In {part.path.name}: {m}" for m in told])
                continue
            size = max(_DESIGN_ENTRIES // max(self.width, 1), self.width)
            for first in range(0, len(rows), size):
                run: Any = slice(first, first + size)
                yield Piece(
                    rows[run], cell[run], None if units is None else units[run], str(part.path), []
                )


@dataclass(frozen=True, eq=False)
class Census:
    """The summaries of each outer fold's rows, from which every encoding is learnt."""

    variables: list[Summaries]
    targets: list[NumberSummary]
    counts: np.ndarray  # of the rows that are used, have no target, and have no weight
    warnings: list[str]

    @staticmethod
    def of(fold_of_cell: np.ndarray, piece: Piece) -> "Census":
        rows, folds = piece.rows, fold_of_cell[piece.cell]
        each = [rows[np.flatnonzero(folds == k)] for k in range(fold_of_cell.max() + 1)]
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
    scale: float | None  # None for classes
    mean_weight: float
    cells: np.ndarray  # what each of the dealer's becomes

    def __call__(self, piece: Piece, _: Place) -> Shard:
        rows, encoding = piece.rows, self.encoding
        X: Any = encoding.design(rows.variables) if encoding.width else np.zeros((len(rows), 1))
        X = X.toarray() if sparse.issparse(X) else X
        encoding.average_new_levels(rows.variables, X)
        y = rows.y.astype(np.intp) if self.scale is None else rows.y / self.scale
        weights = None if rows.weights is None else rows.weights / self.mean_weight
        cell = self.cells[piece.cell]
        return Shard(np.ascontiguousarray(X), y, weights, None, cell, piece.units, piece.name)


def joined(parts: list[Rows]) -> Rows:
    """Return the rows of several pieces as one, without their groups."""
    variables = {
        key: _joined([part.variables[key] for part in parts]) for key in parts[0].variables
    }
    weights = None if parts[0].weights is None else _joined([part.weights for part in parts])
    return Rows(variables, np.concatenate([part.y for part in parts]), weights, None, None)  # type: ignore[arg-type]


def _joined(parts: list[Any]) -> Variable:
    if not isinstance(parts[0], Levels):
        return np.concatenate(parts)
    labels = {
        key: label for part in parts for key, label in zip(part.keys, part.labels, strict=True)
    }
    place = {key: k for k, key in enumerate(labels)}
    codes = [np.array([place[key] for key in part.keys], np.int32)[part.codes] for part in parts]
    return Levels(np.concatenate(codes), list(labels), list(labels.values()))
