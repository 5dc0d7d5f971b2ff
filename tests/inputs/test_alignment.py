"""What users label, by row or by column, is never matched by position against its labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, train_test_split

import shrinkpath
from shrinkpath import PathClassifier, PathRegressor, TimeOrdered, fit_path

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal((60, 3)), columns=list("abc"))
y = 2 * X.a - X.b + rng.standard_normal(60)
order = rng.permutation(60)
BY_ROW = {"y": y, "weights": X.c.abs(), "offset": X.c, "groups": pd.Series(np.arange(60) // 3)}


def estimate(X, y, weights=None, **rest):
    return PathRegressor().fit(X, y, weights, **rest)


def split_error(X, y, **options):
    return shrinkpath.bias_variance((X, y), repeats=10, **options)


TAKES = {
    fit_path: "y weights offset",
    shrinkpath.cv_path: "y weights offset groups",
    shrinkpath.assess: "y weights offset groups",
    shrinkpath.cv_degree: "y weights offset groups",
    shrinkpath.criteria: "y weights offset",
    shrinkpath.posterior: "y weights offset",
    shrinkpath.normal_approximation: "y weights offset",
    shrinkpath.bayesian_bootstrap: "y weights offset",
    split_error: "y weights",
    estimate: "y weights offset groups",
}


@pytest.mark.parametrize(
    ("call", "name"), [(call, name) for call, names in TAKES.items() for name in names.split()]
)
def test_a_series_in_another_order_is_refused(call, name):
    with pytest.raises(ValueError, match=rf"{name.rstrip('s')}s? has X's index in another order"):
        call(X, **{"y": y, name: BY_ROW[name].iloc[order]})


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row {k}" for k in range(60)]),
        pd.date_range("2020-01-01", periods=60),
        pd.MultiIndex.from_product([range(20), list("xyz")]),
        pd.Index(np.arange(60) // 2),
    ],
)
def test_any_kind_of_index_counts(index):
    frame, target = X.set_axis(index), y.set_axis(index.copy())
    assert_array_equal(fit_path(frame, target).coef, fit_path(X, y).coef)
    for moved in (target.iloc[order], target.iloc[order].to_frame()):
        with pytest.raises(ValueError, match="another order"):
            fit_path(frame, moved)


def test_vectors_are_held_to_each_other_and_times_to_x():
    with pytest.raises(ValueError, match="weights has y's index"):
        fit_path(X.to_numpy(), y, weights=X.c.abs().iloc[order])
    clock = TimeOrdered(3, X.c.iloc[order])
    for call in (
        lambda: shrinkpath.cv_path(X, y, cv=clock),
        lambda: shrinkpath.assess(X, y, outer=clock),
        lambda: PathRegressor(cv=clock).fit(X, y),
    ):
        with pytest.raises(ValueError, match="times has X's index"):
            call()


def test_predictions_and_scores_check_their_rows():
    model = PathRegressor(alpha=0.1).fit(X, y, offset=X.c)
    for predict in (
        model.predict,
        model.model_.predict,
        shrinkpath.posterior(X, y, prior="flat", offset=X.c, draws=20).predict,
        shrinkpath.cv_degree(X, y, [1], offset=X.c).predict,
        PathClassifier(alpha=0.1).fit(X, y > 0, offset=X.c).predict_proba,
    ):
        with pytest.raises(ValueError, match="offset has X's index"):
            predict(X, X.c.iloc[order])
    with pytest.raises(ValueError, match="y has X's index"):
        model.score(X, y.iloc[order], offset=X.c)


def test_indexes_that_do_not_disagree_go_by_position():
    train, _, target, _ = train_test_split(X, y, random_state=0)
    expected = fit_path(train, target).coef
    renumbered = train.reset_index(drop=True)
    assert_array_equal(fit_path(renumbered, target).coef, expected)
    search = GridSearchCV(PathRegressor(), {"alpha": [5, 0.01]}, error_score="raise")
    assert search.fit(renumbered, target).best_params_ == {"alpha": 0.01}
    days = pd.date_range("2020-01-01", periods=61)  # tomorrow's y from today's X
    assert_array_equal(
        fit_path(X.set_axis(days[:-1]), y.set_axis(days[1:])).coef, fit_path(X, y).coef
    )


@pytest.mark.parametrize("keyed", [dict, pd.Series])
@pytest.mark.parametrize(
    "result",
    [
        lambda X, **options: fit_path(X, y, alphas=[0.5], **options).coef,
        lambda X, **options: fit_path(pl.from_pandas(X), y, alphas=[0.5], **options).coef,
        lambda X, **options: shrinkpath.cv_path(X, y, **options).mean,
        lambda X, **options: shrinkpath.assess(X, y, **options).value,
        lambda X, **options: shrinkpath.criteria(X, y, **options).aic,
        lambda X, **options: shrinkpath.bayesian_bootstrap(X, y, 3, **options).coef,
        lambda X, **options: split_error(X, y, **options).total,
        lambda X, **options: PathRegressor(**options).fit(X, y).coef_,
        lambda X, bounds, **options: shrinkpath.cv_degree(X, y, [2], **options).mean,
        lambda X, bounds, **options: shrinkpath.posterior(X, y, draws=20, **options).coef,
    ],
)
def test_factors_and_bounds_follow_their_keys(result, keyed):
    factor, upper = keyed({"c": np.inf, "a": 0, "b": 1}), keyed({"b": 9, "c": 9, "a": 1.5})
    assert_allclose(
        result(X, penalty_factor=factor, bounds=(None, upper)),
        result(X, penalty_factor=[0, 1, np.inf], bounds=(None, [1.5, 9, 9])),
    )


def test_keys_may_be_positions():
    expected = fit_path(X, y, penalty_factor=[0, 1, 2]).coef
    for factor in (pd.Series([0, 1, 2]), {2: 2, 0: 0, 1: 1}):
        assert_allclose(fit_path(X, y, penalty_factor=factor).coef, expected)
        assert_allclose(fit_path(X.to_numpy(), y, penalty_factor=factor).coef, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_factor": pd.Series(1, list("abd"))}, "key 'd', which is no column"),
        ({"penalty_factor": {"a": 0, "c": 1}}, "lacks the column 'b'"),
        ({"penalty_factor": pd.Series(1, list("abca"))}, "repeats a key"),
        ({"bounds": {0: (0, 1), 1: (0, 1)}}, "must be a pair"),
        ({"bounds": pd.DataFrame(np.ones((3, 2)))}, "must be a pair"),
    ],
)
def test_keys_that_are_not_the_columns_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_path(X, y, **options)


def test_an_offset_frame_follows_its_class_names():
    labels, offset = np.array(list("abc"))[np.arange(60) % 3], X[["c", "a", "b"]]
    ours, theirs = (fit_path(X, labels, "softmax", alphas=[0.1], offset=o) for o in (offset, X))
    assert_allclose(ours.predict(X, offset), theirs.predict(X, X.to_numpy()))
