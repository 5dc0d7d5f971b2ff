"""A model of a table: what `fit` returns and a model file holds."""

import os
import warnings
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...files import refuse_overwrite, write_atomically
from ...report.findings import (
    Coefficient,
    Confusion,
    Curves,
    ErrorEstimate,
    Findings,
    Scatter,
    Treatment,
)
from ...schema import Floats, require
from ...text import counted, number, quoted
from ...validation.nested_error import wilson
from ..cells.dates import CYCLES
from ..columns.kinds import Category, Column, Variables, Warn, read_variables
from ..columns.target import Target
from ..options import Options, as_cells
from ..read.source import read_table
from ..read.table import Table
from ..terms.encoding import Encoding
from .calibration import Odds, Spread, class_chances
from .drift import Drift

FORMAT, VERSION = "shrinkpath-model", 2


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A fitted model with its error, its coefficients and all that it needs to read new rows.

    Attributes
    ----------
    error : ErrorEstimate
        ``metric``, ``value``, ``lower``, ``upper`` and ``baseline``, by nested cross-validation.
    coefficients : tuple of Coefficient
        ``term``, ``estimate``, ``lower`` and ``upper``, in original units and the table's order.
    alpha, l1_ratio : float
        The penalty, which applies to the target divided by ``target_scale``.
    treatments : tuple of Treatment
        What was done to each column.
    notes, warnings : tuple of str
        What was skipped or assumed, and what deserves a look.
    """

    format: str = FORMAT
    version: int = VERSION
    source: str | None
    options: Options
    rows: int
    target: Target
    alpha: float
    l1_ratio: float
    error: ErrorEstimate
    splits: str  # how rows were held out, in words
    intervals: str  # where the coefficients' intervals come from, in words
    intercept: Floats  # for each score, to go with coef
    coefficients: tuple[Coefficient, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    treatments: tuple[Treatment, ...]
    columns: tuple[Column, ...]
    encoding: Encoding
    coef: tuple[Floats, ...]  # for each score, over the design's columns
    calibration: Spread | Odds | None
    curves: Curves
    held_out: Scatter | Confusion
    drift: Drift | None = None  # under --time

    def __post_init__(self) -> None:
        target, scores, width = self.target, self.target.scores, self.encoding.width
        require(len(self.intercept) == len(self.coef) == scores, f"{scores} sets of coefficients")
        require(all(len(coef) == width > 0 for coef in self.coef), f"{width} coefficients a set")
        needed = Odds if target.loss == "hinge" else type(None) if target.classes else Spread
        require(isinstance(self.calibration, needed), "a calibration that suits the loss")
        if isinstance(self.calibration, Spread):
            self.calibration.check(self.encoding)
        classes = len(self.held_out.counts) if isinstance(self.held_out, Confusion) else 0
        require(classes == len(target.classes), "held-out results that suit the loss")
        numbers, categories = set(), set()
        for column in self.columns:
            if isinstance(column, Category):
                categories.add((column.name, ""))
            else:
                numbers.add(column.number_key)
                cycles = {*getattr(column, "cycles", ())}.intersection(CYCLES)
                categories |= {(column.name, cycle) for cycle in cycles}
        require({f.key for f in self.encoding.numbers} <= numbers, "a column for each number")
        require({f.key for f in self.encoding.categories} <= categories, "a column a category")

    @property
    def loss(self) -> str:
        return self.target.loss

    @property
    def target_scale(self) -> float:
        return self.target.scale

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels in sort order; none for a numeric target."""
        return self.target.classes

    def __repr__(self) -> str:
        error = self.error
        return (
            f"Model({self.target.name!r} from {counted(len(self.columns), 'column')} of "
            f"{counted(self.rows)}, {self.loss} loss, {error.metric} {number(error.value)} "
            f"against a baseline of {number(error.baseline)})"
        )

    def __str__(self) -> str:
        from ...report.terminal import as_text

        return as_text(findings(self))

    def predict(self, table: Any, level: float = 0.9, **reading: Any) -> Any:
        """Predict each row of a file or a table, matching its columns by name.

        Parameters
        ----------
        table : path, or pandas, Polars or Arrow table
        level : float
            The share of new rows that ``lower`` and ``upper`` should cover.
        **reading
            ``encoding``, ``sheet``, ``decimal``, ``dates``, ``header`` and ``missing``, as for
            `fit`. The missing values of training still hold, and so does a ``header`` of 0 or 1.

        Returns
        -------
        A table with ``prediction``, then ``lower`` and ``upper`` for a number or ``p_<label>`` for
        each class. It is a pandas or Polars frame where one was given, and else an Arrow table.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level}. For 90%, give 0.9.")
        rows = self._read_table(table, reading)
        told = list(rows.notes)
        columns = self._predictions(rows, level, told.append)
        for message in told:
            warnings.warn(message, stacklevel=2)
        predictions = pa.table(columns)
        if type(table).__module__.startswith("polars"):
            return type(table)(predictions)
        if hasattr(table, "iloc"):
            return predictions.to_pandas().set_axis(table.index)
        return predictions

    def _read_table(self, source: Any, reading: dict[str, Any]) -> Table:
        reading["missing"] = self.options.missing + as_cells(reading.get("missing"))
        if reading.get("header") is None and self.options.header in (0, 1):
            reading["header"] = self.options.header
        names = [column.name for column in self.columns]
        names += [self.drift.column.name] if self.drift else []
        table = read_table(source, names, **reading)
        others = [t.column for t in self.treatments if t.column != self.target.name]
        if reading.get("header") == 0 and table.names == [str(j + 1) for j in range(len(others))]:
            return replace(table, cells=table.cells.rename_columns(others))  # it has no target
        return table

    def _predictions(self, table: Table, level: float, warn: Warn) -> dict[str, Any]:
        variables = self._read(table, warn)
        predicted = self.target.predicted(
            self.encoding.scores(variables, self.intercept, self.coef)
        )
        if not isinstance(self.calibration, Spread):
            chances = class_chances(predicted, self.calibration)
            named = {f"p_{label}": chances[:, k] for k, label in enumerate(self.classes)}
            return {"prediction": self.target.labels().take(chances.argmax(axis=1)), **named}
        drift = self.drift.reach(table, level) if self.drift else 0.0
        lower, upper = self.calibration.interval(
            self.encoding, variables, predicted, level, drift, warn
        )
        if self.loss == "poisson":
            lower, upper = np.maximum(lower, 0), np.maximum(upper, 0)
        return {"prediction": predicted, "lower": lower, "upper": upper}

    def _read(self, table: Table, warn: Warn) -> Variables:
        variables = read_variables(table, self.columns, warn)
        self.encoding.report_new_levels(variables, warn)
        for known in self.encoding.varying:
            values, reach = np.asarray(variables[known.key]), known.high - known.low
            far = np.flatnonzero((values < known.low - reach) | (values > known.high + reach))
            if far.size:
                warn(
                    f"Column {quoted([known.key[0]])} is far outside its training range, "
                    f"{known.low:.7g} to {known.high:.7g}, in {counted(far.size)} (first "
                    f"in {table.row_name(far[0])}). Check its units."
                )
        return variables

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads back to identical predictions."""
        refuse_overwrite(path, self._inputs)
        fields = msgspec.structs.asdict(self).items()
        lines = (b'"%s": %s' % (name.encode(), msgspec.json.encode(v)) for name, v in fields)
        write_atomically(path, b"{\n" + b",\n".join(lines) + b"\n}\n")

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that needs no network."""
        from ...report.model_page import model_page

        refuse_overwrite(path, self._inputs)
        write_atomically(path, model_page(findings(self)).encode())

    @property
    def _inputs(self) -> list[str]:
        return [os.path.expanduser(self.source)] if self.source else []


def findings(model: Model) -> Findings:
    """Return what a report shows of a model."""
    target, options, held_out = model.target, model.options, model.held_out
    bands = (held_out.observed, held_out.cases) if isinstance(held_out, Confusion) else ((), ())
    derived: dict[str, Any] = {
        "command": options.command(model.source),
        "target": target.name,
        "columns": len(model.columns),
        "quantile": target.quantile,
        "target_scale": target.scale if target.is_scaled else None,
        "ratio_was_tuned": options.l1_ratio is None,
        "band_intervals": np.array(wilson(np.array(bands[0]), np.array(bands[1]), 1.96)),
    }
    shared = {name: getattr(model, name) for name in Findings.__struct_fields__ - derived.keys()}
    return Findings(**shared | derived)
