"""The features that no path solver has, each beside what a user would otherwise run.

A builder returns our call, the baseline's name and its call. Baselines keep their default
tolerances, which are looser than ours, and where they do less work the docstring says so.
"""

import pickle
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import optimize
from sklearn import linear_model as lm
from sklearn import model_selection, preprocessing, svm

import shrinkpath
from benchmarks import pipeline
from benchmarks.tables import run_module, simulated_table, write_csv
from benchmarks.workloads import FORMS

SKLEARN = "scikit-learn"
REPEATS = 20  # of a bootstrap or a simulation


def prediction(work, rows, form, through_estimator):
    classes = work.options["loss"] == "logistic"
    new = np.random.default_rng(0).standard_normal((rows, work.X.shape[1]))
    X, new = FORMS[form](work.X), FORMS[form](new)
    kind = shrinkpath.PathClassifier if classes else shrinkpath.PathRegressor
    ours = kind(alpha=0.01).fit(X, work.y)
    theirs = (lm.LogisticRegression() if classes else lm.Lasso(0.01)).fit(X, work.y)
    method = "predict_proba" if classes else "predict"
    predict = getattr(ours, method) if through_estimator else ours.model_.predict
    return partial(predict, new), SKLEARN, partial(getattr(theirs, method), new)


def nested(work):
    """The baseline tunes on five folds, not ten, and makes no last fit to all rows."""
    X, y, scoring = work.X, work.y, "neg_mean_squared_error"
    return (
        lambda: shrinkpath.assess(X, y).value,
        SKLEARN,
        lambda: -model_selection.cross_val_score(lm.LassoCV(), X, y, scoring=scoring).mean(),
    )


def leave_one_out(work):
    X, y, alphas = work.X, work.y, np.geomspace(1e2, 1e-3, 100)
    return (
        lambda: shrinkpath.cv_path(X, y, "loo", l1_ratio=0, alphas=alphas).mean.min(),
        SKLEARN,
        lambda: -lm.RidgeCV(alphas * (len(y) - 1)).fit(X, y).best_score_,
    )


def refitted_leave_one_out(work):
    peer = lm.LassoCV(alphas=work.options["alphas"], cv=model_selection.LeaveOneOut())
    ours = partial(shrinkpath.cv_path, work.X, work.y, "loo", **work.options)
    return ours, SKLEARN, partial(peer.fit, work.X, work.y)


def approximate_leave_one_out(work):
    """No peer has it. The baseline is the ten-fold cross-validation that it replaces."""
    peer = lm.LassoCV(alphas=work.options["alphas"], cv=10)
    ours = partial(shrinkpath.cv_path, work.X, work.y, "approximate-loo", **work.options)
    return ours, SKLEARN, partial(peer.fit, work.X, work.y)


def criteria(work):
    ours = partial(shrinkpath.criteria, work.X, work.y, **work.options)
    return ours, SKLEARN, partial(lm.LassoLarsIC().fit, work.X, work.y)


def budgets(work):
    """Twenty budgets. The baseline interpolates LARS's path, which is linear between its knots."""
    X, y, least = work.X, work.y, work.options["alphas"][-1]
    most = np.abs(shrinkpath.fit_path(X, y, alphas=[least], standardize=False).coef).sum()
    limits = most * np.linspace(0.04, 0.8, 20)

    def lars():
        knots = lm.lars_path(X, y, Gram="auto", alpha_min=least, method="lasso")[2]
        spent = np.abs(knots).sum(axis=0)
        return [np.interp(limits, spent, row) for row in knots[knots.any(axis=1)]]

    return partial(shrinkpath.fit_path, X, y, budgets=limits, standardize=False), SKLEARN, lars


def _one_ridge_fit(work, loss, peer, y=None):
    y = work.y if y is None else y
    ours = partial(shrinkpath.fit_path, work.X, y, loss, 0.0, [0.01], standardize=False)
    return ours, SKLEARN, partial(peer.fit, work.X, y)


def huber(work):
    """Both estimate the residuals' scale, each in its own way."""
    return _one_ridge_fit(work, "huber", lm.HuberRegressor(alpha=0.01 * len(work.y)))


def hinge(work):
    """The baseline penalises its intercept, which makes its problem easier."""
    return _one_ridge_fit(work, "hinge", svm.LinearSVC(loss="hinge", C=100 / len(work.y)))


class Gamma(shrinkpath.Loss):
    def value(self, y, eta):
        return y * np.exp(-eta) + eta

    def gradient_hessian(self, y, eta):
        ratio = y * np.exp(-eta)
        return 1 - ratio, ratio


def own_loss(work):
    peer = lm.GammaRegressor(alpha=0.01, solver="newton-cholesky")
    return _one_ridge_fit(work, Gamma(), peer, np.exp(work.y))


def power(work):
    """Twenty alphas at the power 1.5. The baseline is L-BFGS on the Gram matrix, warm started."""
    X, y, alphas = work.X, work.y, work.options["alphas"][::5]

    def objective(coef, gram, linear, alpha):
        pull, root = gram @ coef, np.sqrt(np.abs(coef))
        value = coef @ (pull / 2 - linear) + alpha * np.sum(root**3)
        return value, pull - linear + 1.5 * alpha * np.sign(coef) * root

    def quasi_newton():
        moments, coef = (X.T @ X / len(y), X.T @ y / len(y)), np.zeros(X.shape[1])
        for alpha in alphas:
            coef = optimize.minimize(objective, coef, (*moments, alpha), "L-BFGS-B", True).x

    ours = partial(shrinkpath.fit_path, X, y, alphas=alphas, power=1.5, standardize=False)
    return ours, "SciPy", quasi_newton


def _lasso_path(X, y, alphas, weights=None):
    """The intercepts and coefficients of scikit-learn's path, which fits no intercept itself."""
    centre, level = np.average(X, 0, weights), np.average(y, 0, weights)
    root = np.ones(len(y)) if weights is None else np.sqrt(weights / weights.mean())
    coef = lm.lasso_path((X - centre) * root[:, None], (y - level) * root, alphas=alphas)[1]
    return level - centre @ coef, coef


def bootstrap(work):
    X, y, alphas = work.X, work.y, work.options["alphas"]

    def loop():
        every = np.random.default_rng(0).standard_exponential((REPEATS, len(y)))
        return [_lasso_path(X, y, alphas, weights) for weights in every]

    return partial(shrinkpath.bayesian_bootstrap, X, y, REPEATS, **work.options), SKLEARN, loop


def bias_variance(work):
    """Designs of the workload's size are drawn afresh, and fits are measured on 5,000 rows."""
    shape, alphas = work.X.shape, work.options["alphas"]
    scenario = shrinkpath.Scenario(lambda rng: rng.random(shape), lambda X: X[:, :5].sum(1), 1.0)

    def loop():
        rng = np.random.default_rng(0)
        test = rng.random((max(5000, shape[0]), shape[1]))
        truth, first, second = scenario.mean(test)[:, None], 0, 0
        for _ in range(REPEATS):
            intercept, coef = _lasso_path(*scenario.draw(rng), alphas)
            errors = test @ coef + intercept - truth
            first, second = first + errors, second + errors**2
        return np.mean(first**2, axis=0), np.mean(second, axis=0)

    return partial(shrinkpath.bias_variance, scenario, REPEATS, **work.options), SKLEARN, loop


def degree(work):
    """Degrees 1 to 5 in three columns. The baseline expands and scales once, not in each fold."""
    X, y, degrees = work.X[:, :3], work.y + np.sin(2 * work.X[:, 0]), range(1, 6)

    def loop():
        expanded = (np.hstack([X**k for k in range(1, d + 1)]) for d in degrees)
        return [lm.LassoCV(cv=10).fit(preprocessing.scale(Z), y) for Z in expanded]

    return partial(shrinkpath.cv_degree, X, y, degrees), SKLEARN, loop


def normal(work):
    from statsmodels.api import Logit, add_constant

    ours = partial(shrinkpath.normal_approximation, work.X, work.y, "logistic")
    return ours, "statsmodels", lambda: Logit(work.y, add_constant(work.X)).fit(disp=0).bse


def table_fit(rows, numbers, levels, seed, classes=False):
    """Here and below, the baseline gives no intervals, for coefficients or for predictions."""
    table = simulated_table(rows, numbers, levels, classes, seed)
    return partial(shrinkpath.fit, table, "y"), SKLEARN, partial(pipeline.fit, table, "y")


table_classes = partial(table_fit, classes=True)


def _fitted(rows, numbers, levels, seed):
    """Our model and the baseline's, and new rows for them."""
    table, new = (simulated_table(n, numbers, levels, seed=seed) for n in (300, rows))
    theirs, _ = pipeline.fit(table, "y", nested=False)
    return shrinkpath.fit(table, "y"), theirs, new.drop(columns="y")


def table_predict(*shape):
    ours, theirs, new = _fitted(*shape)
    return partial(ours.predict, new), SKLEARN, partial(theirs.predict, new)


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def _files():
    return (Path(_scratch().name, name) for name in ("table.csv", "model.json", "model.pickle"))


def command_fit(rows, numbers, levels, seed):
    """Each is a new process, so the times include Python's start and its imports."""
    table, ours, theirs = _files()
    write_csv(simulated_table(rows, numbers, levels, seed=seed), table)
    return (
        partial(run_module, "shrinkpath", "fit", table, "--target", "y", "--model", ours),
        SKLEARN,
        partial(run_module, "benchmarks.pipeline", "fit", table, "y", theirs),
    )


def command_predict(*shape):
    (model, peer, new), (table, ours, theirs) = _fitted(*shape), _files()
    write_csv(new, table)
    model.save(ours)
    theirs.write_bytes(pickle.dumps(peer))
    return (
        partial(run_module, "shrinkpath", "predict", ours, table),
        SKLEARN,
        partial(run_module, "benchmarks.pipeline", "predict", theirs, table),
    )
