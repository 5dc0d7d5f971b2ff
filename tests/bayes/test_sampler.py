import _thread
import io
import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shrinkpath import ConvergenceError, bayesian_bootstrap, posterior, progress
from shrinkpath.bayes.samplers import mcmc
from shrinkpath.bayes.samplers.chains import Chain
from shrinkpath.bayes.samplers.diagnostics import diagnose
from shrinkpath.kernels.sampling import gibbs, hamiltonian, scale_mixtures

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 5))
Y = X[:, 0] + RNG.standard_normal(60)


class Drifter(Chain):
    """An autoregression about its own centre."""

    def __init__(self, seed, memory, centre=0.0):
        self.rng, self.memory, self.centre = np.random.default_rng(seed), memory, centre
        self.state = scale_mixtures.State(np.zeros(2), np.empty(0), np.empty(0))

    def advance(self, trace, learning_rate):
        values = self.state.values
        for row, noise in zip(trace, self.rng.standard_normal(len(trace)), strict=True):
            values[:] = self.memory * values[0] + noise + self.centre, values[1] + 1
            row[:] = values

    def adapt(self, trace):
        pass


def run(chains, draws, thin=None):
    return mcmc.sample(
        chains, mcmc.Effort(draws, len(chains), 100, thin), lambda values: [values[..., :1]], True
    )


def test_a_slow_chain_runs_longer_and_keeps_evenly_spaced_draws():
    values = run([Drifter(seed, 0.98) for seed in range(4)], 301)
    ess, r_hat, _ = diagnose(values[..., 0])
    assert ess >= 100
    assert r_hat < 1.07
    [spacing] = np.unique(np.diff(values[..., 1]))
    assert spacing > 1


def test_chains_that_never_meet_raise_unless_thin_is_given():
    with pytest.raises(ConvergenceError, match=r"not mixed.*R-hat.*thin="):
        run([Drifter(seed, 0.0, 5.0 * seed) for seed in range(2)], 100)
    values = run([Drifter(seed, 0.0, 5.0 * seed) for seed in range(2)], 100, thin=3)
    assert_array_equal(values[0, :, 1], 103 + 3 * np.arange(100))


@pytest.mark.parametrize(
    ("loss", "prior"),
    [("squared", "normal"), ("squared", "horseshoe"), ("absolute", None), ("poisson", None)],
)
def test_one_seed_gives_one_result_on_any_number_of_threads(loss, prior, monkeypatch):
    found = []
    for threads, seed in (("1", 0), ("2", 0), ("2", 1)):
        monkeypatch.setenv("SHRINKPATH_THREADS", threads)
        found.append(posterior(X, Y**2, loss, prior, draws=30, seed=seed, warmup=20, thin=1).coef)
    assert_array_equal(found[0], found[1])
    assert not np.array_equal(found[0], found[2])
    assert not np.array_equal(found[0][0], found[0][1])


@pytest.fixture
def ctrl_c():
    """A job that a shell starts in the background ignores the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_every_chain(ctrl_c, monkeypatch):
    posterior(X, Y, draws=5)
    started, advance = threading.Event(), progress.Progress.advance

    def interrupt(self, count):
        if not started.is_set():
            started.set()
            _thread.interrupt_main()
        advance(self, count)

    monkeypatch.setattr(progress.Progress, "advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        posterior(X, Y, thin=10**6)  # hours of work
    assert posterior(X, Y, draws=5).coef.shape == (4, 5, 5)


@pytest.mark.parametrize("call", [posterior, bayesian_bootstrap])
def test_ctrl_c_does_not_wait_for_a_long_step(call, ctrl_c, monkeypatch):
    begun, returned, waited = threading.Lock(), threading.Event(), []

    def long_step(self, count):
        if begun.acquire(blocking=False):
            _thread.interrupt_main()
        waited.append(not returned.wait(30))

    monkeypatch.setattr(progress.Progress, "advance", long_step)
    with pytest.raises(KeyboardInterrupt):
        call(X, Y)
    assert not waited
    returned.set()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    posterior(X, Y, draws=50)
    assert ("Sampling" in screen.getvalue()) == terminal


@pytest.mark.parametrize("mean", [0.01, 1, 1e8, 1e12, 1e17, np.inf])
def test_inverse_gaussian_draws_hold_up_to_an_infinite_mean(mean):
    draws = np.full(200_000, 1 / mean)
    scale_mixtures.fill_laplace_precisions(draws, np.random.default_rng(0))
    assert (draws > 0).all()
    assert np.isfinite(draws).all()
    assert_allclose((1 / draws).mean(), 1 / mean + 1, rtol=0.01)
    if mean > 1:
        assert_allclose(np.median(draws), 2.19811, rtol=0.02)


@pytest.mark.parametrize(("mean", "rate"), [(0, 0), (-3, 1), (0.5, 1), (0.5, 2), (-20, 30)])
def test_draws_from_a_normal_times_a_laplace_density(mean, rate):
    grid, rng = np.linspace(-9, 9, 20_001), np.random.default_rng(0)
    below = np.cumsum(np.exp(mean * grid - grid**2 / 2 - rate * np.abs(grid)))
    draws = [scale_mixtures.laplace_normal.py_func(mean, rate, rng) for _ in range(3000)]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, below / below[-1])).pvalue > 0.001


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_horseshoe_effect_passes_between_twin_columns_of_wide_data(loss):
    rng = np.random.default_rng(1)
    columns = rng.standard_normal((30, 200))
    columns[:, 1] = columns[:, 0]
    y = 5 * columns[:, 0] + rng.standard_normal(30)
    coef = posterior(columns, y if loss == "squared" else y > 0, loss, draws=250, thin=1).coef
    first = (np.abs(coef[..., 0]) > np.abs(coef[..., 1])) * 1.0
    assert_allclose(first.mean(axis=1), 0.5, atol=0.15)


def test_every_kind_of_input_shares_one_compilation():
    kernels, counts = (gibbs.sweep, hamiltonian.run_compiled), []
    for columns in (X, np.asfortranarray(X), X[:, :1], X.astype("f4"), np.tile(X, 20)):
        for loss in ("squared", "absolute", "logistic", "softmax"):
            posterior(columns, Y > 0, loss, alpha=1, draws=2, chains=1, warmup=2)
            counts.append([len(kernel.signatures) for kernel in kernels])
    assert counts[2] == counts[-1]
