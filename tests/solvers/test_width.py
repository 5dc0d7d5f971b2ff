"""Huber's default width."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import correlated

from shrinkpath import Huber, fit_path


def draw(n, p, noise=1.0):
    rng = np.random.default_rng(n + p)
    X = correlated(rng, n, p)
    return X, X[:, [0, 2, 4]] @ [30, -20, 10] + noise * rng.standard_normal(n)


def width(X, y, **options):
    return fit_path(X, y, "huber", alphas=2, **options).loss.delta


@pytest.mark.parametrize("noise", [1, 1e-3])
def test_it_follows_the_noise_and_not_the_target(noise):
    assert width(*draw(2000, 10, noise)) == pytest.approx(1.345 * noise, rel=0.1)


def test_outliers_barely_move_it():
    X, y = draw(2000, 10)
    y[::20] += 1e6
    assert width(X, y) == pytest.approx(1.345, rel=0.2)


@pytest.mark.parametrize("p", [95, 1000])
def test_it_does_not_collapse_where_a_fit_could_interpolate(p):
    assert 0.5 < width(*draw(100, p)) / 1.345 < 2


@pytest.mark.parametrize("p", [5, 100])
def test_weights_and_units(p):
    (X, y), w = draw(60, p), np.arange(60) % 4
    weighted = width(X, y, weights=w)
    assert width(np.repeat(X, w, 0), np.repeat(y, w)) == pytest.approx(weighted)
    assert width(X, y, weights=1e-12 * w) == pytest.approx(weighted)
    assert width(1e3 * X, 1e-9 * y, weights=w, standardize=False) * 1e9 == pytest.approx(weighted)


def test_a_target_that_is_mostly_one_value():
    X, y = draw(300, 5)
    y = np.maximum(y - 20, 0)
    assert 0.1 < width(X, y) / y.std() < 3
    assert_allclose(fit_path(X, np.full(300, 0.1), "huber", alphas=2).intercept, 0.1)


def test_an_exact_relation_with_outliers_is_recovered():
    X, y = draw(200, 5, noise=0)
    y[::10] += 500
    assert_allclose(fit_path(X, y, "huber", alphas=[0]).coef[0], [30, 0, -20, 0, 10], atol=1e-3)


def test_the_reported_width_reproduces_the_fit():
    X, y = draw(80, 6)
    path = fit_path(X, y, "huber", alphas=5)
    assert_allclose(fit_path(X, y, Huber(path.loss.delta), alphas=5).coef, path.coef)
