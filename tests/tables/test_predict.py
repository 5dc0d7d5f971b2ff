import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkpath

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def simulate(rows, seed, noise=lambda rng, table: rng.normal(size=len(table))):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(-2, 2, rows), "z": rng.uniform(0, 1, rows)})
    table["code"] = rng.choice(["01", "02", "1"], rows)
    return table.assign(y=table.x + 2 * (table.code == "01") + noise(rng, table))


@pytest.fixture(scope="module")
def model():
    return shrinkpath.fit(simulate(300, 0), "y")


NEW = simulate(6, 1)


def test_columns_are_matched_by_name(model):
    shuffled = NEW[["code", "z", "x"]].assign(extra="?").rename(columns={"x": " X"})
    assert model.predict(shuffled).equals(model.predict(NEW))
    assert_allclose(model.predict(NEW[3:4]), model.predict(NEW)[3:4])


def test_the_answer_is_the_kind_of_table_that_was_given(model, tmp_path):
    expected = model.predict(NEW.set_axis(list("abcdef")))
    assert list(expected.index) == list("abcdef")
    NEW.to_csv(tmp_path / "new.csv")
    sources = {pl.DataFrame: pl.from_pandas(NEW), pa.Table: tmp_path / "new.csv"}
    for kind, source in sources.items():
        found = model.predict(source)
        assert isinstance(found, kind)
        assert_array_equal(found["upper"], expected.upper)


def test_training_types_are_reused(model, tmp_path):
    (tmp_path / "new.csv").write_text("x,z,code\n0,0.5,01\n0,0.5,1\n")
    first, second = model.predict(tmp_path / "new.csv")["prediction"].to_pylist()
    assert_allclose(first - second, 2, atol=0.4)


def test_new_levels_and_missing_cells_get_the_average_effect(model):
    train = simulate(300, 0)
    new = pd.DataFrame({"x": [np.nan] * 3, "z": None, "code": ["09", "09", None]})
    with pytest.warns(UserWarning, match='"code" has "09", "\\(missing\\)" in 3 rows'):
        assert_allclose(model.predict(new).prediction, train.y.mean())


def test_every_row_gets_an_answer(model, tmp_path):
    (tmp_path / "new.csv").write_text("x,z,code\n1,0.5,01\n,,\nsoon,0.5,02\n1,0,1\n")
    with pytest.warns(UserWarning) as told:
        assert len(model.predict(tmp_path / "new.csv")) == 4
    assert '"soon", first in data row 3' in str(told[0].message)
    assert len(model.predict(NEW[:0])) == 0


def test_other_units_are_pointed_out(model):
    with pytest.warns(UserWarning, match='"z" is far outside its training range'):
        model.predict(NEW.assign(z=NEW.z * 1000))


def test_a_percentage_without_its_sign_is_refused():
    train = simulate(100, 0)
    model = shrinkpath.fit(train.assign(z=train.z.map("{:.1%}".format)), "y")
    assert_allclose(model.predict(NEW.assign(z="50%")), model.predict(NEW.assign(z=0.5)))
    with pytest.raises(ValueError, match="with a percent sign"):
        model.predict(NEW.assign(z=50))


@pytest.mark.parametrize(
    ("table", "level", "message"),
    [
        (NEW.drop(columns=["x", "z"]), 0.9, 'no column "x", "z"'),
        (NEW[["x", "x", "z", "code"]], 0.9, '2 columns named "x"'),
        (NEW.assign(x="wide"), 0.9, '"x" has 6 cells where a number should be'),
        (NEW.to_numpy(), 0.9, "matched by name"),
        (NEW, 90, "give 0.9"),
    ],
)
def test_bad_input_is_named(model, table, level, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict(table, level)


NOISES = {
    "skewed": lambda rng, t: rng.lognormal(0, 1, len(t)),
    "growing with an idle column": lambda rng, t: (0.5 + 4 * t.z) * rng.normal(size=len(t)),
    "growing both ways": lambda rng, t: (0.3 + t.x.abs()) * rng.normal(size=len(t)),
    "larger in a level": lambda rng, t: (1 + 3 * (t.code == "02")) * rng.normal(size=len(t)),
}


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_on_each_side_and_in_each_region(noise):
    model = shrinkpath.fit(simulate(2000, 0, NOISES[noise]), "y")
    new = simulate(20_000, 1, NOISES[noise])
    found = model.predict(new, level=0.9)
    below, above = new.y < found.lower, new.y > found.upper
    assert_allclose([below.mean(), above.mean()], 0.05, atol=0.015)
    if noise == "skewed":  # even noise has no regions
        return
    for region in (new.z < 0.2, new.z > 0.8, new.x.abs() < 0.4, new.x > 1.5, new.code == "02"):
        assert_allclose((below | above)[region].mean(), 0.1, atol=0.04)
