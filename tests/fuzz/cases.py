"""From a seed to a problem."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .catalogue import DESIGNS, EDGES, LAYOUTS, LOSSES, PENALTIES


@dataclass(frozen=True, eq=False)
class Case:
    """`loss`, `penalty`, `design` and `layout` are names in the catalogue."""

    X: np.ndarray  # exactly the values that the layout holds
    y: np.ndarray
    loss: str
    penalty: str
    design: str
    layout: str
    options: dict  # the other arguments of `fit_path`
    folds: int = 0  # to cross-validate with

    @property
    def arguments(self):
        loss = LOSSES[self.loss].argument
        given = {"X": LAYOUTS[self.layout](self.X), "y": self.y}
        given["loss"] = loss(self.y) if callable(loss) else loss
        return given | PENALTIES[self.penalty][0].options | self.options

    def but(self, **options):
        return replace(self, options=self.options | options)

    def __str__(self):
        shown = {
            name: value if name in ("alphas", "budgets") or np.ndim(value) == 0 else "..."
            for name, value in self.options.items()
        }
        names = ", ".join([self.loss, self.penalty, self.design, self.layout])
        return f"{names}, {self.X.shape}, {self.folds} folds, {shown}"


def named(name, **pinned):
    """The case small-SEED, large-SEED or edge-PLACE-SEED, for a place in `EDGES`."""
    kind, *numbers = name.split("-")
    if kind == "edge":
        return draw_at(EDGES[int(numbers[0])], int(numbers[1]))
    return draw(int(numbers[0]), {"small": 60, "large": 250}[kind], **pinned)


def draw(seed, largest=60, **pinned):
    """A mixture of everything, with up to about `largest` rows or columns.

    A seed draws another case once the catalogue grows, unless `loss` and `penalty` are pinned.
    """
    rng = np.random.default_rng(seed)
    loss = "squared" if rng.random() < 0.15 else pick(rng, LOSSES)
    shares = np.array([share for _, share in PENALTIES.values()])
    penalty = str(rng.choice(list(PENALTIES), p=shares / shares.sum()))
    loss, penalty = pinned.get("loss", loss), pinned.get("penalty", penalty)
    layout = pick(rng, LAYOUTS)
    if layout == "shards" and (LOSSES[loss].program or "huber" in loss or rng.random() < 0.6):
        layout = "by row"
    p, folds = int(largest ** rng.random()), int(rng.choice([0, 0, 0, 3]))
    n = max(rng.choice([p - 1, p, p + 1, p + 2, 3 * p, 10 * p, p // 3, p // 3]), 2)
    p *= 6 if n < p - 1 else 1
    n = max(n + (n + 1) // 2, 6) if folds else n  # so that training rows have those shapes
    case = _fill(rng, n, p, loss, penalty, pick(rng, DESIGNS), layout)
    case = replace(case, folds=folds * (layout != "shards")).but(**_options(rng, case))
    return case.but(**_levels(rng, case))


def draw_at(edge, seed):
    """A case within a row and a column of a threshold. Seeds 0 and 1 lie on its opposite sides."""
    rng = np.random.default_rng([seed, edge.n, edge.p])
    rows, columns = edge.sides[seed % len(edge.sides)]
    design = pick(rng, ["gaussian", "duplicates", "far from 0"])
    if edge.layout == "csc" and edge.n * edge.p > 1e5:
        design = "mostly zeros"
    case = _fill(rng, edge.n + rows, edge.p + columns, edge.loss, edge.penalty, design, edge.layout)
    flags = {name: bool(rng.random() < 0.5) for name in ("standardize", "intercept")}
    return case.but(alphas=edge.alphas or [0.0], **flags)


def pick(rng, names):
    return list(names)[rng.integers(len(names))]


def _fill(rng, n, p, loss, penalty, design, layout):
    X = LAYOUTS[layout](DESIGNS[design](rng, n, p))
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
    used = X[:, rng.permutation(p)[:8]]
    eta = (used - used.mean(axis=0)) / np.maximum(used.std(axis=0), 1e-9)
    eta = eta @ rng.standard_normal(used.shape[1]) / np.sqrt(used.shape[1])
    return Case(X, LOSSES[loss].target(rng, eta), loss, penalty, design, layout, {})


def _options(rng, case):
    n, p = case.X.shape
    options = {"standardize": bool(rng.random() < 0.65), "intercept": bool(rng.random() < 0.7)}
    if rng.random() < 0.3:
        options["tol"] = float(rng.choice([0.3, 1e-2, 1e-4, 1e-9, 1e-14]))
    if rng.random() < 0.45:
        kinds = rng.integers(0, 4, n), rng.uniform(0.5, 2, n), 10 ** rng.uniform(-4, 4, n)
        options["weights"] = pick(rng, kinds).astype(float)
        options["weights"][:9] += options["weights"][:9] == 0  # these rows hold every class
    if rng.random() < 0.25:
        outputs = LOSSES[case.loss].encode(case.y).shape[1]
        options["offset"] = rng.normal(0, 0.3, n if outputs == 1 else (n, outputs))
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.uniform(0.3, 3, p)
        options["penalty_factor"][rng.integers(0, p, 2)] = rng.choice([0, 1, np.inf], 2)
    if rng.random() < 0.2:
        lower, upper = rng.choice([-np.inf, -0.2, 0], p), rng.choice([np.inf, 0.3], p)
        if "penalty_factor" not in options and rng.random() < 0.3:
            lower[0] = 0.05 / (np.abs(case.X[:, 0]).max() or 1)
            upper[0] += lower[0]
        options["bounds"] = lower, upper
    return options


def _levels(rng, case):
    chance, held = rng.random(), np.any(case.options.get("bounds", [0])[0] > np.zeros(1))
    if chance < 0.1 and PENALTIES[case.penalty][0].convex and not held:
        return {"budgets": (10 ** rng.uniform(-2, 1, 2)).tolist()}
    if chance < 0.25:
        return {"alphas": [0.0]}
    if chance < 0.55:
        values = 10 ** rng.uniform(-5, 1, rng.integers(1, 7))
        return {"alphas": values.tolist() + [0.0] * (rng.random() < 0.2)}
    return {"alphas": int(rng.choice([3, 12, 12, 30, 100] if "power" not in case.penalty else [4]))}
