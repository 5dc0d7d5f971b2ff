"""The row sums keep to the array API, on a device whose arrays NumPy can't read."""

from functools import partial

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkpath import cv_path


def on_device(values):
    return xp.asarray(values, device=xp.Device("device1"))


@pytest.fixture
def returned(monkeypatch):
    """The shapes of all that comes back from the device."""
    shapes, fetch = [], np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda x, **k: shapes.append(x.shape) or fetch(x, **k))
    monkeypatch.setattr("shrinkpath.design.sharded.device._DEVICE_ENTRIES", 8000)
    return shapes


@pytest.mark.parametrize("loss", ["squared", "huber", "logistic", "softmax", "poisson"])
def test_results_equal_numpys_and_x_stays_on_its_device(data, loss, returned):
    X, y = data[0].astype("f4"), data[1][loss]
    options = {"cv": 3, "loss": loss, "alphas": 5, "weights": np.arange(600) % 3, "tol": 1e-12}
    ours, theirs = cv_path(on_device(X), y, **options), cv_path(X, y, **options)
    assert_allclose(ours.mean, theirs.mean, rtol=1e-5)
    assert_allclose(ours.path.coef, theirs.path.coef, atol=1e-4)
    assert returned
    assert not [shape for shape in returned if shape[0] > 60 and shape[-1] == 6]
    if loss == "squared":
        assert max(map(np.prod, returned)) == 6 * 6


def test_the_target_may_be_on_the_device_too(data):
    X, y = data[0], data[1]["squared"]
    assert_allclose(cv_path(on_device(X), on_device(y)).mean, cv_path(X, y).mean, rtol=1e-10)


def test_a_nan_is_named(data):
    X = data[0].copy()
    X[312, 4] = np.nan
    with pytest.raises(ValueError, match=r"^X\[312, 4\] is NaN"):
        cv_path(on_device(X), data[1]["squared"])


@pytest.mark.parametrize("library", ["jax", "strict"])
def test_a_device_without_float64_gives_the_fit_of_its_values(data, library):
    X, y = (data[0] + 1000).astype("f4"), data[1]["squared"].astype("f4")
    if library == "jax":
        send = pytest.importorskip("jax.numpy").asarray
    else:
        send = partial(xp.asarray, device=xp.Device("no_float64"))
    ours, theirs = cv_path(send(X), send(y), l1_ratio=0), cv_path(X, y, l1_ratio=0)
    assert_allclose(ours.path.coef, theirs.path.coef, rtol=1e-9)
    assert_allclose(ours.best.predict(send(X)), theirs.best.predict(X), rtol=1e-9)
