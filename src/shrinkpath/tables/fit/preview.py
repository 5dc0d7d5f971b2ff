"""Deciding what the columns of a streamed table mean, from a look at some of its parts."""

from collections.abc import Iterator
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from ...design.sharded.passes import Passes
from ...design.sharded.shards import naming
from ..cells.spelling import sample
from ..columns.copies import find_copies
from ..columns.identifiers import screen
from ..columns.kinds import Number, Unusable
from ..columns.plan import Plan, make_plan
from ..options import Options
from ..read.layout import blank
from ..read.parquet import stacked
from ..read.parts import Part
from ..read.table import Table
from . import column_notes
from .pieces import as_it_is

_HEAD_PARTS, _HEAD_CELLS = 16, 1_000_000  # more would show rare spellings, and cost time
_MOST_EXAMPLES = 1000  # distinct values of a column that is read whole


def plan_parts(parts: list[Part], options: Options) -> tuple[Plan, list[str]]:
    """Decide what the columns mean from the first rows of some parts. Also return notes on them.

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
    cells = stacked([table.cells for table in heads]).combine_chunks()
    empty = [name for name in first.names if _is_blank(cells[name])]
    wanted = list(dict.fromkeys([first.find(options.target), *empty]))

    def examples(part: Part) -> Iterator[dict[str, pa.Table]]:
        for table in part.pieces(options, wanted):
            with naming(part.path):
                yield {name: _distinct(pa.table({name: table[name]})) for name in wanted}

    def union(one: Any, other: Any) -> Any:
        return {name: _distinct(stacked([one[name], other[name]])) for name in wanted}

    found = Passes(parts, {}, examples).total(as_it_is, dict, union)
    plan = make_plan(replace(first, cells=stacked([cells, *found.values()])), options)
    # A column that counts the rows does so only within one head.
    named = {first.find(name) for name in options.keep}
    numbers = [c for c in plan.columns if isinstance(c, Number) and c.name not in named]
    counters = {
        column.name: verdict.reason
        for column in numbers
        if first.matches(column.name) and isinstance(verdict := screen(first, column), Unusable)
    }
    columns = tuple(column for column in plan.columns if column.name not in counters)
    plan = replace(plan, columns=columns, left_out=plan.left_out | counters)
    rows = plan.read(replace(first, cells=cells), lambda _: None)  # the passes will warn
    notes = [*first.notes, *column_notes.series_notes(plan, rows)]
    if not options.independent and (copies := find_copies(rows)) is not None:
        among = f" of the {len(rows):,} first looked at"
        notes.append(column_notes.copies_note(len(rows) - len(np.unique(copies)), among))
        plan = replace(plan, has_copies=True)
    return plan, notes


def _is_blank(cells: Any) -> bool:
    return len(sample(cells)) == 0 if pa.types.is_string(cells.type) else bool(blank(cells).all())


def _distinct(table: pa.Table) -> pa.Table:
    values = table.column(0).unique()
    return pa.table([values.take(np.arange(min(len(values), _MOST_EXAMPLES)))], table.column_names)
