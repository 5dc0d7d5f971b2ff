"""Squared loss against formulas and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Oracle, correlated, draw_problem
from scipy import sparse
from sklearn.linear_model import enet_path

from shrinkpath import cv_path, fit_path
from shrinkpath.problem import pose
from shrinkpath.solvers import make_solver, squared


def data(n, p, density=1.0):
    rng = np.random.default_rng(n + p)
    X = (correlated(rng, n, p) * rng.uniform(0.5, 2, p) + 1) * (rng.random((n, p)) < density)
    return X, X[:, :3] @ [2, -1, 1] + rng.standard_normal(n)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", [(50, 6), (3000, 30), (30, 80), (40, 300)])
def test_ridge_and_minimum_norm_least_squares(shape, standardize, form):
    X, y = data(*shape, density=0.7)
    X[:, -1] = X[:, 0] + X[:, 1]
    scale = X.std(axis=0) if standardize else 1
    Z, (n, p) = (X - X.mean(axis=0)) / scale, shape
    alphas = [10, 3, 1, 0.1, 1e-3, 0]
    path = fit_path(form(X), y, l1_ratio=0, alphas=alphas, standardize=standardize, tol=1e-14)
    expected = [np.linalg.solve(Z.T @ Z + n * a * np.eye(p), Z.T @ y) for a in alphas[:-1]]
    expected.append(np.linalg.lstsq(Z, y - y.mean(), rcond=1e-10)[0])
    assert_allclose(path.coef * scale, expected, atol=1e-7)
    assert_allclose(path.predict(X).mean(axis=1), y.mean())


def test_soft_thresholding_on_an_orthonormal_design():
    X, y = data(50, 8)
    Q = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(50)
    path, free = fit_path(Q, y, l1_ratio=0.7), Q.T @ y / 50
    alphas = path.alphas[:, None]
    shrunk = np.sign(free) * np.maximum(np.abs(free) - 0.7 * alphas, 0)
    assert_allclose(path.coef, shrunk / (1 + 0.3 * alphas), atol=1e-12)


@pytest.mark.parametrize("shape", [(100, 20), (40, 300)])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_agrees_with_scikit_learn(shape, l1_ratio):
    X, y = data(*shape)
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=15, standardize=False, intercept=False)
    theirs = enet_path(
        X, y, l1_ratio=l1_ratio, alphas=path.alphas.copy(), tol=1e-13, max_iter=10**6
    )
    assert_allclose(path.coef, theirs[1].T, atol=1e-7)


def test_elastic_net_groups_correlated_columns():
    X, y = data(50, 6)
    X[:, 5] = X[:, 0] + 0.01 * X[:, 5]
    path, correlation = fit_path(X, y, l1_ratio=0.5), np.corrcoef(X[:, 0], X[:, 5])[0, 1]
    gaps = np.abs(np.diff((path.coef * X.std(axis=0))[:, [0, 5]])[:, 0])
    assert np.all(gaps <= y.std() * np.sqrt(2 * (1 - correlation)) / (0.5 * path.alphas))


def test_only_the_elastic_net_uses_more_columns_than_rows():
    X, y = data(20, 500)
    assert np.count_nonzero(fit_path(X, y, alphas=[1e-6]).coef) < 20
    assert np.count_nonzero(fit_path(X, y, l1_ratio=0.1).coef[-1]) > 40


@pytest.mark.parametrize("seed", range(6))
def test_routes_for_very_large_dense_problems_are_exact_too(seed, monkeypatch):
    monkeypatch.setattr(squared, "MOST_GRAM", 0)
    X, y, options = draw_problem(seed, "squared", 200, 120, is_sparse=False)
    options |= {"l1_ratio": 0, "bounds": (-np.inf, np.inf)} if seed % 2 else {}
    oracle = Oracle(X, y, **options)
    worst = max(oracle.violation(fit) for fit in fit_path(X, y, alphas=12, **options))
    assert worst < 1e-9 * oracle.null()[1]


@pytest.mark.parametrize("free", [0, 3])
@pytest.mark.parametrize(("l1_ratio", "lower"), [(0, 0), (0.01, -np.inf), (0.02, -0.001)])
def test_many_correlated_columns_under_a_ridge_are_exact(l1_ratio, lower, free):
    X, y = data(30, 2000)
    X = X + 3 * np.cos(np.arange(30))[:, None]
    options = {"l1_ratio": l1_ratio, "bounds": (lower, np.inf)}
    options["penalty_factor"] = np.arange(2000) >= free
    oracle = Oracle(X, y, **options)
    path = fit_path(X, y, alphas=np.geomspace(100, 1e-4, 15), **options)
    assert max(oracle.violation(fit) for fit in path) < 1e-9 * oracle.null()[1]


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_sweeps_end_within_tol_on_nearly_equal_sparse_columns(loss):
    rng = np.random.default_rng(0)
    words = sparse.random_array((600, 600), density=0.03, rng=rng, format="csc")
    twins = words.copy()
    twins.data *= 1 + 0.1 * rng.standard_normal(twins.nnz)
    X = sparse.hstack([words, twins])
    y = words @ rng.standard_normal(600) + rng.standard_normal(600)
    y = y > 0 if loss == "logistic" else y
    path = fit_path(X, y, loss, alphas=20)
    exact = fit_path(X.toarray(), y, loss, alphas=path.alphas, tol=1e-10)
    oracle = Oracle(X, y, loss)
    gaps = [oracle.objective(a) - oracle.objective(b) for a, b in zip(path, exact, strict=True)]
    assert max(gaps) < 1e-6 * oracle.objective(exact[0])


@pytest.mark.parametrize("shape", [(7, 301), (1300, 50)])
def test_the_sketch_keeps_its_error_bound(shape):
    X, y = data(*shape)
    X[0, :5], rng = 1e6, np.random.default_rng(0)
    whole = make_solver(pose(X, y), 1).design
    for design in (whole, whole.reweighted(np.r_[0, rng.random(len(X) - 1)])):
        residuals = rng.standard_normal((11, design.n))
        gradient, error = design.screen(residuals)
        exact = design.gradient(residuals)
        assert np.all(np.abs(gradient - exact) <= error)
        assert np.median(error) < 0.02 * np.abs(exact).max()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("spare_rows", [-1, 0, 1, 2])
@pytest.mark.parametrize("p", [2, 3, 12, 130])
def test_least_squares_on_square_and_nearly_square_systems(p, spare_rows, intercept, form):
    rng = np.random.default_rng(p)
    X, y = rng.standard_normal((p + spare_rows, p)), rng.standard_normal(p + spare_rows)
    fit = fit_path(form(X), y, alphas=[0], intercept=intercept, standardize=False)[0]
    expected = np.linalg.lstsq(X - intercept * X.mean(axis=0), y - intercept * y.mean(), 1e-10)[0]
    assert_allclose(fit.coef, expected, atol=1e-8)


def test_two_equations_in_two_unknowns():
    assert_allclose(fit_path([[2, 1], [1, 3]], [3, 4], alphas=[0], intercept=False).coef, [[1, 1]])


@pytest.mark.parametrize("cv", [4, "loo"])
def test_folds_with_as_many_rows_as_columns(cv):
    X, _ = data(12, 9 if cv == 4 else 11)
    y = X @ np.arange(X.shape[1])
    assert_allclose(cv_path(X, y, cv, alphas=[0], intercept=False).out_of_fold, y)
