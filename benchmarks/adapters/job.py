"""A workload as a folder of plain files, which R and any version of NumPy can read."""

import numpy as np
from scipy import sparse

from benchmarks.workloads import Workload

ARRAY_OPTIONS = ("alphas", "weights", "bounds")


def write(work, folder):
    """Store each array as doubles, X by column, and the rest as `name: value` lines."""
    X, options = work.X, work.options
    arrays = {"y": work.y, "fold": work.fold}
    arrays |= {name: options[name] for name in ARRAY_OPTIONS if name in options}
    if sparse.issparse(X):
        arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["X"] = X.ravel("F")
    for name, array in arrays.items():
        np.asarray(array, dtype=float).tofile(folder / name)
    settings = {name: value for name, value in options.items() if name not in ARRAY_OPTIONS}
    settings |= {"n": X.shape[0], "p": X.shape[1], "form": work.form, "interface": work.interface}
    (folder / "settings").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))


def read(folder):
    """The workload that `write` stored."""
    settings = dict(line.split(": ") for line in (folder / "settings").read_text().splitlines())
    shape = int(settings["n"]), int(settings["p"])
    if (folder / "X").exists():
        X = np.fromfile(folder / "X").reshape(shape, order="F")
    else:
        data, *where = (np.fromfile(folder / name) for name in ("data", "indices", "indptr"))
        X = sparse.csc_matrix((data, *(index.astype(np.int32) for index in where)), shape=shape)
    options = {
        "loss": settings["loss"],
        "l1_ratio": float(settings["l1_ratio"]),
        "standardize": settings["standardize"] == "True",
    }
    options |= {k: np.fromfile(folder / k) for k in ARRAY_OPTIONS if (folder / k).exists()}
    if "bounds" in options:
        options["bounds"] = tuple(options["bounds"])
    y = np.fromfile(folder / "y").astype(int if options["loss"] == "softmax" else float)
    fold = np.fromfile(folder / "fold").astype(int)
    return Workload(X, y, options, fold, settings["form"], settings["interface"])


def write_path(folder, coef, intercept):
    """Store the non-zero coefficients as (row, column, value), a row for each alpha and class."""
    coef = sparse.coo_matrix(coef if sparse.issparse(coef) else coef.reshape(-1, coef.shape[-1]))
    np.array([coef.row, coef.col, coef.data], dtype=float).tofile(folder / "coef")
    np.asarray(intercept, dtype=float).tofile(folder / "intercept")


def read_path(folder, p):
    """The coefficients and intercepts that an adapter stored."""
    row, column, value = np.fromfile(folder / "coef").reshape(3, -1)
    intercept = np.fromfile(folder / "intercept")
    where = row.astype(int), column.astype(int)
    return sparse.csr_matrix((value, where), shape=(intercept.size, p)), intercept
