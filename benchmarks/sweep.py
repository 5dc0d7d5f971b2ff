"""Time what users vary, on inputs that nothing was tuned on: `python -m benchmarks.sweep`.

A case is named VARIATION/SHAPE. Fits run beside the fastest peer, which is always handed X in its
own fastest form; predictions beside scikit-learn's estimators; and `growth/...` beside the same
job at a tenth of the size.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import Lasso, LogisticRegression

import shrinkpath
from benchmarks import runner
from benchmarks.race import Timing
from benchmarks.timing import best_of, peak_bytes
from benchmarks.workloads import FORMS, Simulation, factors, neighbours, one_hot, words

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
    **across("cv-standardize", DENSE, raw_units, task="cv"),
    **across("cv-weights", ["small", "sparse"], weighted, task="cv"),
    **across("cv-l1-0.05", ["small", "wide"], task="cv", l1_ratio=0.05),
    **across("regressor-one-alpha", SHAPES, one_alpha, estimator),
    **across("regressor-cv", DENSE, estimator, given_as("pandas"), task="cv"),
    **across("classifier-one-alpha", DENSE, one_alpha, estimator, **LOGISTIC),
    **across("classifier-cv", ["small", "wide"], estimator, task="cv", **LOGISTIC),
}

# What predicts, whether it is a classifier, and the form of X.
PREDICTORS = {
    "fit": (False, "by row"),
    "fit-float32": (False, "float32"),
    "fit-pandas": (False, "pandas"),
    "fit-logistic": (True, "by row"),
    "regressor": (False, "by row"),
    "regressor-pandas": (False, "pandas"),
    "classifier": (True, "by row"),
}
PREDICTIONS = {
    f"predict-{name}/{size}": (name, rows)
    for name in PREDICTORS
    for size, rows in [("one", 1), ("million", 10**6)]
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


def time_prediction(name, budget, seed):
    predictor, rows = PREDICTIONS[name]
    classes, form = PREDICTORS[predictor]
    work = replace(SHAPES["small"], loss="logistic" if classes else "squared")(seed)
    X, new = work.X, np.random.default_rng(seed).standard_normal((rows, work.X.shape[1]))
    X, new = FORMS[form](X), FORMS[form](new)
    ours = (shrinkpath.PathClassifier if classes else shrinkpath.PathRegressor)(alpha=0.01)
    theirs = LogisticRegression() if classes else Lasso(0.01)
    method = "predict_proba" if classes else "predict"
    calls = [getattr(model.fit(X, work.y), method) for model in (ours, theirs)]
    if predictor.startswith("fit"):
        calls[0] = ours.model_.predict
    timings = [
        Timing(solver, best_of(partial(call, new), budget)[0])
        for solver, call in zip(["shrinkpath", "scikit-learn"], calls, strict=True)
    ]
    return runner.Row(name, "predict", *timings)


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
    every = [*FITS, *PREDICTIONS, *GROWTH]
    arguments = runner.parser(__doc__, every, budget=0.15).parse_args()
    names = runner.select(every, arguments.names)
    rows = runner.run({name: FITS[name] for name in names if name in FITS}, arguments)
    for name in names:
        if name in PREDICTIONS:
            rows.append(time_prediction(name, arguments.budget, arguments.seed))
            print(rows[-1], flush=True)
        elif name in GROWTH:
            print(time_growth(name, arguments.budget, arguments.seed), flush=True)
    print("\nworst first:")
    for row in sorted(rows, key=lambda row: 0 if math.isnan(row.ratio) else row.ratio)[:15]:
        print(row)
    runner.summarise("sweep", rows)


if __name__ == "__main__":
    main()
