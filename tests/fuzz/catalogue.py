"""What the fuzz crosses. A new loss, penalty, design or size threshold is one more entry here."""

from collections.abc import Callable
from importlib import import_module
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from oracles import correlated
from scipy import sparse, special

import shrinkpath


def numbers(rng, eta):
    """A noisy, noiseless, tied or contaminated target, in any units and at any level."""
    n = len(eta)
    y = 2 * eta + rng.choice([1, 1, 1, 1e-3, 0]) * rng.standard_normal(n)
    if rng.random() < 0.15:
        y = np.round(y)
    if rng.random() < 0.2:
        y += rng.choice([100, 1e8]) * rng.standard_normal(n) * (rng.random(n) < 0.1)
    return rng.choice([1, 1, 1, 1, 1e-7, 1e5]) * (y + rng.choice([0, 3, 100, 1e7]))


def labels(rng, eta, classes=2):
    scores = np.outer(eta, rng.standard_normal(classes)) * rng.choice([1, 1, 10])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)[: len(y)]
    return y


def counts(rng, eta):
    y = rng.poisson(rng.choice([0.3, 3, 3, 1e5]) * np.exp(np.clip(eta, -4, 4)))
    return np.r_[y[0] + 1, y[1:]]


class Loss(NamedTuple):
    """Formulas take y and the scores as (rows, outputs), and the fit's own loss for its width."""

    argument: Any  # for `loss=`, or a function of y that gives it
    target: Callable  # from a generator and standardised scores
    value: Callable  # of each row, above a perfect fit's
    slope: Callable | None = None  # in the scores; None for a loss with a kink
    program: Any = None  # what `ProgramOracle` calls a loss with a kink
    harmless: Callable | None = None  # (rows, outputs, m): moves d with d @ this >= 0 harm no row
    encode: Callable = lambda y: y[:, None].astype(float)


class Gamma(shrinkpath.Loss):
    def value(self, y, eta):
        return y * np.exp(-eta) + eta

    def gradient_hessian(self, y, eta):
        ratio = y * np.exp(-eta)
        return 1 - ratio, ratio


def huber(argument):
    return Loss(
        argument,
        numbers,
        lambda y, eta, loss: special.huber(loss.delta, y - eta),
        lambda y, eta, loss: np.clip(eta - y, -loss.delta, loss.delta),
    )


def typical_deviation(y):
    return float(np.median(np.abs(y - np.median(y)))) or float(np.abs(y).max()) or 1.0


LOSSES = {
    "squared": Loss(
        "squared", numbers, lambda y, eta, _: (y - eta) ** 2 / 2, lambda y, eta, _: eta - y
    ),
    "huber": huber("huber"),
    "wide huber": huber(lambda y: shrinkpath.Huber(typical_deviation(y))),
    "narrow huber": huber(lambda y: shrinkpath.Huber(1e-3 * typical_deviation(y))),
    "logistic": Loss(
        "logistic",
        labels,
        lambda y, eta, _: np.logaddexp(0, (1 - 2 * y) * eta),
        lambda y, eta, _: (1 - 2 * y) * special.expit((1 - 2 * y) * eta),
        harmless=lambda y: (2 * y - 1)[:, :, None],
    ),
    "softmax": Loss(
        "softmax",
        lambda rng, eta: labels(rng, eta, rng.choice([2, 3, 4, 9] if len(eta) < 300 else [3])),
        lambda y, eta, _: -y * special.log_softmax(eta, axis=1),
        lambda y, eta, _: special.softmax(eta, axis=1) - y,
        harmless=lambda y: y[:, :, None] - np.eye(y.shape[1]),
        encode=lambda y: np.eye(y.max() + 1)[y],
    ),
    "poisson": Loss(
        "poisson",
        counts,
        lambda y, eta, _: np.exp(eta) - y * eta - y + special.xlogy(y, y),
        lambda y, eta, _: np.exp(eta) - y,
        harmless=lambda y: np.stack([-np.ones_like(y), y > 0], axis=2),
    ),
    "own gamma": Loss(
        Gamma(),
        lambda rng, eta: rng.gamma(3, rng.choice([1, 1e6]) * np.exp(np.clip(eta, -4, 4))),
        lambda y, eta, _: y * np.exp(-eta) + eta - 1 - np.log(y),
        lambda y, eta, _: 1 - y * np.exp(-eta),
    ),
    "absolute": Loss("absolute", numbers, lambda y, eta, _: np.abs(y - eta), program="absolute"),
    "quantile": Loss(
        shrinkpath.Quantile(0.85),
        numbers,
        lambda y, eta, _: np.maximum(0.85 * (y - eta), 0.15 * (eta - y)),
        program=0.85,
    ),
    "hinge": Loss(
        "hinge", labels, lambda y, eta, _: np.maximum(0, 1 - (2 * y - 1) * eta), program="hinge"
    ),
}


class Penalty(NamedTuple):
    """Formulas take the sizes |c|, as (outputs, columns), and alpha."""

    options: dict
    value: Callable  # of each coefficient
    slope: Callable
    convex: bool = True  # if not, a fit need only be optimal under the penalty's tangent
    strict: bool = False  # whether it is strictly convex, so that the optimum is unique


def elastic_net(ratio):
    return Penalty(
        {"l1_ratio": ratio},
        lambda size, alpha: alpha * size * (ratio + (1 - ratio) * size / 2),
        lambda size, alpha: alpha * (ratio + (1 - ratio) * size),
        strict=ratio < 1,
    )


def power(q):
    return Penalty(
        {"power": q},
        lambda size, alpha: alpha * size**q,
        lambda size, alpha: alpha * q * np.maximum(size, 1e-200) ** (q - 1),
        convex=q >= 1,
    )


# Each with its share of the cases.
PENALTIES = {
    "lasso": (elastic_net(1.0), 8),
    "elastic net": (elastic_net(0.5), 3),
    "nearly ridge": (elastic_net(0.01), 2),
    "ridge": (elastic_net(0.0), 5),
    "power 0.5": (power(0.5), 1),
    "power 1.5": (power(1.5), 1),
}


def gaussian(rng, n, p):
    return correlated(rng, n, p, rng.choice([0, 0.6, 0.95]))


def indicators(rng, n, p):
    """Every level of a few categories, some of them rare or absent."""
    cuts = np.unique(np.r_[0, rng.integers(0, p, 1 + p // 8), p])
    tables = [np.eye(k)[rng.choice(k, n, p=rng.dirichlet(np.ones(k)))] for k in np.diff(cuts)]
    return np.hstack(tables)


def duplicates(rng, n, p, blur=0.0):
    X = gaussian(rng, n, p)
    copies = rng.random(p) < 0.4
    X[:, copies] = X[:, rng.integers(0, p, copies.sum())]
    return X + blur * rng.standard_normal((n, p))


def mixture(rng, n, p):
    parts = [DESIGNS[name](rng, n, p) for name in DESIGNS if name != "mixture"]
    return np.column_stack([parts[rng.integers(len(parts))][:, j] for j in range(p)])


DESIGNS = {
    "gaussian": gaussian,
    "mixed units": lambda rng, n, p: gaussian(rng, n, p) * 10 ** rng.uniform(-4, 4, p),
    "far from 0": lambda rng, n, p: gaussian(rng, n, p) + rng.choice([0, 10, 1e4], p),
    "heavy tails": lambda rng, n, p: rng.standard_t(1.5, (n, p)),
    "mostly zeros": lambda rng, n, p: gaussian(rng, n, p) * (rng.random((n, p)) < 0.02 + 3 / n),
    "small integers": lambda rng, n, p: rng.integers(0, 3, (n, p)).astype(float),
    "indicators": indicators,
    "duplicates": duplicates,
    "near duplicates": lambda rng, n, p: duplicates(rng, n, p, 1e-3),
    "repeated rows": lambda rng, n, p: gaussian(rng, n, p)[rng.integers(0, 1 + n // 2, n)],
    "constant columns": lambda rng, n, p: np.where(
        rng.random(p) < 0.2, rng.choice([0, 0.1, 7], p), gaussian(rng, n, p)
    ),
    "mixture": mixture,
}
IN_GENERAL_POSITION = {"gaussian", "heavy tails"}  # where even the lasso's optimum is unique

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "sparse float32": lambda X: sparse.coo_array(X.astype(np.float32)),
    "shards": lambda X: import_module("dask.array").from_array(X, (1 + len(X) // 3, -1)),
}


class Edge(NamedTuple):
    """A shape at which the package changes its method. Cases take it with n or p off by one."""

    n: int
    p: int
    loss: str
    layout: str = "by row"
    penalty: str = "lasso"
    alphas: Any = 12  # a count, or 0 for the unpenalised fit
    slow: bool = False  # only for the long run

    @property
    def sides(self):
        """Changes to n and p. The first two cross a limit on n, p, their ratio or product."""
        return [(1, -1), (-1, 1), (0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]


def edges(shapes, losses, layouts=("by row",), penalties=("lasso",), alphas=(12,), slow=False):
    return [
        Edge(*shape, *rest, slow)
        for shape, *rest in product(shapes, losses, layouts, penalties, alphas)
    ]


EDGES = [
    # Squared loss: the Gram matrix of all columns, of a working set, or of the rows; or sweeps.
    *edges([(60, 100), (130, 130)], ["squared"], ["by row", "csc"], ["lasso", "ridge"], [4, 5]),
    *edges([(130, 130), (40, 100), (400, 50)], ["squared"], ["by row", "csc"], alphas=[0]),
    *edges([(300, 190)], ["squared"], alphas=[1]),
    *edges([(20, 210), (20, 840)], ["squared"], penalties=["nearly ridge"]),
    *edges([(100, 300)], ["squared"], ["csc"], ["elastic net"], [10, 11]),
    *edges([(1200, 1000)], ["squared"], ["csc"], ["lasso", "ridge"], [3], slow=True),
    *edges([(2000, 2300), (2300, 2040)], ["squared"], ["by row"], ["ridge"], [1], slow=True),
    *edges([(4000, 4100), (4100, 4000)], ["squared"], ["by row"], ["ridge"], [5], slow=True),
    *edges([(300, 4000)], ["squared", "logistic"], ["by row", "csc"], ["nearly ridge"], slow=True),
    # Other smooth losses: all columns or a working set; compiled, in windows, or by sweeps.
    *edges([(80, 100), (480, 120), (700, 160)], ["logistic"], alphas=[1]),
    *edges([(40, 100), (80, 120)], ["poisson", "absolute"], penalties=["ridge"]),
    *edges([(10_000, 39), (8000, 3), (6250, 80)], ["logistic"]),
    *edges([(5000, 19), (50_000, 2)], ["poisson"], ["csc"]),
    *edges([(10_000, 10)], ["wide huber"], alphas=[10]),
    *edges([(60, 200), (60, 400), (60, 310), (60, 560)], ["logistic"], ["by row", "csc"],
           ["nearly ridge"]),
    *edges([(1000, 1000), (1415, 282), (4100, 1000)], ["logistic"], alphas=[90], slow=True),
    *edges([(1300, 100)], ["softmax"], ["csc"], slow=True),
    *edges([(1000, 1600)], ["softmax"], penalties=["ridge"], alphas=[2], slow=True),
    *edges([(50, 4000)], ["wide huber"], alphas=[0], slow=True),
    # Losses with a kink: pivots on all columns or a working set, interior points, dual sweeps.
    *edges([(50, 60), (60, 127), (150, 20), (40, 199), (2500, 19)], ["absolute"]),
    *edges([(30, 389), (30, 88)], ["hinge"], ["csc"], ["nearly ridge"]),
    *edges([(60, 30)], ["narrow huber", "huber"]),
    *edges([(2000, 400), (500, 1399)], ["absolute"], ["by row", "csc"], ["ridge"], [3], slow=True),
    *edges([(2000, 1000)], ["huber"], alphas=[3], slow=True),
    *edges([(2000, 2000), (5000, 5000)], ["hinge"], ["csc"], alphas=[2], slow=True),
]  # fmt: skip
