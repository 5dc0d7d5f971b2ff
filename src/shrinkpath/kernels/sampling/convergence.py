"""Ranks, R-hat and effective sample size of one quantity's draws, held as one row a half chain.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

import math

from numpy import ndarray

from ..compile import in_place


@in_place
def rank_scores(ordered: ndarray, places: ndarray, scores: ndarray, out: ndarray) -> None:
    """Give `out[places[k]]` the score of rank k. Ties share that of their mean rank.

    `scores` has an entry for each half rank too.
    """
    first = 0
    for last in range(ordered.size):
        if last + 1 == ordered.size or ordered[last + 1] != ordered[last]:
            for k in range(first, last + 1):
                out[places[k]] = scores[first + last]
            first = last + 1


@in_place
def fold(ordered: ndarray, places: ndarray, distances: ndarray, moved: ndarray) -> None:
    """The rising distances of an even count of draws from their median, and the place of each."""
    above = ordered.size // 2
    below, median = above - 1, (ordered[above - 1] + ordered[above]) / 2
    for k in range(ordered.size):
        down = median - ordered[below] if below >= 0 else math.inf
        up = ordered[above] - median if above < ordered.size else math.inf
        lower = (down < up) | (above == ordered.size)
        distances[k], moved[k] = min(down, up), places[below if lower else above]
        below, above = below - lower, above + 1 - lower


@in_place
def centre(halves: ndarray) -> float:
    """Subtract each half's mean, and return the variance of those means."""
    count, length = halves.shape
    total = squares = 0.0
    for c in range(count):
        mean = 0.0
        for t in range(length):
            mean += halves[c, t]
        mean /= length
        for t in range(length):
            halves[c, t] -= mean
        total, squares = total + mean, squares + mean * mean
    return max(squares - total * total / count, 0.0) / (count - 1)


@in_place
def autocovariance(centred: ndarray, lag: int) -> float:
    total = 0.0
    for c in range(len(centred)):
        early, late = centred[c], centred[c, lag:]
        for t in range(late.size):
            total += early[t] * late[t]
    return total / centred.size


@in_place
def r_hat(centred: ndarray, between: float) -> float:
    """1 for a constant."""
    length, variance = centred.shape[1], autocovariance(centred, 0)
    return math.sqrt((1 + between / variance) * (1 - 1 / length)) if variance + between else 1.0


@in_place
def effective_size(centred: ndarray, between: float) -> float:
    """The number of draws, for a constant. Most chains need too few lags to repay an FFT."""
    length, variance = centred.shape[1], autocovariance(centred, 0)
    within, pooled = variance * length / (length - 1), variance + between
    if not pooled:
        return centred.size
    # Geyer's initial monotone sequence: sums of pairs of lags fall, until noise takes over.
    time, pair = -1.0, math.inf
    for lag in range(0, length - 1, 2):
        even = 1 - (within - autocovariance(centred, lag)) / pooled if lag else 1.0
        pair = min(pair, even + 1 - (within - autocovariance(centred, lag + 1)) / pooled)
        if pair <= 0:
            time += max(even, 0.0)  # which steadies the estimate for antithetic chains
            break
        time += 2 * pair
    return centred.size / max(time, 1 / math.log10(centred.size))
