"""Which part each column plays in a fit, and the rows read accordingly."""

from dataclasses import dataclass

import numpy as np

from ...text import quoted
from ..cells.levels import read_levels
from ..options import Options
from ..read.table import Table
from .infer_types import Unusable, interpret, is_named_id, screen
from .kinds import Category, Column, Date, Number, Warn, by_column, read_variables
from .records import Records
from .target import Target, choose_target

# The roles of columns that don't predict, in words; and the pairs of roles that may be combined.
_PARTS = {
    "target": "the target",
    "weights": "the rows' weights",
    "group": "the groups, kept whole in every split",
}
_COMPATIBLE = {("time", "ignore"), ("group", "ignore"), ("weights", "ignore")}
_COMPATIBLE |= {("categorical", "keep"), ("time", "keep")}


@dataclass(frozen=True, eq=False)
class Plan:
    """The meaning of every column of a table. It can read other parts of the same data."""

    target: Target
    columns: tuple[Column, ...]  # the predictors
    roles: dict[str, str]  # of the target, weights and groups, in words
    left_out: dict[str, str]  # and why
    names: list[str]  # of all columns, in order
    weights: Number | None
    group: str | None
    time: Number | Date | None

    def read(self, table: Table, warn: Warn) -> Records:
        """Read the rows that have a target and some weight."""
        y = self.target.read(table)
        has_target = ~np.isnan(y)
        table, y = table.where(has_target), y[has_target]
        weights = groups = times = None
        if self.weights:
            weights = _complete(table, self.weights, "weights", "a number, 0 or more", least=0)
            table, y, weights = table.where(weights > 0), y[weights > 0], weights[weights > 0]
        if self.time:
            times = _complete(table, self.time, "time", "a date or a number")
        if self.group:
            levels = read_levels(table[self.group])
            groups = np.array(levels.keys)[levels.codes]
            _require(groups != "", table, self.group, "group", "a label")
        variables = read_variables(table, self.columns, warn)
        no_target = int(np.count_nonzero(~has_target))
        no_weight = len(has_target) - no_target - len(y)
        return Records(variables, y, weights, groups, times, no_target, no_weight)


def make_plan(table: Table, options: Options, warn: Warn) -> Plan:
    """Decide what each column means and what it is for."""
    roles = _roles(table, options)
    if len(table) == 0:
        raise ValueError("The table has column names but no rows. Give it some.")
    named = {role: name for name, role in roles.items()}
    ignored = set(map(table.find, options.ignore))
    target = choose_target(table, named["target"], options.loss, warn)

    def predictor(name: str, warn: Warn) -> Column | Unusable:
        if name in ignored:
            return Unusable("ignored, as asked")
        role = roles.get(name)
        column = Category(name) if role == "categorical" else interpret(table, name, warn)
        if role or isinstance(column, Unusable):
            return column
        column = screen(table, column)
        if isinstance(column, Category) and is_named_id(name) and not options.group:
            warn(
                f"Column {quoted([name])} repeats, so it was used as a label. For the error on "
                "IDs that the model has not seen, give it as --group."
            )
        return column

    parts = {name: _PARTS[role] for name, role in roles.items() if role in _PARTS}
    names = [name for name in table.names if name not in parts]
    found = dict(zip(names, by_column(predictor, names, len(table), warn), strict=True))
    columns = tuple(column for column in found.values() if not isinstance(column, Unusable))
    left_out = {name: c.reason for name, c in found.items() if isinstance(c, Unusable)}

    weights = time = None
    if "weights" in named:
        column = interpret(table, named["weights"], warn)
        weights = column if isinstance(column, Number) else Number(named["weights"])
    if "time" in named:
        column = interpret(table, named["time"], warn)
        time = column if isinstance(column, Number | Date) else Number(named["time"])
    return Plan(target, columns, parts, left_out, table.names, weights, named.get("group"), time)


def _roles(table: Table, options: Options) -> dict[str, str]:
    """Return the option that names each column, if any does."""
    roles: dict[str, str] = {}
    for role in ("target", "weights", "group", "time", "ignore", "categorical", "keep"):
        given = getattr(options, role)
        for name in map(table.find, [given] if isinstance(given, str) else given or ()):
            first = roles.setdefault(name, role)
            if first != role and (first, role) not in _COMPATIBLE:
                raise ValueError(
                    f"Column {quoted([name])} is given as both --{first} and --{role}. Choose one."
                )
    return roles


def _complete(
    table: Table, column: Number | Date, role: str, needed: str, least: float = -np.inf
) -> np.ndarray:
    values = column.parse(table).values
    _require(values >= least, table, column.name, role, needed)
    return values


def _require(sound: np.ndarray, table: Table, name: str, role: str, needed: str) -> None:
    if not sound.all():
        row = int(np.argmin(sound))
        cell = table[name][row].as_py()
        raise ValueError(
            f"The --{role} column {quoted([name])} has "
            f"{'nothing' if cell in (None, '') else quoted([cell])} in {table.row_name(row)}. "
            f"Give every row {needed}."
        )
