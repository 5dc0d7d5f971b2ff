"""Which part each column plays in a fit, and the rows read accordingly."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real

import msgspec
import numpy as np

from .cells import quoted, read_levels
from .columns import (
    Category,
    Column,
    Date,
    Number,
    Variables,
    Warn,
    read_variables,
)
from .meaning import Unusable, interpret, is_named_id, screen
from .table import Table
from .target import Target, choose_target


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the user asked for; `fit` describes each field."""

    target: str
    loss: str | None = None
    l1_ratio: float | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    weights: str | None = None
    degree: int = 1
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        ratio = self.l1_ratio
        if ratio is not None and not (isinstance(ratio, Real) and 0 <= ratio <= 1):
            raise ValueError(
                f"l1_ratio must be from 0 (ridge) to 1 (lasso), got {ratio!r}. Leave it out to "
                "choose it by cross-validation."
            )
        for name, least in (("degree", 1), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise ValueError(f"{name} must be a whole number, {least} or more, got {value!r}.")

    def _given(self) -> Iterator[tuple[str, object]]:
        for field in msgspec.structs.fields(self):
            if (value := getattr(self, field.name)) != field.default:
                yield field.name, value

    def command(self, source: str | None) -> str:
        """Return the command for a fit to the file ``source``, or the call for a data frame.

        Examples
        --------
        >>> print(Options("Sale price", ignore=("a", "b")).command("homes.csv"))
        shrinkpath fit homes.csv --target 'Sale price' --ignore a --ignore b
        """
        if source is None:
            return f"shrinkpath.fit(table, {', '.join(f'{k}={v!r}' for k, v in self._given())})"
        words = ["shrinkpath", "fit", f"./{source}" if source.startswith("-") else source]
        for name, value in self._given():
            for one in value if isinstance(value, tuple) else [value]:
                words += [f"--{name.replace('_', '-')}", str(one)]
        return shlex.join(words)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that can be trained on, and how many couldn't."""

    variables: Variables
    y: np.ndarray  # in the target's units, or class numbers
    weights: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    no_target: int = 0
    no_weight: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def with_mean_weight_one(self) -> "Rows":
        """Rescale the weights, so that their units don't pass for a sample size."""
        if self.weights is None or not len(self):
            return self
        weights = self.weights / self.weights.max()
        return replace(self, weights=weights / weights.mean())

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        variables = {key: values[rows] for key, values in self.variables.items()}
        weights, groups, times = (
            None if values is None else values[rows]
            for values in (self.weights, self.groups, self.times)
        )
        return Rows(variables, self.y[rows], weights, groups, times)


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

    def read(self, table: Table, warn: Warn) -> Rows:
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
        return Rows(variables, y, weights, groups, times, no_target, no_weight)


def make_plan(table: Table, options: Options, warn: Warn) -> Plan:
    """Decide what each column means and what it is for."""
    roles: dict[str, str] = {}
    for role in ("target", "weights", "group", "time", "ignore", "categorical", "keep"):
        given = getattr(options, role)
        for name in map(table.find, [given] if isinstance(given, str) else given or ()):
            first = roles.setdefault(name, role)
            if first != role and (first, role) not in _COMPATIBLE:
                raise ValueError(
                    f"Column {quoted([name])} is given as both --{first} and --{role}. Choose one."
                )
    if len(table) == 0:
        raise ValueError("The table has column names but no rows. Give it some.")
    named = {role: name for name, role in roles.items()}
    ignored = set(map(table.find, options.ignore))
    target = choose_target(table, named["target"], options.loss, warn)

    parts = {name: _PARTS[role] for name, role in roles.items() if role in _PARTS}
    columns, left_out = [], {}
    for name in table.names:
        role = roles.get(name, "")
        if name in parts:
            continue
        if name in ignored:
            left_out[name] = "ignored, as asked"
            continue
        column = Category(name) if role == "categorical" else interpret(table, name, warn)
        if not role and not isinstance(column, Unusable):
            column = screen(table, column, alone=len(table.names) == 2)
        if isinstance(column, Unusable):
            left_out[name] = column.reason
        else:
            columns.append(column)
            if isinstance(column, Category) and is_named_id(name) and not (role or options.group):
                warn(
                    f"Column {quoted([name])} repeats, so it was used as a label. For the error on "
                    "IDs that the model has not seen, give it as --group."
                )

    weights = time = None
    if "weights" in named:
        found = interpret(table, named["weights"], warn)
        weights = found if isinstance(found, Number) else Number(named["weights"])
    if "time" in named:
        found = interpret(table, named["time"], warn)
        time = found if isinstance(found, Number | Date) else Number(named["time"])
    group = named.get("group")
    return Plan(target, tuple(columns), parts, left_out, table.names, weights, group, time)


_PARTS = {
    "target": "the target",
    "weights": "the rows' weights",
    "group": "the groups, kept whole in every split",
}
_COMPATIBLE = {("time", "ignore"), ("group", "ignore"), ("weights", "ignore")}
_COMPATIBLE |= {("categorical", "keep"), ("time", "keep")}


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
