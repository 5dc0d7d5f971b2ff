"""Dates as people write them, read as days since 1970 in UTC."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import Cells, Parsed, distinct, flags, fold, is_missing

Order = Literal["dmy", "mdy"]  # of a date that doesn't start with its year

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NAMES = (*_MONTHS, *(name[:3] for name in _MONTHS), "sept")
_MONTH_NUMBERS = np.array([*range(1, 13), *range(1, 13), 9, 0])
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+(?P<second>\d{1,4}|[a-z]{3,9})"
    r"(?:(?:st|nd|rd|th)?[-/., 月]+(?P<third>\d{1,4})日?|月)?"
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second_of_minute>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
    r")?$"
)
_SPREADSHEET_EPOCH = 25569  # a spreadsheet's number for 1970-01-01
_SERIAL = r"^[1-6]\d{4}(?:\.\d+)?$"


def is_dated(cells: Cells) -> bool:
    """Return whether a column is stored as dates."""
    return pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)


def read_dates(cells: Cells, order: Order = "dmy") -> Parsed:
    """Read a column as days since 1970.

    Examples
    --------
    >>> read_dates(pa.array(["1970-01-02", "3 Jan 1970", "04/01/1970 12:00", "30/02/1970"]))
    Parsed(values=array([1. , 2. , 3.5, nan]), unreadable=array([3]))
    """
    if is_dated(cells):
        moments = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        days = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        return Parsed(days, np.empty(0, np.intp))
    words, places = distinct(cells)
    words = fold(words)
    serials = _number(pc.if_else(pc.match_substring_regex(words, _SERIAL), words, ""))
    days = np.where(serials > 0, serials - _SPREADSHEET_EPOCH, days_of(words, order))
    return Parsed(days[places], np.flatnonzero((np.isnan(days) & ~is_missing(words))[places]))


def days_of(text: Cells, order: Order) -> np.ndarray:
    """Return the day that each folded cell spells, or NaN."""
    text = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")
    match = pc.extract_regex(text, _DATE)
    part = {field.name: pc.struct_field(match, field.name).fill_null("") for field in match.type}
    parts = [part[name] for name in ("first", "second", "third")]
    first, second, third = map(_number, parts)
    named_first, named_second = map(_month_named, parts[:2])
    width = [pc.utf8_length(cells).to_numpy(zero_copy_only=False) for cells in parts]

    year_first = (width[0] == 4) & (named_first == 0)
    no_day = width[2] == 0
    month_first = (
        ~year_first & (named_second == 0) & ((named_first > 0) | no_day | (order == "mdy"))
    )
    year = np.select([year_first, no_day], [first, second], third)
    year_width = np.select([year_first, no_day], width[:2], width[2])
    year = np.where(year_width == 2, year + np.where(year < 69, 2000, 1900), year)
    month = np.where(month_first, first + named_first, second + named_second)
    day = np.select([no_day, year_first, month_first], [1, third, second], first)

    start = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    this, following = (m.astype("datetime64[D]").astype(float) for m in (start, start + 1))
    # "3-12" and "2020.1" are more often a range and a number than a month.
    decimal = flags(pc.match_substring_regex(text, r"^\d+[.,]\d+$"))
    short_year = (year_width == 2) & (~no_day | (named_first > 0))
    valid = ((year_width == 4) | short_year) & ~decimal & (year >= 1500) & (year < 2500)
    valid &= (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - this)
    return np.where(valid, this + day - 1 + _seconds(part) / 86400, np.nan)


def _seconds(part: dict[str, Cells]) -> np.ndarray:
    hour, minute, second = (_number(part[n]) for n in ("hour", "minute", "second_of_minute"))
    morning, afternoon = (flags(pc.equal(part["half"], half)) for half in ("am", "pm"))
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    ahead = 60 * _number(part["zone_hour"]) + _number(part["zone_minute"])
    ahead = np.where(flags(pc.equal(part["zone"], "-")), -ahead, ahead)
    return np.where(valid, 60 * (60 * hour + minute - ahead) + second, np.nan)


def _number(text: Cells) -> np.ndarray:
    digits = pc.if_else(pc.match_substring_regex(text, r"^\d"), text, "0")
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _month_named(text: Cells) -> np.ndarray:
    places = pc.index_in(text, pa.array(_MONTH_NAMES)).fill_null(-1)
    return _MONTH_NUMBERS[places.to_numpy(zero_copy_only=False)]


CYCLES = {
    "month": [name.title() for name in _MONTHS],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}


def place_in_cycle(days: np.ndarray, cycle: str) -> np.ndarray:
    """Return each day's place in one of `CYCLES`; one past the last where it is missing."""
    seconds = np.round(np.nan_to_num(days) * 86400).astype(np.int64)
    if cycle == "month":
        place = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    else:
        place = seconds // 86400 + 3 if cycle == "weekday" else seconds // 3600
    length = len(CYCLES[cycle])
    return np.where(np.isnan(days), length, place % length)
