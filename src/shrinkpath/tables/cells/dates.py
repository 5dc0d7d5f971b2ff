"""Dates as people write them, read as days since 1970."""

import re
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import Cells, Parsed, captures, distinct, flags, matching, parse_text
from .times import CLOCK, SECONDS, ZONE, amounts, since_midnight

Order = Literal["dmy", "mdy"]  # of a date that doesn't start with its year

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
CYCLES = {
    "month": list(_MONTHS),
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}

_ORDERED_FORMATS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_FORMATS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d"),
    *("%Y %m", "%m %Y", "%Y %b", "%b %Y", "%b %y"),
)
# Arrow's parser takes 3 for a year and 31 April for 1 May, so each field is checked by these.
_FIELDS = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%b": "[a-z]+", "%d": r"(?P<day>\d\d?)"}
# These turn other spellings into those of the formats.
_RESPELLINGS = {
    r"^\d+[.,]\d+$": "",  # 2020.1 is more often a number than a month
    r"^(\d{4})(\d\d)(\d\d)$": r"\1 \2 \3",
    r"^(\d\d?)([a-z]{3})(\d+)$": r"\1 \2 \3",
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |[.日月]$": "",
    r"(\d)(?:st|nd|rd|th)\b|\b(sep)t\b": r"\1\2",
    r"[-/., 年月]+": " ",
}
_TIME = r"\d\d?(?::|\.\d\d\.\d\d$| ?[ap]m).*"
_DATE_AND_TIME = rf"^(?P<date>.*?)(?:(?:t|[, ]+(?:at )?)(?P<time>{_TIME}))?$"
_SERIAL = r"^[1-6]\d{4}(?:\.\d+)?$"
_SPREADSHEET_EPOCH = 25569  # a spreadsheet's number for 1970-01-01
_REAL_DAYS = np.array(["1500", "2500"], "datetime64[D]").astype(int)


def is_dated(cells: Cells) -> bool:
    """Return whether a column is stored as dates."""
    return pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)


def is_real(days: np.ndarray) -> np.ndarray:
    """Return which days are dates, and not stand-ins such as 9999-12-31."""
    return (days >= _REAL_DAYS[0]) & (days < _REAL_DAYS[1])


def read_dates(cells: Cells, order: Order = "dmy", zone: str = "") -> Parsed:
    """Read a column as days since 1970. Times that name a zone are moved to `zone`, if given.

    Examples
    --------
    >>> read_dates(pa.array(["1970-01-02", "3 Jan 1970", "04/01/1970 12:00", "30/02/1970"]))
    Parsed(values=array([1. , 2. , 3.5, nan]), unreadable=array([3]))
    """
    if is_dated(cells):
        return Parsed(_local_days(cells, zone), np.empty(0, np.intp))
    return parse_text(cells, partial(_days_or_serials, order=order, zone=zone))


def days_of(text: Cells, order: Order, zone: str = "") -> np.ndarray:
    """Return the day that each folded cell spells, or NaN."""
    date, time = captures(text, _DATE_AND_TIME).values()
    clock = captures(pc.if_else(pc.equal(time, ""), "0", time), f"^{CLOCK}{ZONE}$")
    dates, places = distinct(date)
    seconds = _calendar_days(dates, order)[places] * SECONDS["day"] + since_midnight(clock)
    days, zoned = seconds / SECONDS["day"], flags(pc.not_equal(clock["zone"], ""))
    if zone and (zoned := zoned & np.isfinite(days)).any():
        ahead = 3600 * amounts(clock["zone_hour"]) + 60 * amounts(clock["zone_minute"])
        seconds += np.where(flags(pc.equal(clock["sign"], "-")), ahead, -ahead)
        moments = pa.array(np.round(1e6 * seconds[zoned]).astype(np.int64))
        days[zoned] = _local_days(moments.cast(pa.timestamp("us", "UTC")), zone)
    return days


def _days_or_serials(text: Cells, order: Order, zone: str) -> np.ndarray:
    serials = amounts(pc.if_else(pc.match_substring_regex(text, _SERIAL), text, ""))
    return np.where(serials > 0, serials - _SPREADSHEET_EPOCH, days_of(text, order, zone))


def _calendar_days(dates: Cells, order: Order) -> np.ndarray:
    for pattern, replacement in _RESPELLINGS.items():
        dates = pc.replace_substring_regex(dates, pattern, replacement)
    days, unread = np.full(len(dates), np.nan), np.ones(len(dates), bool)
    for form in (*_ORDERED_FORMATS[order], *_FORMATS):
        pattern = f"^{re.sub('%.', lambda field: _FIELDS[field[0]], form)}$"
        if not unread.any() or not (rows := unread & matching(dates, pattern)).any():
            continue
        text = dates.filter(rows)
        found = pc.strptime(text, form, "s", error_is_null=True)
        if "%d" in form:
            written = captures(text, pattern)["day"].cast(pa.int64())
            found = pc.if_else(pc.equal(pc.day(found), written), found, None)
        days[rows] = _local_days(found, "")
        unread = np.isnan(days)
    return days


def _local_days(cells: Cells, zone: str) -> np.ndarray:
    if own := getattr(cells.type, "tz", None):
        cells = pc.local_timestamp(cells.cast(pa.timestamp(cells.type.unit, zone or own)))
    moments = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def place_in_cycle(days: np.ndarray, cycle: str) -> np.ndarray:
    """Return each day's place in one of `CYCLES`; one past the last where it is missing."""
    seconds = np.round(np.nan_to_num(days) * SECONDS["day"]).astype(np.int64)
    if cycle == "month":
        place = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    elif cycle == "weekday":
        place = seconds // SECONDS["day"] + 3  # 1970 began on a Thursday
    else:
        place = seconds // SECONDS["hour"]
    length = len(CYCLES[cycle])
    return np.where(np.isnan(days), length, place % length)
