"""A route that goes wrong raises, whoever called it, and the advice suits the options given."""

import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from oracles import correlated, draw_target
from scipy import sparse

import shrinkpath
from shrinkpath import ConvergenceError, cv_path, fit_path
from shrinkpath.kernels import newton
from shrinkpath.solvers import budgets, descent, krylov, power, quadratic, smooth, spectral, squared
from shrinkpath.solvers.piecewise import minimiser
from shrinkpath.validation.leave_one_out import closed_form

REFUSED = "fails its optimality check|not finite"


def data(loss="squared", n=60, p=6):
    rng = np.random.default_rng(0)
    X = correlated(rng, n, p)
    return X, draw_target(rng, X, loss)


def spoil(monkeypatch, owner, name, change):
    """Pass what a function returns through `change`, which also gets its arguments."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: change(original(*given), *given))


@pytest.fixture(params=[1.000001, np.nan])
def wrong_least_squares(request, monkeypatch):
    monkeypatch.setattr(spectral, "refinement", lambda *_: 0.0)
    spoil(monkeypatch, spectral, "least_squares", lambda coef, _: request.param * coef)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_an_exact_route_is_held_to_its_digits_in_any_units(unit, wrong_least_squares):
    X, y = data()
    for scaled in [(X * unit, y), (X, y * unit)]:
        with pytest.raises(ConvergenceError, match=REFUSED):
            fit_path(*scaled, alphas=[0], standardize=False, tol=0.1)


def test_shards_are_checked(wrong_least_squares):
    X, y = data()
    with pytest.raises(ConvergenceError, match=REFUSED):
        fit_path(da.from_array(X, (20, -1)), y, alphas=[0])


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: cv_path(X, y, 5, alphas=[0]),
        lambda X, y: cv_path(X, y, 5, budgets=[100]),
        lambda X, y: shrinkpath.assess(X, y, alphas=[0]),
        lambda X, y: shrinkpath.bayesian_bootstrap(X, y, 3, alphas=[0]),
        lambda X, y: cv_path(np.c_[X, np.arange(60) == 0], y, "loo", alphas=[0]),
    ],
)
def test_fits_under_other_weights_are_checked(call, monkeypatch):
    def wrong_on_resamples(found, design, columns, level, gram, linear, *_):
        coef = found[0] * (1 if np.ptp(design.weights) == 0 and design.n == 60 else 1.01)
        return coef, linear - coef @ gram

    spoil(monkeypatch, spectral, "solve", wrong_on_resamples)
    fit_path(*data(), alphas=[0])
    with pytest.raises(ConvergenceError, match=REFUSED):
        call(*data())


@pytest.mark.parametrize("p", [6, 100])
def test_the_closed_form_of_leave_one_out_is_checked(p, monkeypatch):
    def skewed(_, self, *given):
        self.spectrum.values[:] *= 1.01

    spoil(monkeypatch, closed_form.Dual, "__init__", skewed)
    spoil(monkeypatch, closed_form.Primal, "__init__", skewed)
    with pytest.raises(ConvergenceError, match=REFUSED):
        cv_path(*data(p=p), "loo", l1_ratio=0)


def test_a_gradient_that_is_nan_is_refused(monkeypatch):
    spoil(
        monkeypatch, quadratic.GramQuadratic, "path", lambda fits, *_: (fits[0], fits[1] * np.nan)
    )
    with pytest.raises(ConvergenceError, match=REFUSED):
        fit_path(*data())


@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson", shrinkpath.Huber(1.0)])
def test_newton_steps_that_stop_early_are_refused(loss, monkeypatch):
    monkeypatch.setattr(smooth, "_SAFETY", 1e7)
    with pytest.raises(ConvergenceError, match=REFUSED):
        fit_path(*data(loss), loss, alphas=np.geomspace(1, 1e-8, 12))


def test_sweeps_and_conjugate_gradients_that_stop_early_are_refused(monkeypatch):
    X, y = data(n=200, p=400)
    monkeypatch.setattr(squared, "MOST_GRAM", 0)
    monkeypatch.setattr(descent.Stopping, "within", lambda *_: descent.Stopping(1e9, 1e9))
    spoil(monkeypatch, krylov, "_shifted_cg", lambda coef, *_: coef / 2)
    for l1_ratio in (0, 1):
        with pytest.raises(ConvergenceError, match=REFUSED):
            fit_path(sparse.csc_array(X), y, l1_ratio=l1_ratio, alphas=[0.1])


@pytest.mark.parametrize("loss", ["absolute", "hinge", shrinkpath.Huber(1e-3)])
def test_a_fit_with_a_kink_is_held_to_its_duality_gap(loss, monkeypatch):
    def nudged(runs, self, *_):
        return (self.program.pair(1.0001 * fits.point, fits.dual) for fits in runs)

    spoil(monkeypatch, minimiser.Minimiser, "follow", nudged)
    with pytest.raises(ConvergenceError, match=REFUSED):
        fit_path(*data(loss), loss, alphas=[1e-5])


@pytest.mark.parametrize("q", [0.5, 1.5])
def test_a_power_is_checked_against_its_own_slope(q, monkeypatch):
    measured = power.PowerSolver._measured
    monkeypatch.setattr(
        power.PowerSolver,
        "_measured",
        lambda self, fit: measured(self, replace(fit, coef=1.01 * fit.coef)),
    )
    with pytest.raises(ConvergenceError, match=REFUSED):
        fit_path(*data(), power=q, alphas=[0.1])


def test_a_blend_for_a_budget_is_checked(monkeypatch):
    monkeypatch.setattr(budgets._Search, "_is_narrow", lambda *_: True)
    with pytest.raises(ConvergenceError, match=f"({REFUSED}).*smaller budgets"):
        fit_path(*data(), l1_ratio=0, budgets=[0.5])


@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber"])
@pytest.mark.parametrize("tol", [0.9, 1e-3, 1e-300])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_no_tol_and_no_units_raise_a_false_alarm(unit, tol, loss):
    X, y = data(loss, 300, 40)
    y = y if loss == "logistic" else y * unit
    path = fit_path(X / unit, y, loss, standardize=False, tol=tol)
    assert path.coef[-1].any()


class Own(shrinkpath.Loss):
    def value(self, y, eta):
        return (y - eta) ** 2 / 2

    def gradient_hessian(self, y, eta):
        return eta - y, np.ones_like(eta)


REMEDIES = ["l1_ratio", "power=1", "standardize", "tol", "weights", "your loss", "budgets"]


@pytest.mark.parametrize(
    ("options", "advised"),
    [
        ({}, {"l1_ratio"}),
        ({"loss": "absolute", "l1_ratio": 0, "standardize": False}, {"standardize"}),
        ({"l1_ratio": 0.5, "weights": np.geomspace(1, 1e8, 60)}, {"weights"}),
        ({"loss": "huber", "l1_ratio": 0}, set()),
        ({"loss": Own(), "l1_ratio": 0}, {"tol", "your loss"}),
        ({"power": 1.5}, {"power=1"}),
        ({"l1_ratio": 0, "budgets": [1]}, {"budgets"}),
    ],
)
def test_advice_suits_the_options_given(options, advised, monkeypatch):
    def fail(*_):
        raise ConvergenceError("Stuck.")

    for kind in (squared.SquaredSolver, smooth.SmoothSolver, shrinkpath.solvers.PiecewiseSolver):
        monkeypatch.setattr(kind, "_solve_falling", fail)
    with pytest.raises(ConvergenceError, match="Stuck") as raised:
        fit_path(*data(), **options)
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert {remedy for remedy in REMEDIES if remedy in message} == advised


def test_newton_s_ratios_divide_by_zero_in_python_as_they_do_when_compiled():
    zeros = np.zeros(3)
    nothing = newton.fall(zeros, zeros, zeros, 1.0, zeros, zeros)
    with np.errstate(all="ignore"):
        assert np.isnan(nothing / nothing)
