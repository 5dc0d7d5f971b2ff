"""From a file to an error estimate: `python -m benchmarks.tables [ames spam rows levels]`.

`ames` and `spam` need SHRINKPATH_DATA. Their peer is the same nested job as a scikit-learn
pipeline: five outer folds and a last fit, each tuned by five inner folds over the same l1_ratios.
"""

import os
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn import compose, impute, linear_model, model_selection, pipeline, preprocessing

import shrinkpath
from benchmarks.timing import timed
from shrinkpath.tables import procedure, training

PUBLIC = {"ames": ("SalePrice", ["Order", "PID"]), "spam": ("spam", [])}


def scikit_learn(path, target, identifiers):
    """Return the nested error. Logistic paths have scikit-learn's 10 penalties, not our 41."""
    X = pd.read_csv(path).drop(columns=identifiers)
    y = X.pop(target)
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(add_indicator=True), X.select_dtypes("number").columns),
        remainder=preprocessing.OneHotEncoder(
            handle_unknown="ignore", min_frequency=3, sparse_output=False
        ),
    )
    folds = model_selection.KFold(procedure.FOLDS, shuffle=True, random_state=0)
    if y.nunique() == 2:
        scoring = "neg_log_loss"
        tuned = linear_model.LogisticRegressionCV(
            l1_ratios=procedure.L1_RATIOS, solver="saga", cv=folds, scoring=scoring, n_jobs=-1
        )
    else:
        scoring = "neg_root_mean_squared_error"
        tuned = compose.TransformedTargetRegressor(
            linear_model.ElasticNetCV(
                l1_ratio=procedure.L1_RATIOS, alphas=procedure.ALPHAS, cv=folds, n_jobs=-1
            ),
            transformer=preprocessing.StandardScaler(),
        )
    model = pipeline.make_pipeline(columns, preprocessing.StandardScaler(), tuned)
    with warnings.catch_warnings(action="ignore"):
        scores = model_selection.cross_val_score(model, X, y, cv=folds, scoring=scoring)
        model.fit(X, y)
    return -scores.mean()


def ours(path, target):
    """Return the seconds for the fit with its error, those for the intervals, and the error."""
    estimate_intervals, spent = training.coefficient_intervals, []

    def clocked(*arguments):
        seconds, result = timed(lambda: estimate_intervals(*arguments))
        spent.append(seconds)
        return result

    training.coefficient_intervals = clocked
    try:
        seconds, model = timed(lambda: shrinkpath.fit(path, target))
    finally:
        training.coefficient_intervals = estimate_intervals
    return seconds - sum(spent), sum(spent), model.error.value


def public(name):
    path = Path(os.environ["SHRINKPATH_DATA"], f"{name}.csv")
    target, identifiers = PUBLIC[name]
    ours(path, target)  # compilation is not the fit's
    fit, intervals, error = ours(path, target)
    print(f"{name}: fit {fit:.2f} s, intervals {intervals:.2f} s, error {error:.4g}", flush=True)
    seconds, error = timed(lambda: scikit_learn(path, target, identifiers))
    print(f"  scikit-learn {seconds:.1f} s, error {error:.4g}: {seconds / fit:.1f}x", flush=True)


def simulated(rows, numbers, levels):
    """Run the command on a CSV file, in a process of its own so that its memory is its own."""
    rng = np.random.default_rng(0)
    X, level = rng.standard_normal((numbers, rows)).round(4), rng.integers(levels, size=rows)
    y = X[:5].sum(axis=0) + rng.standard_normal(levels)[level] + rng.standard_normal(rows)
    table = {f"x{j}": x for j, x in enumerate(X)} | {"g": np.char.add("g", level.astype(str))}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pyarrow.csv.write_csv(pa.table(table | {"y": y}), path)
        command = [sys.executable, "-m", "shrinkpath", "fit", path, "--target", "y"]
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"{rows:,} rows, {numbers} numbers, {levels:,} levels: {seconds:.1f} s, {peak:.2f} GB")


def main():
    shrinkpath.fit({"x": np.arange(99.0) % 7, "y": np.arange(99.0) % 31}, "y")  # compiles
    for name in sys.argv[1:] or [*PUBLIC, "levels", "rows"]:
        if name == "rows":
            simulated(250_000, 49, 8)
            simulated(1_000_000, 49, 8)
        elif name == "levels":
            simulated(100_000, 5, 10_000)
        elif "SHRINKPATH_DATA" in os.environ:
            public(name)
        else:
            print(f"{name}: skipped, as SHRINKPATH_DATA is not set")


if __name__ == "__main__":
    main()
