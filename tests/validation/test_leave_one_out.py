import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkpath import Huber, assess, cv_path, fit_path


def left_out(X, y, weights=None, offset=None, fixed_scale=True, **options):
    """Each row's predictions, (m, n), from n refits."""
    w = np.ones(len(y)) if weights is None else weights
    if fixed_scale and options.get("standardize", True):
        deviation = np.sqrt(np.average((X - np.average(X, 0, w)) ** 2, 0, w))
        X, options = X / np.where(deviation > 0, deviation, 1), options | {"standardize": False}
    predictions = [
        fit_path(X, y, weights=w * (np.arange(len(y)) != i), offset=offset, **options).predict(
            X[[i]], None if offset is None else offset[[i]]
        )
        for i in range(len(y))
    ]
    return np.concatenate(predictions, axis=1)


def check(X, y, form=np.asarray, rtol=1e-7, **options):
    predicted = left_out(X, y, **options)
    cv = cv_path(form(X), y, "loo", **options)
    assert_allclose(cv.mean, np.average((y - predicted) ** 2, 1, options.get("weights")), rtol)
    assert_allclose(cv.out_of_fold, predicted[cv.index], rtol, rtol)
    assert_allclose(
        cv.path.predict(X, options.get("offset")),
        fit_path(X, y, **options).predict(X, options.get("offset")),
        rtol,
        rtol,
    )
    assert cv.path.optimality.max() < 1e-9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(150, 4), (20, 17), (20, 19), (20, 40)])
@pytest.mark.parametrize("seed", range(4))
def test_ridge_and_least_squares_equal_brute_force(form, shape, seed):
    rng, (n, p) = np.random.default_rng(seed), shape
    X = rng.standard_normal(shape) * rng.uniform(0.5, 3, p) + 1
    options = {
        "alphas": [0.01, 3, 1e-6] + [0] * (seed % 2),
        "weights": rng.exponential(size=n) if seed > 0 else None,
        "offset": rng.standard_normal(n) if seed == 2 else None,
        "penalty_factor": np.r_[seed % 2, np.inf, rng.uniform(0.5, 2, p - 2)] if seed > 1 else None,
        "standardize": seed != 1,
        "intercept": seed != 3,
    }
    check(X, X[:, 0] + rng.standard_normal(n), form, 1e-6, l1_ratio=0, **options)


def test_leverage_near_one_in_wide_data(small):
    W = np.random.default_rng(1).standard_normal((20, 50))
    cv = cv_path(W, small.y[:20], "loo", l1_ratio=0, alphas=[1e-8, 1e-12, 1e-16, 0])
    assert_allclose(cv.mean, 5.60324, rtol=1e-6)


@pytest.mark.parametrize("alphas", [[1, 1e-3], [1e-10], [0]])
def test_leverage_near_one_in_tall_data(small, alphas):
    X = np.c_[small.X, np.arange(60) == 3, small.X[:, 0]]
    X[7, 1] = 1e7
    check(X, small.y, l1_ratio=0, alphas=alphas, rtol=1e-6)


def test_repeated_rows_in_wide_data(small):
    W = np.random.default_rng(1).standard_normal((20, 50))
    W[1] = W[0]
    check(W, small.y[:20], l1_ratio=0, alphas=[1, 1e-12, 0], rtol=1e-6)


def test_a_row_that_a_free_column_fits_alone(small):
    W = np.c_[np.arange(20) == 3, np.random.default_rng(1).standard_normal((20, 50))]
    check(W, small.y[:20], l1_ratio=0, alphas=[1, 0.1], penalty_factor=np.arange(51) > 0)


def test_least_squares_is_press_whatever_the_penalty_would_be(small):
    A = np.c_[np.ones(60), small.X]
    hat = A @ np.linalg.pinv(A)
    errors = ((small.y - hat @ small.y) / (1 - hat.diagonal())) ** 2
    for options in ({"alphas": [0]}, {"alphas": [1], "penalty_factor": 0}):
        cv = cv_path(small.X * [1e-12, 1, 1e12, 1, 1], small.y, "loo", standardize=False, **options)
        assert_allclose([cv.mean[0], cv.se[0]], [errors.mean(), errors.std(ddof=1) / 60**0.5])


@pytest.mark.parametrize("shape", [(200, 8), (30, 200)])
def test_one_decomposition_serves_the_fits_and_their_errors(monkeypatch, shape):
    sizes, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda a: sizes.append(len(a)) or eigh(a))
    X = np.random.default_rng(0).standard_normal(shape)
    cv_path(X, X[:, 0], "loo", l1_ratio=0)
    assert sizes == [min(shape)]


@pytest.mark.parametrize("loss", ["squared", "logistic", "absolute"])
def test_other_fits_are_refitted_and_rescaled(small, loss):
    X, y = small.X[:25], (small.y > 0 if loss == "logistic" else small.y)[:25]
    options = {"loss": loss, "alphas": [0.1, 0.03], "tol": 1e-10}
    predicted = left_out(X, y, fixed_scale=False, **options)
    cv = cv_path(X, y, "loo", metric="mse", **options)
    assert_allclose(cv.mean, np.mean((y - predicted) ** 2, axis=1), rtol=1e-5)


def test_groups_are_left_out_whole(small):
    options = {"l1_ratio": 0, "alphas": [0.1]}
    cv = cv_path(small.X, small.y, "loo", small.fold, **options)
    assert_allclose(cv.mean, cv_path(small.X, small.y, small.splits, **options).mean)


def test_auc_is_pooled_over_single_rows(small):
    from sklearn.metrics import roc_auc_score

    X, y = small.X[:25], small.y[:25] > 0
    cv = cv_path(X, y, "loo", metric="auc", loss="logistic", alphas=[0.05])
    assert_allclose(cv.mean, roc_auc_score(y, cv.out_of_fold))


@pytest.mark.parametrize(
    ("loss", "p", "options"),
    [
        ("squared", 10, {"l1_ratio": 0.5}),
        ("squared", 10, {"power": 1.5}),
        ("logistic", 10, {"l1_ratio": 0, "intercept": False}),
        ("logistic", 10, {"bounds": (None, [0.5] + [np.inf] * 9), "l1_ratio": 0}),
        ("logistic", 200, {"l1_ratio": 0, "alphas": [3]}),
        ("poisson", 10, {"l1_ratio": 0.2, "weights": np.linspace(0.5, 2, 80)}),
        ("softmax", 10, {"l1_ratio": 0.1}),
        ("softmax", 100, {"l1_ratio": 0, "alphas": [3]}),
        (Huber(2.0), 10, {"l1_ratio": 0}),
    ],
)
def test_one_newton_step_nearly_reaches_each_refit(loss, p, options):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, p))
    eta = X[:, 0] + rng.standard_normal(80)
    targets = {
        "logistic": eta > 0,
        "softmax": np.digitize(eta, [-1, 1]),
        "poisson": np.exp(eta / 2),
    }
    y, options = targets.get(loss, eta), {"loss": loss, "alphas": [0.02]} | options
    cv = cv_path(X, y, "approximate-loo", **options)
    exact = left_out(X, y, **options)[0]
    assert np.abs(cv.out_of_fold - exact).mean() < 0.1 * np.abs(cv.best.predict(X) - exact).mean()
    assert cv.mean > cv.training
    assert_allclose(
        cv_path(sparse.csr_array(X), y, "approximate-loo", **options).mean, cv.mean, 1e-3
    )


@pytest.mark.parametrize("cv", ["loo", "approximate-loo"])
def test_assess_tunes_by_leave_one_out(small, cv):
    options = {"alphas": [1, 0.1, 0.01], "l1_ratio": [0, 1]}
    train, test = small.splits[0]
    error = assess(small.X, small.y, [(train, test)], cv, **options)
    best = cv_path(small.X[train], small.y[train], cv, **options).best
    assert_allclose(error.out_of_fold[test], best.predict(small.X[test]))


def test_what_one_step_cannot_do_is_refused(small):
    with pytest.raises(ValueError, match="needs a smooth loss"):
        cv_path(small.X, small.y, "approximate-loo", loss="absolute")
    with pytest.raises(ValueError, match="can't keep groups whole"):
        cv_path(small.X, small.y, "approximate-loo", small.fold)
    with pytest.raises(ValueError, match="past the limit"):
        cv_path(sparse.eye_array(10_002), np.arange(10_002), "loo", l1_ratio=0)


@pytest.mark.parametrize("intercept", [True, False])
def test_wide_ridge_reports_its_own_training_error(intercept):
    rng = np.random.default_rng(0)
    X, y, w = rng.standard_normal((20, 50)), rng.standard_normal(20), rng.uniform(1, 3, 20)
    options = {"weights": w, "penalty_factor": np.arange(50) / 25, "intercept": intercept}
    cv = cv_path(X, y, "loo", l1_ratio=0, alphas=[10, 0.1], offset=X[:, 1], **options)
    assert_allclose(cv.training, (y - cv.path.predict(X, X[:, 1])) ** 2 @ w / w.sum())


@pytest.mark.parametrize("p", [5, 180])
def test_one_step_under_softmax_ignores_the_order_of_rows(p):
    X = np.random.default_rng(0).standard_normal((30, p))
    y = np.digitize(X[:, :3].sum(axis=1), [-1, 1])
    options = {"loss": "softmax", "l1_ratio": 0, "alphas": [1, 0.01], "tol": 1e-13}
    first, second = (cv_path(X[::k], y[::k], "approximate-loo", **options) for k in (1, -1))
    assert_allclose(first.mean, second.mean, rtol=1e-7)
