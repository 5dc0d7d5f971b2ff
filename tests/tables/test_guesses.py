"""Each guess that changes a result fires where it should, only there, and says so."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkpath
from shrinkpath.tables.columns.copies import find_copies
from shrinkpath.tables.columns.missing_codes import missing_codes
from shrinkpath.tables.columns.plan import make_plan
from shrinkpath.tables.options import Options
from shrinkpath.tables.read.source import read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(table, **options):
    return shrinkpath.fit(table, "y", l1_ratio=1, **options)


def told(model):
    return " ".join([*model.notes, *model.warnings])


def line(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows).round(2)
    return pd.DataFrame({"x": x, "y": (x + rng.normal(0, 1, rows)).round(2)})


RNG = np.random.default_rng(0)
AGES, PRICES = RNG.integers(18, 80, 500), RNG.lognormal(5, 1, 500).round()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [-200]),
        (AGES, [-1]),
        (AGES, [888]),
        (AGES, [-999, 999]),
        (PRICES, [-99]),
        (AGES % 5 + 1, [99]),
        (AGES % 5 + 1, [-200]),
        (AGES % 5 + 1, [-9, -8, -7]),
        (AGES, [998, 999]),
        (AGES, [-200, 900]),
        (AGES - 50, [-99]),
        (AGES * 20, [-500]),
        (PRICES * 1000, [-999]),
    ],
)
def test_a_code_is_found(values, codes):
    assert missing_codes(np.append(values, codes * 30)) == tuple(codes)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.minimum(PRICES, 999), id="top-coded"),
        pytest.param(np.where(PRICES > 400, 999, PRICES), id="top-coded at the mean above"),
        pytest.param(np.append(AGES + 10_000, [0] * 50), id="true zeros"),
        pytest.param(np.append(AGES, 999), id="one outlier"),
        pytest.param(np.repeat(np.append(AGES, 1234), 3)[-60:], id="an outlier's copies"),
        pytest.param(np.tile([0.1, 1, 10, 100], 50), id="doses"),
        pytest.param(np.tile([-1, 0, 1, 2], 50), id="a scale"),
        pytest.param(np.append(AGES % 12, [-1] * 20 + [0] * 500), id="a basement"),
        pytest.param(np.append(AGES * 10 - 150, [-100] * 300), id="a lost stake"),
        pytest.param(np.minimum(AGES + 25, 99), id="scores up to 99"),
        pytest.param(np.tile([1, 999], 50), id="two values"),
    ],
)
def test_real_values_are_no_code(values):
    assert missing_codes(values.astype(float)) == ()


def test_a_code_is_missing_in_training_and_in_new_rows():
    clean = line()
    clean.loc[::7, "y"] = clean.loc[::9, "x"] = np.nan
    model, expected = fit(clean.fillna(-200)), fit(clean)
    assert model.coefficients == expected.coefficients
    assert 'Took -200 as missing in "y", "x"' in told(model) and "--keep" in told(model)
    assert model.predict({"x": [-200]}).equals(expected.predict({"x": [np.nan]}))
    assert fit(clean.fillna(-200), keep=["x", "y"]).rows == 200


def test_stated_missing_values_hold_in_every_spelling_and_in_new_rows(tmp_path):
    clean = line().assign(g=list("ab") * 100)
    clean.loc[::9, ["x", "g"]] = None
    coded = clean.fillna({"x": 10.5, "g": "Unknown"})
    coded.to_csv(tmp_path / "t.csv", index=False, float_format="%.3f")
    model = fit(tmp_path / "t.csv", missing=[10.5, "unknown"])
    assert model.coefficients == fit(clean).coefficients
    assert model.predict(coded).equals(model.predict(clean))


@pytest.mark.parametrize("code", ["9999-12-31", "1900-01-01", "1970-01-01"])
def test_a_stand_in_date_is_missing(code):
    days = pd.date_range("2015-01-01", periods=200, freq="9D").strftime("%Y-%m-%d")
    table = line().assign(day=days, y=lambda t: t.y + 0.05 * t.index)
    gaps = table.index % 10 == 0
    model = fit(table.assign(day=table.day.mask(gaps, code)))
    assert model.coefficients == fit(table.assign(day=table.day.mask(gaps))).coefficients
    assert code in told(model)


def copies(table):
    cells = read_table(table)
    return find_copies(make_plan(cells, Options("y")).read(cells, print))


@pytest.mark.parametrize("target", [lambda y: y, lambda y: y > 0])
def test_copies_stay_in_one_fold_and_are_counted(target, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"model": [f"m{k}" for k in range(100)], "x": rng.normal(size=100)})
    table = pd.concat([table.assign(y=target(rng.normal(size=100)))] * 5)
    model, leaky = fit(table), fit(table, independent=True)
    assert "400 rows are copies" in told(model) and "--independent" in told(model)
    assert not model.error.beats_baseline
    assert leaky.error.value < 0.6 * leaky.error.baseline and "copies" not in told(leaky)


def test_copies_stay_in_one_fold_across_streamed_files(tmp_path):
    table = line(100).assign(model=[f"m{k}" for k in range(100)], x=1)
    table["z"] = np.random.default_rng(1).normal(size=100)
    for k in range(5):
        table.sample(frac=1, random_state=k).to_parquet(tmp_path / f"{k}.parquet")
    model = fit(str(tmp_path / "*.parquet"))
    assert "400 rows" in told(model)
    assert model.error.value > 0.9 * model.error.baseline


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rows", [30, 300, 3000])
def test_rows_that_coincide_by_chance_are_no_copies(seed, rows):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, [[2], [3], [12]], (3, rows))
    table = {"a": a, "b": b, "c": c, "name of c": [f"c{k}" for k in c]}
    for y in (a + b + rng.integers(0, 2, rows), 10 * c + b, (c + rng.normal(size=rows)).round(1)):
        assert copies(table | {"y": y}) is None


def test_a_blank_is_the_reference_if_it_is_commonest():
    table = line().assign(holiday=[None] * 180 + ["Easter", "Christmas"] * 10)
    assert {c.versus for c in fit(table).coefficients} == {None, "(missing)"}


def test_a_column_that_is_left_out_gets_no_other_account():
    model = fit(line().assign(scrape_id=20240629050332))
    assert "the same in every row" in str(model) and "scrape_id" not in told(model)


def test_letter_case_is_reported_and_can_be_kept():
    table = line().assign(g=["Red", "Blue"] * 99 + ["RED"] * 2)
    assert '"RED", "Red" in "g" as one level; --keep' in told(fit(table))
    assert "g = RED" in [c.term for c in fit(table, keep="g").coefficients]


def test_an_effect_at_a_local_hour_is_found_all_year():
    when = pd.date_range("2021-01-01", periods=1200, freq="7h", tz="America/New_York")
    table = pd.DataFrame({"when": when, "y": 20 * (when.hour == 8) + line(1200).x / 3})
    model = fit(table)
    assert model.error.value < 1.1
    assert_allclose(fit(table.astype({"when": str})).coef, model.coef)
    elsewhere = table.assign(when=when.tz_convert("Asia/Tokyo"))
    assert model.predict(elsewhere).equals(model.predict(table))


def series(days, seed):
    rng, t = np.random.default_rng(seed), np.arange(days)
    y = 1000 + 2 * t + rng.normal(0, 15, days) + rng.normal(0, 4, days).cumsum()
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=days), "y": y})


def test_a_series_is_told_that_its_error_is_no_forecast():
    assert "not a forecast's error: for that, give --time day" in told(fit(series(100, 0)))
    assert "--time" not in told(fit(series(100, 0), time="day"))
    days = np.random.default_rng(0).choice(series(40, 0).day, 200)
    assert "--time" not in told(fit(line().assign(day=days)))


def test_a_forecasts_interval_holds_it_widens_and_covers():
    covered = []
    for seed in range(12):
        table = series(300, seed)
        past, future = table[:240], table[240:]
        found = fit(past, time="day").predict(future)
        assert ((found.lower < found.prediction) & (found.prediction < found.upper)).all()
        assert (found.upper - found.lower).is_monotonic_increasing
        covered.append(future.y.between(found.lower, found.upper).mean())
    assert np.mean(covered) > 0.87


def test_a_small_gain_is_judged_on_paired_losses():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    model = fit({"x": x, "y": 0.2 * x + noise})
    assert model.error.upper > model.error.baseline and "The columns explain" in str(model)
    assert model.error.gain.value == pytest.approx(model.error.baseline - model.error.value)
    assert not fit({"x": x, "y": noise}).error.beats_baseline


@pytest.mark.parametrize("target", [1, 3])
def test_a_model_of_a_file_with_no_header_predicts_from_such_files(target, tmp_path):
    table = line().assign(z=np.arange(200) % 7)[["y", "x", "z"] if target == 1 else ["x", "z", "y"]]
    table.to_csv(tmp_path / "t.csv", header=False, index=False)
    table.drop(columns="y").to_csv(tmp_path / "new.csv", header=False, index=False)
    model = shrinkpath.fit(tmp_path / "t.csv", target, header=0, l1_ratio=1)
    for name in ("t.csv", "new.csv"):
        assert_allclose(model.predict(tmp_path / name)[0], fit(table).predict(table).prediction)


@pytest.mark.parametrize("seed", range(3))
def test_answers_that_agree_with_each_other_are_no_copies(seed):
    rng = np.random.default_rng(seed)
    leaning = rng.normal(size=(400, 1))
    votes = (leaning > 0) ^ (rng.random((400, 13)) < 0.1)
    ratings = np.clip(np.round(3 + 1.5 * leaning + 0.3 * rng.normal(size=(400, 8))), 1, 5)
    idle = rng.poisson(8, (400, 7)) * (leaning > 0)
    for cells in (votes, ratings, idle):
        assert copies(pd.DataFrame(cells).rename(columns={0: "y"})) is None


def test_a_code_in_single_precision_is_known_in_text():
    table = line().assign(x=lambda t: t.x.mask(t.index % 9 == 0, -999.9).astype("f4"))
    model = fit(table)
    assert "Took -999.9 as" in told(model)
    assert model.predict({"x": ["-999.9"]}).equals(model.predict({"x": [np.nan]}))


def test_a_target_on_the_clock_is_a_length_unless_it_has_few_values():
    table = line()
    seconds = (9000 + 600 * table.y).round()
    clock = pd.to_datetime(seconds, unit="s").dt
    assert fit(table.assign(y=clock.time)).coefficients == fit(table.assign(y=seconds)).coefficients
    assert fit(table.assign(y=clock.strftime("%H:00"))).classes == ("02:00", "03:00", "04:00")
