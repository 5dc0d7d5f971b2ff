"""Routes that only size or conditioning select, each against the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Oracle, correlated, draw_problem, draw_target
from scipy import sparse, special

from shrinkpath import Huber, fit_path
from shrinkpath.kernels import losses
from shrinkpath.losses import Logistic, Poisson, Softmax


def assert_within_tol(X, y, loss, path, given=None, **options):
    oracle = Oracle(X, y, loss, delta=getattr(given, "delta", None), **options)
    excess, largest = oracle.null()
    tight = fit_path(X, y, given or loss, alphas=path.alphas[::-9], tol=1e-13, **options)
    for fit, exact, reported in zip(list(path)[::-9], tight, path.optimality[::-9], strict=True):
        assert oracle.violation(exact) < 3e-6 * largest
        assert oracle.objective(fit) - oracle.objective(exact) < 1e-6 * excess
        assert oracle.violation(fit) / largest == pytest.approx(reported, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson", "huber"])
def test_tall_paths_in_windows_end_within_tol(loss, seed, monkeypatch):
    monkeypatch.setattr("shrinkpath.solvers.objective._SMALL", 0)
    X, y, options = draw_problem(seed + len(loss), loss, 1500, 21, is_sparse=False)
    given = Huber(0.8) if loss == "huber" else None
    assert_within_tol(X, y, loss, fit_path(X, y, given or loss, **options), given, **options)


@pytest.mark.parametrize("kind", [Logistic, Poisson, Softmax])
def test_a_subclass_runs_its_own_python_and_agrees(kind):
    calls = []

    class Counted(kind):
        def gradient_hessian(self, y, eta):
            calls.append(1)
            return super().gradient_hessian(y, eta)

    X, y, options = draw_problem(3, kind().name, 80, 6, is_sparse=False)
    own, built_in = (fit_path(X, y, k(), alphas=[0.05, 0.01], **options) for k in (Counted, kind))
    assert len(calls) > 4
    assert_allclose(own.coef, built_in.coef, atol=1e-8)


def test_compiled_derivatives_are_right_to_rounding_at_any_score():
    eta = np.r_[np.linspace(-700, 700, 2001), np.linspace(-3, 3, 2001)]
    y, weights = np.zeros((1, len(eta))), np.ones(len(eta))
    for kind, mean in [(losses.POISSON, np.exp(eta)), (losses.LOGISTIC, special.expit(eta))]:
        slopes, curvature = np.array([[[eta]]] * 2)
        losses.derivatives(kind, 0.0, y, weights, slopes, curvature)
        assert (np.abs(slopes[0, 0] / mean + 1) < 5e-16 * (2 + np.abs(eta))).all()


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_sparse_columns_too_alike_for_sweeps_still_fit(loss):
    rng = np.random.default_rng(0)
    X = correlated(rng, 700, 1100, rho=0.9999) * (rng.random((700, 11)) < 0.3).repeat(100, axis=1)
    y = draw_target(rng, X[:, ::200], loss)
    X = sparse.csc_array(X)
    path = fit_path(X, y, loss, l1_ratio=0.999, alphas=np.geomspace(0.1, 1e-4, 10))
    assert_within_tol(X, y, loss, path, l1_ratio=0.999)
