"""Absolute, quantile and hinge loss, against HiGHS."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Oracle, draw_problem
from programs import ProgramOracle
from scipy import linalg, sparse

from shrinkpath import ConvergenceError, Huber, Quantile, cv_path, fit_path
from shrinkpath.solvers.piecewise import ascent, saddle, sifting, simplex, smoothing, solver

LOSSES = {"absolute": "absolute", "hinge": "hinge", 0.2: Quantile(0.2), 0.95: Quantile(0.95)}
SHAPES = {"small": (40, 6), "tall": (400, 12), "wide": (25, 130)}


@pytest.fixture
def base():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5))
    return X, X @ [2, -1, 0.5, 0, 0] + rng.standard_normal(60)


def assert_optimal(fit, oracle):
    """HiGHS's point is feasible, so the minimum is no higher; its own accuracy is about 1e-7."""
    assert np.all((fit.coef >= oracle.lower) & (fit.coef <= oracle.upper))
    assert not fit.coef[~oracle.used].any()
    assert oracle.objective(fit) <= oracle.minimum(fit.alpha) * (1 + 1e-9) + 1e-12


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loss", LOSSES)
def test_paths_reach_the_programs_minimum(loss, shape, seed):
    is_sparse, tied = seed % 2, seed // 2
    seed += 10 * list(LOSSES).index(loss) + 100 * list(SHAPES).index(shape)
    X, y, options = draw_problem(seed, loss, *SHAPES[shape], is_sparse)
    if shape != "small":  # HiGHS takes long over larger quadratic programs
        options["l1_ratio"] = 1.0
    if tied:
        X, y = np.round(X.toarray() if is_sparse else X), np.round(y)
        X[:, 3], X[-5:], y[-5:] = X[:, 2], X[:5], y[:5]
        X = sparse.csr_array(X) if is_sparse else X
    path = fit_path(X, y, LOSSES[loss], alphas=20, **options)
    oracle = ProgramOracle(X, y, loss, **options)
    for fit in path[2], path[-1], fit_path(X, y, LOSSES[loss], alphas=[0], **options)[0]:
        assert_optimal(fit, oracle)
    assert path.optimality.max() < 1e-8


def without(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: None)


def forbid(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: pytest.fail(f"{method} was called"))


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("shape", [(3000, 8), (300, 150), (40, 300)])
@pytest.mark.parametrize("loss", ["hinge", 0.2])
def test_pivots_and_interior_steps_agree_on_tied_data(loss, shape, l1_ratio, monkeypatch):
    X, y, _ = draw_problem(7, loss, *shape, is_sparse=l1_ratio == 0.5)
    X, y = np.round(X.toarray() if l1_ratio == 0.5 else X), np.round(y)
    X[:, 3], X[-9:], y[-9:] = X[:, 2], X[:9], y[:9]
    forbid(monkeypatch, sifting.Sifter, "solve")
    monkeypatch.setattr(simplex.Simplex, "_is_far", lambda *_: False)
    pivoted = fit_path(X, y, LOSSES[loss], l1_ratio, alphas=6)
    monkeypatch.undo()
    without(monkeypatch, simplex.Simplex, "follow")
    stepped = fit_path(X, y, LOSSES[loss], l1_ratio, alphas=pivoted.alphas)
    oracle = ProgramOracle(X, y, loss, l1_ratio=l1_ratio)
    assert_allclose(*([oracle.objective(f) for f in path] for path in (pivoted, stepped)), 1e-8)


@pytest.mark.parametrize("loss", ["hinge", 0.95])
def test_a_head_start_changes_no_fit(loss, monkeypatch):
    X, y, options = draw_problem(2, loss, 4000, 20, False)
    starts, head_start = [], smoothing.Smoothing.head_start
    monkeypatch.setattr(
        smoothing.Smoothing, "head_start", lambda *a: starts.append(head_start(*a)) or starts[-1]
    )
    quick = fit_path(X, y, LOSSES[loss], alphas=[1e-4], **options)[0]
    without(monkeypatch, smoothing.Smoothing, "head_start")
    plain = fit_path(X, y, LOSSES[loss], alphas=[1e-4], **options)[0]
    assert starts[0] is not None
    assert_allclose(quick.coef, plain.coef, atol=1e-8)


def test_a_large_default_grid_ends_early_and_is_not_extended(monkeypatch):
    monkeypatch.setattr(solver, "_LARGE", 100)
    monkeypatch.setattr(solver, "_QUICK", 30)
    rng = np.random.default_rng(0)
    X = sparse.random_array((400, 150), density=0.2, rng=rng)
    y = X @ rng.standard_normal(150) + 0.1 * rng.standard_normal(400)
    cv = cv_path(X, y, loss="absolute", alphas=5, cv=2)
    assert len(cv.alphas) == 5 and cv.mean.argmin() == 4
    assert 15 < np.count_nonzero(cv.path.coef[-1]) < 60
    assert np.count_nonzero(fit_path(X, y, "absolute", alphas=[1e-4]).coef) > 140


def test_too_many_non_zeros_are_refused_before_any_exact_fit(monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((12_000, 16_000), density=0.001, rng=rng)
    y = X @ rng.standard_normal(16_000) + rng.standard_normal(12_000)
    forbid(monkeypatch, simplex.Simplex, "follow")
    with pytest.raises(ValueError, match=r"5,000 non-zero.*alphas of 0\.0\d+ or more"):
        fit_path(X, y, "absolute", alphas=[0.02, 1e-4])


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
@pytest.mark.parametrize("loss", ["absolute", "hinge"])
def test_wide_fits_with_a_ridge_term(loss, l1_ratio):
    X, y, _ = draw_problem(3, loss, 15, 160, False)
    options = {"l1_ratio": l1_ratio, "penalty_factor": np.r_[0, np.linspace(0.5, 2, 159)]}
    path = fit_path(X, y, loss, alphas=10, **options)
    for fit in path[3], path[-1]:
        assert_optimal(fit, ProgramOracle(X, y, loss, **options))


@pytest.mark.parametrize("loss", ["absolute", "hinge"])
def test_sweeps_over_sparse_rows_agree_with_interior_steps(loss, monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((700, 1500), density=0.01, rng=rng)
    y = X @ rng.standard_normal(1500) + rng.standard_normal(700)
    y, options = y > 0 if loss == "hinge" else y, {"l1_ratio": 0.0, "alphas": [0.3, 0.1]}
    without(monkeypatch, ascent.DualAscent, "solve")
    stepped = fit_path(X, y, loss, **options)
    monkeypatch.undo()
    steps = []
    solve = sifting.Sifter.solve
    monkeypatch.setattr(sifting.Sifter, "solve", lambda *a: steps.append(1) or solve(*a))
    swept = fit_path(X, y, loss, **options)
    oracle = ProgramOracle(X, y, loss, l1_ratio=0.0)
    assert len(steps) < 2
    assert_allclose(*([oracle.objective(fit) for fit in path] for path in (swept, stepped)), 1e-8)


def test_dense_indicator_columns():
    rng = np.random.default_rng(1)
    X = np.hstack([np.eye(30)[rng.integers(0, 30, 300)] for _ in range(4)])
    X[:, 0] = 1 - X[:, 0]
    y = np.round(X @ rng.standard_normal(120) + rng.standard_normal(300))
    path = fit_path(X, y, "absolute", alphas=12)
    for fit in path[1], path[5], path[-1]:
        assert_optimal(fit, ProgramOracle(X, y, "absolute"))


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("seed", range(8))
def test_first_alpha_is_the_least_that_zeroes_every_coefficient(seed, l1_ratio):
    loss = list(LOSSES)[seed % 4]
    X, y, options = draw_problem(seed, loss, 81, [8, 150][seed // 4], is_sparse=seed % 3 == 0)
    y, options = np.round(y), options | {"l1_ratio": l1_ratio, "bounds": None}
    first = fit_path(X, y, LOSSES[loss], alphas=1, **options)[0]
    at, below = fit_path(X, y, LOSSES[loss], alphas=first.alpha * np.r_[1, 0.999], **options)
    penalised = options.get("penalty_factor", np.ones(X.shape[1])) > 0
    assert not first.coef[penalised].any() and not at.coef[penalised].any()
    assert below.coef[penalised].any()


def test_zeros_are_exact_and_ties_are_ordinary(base):
    X, y = base
    fit = fit_path(X, y, Quantile(0.5), alphas=[0.05])[0]
    assert ProgramOracle(X, y, 0.5).objective(fit) == pytest.approx(0.488838, abs=1e-6)
    assert not fit.coef[3:].any()
    twins = fit_path(np.c_[X, X[:, 0]], y, Quantile(0.5), alphas=[0.05])[0]
    assert_allclose(twins.predict(np.c_[X, X[:, 0]]), fit.predict(X), atol=1e-10)
    X, y = np.round(X), np.round(y)
    fit = fit_path(X, y, Quantile(0.5), alphas=[0.05])[0]
    assert ProgramOracle(X, y, 0.5).objective(fit) == pytest.approx(0.597400, abs=1e-6)


@pytest.mark.parametrize("q", [0.01, 0.25, 0.5, 0.9])
def test_the_share_of_negative_residuals_is_the_quantile(base, q):
    X, y = base
    residuals = y - fit_path(X, y, Quantile(q), alphas=10).predict(X)
    assert ((residuals < -1e-12).mean(axis=1) <= q).all()
    assert ((residuals <= 1e-12).mean(axis=1) >= q).all()


def test_units_origins_and_outliers_change_nothing(base):
    X, y = (values[:59] for values in base)

    def slopes(X, y):
        return fit_path(X, y, "absolute", alphas=[0.1, 0.01]).coef

    expected, units = slopes(X, y), np.array([1e-12, 1, 1e12, 1, 1])
    assert_allclose(slopes(X * units, y) * units, expected, rtol=1e-9)
    for k in 1e-12, 1e12:
        assert_allclose(slopes(X, k * y) / k, expected, rtol=1e-9)
    assert_allclose(slopes(sparse.csc_array(X + 1e9), y + 1e9), expected, atol=1e-5)
    assert_allclose(slopes(X, y + 1e12 * (y == y.max())), slopes(X, y + 100 * (y == y.max())))


def test_integer_weights_equal_repeated_rows(base):
    (X, y), w = base, np.arange(60) % 4
    weighted = fit_path(X, y, Quantile(0.37), alphas=10, weights=w)
    repeated = fit_path(np.repeat(X, w, 0), np.repeat(y, w), Quantile(0.37), alphas=10)
    assert_allclose(weighted.alphas, repeated.alphas, rtol=1e-9)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-9)


def test_constant_target_and_columns(base):
    X, y = base
    path = fit_path(X, np.full(60, 0.1), "absolute", alphas=3)
    assert not path.coef.any() and np.isfinite(path.alphas).all()
    assert_allclose(path.intercept, 0.1)
    assert_allclose(fit_path(np.ones((59, 2)), y[:59], "absolute").intercept, np.median(y[:59]))


def test_no_penalty_gives_the_least_norm(base):
    W, y = np.random.default_rng(1).standard_normal((20, 50)), base[1][:20]
    assert_allclose(
        fit_path(W, y, "absolute", alphas=[0]).coef, fit_path(W, y, alphas=[0]).coef, atol=1e-8
    )
    widest_margin = fit_path([[-3], [-1], [1], [4]], [0, 0, 1, 1], "hinge", alphas=[0])[0]
    assert_allclose([*widest_margin.coef, widest_margin.intercept], [1, 0], atol=1e-9)


def test_a_polynomial_in_raw_years():
    t = np.arange(1990.0, 2021)
    X, y = np.c_[t, t**2, t**3], ((t - 2005) / 10) ** 3 + 5 * (t % 7 == 0)
    fit = fit_path(X, y, "absolute", alphas=[0])[0]
    assert_allclose(fit.coef, [12060.075, -6.015, 0.001], rtol=1e-6)


def test_many_rows_need_little_memory():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 10))
    y = X @ np.arange(10) + rng.standard_cauchy(100_000)
    fit_path(X[:50], y[:50], "absolute", alphas=2)
    tracemalloc.start()
    fit = fit_path(X, y, "absolute", alphas=[1e-5])[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes
    assert_allclose(fit.coef, np.arange(10), atol=0.03)


def test_a_fit_that_is_not_certified_is_refused(base, monkeypatch):
    monkeypatch.setattr(simplex, "_ATTEMPTS", [(0.5, simplex.ENOUGH)])
    monkeypatch.setattr(sifting, "_MOST_STEPS", 3)
    with pytest.raises(ConvergenceError, match="optimal"):
        fit_path(*base, "absolute", alphas=[0.01])


def test_a_factor_made_in_panels(monkeypatch):
    monkeypatch.setattr(saddle, "_PANEL", 7)
    root = np.random.default_rng(0).standard_normal((40, 30))
    factor = saddle._factorise(np.triu(root.T @ root), np.ones(30))
    assert_allclose(np.tril(factor), linalg.cholesky(root.T @ root + np.eye(30), lower=True))


@pytest.mark.parametrize("delta", [1e-3, 1e9])
@pytest.mark.parametrize("seed", range(6))
def test_huber_paths_converge_at_any_width(seed, delta):
    X, y, options = draw_problem(seed, "huber", *list(SHAPES.values())[seed % 3], seed % 2)
    path = fit_path(X, y, Huber(delta), alphas=15, tol=1e-12, **options)
    oracle = Oracle(X, y, "huber", delta=delta, **options)
    largest = min(delta, y.std()) * oracle.Z.std(axis=0).max()
    assert max(oracle.violation(fit) for fit in path) < 1e-5 * largest


@pytest.mark.parametrize("seed", range(6))
def test_a_tiny_huber_width_gives_absolute_loss(seed):
    X, y, options = draw_problem(seed, "huber", *list(SHAPES.values())[seed % 3], seed % 2)
    options["l1_ratio"] = 1.0
    path = fit_path(X, y, Huber(1e-9), alphas=15, **options)
    for fit in path[3], path[-1]:  # the losses differ by at most delta / 2
        oracle, fit = (
            ProgramOracle(X, y, "absolute", **options),
            replace(fit, alpha=fit.alpha / 1e-9),
        )
        assert oracle.objective(fit) <= oracle.minimum(fit.alpha) * (1 + 1e-8) + 1e-9


def test_engel_curve(data_dir):
    published = json.loads((data_dir / "published.json").read_text())
    entry = next(v for v in [published, *published.values()] if "engel_median" in v)["engel_median"]
    table = np.genfromtxt(data_dir / "engel.csv", delimiter=",", names=True)
    fit = fit_path(table["income"][:, None], table["foodexp"], "absolute", alphas=[0])[0]
    assert_allclose([fit.intercept, *fit.coef], entry["published"]["coef"], atol=1e-7)


def test_a_strong_ridge_leaves_tiny_coefficients_and_not_zeros(base):
    X, y = base
    fit = fit_path(X, np.round(y), "absolute", l1_ratio=0, alphas=[1e13])
    assert fit.coef[0, 0] > 0 and fit.optimality[0] < 1e-8
