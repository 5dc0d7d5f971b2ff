"""The intercept-only fit sets every tolerance, so it must be right from however far a start."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from shrinkpath import Huber, Loss, fit_path

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 5))
Y = X @ [2, -1, 0.5, 0, 0] + RNG.standard_normal(60)


def test_rows_with_no_exposure_only_dilute_the_loss():
    counts, exposed = np.floor(np.exp(Y / 3)), np.arange(60) >= 20
    options = {"loss": "poisson", "standardize": False}
    offset = np.where(exposed, 0, np.log(1e-100))
    padded = fit_path(X, counts * exposed, alphas=[0.05 * 40 / 60], offset=offset, **options)
    plain = fit_path(X[exposed], counts[exposed], alphas=[0.05], **options)
    assert plain.coef.any()
    assert_allclose(padded.coef, plain.coef, atol=1e-7)


def test_a_loss_of_your_own_finds_its_perfect_fit_in_any_units():
    class Own(Loss):
        def value(self, y, eta):
            return (y - eta) ** 2 / 2

        def gradient_hessian(self, y, eta):
            return eta - y, np.ones_like(eta)

    own, squared = (fit_path(X, Y * 1e16, loss, alphas=[1e15]) for loss in (Own(), "squared"))
    assert_allclose(own.coef / 1e16, squared.coef / 1e16, atol=1e-8)


@pytest.mark.parametrize("loss", ["poisson", Huber(1.0)])
@pytest.mark.parametrize("value", [0.1, 1.0, 7e5])
def test_a_constant_target_is_fitted_by_the_intercept(loss, value):
    path = fit_path(X, np.full(60, value), loss)
    assert not path.coef.any()
    assert_allclose(path.predict(X[:1]), value)
    assert path.optimality.max() < 1e-9


def test_optimality_does_not_grow_in_small_units():
    assert fit_path(X * 1e-6, Y > 0, "logistic", standardize=False).optimality.max() < 5e-3


def test_a_loss_of_your_own_needs_no_best_score_for_the_mean_target():
    class Margin(Loss):
        def value(self, y, eta):
            return np.logaddexp(0, -y * eta)

        def gradient_hessian(self, y, eta):
            miss = special.expit(-y * eta)
            return -y * miss, y * y * miss * (1 - miss)

    own = fit_path(X, np.sign(Y), Margin(), alphas=[0.05])
    assert_allclose(own.coef, fit_path(X, Y > 0, "logistic", alphas=[0.05]).coef, atol=1e-8)
