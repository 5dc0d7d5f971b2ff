import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shrinkpath import cross_entropy, cv_path, entropy, kl_divergence


def test_cross_entropy_is_entropy_plus_divergence():
    p, q = np.random.default_rng(0).dirichlet(np.ones(4), (2, 50))
    p[:10, 0] = 0
    assert_allclose(cross_entropy(p, q), entropy(p) + kl_divergence(p, q))
    assert_allclose(entropy(p, 2), stats.entropy(p, base=2, axis=1))
    assert_allclose(kl_divergence(p, q), stats.entropy(p, q, axis=1))


def test_log_loss_is_the_cross_entropy_from_the_empirical_distribution():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 2)), rng.integers(3, size=60)
    cv = cv_path(X, y, 3, loss="softmax", alphas=[10, 0.01])
    assert_allclose(cv.training, cross_entropy(np.eye(3)[y], cv.path.predict(X)).mean(axis=1))
    assert_allclose(cv.training[0], entropy(np.bincount(y)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1], [1, 1]), "p has the negative value"),
        (([1, 1], [np.nan, 1]), r"q\[0\] is NaN"),
        (([0, 0], [1, 1]), "all zeros"),
        (([1, 1], [1]), "p has 2 classes, but q has 1"),
        (([1, 1], [1, 1], 1), "base is 1"),
    ],
)
def test_what_is_no_distribution_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        cross_entropy(*arguments)
