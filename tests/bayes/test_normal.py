from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

from shrinkpath import NoOptimumError, Quantile, normal_approximation, posterior

RNG = np.random.default_rng(0)
X = RNG.standard_normal((200, 3)) * [1, 10, 0.1] + [0, 50, 1]
Y = X[:, 0] + RNG.standard_normal(200)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("loss", "y", "family"),
    [
        ("squared", Y, sm.families.Gaussian),
        ("logistic", 1.0 * (Y > 0), sm.families.Binomial),
        ("poisson", np.floor(np.exp(Y / 2)), sm.families.Poisson),
    ],
)
def test_matches_statsmodels(loss, y, family, intercept):
    counts, offset = 1 + np.arange(200) % 3, np.sin(np.arange(200))
    design = np.column_stack([X, np.ones(200)])[:, : 3 + intercept]
    exact = sm.GLM(y, design, family(), offset, freq_weights=counts).fit(tol=1e-13)
    for columns in (X, sparse.csc_array(X)):
        options = {"weights": counts, "offset": offset, "intercept": intercept}
        normal = normal_approximation(columns, y, loss, **options)
        size = 3 + intercept
        assert_allclose(normal.covariance[:size, :size], exact.cov_params(), rtol=1e-4)
        assert_allclose(normal.interval(0.9), exact.conf_int(0.1)[:3], rtol=1e-4)
        assert_allclose(normal.predict(X, offset), exact.fittedvalues, atol=1e-4)


def test_softmax_contrasts_match_statsmodels():
    labels = np.digitize(Y, [-0.5, 0.5])
    normal = normal_approximation(X, labels, "softmax")
    exact = sm.MNLogit(labels, np.column_stack([X, np.ones(200)])).fit(disp=False)
    contrast = np.kron([[-1, 1, 0], [-1, 0, 1]], np.eye(3))
    variance = np.diag(contrast @ normal.covariance[:9, :9] @ contrast.T)
    assert_allclose(contrast @ normal.coef.ravel(), exact.params[:3].T.ravel(), rtol=1e-4)
    assert_allclose(np.sqrt(variance), exact.bse[:3].T.ravel(), rtol=1e-4)
    assert_allclose(normal.coef.sum(axis=0), 0, atol=1e-12)


def test_quantile_loss_has_the_asymmetric_laplace_information():
    normal = normal_approximation(X, Y, Quantile(0.8), dispersion=0.3)
    design = np.column_stack([X, np.ones(200)])
    assert_allclose(normal.covariance, 0.3**2 / 0.16 * np.linalg.inv(design.T @ design))


def test_the_distance_between_shifted_normals():
    normal, post = normal_approximation(X, Y), posterior(X, Y, prior="flat", draws=10)
    shifts = np.array([0, 1, 8])
    draws = normal.coef + normal.se * (shifts + RNG.standard_normal((4, 5000, 3)))
    found = normal.distance(replace(post, coef=draws))
    assert_allclose(found, 2 * stats.norm.cdf(shifts / 2) - 1, atol=0.02)


def distance(n, p, loss):
    rng = np.random.default_rng(2)
    columns = rng.standard_normal((n, p))
    y = columns[:, 0] + rng.standard_normal(n)
    if loss == "logistic":
        y = rng.random(n) < special.expit(columns[:, 0])
    post = posterior(
        columns, y, loss, "laplace", alpha=3 / n, chains=1, draws=4000 if n > 1000 else 1000
    )
    return normal_approximation(columns, y, loss).distance(post).mean()


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_distance_falls_as_rows_are_added(loss):
    few, more, many = (distance(n, 4, loss) for n in (30, 200, 3000))
    assert few > more > many
    assert few > 0.15
    assert many < 0.05


def test_the_distance_stays_large_where_p_is_close_to_n():
    assert min(distance(n, int(0.9 * n), "squared") for n in (40, 80)) > 0.35


@pytest.mark.parametrize(
    ("columns", "y", "loss"),
    [(X[:3], Y[:3], "squared"), (X[:, [0, 0]], Y, "squared"), (X, X[:, 0] > 0, "logistic")],
)
def test_no_single_estimate_is_an_error(columns, y, loss):
    with pytest.raises(NoOptimumError):
        normal_approximation(columns, y, loss)
