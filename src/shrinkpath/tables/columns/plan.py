"""Which part each column plays in a fit, and the rows read accordingly."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...text import quoted
from ..options import Options
from ..read.frames import OPAQUE
from ..read.table import Table
from .copies import fingerprints
from .infer_types import duration
from .kinds import (
    Category,
    Column,
    Date,
    Duration,
    Number,
    TimeOfDay,
    Unusable,
    Warn,
    read_variables,
)
from .meanings import IGNORED, meanings
from .records import Records
from .target import Target, choose_target

# The roles of columns that don't predict, in words; and the pairs of roles that may be combined.
_PARTS = {
    "target": "the target",
    "weights": "the rows' weights",
    "group": "the groups, kept whole in every split",
}
_COMPATIBLE = {("time", "ignore"), ("group", "ignore"), ("weights", "ignore")}
_COMPATIBLE |= {(role, "keep") for role in ("target", "categorical", "time")}


@dataclass(frozen=True, eq=False)
class Plan:
    """The meaning of every column of a table. It can read other parts of the same data."""

    target: Target
    columns: tuple[Column, ...]  # the predictors
    roles: dict[str, str]  # of the target, weights and groups, in words
    left_out: dict[str, str]  # and why
    names: list[str]  # of all columns, in order
    weights: Number | Duration | None
    group: Category | None
    time: Number | Duration | Date | None
    remarks: dict[str, list[str]]  # on each column, for the user if it turns out to be used
    has_copies: bool = False  # for parts, which can't look at each other's rows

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
            levels = self.group.levels(table[self.group.name])
            groups = np.array(levels.keys)[levels.codes]
            _require(groups != "", table, self.group.name, "group", "a label")
        variables = read_variables(table, self.columns, warn)
        no_target = int(np.count_nonzero(~has_target))
        no_weight = len(has_target) - no_target - len(y)
        rows = Records(variables, y, weights, groups, times, None, no_target, no_weight)
        return dataclasses.replace(rows, copies=fingerprints(rows)) if self.has_copies else rows


def make_plan(table: Table, options: Options) -> Plan:
    """Decide what each column means and what it is for."""
    roles = _roles(table, options)
    if len(table) == 0:
        raise ValueError("The table has column names but no rows. Give it some.")
    named = {role: name for name, role in roles.items()}
    ignored, kept = (set(map(table.find, names)) for names in (options.ignore, options.keep))
    parts = {name: _PARTS[role] for name, role in roles.items() if role in _PARTS}
    found, remarks = meanings(table, roles, kept)
    name = named["target"]
    target = choose_target(table, found[name], options, remarks[name].append)

    def measure(role: str, *kinds: type) -> Any:
        column = found.get(named.get(role, ""))
        if isinstance(column, TimeOfDay):
            return duration(table, column.name)
        return column if column is None or isinstance(column, kinds) else Number(named[role])

    weights, time = measure("weights", Number, Duration), measure("time", Number, Duration, Date)
    if isinstance(time, Date):
        time = replace(time, zone="UTC")  # local times may run backwards
    group = measure("group", Category)
    found = {name: IGNORED if name in ignored else found[name] for name in found}
    found = {name: column for name, column in found.items() if name not in parts}
    columns = tuple(column for column in found.values() if not isinstance(column, Unusable))
    left_out = {name: c.reason for name, c in found.items() if isinstance(c, Unusable)}
    return Plan(target, columns, parts, left_out, table.names, weights, group, time, remarks)


def _roles(table: Table, options: Options) -> dict[str, str]:
    """Return the option that names each column, if any does."""
    roles: dict[str, str] = {}
    for role in ("target", "weights", "group", "time", "ignore", "categorical", "keep"):
        given = getattr(options, role)
        for name in map(table.find, [given] if isinstance(given, str) else given or ()):
            if table[name].type == OPAQUE and role != "ignore":
                raise ValueError(
                    f"The --{role} column {quoted([name])} holds lists, records or bytes. "
                    "Turn it into numbers or text."
                )
            first = roles.setdefault(name, role)
            if first != role and (first, role) not in _COMPATIBLE:
                raise ValueError(
                    f"Column {quoted([name])} is given as both --{first} and --{role}. Choose one."
                )
    return roles


def _complete(
    table: Table, column: Number | Duration | Date, role: str, needed: str, least: float = -np.inf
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
