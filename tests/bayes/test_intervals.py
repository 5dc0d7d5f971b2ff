import math

import arviz
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from shrinkpath import hpd
from shrinkpath.bayes.samplers.diagnostics import diagnose

Q = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)


def held(draws, pieces):
    return ((draws[:, None] >= pieces[:, 0]) & (draws[:, None] <= pieces[:, 1])).sum()


def test_two_modes_give_two_pieces():
    draws = np.r_[Q - 5, Q + 5]
    pieces = hpd(draws, 0.9)
    assert_allclose(pieces, np.add.outer([-5, 5], [-1.64485, 1.64485]), atol=0.02)
    assert held(draws, pieces) >= 1800


@pytest.mark.parametrize(
    ("shares", "means", "sds", "level"),
    [
        ([0.8, 0.2], [0, 8], [1, 1], 0.9),
        ([0.5, 0.5], [0, 5], [0.05, 1], 0.95),
        ([0.3, 0.4, 0.3], [-7, 0, 7], [1, 1, 1], 0.9),
        ([0.5, 0.5], [-2, 2], [1, 1], 0.6),
        ([0.5, 0.5], [-1.7, 1.7], [1, 1], 0.97),
        ([0.97, 0.03], [0, 9], [1, 1], 0.8),
        ([0.9, 0.1], [0, 1000], [1, 1], 0.95),
    ],
)
def test_a_mixture_s_set_is_where_its_density_is_highest(shares, means, sds, level):
    rng = np.random.default_rng(0)
    which = rng.choice(len(shares), 20_000, p=shares)
    draws = rng.normal(np.take(means, which), np.take(sds, which))
    grid = np.arange(min(means) - 6, max(means) + 6, 0.002)
    density, at_draws = (stats.norm.pdf(x[:, None], means, sds) @ shares for x in (grid, draws))
    inside = density > np.quantile(at_draws, 1 - level)
    pieces = hpd(draws, level)
    assert_allclose(pieces, grid[np.flatnonzero(np.diff(inside))].reshape(-1, 2), atol=0.2)
    assert held(draws, pieces) == math.ceil(level * len(draws))


@pytest.mark.parametrize("size", [30, 1000, 20_000])
@pytest.mark.parametrize(
    "shape", [stats.norm, stats.uniform, stats.expon, stats.cauchy, stats.lognorm(2), stats.t(3)]
)
def test_one_mode_gives_the_shortest_interval(shape, size):
    for seed in range(5):
        draws = shape.rvs(size=size, random_state=seed)
        for level in (0.5, 0.95):
            ordered, count = np.sort(draws), math.ceil(level * size)
            shortest = min(ordered[count - 1 :] - ordered[: size - count + 1])
            assert np.ptp(hpd(draws, level), axis=1).tolist() == [shortest]


def test_ties():
    rng = np.random.default_rng(0)
    assert_array_equal(hpd(np.r_[np.zeros(950), np.arange(1, 51)], 0.9), [[0, 0]])
    assert_array_equal(hpd([2.0]), [[2, 2]])
    assert_array_equal(hpd(np.repeat([0, 9], 500)), [[0, 0], [9, 9]])
    assert len(hpd(rng.poisson(6, 4000))) == 1
    assert len(hpd(rng.standard_normal(4000).round(1))) == 1
    assert len(hpd(np.repeat(rng.standard_normal(1000), rng.geometric(0.25, 1000)))) == 1
    assert len(hpd(np.r_[Q - 5, Q + 5].round(1))) == 2


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_only_rescale(unit):
    draws = np.r_[Q - 5, 2 * Q + 9] + np.random.default_rng(0).normal(0, 0.01, 2000)
    assert_allclose(hpd(unit * draws), unit * hpd(draws), rtol=1e-9)


@pytest.mark.parametrize(
    ("draws", "level", "message"),
    [
        (np.r_[Q, np.nan], 0.9, r"draws\[1000\] is NaN"),
        ([], 0.9, "one or more"),
        (np.ones((4, 9)), 0.9, "1-D"),
        (Q, 95, "level must be"),
    ],
)
def test_bad_arguments(draws, level, message):
    with pytest.raises(ValueError, match=message):
        hpd(draws, level)


@pytest.mark.parametrize("length", [1000, 301])
def test_diagnostics_match_arviz(length):
    noise = np.random.default_rng(0).standard_normal((4, 4, length))
    series = [
        signal.lfilter([1], [1, -rho], part)
        for rho, part in zip([0, 0.6, 0.9, -0.4], noise, strict=True)
    ]
    series.append(series[1] + np.arange(4)[:, None] / 3)
    series.append(series[0] * [[1], [1], [1], [0.1]])  # only the folded draws show this chain
    series.append(np.maximum(series[1], 0))  # half are tied
    series.append(series[2].round())
    found = diagnose(np.stack(series, axis=-1))
    assert found.r_hat[5] > 1.3
    assert_allclose(found.r_hat, [arviz.rhat(part) for part in series], rtol=1e-4)
    assert_allclose(found.ess, [arviz.ess(part) for part in series], rtol=0.03)
    assert_allclose(found.ess_tail, [arviz.ess(part, method="tail") for part in series], rtol=0.03)


def test_a_constant_has_mixed_but_chains_stuck_apart_have_not():
    assert diagnose(np.full((4, 100), 0.1)) == (400, 1, 400)
    assert diagnose(np.arange(4.0)[:, None] * np.ones(100)).r_hat > 10
