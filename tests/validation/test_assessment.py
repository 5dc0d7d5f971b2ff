import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from shrinkpath import Quantile, Split, TimeOrdered, assess, cv_path, fit_path
from shrinkpath.design import DenseDesign
from shrinkpath.problem import pose
from shrinkpath.validation.nested_error import Outcome, nested_error
from shrinkpath.validation.splitting.folds import Splittable
from shrinkpath.validation.splitting.plans import as_plan, make_folds, nested_folds

ALPHAS = [1, 0.3, 0.1, 0.03]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cv", [KFold(3), KFold(2, shuffle=True, random_state=0)])
def test_assess_equals_tuning_on_copied_rows(small, form, cv):
    w, offset, options = small.w + 0.5, small.X[:, 4], {"alphas": ALPHAS, "l1_ratio": [0, 1]}
    error = assess(form(small.X), small.y, small.splits, cv, weights=w, offset=offset, **options)
    predicted, null = np.empty((2, 60))
    for a, b in small.splits:
        best = cv_path(small.X[a], small.y[a], cv, weights=w[a], offset=offset[a], **options).best
        predicted[b] = best.predict(small.X[b], offset[b])
        null[b] = offset[b] + np.average((small.y - offset)[a], weights=w[a])
    assert_allclose(error.out_of_fold, predicted, atol=1e-6)
    assert_allclose(error.value, np.average((small.y - predicted) ** 2, weights=w), 1e-6)
    assert_allclose(error.baseline, np.average((small.y - null) ** 2, weights=w))
    assert error.metric == "mse" and error.lower < error.value < error.upper < error.baseline


def test_classifiers_are_judged_beside_the_class_shares(small):
    for y in (np.where(small.y > 1, "a", "b"), np.digitize(small.y, [-1, 1])):
        loss = "logistic" if len(set(y)) == 2 else "softmax"
        error = assess(small.X, y, small.splits, 3, loss=loss, alphas=ALPHAS)
        shares = np.empty((60, len(set(y))))
        for train, test in small.splits:
            shares[test] = np.unique(y[train], return_counts=True)[1] / 48
        assert_allclose(
            [error.value, error.baseline], [log_loss(y, error.out_of_fold), log_loss(y, shares)]
        )


def test_auc_on_one_test_set_has_delongs_interval():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 2))
    y = X[:, 0] + rng.standard_normal(3000) > 0
    error = assess(X, y, 0.5, 3, metric="auc", loss="logistic", alphas=[0.01])
    tested = ~np.isnan(error.out_of_fold)
    p, y = error.out_of_fold[tested], y[tested]
    wins = p[y][:, None] > p[~y]
    se = np.sqrt(wins.mean(1).var() / y.sum() + wins.mean(0).var() / (~y).sum())
    assert tested.sum() == 1500 and error.baseline == pytest.approx(0.5)
    assert_allclose(error.value, roc_auc_score(y, p))
    assert_allclose(error.value - error.lower, 1.96 * se, rtol=0.1)


def test_a_classifier_with_no_mistakes_still_has_an_interval():
    X = np.r_[-np.ones(20), np.ones(20)][:, None]
    error = assess(X, X[:, 0] > 0, 4, 3, metric="zero-one", loss="logistic", alphas=[0.01])
    assert error.value == 0 and 0.05 < error.upper < 0.15


def test_a_three_way_split_tests_the_fit_that_cv_path_chose(small):
    for split in (Split(), (range(30), range(30, 45), range(45, 60))):
        best = cv_path(small.X, small.y, split).best
        for error in (assess(small.X, small.y, outer=split), assess(small.X, small.y, cv=split)):
            test = ~np.isnan(error.out_of_fold)
            assert test.sum() in (12, 15)
            assert_allclose(error.value, np.mean((small.y - best.predict(small.X))[test] ** 2))


def every_split(outer, cv, y, groups=None, loss="squared"):
    """(inner training, inner test, outer test) row numbers."""
    rows = Splittable.of(pose(np.ones((len(y), 1)), y, loss=loss), y, groups)
    folds, tuning_folds = nested_folds(as_plan(outer, "outer"), as_plan(cv, "cv"), rows, 0)
    for k in range(len(folds)):
        inner = tuning_folds(k)
        assert_array_equal(inner.used, folds.train(k))
        for j in range(len(inner)):
            yield [np.flatnonzero(side) for side in (inner.train(j), inner.test(j), folds.test(k))]


@pytest.mark.parametrize("count", [12, 400])
@pytest.mark.parametrize(
    ("outer", "cv"), [(3, 4), (0.3, 0.3), (GroupKFold(3), GroupKFold(2)), (Split(), 5), (3, "loo")]
)
def test_groups_stay_whole(outer, cv, count):
    groups = np.random.default_rng(0).integers(count, size=900).astype(str)
    for sides in every_split(outer, cv, np.arange(900.0), groups):
        assert sum(len(set(groups[side])) for side in sides) == len(
            set(groups[np.concatenate(sides)])
        )


TIMES = np.datetime64("2020-01-01") + np.random.default_rng(0).integers(50, size=200)


@pytest.mark.parametrize(
    ("outer", "cv", "times"),
    [
        (TimeSeriesSplit(3), 4, np.arange(200)),
        (3, TimeSeriesSplit(4), np.arange(200)),
        (0.2, TimeSeriesSplit(4), np.arange(200)),
        (TimeOrdered(3, TIMES), 4, TIMES),
        (3, TimeOrdered(4, TIMES), TIMES),
        (0.2, TimeOrdered(4, TIMES), TIMES),
    ],
)
def test_time_ordered_splits_train_only_on_the_past(outer, cv, times):
    splits = list(every_split(outer, cv, np.arange(200.0)))
    assert len(splits) in (4, 12)
    for train, validation, test in splits:
        assert times[train].max() < times[validation].min()
        assert times[validation].max() < times[test].min()


def test_time_order_and_groups_hold_together():
    groups = np.arange(200) // 5
    times = groups + np.random.default_rng(0).integers(3, size=200)
    for train, validation, test in every_split(TimeOrdered(2, times), 2, np.arange(200.0), groups):
        for before, after in ((train, validation), (validation, test)):
            assert times[before].max() < times[after].min()
            assert not set(groups[before]) & set(groups[after])


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize(("outer", "cv"), [(5, 4), (0.2, 0.25), (Split(), 4)])
def test_sorted_labels_are_stratified(n, outer, cv):
    y = np.arange(n) < n // 5
    for sides in every_split(outer, cv, y, loss="logistic"):
        assert all(abs(y[side].sum() - len(side) / 5) <= 1 for side in sides)


def test_rows_of_one_group_count_as_one_in_the_interval(small):
    X, y, groups = (np.repeat(v, 9, axis=0) for v in (small.X, small.y, np.arange(60)))
    fold = np.repeat(small.fold, 9)
    outer = [(fold != k, fold == k) for k in range(5)]
    copies = assess(X, y, outer, 3, groups=groups, alphas=[0.1])
    plain = assess(small.X, small.y, small.splits, 3, groups=np.arange(60), alphas=[0.1])
    assert_allclose([copies.value, copies.upper], [plain.value, plain.upper])


def test_tall_squared_loss_takes_each_rows_moments_once(monkeypatch):
    read, moments = [], DenseDesign._moments
    monkeypatch.setattr(
        DenseDesign, "_moments", lambda d: read.append(d.n * (d.p > 1)) or moments(d)
    )
    X = np.random.default_rng(0).standard_normal((2000, 6))
    assess(X[:, 1:], X.sum(axis=1), l1_ratio=[0.5, 1])
    assert sum(read) == 2000


def test_any_procedure_can_be_assessed(small):
    def procedure(k):
        train, test = small.splits[k or 0]
        fit = fit_path(small.X[train], small.y[train], alphas=[0.1])[0]
        return Outcome(problem, fit.scores(small.X[test]), np.nan)

    problem = pose(np.zeros((60, 1)), small.y)
    folds = make_folds(small.splits, Splittable.of(problem, small.y, None), 0)
    found = nested_error(procedure, folds, None, problem.design.map)
    assert_allclose(found.value, 1.11209, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outer": 61}, "outer asks for 61 folds"),
        ({"cv": 55}, "only 48 rows to tune on"),
        ({"outer": 1.5}, "outer is 1.5"),
        ({"outer": 0.999}, "leaves a side empty"),
        ({"outer": [(range(40), range(39, 60))]}, "Split 0 of outer has row 39 in both"),
        ({"outer": "approximate-loo"}, "can't repeat the tuning"),
        ({"outer": TimeOrdered(3, np.arange(60) % 3)}, "only 3 different times"),
        ({"outer": 0.2, "cv": Split()}, "its own test rows"),
    ],
)
def test_bad_splits_are_named(small, options, message):
    with pytest.raises(ValueError, match=message):
        assess(small.X, small.y, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute"},
        {"loss": Quantile(0.8)},
        {"loss": "huber"},
        {"loss": "hinge"},
        {"loss": "poisson"},
        {"power": 0.5},
        {"budgets": [0.5, 2]},
    ],
)
def test_every_loss_and_penalty_is_assessed_as_it_is_tuned(small, options):
    targets = {"hinge": small.y > 0, "poisson": np.floor(np.exp(small.y / 3))}
    X, y = small.X, targets.get(options.get("loss"), small.y)
    options = options if "budgets" in options else options | {"alphas": [0.1, 0.02]}
    error = assess(X, y, [(range(40), range(40, 60))], KFold(2), **options)
    best = cv_path(X[:40], y[:40], KFold(2), **options).best
    assert_allclose(error.out_of_fold[40:], best.predict(X[40:]), rtol=1e-4)
    assert error.lower < error.value < min(error.upper, error.baseline)
