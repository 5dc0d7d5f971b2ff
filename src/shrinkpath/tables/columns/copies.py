"""Rows that are copies of others. One in training and its twin in a test would flatter a fit."""

from hashlib import blake2b

import numpy as np
from scipy import special

from ..cells.levels import Levels
from .kinds import Variable
from .records import Records

_BEYOND_CHANCE = 10  # times as many equal rows as chance would give
_FEW_TARGETS = 50  # a target with no more values may simply follow from the other columns
_ALIKE = 2  # times as often as any two, rows that agree in other fields agree in the last
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: Records) -> np.ndarray:
    """Return a number for each row that only equal rows share, in whichever part they are."""
    marks = np.zeros(len(rows), np.uint64)
    for values in _fields(rows):
        marks = _mixed(marks + _bits(values) + _ODD)
    return marks


def find_copies(rows: Records) -> np.ndarray | None:
    """Return for each row the first that equals it, or None if chance explains the equal ones."""
    _, first, unit, sizes = np.unique(fingerprints(rows), True, True, True)
    repeated = np.sort(sizes)
    if repeated[-1] > _BEYOND_CHANCE * repeated[-2:][0]:  # a common case, such as a row of zeros
        repeated = repeated[:-1]
    if not (observed := _pairs(repeated)):
        return None
    fields = [np.unique(_bits(values), return_inverse=True)[1] for values in _fields(rows)]
    if fields[-1].max() >= _FEW_TARGETS:
        expected = _pairs_by_fields(fields, first, sizes)
    else:  # each estimate may fall far short
        expected = max(
            _pairs_by_fields(fields[:-1], first, sizes), _pairs_by_near_misses(fields, first, sizes)
        )
    by_chance = observed < _BEYOND_CHANCE * expected or special.pdtrc(observed - 1, expected) > 1e-3
    return None if by_chance else first[unit]


def _pairs_by_near_misses(
    fields: list[np.ndarray], distinct: np.ndarray, sizes: np.ndarray
) -> float:
    """The equal pairs that chance would give, from the pairs that differ in just one field.

    Where rows agree by chance, as answers to a survey do, many more very nearly agree.
    """
    marks = [
        _mixed(codes[distinct].astype(np.uint64) * len(fields) + j)
        for j, codes in enumerate(fields)
    ]
    whole, equal, most = sum(marks), _pairs(sizes), 0.0
    for codes, own in zip(fields, marks, strict=True):
        others = np.unique(whole - own, return_inverse=True)[1]
        # Past a half, a single odd row would prove too much.
        agree = min(_ALIKE * _agreement(codes), 0.5)
        most = max(most, (_pairs(np.bincount(others, sizes)) - equal) * agree / (1 - agree))
    return most


def _pairs_by_fields(fields: list[np.ndarray], distinct: np.ndarray, sizes: np.ndarray) -> float:
    """The equal pairs that chance would give: all pairs, times one factor for each field.

    Fields may depend on each other. So a factor is how often the `distinct` rows that agree so far
    agree again, unless any two rows agree more often than that.
    """
    rows = sizes.sum(keepdims=True)
    pairs, cell, agreeing = _pairs(rows), np.zeros(len(distinct), np.int64), np.inf
    for codes in sorted(fields, key=lambda codes: -codes.max()):
        again = 0.0
        if agreeing:
            _, cell, counts = np.unique(cell * rows + codes[distinct], False, True, True)
            again, agreeing = _pairs(counts) / agreeing, _pairs(counts)
        pairs *= max(_agreement(codes), again)
    return pairs


def _agreement(codes: np.ndarray) -> float:
    """The chance that two rows agree in a field."""
    return _pairs(np.bincount(codes)) / _pairs(np.array([len(codes)]))


def _fields(rows: Records) -> list[Variable]:
    """All that is known of the rows, with the target last."""
    known = [*rows.variables.values(), rows.weights, rows.times]
    if rows.groups is not None:
        keys, codes = np.unique(rows.groups, return_inverse=True)
        known.append(Levels(codes, keys.tolist(), []))
    return [*(values for values in known if values is not None), rows.y]


def _bits(values: Variable) -> np.ndarray:
    if not isinstance(values, Levels):
        return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)  # one NaN, one 0
    digests = b"".join(blake2b(key.encode(), digest_size=8).digest() for key in values.keys)
    return np.frombuffer(digests, np.uint64)[values.codes]


def _mixed(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(32)) * _ODD
    return bits


def _pairs(sizes: np.ndarray) -> float:
    return float(sizes @ (sizes - 1.0) / 2)
