"""`fit` against independent computations and invariants."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import shrinkpath
from shrinkpath.tables.fit import loaded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def homes(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.uniform(40, 200, rows),
            "age": rng.uniform(0, 80, rows),
            "noise": rng.normal(size=rows),
            "city": rng.choice(["Lyon", "Nice", "Metz"], rows, p=[0.5, 0.3, 0.2]),
        }
    )
    mean = 3 * table["size"] - 2 * table.age + 150 * (table.city == "Nice")
    return table.assign(price=mean + rng.normal(0, 60, rows))


def effects(model):
    return {c.term: c for c in model.coefficients}


def predictions(model, table):
    return model.predict(table).select_dtypes("number").to_numpy()


@pytest.fixture(scope="module")
def model():
    return shrinkpath.fit(homes(), "price")


def test_the_truth_is_recovered(model):
    truth = {"size": 3, "age": -2, "noise": 0, "city = Nice": 150, "city = Metz": 0}
    assert list(effects(model)) == list(truth)
    for term, c in effects(model).items():
        assert c.lower < truth[term] < c.upper
        assert c.is_clear == (truth[term] != 0)
    assert model.error.metric == "rmse"
    assert model.error.lower < 60 < model.error.upper
    assert_allclose(model.error.baseline, homes().price.std(), rtol=0.02)
    assert "Laplace" in model.intervals


def test_the_reported_penalty_reproduces_the_fit_in_scikit_learn():
    table = homes().drop(columns="city").assign(w=np.arange(300) % 3 + 1.0)
    model = shrinkpath.fit(table, "price", l1_ratio=0.5, weights="w")
    X = table[["size", "age", "noise"]].to_numpy()
    sd = np.sqrt(np.cov(X.T, aweights=table.w, ddof=0).diagonal())
    assert_allclose(model.target_scale**2, np.cov(table.price, aweights=table.w, ddof=0))
    peer = ElasticNet(model.alpha, l1_ratio=0.5, tol=1e-12)
    peer.fit(X / sd, table.price / model.target_scale, table.w)
    estimates = [c.estimate for c in model.coefficients]
    assert_allclose(estimates, peer.coef_ / sd * model.target_scale, atol=1e-6)
    assert_allclose(model.predict(table).prediction, peer.predict(X / sd) * model.target_scale)


def test_order_names_and_units_change_nothing(model):
    def changed(table):
        table = table.assign(size=table["size"] * 1e-6 + 5, price=table.price * 1e9)
        return table.rename(columns={"age": "楼龄"}).iloc[:, ::-1]

    other, new = shrinkpath.fit(changed(homes()), "price"), homes(20, seed=1)
    assert_allclose(predictions(other, changed(new)) / 1e9, predictions(model, new), rtol=1e-5)
    assert_allclose(other.error.value / 1e9, model.error.value, rtol=1e-6)
    assert_allclose(effects(other)["楼龄"].lower / 1e9, effects(model)["age"].lower, rtol=0.02)


def test_the_scale_of_weights_changes_nothing(model):
    other = shrinkpath.fit(homes().assign(w=1000), "price", weights="w")
    assert_allclose(effects(other)["age"].lower, effects(model)["age"].lower, rtol=0.02)
    assert_allclose(other.error.upper, model.error.upper)


def test_a_held_out_row_never_changes_its_own_folds_model(monkeypatch):
    seen, held_out = [], loaded.Loaded.held_out

    def spy(self, error):
        fold = next(test for test in map(self.outer.test, range(5)) if test[0])
        seen.append(error.out_of_fold[fold][1:])
        return held_out(self, error)

    monkeypatch.setattr(loaded.Loaded, "held_out", spy)
    table = homes(120)
    table.loc[1::4, "size"] = np.nan
    shrinkpath.fit(table, "price")
    table.loc[0, ["size", "city", "price"]] = [3000, "Brest", -2000]
    shrinkpath.fit(table, "price")
    assert_allclose(*seen, rtol=1e-9)


def test_noise_with_many_columns_shows_no_skill():
    rng = np.random.default_rng(0)
    model = shrinkpath.fit(pd.DataFrame(rng.normal(size=(40, 61))), 60, l1_ratio=1)
    assert model.error.upper > model.error.baseline
    assert "horseshoe" in model.intervals


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(30), 8)
    table = pd.DataFrame({"person": person, "badge": [f"b{p}" for p in person]})
    table["y"] = rng.normal(size=30)[person] + rng.normal(0, 0.5, 240)
    with pytest.warns(UserWarning, match="--group"):
        leaky = shrinkpath.fit(table.rename(columns={"person": "person_id"}), "y")
    grouped = shrinkpath.fit(table, "y", group="person")
    assert leaky.error.value < 0.7 * leaky.error.baseline
    assert grouped.error.value > 0.95 * grouped.error.baseline
    assert [column.name for column in grouped.columns] == ["badge"]


def test_time_splits_train_only_on_the_past():
    rng = np.random.default_rng(0)
    period = rng.permutation(np.repeat(np.arange(6), 50))
    table = pd.DataFrame({"when": period + 2000, "era": [f"e{p}" for p in period]})
    table["y"] = 1.5 * (period % 2) + rng.normal(0, 0.4, 300)
    assert shrinkpath.fit(table, "y").error.value < 0.5
    assert shrinkpath.fit(table, "y", time="when").error.value > 0.8


def test_dates_give_a_trend_and_a_weekly_pattern():
    days = pd.date_range("2021-01-01", periods=300)
    y = 4 * np.arange(300) / 365.25 + 2 * (days.day_of_week == 6)
    y += np.random.default_rng(0).normal(0, 0.7, 300)
    found = effects(shrinkpath.fit({"day": days.strftime("%d/%m/%Y"), "y": y}, "y"))
    assert found["day (per year)"].lower < 4 < found["day (per year)"].upper
    assert found["day weekday = Sunday"].lower < 2 < found["day weekday = Sunday"].upper


def test_what_is_left_out_is_named():
    table = homes().assign(id=np.arange(300), unit="EUR", note=None)
    table.loc[:6, "price"] = np.nan
    model = shrinkpath.fit(table, "PRICE", ignore="noise")
    assert model.rows == 293
    for text in ('"id": an identifier', '"unit": the same', '"note": empty', '"noise": ignored'):
        assert text in str(model)
    assert '7 rows with no "price"' in str(model)
    assert "id" in effects(shrinkpath.fit(table, "price", keep="id"))


@pytest.mark.parametrize(
    "leak", [lambda y: np.exp(y / 100), lambda y: pd.qcut(y, 8).astype(str), lambda y: -y]
)
def test_a_near_copy_of_the_target_is_pointed_out(leak):
    table = homes()
    with pytest.warns(UserWarning, match='"tax" nearly is the target'):
        shrinkpath.fit(table.assign(tax=leak(table.price)), "price")


def test_columns_that_sum_to_the_target_are_pointed_out():
    with pytest.warns(UserWarning, match='almost exactly from "size", "age"'):
        shrinkpath.fit(homes().assign(price=lambda t: t["size"] + 2 * t.age), "price")


@pytest.mark.parametrize(
    ("loss", "metric", "method"),
    [
        ("huber", "mae", "bootstrap"),
        ("absolute", "mae", "credible"),
        (shrinkpath.Quantile(0.8), "quantile", "credible"),
        ("poisson", "rmse", "credible"),
    ],
)
def test_other_losses_for_numbers(loss, metric, method):
    table = homes(120).assign(price=lambda t: (t.price / 20 + 20).round())
    model = shrinkpath.fit(table, "price", loss=loss, l1_ratio=1)
    assert model.error.metric == metric
    assert method in model.intervals
    assert effects(model)["size"].is_clear
    errors = table.price - model.predict(table).prediction
    actual = {
        "mae": errors.abs().mean(),
        "rmse": np.sqrt((errors**2).mean()),
        "quantile": np.maximum(0.8 * errors, -0.2 * errors).mean(),
    }
    # Six coefficients flatter 120 rows by about a twentieth.
    assert actual[metric] < model.error.value < 1.2 * actual[metric]


@pytest.mark.parametrize(
    ("labels", "loss", "expected"),
    [(["low", "high"], None, "logistic"), ([10, 9], "hinge", "hinge"), ("abc", None, "softmax")],
)
def test_classes(labels, loss, expected):
    def labelled(table):
        cuts = [330] if len(labels) == 2 else [250, 420]
        return table.assign(price=np.array(list(labels))[np.digitize(table.price, cuts)])

    model, new = (
        shrinkpath.fit(labelled(homes()), "price", loss=loss, l1_ratio=1),
        labelled(homes(2000, 1)),
    )
    found = model.predict(new)
    assert (model.loss, model.target_scale) == (expected, 1)
    assert list(found) == ["prediction", *(f"p_{label}" for label in sorted(labels))]
    chances = found.iloc[:, 1:]
    assert_allclose(chances.sum(axis=1), 1)
    right = (found.prediction == new.price).mean()
    assert right > 0.75
    assert_allclose([chances.max(axis=1).mean(), model.held_out.accuracy], right, atol=0.05)


def test_a_class_with_one_row_keeps_its_column():
    table = homes(80).assign(price=lambda t: np.where(t.price > 330, "high", "low"))
    table.loc[0, "price"] = "odd"
    model = shrinkpath.fit(table, "price", l1_ratio=0)
    assert model.classes == ("high", "low", "odd")
    assert np.isfinite(model.error.upper)


def test_with_many_rows_the_normal_approximation_matches_the_posterior():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) * [1, 10]
    y = X @ [1, -0.1] + rng.logistic(size=3000) > 0
    model = shrinkpath.fit({"a": X[:, 0], "b": X[:, 1], "y": y}, "y", l1_ratio=1)
    assert "normal approximation" in model.intervals
    sampled = shrinkpath.posterior(X, y, "logistic").interval(kind="equal-tailed")
    assert_allclose([(c.lower, c.upper) for c in model.coefficients], sampled, rtol=0.015)


def test_polynomials_find_curves():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.uniform(1990, 2020, 400), "x": rng.normal(size=400)})
    table["y"] = 0.02 * (table.year - 2005) ** 2 + table.x + rng.normal(0, 0.3, 400)
    model = shrinkpath.fit(table, "y", degree=2)
    truth = {"year^2": 0.02, "x": 1, "year": 0.04 * (table.year.mean() - 2005), "x^2": 0}
    assert len(model.coefficients) == 5
    for term, value in truth.items():
        c = effects(model)[term]
        assert abs(c.estimate - value) < c.upper - c.lower
        assert c.lower < c.estimate < c.upper
    assert model.error.lower < 0.3 < model.error.upper
    new = pd.DataFrame({"year": [1995, 2005], "x": [1, 0]})
    assert_allclose(model.predict(new).prediction, [3, 0], atol=0.15)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "prize"}, 'no column "prize". Is it "price"'),
        ({"price": 5}, {}, "never varies"),
        ({"price": ["call us", *range(299)]}, {}, '"call us", first in data row 1'),
        ({"price": [f"n{i}" for i in range(300)]}, {}, "300 different labels"),
        ({}, {"target": "city", "loss": "logistic"}, "Use --loss softmax"),
        ({}, {"target": "city", "loss": "squared"}, "where a number should be"),
        ({}, {"target": "noise", "loss": "poisson"}, "negative value"),
        ({}, {"loss": "quantile"}, "quantile:0.9"),
        ({}, {"l1_ratio": 2}, "l1_ratio must be from 0"),
        ({}, {"degree": 0}, "degree must be"),
        ({}, {"degree": 10**9}, r"GB of memory, and the limit.*--degree"),
        ({}, {"weights": "noise"}, '--weights column "noise" has "-'),
        ({}, {"time": "city"}, "a date or a number"),
        ({"g": ["a", "b"] * 150}, {"group": "g"}, "only 2 groups"),
        ({}, {"ignore": "price"}, "both --target and --ignore"),
        ({}, {"ignore": ["size", "age", "noise", "city"]}, "no column to predict"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        shrinkpath.fit(homes().assign(**change), **({"target": "price"} | options))


def test_public_data_is_understood_with_no_options(data_dir):
    hitters = shrinkpath.fit(data_dir / "hitters.csv", "Salary")
    assert hitters.rows == 263
    assert 300 < hitters.error.value < 380
    default = shrinkpath.fit(data_dir / "default.csv", "default", l1_ratio=1)
    # ISL's table 4.3 gives 0.0057 for balance and -0.6468 for a student.
    for term, published in {"balance": 0.0057, "student = Yes": -0.6468}.items():
        assert effects(default)[term].lower < published < effects(default)[term].upper
    with pytest.warns(UserWarning, match='almost exactly from "casual", "registered"'):
        shrinkpath.fit(data_dir / "bikeshare.csv", "bikers")


def test_an_interval_reaches_an_effect_that_the_penalty_has_pulled_away():
    rng = np.random.default_rng(0)
    x, gap, noise = rng.normal(size=(3, 200))
    table = {"a": x, "b": x + 0.01 * gap, "y": x + gap + 0.1 * noise}  # y = 100 b - 99 a
    with pytest.MonkeyPatch.context() as patch:  # a heavy ridge can't follow the gap
        patch.setattr("shrinkpath.tables.fit.procedure.ALPHAS", [1.0])
        model = shrinkpath.fit(table, "y", l1_ratio=0)
    a, b = model.coefficients
    assert a.lower < -99 < 0 < a.estimate == a.upper and not a.is_clear
    assert b.lower == b.estimate < 1 < 100 < b.upper
    assert "widened" in model.intervals


def test_hundreds_of_levels_get_intervals_that_cover():
    rng = np.random.default_rng(0)
    level, truth = np.append(np.zeros(300, int), np.arange(2100) % 350), rng.normal(size=350)
    table = {"shop": [f"s{k}" for k in level], "y": truth[level] + rng.normal(size=2400)}
    model = shrinkpath.fit(table, "y", l1_ratio=1)
    assert "normal prior" in model.intervals
    found = effects(model)
    pairs = ((found[f"shop = s{k}"], truth[k] - truth[0]) for k in range(1, 350))
    assert 0.92 < np.mean([c.lower < effect < c.upper for c, effect in pairs]) < 0.99
