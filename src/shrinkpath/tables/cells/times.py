"""Times of day (22:20, 8 pm) and lengths of time (2h 50m, 26:30:00), read as seconds."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import Cells, Parsed, as_floats, captures, flags, parse_text

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SECONDS = SECONDS | {"millisecond": 0.001}

CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
# A zone's name, such as EST, may stand for several offsets, so it is passed over.
ZONE = (
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)"
    r"(?: ?\(?[a-z]{2,3}t\)?|\[[\w/]+\])?"
)
_ONLY_CLOCK = r"^\d\d?(?::\d\d|\.\d\d\.\d\d|[\d.]* ?[ap]\.?m)"  # 8 and 8.30 are numbers
_LATER_DAY = r"(?: ?\(?\+\d\)?| \d\d? [a-z]{3}| ?(?:h|uhr))?"  # as timetables add: 01:10 22 Mar

_AMOUNT = r"\d+(?:[.,]\d+)?"
_UNITS = {
    "week": "w|wks?|weeks?|周",
    "day": "d|days?|天",
    "hour": "h|hrs?|hours?|std|小?时",
    "minute": "m|mins?|minutes?|分钟?",
    "second": "s|secs?|seconds?|秒",
    "millisecond": "ms|milliseconds?",
}
# These turn other spellings into those of the pattern below.
_RESPELLINGS = {
    r"^0$": "0s",
    r"(\d ?h) ?([0-5]\d)$": r"\1\2m",  # 2h50
    r"^(\d+):([0-5]\d\.\d+)$": r"\1m\2s",  # a stopwatch's 1:23.45
    r"^(\d+)[.:](\d\d:\d\d:\d\d)": r"\1d\2",  # 1.02:30:00 starts with days
}
_DURATION = (
    r"^(?P<sign>-?)p?"  # P and T are ISO 8601's: P1DT2H
    + "".join(
        rf"(?:t?(?P<{unit}>{_AMOUNT}) ?(?:{names})\.?,? ?(?:and )?)?"
        for unit, names in _UNITS.items()
    )
    + r"(?:\+?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?$"
)


def amounts(digits: Cells) -> np.ndarray:
    """Return the numbers that a group captured: 0 for none, and NaN if the cell didn't match."""
    digits = pc.replace_substring(digits, ",", ".")
    return as_floats(pc.if_else(pc.equal(digits, ""), "0", digits))


def since_midnight(clock: dict[str, Cells]) -> np.ndarray:
    """Return the seconds that the groups of `CLOCK` spell."""
    hour, minute, second = (amounts(clock[name]) for name in ("hour", "minute", "second"))
    morning, afternoon = (flags(pc.equal(clock["half"], half)) for half in "ap")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    seconds = 60 * (60 * hour + minute) + second
    return np.where(seconds <= SECONDS["day"], seconds, np.nan)


def times_of_day(text: Cells) -> np.ndarray:
    """Return the seconds since midnight that each folded cell spells, or NaN.

    Examples
    --------
    >>> times_of_day(pa.array(["00:02", "12.01.00 am", "1 pm", "25:00", "8"]))
    array([  120.,    60., 46800.,    nan,    nan])
    """
    text = pc.if_else(pc.match_substring_regex(text, _ONLY_CLOCK), text, None)
    return since_midnight(captures(text, f"^{CLOCK}(?:{_LATER_DAY}|{ZONE})$"))


def durations(text: Cells, stopwatch: bool = False) -> np.ndarray:
    """Return the seconds that each folded cell spells, or NaN.

    2:50 is hours and minutes, but on a `stopwatch` it is minutes and seconds.

    Examples
    --------
    >>> durations(pa.array(["1h 5m", "pt90s", "0 days 00:02:00", "-1 days +23:59:00", "5 kg"]))
    array([3900.,   90.,  120.,  -60.,   nan])
    """
    if stopwatch:
        text = pc.replace_substring_regex(text, r"^(\d+):([0-5]\d)$", r"\1m\2s")
    for pattern, replacement in _RESPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    part = captures(pc.if_else(pc.match_substring_regex(text, r"\d"), text, None), _DURATION)
    named = sum(amounts(part[unit]) * _SECONDS[unit] for unit in _UNITS)
    clock = sum(amounts(part[f"{unit}s"]) * SECONDS[unit] for unit in ("hour", "minute", "second"))
    sign = np.where(flags(pc.equal(part["sign"], "-")), -1, 1)
    # Python writes a negative length as whole days back, and then a time forward.
    return sign * named + np.where(named > 0, clock, sign * clock)


def read_durations(cells: Cells, stopwatch: bool = False) -> Parsed:
    """Read a column as seconds."""
    if pa.types.is_duration(cells.type):
        seconds = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return Parsed(seconds, np.empty(0, np.intp))
    return parse_text(cells, partial(durations, stopwatch=stopwatch))
