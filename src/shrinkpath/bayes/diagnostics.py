"""Whether chains have mixed: rank-normalised split R-hat and effective sample size.

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Ranks keep them meaningful for
the heavy tails of a horseshoe posterior.
"""

import numpy as np
from numpy import ndarray
from scipy import fft, special

from ..threads import even_slices, parallel_map


def diagnose(draws: ndarray) -> tuple[ndarray, ndarray]:
    """The effective sample size and split R-hat of draws of the shape (chains, draws, ...)."""
    chains, length, *shape = draws.shape
    half = length // 2
    if half < 2:
        return np.full(shape, np.nan), np.full(shape, np.nan)
    total, series = 2 * chains * half, draws.reshape(chains, length, -1)[:, length % 2 :]
    scores = special.ndtri((np.arange(total) + 0.625) / (total + 0.25)).astype(np.float32)

    def part(columns: slice) -> ndarray:
        values = np.ascontiguousarray(series[:, :, columns].reshape(total, -1).T)
        normal = np.empty(values.shape, np.float32)
        np.put_along_axis(normal, values.argsort(axis=1), scores, axis=1)
        found = _of_halves(normal.reshape(-1, 2 * chains, half))
        found[:, np.ptp(values, axis=1) == 0] = [[chains * length], [1.0]]
        return found

    parts = even_slices(series.shape[2], 2 + series.size // 200_000)
    ess, r_hat = np.concatenate(parallel_map(part, parts), axis=1)
    return ess.reshape(shape), r_hat.reshape(shape)


def _of_halves(halves: ndarray) -> ndarray:
    _, count, length = halves.shape
    means, size = halves.mean(axis=2), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(halves - means[:, :, None], size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, size)[:, :length].astype(float) / length
    within = covariance[:, :1] * length / (length - 1)
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / pooled
    correlation[:, 0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and fall, until noise takes over.
    pairs = correlation[:, : length - 1 : 2] + correlation[:, 1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    ess = count * length / np.maximum(time, 1 / np.log10(count * length))
    return np.array([ess, np.sqrt(pooled / within)[:, 0]])
