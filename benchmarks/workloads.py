"""The problems that every solver is timed on.

>>> work = load("small")
>>> path = shrinkpath.fit_path(work.X, work.y, **work.options)
>>> cv = shrinkpath.cv_path(work.X, work.y, cv=work.splits, **work.options)
"""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse, special

N_ALPHAS = 100
N_FOLDS = 10

# The forms in which shrinkpath may be handed X. A peer always gets the first, its fastest.
FORMS = {
    "by column": lambda X: X,
    "by row": lambda X: X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X),
    "float32": lambda X: X.astype(np.float32, order="C"),
    "pandas": lambda X: import_module("pandas").DataFrame(X).add_prefix("x"),
    "polars": lambda X: import_module("polars").from_numpy(X, orient="row"),
}


@dataclass(frozen=True, eq=False)
class Workload:
    """Data, the keyword arguments of `fit_path`, and each row's cross-validation fold."""

    X: object
    y: np.ndarray
    options: dict
    fold: np.ndarray
    form: str = "by column"
    interface: str = "functions"  # or "estimator"

    def vary(self, X=None, **options):
        """This workload with another X, or other options."""
        return replace(self, X=self.X if X is None else X, options=self.options | options)

    @cached_property
    def splits(self):
        """The folds as (train, test) indices."""
        return [
            (np.flatnonzero(self.fold != k), np.flatnonzero(self.fold == k))
            for k in range(self.fold.max() + 1)
        ]


def neighbours(rng, n, p, rho):
    """Normal columns, where columns j and k have correlation rho ** |j - k|."""
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    return columns.T


def factors(rng, n, p, share):
    """Normal columns that owe `share` of their variance to ten common factors."""
    common = rng.standard_normal((p, 10)) @ rng.standard_normal((10, n))
    return (np.sqrt(share / 10) * common + np.sqrt(1 - share) * rng.standard_normal((p, n))).T


def words(rng, n, p, per_row):
    """Sparse counts whose columns' frequencies follow Zipf's law, as words' do."""
    frequency = 1 / (np.arange(p) + 10)
    columns = rng.choice(p, n * per_row, p=frequency / frequency.sum())
    rows = np.repeat(np.arange(n), per_row)
    where = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csc_matrix((np.ones(rows.size), where), shape=(n, p))


def one_hot(rng, n, p, variables):
    """Sparse indicators of every level of some categories, whose levels follow Zipf's law."""
    return sparse.hstack([words(rng, n, p // variables, 1) for _ in range(variables)], "csc")


def column_sds(X):
    """Each column's standard deviation, or 1 where it is constant."""
    if sparse.issparse(X):
        sds = np.sqrt(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2)
    else:
        sds = X.std(axis=0, dtype=np.float64)
    return np.where(sds > 0, sds, 1.0)


def scaled(X):
    """X in the form that peers take fastest: stored by column, unit variance, centred if dense."""
    if sparse.issparse(X):
        return sparse.csc_matrix(X @ sparse.diags(1 / column_sds(X))).sorted_indices()
    return np.asfortranarray((X - X.mean(axis=0)) / column_sds(X))


def respond(rng, X, loss, effects, strength, classes=1):
    """Draw a target from a linear predictor of `effects` columns, with SD `strength`."""
    n, p = X.shape
    candidates = min(p, 2000) if sparse.issparse(X) else p  # signal lies in the commoner words
    coef = np.zeros((p, classes))
    for column in coef.T:
        column[rng.choice(candidates, effects, replace=False)] = rng.standard_normal(effects)
    eta = X @ coef
    eta = strength * (eta - eta.mean(axis=0)) / eta.std(axis=0)
    if loss == "softmax":
        return np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    eta = eta[:, 0]
    if loss == "logistic":
        return (rng.random(n) < special.expit(eta)).astype(float)
    if loss == "poisson":
        return rng.poisson(np.exp(eta)).astype(float)
    return eta + (rng.standard_t(3, n) if loss == "absolute" else rng.standard_normal(n))


def largest_alpha(X, y, loss, l1_ratio):
    """The smallest alpha at which the fit is all zeros, or nearly so for ridge."""
    if loss == "absolute":
        residual = np.sign(y - np.median(y))
    else:
        target = np.eye(y.max() + 1)[y] if loss == "softmax" else y
        residual = target - target.mean(axis=0)
    return np.abs(X.T @ residual).max() / (len(y) * max(l1_ratio, 1e-3))


def workload(X, y, depth, loss="squared", l1_ratio=1.0):
    """Pose the path on a scaled X, from the largest alpha down to `depth` times it."""
    if loss == "squared":
        y = (y - y.mean()) / y.std()  # glmnet's elastic net is then the same objective as ours
    alphas = largest_alpha(X, y, loss, l1_ratio) * np.geomspace(1, depth, N_ALPHAS)
    order = np.random.default_rng(0).permutation(len(y))
    if loss in ("logistic", "softmax"):
        order = order[np.argsort(y[order], kind="stable")]  # dealt in turn, so stratified
    fold = np.empty(len(y), dtype=int)
    fold[order] = np.arange(len(y)) % N_FOLDS
    options = {"loss": loss, "l1_ratio": l1_ratio, "alphas": alphas, "standardize": False}
    return Workload(X, y, options, fold)


@dataclass(frozen=True)
class Simulation:
    """A recipe for a workload, which calling it with a seed follows."""

    n: int
    p: int
    depth: float  # last alpha / first
    columns: tuple = (neighbours, 0.5)  # a generator of X, and its last argument
    loss: str = "squared"
    l1_ratio: float = 1.0
    effects: int = 20
    strength: float = 2.0
    classes: int = 1

    def __call__(self, seed=0):
        rng = np.random.default_rng(seed)
        generate, parameter = self.columns
        X = scaled(generate(rng, self.n, self.p, parameter))
        y = respond(rng, X, self.loss, min(self.effects, self.p), self.strength, self.classes)
        return workload(X, y, self.depth, self.loss, self.l1_ratio)


def riboflavin(seed=0):
    """Gene expression in Bacillus subtilis (Bühlmann, Kalisch and Meier, 2014)."""
    if "SHRINKPATH_DATA" not in os.environ:
        raise FileNotFoundError("set SHRINKPATH_DATA to the folder that holds riboflavin.npz")
    data = np.load(Path(os.environ["SHRINKPATH_DATA"], "riboflavin.npz"))
    return workload(scaled(data["X"]), data["y"], 1e-2)


TEXT = (words, 60)
WORKLOADS = {
    "small": Simulation(400, 40, 1e-4, (neighbours, 0.8), effects=10),
    "tall": Simulation(100_000, 300, 1e-4, effects=30),
    "square": Simulation(3000, 1000, 1e-3, (factors, 0.4), effects=50),
    "wide": Simulation(300, 20_000, 1e-2, (factors, 0.5)),
    "wide-enet": Simulation(300, 20_000, 1e-2, l1_ratio=0.5),
    "sparse": Simulation(20_000, 40_000, 1e-2, TEXT, effects=200, strength=4),
    "real": riboflavin,
    "logistic-tall": Simulation(30_000, 200, 1e-4, loss="logistic"),
    "logistic-wide": Simulation(300, 10_000, 1e-2, loss="logistic"),
    "logistic-sparse": Simulation(20_000, 40_000, 3e-2, TEXT, "logistic", effects=50, strength=4),
    "softmax": Simulation(5000, 150, 1e-3, loss="softmax", strength=1.5, classes=5),
    "softmax-wide": Simulation(83, 2300, 1e-2, loss="softmax", effects=5, strength=6, classes=4),
    "poisson": Simulation(30_000, 150, 1e-4, loss="poisson", strength=0.7),
    "median": Simulation(3000, 100, 1e-2, loss="absolute"),
    "median-wide": Simulation(150, 1000, 1e-1, loss="absolute", effects=10),
}


def load(name, seed=0):
    """Build the named workload."""
    return WORKLOADS[name](seed)
