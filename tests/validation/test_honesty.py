"""Simulations of what `assess` promises."""

import numpy as np
import pytest

from shrinkpath import assess, cv_path

QUICK = {"cv": 3, "alphas": [1, 0.5, 0.3, 0.2, 0.1, 0.05]}


def test_no_skill_is_found_in_noise_with_many_columns():
    rng = np.random.default_rng(0)
    runs = [
        assess(rng.standard_normal((40, 400)), rng.standard_normal(40), **QUICK) for _ in range(10)
    ]
    assert np.mean([run.value / run.baseline for run in runs]) > 0.99
    assert not any(run.upper < run.baseline for run in runs)


@pytest.mark.parametrize(("n", "p", "outer"), [(60, 40, 5), (150, 10, 0.25)])
def test_the_interval_covers_the_true_risk(n, p, outer):
    rng, beta, covered = np.random.default_rng(0), (np.arange(p) < 5) * 0.7, []
    for _ in range(100):
        X = rng.standard_normal((n, p))
        y = X @ beta + rng.standard_normal(n)
        error, fit = assess(X, y, outer, **QUICK), cv_path(X, y, **QUICK).best
        risk = 1 + fit.intercept**2 + np.sum((fit.coef - beta) ** 2)
        covered.append(error.lower <= risk <= error.upper)
    assert np.mean(covered) >= 0.88
