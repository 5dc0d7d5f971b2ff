import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkpath import Polynomial, Scenario, bias_variance, cv_degree, fit_path
from shrinkpath.validation.bias_variance import _Simulation


def test_ridge_has_its_closed_form(small):
    alphas, Z = [3, 0.3, 0], (small.X - small.X.mean(0)) / small.X.std(0)
    truth = small.X @ small.beta
    scenario = Scenario(lambda rng: small.X, lambda X: X @ small.beta, 1)
    parts = bias_variance(scenario, 400, l1_ratio=0, alphas=alphas)
    hats = [1 / 60 + Z @ np.linalg.solve(Z.T @ Z + 60 * a * np.eye(5), Z.T) for a in alphas]
    bias2 = [np.mean((hat @ truth - truth) ** 2) for hat in hats]
    variance = [np.sum(hat**2) / 60 for hat in hats]
    assert (np.abs(parts.bias2 - bias2) < 4 * parts.bias2_se).all() and parts.bias2[-1] < 5e-4
    assert (np.abs(parts.variance - variance) < 4 * parts.variance_se).all()
    assert_allclose(parts.variance, variance, rtol=0.15)
    assert_allclose(parts.monte_carlo, parts.variance / 400)
    assert_allclose(parts.total, 1 + parts.bias2 + parts.variance)


def test_least_squares_on_random_designs_is_measured_at_new_ones():
    scenario = Scenario(lambda rng: rng.standard_normal((30, 10)), lambda X: X[:, 0], 2)
    parts = bias_variance(scenario, alphas=[0])
    assert_allclose(parts.total, 4 * (1 + 1 / 30) * 28 / 18, rtol=0.05)


def test_bias_falls_and_variance_rises_with_degree():
    scenario = Scenario(lambda rng: rng.uniform(-1, 1, (200, 1)), lambda X: X[:, 0] ** 2, 0.5)
    parts = bias_variance(scenario, 50, degrees=[1, 2, 6])
    assert_allclose(parts.bias2, [4 / 45, 0, 0], atol=0.005)
    assert_allclose(parts.variance[1:], 0.25 * np.array([3, 7]) / 200, rtol=0.3)


def test_real_data_has_one_term_for_bias_and_noise():
    X = np.random.default_rng(0).standard_normal((1000, 11))
    parts = bias_variance((X[:, 1:], X[:, 0] + X[:, 1]), 100, alphas=[0])
    assert parts.bias2 is None and parts.noise is None and "squared bias + noise" in repr(parts)
    assert_allclose([parts.bias2_and_noise[0], parts.variance[0]], [1, 0.011], rtol=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 1}, "repeats is 1"),
        ({"degrees": [1, 2], "alphas": 5}, "alphas must be one value"),
        ({"degrees": [1.5]}, "degrees is"),
        ({"loss": "logistic"}, "loss is logistic"),
    ],
)
def test_bad_input_is_named(small, options, message):
    with pytest.raises(ValueError, match=message):
        bias_variance((small.X, small.y > 0), **options)


def test_each_fold_learns_its_own_basis_when_degree_is_validated(small):
    X, y = small.X[:, :2], small.X[:, 0] ** 2 + small.y / 10
    options = {"alphas": [0.01], "l1_ratio": 0.5}
    found = cv_degree(X, y, [4, 1, 2], [0], cv=small.splits, **options)
    errors = np.empty((3, 60))
    for row, degree in zip(errors, (1, 2, 4), strict=True):
        for train, test in small.splits:
            basis = Polynomial.learn(X[train], degree, [0])
            fit = fit_path(basis.expand(X[train]), y[train], **options)[0]
            row[test] = (y[test] - fit.predict(basis.expand(X[test]))) ** 2
    assert_allclose(found.mean, errors.mean(axis=1))
    assert found.degree == found.degrees[found.mean.argmin()] > 1
    assert_allclose(np.mean((y - found.predict(X)) ** 2), found.training[found.mean.argmin()])


def test_a_few_rows_with_the_test_rows_moments_give_the_same_parts(monkeypatch):
    scenario = Scenario(lambda rng: rng.random((40, 3)) + 1e4, lambda X: np.sin(3 * X[:, 0]), 0.5)
    quick = bias_variance(scenario, 20, alphas=4)
    monkeypatch.setattr(_Simulation, "condense", lambda _: None)
    full = bias_variance(scenario, 20, alphas=4)
    for part in ("bias2", "variance", "bias2_se", "variance_se"):
        assert_allclose(getattr(quick, part), getattr(full, part), rtol=1e-8)
