"""Predictions, whichever way X is read: whole, in runs of rows, or by the kernel."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import shrinkpath
from shrinkpath import PathClassifier, fit_path, results

rng = np.random.default_rng(0)
X = rng.standard_normal((203, 6))
y = X @ [2, -1, 0.5, 0, 0, 0] + rng.standard_normal(203)
labels = np.array(["a", "b", "c"])[np.digitize(y, [-1, 1])]
FORMS = [np.array, np.asfortranarray, lambda X: X.astype("f4"), lambda X: X.repeat(2, 0)[::2]]


@pytest.fixture
def in_runs(monkeypatch):
    monkeypatch.setattr(results, "_RUN_ENTRIES", 200)
    monkeypatch.setattr(results, "_KERNEL_ENTRIES", 1)


@pytest.mark.parametrize("form", FORMS)
def test_runs_of_rows_give_the_whole_product(form, in_runs):
    rows, offset = form(X), X[:, 0]
    exact = rows.astype(float)
    path = fit_path(X, y, alphas=3, offset=offset)
    expected = path.coef @ exact.T + path.intercept[:, None] + offset
    assert_allclose(path.predict(rows, offset), expected, atol=1e-13)
    assert_allclose(path[2].predict(rows, offset), expected[2], atol=1e-13)
    assert rows.flags.writeable

    path = fit_path(X, labels, "softmax", alphas=[0.1, 0.01])
    scores = np.einsum("mkp,np->mnk", path.coef, exact) + path.intercept[:, None]
    assert_allclose(path.predict(rows), special.softmax(scores, axis=-1))
    assert_array_equal(path[1].classify(rows), path.classes[scores[1].argmax(axis=1)])

    model = PathClassifier(alpha=0.01).fit(X, y > 0)
    chance = special.expit(exact @ model.coef_[0] + model.intercept_)
    assert_allclose(model.predict_proba(rows), np.c_[1 - chance, chance], atol=1e-13)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named_even_in_an_unused_column(form, value, in_runs):
    fit, rows = fit_path(X, y, alphas=[0.5])[0], X.copy()
    rows[150, 5] = value
    assert fit.coef[5] == 0
    with pytest.raises(ValueError, match=r"X\[150, 5\] is (NaN|inf)"):
        fit.predict(form(rows))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [40, 1200])
def test_frames_of_mixed_types_are_read_as_floats(make, rows):
    columns = {"x": np.cos(np.arange(rows)), "k": np.arange(rows) % 7, "b": np.arange(rows) % 3 > 0}
    array = np.column_stack(list(columns.values()))
    fit = fit_path(make(columns), array.sum(axis=1), alphas=[0])[0]
    assert fit.names == ("x", "k", "b")
    assert_allclose(fit.coef, 1)
    reordered = make({"text": ["a"] * rows} | dict(reversed(columns.items())))
    assert_allclose(fit.predict(reordered), array.sum(axis=1), atol=1e-12)
    with pytest.raises(ValueError, match="column 'x' holds String"):
        fit.predict(make(columns | {"x": ["1.5"] * rows}))
    with pytest.raises(ValueError, match=r"X\[1, 1\] is NaN"):
        fit.predict(make(columns | {"k": [1, None] * (rows // 2)}))


def test_a_nullable_pandas_column_shows_its_gap():
    frame = pd.DataFrame({"x": X[:, 0], "k": pd.array([1, 2, None] + [3] * 200, "Int64")})
    with pytest.raises(ValueError, match=r"X\[2, 1\] is NaN"):
        fit_path(frame, y)


def test_results_for_two_classes_name_the_event():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 2))
    y = pd.Categorical(
        np.where(X[:, 0] > rng.logistic(size=80), "case", "control"), ["control", "case"]
    )
    post = shrinkpath.posterior(X, y, "logistic", draws=20, thin=1)
    normal = shrinkpath.normal_approximation(X, y, "logistic")
    options = {"loss": "logistic", "alphas": [0.01]}
    path = shrinkpath.fit_path(X, y, **options)
    assert path.coef[0, 0] < 0
    for result in (
        *(path, path[0], post, post.summary(), normal, normal.summary()),
        shrinkpath.fit_path(X, y, "hinge", alphas=[0.01]),
        shrinkpath.cv_path(X, y, **options),
        shrinkpath.criteria(X, y, **options),
        shrinkpath.bayesian_bootstrap(X, y, 2, **options),
    ):
        assert "the event 'control'" in repr(result)
