"""Figures from books and papers, and NIST's certified least-squares fits."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from shrinkpath import fit_path


@pytest.fixture(scope="module")
def study(data_dir):
    """Gives an entry of published.json, and its table."""
    results = json.loads((data_dir / "published.json").read_text())["results"]
    return lambda name: (results[name], pd.read_csv(data_dir / results[name]["file"]))


def assert_as_published(entry, **figures):
    for name, value in figures.items():
        assert_allclose(value, entry["published"][name], rtol=0, atol=entry["atol"][name])


def terms(fit):
    return np.r_[fit.intercept, fit.coef]


def fit_prostate(entry, table):
    """The book's fit on its training rows; those rows; and the error on the others."""
    X, y, train = table[entry["terms"][1:]], table["lpsa"], table["train"]
    X = (X - X.mean()) / X.std()
    options = {name: entry[name] for name in ("l1_ratio", "standardize") if name in entry}
    fit = fit_path(X[train], y[train], alphas=[entry["alpha"]], **options)[0]
    return fit, X[train], np.mean((y[~train] - fit.predict(X[~train])) ** 2)


def test_prostate_least_squares(study):
    entry, table = study("esl_prostate_ols")
    fit, _, error = fit_prostate(entry, table)
    assert_as_published(entry, coef=terms(fit), coef_table_3_3=terms(fit), test_mse=error)


def test_prostate_lasso(study):
    entry, table = study("esl_prostate_lasso")
    fit, _, error = fit_prostate(entry, table)
    assert_as_published(entry, coef=terms(fit), test_mse=error)
    assert np.flatnonzero(terms(fit)).tolist() == [0, 1, 2, 4, 5]


def test_prostate_ridge(study):
    entry, table = study("esl_prostate_ridge")
    fit, rows, error = fit_prostate(entry, table)
    centre = fit.predict(rows).mean()
    assert_as_published(entry, slopes=fit.coef, intercept_at_training_means=centre, test_mse=error)


def test_diabetes_columns_enter_in_the_published_order(study):
    entry, table = study("lars_diabetes")
    path = fit_path(table[entry["terms"]], table["target"], alphas=1000)
    entered = (path.coef != 0).argmax(axis=0)
    assert len(set(entered)) == 10
    assert_as_published(entry, entry_order=np.argsort(entered) + 1)


def test_diabetes_columns_enter_and_leave_at_the_knots(study):
    entry, table = study("lars_diabetes")
    for knot in entry["reproduced"]["lasso_knots"]:
        either_side = knot["alpha"] * np.array([1 + 1e-6, 1 - 1e-6])
        path = fit_path(table[entry["terms"]], table["target"], alphas=either_side)
        active = path.coef[:, entry["terms"].index(knot["term"])] != 0
        assert active.tolist() == [knot["event"] == "leaves", knot["event"] == "enters"], knot


def test_diabetes_under_a_budget(study):
    entry, table = study("lars_diabetes")
    X, root_n = table[entry["terms"]], np.sqrt(len(table))  # the paper's columns have unit norm
    tight, slack = fit_path(X, table["target"], budgets=np.array([1000, 5000]) / root_n)
    assert_as_published(
        entry,
        active_at_l1_norm_1000=np.flatnonzero(tight.coef) + 1,
        l1_norm_of_ols=root_n * np.abs(slack.coef) @ X.std(ddof=0),
    )


def test_default_logistic(study):
    entry, table = study("isl_default_logistic")
    X = np.c_[table["balance"], table["income"] / 1000, table["student"] == "Yes"]
    fit = fit_path(X, table["default"], loss="logistic", alphas=[0])[0]
    assert_as_published(entry, coef=terms(fit))


def test_saheart_logistic(study):
    entry, table = study("esl_saheart_logistic")
    X = table.assign(famhist=table["famhist"] == "Present")[entry["terms"][1:]]
    fit = fit_path(X, table["chd"], loss="logistic", alphas=[0])[0]
    assert_as_published(entry, coef=terms(fit))


def test_engel_median(study):
    entry, table = study("engel_median")
    fit = fit_path(table[["income"]], table["foodexp"], loss="absolute", alphas=[0])[0]
    assert_as_published(entry, coef=terms(fit))


NIST = ["norris", "pontius", "longley", "filip", *(f"wampler{k}" for k in range(1, 6))]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("name", NIST)
def test_nist_to_as_many_digits_as_a_qr_solve(data_dir, name, l1_ratio, standardize):
    entry = json.loads((data_dir / "nist" / "certified.json").read_text())["datasets"][name]
    table = np.loadtxt(data_dir / "nist" / entry["file"], delimiter=",", skiprows=1)
    y, X = table[:, 0], table[:, 1:]
    if entry["degree"]:
        X = X ** np.arange(1, entry["degree"] + 1)

    fit = fit_path(X, y, alphas=[0], l1_ratio=l1_ratio, standardize=standardize)[0]

    # A QR solve's own count moves by more than half a digit with the order of the rows. The
    # intercept is mean(y) less a sum of that size, so it can't be surer than their last bits.
    (intercept, *slopes), error = entry["coefficients"], 10 ** (0.5 - entry["float64_qr_digits"])
    assert_allclose(fit.coef, slopes, rtol=error)
    assert_allclose(fit.intercept, intercept, rtol=error, atol=2 * np.spacing(y.mean()))
