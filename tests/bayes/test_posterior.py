"""Closed forms, published figures, coverage, invariances and refusals."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, sparse, special, stats

from shrinkpath import NoOptimumError, Quantile, posterior
from shrinkpath.bayes.density import priors
from shrinkpath.bayes.density.coordinates import Coordinates
from shrinkpath.bayes.density.likelihoods import JeffreysLikelihood
from shrinkpath.problem import pose

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 5))
Y = X @ [2, -1, 0.5, 0, 0] + RNG.standard_normal(60)
WIDE = np.column_stack([X, RNG.standard_normal((60, 75))])
QUICK = {"draws": 20, "chains": 1, "warmup": 10, "thin": 1}


def log_evidence(Z, y, alpha, dispersion=None):
    """From the n × n covariance of y, in a basis that is blind to the intercept."""
    n, basis = len(y), np.linalg.svd(np.ones((len(y), 1)))[0][:, 1:]
    shape = basis.T @ (np.eye(n) + Z @ Z.T / (n * alpha)) @ basis
    misfit = y @ basis @ np.linalg.solve(shape, basis.T @ y)
    fit = misfit / dispersion if dispersion else (n - 1) * np.log(misfit)
    return -(np.linalg.slogdet(shape)[1] + fit) / 2


@pytest.mark.parametrize(("columns", "alpha"), [(X, 0.3), (X, 0), (WIDE, 0.3)])
def test_conjugate_draws_are_normal_inverse_gamma(columns, alpha):
    p, centred = columns.shape[1], columns - columns.mean(axis=0)
    precision = centred.T @ centred + 60 * alpha * np.diag(columns.var(axis=0))
    mean, freedom = np.linalg.solve(precision, centred.T @ Y), 59 - (0 if alpha else p)
    least = 60 * Y.var() - mean @ precision @ mean
    post = posterior(columns, Y, prior="normal", alpha=alpha, draws=2000)
    assert stats.kstest(least / post.dispersion.ravel(), stats.chi2(freedom).cdf).pvalue > 0.001
    white = (post.coef - mean) @ np.linalg.cholesky(precision) / np.sqrt(post.dispersion)[..., None]
    assert_allclose(white.mean(axis=(0, 1)), 0, atol=0.05)
    assert_allclose(np.cov(white.reshape(-1, p).T), np.eye(p), atol=0.06)
    assert (post.alpha == alpha).all()


@pytest.mark.parametrize("dispersion", [None, 1.5])
@pytest.mark.parametrize("columns", [X, WIDE])
def test_the_normal_prior_s_evidence_peaks_where_its_formula_does(columns, dispersion):
    Z = stats.zscore(columns)
    best = optimize.minimize_scalar(
        lambda log: -log_evidence(Z, Y, np.exp(log), dispersion), bounds=(-8, 3)
    )
    post = posterior(columns, Y, prior="normal", alpha="evidence", dispersion=dispersion, draws=5)
    assert_allclose(post.alpha, np.exp(best.x), rtol=1e-4)


@pytest.mark.parametrize(("prior", "ratio"), [("laplace", 1.0), ("elastic-net", 0.5)])
def test_sampled_evidence_peaks_where_its_integral_does(prior, ratio):
    Z = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(60)  # orthogonal, so the integral factors
    grid = np.linspace(-40, 40, 40_001)
    likelihood = np.exp(-30 * (grid - (Z.T @ Y / 60)[:, None]) ** 2 / 2)

    def misfit(log):
        density = np.exp(-30 * np.exp(log) * (ratio * np.abs(grid) + (1 - ratio) * grid**2 / 2))
        return -np.log(likelihood @ density / density.sum()).sum()

    best = np.exp(optimize.minimize_scalar(misfit, bounds=(-5, 1)).x)
    post = posterior(Z, Y, prior=prior, alpha="evidence", dispersion=2, draws=5)
    assert_allclose(post.alpha, best, rtol=0.03)


def test_diabetes_is_near_park_and_casella(data_dir):
    figures = json.loads((data_dir / "published.json").read_text())["results"]
    figures = figures["park_casella_bayesian_lasso"]["reproduced"]
    table = np.loadtxt(data_dir / "diabetes.csv", delimiter=",", skiprows=1)
    Z, y, sd = stats.zscore(table[:, :-1]) / np.sqrt(442), table[:, -1], 54.3
    options = {"dispersion": sd**2, "standardize": False}
    post = posterior(Z, y, alpha=0.237 * sd / 442, draws=10_000, **options)
    ends = np.transpose([figures[f"slopes_{end}_95_at_0_237"] for end in ("lower", "upper")])
    assert_allclose(post.interval(kind="equal-tailed"), ends, atol=12)
    assert_allclose(np.median(post.coef, axis=(0, 1)), figures["slopes_median_at_0_237"], atol=4)
    alpha = posterior(Z, y, alpha="evidence", draws=5, **options).alpha
    assert_allclose(alpha * 442 / sd, 0.237, rtol=0.05)


def test_jeffreys_mode_is_firth_s_estimate():
    """For a 2 × 2 table that adds a half to each cell, so it is finite under separation."""
    x, y = np.repeat([[0.0], [1.0]], [6, 4], axis=0), np.repeat([0, 1], [6, 4])
    problem = pose(x, y, loss="logistic")
    coords = Coordinates(problem, shrinks=False)
    joint = JeffreysLikelihood(coords, problem.loss)
    mode = optimize.minimize(joint.energy, [0, 0], tol=1e-8)
    coef, intercept = coords.in_original_units(mode.x)
    assert_allclose([coef[0], intercept], np.log([9 * 13, 1 / 13]), rtol=1e-4)
    # Each group's chance is then beta, under its own Jeffreys prior.
    post = posterior(x, y, "logistic", "jeffreys", chains=2, draws=500)
    exact = special.logit(stats.beta(0.5, 6.5).median())
    assert np.median(post.intercept) == pytest.approx(exact, abs=0.4)


@pytest.mark.parametrize("prior", ["normal", "laplace", "horseshoe", "flat"])
@pytest.mark.parametrize("loss", ["squared", Quantile(0.7)])
def test_units_only_rescale(loss, prior):
    units = np.array([1e-12, 1, 1e12, 1, 1])
    short = QUICK | {"draws": 5, "warmup": 0}  # a chain amplifies rounding
    base = posterior(X, Y, loss, prior, **short)
    moved = posterior((X + 1e4) * units, (Y + 1e4) * 1e9, loss, prior, **short)
    assert_allclose(moved.coef * units / 1e9, base.coef, atol=1e-5)
    power = 2 if loss == "squared" else 1
    assert_allclose(moved.dispersion / 1e9**power, base.dispersion, rtol=1e-5)


@pytest.mark.parametrize("prior", ["normal", "laplace", "horseshoe"])
def test_equivalent_inputs_give_the_same_draws(prior):
    def draws(columns, y, **options):
        return posterior(columns, y, prior=prior, **QUICK, **options).coef

    base, counts = draws(X, Y), np.arange(60) % 4
    assert_allclose(draws(sparse.csr_array(X), Y), base, atol=1e-6)
    assert_allclose(draws(X, Y + X[:, 4], offset=X[:, 4]), base, atol=1e-6)
    repeated = draws(np.repeat(X, counts, axis=0), np.repeat(Y, counts))
    assert_allclose(
        draws(np.where(counts[:, None], X, 1e200), Y, weights=counts), repeated, atol=1e-6
    )
    padded = np.column_stack([np.full(60, 0.1), X, X[:, 0] ** 2])
    padded = draws(padded, Y, penalty_factor=[1] * 6 + [np.inf])
    assert_allclose(padded[..., 1:6], base, atol=1e-6)
    assert not padded[..., [0, 6]].any()


def test_a_column_without_a_penalty_is_not_shrunken():
    post = posterior(X, Y, alpha=1e3, penalty_factor=[1, 0, 1, 1, 1], dispersion=1)
    assert_allclose(
        post.coef.mean(axis=(0, 1)), [0, np.polyfit(X[:, 1], Y, 1)[0], 0, 0, 0], atol=0.01
    )


@pytest.mark.parametrize("prior", ["normal", "laplace", "horseshoe"])
def test_twin_columns_and_a_perfect_fit(prior):
    twins = posterior(X[:, [0, 0, 1, 2]], Y, prior=prior).coef
    assert_allclose(twins[..., :2].sum(axis=2).mean(), 2.1, atol=0.1)
    exact = posterior(X, X @ [2, -1, 0.5, 1, 3], prior=prior)
    assert_allclose(exact.interval(), np.outer([2, -1, 0.5, 1, 3], [1, 1]), atol=1e-5)


@pytest.mark.parametrize("noise", [1e-2, 1e-3, 1e-7, 0])
def test_the_wide_horseshoe_keeps_its_digits_under_faint_noise(noise):
    y = WIDE[:, :4] @ [1, -1, 0.5, 1.5] + noise * np.cos(np.arange(60) ** 2)
    post, most = posterior(WIDE, y, draws=200, thin=1), 2 * max(noise, 2e-5)
    assert np.abs(post.coef[..., :4] - [1, -1, 0.5, 1.5]).max() < most
    assert post.dispersion.max() < most**2


def test_huge_counts():
    post = posterior([[0], [0], [3000], [3000]], [1, 3, 1e6, 3e6], "poisson", "flat", chains=1)
    assert_allclose(post.predict([[0], [3000]]), [2, 2e6], rtol=0.1)


def test_separable_classes_under_a_weak_given_prior():
    post = posterior([[-1], [-1], [1], [1]], [0, 0, 1, 1], "logistic", alpha=0.01, draws=300)
    # The intercept has room of about twice the slope, so that is nearly Gamma(2) of rate n alpha.
    assert np.median(post.coef) == pytest.approx(stats.gamma(2, scale=25).median(), rel=0.2)


@pytest.mark.parametrize("prior", ["laplace", "horseshoe"])
def test_separable_classes_have_a_posterior_under_a_learnt_scale(prior):
    post = posterior(X[:, :2], X[:, 0] > 0, "logistic", prior, chains=2, draws=200)
    assert 2 < post.interval()[0, 0] < post.interval()[0, 1] < 100


@pytest.mark.parametrize(
    ("columns", "y", "options", "message"),
    [
        (WIDE, Y, {"prior": "flat"}, "too few"),
        (WIDE[:, :59], Y, {"prior": "flat"}, "too few"),
        (WIDE, Y, {"alpha": 0}, "too few"),
        (WIDE, Y > 0, {"prior": "jeffreys", "loss": "logistic"}, "too few"),
        (X[:, [0, 0]], Y, {"prior": "flat"}, "collinear"),
        (X[:, [0, 0]], Y > 0, {"prior": "flat", "loss": "logistic"}, "collinear"),
        (X, X[:, 0] > 0, {"prior": "flat", "loss": "logistic"}, "separate"),
        (X, X[:, 0] > 0, {"penalty_factor": [0, 1, 1, 1, 1], "loss": "logistic"}, "separate"),
        (X, np.full(60, 0.1), {}, "y is constant"),
        (WIDE, np.full(60, 0.1), {}, "y is constant"),
    ],
)
def test_an_improper_posterior_is_an_error(columns, y, options, message):
    with pytest.raises(NoOptimumError, match=f"improper.*{message}|{message}.*improper"):
        posterior(columns, y, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "cauchy"}, "prior 'cauchy' is unknown"),
        ({"prior": "horseshoe", "alpha": 0.1}, "has no alpha"),
        ({"prior": "flat", "alpha": "evidence"}, "has no alpha"),
        ({"alpha": -1}, "alpha is -1"),
        ({"alpha": [0.1, 1]}, "Give one number"),
        ({"dispersion": 0}, "dispersion must be"),
        ({"loss": "poisson", "dispersion": 2}, "fixes it at 1"),
        ({"loss": "huber"}, "not a likelihood"),
        ({"weights": np.full(60, 1 / 60)}, "weights are counts"),
        ({"draws": 0.5}, "draws is 0.5"),
        ({"draws": 10**9}, "fewer draws"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        posterior(X, np.abs(Y), **options)


def test_too_large_a_problem_is_refused():
    with pytest.raises(ValueError, match="too large"):
        posterior(sparse.eye_array(6000), np.arange(6000))


@pytest.mark.parametrize(
    "prior", [priors.Normal(), priors.Laplace(), priors.ElasticNet(0.3), priors.Horseshoe()]
)
@pytest.mark.parametrize("rate", [0.01, 1, 1e4])
def test_densities_integrate_to_one(prior, rate):
    logs = np.linspace(-30, 25, 800)
    heights = prior.density(np.exp(logs), rate, 2.0) * np.exp(logs)
    assert 2 * integrate.trapezoid(heights, logs) == pytest.approx(1, abs=1e-6)


def test_inputs_and_global_randomness_are_left_alone():
    columns, y = X.copy(), Y.copy()
    columns.flags.writeable = y.flags.writeable = False
    before = np.random.get_state()[1]  # noqa: NPY002
    posterior(columns, y, "absolute", **QUICK)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
