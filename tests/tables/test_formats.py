"""A table gives one result in every format, whatever kinds of column it has."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import shrinkpath

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS, START = 120, datetime.datetime(2019, 3, 1)
# Each turns a whole number from 0 to 999 into a cell.
KINDS = {
    "whole": lambda k: k - 300,
    "fraction": lambda k: k / 7,
    "coded": lambda k: -9999 if k % 9 == 0 else k,
    "money": lambda k: f"${k * 11:,}.50",
    "share": lambda k: f"{k / 10}%",
    "flag": lambda k: k > 400,
    "answer": lambda k: "Yes" if k > 400 else "No",
    "label": lambda k: ["Köln", "NA", "北京", "a, b"][k // 250],
    "genotype": lambda k: ["AA", "Aa", "aa"][k // 334],
    "postcode": lambda k: f"0{k // 200}1",
    "product_id": lambda k: 40063813339 + k // 200,
    "day": lambda k: (START + datetime.timedelta(k)).date(),
    "until": lambda k: (
        datetime.date(9999, 12, 31) if k % 3 else (START + datetime.timedelta(k)).date()
    ),
    "moment": lambda k: START + datetime.timedelta(minutes=97 * k),
    "clock": lambda k: (START + datetime.timedelta(minutes=k)).time(),
    "lasted": lambda k: datetime.timedelta(minutes=3 * k),
    "constant": lambda k: 5,
    "name": lambda k: f"person {k}",
}


def simulate(seed):
    """Return a third of the kinds, so that any three seeds in a row have all, some with gaps."""
    rng, columns, y = np.random.default_rng(seed), {}, 0
    for name in list(KINDS)[seed % 3 :: 3]:
        numbers, gaps = rng.permutation(1000)[:ROWS], rng.random(ROWS) < 0.1 * (seed > 2)
        columns[name] = [
            None if gap else KINDS[name](k) for k, gap in zip(numbers.tolist(), gaps, strict=True)
        ]
        y = y + numbers / 300
    return columns | {"y": (y + rng.normal(size=ROWS)).round(3).tolist()}


def formats(columns, folder):
    table, book = pa.table(columns), openpyxl.Workbook()
    frame = pd.DataFrame(columns)
    frame.to_csv(folder / "pandas.csv", index=False)
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    pq.write_table(table, folder / "t.parquet")
    (folder / "parts").mkdir()
    for k in range(3):
        pq.write_table(table[40 * k : 40 * k + 40], folder / "parts" / f"{k}.parquet")
    return [*sorted(folder.iterdir()), frame, pl.DataFrame(columns), table]


@pytest.mark.parametrize("seed", range(6))
def test_every_format_gives_one_model_and_one_prediction(seed, tmp_path):
    sources = formats(simulate(seed), tmp_path)
    first, *others = (shrinkpath.fit(source, "y", l1_ratio=1) for source in sources)
    assert first.error.beats_baseline
    for model in others:
        assert model.treatments == first.treatments
        assert [c.term for c in model.coefficients] == [c.term for c in first.coefficients]
        assert_allclose(model.coef, first.coef, rtol=1e-7)
        assert model.error.value == pytest.approx(first.error.value)
    expected = first.predict(sources[0])["prediction"]
    for model, source in zip(others, sources, strict=False):  # each reads another's format
        assert_allclose(model.predict(source)["prediction"], expected)


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_a_partitioned_folder_keeps_its_column(pattern, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(["01", "02", "a/b"], 100), "x": rng.normal(size=300)})
    frame["y"] = frame.x + 10 * (frame.shop == "02") + rng.normal(size=300)
    frame.to_parquet(tmp_path, partition_cols=["shop"])
    for name in ("_temporary", ".hidden"):
        (tmp_path / name).mkdir()
        frame.to_parquet(tmp_path / name / "0.parquet")
    model, expected = (shrinkpath.fit(source, "y") for source in (tmp_path / pattern, frame))
    assert model.rows == 300
    assert [c.term for c in model.coefficients] == ["x", "shop = 02", "shop = a/b"]
    assert model.error.value == pytest.approx(expected.error.value, rel=0.03 if pattern else 1e-9)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([0.5, 1.5, 4e10] * 20),
        pd.Categorical([1, 2, 3] * 20),
        pd.period_range("2020-01", periods=60, freq="M"),
    ],
)
def test_parquet_keeps_the_meaning_of_pandas_types(column, tmp_path):
    frame = pd.DataFrame({"x": column, "y": np.random.default_rng(0).normal(size=60)})
    frame.to_parquet(tmp_path / "t.parquet")
    saved, held = (shrinkpath.fit(t, "y", l1_ratio=1) for t in (tmp_path / "t.parquet", frame))
    assert (saved.treatments, saved.coefficients) == (held.treatments, held.coefficients)
