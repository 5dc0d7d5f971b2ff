"""Which way a user's metric points, and the standard error of repeated splits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit

from shrinkpath import assess, cv_path

rng = np.random.default_rng(0)
X = rng.standard_normal((250, 5))
y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(250)
TARGETS = {
    "squared": y,
    "poisson": rng.poisson(np.exp(y / 3)),
    "logistic": np.where(y > 3, "rare", "common"),
    "hinge": np.where(y > 0, 1, -1),
    "softmax": np.digitize(y, [-1, 1]),
}


@pytest.mark.parametrize(
    ("loss", "score"),
    [
        ("squared", metrics.r2_score),
        ("squared", lambda y, p: np.corrcoef(y, p)[0, 1] ** 2),
        ("squared", lambda y, p: np.abs(y - p) < 0.5),
        ("squared", lambda y, p: -metrics.mean_absolute_error(y, p)),
        ("squared", lambda y, p: -abs(y.mean() - p.mean())),
        ("poisson", lambda y, p: -metrics.mean_poisson_deviance(y, p)),
        ("logistic", metrics.roc_auc_score),
        ("logistic", lambda y, p: metrics.f1_score(y == "rare", p > 0.5)),
        ("hinge", lambda y, p: np.sign(p) == y),
        ("softmax", lambda y, p: p.argmax(axis=1) == y),
        ("softmax", lambda y, p: -metrics.log_loss(y, p)),
    ],
)
def test_a_score_is_maximised_and_its_negative_minimised(loss, score):
    options = {"cv": 3, "loss": loss, "alphas": [0.2, 0.1, 0.01]}
    up = cv_path(X, TARGETS[loss], metric=score, **options)
    down = cv_path(X, TARGETS[loss], metric=lambda y, p: -1.0 * score(y, p), **options)
    assert (up.maximised, down.maximised) == (True, False)
    assert up.mean[up.index] == np.nanmax(up.mean)
    assert (up.best.alpha, up.one_se.alpha) == (down.best.alpha, down.one_se.alpha)
    assert "higher is better" in repr(up)


def test_assess_tunes_a_score_upwards():
    found = assess(X, y, outer=3, cv=3, metric=metrics.r2_score, alphas=10)
    assert 0.7 < found.lower < found.value < found.upper < 0.9


@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize(("loss", "metric"), [("squared", None), ("hinge", "auc")])
def test_listing_the_same_splits_again_changes_nothing(loss, metric, count):
    splits = list(KFold(10).split(X))[:count]
    once, often = (
        cv_path(X, TARGETS[loss], cv, metric=metric, loss=loss, alphas=[0.1, 0.01])
        for cv in (splits, splits * 25)
    )
    assert_allclose([often.mean, often.se], [once.mean, once.se], rtol=1e-9)


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedKFold(n_splits=10, n_repeats=25, random_state=0),
        ShuffleSplit(200, test_size=0.2, random_state=0),
    ],
)
def test_fresh_splits_of_the_same_rows_give_the_rows_standard_error(cv):
    found = cv_path(X, y, cv, alphas=[0.01])
    losses = (y - found.out_of_fold) ** 2
    assert found.se[0] == pytest.approx(losses.std() / np.sqrt(len(y)), rel=0.15)
