import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from shrinkpath import Huber, Split, cv_path, fit_path

ALPHAS = np.array([0.5, 0.1, 0.02])


def squared(y, predicted, w):
    return np.average((y - predicted) ** 2, weights=w)


def by_copying(X, y, splits, error=squared, weights=None, offset=None, **options):
    """Each fold's error and weight, and the held-out predictions, from fits to copied rows."""
    w = np.ones(len(y)) if weights is None else weights
    errors, totals, predictions = [], [], []
    for train, test in splits:
        fit_offset, test_offset = (None if offset is None else offset[r] for r in (train, test))
        path = fit_path(X[train], y[train], weights=w[train], offset=fit_offset, **options)
        predictions.append(path.predict(X[test], test_offset))
        errors.append([error(y[test], row, w[test]) for row in predictions[-1]])
        totals.append(w[test].sum())
    return np.array(errors), np.array(totals), predictions


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("p", [6, 300])
@pytest.mark.parametrize("seed", range(4))
def test_squared_loss_equals_fits_to_copied_rows(form, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50, p)) * (rng.random((50, p)) < 0.6) * rng.uniform(0.5, 3, p)
    y = X[:, :3].sum(axis=1) + rng.standard_normal(50) + 3
    options = {
        "alphas": ALPHAS[rng.permutation(3)],
        "l1_ratio": [1, 0.5, 0, 1][seed],
        "weights": rng.uniform(0.1, 3, 50) if seed % 2 else None,
        "offset": rng.standard_normal(50) if seed > 1 else None,
        "penalty_factor": np.r_[0, np.inf, rng.uniform(0.5, 2, p - 2)] if seed == 1 else None,
        "bounds": (-0.1, 0.7) if seed == 3 else None,
        "standardize": seed != 2,
        "intercept": seed != 3,
        "tol": 1e-12,
    }
    splits = list(KFold(4, shuffle=True, random_state=0).split(X))
    cv = cv_path(form(X), y, cv=splits, **options)

    errors, totals, predictions = by_copying(X, y, splits, **options)
    mean = np.average(errors, axis=0, weights=totals)
    assert_allclose(cv.mean, mean, rtol=1e-5 if form is sparse.csr_array else 1e-8)
    assert_allclose(cv.se**2, np.average((errors - mean) ** 2, 0, totals) / 3, rtol=1e-3)
    path = fit_path(form(X), y, **options)
    assert_allclose(cv.path.coef, path.coef, atol=1e-5)
    assert_array_equal(cv.best.coef, cv.path.coef[mean.argmin()])
    fitted = path.predict(X, options["offset"])
    assert_allclose(cv.training, [squared(y, f, options["weights"]) for f in fitted], rtol=1e-4)
    for (_, test), predicted in zip(splits, predictions, strict=True):
        assert_allclose(cv.out_of_fold[test], predicted[mean.argmin()], atol=1e-4)


def test_two_dimensional_search_agrees_with_scikit_learn(small):
    ratios, alphas = [0.2, 1.0, 0.6], np.geomspace(1, 0.01, 12)
    cv = cv_path(small.X, small.y, small.splits, l1_ratio=ratios, alphas=alphas, standardize=False)
    peer = ElasticNetCV(l1_ratio=ratios, alphas=alphas, cv=small.splits, tol=1e-13)
    peer.fit(small.X, small.y)
    assert cv.alphas.shape == cv.se.shape == cv.training.shape == (3, 12)
    assert_allclose(cv.mean, peer.mse_path_.mean(axis=2), rtol=1e-8)
    assert (cv.best.l1_ratio, cv.best.alpha) == (peer.l1_ratio_, peer.alpha_)
    assert cv.mean[cv.index] == cv.mean.min()
    assert_allclose(cv.best.coef, peer.coef_, atol=1e-8)


def test_one_se_is_the_largest_alpha_within_a_standard_error(small):
    cv = cv_path(small.X, small.y)
    best = cv.mean.argmin()
    assert (
        cv.one_se.alpha == cv.alphas[cv.mean <= cv.mean[best] + cv.se[best]].max() > cv.best.alpha
    )
    assert_allclose(cv.alphas, fit_path(small.X, small.y).alphas)


def ovr_auc(y, predicted, w):
    return metrics.roc_auc_score(y, predicted, sample_weight=w, multi_class="ovr")


def weighted(function, **options):
    return lambda y, predicted, w: function(y, predicted, sample_weight=w, **options)


@pytest.mark.parametrize(
    ("loss", "metric", "error"),
    [
        ("squared", "mae", weighted(metrics.mean_absolute_error)),
        ("squared", "deviance", squared),
        ("squared", metrics.mean_absolute_error, weighted(metrics.mean_absolute_error)),
        ("squared", lambda y, f: (y - f) ** 4, lambda y, f, w: np.average((y - f) ** 4, weights=w)),
        ("poisson", None, weighted(metrics.mean_poisson_deviance)),
        ("poisson", "mse", squared),
        ("logistic", None, weighted(metrics.log_loss)),
        ("logistic", metrics.log_loss, weighted(metrics.log_loss)),
        ("logistic", "mse", weighted(metrics.brier_score_loss, pos_label="yes")),
        ("logistic", "deviance", lambda y, f, w: 2 * metrics.log_loss(y, f, sample_weight=w)),
        ("logistic", "auc", weighted(metrics.roc_auc_score)),
        ("logistic", "zero-one", lambda y, f, w: np.average((f > 0.5) != (y == "yes"), weights=w)),
        ("softmax", None, weighted(metrics.log_loss)),
        ("softmax", "auc", ovr_auc),
        ("softmax", "zero-one", lambda y, f, w: np.average(f.argmax(axis=1) != y, weights=w)),
        (Huber(1e3), None, lambda y, f, w: squared(y, f, w) / 2),
    ],
)
def test_metrics_agree_with_scikit_learn(small, loss, metric, error):
    y = {
        "poisson": np.floor(np.exp(small.y / 3)),
        "logistic": np.where(small.y > 0, "yes", "no"),
        "softmax": np.digitize(small.y, np.quantile(small.y, [1 / 3, 2 / 3])),
    }.get(loss, small.y)
    options = {"loss": loss, "alphas": ALPHAS, "weights": small.w + 1.0}
    cv = cv_path(small.X, y, small.splits, metric=metric, **options)
    errors, totals, _ = by_copying(small.X, y, small.splits, error, **options)
    mean = np.average(errors, axis=0, weights=totals)
    assert_allclose(cv.mean, mean, rtol=1e-6)
    assert cv.best.alpha == ALPHAS[mean.argmax() if metric == "auc" else mean.argmin()]


@pytest.mark.parametrize(
    "splitter",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(4, random_state=0),
        RepeatedKFold(n_repeats=2, random_state=0),
    ],
)
def test_splits_that_are_no_partition(small, splitter):
    cv = cv_path(small.X, small.y, splitter, alphas=ALPHAS)
    splits = list(splitter.split(small.X))
    errors, totals, _ = by_copying(small.X, small.y, splits, alphas=ALPHAS)
    assert_allclose(cv.mean, np.average(errors, axis=0, weights=totals))
    tested = np.unique(np.concatenate([test for _, test in splits]))
    assert_array_equal(np.flatnonzero(~np.isnan(cv.out_of_fold)), tested)


def test_repeated_training_rows_count_repeatedly(small):
    splits = [(np.r_[0:30, 0:10, 0:5], np.r_[30:60]), (np.r_[20:60, 50:60], np.r_[0:20])]
    errors, totals, _ = by_copying(small.X, small.y, splits, alphas=ALPHAS)
    cv = cv_path(small.X, small.y, iter(splits), alphas=ALPHAS)
    assert_allclose(cv.mean, np.average(errors, axis=0, weights=totals))


@pytest.mark.parametrize("metric", [None, lambda y, f: np.mean((y - f) ** 2)])
def test_one_split_takes_its_standard_error_from_the_rows(small, metric):
    cv = cv_path(small.X, small.y, [(range(40), range(40, 60))], metric=metric, alphas=ALPHAS)
    predicted = fit_path(small.X[:40], small.y[:40], alphas=ALPHAS).predict(small.X[40:])
    errors = (small.y[40:] - predicted) ** 2
    assert_allclose(cv.mean, errors.mean(axis=1))
    assert_allclose(cv.se, errors.std(axis=1, ddof=1) / np.sqrt(20))


def test_a_three_way_split_never_reads_its_test_rows(small):
    split = Split(range(30), range(30, 45), range(45, 60))
    small.y[45:] = 1e6
    cv = cv_path(small.X, small.y, split)
    plain = cv_path(small.X[:45], small.y[:45], [(range(30), range(30, 45))])
    assert_allclose(cv.mean, plain.mean)
    assert_allclose(cv.best.coef, plain.best.coef)


def test_each_fold_is_scaled_from_its_own_rows(small):
    assert_allclose(cv_path(small.X, small.y, small.splits, alphas=[0.1]).mean, 1.11209, rtol=1e-5)
    small.X[0, 0] = 100
    assert_allclose(cv_path(small.X, small.y, small.splits, alphas=[0.1]).mean, 710.538, rtol=1e-5)


@pytest.mark.parametrize("loss", ["squared", Huber(1.0)])
def test_held_out_rows_never_change_their_folds_fit(small, loss):
    before = cv_path(small.X, small.y, small.splits, loss=loss, alphas=[0.1]).out_of_fold
    small.X[0], small.y[small.fold == 0] = 1e12, 1e9
    after = cv_path(small.X, small.y, small.splits, loss=loss, alphas=[0.1]).out_of_fold
    assert_allclose(after[5::5], before[5::5], rtol=1e-10)


def test_integer_weights_equal_repeated_rows(small):
    X, y, fold = (np.repeat(v, small.w, axis=0) for v in (small.X, small.y, small.fold))
    repeated = cv_path(X, y, [(fold != k, fold == k) for k in range(5)])
    small.X[small.w == 0] = 1e200
    for scale in (1, 1e-12):
        cv = cv_path(small.X, small.y, small.splits, weights=small.w * scale)
        assert_allclose([cv.alphas, cv.mean, cv.se], [repeated.alphas, repeated.mean, repeated.se])


def test_a_fold_of_zero_weight_is_passed_over(small):
    cv = cv_path(small.X, small.y, small.splits, weights=small.fold > 0, alphas=ALPHAS)
    kept = small.fold > 0
    splits = [(small.fold[kept] != k, small.fold[kept] == k) for k in range(1, 5)]
    assert_allclose(cv.mean, cv_path(small.X[kept], small.y[kept], splits, alphas=ALPHAS).mean)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_shifts_and_units_change_nothing(small, form):
    base = cv_path(small.X, small.y, small.splits)
    assert_allclose(cv_path(form(small.X + 1e9), small.y + 1e9, small.splits).mean, base.mean, 1e-5)
    for k in (1e-12, 1e12):
        scaled = cv_path(form(small.X * [1e-12, 1, 1e12, 1, 1]), k * small.y, small.splits)
        assert_allclose([scaled.mean, scaled.se], [k**2 * base.mean, k**2 * base.se], 1e-6)


def test_an_offset_is_taken_from_the_target(small):
    cv = cv_path(small.X, small.y, offset=small.X[:, 4])
    assert_allclose(cv.mean, cv_path(small.X, small.y - small.X[:, 4]).mean)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_what_is_constant_in_one_training_fold(small, form):
    X = np.c_[small.X, np.where(small.fold == 0, 7, 0.1)]
    for y in (small.y, np.where(small.fold == 0, small.y, 0.1), np.full(60, 0.1)):
        errors, _, _ = by_copying(X, y, small.splits, alphas=ALPHAS)
        cv = cv_path(form(X), y, small.splits, alphas=ALPHAS)
        assert_allclose(cv.mean, errors.mean(axis=0), rtol=1e-6, atol=1e-30)
    assert cv_path(form(X), y).edge == "null"


def test_a_nearly_perfect_fit_keeps_its_digits(small):
    y, alphas = small.X @ small.beta, [1e-3, 1e-6, 1e-9]
    errors, _, _ = by_copying(small.X, y, small.splits, alphas=alphas)
    assert_allclose(cv_path(small.X, y, small.splits, alphas=alphas).mean, errors.mean(0), 1e-4)


def test_the_librarys_grid_extends_until_the_error_turns_or_levels_off(small):
    y = small.X @ small.beta
    cv = cv_path(small.X, y)
    assert len(cv.alphas) == len(cv.path) > 100 and cv.mean.min() < 1e-12
    assert_allclose(np.diff(np.log(cv.alphas)), np.log(1e-4) / 99)

    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 120))
    y = X[:, :3].sum(axis=1) + 0.01 * rng.standard_normal(80)
    cv = cv_path(X, y, l1_ratio=[1, 0.9])
    assert cv.alphas.shape[1] > 100 and cv.edge is None and cv.best.alpha < cv.alphas[0, 99]
    again = cv_path(X, y, alphas=cv.alphas[0])
    assert_allclose(cv.mean[0], again.mean, rtol=1e-6)
    assert_allclose(cv.out_of_fold, again.out_of_fold, atol=1e-8)


def test_the_result_names_a_minimum_at_the_edge(small):
    cv = cv_path(small.X, small.X @ small.beta, alphas=[1, 0.1, 0.01, 0.001])
    assert len(cv.alphas) == 4 and cv.edge == "smallest" and "at the edge" in repr(cv)
    noise = np.random.default_rng(3).standard_normal(60)
    assert cv_path(small.X, noise, alphas=[1e-2, 1e-3]).edge == "largest"
    for options in ({}, {"l1_ratio": 0}, {"alphas": [10, 5, 1e-3]}):
        cv = cv_path(small.X, noise, **options)
        assert cv.edge == "null" and "all-zero" in repr(cv)


@pytest.mark.parametrize("metric", [None, "auc", "zero-one"])
def test_a_class_that_one_training_fold_lacks(small, metric):
    labels = (small.y > 0) * 1
    labels[0] = 2
    cv = cv_path(small.X, labels, loss="softmax", metric=metric, alphas=ALPHAS)
    assert np.isfinite([cv.mean, cv.se]).all()
    assert cv.out_of_fold.shape == (60, 3) and cv.out_of_fold[0, 2] < 1e-4
    lone = cv_path(small.X, labels == 2, loss="logistic", metric=metric, alphas=ALPHAS)
    assert np.isfinite([lone.mean, lone.se]).all()


def test_the_seed_decides_and_the_thread_count_does_not(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 400)), rng.standard_normal(100)
    X.flags.writeable = y.flags.writeable = False
    means = []
    for threads, seed in (("1", 0), ("2", 0), ("2", 1)):
        monkeypatch.setenv("SHRINKPATH_THREADS", threads)
        means.append(cv_path(X, y, seed=seed, alphas=10).mean)
    assert_array_equal(means[0], means[1])
    assert not np.allclose(means[0], means[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 61}, "61 folds, but there are only 60 rows"),
        ({"groups": np.arange(60) % 3}, "10 folds, but there are only 3 groups"),
        ({"groups": [1, 2]}, "groups has the shape"),
        ({"groups": [None, "a"] * 30}, "groups has missing labels"),
        ({"cv": 1}, "cv is 1"),
        ({"cv": "kfold"}, "cv is 'kfold'"),
        ({"cv": []}, r"cv is \[\]"),
        ({"cv": 0.001}, "leaves a side empty"),
        ({"cv": [(range(60), [])]}, "test side of split 0 of cv is empty"),
        ({"cv": [(range(31), range(30, 60))]}, "row 30 in both"),
        ({"cv": [(range(30), [60])]}, "has the row 60"),
        ({"cv": [([0.5], [1])]}, "Give row numbers"),
        ({"cv": [(range(30), range(30, 60))], "groups": np.arange(60) % 2}, "one group on both"),
        ({"cv": [([0, 1], [2])], "weights": np.arange(60) != 2}, "No split of cv has usable rows"),
        ({"cv": Split(range(9), range(9, 20), range(19, 60))}, "Row 19 is on two sides"),
        ({"cv": Split(0.5, 0.2, 0.2)}, "sum to 1"),
        ({"metric": "auc"}, "metric 'auc' is not one for squared loss"),
        ({"metric": lambda y, f: [1, 2]}, r"metric returned the shape \(2,\)"),
        ({"metric": lambda y, f: np.nan}, "no finite value"),
        ({"metric": lambda y, f: 1.0, "weights": np.arange(60)}, "takes no weights"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio has the value 2"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_input_is_named(small, options, message):
    with pytest.raises(ValueError, match=message):
        cv_path(small.X, small.y, **options)


def test_a_missing_value_is_named(small):
    small.X[7, 2] = np.nan
    for cv in (5, "loo", 0.2):
        with pytest.raises(ValueError, match=r"X\[7, 2\] is NaN"):
            cv_path(small.X, small.y, cv)
