"""Credible intervals, and highest-density sets (Hyndman, 1996), from draws."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import special

from ..inputs import as_vector
from ..threads import even_slices, parallel_map

_FALSE_VALLEYS = 0.002  # about how often chance alone may pass for a valley


def hpd(draws: Any, level: float = 0.95) -> ndarray:
    """The highest-density set of one quantity's draws.

    Parameters
    ----------
    draws : array of shape (n,)
    level : float
        The set holds at least this share of the draws.

    Returns
    -------
    ndarray of shape (k, 2)
        The ends of each piece, in rising order. One mode gives the shortest interval. There are
        more pieces where a valley between modes is too deep to be chance and lies outside the set.

    Examples
    --------
    >>> hpd(np.r_[np.linspace(0, 1, 500), np.linspace(9, 10, 500)], 0.999).round(1)
    array([[ 0.,  1.],
           [ 9., 10.]])
    """
    require_level(level)
    if np.ndim(draws) != 1 or not np.size(draws):
        raise ValueError(
            f"draws has the shape {np.shape(draws)}. Give one or more draws of one quantity as a "
            "1-D array, such as post.coef[..., j].ravel()."
        )
    ordered = np.sort(as_vector(draws, "draws", np.size(draws)))
    count = _count(level, len(ordered))
    single = _shortest(ordered[None], count)
    groups = np.split(ordered, _valleys(ordered))
    if len(groups) == 1:
        return single
    pieces = _shortest_union(groups, count)
    return pieces if np.ptp(pieces, axis=1).sum() < np.ptp(single) else single


def interval(draws: ndarray, level: float, kind: str) -> ndarray:
    """One interval for each quantity, from (draws, ...) to (..., 2)."""
    require_level(level)
    if kind not in ("hpd", "equal-tailed"):
        raise ValueError(f"kind {kind!r} is unknown. Use 'hpd' or 'equal-tailed'.")
    table = draws.reshape(len(draws), -1)

    def part(columns: slice) -> ndarray:
        ordered = np.array(table[:, columns].T, order="C")
        ordered.sort(axis=1)
        if kind == "hpd":
            return _shortest(ordered, _count(level, len(draws)))
        return np.quantile(ordered, [(1 - level) / 2, (1 + level) / 2], axis=1).T

    parts = even_slices(table.shape[1], 1 + table.size // 500_000)
    return np.concatenate(parallel_map(part, parts)).reshape(*draws.shape[1:], 2)


def require_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be in (0, 1), got {level!r}. Use 0.95 for 95%.")


def _count(level: float, total: int) -> int:
    return max(math.ceil(level * total * (1 - 1e-15)), 1)


def _shortest(ordered: ndarray, count: int) -> ndarray:
    """For each sorted row, the ends of the shortest run of `count` values."""
    first = (ordered[:, count - 1 :] - ordered[:, : ordered.shape[1] - count + 1]).argmin(axis=1)
    return np.take_along_axis(ordered, np.column_stack([first, first + count - 1]), axis=1)


def _valleys(ordered: ndarray) -> list[int]:
    """The positions at which sorted draws part into separate modes.

    The span of k neighbouring draws is an inverse density times a Gamma(k) variable, whatever the
    scale. So narrow and wide modes, and long tails, are judged alike. Short spans find small modes
    far away, and long ones find shallow valleys.
    """
    from scipy import signal  # slow to import

    total, cuts = len(ordered), list[int]()
    if ordered[0] == ordered[-1]:
        return cuts
    gaps, (spread, repetition) = np.diff(ordered), _untied(ordered)
    for span in 2 ** np.arange(max(3, total.bit_length() - 11), total.bit_length() - 2):
        stride = span // 4
        widths = np.log(np.maximum(spread[span:] - spread[:-span], np.finfo(float).tiny)[::stride])
        chance, size = _FALSE_VALLEYS * span / total, span / repetition
        depth = np.log(special.gammainccinv(size, chance) / special.gammaincinv(size, chance))
        peaks = signal.find_peaks(widths, prominence=depth)[0]
        _, _, starts, ends = signal.peak_widths(widths, peaks)
        for peak, start, end in zip(stride * peaks, stride * starts, stride * ends, strict=True):
            if not any(start <= cut <= end + span for cut in cuts):
                cuts.append(peak + 1 + gaps[peak : peak + span].argmax())
    return sorted(cuts)


def _untied(ordered: ndarray) -> tuple[ndarray, float]:
    """Spread ties towards their neighbours, and say how many draws count as one."""
    distinct, first, repeats = np.unique(ordered, return_index=True, return_counts=True)
    steps, widest = np.diff(distinct), np.ptp(distinct) / 4
    room = np.minimum(np.append(steps, widest), np.append(widest, steps))
    rank = np.arange(len(ordered)) - np.repeat(first, repeats)  # among its ties
    place = (rank + 0.5) / np.repeat(repeats, repeats)
    # A chain that stands still repeats draws a few times, which adds noise. Rounding repeats them
    # far more often, and adds none.
    repetition = min(2 * len(ordered) / len(distinct) - 1, 9)
    return ordered + np.repeat(room, repeats) * (place - 0.5), repetition


def _shortest_union(groups: list[ndarray], count: int) -> ndarray:
    """One run from each group, or none, that hold `count` draws in the least total length."""
    from_each = [  # a very short run is only a chance clump
        np.unique(np.append(0, np.linspace(len(group) ** 0.5, len(group), 400)).astype(int))
        for group in groups
    ]
    lengths = [
        np.array([np.ptp(_shortest(group[None], size)) if size else 0.0 for size in sizes])
        for group, sizes in zip(groups, from_each, strict=True)
    ]
    # Bisect on the Lagrange multiplier: the price of a draw, at which each group picks its own run.
    low, high = np.log(np.finfo(float).tiny), np.log(groups[-1][-1] - groups[0][0]) + 1

    def taken(log_price: float) -> ndarray:
        pairs = zip(from_each, lengths, strict=True)
        return np.array([n[(length - np.exp(log_price) * n).argmin()] for n, length in pairs])

    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if taken(middle).sum() >= count else (middle, high)
    sizes, fewer = taken(high), taken(low)
    for k in np.argsort(fewer - sizes):  # those that grew last give back what is not needed
        sizes[k] -= min(sizes.sum() - count, sizes[k] - fewer[k])

    pieces: list[list[float]] = []
    for k in np.flatnonzero(sizes):
        lower, upper = _shortest(groups[k][None], sizes[k])[0]
        if pieces and _touch(groups[k - 1], groups[k], pieces[-1][1], lower):
            pieces[-1][1] = upper
        else:
            pieces.append([lower, upper])
    return np.array(pieces)


def _touch(left: ndarray, right: ndarray, end: float, start: float) -> bool:
    """Whether the stretch between two runs is too short to be a valley that the set leaves out."""
    return start - end < 0.02 * min(end - left[0], right[-1] - start)
