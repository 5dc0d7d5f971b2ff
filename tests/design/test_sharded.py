"""Dask arrays give what the same rows give in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, ShuffleSplit

import shrinkpath
from shrinkpath import assess, cv_path, fit_path
from shrinkpath.validation.splitting.buckets import Dealer

LOSSES = ["squared", "huber", "logistic", "softmax", "poisson"]
CHUNKS = (7, 0, 293, 1, 299)  # uneven, one empty, and most lack a class
WEIGHTS = np.arange(600) % 4
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(WEIGHTS))
TIGHT = {"alphas": 8, "tol": 1e-12}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(values, chunks=CHUNKS):
    return da.from_array(values, (chunks, *values.shape[1:]))


def of_unknown_size(values):
    return cut(values)[cut(np.ones(600, bool))]


def assert_same_path(ours, theirs, atol=2e-5):
    assert_allclose(ours.alphas, theirs.alphas, rtol=1e-6)
    assert_allclose(ours.coef * ours.deviation, theirs.coef * theirs.deviation, atol=atol)
    assert_allclose(ours.intercept, theirs.intercept, atol=100 * atol)


@pytest.mark.parametrize("loss", LOSSES)
def test_path(data, loss):
    X, y = data[0], data[1][loss]
    offset = None if loss == "softmax" else np.sin(np.arange(600)) / 4
    options = {"loss": loss, "l1_ratio": 0.7, "offset": offset, **TIGHT}
    path = fit_path(cut(X), cut(y, (100, 500)), weights=cut(WEIGHTS), **options)
    assert_same_path(path, fit_path(X, y, weights=WEIGHTS, **options))
    assert_array_equal(path.classes, np.unique(y) if loss in ("logistic", "softmax") else None)


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0},
        {"alphas": [0.1, 0]},
        {"intercept": False, "standardize": False},
        {"penalty_factor": [0, 1, 2, np.inf, 1, 1], "bounds": (-0.02, 2)},
        {"budgets": [0.1, 1], "alphas": 100},
        {"power": 1.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_path_options(data, loss, options):
    X, y, options = data[0], data[1][loss], {"loss": loss, **TIGHT, **options}
    assert_same_path(fit_path(cut(X), y, **options), fit_path(X, y, **options))


@pytest.mark.parametrize("y_as", [of_unknown_size, np.asarray, lambda y: cut(y, (120,) * 5)])
def test_chunks_of_unknown_size(data, y_as):
    X, y = data[0], data[1]["squared"]
    unknown = of_unknown_size(X).rechunk({1: 4})
    cv = cv_path(unknown, y_as(y), FOLDS, alphas=8)
    assert_allclose(cv.mean, cv_path(X, y, FOLDS, alphas=8).mean, rtol=1e-12)
    assert np.isnan(unknown.shape[0])  # the user's array is as it was


@pytest.mark.parametrize("loss", LOSSES)
def test_cross_validation(data, loss):
    X, y = data[0], data[1][loss]
    options = {"loss": loss, "weights": WEIGHTS, **TIGHT}
    ours, theirs = cv_path(cut(X), cut(y), FOLDS, **options), cv_path(X, y, FOLDS, **options)
    assert_same_path(ours.path, theirs.path)
    for curve in ("mean", "se", "training"):
        assert_allclose(getattr(ours, curve), getattr(theirs, curve), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 5, "l1_ratio": [1, 0.5, 0]},
        {"cv": 0.3, "groups": np.arange(600) // 7},
        {"cv": ShuffleSplit(12, test_size=0.5, random_state=0), "metric": "mae"},
        {"cv": shrinkpath.TimeOrdered(3)},
        {"cv": shrinkpath.Split()},
    ],
    ids=["ratios", "groups", "many buckets", "time", "split"],
)
def test_a_target_in_memory_gets_the_folds_that_it_would_there(data, options):
    X, y = data[0], data[1]["squared"]
    ours, theirs = cv_path(cut(X), y, alphas=8, **options), cv_path(X, y, alphas=8, **options)
    assert_allclose([ours.mean, ours.se], [theirs.mean, theirs.se], rtol=1e-9)
    assert_same_path(ours.path, theirs.path, 1e-10)


def test_a_class_that_a_training_fold_lacks(data):
    X, y = data[0], np.append(data[1]["softmax"][:-1], 7)
    options = {"loss": "softmax", "alphas": [0.1, 0.02], "tol": 1e-12}
    ours, theirs = cv_path(cut(X), cut(y), FOLDS, **options), cv_path(X, y, FOLDS, **options)
    assert_allclose(ours.mean, theirs.mean, rtol=1e-4)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("squared", {"groups": np.arange(600) // 3}),
        ("squared", {"outer": FOLDS, "cv": KFold(4, shuffle=True, random_state=1)}),
        ("squared", {"outer": ShuffleSplit(3, random_state=0), "cv": 3, "intercept": False}),
        ("logistic", {"outer": 2, "cv": 2, "alphas": [0.05, 0.03]}),
        ("huber", {"outer": 0.3, "cv": 2, "alphas": [0.05]}),
    ],
)
def test_assessment(data, loss, options):
    X, y, options = data[0], data[1][loss], {"loss": loss, **TIGHT, **options}
    ours, theirs = assess(cut(X), y, **options), assess(X, y, **options)
    for figure in ("value", "lower", "upper", "baseline"):
        assert getattr(ours, figure) == pytest.approx(getattr(theirs, figure), rel=1e-5)


def test_dealt_folds_are_those_of_the_dealer(data):
    X, y = data[0], data[1]["logistic"]
    dealer = Dealer((4,), int(np.random.default_rng(3).integers(2**63)), True)
    parts = np.split(y, np.cumsum(CHUNKS)[:-1])
    fold = np.concatenate([dealer(len(y), y, None, (k, 0))[0] for k, y in enumerate(parts)])
    assert np.ptp(np.bincount(fold[y == "yes"])) <= 6
    pairs = [(fold != k, fold == k) for k in range(4)]
    ours = cv_path(cut(X), cut(y), 4, seed=3, loss="logistic", **TIGHT)
    assert_allclose(ours.mean, cv_path(X, y, pairs, loss="logistic", **TIGHT).mean, rtol=1e-5)


def test_dealt_groups_stay_whole_across_shards():
    rng, group = np.random.default_rng(0), np.arange(600) % 40
    X, y = np.eye(40)[group], rng.standard_normal(40)[group]  # only a leak could predict y
    assert assess(cut(X), cut(y), groups=cut(group), alphas=8).value > 0.8 * y.var()
    assert assess(cut(X), cut(y), alphas=8).value < 0.01 * y.var()


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_a_dask_frame_with_text_labels(data):
    frame = pd.DataFrame(data[0]).add_prefix("x").assign(label=data[1]["logistic"])
    lazy = dd.from_pandas(frame, 4).query("index < 150 or index >= 300")  # one part is empty
    X, y, options = lazy.drop(columns="label"), lazy["label"], {"loss": "logistic", "alphas": [0.1]}
    ours, theirs = cv_path(X, y, 2, **options).path, fit_path(X.compute(), y.compute(), **options)
    assert_same_path(ours, theirs)
    assert (ours.names, list(ours.classes)) == (theirs.names, ["no", "yes"])


def test_a_column_far_from_zero(data):
    X, y = data[0] + [1e9, 0, 0, 0, 0, 0], data[1]["squared"]
    ours = cv_path(cut(X), cut(y), FOLDS, alphas=8)
    theirs = cv_path(X - [1e9, 0, 0, 0, 0, 0], y, FOLDS, alphas=8)
    assert_allclose(ours.path.coef, theirs.path.coef, atol=1e-11)
    assert_allclose(ours.mean, theirs.mean, rtol=1e-7)


def test_constant_columns_ignored_rows_and_other_types(data):
    X, y = np.c_[data[0], np.full(600, 0.1)], data[1]["squared"]
    wild = np.where(WEIGHTS[:, None] > 0, X, 1e200)
    assert_same_path(
        fit_path(cut(wild), y, weights=WEIGHTS), fit_path(X, y, weights=WEIGHTS), 1e-11
    )
    for values in ((X + 1e4).astype("f4"), (X * 20).astype("i2"), np.asfortranarray(X)):
        assert_same_path(fit_path(cut(values), y), fit_path(values, y), 1e-9)


def test_ill_conditioned_least_squares():
    t = np.arange(1990.0, 2021)
    X = cut(np.c_[t, t**2, t**3], (2, 20, 9))
    fit = fit_path(X, ((t - 2005) / 10) ** 3, alphas=[0])[0]
    assert_allclose(fit.coef, [12060.075, -6.015, 0.001], rtol=1e-7)


def counted(data, loss):
    """X and y from one source, and the list of its reads."""
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    table = cut(np.c_[data[0], data[1][loss]], (600,)).map_blocks(read, meta=np.empty((0, 0)))
    return table[:, :-1], table[:, -1], reads


@pytest.mark.parametrize(
    ("call", "options", "passes"),
    [
        (fit_path, {}, 1),
        (cv_path, {"l1_ratio": [1, 0.5]}, 1),
        (cv_path, {"cv": FOLDS}, 1),
        (assess, {}, 2),
    ],
)
def test_squared_loss_reads_the_rows_once(data, call, options, passes):
    X, y, reads = counted(data, "squared")
    assert call(X, y, **options).passes == len(reads) == passes


def test_folds_share_their_passes(data):
    X, y, reads = counted(data, "poisson")
    alone = fit_path(X, y, loss="poisson").passes
    assert alone == len(reads) < 60
    assert cv_path(X, y, loss="poisson").passes < 1.5 * alone


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_nan_is_named(data, loss, weights):
    X = data[0].copy()
    X[312, 4] = np.nan
    with pytest.raises(ValueError, match=r"chunk 4, which starts at row 301: X\[11, 4\] is NaN"):
        cv_path(cut(X), data[1][loss], loss=loss, weights=weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": cut(np.where(np.arange(600) == 9, np.inf, 1))}, r"chunk 2.* y\[2\] is inf"),
        ({"y": cut(np.where(WEIGHTS, 1, np.nan)), "loss": "logistic"}, r"chunk .* is NaN"),
        ({"y": np.ones(599)}, "600 in all"),
        ({"y": cut(np.ones((600, 2)))}, "y has the shape"),
        ({"weights": cut(WEIGHTS - 1)}, r"weights\[\d\] is negative"),
        ({"weights": cut(0 * WEIGHTS)}, "no rows of positive weight"),
        ({"offset": cut(np.ones((600, 3)))}, "offset has the shape"),
        ({"y": cut(np.ones(600)), "loss": "logistic"}, "only one class"),
        ({"y": cut(WEIGHTS - 1), "loss": "poisson"}, "negative value -1"),
        ({"X": cut(np.ones(600))}, "X has the shape"),
        ({"X": cut(np.ones((600, 2), complex))}, "real numbers"),
        ({"X": cut(np.c_[WEIGHTS * 1e200])}, "overflow"),
        ({"X": da.ones((600, 20_000))}, "the limit is 10,000"),
        ({"loss": "absolute"}, "Absolute loss needs all rows in memory"),
        ({"cv": "loo"}, "'loo' needs all rows in memory"),
        ({"metric": "auc"}, "'auc' needs all rows in memory"),
    ],
)
def test_bad_or_unsupported_input(data, change, message):
    with pytest.raises(ValueError, match=message):
        cv_path(**{"X": cut(data[0]), "y": cut(data[1]["squared"]), **change})


def test_nothing_gathers_a_dask_array(data):
    X, y, reads = counted(data, "squared")
    fit = fit_path(data[0], data[1]["squared"])[-1]
    for call in (fit.predict, lambda X: shrinkpath.PathRegressor().fit(X, y)):
        with pytest.raises(ValueError, match="X is a Dask collection"):
            call(X)
    assert not reads
    assert_allclose(X.map_blocks(fit.predict, drop_axis=1, dtype=float), fit.predict(data[0]))


@pytest.mark.parametrize("prior", ["normal", "laplace", "flat"])
def test_squared_loss_has_its_exact_posterior_from_one_pass(data, prior):
    X, y, reads = counted(data, "squared")
    ours = shrinkpath.posterior(X, y, prior=prior, draws=200)
    theirs = shrinkpath.posterior(data[0], data[1]["squared"], prior=prior, draws=200)
    assert len(reads) == 1
    assert_allclose(ours.coef.mean((0, 1)), theirs.coef.mean((0, 1)), atol=0.1)
    assert_allclose(ours.coef.std((0, 1)), theirs.coef.std((0, 1)), rtol=0.12)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("logistic", {}),
        ("poisson", {"alpha": 0.02, "offset": np.ones(600)}),
        ("softmax", {"prior": "normal", "alpha": 0.01, "penalty_factor": [0, 1, 1, 1, 1, 1]}),
    ],
)
def test_the_normal_approximation_is_near_the_sampled_posterior(data, loss, options):
    X, y = data[0], data[1][loss]
    ours, theirs = (shrinkpath.posterior(X, y, loss, **options) for X in (cut(X), X))
    for name in ("coef", "intercept"):
        draws, exact = getattr(ours, name), getattr(theirs, name)
        assert (np.abs(draws.mean((0, 1)) - exact.mean((0, 1))) < 0.3 * exact.std((0, 1))).all()
        assert_allclose(draws.std((0, 1)), exact.std((0, 1)), rtol=0.12)


def test_hubers_approximation_has_the_variance_of_its_estimate(data):
    X, y = data[0], data[1]["huber"]
    post = shrinkpath.posterior(cut(X), y, shrinkpath.Huber(1.5), prior="flat")
    fit = fit_path(X, y, shrinkpath.Huber(1.5), alphas=[0])[0]
    slope, Z = np.clip(y - fit.predict(X), -1.5, 1.5), X - X.mean(axis=0)
    variance = np.mean(slope**2) / np.mean(np.abs(slope) < 1.5) ** 2 * np.linalg.inv(Z.T @ Z)
    assert_allclose(post.coef.std((0, 1)), np.sqrt(variance.diagonal()), rtol=0.12)
    assert (np.abs(post.coef.mean((0, 1)) - fit.coef) < 0.1 * post.coef.std((0, 1))).all()


def test_improper_posteriors_and_the_bootstrap_are_refused(data):
    X = data[0]
    with pytest.raises(shrinkpath.NoOptimumError):
        shrinkpath.posterior(cut(X), X[:, 0] > 3, "logistic", prior="flat")
    with pytest.raises(ValueError, match="bootstrap needs all rows in memory"):
        shrinkpath.bayesian_bootstrap(cut(X), data[1]["squared"])


def test_cv_degree_is_refused(data):
    with pytest.raises(ValueError, match="cv_degree needs all rows in memory"):
        shrinkpath.cv_degree(cut(data[0]), data[1]["squared"])
