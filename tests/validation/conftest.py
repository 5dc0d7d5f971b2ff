from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def small():
    """Sixty rows with three real effects, weights that include zeros, and five fixed folds."""
    rng = np.random.default_rng(0)
    X, beta = rng.standard_normal((60, 5)), np.array([2, -1, 0.5, 0, 0])
    fold = np.arange(60) % 5
    return SimpleNamespace(
        X=X,
        beta=beta,
        y=X @ beta + rng.standard_normal(60),
        w=np.arange(60) % 4,
        fold=fold,
        splits=[(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)],
    )
