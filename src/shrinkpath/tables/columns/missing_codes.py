"""Values that stand for a missing one, such as -999 among weights or 1900-01-01 among dates."""

import re
from collections.abc import Collection
from itertools import product

import numpy as np

_FAR = 3  # ranges of the other values: a top-coded value lies nearer than this
_APART = 0.5  # ranges, which will do for a negative value that is suspect for one reason
_NEIGHBOURS = 5  # for two reasons, it need only lie further out than this many values reach
_MANY = 10  # distinct values: with fewer, as in doses of 1, 10 and 100, wide gaps are usual
_MOST_CODES = 3  # at each end, as in 97, 98 and 99
_CUSTOMARY = re.compile(r"-1|-?(7+|8+|9+[78]?)(\.9+)?")
_EPOCHS = ["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01"]
_LONG_AGO = 2.0**20  # days before 1970: from then, no date is 0 or negative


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
    ends = (values.min(), values.max()) if values.size else ()
    if not any(end in known or np.count_nonzero(values == end) > 1 for end in ends):
        return ()
    distinct, rows = np.unique(values, return_counts=True)
    lows, highs = (_suspects(distinct[::way], rows[::way], known) for way in (1, -1))
    # Codes at one end widen the range that those at the other are measured by, so try both.
    for low, high in sorted(product(range(lows + 1), range(highs + 1)), key=sum, reverse=True):
        top = len(distinct) - high
        if top - low >= 2 and all(
            not count or _stands_apart(distinct[run][::way], rows[run][::way], count, known)
            for count, run, way in ((low, slice(top), 1), (high, slice(low, None), -1))
        ):
            return (*distinct[:low].tolist(), *distinct[top:].tolist())
    return ()


def missing_dates(days: np.ndarray) -> tuple[float, ...]:
    """Return the ends of a column of days that are codes, such as a program's day 0."""
    epochs = np.array(_EPOCHS, "datetime64[D]").astype(float)
    codes = np.array(missing_codes(days + _LONG_AGO, set(epochs + _LONG_AGO)))
    return tuple(np.unique(days[np.isin(days + _LONG_AGO, codes)]).tolist())


def written(code: float) -> str:
    """Return a code as it was typed, though it were stored in single precision."""
    return f"{code:.{7 if code % 1 else 15}g}"


def _suspects(values: np.ndarray, rows: np.ndarray, known: Collection[float]) -> int:
    """How many of the first values could be codes. Several must all be customary ones."""
    customary = 0
    while customary < min(_MOST_CODES, len(values)) and _is_customary(values[customary]):
        customary += 1
    count = max(customary, 1)
    return count if values[0] != 0 and (rows[:count].max() > 1 or values[0] in known) else 0


def _stands_apart(
    values: np.ndarray, rows: np.ndarray, count: int, known: Collection[float]
) -> bool:
    """Whether the first `count` distinct values, from either end, are far from the rest."""
    code, others = values[count - 1], values[count:]
    gap, reach = abs(code - others[0]), abs(others[-1] - others[0])
    customary, wrong_sign = _is_customary(code), bool(code < 0 <= others[0])
    if customary and wrong_sign and code <= -99:  # no neighbour of 0, as -1 or -9 may be
        return True
    if code in known or (customary and wrong_sign):
        return gap > abs(others[: _NEIGHBOURS + 1][-1] - others[0])
    many = len(others) >= _MANY
    if customary or wrong_sign:
        return gap > (_APART if many and code < min(others[0], 0) else _FAR) * reach
    # Where whole rows repeat, so does an outlier; but no more often than its neighbour.
    return gap > _FAR * reach and many and rows[0] > max(2, rows[1])


def _is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(written(value)))
