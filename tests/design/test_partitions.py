"""Dask frames: their rows stay paired, and their columns are read as those in memory are."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkpath import cv_path, fit_path

rng = np.random.default_rng(0)
table = pd.DataFrame({"key": rng.integers(0, 40, 2000), "x": rng.standard_normal(2000)})
table = table.assign(y=table.x, w=rng.random(2000), label=table.x > rng.logistic(size=2000))
lookup = pd.DataFrame({"key": range(40), "z": rng.standard_normal(40)})

SHUFFLES = {
    "merge": lambda frame: frame.merge(dd.from_pandas(lookup, 4), on="key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "set_index": lambda frame: frame.set_index("key"),
}


@pytest.fixture(params=SHUFFLES)
def shuffled(request):
    return SHUFFLES[request.param](dd.from_pandas(table, 8))


def test_x_and_y_share_one_shuffle(shuffled):
    path = fit_path(shuffled[["x"]], shuffled.y + shuffled.w, offset=shuffled.w, alphas=[0])
    assert_allclose(path.coef, [[1]], rtol=1e-12)
    assert path.passes <= 2


def test_folds_are_the_same_at_every_pass_over_a_shuffle():
    frame = SHUFFLES["merge"](dd.from_pandas(table, 8))
    options = {"loss": "logistic", "alphas": [0.05], "cv": 3, "tol": 1e-12}
    one, other = (cv_path(frame[["x", "z"]], frame.label, **options) for _ in range(2))
    assert_allclose(one.mean, other.mean, rtol=1e-9)
    merged = table.merge(lookup)
    assert_allclose(
        one.path.coef, cv_path(merged[["x", "z"]], merged.label, **options).path.coef, atol=1e-6
    )


@pytest.mark.parametrize(
    "parted",
    [
        lambda frame: (frame[["x"]].to_dask_array(), frame.y.to_dask_array()),
        lambda frame: (frame[["x"]], frame.y.values),
        lambda frame: (frame[["x"]], frame.y.compute().to_numpy()),
        lambda frame: (frame[["x"]], frame.y.repartition(npartitions=2)),
    ],
)
def test_separate_shuffles_are_refused_until_the_frame_is_persisted(parted):
    frame = SHUFFLES["merge"](dd.from_pandas(table, 8))
    with pytest.raises(ValueError, match=r"same Dask shuffle.*persist"):
        fit_path(*parted(frame))
    assert_allclose(fit_path(*parted(frame.persist()), alphas=[0]).coef, [[1]])


def test_indexes_in_different_orders_are_refused():
    mixed = table.sample(frac=1, random_state=0)
    X = dd.from_pandas(mixed, 4)[["x"]]  # which sorts the rows
    for y in (mixed.y, *(dd.from_pandas(mixed.y, count, sort=False) for count in (3, 4))):
        with pytest.raises(ValueError, match="index"):
            fit_path(X, y)
    for y in (table.y, *(dd.from_pandas(table.y, count) for count in (3, 4))):
        assert_allclose(fit_path(X, y, alphas=[0]).coef, [[1]])


def test_boolean_and_nullable_columns_are_numbers():
    frame = table.astype({"key": "Int64", "w": "Float32", "y": "Float64"})
    frame = frame.assign(
        flag=(table.w > 0.5).astype("boolean"), arrow=table.x.pow(2).astype("double[pyarrow]")
    )
    lazy, factor = (
        dd.from_pandas(frame, 3),
        dict.fromkeys(frame.columns.drop("y")[::-1], 1) | {"key": 0},
    )
    ours, theirs = (
        fit_path(f.drop(columns="y"), f.y, weights=f.key, penalty_factor=factor)
        for f in (lazy, frame)
    )
    assert_allclose(ours.coef, theirs.coef, atol=1e-9)
    assert ours.names == theirs.names
    labels = fit_path(lazy[["x"]], lazy.flag, "logistic", alphas=[0.1]).classes
    assert_array_equal(labels, [False, True])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (table.key.astype("category"), "'odd' holds Categorical"),
        (pd.to_datetime(table.key), "'odd' holds Datetime"),
        (table.key.astype("Int64").where(table.index != 1500), r"chunk 1.*X\[500, 1\] is NaN"),
    ],
)
def test_a_column_that_is_not_numbers_is_named(column, message):
    lazy = dd.from_pandas(table.assign(odd=column), 2)
    with pytest.raises(ValueError, match=message):
        fit_path(lazy[["x", "odd"]], lazy.y)


def test_columns_from_parquet_files_stay_in_step(tmp_path):
    wide = table.assign(**{f"unused{k}": table.w for k in range(20)})
    dd.from_pandas(wide, 12).to_parquet(tmp_path / "all")
    dd.from_pandas(table[["y"]], 12).to_parquet(tmp_path / "target")
    frame, other = (dd.read_parquet(tmp_path / name) for name in ("all", "target"))
    for y in (frame.y, other.y):
        for cv in (3, [(np.arange(1000), np.arange(1000, 2000))]):
            assert_allclose(
                cv_path(frame[["x", "w"]], y, cv, alphas=[0]).best.coef, [1, 0], atol=1e-9
            )


@pytest.mark.parametrize("lazy", [np.asanyarray, lambda values: da.from_array(values, 500)])
@pytest.mark.parametrize("name", ["y", "groups"])
def test_masked_labels_are_refused(name, lazy):
    given = {"y": table.label.to_numpy(), "groups": table.key.to_numpy()}
    given[name] = lazy(np.ma.array(given[name], mask=table.index == 5))
    with pytest.raises(ValueError, match=rf"{name}\[5\] is masked"):
        cv_path(da.from_array(table[["x"]].to_numpy(), 500), loss="logistic", **given)
