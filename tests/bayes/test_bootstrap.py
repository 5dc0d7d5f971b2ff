import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from shrinkpath import Huber, Quantile, bayesian_bootstrap, fit_path

RNG = np.random.default_rng(0)
X = RNG.standard_normal((80, 4))
Y = X @ [2, -1, 0, 0] + RNG.standard_normal(80)


@pytest.mark.parametrize("weights", [None, [3, 1, 0, 2, 4]])
def test_a_weighted_share_has_its_beta_distribution(weights):
    boot = bayesian_bootstrap(np.ones((5, 1)), [1, 1, 0, 0, 0], 400, alphas=[1], weights=weights)
    exact = stats.beta(2, 3) if weights is None else stats.beta(4, 6)
    assert stats.kstest(boot.intercept[:, 0], exact.cdf).pvalue > 0.01


def test_unpenalised_draws_have_the_sandwich_covariance():
    rng = np.random.default_rng(1)
    x = rng.standard_normal(2000)
    y = x + x**2 * rng.standard_normal(2000)
    boot, centred = bayesian_bootstrap(x[:, None], y, 400, alphas=[0]), x - x.mean()
    residual = y - boot.path[0].predict(x[:, None])
    sandwich = np.linalg.norm(centred * residual) / (centred @ centred)
    assert boot.coef.std() == pytest.approx(sandwich, rel=0.12)


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        ("squared", Y),
        (Quantile(0.7), Y),
        (Huber(), Y),
        ("logistic", Y > 0),
        ("hinge", Y > 0),
        ("softmax", np.digitize(Y, [-1, 1])),
        ("poisson", np.floor(np.exp(Y / 3))),
    ],
)
def test_each_draw_is_the_path_under_dirichlet_weights(loss, y):
    boot = bayesian_bootstrap(X, y, 3, 7, loss=loss, alphas=5, tol=1e-10)
    assert_allclose(boot.alphas, fit_path(X, y, loss, alphas=5).alphas)
    weights = np.random.default_rng(7).spawn(3)[2].standard_exponential(80)
    path = fit_path(X, y, boot.path.loss, alphas=boot.alphas, weights=weights, tol=1e-10)
    assert_allclose(boot.coef[2], path.coef, atol=1e-3)
    assert_allclose(boot.intercept[2], path.intercept, atol=1e-3)
    assert_allclose(boot.selection, (boot.coef != 0).mean(axis=0))
    assert_array_equal(boot.at(-2), boot.coef[:, -2])
    assert boot.interval().shape == (*path.coef.shape, 2)


def test_real_effects_are_selected_but_under_covered():
    boot = bayesian_bootstrap(sparse.csr_array(X), Y, 100, alphas=[0.5])
    assert (boot.selection[0, :2] > 0.9).all()
    assert (boot.selection[0, 2:] < 0.3).all()
    assert boot.interval()[0, 0, 1] < 2


def test_budgets_hold_in_every_draw():
    boot = bayesian_bootstrap(X, Y, 10, budgets=[1.0], standardize=False)
    assert_allclose(np.abs(boot.coef).sum(axis=2), 1, rtol=1e-6)


def test_threads_change_nothing(monkeypatch):
    wide, found = RNG.standard_normal((80, 500)), []
    for threads in "12":
        monkeypatch.setenv("SHRINKPATH_THREADS", threads)
        found.append(bayesian_bootstrap(wide, Y, 6, alphas=3).coef)
    assert_array_equal(*found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws is 0"),
        ({"weights": np.full(80, 1 / 80)}, "weights are counts"),
        ({"draws": 10**8}, "fewer draws"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        bayesian_bootstrap(X, Y, **options)
