import numpy as np
import pytest


@pytest.fixture(scope="module")
def data():
    """Correlated columns, and a target for each loss. Rows are sorted by the softmax class."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 6))
    X[:, 1] += X[:, 0]
    score = X[:, 0] - 0.5 * X[:, 1] + 0.3 * X[:, 2]
    noisy = score + rng.logistic(size=600)
    order = np.argsort(noisy)
    targets = {
        "squared": noisy,
        "huber": score + rng.standard_t(2, 600),
        "logistic": np.where(noisy > 0.5, "yes", "no"),
        "softmax": np.digitize(noisy, [-1, 1]),
        "poisson": rng.poisson(np.exp(score / 2)),
    }
    return X[order] * [1, 10, 0.1, 1, 1, 1] + 3, {k: y[order] for k, y in targets.items()}
