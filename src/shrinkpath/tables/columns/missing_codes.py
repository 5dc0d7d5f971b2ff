"""Values that stand for a missing one, such as -999 among weights or 1900-01-01 among dates."""

import re
from collections.abc import Collection

import numpy as np

_FAR = 3  # ranges of the other values: a top-coded value lies nearer than this
_MANY = 10  # distinct values: with fewer, as in doses of 1, 10 and 100, wide gaps are usual
_NINES = re.compile(r"-1|-?9+[78]?(\.9+)?")


def missing_codes(values: np.ndarray, known: Collection[float] = ()) -> tuple[float, ...]:
    """Return the ends of a column that are codes. `known` are those of the table's other columns.

    A code repeats, and lies far outside all the other values. Zero is never one.

    Examples
    --------
    >>> missing_codes(np.array([-999, -999, 1.2, 1.5, 2.0]))
    (-999.0,)
    >>> missing_codes(np.array([0, 0, 0, 101.2, 101.5, 102.0]))
    ()
    """
    values = values[np.isfinite(values)]
    if not values.size:
        return ()
    ends = {float(values.min()), float(values.max())} - {0.0}
    rows = {end: int(np.count_nonzero(values == end)) for end in ends}
    suspects = [end for end in sorted(ends) if rows[end] > 1 or end in known]
    usual = [end for end in suspects if _NINES.fullmatch(f"{end:.15g}")]
    return tuple(
        end
        for end in suspects
        if _stands_apart(end, rows[end], values[~np.isin(values, [end, *usual])], usual, known)
    )


def _stands_apart(
    end: float, rows: int, others: np.ndarray, usual: list[float], known: Collection[float]
) -> bool:
    if not others.size or (low := others.min()) == (high := others.max()):
        return False
    nearest = low if end < low else high
    gap = abs(end - nearest)
    if end in known or (end in usual and end < 0 <= low):
        # With such a reason for doubt, it is enough to lie further out than the tail is long.
        share = 0.05 if end in known else 0.25
        tail = abs(np.quantile(others, share if end < low else 1 - share) - nearest)
        if gap > tail and len(np.unique(others)) >= _MANY:
            return True
    if gap <= _FAR * (high - low):
        return False
    # Where whole rows repeat, so does an outlier; but no more often than its neighbour.
    piled = rows > max(2, int(np.count_nonzero(others == nearest)))
    return end in usual or end in known or (piled and len(np.unique(others)) >= _MANY)
