"""What each column of a table means: its kind, less identifiers and codes for missing values."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ...text import quoted
from ..cells.dates import is_real
from ..read.table import Table
from .identifiers import is_named_id, screen
from .infer_types import category, interpret, with_cycles
from .kinds import Category, Column, Date, Number, Unusable, by_column
from .missing_codes import missing_codes, missing_dates, written

CONSTANT = "the same in every row"
IGNORED = Unusable("ignored, as asked")


def meanings(
    table: Table, roles: dict[str, str], kept: Collection[str]
) -> tuple[dict[str, Column | Unusable], dict[str, list[str]]]:
    """Return each column's meaning, and remarks on it.

    `roles` has the option that names a column, if any does. `kept` ones are spared every guess.
    """
    remarks: dict[str, list[str]] = {name: [] for name in table.names}

    def meaning(name: str) -> Column | Unusable:
        role, warn = roles.get(name), remarks[name].append
        if role == "ignore":
            return IGNORED
        labels = role in ("categorical", "group")
        column = category(table, name) if labels else interpret(table, name, warn)
        if name in kept and isinstance(column, Category) and not column.boolean:
            return category(table, name, as_written=True)
        if role or isinstance(column, Unusable):
            return column
        column = screen(table, column)
        if isinstance(column, Category) and is_named_id(name) and "group" not in roles.values():
            warn(
                f"Column {quoted([name])} repeats, so it was used as a label. For the error on "
                "IDs that the model has not seen, give it as --group."
            )
        return column

    found = dict(zip(table.names, by_column(meaning, table.names, len(table)), strict=True))
    exempt = {*kept, *(name for name in roles if roles[name] in ("weights", "time"))}
    found |= _with_codes(table, [c for name, c in found.items() if name not in exempt])
    return found, remarks


def column_remarks(columns: Sequence[Column], remarks: dict[str, list[str]]) -> Iterator[str]:
    """Yield what deserves a look in these columns, which are the ones that came to be used."""
    coded: dict[tuple[str, bool], list[str]] = {}
    for column in columns:
        for code in getattr(column, "codes", ()):
            if isinstance(column, Date):
                shown, doubtful = str(np.datetime64(int(code), "D")), bool(is_real(code))
            else:
                shown, doubtful = written(code), True
            coded.setdefault((shown, doubtful), []).append(column.name)
    for (shown, doubtful), names in coded.items():
        remedy = " If it is real, give --keep for the column." * doubtful
        yield (
            f"Took {shown} as missing in {quoted(names, 20)}: it lies far from all other "
            f"values.{remedy} --missing names other such codes."
        )
    for column in columns:
        yield from remarks[column.name]


def _with_codes(table: Table, columns: list[Column | Unusable]) -> dict[str, Column]:
    """Return the columns that have a code for a missing value."""
    values = {c: c.parse(table).values for c in columns if isinstance(c, Number | Date)}
    codes = {
        c: (missing_dates if isinstance(c, Date) else missing_codes)(values[c]) for c in values
    }
    if known := {code for c in codes if isinstance(c, Number) for code in codes[c]}:
        codes |= {c: missing_codes(values[c], known) for c in values if isinstance(c, Number)}
    found: dict[str, Column] = {}
    for column in filter(codes.get, codes):
        found[column.name] = coded = replace(column, codes=column.codes + codes[column])
        if isinstance(coded, Date):
            found[column.name] = with_cycles(coded, coded.parse(table).values)
    return found
