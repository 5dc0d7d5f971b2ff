"""Convex problems at the limits of the methods, each held to its promise by the fuzz's judge."""

import numpy as np
import pytest
from fuzz.cases import Case, named
from fuzz.catalogue import DESIGNS, duplicates, gaussian, indicators, labels, mixture
from fuzz.judge import judge
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkpath import Huber, fit_path


def case(X, y, loss, penalty="lasso", layout="by row", **options):
    return Case(X, y, loss, penalty, "", layout, options)


def eight_decades(rng, n):
    return 10 ** rng.uniform(-4, 4, n)


@pytest.mark.parametrize("seed", [18, 91])
def test_huber_on_a_noiseless_target_and_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[indicators(rng, 300, 17), gaussian(rng, 300, 23)]
    X[:, 12:17] = X[:, 12:17] * rng.standard_normal((300, 5))
    X[:, :11] *= rng.random((300, 1)) < 0.2
    judge(case(X, X @ (rng.standard_t(2, 40) * (rng.random(40) < 0.8)), "huber"))


@pytest.mark.parametrize("seed", range(3))
def test_huber_on_wide_duplicate_columns_with_uneven_weights(seed):
    rng = np.random.default_rng(seed)
    X = duplicates(rng, 60, 90).astype(np.float32).astype(float)
    y = X[:, :9] @ rng.standard_normal(9) + 100 * rng.standard_normal(60) * (rng.random(60) < 0.05)
    rows = {"weights": eight_decades(rng, 60), "offset": rng.normal(0, 0.3, 60)}
    judge(case(X, y, "huber", layout="sparse float32", alphas=20, **rows))


@pytest.mark.parametrize("seed", [0, 3, 4, 18])
def test_softmax_from_a_cold_start_with_uneven_weights(seed):
    rng = np.random.default_rng(seed)
    X = mixture(rng, 100, 99)
    y = labels(rng, rng.standard_normal(100), 4)
    judge(case(X, y, "softmax", weights=eight_decades(rng, 100), alphas=[1e-5]))


@pytest.mark.parametrize("seed", range(2))
def test_a_wide_lasso_that_all_but_interpolates(seed):
    rng = np.random.default_rng(seed)
    X, y = duplicates(rng, 600, 4500), rng.normal(1e7, 1e5, 600)
    weights = rng.integers(0, 8, 600).astype(float)
    judge(case(X, y, "squared", weights=weights, intercept=False, alphas=[0.01]))


@pytest.mark.parametrize("seed", range(12))
def test_huber_on_indicators_with_a_free_column_and_a_far_target(seed):
    rng = np.random.default_rng(seed)
    X, y = indicators(rng, 8, 20), 1e7 + rng.standard_normal(8) * rng.choice([1, 1e5])
    options = {"penalty_factor": np.arange(20) != rng.integers(20), "intercept": bool(seed % 2)}
    judge(case(X, y, "huber", alphas=[[0.01], [0.0], 100][seed % 3], **options))


@pytest.mark.parametrize("seed", range(24))
def test_unpenalised_huber_that_reaches_out_to_gross_outliers(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([10, 30, 33, 45, 300])
    X = DESIGNS[["indicators", "gaussian", "duplicates"][seed % 3]](rng, n, 30)
    y = X[:, 0] + rng.standard_normal(n) * np.where(rng.random(n) < 0.15, 1e8, 1)
    weights = eight_decades(rng, n) if seed % 2 else np.ones(n)
    judge(case(X, y, ["narrow huber", "wide huber"][seed // 12], weights=weights, alphas=[0.0]))


@pytest.mark.parametrize(("shape", "alpha"), [((60, 450), 0), ((40, 4500), 0), ((600, 4500), 1e-5)])
@pytest.mark.parametrize("seed", [0, 2])
def test_absolute_loss_with_ridge_on_wide_repeated_rows_with_uneven_weights(seed, shape, alpha):
    rng = np.random.default_rng(seed)
    X = DESIGNS["repeated rows"](rng, *shape)
    y = X[:, 0] + rng.standard_normal(len(X)) * np.where(rng.random(len(X)) < 0.1, 1e8, 1)
    options = {"weights": eight_decades(rng, len(X)), "standardize": False, "alphas": [alpha]}
    judge(case(X, y, "absolute", "ridge", **options))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_power_leaves_a_coefficient_on_its_bound_however_little_that_gains(form):
    x = np.random.default_rng(0).standard_normal((20, 1))
    path = fit_path(form(x), -1e6 * x[:, 0], power=1.5, alphas=[1e3], bounds=(-0.2, None))
    assert_allclose(path.coef, -0.2)


@pytest.mark.parametrize("loss", ["huber", Huber(1.5)])
@pytest.mark.parametrize("outlier", [1e6, 1e9, 1e13])
def test_how_far_out_an_outlier_lies_does_not_change_a_huber_path(outlier, loss):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 20))
    y, wild = X[:, :5].sum(axis=1) + rng.standard_normal(2000), np.arange(2000) < 40
    path = fit_path(X, np.where(wild, outlier, y), loss)
    mild = fit_path(X, np.where(wild, 100, y), loss, alphas=path.alphas, tol=1e-12)
    assert_allclose(path.coef, mild.coef, atol=5e-3)


@pytest.mark.parametrize(
    ("name", "loss", "penalty"),
    [
        ("small-247", "wide huber", "nearly ridge"),
        ("small-604", "logistic", "lasso"),
        ("small-777", "narrow huber", "nearly ridge"),
        ("small-1079", "logistic", "power 1.5"),
        ("small-1415", "wide huber", "lasso"),
        ("small-1682", "huber", "lasso"),
        ("small-1864", "huber", "ridge"),
        ("small-1896", "huber", "lasso"),
        ("small-2540", "narrow huber", "nearly ridge"),
        ("small-2667", "own gamma", "power 1.5"),
        ("small-3294", "squared", "power 1.5"),
        ("small-11484", "own gamma", "lasso"),
        ("large-1043", "narrow huber", "lasso"),
        ("large-1098", "own gamma", "power 0.5"),
        ("large-2836", "poisson", "lasso"),
    ],
)
def test_rare_mixtures(name, loss, penalty):
    judge(named(name, loss=loss, penalty=penalty))
