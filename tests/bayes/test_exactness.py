"""Every prior and likelihood against its posterior, integrated numerically on a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from shrinkpath import Loss, Quantile, fit_path, posterior
from shrinkpath.bayes.samplers.chains import GaussianChain
from shrinkpath.bayes.samplers.diagnostics import diagnose

N = 14
RNG = np.random.default_rng(3)
X = stats.zscore(RNG.standard_normal(N))
NOISY = 0.6 * X + RNG.standard_normal(N)
TARGETS = {
    "squared": NOISY,
    "absolute": NOISY,
    "quantile": NOISY,
    "logistic": (NOISY > 0.3) * 1.0,
    "softmax": (NOISY > 0.3) * 1.0,
    "poisson": RNG.poisson(np.exp(0.5 + 0.4 * X)) * 1.0,
}
RATIOS = {"normal": 0.0, "laplace": 1.0, "elastic-net": 0.4}
SLOPES = np.sinh(np.linspace(-7.5, 7.5, 300)) / 40  # fine near 0, which it steps over
INTERCEPTS = np.linspace(-7, 7, 200)


def mean_loss(loss, y, eta):
    r = y - eta
    rows = {
        "squared": lambda: r**2 / 2,
        "absolute": lambda: np.abs(r),
        "quantile": lambda: np.maximum(0.8 * r, -0.2 * r),
        "logistic": lambda: np.logaddexp(0, eta) - y * eta,
        "poisson": lambda: np.exp(eta) - y * eta,
    }
    return rows[loss]().sum(axis=-1)


def penalised_density(c, rate, ratio):
    l1, l2 = rate * ratio, rate * (1 - ratio)
    mass = 2 / l1 if ratio == 1 else np.sqrt(2 * np.pi / l2) * special.erfcx(l1 / np.sqrt(2 * l2))
    return np.exp(-l1 * np.abs(c) - l2 * c**2 / 2) / mass


def prior_density(prior, alpha, c, dispersion, sd):
    """The density of one coefficient given φ, with every other scale integrated out."""
    if prior in ("flat", "jeffreys"):
        return np.ones(len(c))
    if alpha is not None:
        return penalised_density(c, N * alpha / dispersion, RATIOS[prior])
    logs = np.linspace(-12, 12, 49)[:, None]
    ratio = RATIOS.get(prior, 0.0)
    scale = sd * np.exp(logs) * (ratio + np.sqrt(1 - ratio))
    # The log of a half-Cauchy has the density sech / π, and a sum of two has 2 x / π² sinh x.
    logs = logs + 1e-9
    weight = logs / np.sinh(logs) if prior == "horseshoe" else 1 / np.cosh(logs)
    rate = 1 / (ratio * scale + (1 - ratio) * scale**2)
    return (weight * penalised_density(c, rate, ratio)).sum(axis=0)


def assert_follows(draws, grid, density):
    """The draws' distribution function is the density's, to within Monte Carlo error."""
    below = integrate.cumulative_trapezoid(density, grid, initial=0)
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    found = (draws.reshape(-1, 1) < np.interp(levels, below / below[-1], grid)).mean(axis=0)
    error = np.sqrt(levels * (1 - levels) / min(diagnose(draws)[0], draws.size / 2))
    assert (np.abs(found - levels) < 4 * error + 0.002).all(), found


def sample(columns, y, loss, **options):
    options.setdefault("draws", 8000 if loss == "squared" else 1400)
    loss = Quantile(0.8) if loss == "quantile" else loss
    return posterior(columns, y, loss, l1_ratio=0.4, chains=1, thin=1, **options)


PROPER = [(prior, alpha) for prior in RATIOS for alpha in (0.15, None)] + [("horseshoe", None)]
PRIORS = [*PROPER, ("flat", None), ("jeffreys", None)]
# Losses that share a chain share out the priors.
SHARES = {"squared": PRIORS, "absolute": PRIORS[1::2], "quantile": PRIORS[::2]}
SHARES |= {"logistic": [*PRIORS[1::2], PRIORS[6]], "poisson": PRIORS[::2]}


@pytest.mark.parametrize(
    ("loss", "prior", "alpha"), [(loss, *case) for loss in SHARES for case in SHARES[loss]]
)
def test_one_slope_and_an_intercept(loss, prior, alpha):
    y, scaled = TARGETS[loss], loss in ("squared", "absolute", "quantile")
    eta = SLOPES[:, None, None] * X + INTERCEPTS[:, None]
    total, shape = mean_loss(loss, y, eta), 0.5 if loss == "squared" else 1.0
    if prior == "jeffreys" and not scaled:
        w = np.exp(eta) if loss == "poisson" else special.expit(eta) * special.expit(-eta)
        determinant = w.sum(axis=2) * (w @ X**2) - (w @ X) ** 2
        total = total - np.log(np.maximum(determinant, 1e-300)) / 2
    log_dispersions = np.linspace(-3.5, 2.5, 80) if scaled else np.zeros(1)
    joint = np.array(
        [
            np.exp(-total / phi - N * shape * np.log(phi) - (0 if scaled else -total.min()))
            * prior_density(prior, alpha, SLOPES, phi, phi**shape)[:, None]
            for phi in np.exp(log_dispersions)
        ]
    )
    post = sample(X[:, None], y, loss, prior=prior, alpha=alpha)
    assert_follows(post.coef[..., 0], SLOPES, joint.sum(axis=(0, 2)))
    without_slope = integrate.trapezoid(joint, SLOPES, axis=1)
    assert_follows(post.intercept, INTERCEPTS, without_slope.sum(axis=0))
    if scaled:
        assert_follows(np.log(post.dispersion), log_dispersions, without_slope.sum(axis=1))


def test_softmax_shrinks_each_class_s_coefficient():
    prior, y, grid = "elastic-net", TARGETS["softmax"], np.linspace(-6, 6, 401)
    gaps = np.linspace(-12, 12, 801)
    total = mean_loss("logistic", y, gaps[:, None, None] * X + INTERCEPTS[:, None])
    likelihood, one = np.exp(-total).sum(axis=1), prior_density(prior, 0.15, grid, 1.0, 1.0)
    places = np.arange(401)
    joint = likelihood[places - places[:, None] + 400] * np.outer(one, one)
    post = sample(X[:, None], y, "softmax", prior=prior, alpha=0.15)
    assert_follows(post.coef[..., 0, 0], grid, joint.sum(axis=1))
    assert_follows(post.coef[..., 1, 0], grid, joint.sum(axis=0))
    assert_allclose(post.intercept.sum(axis=-1), 0, atol=1e-12)


@pytest.mark.parametrize("prior", ["flat", "jeffreys"])
def test_three_classes_under_priors_that_sum_to_zero(prior):
    labels, grid = np.digitize(NOISY, np.quantile(NOISY, [0.3, 0.7])), np.linspace(-12, 12, 161)
    first, second = np.meshgrid(grid, grid, indexing="ij")
    eta = np.stack([first, second, -first - second], axis=-1)[:, :, None] * X[:, None]
    chances = special.softmax(eta, axis=-1)
    joint = chances[:, :, np.arange(N), labels].prod(axis=-1)
    if prior == "jeffreys":
        rows = chances[..., :2, None] * (np.eye(2) - chances[..., None, :2])
        joint *= np.sqrt(np.abs(np.linalg.det(np.einsum("abikl,i->abkl", rows, X**2))))
    post = sample(X[:, None], labels, "softmax", prior=prior, intercept=False, draws=700)
    assert_follows(post.coef[..., 0, 0], grid, joint.sum(axis=1))
    assert_allclose(post.coef.sum(axis=2), 0, atol=1e-12)


class OwnPoisson(Loss):
    """Kernels don't know it, so its chain runs as Python."""

    def value(self, y, eta):
        return np.exp(eta) - y * eta

    def gradient_hessian(self, y, eta):
        return np.exp(eta) - y, np.exp(eta)


@pytest.mark.parametrize(
    ("loss", "prior", "rows", "scans"),
    [
        ("squared", "horseshoe", 3, 0),
        ("squared", "horseshoe", 6, 0),
        ("squared", "laplace", 3, 5),
        ("squared", "laplace", 6, 5),
        ("logistic", "horseshoe", 3, 0),
        ("poisson", "horseshoe", 6, 0),
        (OwnPoisson(), "horseshoe", 6, 0),
    ],
)
def test_correlated_columns_against_weighted_draws_of_the_prior(
    loss, prior, rows, scans, monkeypatch
):
    monkeypatch.setattr(GaussianChain, "_scans_enough", lambda *_: scans)
    rng, factor = np.random.default_rng(2), np.array([1, 2, 0.5, 1])
    columns = rng.standard_normal((rows, 1)) + 0.5 * rng.standard_normal((rows, 4))
    columns /= np.sqrt((columns**2).mean(axis=0))
    kind = loss if isinstance(loss, str) else "poisson"
    y = {"squared": 3 * columns[:, 0], "logistic": np.arange(rows) > 0}.get(
        kind, np.arange(rows) % 3
    )

    scale = np.abs(rng.standard_cauchy((300_000, 1)))
    coef = rng.laplace(size=(len(scale), 4))
    if prior == "horseshoe":
        coef = rng.standard_cauchy(coef.shape) * rng.standard_normal(coef.shape)
    coef *= scale / factor
    energy = mean_loss(kind, y, np.minimum(coef @ columns.T, 500))
    if kind == "logistic":  # the tapers, with the factors' geometric mean at 1
        energy += (scale[:, 0] * 4 / 30) ** 2 + 0.01 * (coef**2).sum(axis=1) / 2
    weights = np.exp(energy.min() - energy)

    options = {"intercept": False, "standardize": False, "penalty_factor": factor, "dispersion": 1}
    draws = 20_000 if isinstance(loss, str) else 400
    post = sample(columns, y, loss, prior=prior, draws=draws, **options)
    count = 1 / (1 / diagnose(post.coef)[0] + (weights**2).sum() / weights.sum() ** 2)
    for level in (0.05, 0.3, 0.7, 0.95):
        below = weights @ (coef < np.quantile(post.coef[0], level, axis=0)) / weights.sum()
        assert (np.abs(below - level) < 4.5 * np.sqrt(level * (1 - level) / count)).all()


WIDE = [("squared", *case) for case in PROPER]
WIDE += [("quantile", "horseshoe", None), ("softmax", "laplace", None)]


@pytest.mark.parametrize(("loss", "prior", "alpha"), WIDE)
def test_wide_data_agrees_with_its_rows_repeated(loss, prior, alpha):
    """Counts leave X wide, and repeats make it tall: two factorisations of one posterior."""
    rng = np.random.default_rng(1)
    columns, counts = rng.standard_normal((5, 6)), np.array([4, 5, 3, 4, 4])
    y = [0, 1, 2, 1, 0] if loss == "softmax" else 2 * columns[:, 0] + 1
    options = {"prior": prior, "alpha": alpha, "penalty_factor": [1, 2, 1, 0.5, 1, 1]}
    # Each row comes twice with two outcomes, so that no fit is perfect.
    columns, y = np.tile(columns, (2, 1)), np.append(y, np.roll(y, 1))
    columns = np.column_stack([columns, np.tile(rng.standard_normal((5, 5)), (2, 1))])
    options["penalty_factor"] += [1] * 5
    counts = np.append(counts, [1] * 5)
    wide = sample(columns, y, loss, weights=counts, **options)
    tall = sample(np.repeat(columns, counts, 0), np.repeat(y, counts), loss, seed=1, **options)
    for name in ("coef", "intercept", "dispersion"):
        ours, theirs = getattr(wide, name), getattr(tall, name)
        error = 0.5 * np.sqrt(1 / diagnose(ours)[0] + 1 / diagnose(theirs)[0])
        for level in (0.2, 0.5, 0.8) if np.ptp(ours) else ():
            below = (ours < np.quantile(theirs, level, axis=(0, 1))).mean(axis=(0, 1))
            assert (np.abs(below - level) < 4.5 * error).all()


@pytest.mark.parametrize("prior", RATIOS)
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_the_mode_is_the_path_s_fit(loss, prior):
    """Counts of 1e6 leave the mode where it is, and draw the posterior tight around it."""
    columns = np.column_stack([3 * X + 1, X**2, np.cos(np.arange(N)) / 10])
    options = {"weights": 1e6 * (1 + np.arange(N) % 3), "penalty_factor": [0.5, 4, 1]}
    options["offset"] = np.sin(np.arange(N)) / 3
    fit = fit_path(columns, TARGETS[loss], loss, RATIOS[prior], [0.05], tol=1e-12, **options)[0]
    post = posterior(
        columns, TARGETS[loss], loss, prior, 0.05, 0.4, draws=100, chains=1, thin=1, **options
    )
    assert_allclose(post.coef.mean(axis=(0, 1)), fit.coef, atol=1e-3)
    assert_allclose(post.intercept.mean(), fit.intercept, atol=1e-3)
