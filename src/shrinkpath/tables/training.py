"""From a raw table to a model, in one call."""

import os
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..losses import Loss
from ..progress import Progress
from ..results import Path
from . import accounts
from .calibration import Odds, Spread
from .encoding import Encoding
from .findings import Coefficient, Confusion, Curves, Scatter, floats
from .leaks import near_copies
from .memory import require_room
from .model import Model, class_chances
from .parts import find_files
from .plan import Options, Rows, make_plan
from .procedure import Procedure, Study, Trained
from .reading import read_table
from .streaming import study_files
from .summaries import summarise
from .target import parse_loss
from .uncertainty import coefficient_intervals

_PATH_TERMS = 40  # are kept for the report's figure


def fit(
    table: Any,
    target: str,
    *,
    loss: str | Loss | None = None,
    l1_ratio: float | None = None,
    ignore: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    group: str | None = None,
    time: str | None = None,
    weights: str | None = None,
    degree: int = 1,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    seed: int = 0,
) -> Model:
    """Predict one column of a table from the others, with an honest error and intervals.

    Parameters
    ----------
    table : path, or pandas, Polars or Arrow table
        A file may be CSV or TSV (also gzipped), Excel or Parquet. A pattern such as
        "parts/*.parquet", or a folder of Parquet files, is streamed through Dask.
    target : str
        The column to predict. Names are matched whatever their case and spacing.
    loss : str or Loss, optional
        By default "squared" for numbers, "logistic" for two classes and "softmax" for more.
    l1_ratio : float, optional
        From 0 (ridge) to 1 (lasso). By default cross-validation chooses it, with alpha.
    ignore, keep, categorical : str or list of str
        Columns to leave out, to use although they look like IDs, and to read as labels.
    group, time, weights : str, optional
        Columns that give groups to hold out whole, the order in time, and each row's weight.
    degree : int
        The degree of the polynomial in the numeric columns.
    encoding, sheet, decimal, dates : str, optional
        The text's encoding, the workbook's sheet, the decimal mark ("." or ","), and the order
        of day and month ("dmy" or "mdy"). Each is needed only where the file doesn't show it.
    seed : int
        Decides the folds and the posterior's draws.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> size, city = rng.uniform(40, 200, 300), rng.choice(["Lyon", "Nice"], 300)
    >>> price = 3 * size + 50 * (city == "Nice") + rng.normal(0, 60, 300)
    >>> model = fit({"size": size, "city": city, "price": price}, target="price")
    >>> model.error.lower < 60 < model.error.upper < model.error.baseline
    True
    >>> model.predict({"city": ["Nice"], "size": [100]}).column_names
    ['prediction', 'lower', 'upper']
    """
    if loss is not None:
        name, parameter = parse_loss(loss)
        loss = name if parameter is None else f"{name}:{parameter!r}"
    options = Options(
        _name(target, "target"),
        loss=loss,
        l1_ratio=float(l1_ratio) if isinstance(l1_ratio, Real) else l1_ratio,
        ignore=_names(ignore, "ignore"),
        keep=_names(keep, "keep"),
        categorical=_names(categorical, "categorical"),
        group=None if group is None else _name(group, "group"),
        time=None if time is None else _name(time, "time"),
        weights=None if weights is None else _name(weights, "weights"),
        degree=int(degree) if isinstance(degree, Integral) else degree,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
        seed=int(seed) if isinstance(seed, Integral) else seed,
    )
    model = fit_source(table, options)
    for message in model.warnings:
        warnings.warn(message, stacklevel=2)
    return model


def _name(name: object, argument: str) -> str:
    if not isinstance(name, str | Integral):
        raise TypeError(f"{argument} must be a column's name, got a {type(name).__name__}.")
    return str(name)


def _names(names: Any, argument: str) -> tuple[str, ...]:
    names = () if names is None else [names] if isinstance(names, str | Integral) else names
    return tuple(_name(name, argument) for name in names)


def fit_source(source: Any, options: Options, scheduler: str | None = None) -> Model:
    """Fit a file or a frame, or stream files, perhaps on the Dask cluster at an address."""
    if files := find_files(source, always=scheduler is not None):
        return _as_model(source, options, study_files(files, options, scheduler))
    return _as_model(source, options, _study_table(source, options))


def _study_table(source: Any, options: Options) -> Study:
    told: list[str] = []
    with Progress("Fitting", 10) as progress:
        table = read_table(
            source,
            [options.target],
            encoding=options.encoding,
            sheet=options.sheet,
            decimal=options.decimal,
            dates=options.dates,
        )
        progress.advance(1)
        plan = make_plan(table, options, told.append)
        rows, notes = plan.read(table, told.append), table.notes
        del table  # its text is several times the size of the rows
        notes += accounts.row_notes(plan.target.name, rows.no_target, rows.no_weight)
        rows = rows.with_mean_weight_one()
        progress.advance(1)

        procedure = Procedure(rows, plan.target, options)
        summaries = summarise(rows.variables, rows.weights)
        encoding = Encoding.learn(summaries, options.degree)
        accounts.require_predictors(plan, encoding)
        require_room(encoding, len(rows), plan.target)
        notes += [accounts.POLYNOMIAL] * (options.degree > 1)
        trained = procedure.train(encoding)
        progress.advance(2)
        progress.extend(len(procedure.outer) - 5)
        error, held_out = procedure.assess(trained, lambda: progress.advance(1))
    bounds, method = coefficient_intervals(trained, rows, options.seed)
    found = error, procedure.describe_splits(), bounds, method, notes, told
    return Study(plan, summaries, trained, len(rows), rows, held_out, *found)


def _as_model(source: Any, options: Options, study: Study) -> Model:
    plan, summaries, trained, count, rows, held_out, error, splits, bounds, method, notes, told = (
        study
    )
    calibration, checks = calibrate(trained, rows, held_out, options.seed)
    path, encoding = trained.path(), trained.encoding
    coefficients = list_coefficients(trained, bounds, path.deviation, plan.names)
    copies = near_copies(rows, bool(plan.target.classes))
    intercept, coef = trained.line
    return Model(
        source=os.fspath(source) if isinstance(source, str | os.PathLike) else None,
        options=options,
        rows=count,
        target=trained.target,
        alpha=trained.alpha,
        l1_ratio=trained.l1_ratio,
        error=error,
        splits=splits,
        intervals=method,
        intercept=floats(intercept),
        coefficients=coefficients,
        notes=tuple(notes),
        warnings=(*accounts.leak_warnings(copies, error, coefficients), *dict.fromkeys(told)),
        treatments=tuple(accounts.treatments(plan, encoding, summaries)),
        columns=accounts.used_columns(plan, encoding),
        encoding=encoding,
        coef=tuple(map(floats, coef)),
        calibration=calibration,
        curves=trace_curves(trained, path),
        held_out=checks,
    )


def calibrate(
    trained: Trained, rows: Rows, held_out: np.ndarray, seed: int
) -> tuple[Spread | Odds | None, Scatter | Confusion]:
    """From out-of-fold predictions, learn intervals or probabilities, and how they compare."""
    target = trained.target
    tested = np.isfinite(held_out.reshape(len(rows), -1)[:, 0])
    if not target.classes:
        spread = Spread.learn(trained.encoding, rows, held_out, seed)
        return spread, Scatter.of(held_out[tested], rows.y[tested])
    odds, chances = None, held_out[tested]
    if target.loss == "hinge":
        odds = Odds.learn(rows, held_out)
        chances = class_chances(target, chances[:, None], odds)
    elif target.loss == "logistic":
        chances = np.column_stack([1 - chances, chances])
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return odds, Confusion.of(chances, rows.y[tested].astype(np.intp), weights[tested])


def list_coefficients(
    trained: Trained, bounds: np.ndarray, spreads: np.ndarray, order: list[str]
) -> tuple[Coefficient, ...]:
    """Name each effect and its interval, in the order of the table's columns."""
    effects, terms = trained.as_effects(trained.line[1]), trained.encoding.terms()
    labels: Any = trained.target.classes if len(effects) > 1 else [None]
    figures = (np.stack([effects, *bounds]) + 0.0).tolist()  # -0 + 0 is 0
    places = {name: place for place, name in enumerate(order)}
    return tuple(
        Coefficient(
            terms[j].name if label is None else f"{terms[j].name} → {label}",
            estimate=figures[0][k][j],
            lower=figures[1][k][j],
            upper=figures[2][k][j],
            column=terms[j].column,
            spread=terms[j].spread or float(spreads[j]),
            versus=terms[j].versus,
            label=label,
        )
        for j in sorted(range(len(terms)), key=lambda j: places[terms[j].column])
        for k, label in enumerate(labels)
    )


def trace_curves(trained: Trained, path: Path) -> Curves:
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
        training=floats(curve.training() * trained.units, 5),
        validation=floats(curve.mean * trained.units, 5),
        standard_error=floats(curve.se * trained.units, 5),
        terms={terms[j].name: floats(lines[:, j], 4) for j in largest},
    )
