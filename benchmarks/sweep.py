"""Time what users vary, on inputs that nothing was tuned on: `python -m benchmarks.sweep`.

A case is named VARIATION/SHAPE. Fits run beside the fastest peer, which is always handed X in its
own fastest form. Predictions and the other features run beside the baselines that `features`
states, and `growth/...` beside the same job at a tenth of the size.
"""

import math
import warnings
from dataclasses import replace
from functools import partial

import numpy as np

import shrinkpath
from benchmarks import features, runner
from benchmarks.race import Timing
from benchmarks.timing import best_of, peak_bytes
from benchmarks.workloads import Simulation, factors, neighbours, one_hot, words

SHAPES = {
    "small": Simulation(200, 24, 1e-3, (factors, 0.3), effects=8),
    "tall": Simulation(12_000, 120, 1e-3, (factors, 0.3), effects=25),
    "wide": Simulation(150, 4000, 2e-2, (neighbours, 0.6), effects=12),
    "sparse": Simulation(5000, 8000, 2e-2, (words, 40), effects=60, strength=4),
}
DENSE = ["small", "tall", "wide"]
LOGISTIC = {"loss": "logistic"}


def given_as(form):
    return lambda work: replace(work, form=form)


def with_options(**options):
    return lambda work: work.vary(**options)


def weighted(work):
    return work.vary(weights=np.random.default_rng(1).gamma(2, size=len(work.y)))


def raw_units(work):
    """The default call: columns in units of their own, by row, for the solver to standardise."""
    rng, p = np.random.default_rng(1), work.X.shape[1]
    X = (work.X + rng.uniform(0, 5, p)) * rng.lognormal(0, 2, p)
    return replace(work.vary(X=X, standardize=True), form="by row")


def one_alpha(work):
    return work.vary(alphas=work.options["alphas"][[60]])


def estimator(work):
    return replace(work, interface="estimator")


def dense_one_hot(rng, n, p, variables):
    return one_hot(rng, n, p, variables).toarray()


def case(shape, *changes, task="path", **recipe):
    """A builder of one shape's workload, with its recipe and then its contents changed."""

    def build(seed):
        work = replace(SHAPES[shape], **recipe)(seed)
        for change in changes:
            work = change(work)
        return work

    return build, [task]


def across(name, shapes, *changes, **options):
    return {f"{name}/{shape}": case(shape, *changes, **options) for shape in shapes}


FITS = {
    **across("fortran-order", SHAPES),
    **across("c-order", SHAPES, given_as("by row")),
    **across("float32", DENSE, given_as("float32")),
    **across("pandas", DENSE, given_as("pandas")),
    **across("polars", DENSE, given_as("polars")),
    **across("weights", SHAPES, weighted),
    **across("standardize", DENSE, raw_units),
    **across("bounds", DENSE, with_options(bounds=(-0.05, 0.15))),
    **across("positive", DENSE, with_options(bounds=(0, np.inf))),
    **across("l1-ratio-0.05", SHAPES, l1_ratio=0.05),
    **across("ridge", SHAPES, l1_ratio=0.0, depth=1e-4),
    **across("one-alpha", SHAPES, one_alpha),
    **across("correlation-0.99", DENSE, columns=(neighbours, 0.99)),
    **across("one-hot", ["small", "tall"], columns=(dense_one_hot, 6)),
    "one-hot/sparse": case("sparse", columns=(one_hot, 8), n=20_000, p=2000),
    "n-near-p/small": case("small", n=60, p=60),
    "n-near-p/large": case("wide", n=600, p=600, depth=1e-3),
    "many-columns/small": case("sparse", n=500, p=50_000, effects=10, depth=0.1),
    "many-columns/million": case("sparse", n=20_000, p=10**6, depth=0.05),
    "20-classes/small": case("small", loss="softmax", classes=20, n=400, depth=1e-2),
    "20-classes/large": case("tall", loss="softmax", classes=20, n=2500, p=60, depth=2e-2),
    **across("logistic-standardize", DENSE, raw_units, **LOGISTIC),
    **across("logistic-weights", ["small", "tall", "sparse"], weighted, **LOGISTIC),
    **across("logistic-bounds", ["small", "tall"], with_options(bounds=(-0.2, 0.4)), **LOGISTIC),
    **across("logistic-l1-0.05", DENSE, l1_ratio=0.05, **LOGISTIC),
    **across("logistic-one-alpha", DENSE, one_alpha, **LOGISTIC),
    **across("logistic-corr-0.99", ["small", "tall"], columns=(neighbours, 0.99), **LOGISTIC),
    **across("poisson-float32", DENSE, given_as("float32"), loss="poisson", strength=0.7),
    **across("median-one-alpha", ["small", "tall"], one_alpha, loss="absolute"),
    "median/tiny": case("small", loss="absolute", n=60, p=5),
    "median/small": case("small", loss="absolute"),
    **across("cv-standardize", DENSE, raw_units, task="cv"),
    **across("cv-weights", ["small", "sparse"], weighted, task="cv"),
    **across("cv-l1-0.05", ["small", "wide"], task="cv", l1_ratio=0.05),
    **across("regressor-one-alpha", SHAPES, one_alpha, estimator),
    **across("regressor-cv", DENSE, estimator, given_as("pandas"), task="cv"),
    **across("classifier-one-alpha", DENSE, one_alpha, estimator, **LOGISTIC),
    **across("classifier-cv", ["small", "wide"], estimator, task="cv", **LOGISTIC),
}


def duels(name, build, shapes, **recipe):
    """For each shape, a builder of our call, the baseline's name and its call."""
    return {
        f"{name}/{shape}": lambda seed, shape=shape: build(replace(SHAPES[shape], **recipe)(seed))
        for shape in shapes
    }


def predictions(name, form="by row", **recipe):
    small = replace(SHAPES["small"], **recipe)
    return {
        f"predict-{name}/{size}": lambda seed, rows=rows: features.prediction(
            small(seed), rows, form, through_estimator=not name.startswith("fit")
        )
        for size, rows in [("one", 1), ("million", 10**6)]
    }


def tables(name, build, **sizes):
    return {f"{name}/{size}": partial(build, *shape) for size, shape in sizes.items()}


ROWS = ["small", "tall"]
DUELS = {
    **predictions("fit"),
    **predictions("fit-float32", "float32"),
    **predictions("fit-pandas", "pandas"),
    **predictions("fit-logistic", **LOGISTIC),
    **predictions("regressor"),
    **predictions("regressor-pandas", "pandas"),
    **predictions("classifier", **LOGISTIC),
    **duels("assess", features.nested, ROWS),
    **duels("loo-ridge", features.leave_one_out, DENSE),
    **duels("loo-lasso", features.refitted_leave_one_out, ["small"]),
    **duels("approximate-loo", features.approximate_leave_one_out, DENSE),
    **duels("criteria", features.criteria, ROWS),
    **duels("budgets", features.budgets, DENSE),
    **duels("huber", features.huber, ROWS, loss="absolute"),
    **duels("hinge", features.hinge, ROWS, **LOGISTIC),
    **duels("power", features.power, ROWS),
    **duels("own-loss", features.own_loss, ROWS),
    **duels("bootstrap", features.bootstrap, ROWS),
    **duels("bias-variance", features.bias_variance, ROWS),
    **duels("degree", features.degree, ROWS),
    **duels("normal", features.normal, ROWS, **LOGISTIC),
    # Rows, numeric columns and levels.
    **tables("table-fit", features.table_fit, small=(300, 8, 5), large=(20_000, 15, 20)),
    **tables("table-fit", features.table_fit, levels=(6000, 5, 1200)),
    **tables("table-classes", features.table_classes, small=(300, 8, 5), large=(3000, 10, 8)),
    **tables("table-predict", features.table_predict, one=(1, 8, 5), million=(10**6, 8, 5)),
    **tables("command-fit", features.command_fit, small=(300, 8, 5), large=(40_000, 15, 20)),
    **tables("command-predict", features.command_predict, one=(1, 8, 5), million=(10**6, 8, 5)),
}

# A shape, changes to its recipe, the side that grows, and the function that is timed.
GROWTH = {
    "growth/rows": ("tall", {}, "n", "fit_path"),
    "growth/columns": ("wide", {}, "p", "fit_path"),
    "growth/sparse-rows": ("sparse", {}, "n", "fit_path"),
    "growth/sparse-columns": ("sparse", {}, "p", "fit_path"),
    "growth/ridge-columns": ("wide", {"l1_ratio": 0.0}, "p", "fit_path"),
    "growth/logistic-rows": ("tall", LOGISTIC | {"n": 5000}, "n", "fit_path"),
    "growth/logistic-columns": ("wide", LOGISTIC, "p", "fit_path"),
    "growth/softmax-rows": ("small", {"loss": "softmax", "classes": 4}, "n", "fit_path"),
    "growth/median-rows": ("small", {"loss": "absolute", "n": 2000}, "n", "fit_path"),
    "growth/cv-rows": ("tall", {}, "n", "cv_path"),
    "growth/cv-columns": ("wide", {}, "p", "cv_path"),
}


def time_duel(name, budget, seed):
    ours, peer, theirs = DUELS[name](seed)
    with warnings.catch_warnings(action="ignore"):
        ours()  # compiles
        mine = Timing("shrinkpath", best_of(ours, budget)[0])
        return runner.Row(name, "call", mine, Timing(peer, best_of(theirs, budget)[0]))


def time_growth(name, budget, seed):
    shape, changes, side, function = GROWTH[name]
    recipe, costs = replace(SHAPES[shape], **changes), []
    for factor in (1, 10):
        work = replace(recipe, **{side: factor * getattr(recipe, side)})(seed)
        call = partial(getattr(shrinkpath, function), work.X, work.y, **work.options)
        call()  # compiles
        costs.append((best_of(call, budget)[0], peak_bytes(call) / 1e6))
    (seconds, megabytes), (more_seconds, more_megabytes) = costs
    return (
        f"{name:30} time {more_seconds / seconds:5.1f}× (to {more_seconds:.3g} s), "
        f"memory {more_megabytes / megabytes:5.1f}× (to {more_megabytes:.3g} MB)"
    )


def main():
    every = [*FITS, *DUELS, *GROWTH]
    arguments = runner.parser(__doc__, every, budget=0.15).parse_args()
    names = runner.select(every, arguments.names)
    rows = runner.run({name: FITS[name] for name in names if name in FITS}, arguments)
    for name in names:
        if name in DUELS:
            rows.append(time_duel(name, arguments.budget, arguments.seed))
            print(rows[-1], flush=True)
        elif name in GROWTH:
            print(time_growth(name, arguments.budget, arguments.seed), flush=True)
    print("\nworst first:")
    for row in sorted(rows, key=lambda row: 0 if math.isnan(row.ratio) else row.ratio)[:15]:
        print(row)
    runner.summarise("sweep", rows)


if __name__ == "__main__":
    main()
