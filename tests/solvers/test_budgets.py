"""The constraint form. A fit that spends its budget, and is optimal at some alpha, solves it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Oracle, draw_problem
from programs import ProgramOracle

from shrinkpath import Huber, fit_path


def spent(oracle, fit):
    c = fit.coef * oracle.scale
    return np.sum(oracle.factor * (oracle.l1_ratio * abs(c) + (1 - oracle.l1_ratio) * c**2 / 2))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "loss", ["squared", "logistic", "softmax", "poisson", "huber", "absolute", "hinge"]
)
def test_fits_spend_their_budgets_optimally(loss, seed):
    shape, is_sparse = [(40, 6), (25, 70)][seed % 2], seed % 3 == 0
    X, y, options = draw_problem(seed + 10 * len(loss), loss, *shape, is_sparse)
    given, kinked = Huber(0.8) if loss == "huber" else loss, loss in ("absolute", "hinge")
    oracle = (ProgramOracle if kinked else Oracle)(X, y, loss, delta=0.8, **options)
    ends = [spent(oracle, fit) for fit in fit_path(X, y, given, alphas=3, **options)][:2]
    budgets = ends[0] + np.array([0.9, 0.05, 0.4]) * (ends[1] - ends[0])
    path = fit_path(X, y, given, budgets=budgets, **options)
    for fit, budget in zip(path, budgets, strict=True):
        assert budget * (1 - 1e-9) <= spent(oracle, fit) <= budget * (1 + 1e-12)
        if kinked:
            assert oracle.objective(fit) <= oracle.minimum(fit.alpha) * (1 + 1e-8)
        else:
            exact = loss == "squared" and not is_sparse
            assert oracle.violation(fit) < (1e-9 if exact else 1e-4) * oracle.null()[1]


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0])
def test_a_budget_recovers_the_alpha_that_spends_it(power):
    X, y, _ = draw_problem(0, "squared", 60, 8, False)
    path = fit_path(X, y, power=power, alphas=[0.5, 0.01])
    budgets = (np.abs(path.coef * X.std(axis=0)) ** power).sum(axis=1)
    again = fit_path(X, y, power=power, budgets=budgets)
    assert_allclose(again.alphas, path.alphas, rtol=1e-6)
    assert_allclose(again.coef, path.coef, atol=1e-8)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_zero_and_slack_budgets(loss, l1_ratio):
    X, y, _ = draw_problem(1, loss, 61, 8, False)
    path = fit_path(X, y, loss, l1_ratio, budgets=[1e9, 0])
    assert_allclose(path.coef[0], fit_path(X, y, loss, alphas=[0]).coef[0], atol=1e-9)
    assert not path.coef[1].any()
    first = fit_path(X, y, loss, l1_ratio, alphas=1).alphas[0] if l1_ratio else np.inf
    assert_allclose(path.alphas, [0, first])


def test_a_budget_inside_a_jump_blends_the_two_optima():
    fit = fit_path([[-1], [0], [1]], [-2, 0, 2], "absolute", budgets=[0.5], standardize=False)[0]
    assert_allclose([fit.alpha, *fit.coef, fit.intercept], [2 / 3, 0.5, 0], atol=1e-10)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_budget_that_allows_some_interpolants_but_not_the_shortest(loss):
    X, y, _ = draw_problem(2, loss, 20, 60, False)
    ends = np.abs(fit_path(X, y, loss, alphas=[1e-8, 0]).coef) @ X.std(axis=0)
    path = fit_path(X, y, loss, budgets=[ends.mean()])
    assert path.alphas[0] == 0
    assert np.abs(path.coef[0]) @ X.std(axis=0) <= ends.mean() * (1 + 1e-12)
    assert_allclose(path.predict(X)[0], y, atol=1e-7)


def test_a_budget_gives_separable_classes_an_optimum():
    X, y = np.array([[-1], [-1], [1], [1]]), [0, 0, 1, 1]
    path = fit_path(X, y, "logistic", budgets=[np.log(99), 12, 1e6])
    assert_allclose(path.coef[:2, 0], [np.log(99), 12], rtol=1e-9)
    assert path.alphas[0] == pytest.approx(0.01)
    assert_allclose(path[2].predict(X), y, atol=1e-9)


def test_bounds_that_exclude_zero_set_a_least_budget():
    X, y, _ = draw_problem(3, "squared", 40, 4, False)
    options = {"bounds": (0.25, None), "standardize": False}
    assert_allclose(fit_path(X, y, budgets=[1], **options).coef, 0.25)
    with pytest.raises(ValueError, match=r"budgets has the value 0\.9.* 1 or more"):
        fit_path(X, y, budgets=[0.9], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budgets": [-1]}, "budgets has the negative value"),
        ({"budgets": [1], "alphas": [0.1]}, "only one"),
        ({"budgets": [1], "power": 0.5}, "convex"),
    ],
)
def test_bad_budgets_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_path([[0], [1]], [0, 1], **options)
