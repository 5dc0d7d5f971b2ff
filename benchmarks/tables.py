"""From a file to an error estimate: `python -m benchmarks.tables [ames spam rows levels]`.

`ames` and `spam` need SHRINKPATH_DATA. Their peer is the same nested job as a scikit-learn
pipeline: five outer folds and a last fit, each tuned by five inner folds over the same l1_ratios.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import shrinkpath
from benchmarks import pipeline
from benchmarks.timing import timed
from shrinkpath.tables.fit import loaded

PUBLIC = {"ames": ("SalePrice", ["Order", "PID"]), "spam": ("spam", [])}


def simulated_table(rows, numbers, levels, classes=False, seed=0):
    """A frame of numbers, a category `g`, and a target `y` that follows `g` and five numbers."""
    rng = np.random.default_rng(seed)
    X, level = rng.standard_normal((numbers, rows)).round(4), rng.integers(levels, size=rows)
    y = X[:5].sum(axis=0) + rng.standard_normal(levels)[level] + rng.standard_normal(rows)
    columns = {f"x{j}": x for j, x in enumerate(X)} | {"g": np.char.add("g", level.astype(str))}
    return pd.DataFrame(columns | {"y": np.where(y > 0, "yes", "no") if classes else y})


def write_csv(table, path):
    pyarrow.csv.write_csv(pa.table(table), path)
    return path


def run_module(*words):
    subprocess.run([sys.executable, "-m", *words], check=True, capture_output=True)


def ours(path, target):
    """Return the seconds for the fit with its error, those for the intervals, and the error."""
    estimate_intervals, spent = loaded.coefficient_intervals, []

    def clocked(*arguments):
        seconds, result = timed(lambda: estimate_intervals(*arguments))
        spent.append(seconds)
        return result

    loaded.coefficient_intervals = clocked
    try:
        seconds, model = timed(lambda: shrinkpath.fit(path, target))
    finally:
        loaded.coefficient_intervals = estimate_intervals
    return seconds - sum(spent), sum(spent), model.error.value


def public(name):
    path = Path(os.environ["SHRINKPATH_DATA"], f"{name}.csv")
    target, identifiers = PUBLIC[name]
    ours(path, target)  # compilation is not the fit's
    fit, intervals, error = ours(path, target)
    print(f"{name}: fit {fit:.2f} s, intervals {intervals:.2f} s, error {error:.4g}", flush=True)
    seconds, (_, error) = timed(lambda: pipeline.fit(pd.read_csv(path), target, identifiers))
    print(f"  scikit-learn {seconds:.1f} s, error {error:.4g}: {seconds / fit:.1f}x", flush=True)


def simulated(rows, numbers, levels):
    """Run the command on a CSV file, in a process of its own so that its memory is its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_csv(simulated_table(rows, numbers, levels), Path(folder, "table.csv"))
        seconds, _ = timed(lambda: run_module("shrinkpath", "fit", path, "--target", "y"))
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
