"""An unpenalised fit is refused exactly where a linear program finds that no optimum exists."""

import numpy as np
import pytest
from oracles import Oracle
from scipy import optimize, sparse

from shrinkpath import NoOptimumError, fit_path


def draw(seed, loss):
    """Data near the edge of separation. Half have a rare indicator, which separates a few rows."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([15, 40, 150, 600]), rng.integers(1, 6)
    X = rng.standard_normal((n, p))
    eta = X[:, 0] * rng.choice([1, 4, 30, 1e6])
    if seed % 2:
        X = np.column_stack([X, np.arange(n) >= n - rng.integers(1, 5)])
    if loss == "poisson":
        return X, np.r_[1, rng.poisson(np.exp(np.minimum(eta[1:], 1) - 1))]
    classes = 3 if loss == "softmax" else 2
    scores = np.outer(eta, np.arange(classes)) + rng.gumbel(size=(n, classes))
    return X, np.r_[
        np.arange(classes), scores.argmax(axis=1)[classes:]
    ] if seed % 3 else np.digitize(eta, np.quantile(eta, np.arange(1, classes) / classes))


def falls_for_ever(X, y, loss):
    """Whether some direction helps a row and harms none."""
    Z = np.column_stack([X, np.ones(len(X))])
    if loss == "poisson":
        gains, fixed = -Z[y == 0], Z[y > 0]
    else:
        unit = np.eye(y.max() + 1)
        gains = np.array(
            [np.kron(unit[k] - other, z) for z, k in zip(Z, y, strict=True) for other in unit]
        )
        fixed = np.empty((0, gains.shape[1]))
    best = optimize.linprog(
        -gains.sum(axis=0), -gains, np.zeros(len(gains)), fixed, np.zeros(len(fixed)), (-1, 1)
    )
    return best.fun < -1e-6


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson"])
def test_only_separated_data_is_refused(loss, form):
    verdicts = []
    for seed in range(40):
        X, y = draw(seed, loss)
        verdicts.append(falls_for_ever(X, y, loss))
        if verdicts[-1]:
            with pytest.raises(NoOptimumError):
                fit_path(form(X), y, loss, alphas=[0])
        else:
            fit = fit_path(form(X), y, loss, alphas=[0])[0]
            assert Oracle(X, y, loss).violation(fit) < 1e-8
    assert 5 < sum(verdicts) < 35


def test_bounds_give_separated_classes_an_optimum():
    X, y = draw(2, "softmax")
    X = np.column_stack([X, (y == 0) & (np.cumsum(y == 0) <= 3)])
    fit = fit_path(X, y, "softmax", alphas=[0], bounds=(-10, 10))[0]
    assert np.ptp(fit.coef[:, -1]) > 15
    assert Oracle(X, y, "softmax", bounds=(-10, 10)).violation(fit) < 1e-8
