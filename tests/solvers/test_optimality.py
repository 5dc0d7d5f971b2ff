"""Every solver route, under random mixtures of all options, against the optimality conditions."""

import numpy as np
import pytest
from oracles import Oracle, draw_problem

from shrinkpath import Huber, fit_path

SHAPES = {"small": (60, 8), "tall": (700, 60), "wide": (60, 400), "square": (250, 240)}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shape", SHAPES)
def test_dense_squared_loss_is_exact(shape, seed):
    X, y, options = draw_problem(seed, "squared", *SHAPES[shape], is_sparse=False)
    path = fit_path(X, y, alphas=[100, 3][seed % 2], **options)
    oracle = Oracle(X, y, **options)
    largest = oracle.null()[1]
    assert max(oracle.violation(fit) for fit in path) < 1e-9 * largest
    assert path.optimality.max() < 1e-9


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", ["small", "tall", "wide"])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax", "poisson", "huber"])
def test_smooth_losses_end_within_tol(loss, is_sparse, shape, seed):
    seed += 10 * len(loss) + 100 * len(shape) + 1000 * is_sparse
    X, y, options = draw_problem(seed, loss, *SHAPES[shape], is_sparse)
    given = Huber(0.8) if loss == "huber" else loss
    path = fit_path(X, y, given, alphas=[40, 40, 40, 3][seed % 4], **options)
    tight = fit_path(X, y, given, alphas=path.alphas[::-3], tol=1e-14, **options)
    oracle = Oracle(X, y, loss, delta=0.8, **options)
    excess, largest = oracle.null()
    for fit, exact, reported in zip(list(path)[::-3], tight, path.optimality[::-3], strict=True):
        assert oracle.violation(exact) < 3e-6 * largest
        assert oracle.objective(fit) - oracle.objective(exact) < 1e-6 * excess
        assert oracle.violation(fit) / largest == pytest.approx(reported, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_first_alpha_is_the_least_that_zeroes_every_coefficient(l1_ratio):
    for seed, loss in enumerate(["squared", "logistic", "softmax", "poisson"] * 3):
        X, y, options = draw_problem(seed, loss, 80, [8, 300][seed % 2], is_sparse=seed % 3 == 0)
        options |= {"l1_ratio": l1_ratio, "bounds": None}
        first = fit_path(X, y, loss, alphas=1, **options)[0]
        below = fit_path(X, y, loss, alphas=[0.999 * first.alpha], **options)[0]
        penalised = options.get("penalty_factor", np.ones(X.shape[1])) > 0
        assert not first.coef[..., penalised].any()
        assert below.coef[..., penalised].any()
