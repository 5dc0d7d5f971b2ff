"""Deciding what the columns of a streamed table mean, from a look at some of its parts."""

from collections.abc import Iterator
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from ...design.passes import Passes
from ...design.shards import naming
from ..cells.spelling import as_text, sample
from ..columns.infer_types import Unusable, screen
from ..columns.kinds import Number, Warn
from ..columns.plan import Plan, make_plan
from ..options import Options
from ..read.layout import blank
from ..read.parts import Part
from ..read.table import Table
from .scan import as_it_is

_HEAD_PARTS, _HEAD_CELLS = 16, 1_000_000
_MOST_EXAMPLES = 1000


def plan_parts(parts: list[Part], options: Options, warn: Warn) -> tuple[Plan, list[str]]:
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
    empty = [name for name in first.names if _is_blank(cells[name])]
    wanted = list(dict.fromkeys([first.find(options.target), *empty]))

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
    counters = {
        column.name: verdict.reason
        for column in numbers
        if first.matches(column.name) and isinstance(verdict := screen(first, column), Unusable)
    }
    columns = tuple(column for column in plan.columns if column.name not in counters)
    return replace(plan, columns=columns, left_out=plan.left_out | counters), first.notes


def _is_blank(cells: Any) -> bool:
    return len(sample(cells)) == 0 if pa.types.is_string(cells.type) else bool(blank(cells).all())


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
