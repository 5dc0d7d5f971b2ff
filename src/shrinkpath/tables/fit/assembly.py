"""From what the procedure found to a `Model`: plain values, named and in the table's units."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...path import as_path
from ...report.findings import Coefficient, Confusion, Curves, ErrorEstimate, Gain, Scatter
from ...results import Path
from ...schema import floats
from ...validation.nested_error import Assessment
from ..columns.meanings import column_remarks
from ..columns.plan import Plan
from ..columns.records import Records
from ..model.calibration import Odds, Spread, class_chances
from ..model.drift import Drift
from ..model.model import Model
from . import column_notes
from .leaks import leak_warnings
from .procedure import RowSource, Trained

_PATH_TERMS = 40  # are kept for the report's figure


def assemble(
    rows: RowSource,
    trained: Trained,
    assessment: Assessment,
    bounds: np.ndarray,
    method: str,
    source: str | None,
) -> Model:
    """Return the model of the file `source`, or of a data frame. `method` gave the `bounds`."""
    plan, options, encoding = rows.plan, rows.options, trained.encoding
    path = as_path(trained.tuning.problem, trained.tuning.curve.solution())
    error, (intercept, coef) = _in_own_units(assessment), trained.line
    coefficients = tuple(_coefficients(trained, plan, bounds, path.deviation))
    sample, predicted = rows.held_out(assessment)
    calibration, drift, held_out = _calibrate(rows, trained, sample, predicted)
    leaks = leak_warnings(sample, bool(plan.target.classes), error, coefficients)
    columns = column_notes.used_columns(plan, encoding)
    read = [plan.target.column, *filter(None, [plan.weights, plan.time]), *columns]
    remarks = column_remarks(read, plan.remarks)
    notes = [*rows.notes, *rows.closing_notes(), *column_notes.spelling_notes(plan, encoding)]
    order = ", each tested after its training rows in time" if options.time else ""
    whole = ", with groups kept whole" if options.group else ""
    widened = any(c.estimate in (c.lower, c.upper) and c.lower < c.upper for c in coefficients)
    return Model(
        source=source,
        options=options,
        rows=rows.size,
        target=trained.target,
        alpha=trained.tuning.alpha,
        l1_ratio=path.l1_ratio,
        error=error,
        splits=f"{len(rows.outer)}-fold nested cross-validation{order}{whole}",
        intervals=method + "; widened, where need be, to reach the effect" * widened,
        intercept=floats(intercept),
        coefficients=coefficients,
        notes=(*notes, *[column_notes.POLYNOMIAL] * (options.degree > 1)),
        warnings=(*leaks, *dict.fromkeys([*remarks, *rows.warnings])),
        treatments=tuple(column_notes.treatments(plan, encoding, rows.summarise(None)[0])),
        columns=columns,
        encoding=encoding,
        coef=tuple(map(floats, coef)),
        calibration=calibration,
        curves=_curves(trained, path),
        held_out=held_out,
        drift=drift,
    )


def _in_own_units(error: Assessment) -> ErrorEstimate:
    """Return an assessment's figures, with a squared error as its root."""
    figures = np.array([error.value, error.lower, error.upper, error.baseline])
    gains = np.array([error.gain, error.gain.lower, error.gain.upper])
    if error.metric == "mse":
        figures = np.sqrt(figures)
        gains = figures[-1] - np.sqrt(np.maximum(error.baseline - gains, 0))
    metric = "rmse" if error.metric == "mse" else error.metric
    return ErrorEstimate(metric, *figures.tolist(), gain=Gain(*gains.tolist()))  # type: ignore[misc]


def _coefficients(
    trained: Trained, plan: Plan, bounds: np.ndarray, spreads: np.ndarray
) -> Iterator[Coefficient]:
    """Name each effect and its interval, in the order of the table's columns."""
    effects, terms = trained.as_effects(trained.line[1]), trained.encoding.terms()
    # The penalty that predicts best can pull an effect past its interval's end. That is doubt too,
    # and an interval that is stretched to show it only covers more.
    lower, upper = np.minimum(bounds[0], effects), np.maximum(bounds[1], effects)
    figures = (np.stack([effects, lower, upper]).T + 0.0).tolist()  # -0 + 0 is 0
    labels: Any = trained.target.classes if len(effects) > 1 else [None]
    places = {name: place for place, name in enumerate(plan.names)}
    for j, term in sorted(enumerate(terms), key=lambda pair: places[pair[1].column]):
        for label, (estimate, low, high) in zip(labels, figures[j], strict=True):
            name = term.name if label is None else f"{term.name} → {label}"
            spread = term.spread or float(spreads[j])
            yield Coefficient(name, estimate, low, high, term.column, spread, term.versus, label)


def _calibrate(
    source: RowSource, trained: Trained, rows: Records, held_out: np.ndarray
) -> tuple[Spread | Odds | None, Drift | None, Scatter | Confusion]:
    """From out-of-fold predictions, learn intervals or probabilities, and how they compare."""
    target, time, forecasts = trained.target, source.plan.time, source.forecasts()
    tested = np.flatnonzero(np.isfinite(held_out.reshape(len(rows), -1)[:, 0]))
    if len(tested) < len(rows):  # the earliest, under --time
        rows, held_out = rows[tested], held_out[tested]
    if not target.classes:
        errors, drift = rows.y - held_out, None
        if time and forecasts and rows.times is not None:
            end = float(rows.times.max())
            drift, errors = Drift.learn(time, end, forecasts, errors)
            if target.quantile:  # each fold's line ran through its mean
                errors -= np.quantile(errors, target.quantile)
        spread = Spread.learn(trained.encoding, rows, held_out, errors, source.options.seed)
        return spread, drift, Scatter.of(held_out, rows.y)
    odds = Odds.learn(rows, held_out) if target.loss == "hinge" else None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    chances = class_chances(held_out, odds)
    return odds, None, Confusion.of(chances, target.for_solver(rows.y), weights)


def _curves(trained: Trained, path: Path) -> Curves:
    """Keep the errors and the largest terms along the path, for the report."""
    curve, terms = trained.tuning.curve, trained.encoding.terms()
    lines = path.coef * path.deviation * trained.target.scale
    if lines.ndim == 3:  # one line for all of a term's classes
        lines = np.linalg.norm(lines, axis=1)
    chosen, last = np.abs(lines[[trained.tuning.best, -1]])
    largest = np.lexsort([-last, -chosen])[:_PATH_TERMS]
    return Curves(
        alphas=floats(path.alphas, 6),
        metric=curve.metric.name,
        training=floats(curve.training() * trained.metric_scale, 5),
        validation=floats(curve.mean * trained.metric_scale, 5),
        standard_error=floats(curve.se * trained.metric_scale, 5),
        terms={terms[j].name: floats(lines[:, j], 4) for j in largest},
    )
