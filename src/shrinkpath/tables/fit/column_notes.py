"""An account, for the user, of what was done to each column and row."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...report.findings import Treatment
from ...text import counted, quoted
from ..columns.identifiers import IDENTIFIER
from ..columns.kinds import Category, Column, Date, Number, TimeOfDay
from ..columns.meanings import CONSTANT
from ..columns.plan import Plan
from ..columns.records import Records
from ..terms.encoding import Encoding
from ..terms.features import LevelFeature, NumberFeature
from ..terms.summaries import LevelSummary, NumberSummary, Summaries

_FEWEST_DATES = 12  # that make a series, if they are in order or have equally many rows
POLYNOMIAL = "In the polynomial's terms, each number is measured from its mean."


def used_columns(plan: Plan, encoding: Encoding) -> tuple[Column, ...]:
    """Return the predictors that vary, which are all that a prediction needs."""
    used = {feature.key[0] for feature in encoding.features}
    return tuple(column for column in plan.columns if column.name in used)


def treatments(plan: Plan, encoding: Encoding, summaries: Summaries) -> Iterator[Treatment]:
    """Say what was done to each column of the table, in its order."""
    columns = {column.name: column for column in used_columns(plan, encoding)}
    features = {feature.key: feature for feature in encoding.features}
    for name in plan.names:
        column = columns.get(name)
        if name in plan.roles:
            yield Treatment(name, "role", plan.roles[name])
        elif column is None:
            reason = plan.left_out.get(name, CONSTANT)
            yield Treatment(
                name, "left out", reason + " (--keep uses one)" * (reason == IDENTIFIER)
            )
        elif isinstance(column, Category):
            feature, summary = features[name, ""], summaries[name, ""]
            assert isinstance(feature, LevelFeature)
            yield Treatment(
                name, "yes/no" if column.boolean else "category", _levels(feature, summary)
            )
        elif isinstance(column, Date | TimeOfDay):
            cycles = [cycle for cycle in column.cycles if (name, cycle) in features]
            detail = "a trend" + "".join(f", the {cycle}" for cycle in cycles)
            use: Any = "date" if isinstance(column, Date) else "time"
            yield Treatment(name, use, detail + _missing(summaries[column.number_key]))
        else:
            number = features[column.number_key]
            assert isinstance(number, NumberFeature)
            use = "number" if isinstance(column, Number) else "duration"
            unit = column.unit + "s" * (use == "duration")
            detail = f"{number.low:.7g} to {number.high:.7g}"
            detail += {"": "", "%": " (5% is read as 0.05)"}.get(unit, f", in {unit}")
            detail += f"; mean {number.mean:.7g}{_missing(summaries[column.number_key])}"
            yield Treatment(name, use, detail)


def spelling_notes(plan: Plan, encoding: Encoding) -> Iterator[str]:
    """Say where letter case was ignored, and where it tells levels apart."""
    for column in (plan.target.column, *used_columns(plan, encoding)):
        if isinstance(column, Category) and column.joined:
            yield (
                f"Took spellings such as {quoted(column.joined)} in {quoted([column.name])} as one "
                "level; --keep keeps them apart."
            )
        elif isinstance(column, Category) and column.cased:
            yield (
                f"Took letter case to tell levels of {quoted([column.name])} apart. If it "
                "doesn't, write them alike."
            )


def copies_note(count: int, among: str = "") -> str:
    return (
        f"{counted(count)}{among} {'is a copy' if count == 1 else 'are copies'} of others in every "
        "column used. Copies stay in one fold; if they are separate cases, give --independent."
    )


def series_notes(plan: Plan, rows: Records) -> Iterator[str]:
    """Point out rows that look like a series in time, if they weren't tested as one."""
    for column in plan.columns if plan.time is None else ():
        if isinstance(column, Date) and "birth" not in column.name.lower():
            years = np.asarray(rows.variables[column.number_key])
            years = years[np.isfinite(years)]
            counts = np.unique(years, return_counts=True)[1]
            if len(counts) >= _FEWEST_DATES and (
                np.mean(counts == np.median(counts)) > 0.8 or (np.diff(years) >= 0).all()
            ):
                yield (
                    f"The rows look like a series in {quoted([column.name])}. The error is for "
                    "rows among these dates, and is not a forecast's error: for that, give "
                    f"--time {shlex.quote(column.name)}."
                )
                return


def _missing(summary: NumberSummary | LevelSummary) -> str:
    if isinstance(summary, NumberSummary) and summary.missing:
        return f"; {summary.missing:,} missing, filled with the mean and marked"
    return ""


def _levels(feature: LevelFeature, summary: NumberSummary | LevelSummary) -> str:
    assert isinstance(summary, LevelSummary)
    count = len(summary.levels) - ("" in summary.levels)
    detail = f"{counted(count, 'level')}, compared with {quoted(feature.labels[:1])}"
    if (rare := len(feature.groups[-1])) > 1:
        detail += f"; {rare:,} rare ones share an effect"
    if "" in summary.levels:
        detail += f"; {summary.levels[''][1]:,} missing, taken as a further level"
    return detail


def row_notes(target: str, no_target: int, no_weight: int) -> Iterator[str]:
    """Say which rows were left out."""
    if no_target:
        yield f"Left out {counted(no_target)} with no {quoted([target])}."
    if no_weight:
        yield f"Left out {counted(no_weight)} of weight 0."


def require_predictors(plan: Plan, encoding: Encoding) -> None:
    if not encoding.width:
        unused = [name for name in plan.names if name not in plan.roles]
        found = f"{quoted(unused, 6)} are ignored, constant or IDs" if unused else "it has no other"
        raise ValueError(
            f"The table has no column to predict {quoted([plan.target.name])} from: {found}. "
            "Add some, or name an ID in --keep."
        )
