"""Frames and masked arrays give their numbers, or an error that names what isn't one."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shrinkpath import PathClassifier, PathRegressor, Polynomial, TimeOrdered, cv_path, fit_path
from shrinkpath.inputs import as_matrix

rng = np.random.default_rng(0)
X = rng.standard_normal((40, 2))
y = X[:, 0] + rng.standard_normal(40)
levels = np.arange(40) % 3 + 1
days = [datetime.datetime(2020, 1, 1) + datetime.timedelta(k) for k in range(40)]
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]

NOT_NUMBERS = [
    (pl.DataFrame, pl.Series(days)),
    (pl.DataFrame, pl.Series(days).dt.date()),
    (pl.DataFrame, pl.Series(days).dt.time()),
    (pl.DataFrame, pl.Series(days) - days[0]),
    (pl.DataFrame, pl.Series(levels).cast(str).cast(pl.Categorical)),
    (pd.DataFrame, pd.Series(days)),
    (pd.DataFrame, pd.Series(days).dt.date),
    (pd.DataFrame, pd.Series(days).dt.to_period("D")),
    (pd.DataFrame, pd.Categorical(levels)),
    (pd.DataFrame, pd.Categorical(levels / 2, ordered=True)),
    (pd.DataFrame, pd.Series(levels.astype(str), dtype=object)),
    (pa.table, pa.array(days)),
    (pa.table, pa.array(levels).dictionary_encode()),
]


@pytest.mark.parametrize(("make", "column"), NOT_NUMBERS)
def test_a_column_that_is_not_numbers_is_refused_by_name(make, column):
    frame, numeric = (make({"x": X[:, 0], "odd": odd}) for odd in (column, X[:, 1]))
    for call in (
        lambda: fit_path(frame, y),
        lambda: fit_path(make({"odd": column}), y),
        lambda: fit_path(numeric, y).predict(frame),
        lambda: Polynomial.learn(frame, 2),
        lambda: PathRegressor(alpha=0.1).fit(frame, y),
        lambda: PathRegressor(alpha=0.1).fit(numeric, y).predict(frame),
    ):
        with pytest.raises(ValueError, match=r"'odd' holds .*TableEncoder.*shrinkpath\.fit"):
            call()


@pytest.mark.parametrize(
    "target",
    [
        pd.Series(levels, dtype="category"),
        pd.Categorical(levels),
        pl.Series(levels).cast(str).cast(pl.Categorical),
        pa.array(levels).dictionary_encode(),
    ],
)
def test_categories_are_classes_and_not_amounts(target):
    with pytest.raises(ValueError, match="y holds categories"):
        fit_path(X, target)
    assert len(fit_path(X, target, "softmax", alphas=[0.1]).classes) == 3


@pytest.mark.parametrize("make", LIBRARIES)
def test_every_kind_of_number_is_read(make):
    columns = {
        "single": X[:, 0].astype("f4"),
        "large": 2**40 + levels,
        "small": levels.astype("u1"),
        "flag": levels > 1,
        "decimal": [Decimal(int(level)) / 4 for level in levels],
    }
    expected = np.column_stack([np.array(column, float) for column in columns.values()])
    for count in range(1, 6):
        values, names = as_matrix(make(dict(list(columns.items())[:count])))
        assert_array_equal(values, expected[:, :count])
        assert names == tuple(columns)[:count]


@pytest.mark.parametrize("column", [[1, None, 3], [True, None, False]])
@pytest.mark.parametrize(
    "make", [*LIBRARIES, lambda data: pa.table(data).to_pandas().convert_dtypes()]
)
def test_a_null_is_named(make, column):
    with pytest.raises(ValueError, match=r"X\[1, 1\] is NaN"):
        fit_path(make({"x": [0.5, 1, 2], "z": column}), [1, 2, 3])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_frame_of_one_float_type_is_not_copied(dtype):
    values = np.asfortranarray(X, dtype)
    assert np.shares_memory(as_matrix(pd.DataFrame(values, copy=False)).values, values)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_sparse_frame_stays_sparse(mixed):
    rng = np.random.default_rng(0)
    frame = pd.get_dummies(rng.integers(0, 500, 20_000), prefix="level", sparse=True)
    if mixed:
        frame = frame.assign(
            x=rng.standard_normal(20_000),
            ones=pd.arrays.SparseArray(rng.random(20_000) < 0.99, fill_value=True),
        )
    matrix = sparse.csc_array(frame.to_numpy(float))
    target = matrix @ rng.standard_normal(matrix.shape[1])
    expected = fit_path(matrix, target, alphas=[0.01])[0].predict(matrix)
    model = PathRegressor(alpha=0.01)
    tracemalloc.start()
    predictions = model.fit(frame, target).predict(frame), model.model_.predict(frame.iloc[:, ::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predictions, [expected] * 2, atol=1e-9)
    assert peak < 8 * frame.size / 4


def test_a_sparse_frames_gaps_hold_its_fill_value():
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([1, np.nan, np.nan, np.nan])})
    with pytest.raises(ValueError, match=r"X\[1, 0\] is NaN"):
        fit_path(frame, [1, 2, 3, 4])


def masked(values):
    mask = np.zeros(np.shape(values), bool)
    mask[5] = True
    return np.ma.array(values, mask=mask)


@pytest.mark.parametrize(
    "call",
    [
        lambda m: fit_path(m(X), y),
        lambda m: fit_path(X, m(y)),
        lambda m: fit_path(X, y, weights=m(levels)),
        lambda m: fit_path(X, m(levels), "softmax", alphas=[0.1]),
        lambda m: fit_path(X, m(np.where(y > 0, "yes", "no")), "logistic", alphas=[0.1]),
        lambda m: fit_path(X, y).predict(m(X)),
        lambda m: cv_path(X, y, cv=3, groups=m(levels)),
        lambda m: cv_path(X, y, cv=TimeOrdered(2, m(levels))),
        lambda m: PathRegressor(alpha=0.1).fit(m(X), y),
        lambda m: PathRegressor(alpha=0.1).fit(X.tolist(), m(y)),
        lambda m: PathRegressor(alpha=0.1).fit(X, y).predict(m(X)),
        lambda m: PathRegressor(alpha=0.1).fit(X, y).score(X, m(y)),
        lambda m: PathClassifier(alpha=0.1).fit(X, m(levels)),
    ],
)
def test_a_masked_value_is_refused_and_an_empty_mask_is_not(call):
    with pytest.raises(ValueError, match=r"\[5(, 0)?\] is masked"):
        call(masked)
    call(np.ma.array)


def test_a_missing_time_is_refused():
    times = np.array([*days[:-1], "NaT"], "M8[s]")
    with pytest.raises(ValueError, match=r"times\[39\] is NaT"):
        cv_path(X, y, cv=TimeOrdered(3, times))
