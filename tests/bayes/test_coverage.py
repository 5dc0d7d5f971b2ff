"""How often 95% intervals hold the true coefficients, in simulations."""

import numpy as np
import pytest

from shrinkpath import posterior

SHORT = {"chains": 1, "draws": 300, "warmup": 100, "thin": 1}


def effects(kind, p, rng):
    if kind in ("normal", "laplace"):
        return getattr(rng, kind)(size=p)
    truth = 0.1 * rng.standard_normal(p) * (kind == "mixed")
    truth[:: p // 10] += rng.choice([-1, 1], 10) * rng.uniform(1, 3, 10)
    return truth


def coverage(n, p, kind, repeats, loss="squared", **options):
    """The shares covered of all coefficients and of the ten largest, and the median σ."""
    rng, found = np.random.default_rng(5), []
    for _ in range(repeats):
        X, truth = rng.standard_normal((n, p)), effects(kind, p, rng)
        X[:, 1:] = (X[:, 1:] + 0.5 * X[:, :-1]) / np.sqrt(1.25)
        y = X @ truth + (rng.standard_normal(n) if loss == "squared" else rng.logistic(size=n))
        post = posterior(X, y if loss == "squared" else y > 0, loss, **SHORT, **options)
        lower, upper = post.interval().T
        covered = (lower <= truth) & (truth <= upper)
        large = covered[np.argsort(-np.abs(truth))[:10]]
        found.append([covered.mean(), large.mean(), np.median(post.dispersion) ** 0.5])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    ("loss", "n", "p", "kind", "repeats"),
    [
        ("squared", 200, 30, "sparse", 20),
        ("squared", 200, 30, "normal", 20),
        ("squared", 100, 70, "laplace", 15),
        ("squared", 100, 80, "normal", 15),
        ("squared", 100, 500, "sparse", 4),
        ("squared", 100, 500, "mixed", 4),
        ("logistic", 400, 20, "sparse", 15),
        ("logistic", 400, 20, "normal", 15),
    ],
)
def test_default_intervals_cover(loss, n, p, kind, repeats):
    every, large, sd = coverage(n, p, kind, repeats, loss)
    assert every >= 0.9
    assert large >= 0.85
    assert 0.25 < sd < 2


def test_the_normal_prior_covers_dense_wide_effects_as_the_true_prior_does():
    true = coverage(100, 500, "normal", 6, prior="normal", alpha=0.01, dispersion=1)
    learnt = coverage(100, 500, "normal", 6, prior="normal")
    assert min(true[0], learnt[0]) >= 0.9
    assert max(true[1], learnt[1]) < 0.5  # so few rows can't tell which effects are the largest


@pytest.mark.parametrize(("p", "name"), [(17, "laplace"), (18, "horseshoe"), (50, "horseshoe")])
def test_the_default_prior_is_the_horseshoe_where_p_nears_n(p, name):
    X = np.random.default_rng(0).standard_normal((20, p + 1))
    assert posterior(X[:, 1:], X[:, 0], **SHORT).prior.name == name
    assert posterior(X[:, 1:], X[:, 0], alpha=0.1, **SHORT).prior.name == "laplace"
