"""Maximum likelihood, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import draw_problem

from shrinkpath import Loss, fit_path


class Gamma(Loss):
    def value(self, y, eta):
        return y * np.exp(-eta) + eta

    def gradient_hessian(self, y, eta):
        ratio = y * np.exp(-eta)
        return 1 - ratio, ratio

    def inverse_link(self, eta):
        return np.exp(eta)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("name", ["logistic", "poisson", "gamma"])
def test_generalised_linear_models(name, is_sparse):
    X, y, _ = draw_problem(0, "poisson" if name == "gamma" else name, 400, 6, is_sparse)
    rng = np.random.default_rng(1)
    weights, offset = rng.integers(1, 4, 400), rng.normal(0, 0.3, 400)
    loss, family = {
        "logistic": ("logistic", sm.families.Binomial()),
        "poisson": ("poisson", sm.families.Poisson()),
        "gamma": (Gamma(), sm.families.Gamma(sm.families.links.Log())),
    }[name]
    y = rng.gamma(3, 100 * (y + 1)) if name == "gamma" else y
    fit = fit_path(X, y, loss, alphas=[0], weights=weights, offset=offset)[0]
    table = sm.add_constant(X.toarray() if is_sparse else X)
    model = sm.GLM(y, table, family, offset=offset, freq_weights=weights).fit(tol=1e-13)
    assert_allclose([fit.intercept, *fit.coef], model.params, atol=1e-7)
    assert_allclose(fit.predict(X, offset), model.fittedvalues, rtol=1e-6)


def test_softmax():
    X, y, _ = draw_problem(0, "softmax", 400, 5, False)
    fit = fit_path(X, y, "softmax", alphas=[0])[0]
    model = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False, tol=1e-12)
    table = np.c_[fit.intercept, fit.coef]
    assert_allclose(table[1:] - table[0], model.params.T, atol=1e-7)
    assert_allclose(table.sum(axis=0), 0, atol=1e-10)


def test_a_users_loss_meets_the_conditions_along_a_lasso_path():
    X, counts, _ = draw_problem(2, "poisson", 200, 10, False)
    y = np.random.default_rng(0).gamma(3, counts + 1)
    path = fit_path(X, y, Gamma(), alphas=10, tol=1e-13)
    gradient = (y / path.predict(X) - 1) @ ((X - X.mean(axis=0)) / X.std(axis=0)) / 200
    slope = path.alphas[:, None] * np.sign(path.coef)
    assert (np.abs(gradient) <= path.alphas[:, None] + 1e-6).all()
    assert_allclose(gradient[slope != 0], slope[slope != 0], atol=1e-6)


def test_the_units_of_y_only_move_a_log_link_s_intercept():
    X, y, _ = draw_problem(0, "squared", 60, 5, False)
    plain, huge = (fit_path(X, np.exp(y / 3) * k, Gamma(), alphas=[0.05]) for k in (1, 1e25))
    assert_allclose(huge.coef, plain.coef, atol=1e-7)
    assert_allclose(huge.intercept, plain.intercept + np.log(1e25))
