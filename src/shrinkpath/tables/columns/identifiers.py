"""Columns that only tell rows apart."""

import re

import numpy as np

from ..cells.spelling import folded_name
from ..read.table import Table
from .kinds import Category, Column, Number, Unusable

IDENTIFIER = "an identifier"

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|pid|uid|uuid|key)|id[\W_].*|.*(编号|序号|学号|工号|編號|序號)"
)
_CAMEL_ID_NAME = re.compile(r".*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"unnamed: \d+|column_?\d|#|(.*[\W_])?(index|idx|row|rownames|order|obs|no|nr|number|serial)\.?"
)


def is_named_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(folded_name(name)) or _CAMEL_ID_NAME.fullmatch(name))


def screen(table: Table, column: Column) -> Column | Unusable:
    """Set aside a column that only identifies rows; repeated IDs are labels, not amounts."""
    identifier = Unusable(IDENTIFIER)
    if isinstance(column, Category):
        levels = column.levels(table[column.name])
        counts = levels.counts()[[key != "" for key in levels.keys]]
        return identifier if counts.size >= max(8, 0.9 * counts.sum()) else column
    if not isinstance(column, Number):
        return column
    named = is_named_id(column.name)
    counter = bool(_COUNTER_NAME.fullmatch(folded_name(column.name)))
    values = column.parse(table).values
    # A column with no telling name must count the rows, so its first cells rule most out.
    if not (named or counter or values[:3].tolist() in ([0, 1, 2], [1, 2, 3])):
        return column
    values = values[np.isfinite(values)]
    if (values != np.round(values)).any():
        return column
    if not (named or counter):
        alone = len(table.names) == 2  # a table's only predictor may count 1, 2, 3
        counts_rows = not alone and values.size >= 30 and (np.diff(values) == 1).all()
        return identifier if counts_rows else column
    if np.unique(values).size >= (0.9 if named else 1) * values.size:
        return identifier
    return Category(column.name) if named else column
