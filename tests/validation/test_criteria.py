import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from shrinkpath import Quantile, criteria, fit_path


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "softmax"])
def test_unpenalised_fits_agree_with_statsmodels(small, loss):
    y, model = {
        "squared": (small.y, sm.OLS),
        "logistic": (small.y > 0, sm.Logit),
        "poisson": (np.floor(np.exp(small.y / 3)), sm.Poisson),
        "softmax": (np.digitize(small.y, [-1, 1]), sm.MNLogit),
    }[loss]
    peer = model(y, sm.add_constant(small.X)).fit(**({} if loss == "squared" else {"disp": 0}))
    found = criteria(np.c_[small.X, small.X[:, 0]], y, loss=loss, alphas=[0])
    assert_allclose(found.df, peer.params.size, rtol=1e-3)
    assert_allclose([found.aic[0], found.bic[0]], [peer.aic, peer.bic], rtol=1e-4)


@pytest.mark.parametrize("p", [5, 40])
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0},
        {"l1_ratio": 0.02},
        {"l1_ratio": 1},
        {"power": 2},
        {"l1_ratio": 0.3, "bounds": (-0.1, 0.2), "intercept": False},
    ],
)
def test_degrees_of_freedom_sum_each_fitted_values_slope_in_its_own_target(p, options):
    rng = np.random.default_rng(0)
    X, y, step = rng.standard_normal((15, p)), rng.standard_normal(15), 1e-6
    options = options | {"alphas": [0.3, 0.05], "penalty_factor": np.linspace(0, 2, p)}
    fitted = fit_path(X, y, **options).predict(X)
    moved = [fit_path(X, y + step * e, **options).predict(X) @ e for e in np.eye(15)]
    assert_allclose(criteria(X, y, **options).df, (np.sum(moved, 0) - fitted.sum(1)) / step, 1e-4)


def test_median_regression_has_the_laplace_likelihood(small):
    found = criteria(small.X, small.y, loss="absolute", alphas=[0.1])
    fit = found.best_aic
    scale = np.abs(small.y - fit.predict(small.X)).mean()
    assert found.df == np.count_nonzero(fit.coef) + 1
    assert_allclose(found.aic, 120 * (1 + np.log(2 * scale)) + 2 * found.df)
    assert_allclose(criteria(small.X, small.y, loss=Quantile(0.5), alphas=[0.05]).aic, found.aic)


def test_integer_weights_are_repeated_rows(small):
    repeated = criteria(np.repeat(small.X, small.w, 0), np.repeat(small.y, small.w), alphas=5)
    assert_allclose(criteria(small.X, small.y, weights=small.w, alphas=5).bic, repeated.bic)
    with pytest.raises(ValueError, match="weights count as rows"):
        criteria(small.X, small.y, weights=np.full(60, 1 / 60))


def test_wide_data_does_not_choose_a_fit_through_every_row():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 300))
    found = criteria(X, 3 * X[:, 0] + rng.standard_normal(60))
    assert found.df[found.aic.argmin()] > 30 and np.count_nonzero(found.best_aic.coef) < 30
    assert np.count_nonzero(found.best_bic.coef) < 5
