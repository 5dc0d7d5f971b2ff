"""Whether chains have mixed: rank-normalised split R-hat and effective sample sizes.

All follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Ranks keep them meaningful for
the heavy tails of a horseshoe posterior.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import special

from ...kernels.sampling.convergence import centre, effective_size, fold, r_hat, rank_scores
from ...threads import checkpoint, even_slices, parallel_map


class Diagnostics(NamedTuple):
    ess: ndarray  # of the bulk
    r_hat: ndarray  # the larger of the draws' own, and that of their distances from the median
    ess_tail: ndarray  # the lesser of the 5% and 95% quantiles'


def diagnose(draws: ndarray) -> Diagnostics:
    """The diagnostics of each quantity in draws of the shape (chains, draws, ...)."""
    chains, length, *shape = draws.shape
    half = length // 2
    if half < 2:
        return Diagnostics(*np.full((3, *shape), np.nan))
    total, series = 2 * chains * half, draws.reshape(chains, length, -1)
    ranks = np.arange(2, 2 * total + 1) / 2  # halves too, as ties share the mean of their ranks
    scores = special.ndtri((ranks - 0.375) / (total + 0.25))

    def part(columns: slice) -> list[tuple[float, float, float]]:
        values = np.array(series[:, :, columns].transpose(2, 0, 1), float, order="C")
        return [_of_quantity(quantity, scores) for quantity in values]

    parts = parallel_map(part, even_slices(series.shape[2], 1 + series.size // 200_000))
    return Diagnostics(*np.concatenate(parts).T.reshape(3, *shape))


def _of_quantity(draws: ndarray, scores: ndarray) -> tuple[float, float, float]:
    checkpoint()
    half, odd = divmod(draws.shape[1], 2)
    halves = (np.delete(draws, half, axis=1) if odd else draws).reshape(-1, half)
    places = halves.argsort(axis=None)
    ordered, series = halves.take(places), np.empty(halves.shape)

    rank_scores(ordered, places, scores, series.ravel())
    between = centre(series)
    bulk_size, bulk_r_hat = effective_size(series, between), r_hat(series, between)

    distances, moved = np.empty_like(ordered), np.empty_like(places)
    fold(ordered, places, distances, moved)
    rank_scores(distances, moved, scores, series.ravel())
    folded_r_hat = r_hat(series, centre(series))

    tail_size, every = np.inf, np.sort(draws, axis=None) if odd else ordered
    for level in (0.05, 0.95):
        series[:] = halves <= every[int(level * (len(every) - 1))]
        tail_size = min(tail_size, effective_size(series, centre(series)))
    return bulk_size, max(bulk_r_hat, folded_r_hat), tail_size
