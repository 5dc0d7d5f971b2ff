"""The penalty alpha Σ f |b|^power."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Oracle, draw_problem
from programs import ProgramOracle
from scipy import optimize

from shrinkpath import Huber, fit_path


def objective(oracle, coef, intercept, alpha, power):
    penalty = np.sum(oracle.factor * np.abs(coef * oracle.scale) ** power)
    return oracle.w @ oracle.rows(coef, intercept)[0] + alpha * penalty


def violation(oracle, fit, power):
    """At 0 the penalty's slope is taken at the least float: below that, the optimum underflows."""
    coef = np.atleast_2d(fit.coef)
    size = np.maximum(np.abs(coef * oracle.scale), 1e-300)
    slope = fit.alpha * power * oracle.factor * size ** (power - 1)
    g = oracle.gradient(coef, fit.intercept)
    up = np.where(coef < oracle.upper - 1e-14, g - np.where(coef >= 0, slope, -slope), 0)
    down = np.where(coef > oracle.lower + 1e-14, -g - np.where(coef <= 0, slope, -slope), 0)
    return np.maximum(up, down)[:, oracle.used].max(initial=0)


@pytest.mark.parametrize("power", [0.3, 0.8, 1.05, 1.5, 2.0])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax", "poisson", "huber"])
def test_fits_are_stationary(loss, wide, power):
    seed = int(100 * power) + len(loss)
    X, y, options = draw_problem(seed, loss, *[(60, 8), (25, 60)][wide], is_sparse=False)
    options["l1_ratio"] = 1.0
    given = Huber(0.8) if loss == "huber" else loss
    path = fit_path(X, y, given, power=power, alphas=6, tol=1e-11, **options)
    oracle = Oracle(X, y, loss, delta=0.8, **options)
    found = np.array([violation(oracle, fit, power) for fit in path]) / oracle.null()[1]
    assert found.max() < (1e-9 if loss == "squared" else 1e-4)
    assert (found <= path.optimality * 1.01 + 1e-9).all()


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("power", [1.1, 1.6])
def test_tol_bounds_the_error(power, is_sparse):
    X, y, _ = draw_problem(1, "logistic", 200, 150, is_sparse)
    loose, tight = (fit_path(X, y, "logistic", power=power, alphas=8, tol=t) for t in (1e-6, 1e-12))
    oracle = Oracle(X, y, "logistic")
    for pair in zip(loose, tight, strict=True):
        ours, best = (objective(oracle, f.coef, f.intercept, f.alpha, power) for f in pair)
        assert ours - best < 1e-6 * np.log(2)


@pytest.mark.parametrize("power", [1.2, 1.7])
@pytest.mark.parametrize("loss", ["absolute", "hinge"])
def test_piecewise_linear_losses_close_the_duality_gap(loss, power):
    X, y, _ = draw_problem(5, loss, 30, 4, False)
    oracle, alpha = ProgramOracle(X, y, loss), 0.05
    fit = fit_path(X, y, loss, power=power, alphas=[alpha])[0]

    def negative_dual(slopes):
        g = slopes @ oracle.Z / 30
        c = np.sign(g) * (np.abs(g) / (alpha * power)) ** (1 / (power - 1))
        value = slopes @ oracle.kink / 30 + (1 - 1 / power) * g @ c
        return value, (oracle.kink + oracle.Z @ c) / 30

    dual = optimize.minimize(
        negative_dual,
        np.zeros(30),
        jac=True,
        bounds=optimize.Bounds(-oracle.under, oracle.over),
        constraints=optimize.LinearConstraint(np.ones(30), 0, 0),
        options={"ftol": 1e-15, "maxiter": 2000},
    )
    assert objective(oracle, fit.coef, fit.intercept, alpha, power) == pytest.approx(
        -dual.fun, 1e-8
    )


@pytest.mark.parametrize("loss", ["squared", "logistic", "absolute"])
def test_power_two_is_twice_ridge(loss):
    X, y, _ = draw_problem(0, loss, 50, 5, False)
    squares = fit_path(X, y, loss, power=2, alphas=[1, 0.1])
    assert_allclose(squares.coef, fit_path(X, y, loss, 0, alphas=[2, 0.2]).coef, atol=1e-9)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_power_below_one_improves_on_the_lasso_with_no_more_columns(loss):
    X, y, _ = draw_problem(0, loss, 50, 10, False)
    path = fit_path(X, y, loss, power=0.5, alphas=10)
    oracle = (Oracle if loss == "squared" else ProgramOracle)(X, y, loss)
    assert not path.coef[0].any() and path.coef[-1].any()
    for pair in zip(path, fit_path(X, y, loss, alphas=path.alphas), strict=True):
        ours, lasso = (objective(oracle, f.coef, f.intercept, f.alpha, 0.5) for f in pair)
        assert ours <= lasso + 1e-12
        assert not pair[0].coef[pair[1].coef == 0].any()


@pytest.mark.parametrize("units", [1e-6, 1, 1e6])
@pytest.mark.parametrize("power", [1.1, 1.5, 2])
def test_the_grid_runs_from_nearly_null_to_nearly_unpenalised(power, units):
    X, y, _ = draw_problem(0, "squared", 80, 6, False)
    path, free = fit_path(X, units * y, power=power, alphas=5), fit_path(X, units * y, alphas=[0])
    assert np.abs(path.coef[0]).max() < 0.03 * np.abs(free.coef).max()
    assert np.abs(path.coef[-1] - free.coef).max() < 0.01 * np.abs(free.coef).max()


@pytest.mark.parametrize("power", [0.999, 1.00001, 1.001, 1.01, 1.1])
@pytest.mark.parametrize("loss", ["squared", "absolute", "hinge"])
def test_powers_near_one_meet_the_conditions(loss, power):
    X, y, options = draw_problem(1, loss, 25, 60, False)
    options["l1_ratio"] = 1.0
    path = fit_path(X, y, loss, power=power, alphas=10, **options)
    assert path.optimality.max() < 1e-9
    if loss == "squared" and power > 1:
        oracle = Oracle(X, y, **options)
        assert max(violation(oracle, fit, power) for fit in path) < 1e-9 * oracle.null()[1]
