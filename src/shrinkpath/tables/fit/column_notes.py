"""An account, for the user, of what was done to each column and row."""

from collections.abc import Iterator

from ...text import counted, quoted
from ..columns.infer_types import IDENTIFIER
from ..columns.kinds import Category, Column, Date, Number
from ..columns.plan import Plan
from ..model.findings import Treatment
from ..terms.encoding import Encoding
from ..terms.features import LevelFeature, NumberFeature
from ..terms.summaries import LevelSummary, NumberSummary, Summaries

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
            reason = plan.left_out.get(name, "the same in every row")
            yield Treatment(
                name, "left out", reason + " (--keep uses one)" * (reason == IDENTIFIER)
            )
        elif isinstance(column, Date):
            cycles = [cycle for cycle in column.cycles if (name, cycle) in features]
            detail = "a trend" + "".join(f", the {cycle}" for cycle in cycles)
            yield Treatment(name, "date", detail + _missing(summaries[name, "year"]))
        elif isinstance(feature := features[name, ""], NumberFeature):
            assert isinstance(column, Number)
            unit = {"": "", "%": " (5% is read as 0.05)"}.get(column.unit, f", in {column.unit}")
            detail = f"{feature.low:.7g} to {feature.high:.7g}{unit}"
            detail += f"; mean {feature.mean:.7g}"
            yield Treatment(name, "number", detail + _missing(summaries[name, ""]))
        else:
            boolean = isinstance(column, Category) and column.boolean
            detail = _levels(feature, summaries[name, ""])
            yield Treatment(name, "yes/no" if boolean else "category", detail)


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
