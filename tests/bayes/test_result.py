import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from shrinkpath import Quantile, bayesian_bootstrap, posterior

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.standard_normal((40, 3)) * [1, 5, 1], columns=["a", "$b$", "c\x1b"])
X = FRAME.to_numpy()
Y = X[:, 0] - 0.4 * X[:, 1] + RNG.standard_normal(40)


@pytest.fixture(scope="module")
def flat():
    return posterior(FRAME, Y, prior="flat", draws=20_000)


@pytest.fixture(scope="module")
def softmax():
    labels = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])]
    return posterior(FRAME, labels, "softmax", draws=100, chains=2)


@pytest.mark.parametrize("kind", ["hpd", "equal-tailed"])
def test_flat_intervals_are_student_s(flat, kind):
    design = np.column_stack([X, np.ones(40)])
    fit, [error], *_ = np.linalg.lstsq(design, Y)
    covariance, sides = np.linalg.inv(design.T @ design) * error / 36, stats.t(36).ppf([0.05, 0.95])
    se = np.sqrt(covariance.diagonal())
    assert_allclose(flat.interval(0.9, kind), (fit[:, None] + np.outer(se, sides))[:3], atol=0.015)
    assert_allclose(flat.predict(X), design @ fit, atol=0.01)
    variance = np.diag(design @ covariance @ design.T)[:5]
    for of, noise in (("mean", 0), ("observation", error / 36)):
        exact = (design @ fit)[:5, None] + np.outer(np.sqrt(variance + noise), sides)
        assert_allclose(flat.predict_interval(X[:5], 0.9, kind, of=of), exact, atol=0.07)
    table = flat.summary(0.9, kind)
    assert_allclose(table["p_sign"], stats.t(36).cdf(np.abs(fit / se))[:3], atol=0.01)
    assert_allclose(table["sd"], se[:3] * np.sqrt(36 / 34), rtol=0.02)
    assert_array_equal(table["upper"], flat.interval(0.9, kind)[:, 1])


@pytest.mark.parametrize("loss", [Quantile(0.8), "poisson"])
def test_new_observations_fall_inside_their_intervals(loss):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((1200, 1))
    y = rng.poisson(np.exp(4 + x[:, 0] / 2))
    if loss != "poisson":
        y = x[:, 0] + stats.laplace_asymmetric(2).rvs(1200, random_state=rng)
    post = posterior(x[:300], y[:300], loss, chains=2, draws=400)
    lower, upper = post.predict_interval(x[300:], 0.8, "equal-tailed", of="observation").T
    assert_allclose([(y[300:] < lower).mean(), (y[300:] > upper).mean()], 0.1, atol=0.04)


def test_softmax_has_a_class_axis(softmax):
    assert softmax.coef.shape == (2, 100, 3, 3)
    assert softmax.interval().shape == (3, 3, 2)
    assert softmax.predict_interval(X).shape == (40, 3, 2)
    assert_allclose(softmax.predict(X).sum(axis=1), 1)
    assert softmax.classify([[9, -9, 0], [-9, 9, 0]]).tolist() == ["top", "low"]
    assert softmax.summary()["term"][3] == "a [mid]"
    found = softmax.to_arviz().posterior["coef"].sel({"class": "top", "term": "a"})
    assert_array_equal(found, softmax.coef[:, :, 2, 0])


def test_rows_to_predict_are_matched_and_checked(flat):
    assert_allclose(flat.predict(FRAME.iloc[:, ::-1]), flat.predict(sparse.coo_array(X)))
    with pytest.raises(ValueError, match=r"X\[39, 0\] is NaN"):
        flat.predict(np.where(np.arange(40)[:, None] == 39, np.nan, X))
    with pytest.raises(ValueError, match="offset"):
        posterior(X, Y, offset=X[:, 0], draws=5).predict(X)
    with pytest.raises(ValueError, match="kind 'central'"):
        flat.interval(kind="central")


def test_a_result_is_a_plain_value(softmax):
    assert_array_equal(pickle.loads(pickle.dumps(softmax)).predict(X), softmax.predict(X))
    assert not softmax.coef.flags.writeable
    assert r"c\x1b [top]" in repr(softmax.summary())
    assert pd.DataFrame(dict(softmax.summary())).shape == (9, 9)


def test_the_prior_s_density_is_in_the_column_s_units():
    post = posterior(X, Y, alpha=0.1, dispersion=2, penalty_factor=[0, 3, 1], draws=5)
    exact = stats.laplace(scale=2 / (40 * 0.1 * 3 * X[:, 1].std()))
    assert_allclose(post.prior_density(1, [0, 0.1]), exact.pdf([0, 0.1]))
    with pytest.raises(ValueError, match="unpenalised"):
        post.prior_density(0, [0])


def test_figures_name_their_terms(flat, softmax):
    ax = flat.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$b\$", "a", r"c\x1b"]
    assert_allclose(ax.collections[0].get_segments()[1][:, 0], flat.interval()[0] * X[:, 0].std())
    assert softmax.plot("a [top]").get_legend().get_texts()[-1].get_text() == "laplace prior"
    ax = bayesian_bootstrap(FRAME, Y, 5, alphas=4).plot()
    assert {text.get_text() for text in ax.get_legend().get_texts()[:2]} == {"a", r"\$b\$"}
    ax.figure.canvas.draw()
    with pytest.raises(ValueError, match="column 'z' is unknown"):
        flat.plot("z")
    pyplot.close("all")
