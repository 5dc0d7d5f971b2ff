"""From a raw table to a model, in one call."""

import os
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from ...losses import Loss
from ...progress import Progress
from ..model.model import Model
from ..options import Options
from ..read.parts import find_files, is_streamed
from .assembly import assemble
from .loaded import Loaded
from .procedure import FOLDS, train_and_assess
from .streaming import Streamed, dask_cluster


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
    header: int | None = None,
    missing: Any = (),
    independent: bool = False,
    seed: int = 0,
) -> Model:
    """Predict one column of a table from the others, with an honest error and intervals.

    Parameters
    ----------
    table : path, or pandas, Polars or Arrow table
        A file may be CSV or TSV (also gzipped), Excel or Parquet, or a folder of Parquet files. A
        large folder, or a pattern such as "parts/*.parquet", is streamed through Dask.
    target : str
        The column to predict. Names are matched whatever their case and spacing.
    loss : str or Loss, optional
        By default "squared" for numbers, "logistic" for two classes and "softmax" for more.
    l1_ratio : float, optional
        From 0 (ridge) to 1 (lasso). By default cross-validation chooses it, with alpha.
    ignore, keep, categorical : str or list of str
        Columns to leave out, to use as they stand (with no guess at IDs, codes for missing values
        or slips of letter case), and to read as labels.
    group, time, weights : str, optional
        Columns that give groups to hold out whole, the order in time, and each row's weight.
    degree : int
        The degree of the polynomial in the numeric columns.
    encoding, sheet, decimal, dates : str, optional
        The text's encoding, the workbook's sheet, the decimal mark ("." or ","), and the order
        of day and month ("dmy" or "mdy"). Each is needed only where the file doesn't show it.
    header : int, optional
        How many rows hold the column names. With 0, columns are named 1, 2, 3 and so on.
    missing : value or list of values
        Cells that mean no value, such as -999 or "unknown".
    independent : bool
        Take rows that are equal as separate cases, and not as copies to keep in one fold.
    seed : int
        Decides the folds and the posterior's draws.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> size, city = rng.uniform(40, 200, 300), rng.choice(["Lyon", "Nice"], 300)
    >>> price = 3 * size + 50 * (city == "Nice") + rng.normal(0, 60, 300)
    >>> model = fit({"size": size, "city": city, "price": price}, target="price")
    >>> model.error.lower < 60 < model.error.upper < model.error.baseline
    True
    >>> model.predict({"city": ["Nice"], "size": [100]}).column_names
    ['prediction', 'lower', 'upper']
    """
    model = fit_source(table, Options.of(locals()))
    for message in model.warnings:
        warnings.warn(message, stacklevel=2)
    return model


def fit_source(source: Any, options: Options, scheduler: str | None = None) -> Model:
    """Fit a file or a frame, or stream files, perhaps on the Dask cluster at an address."""
    files = find_files(source)
    streamed = files and (scheduler or is_streamed(source, files))
    with dask_cluster(scheduler) if streamed else nullcontext():
        with Progress("Fitting", FOLDS + 2) as progress:
            rows = Streamed(files, options) if streamed else Loaded(source, options)
            progress.advance()
            trained, error = train_and_assess(rows, progress.advance)
        bounds, method = rows.intervals(trained)
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    return assemble(rows, trained, error, bounds, method, path)
