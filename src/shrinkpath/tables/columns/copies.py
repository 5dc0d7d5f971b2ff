"""Rows that are copies of others. One in training and its twin in a test would flatter a fit."""

from hashlib import blake2b

import numpy as np
from scipy import special

from ..cells.levels import Levels
from .kinds import Variable
from .records import Records

_BEYOND_CHANCE = 10  # times as many equal rows as chance would give
_FEW_TARGETS = 50  # a target with no more values may simply follow from the other columns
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
    observed = _pairs(sizes)
    if not observed:
        return None
    expected = _pairs(np.array([len(rows)])) * _chance_of_equal(rows, first)
    by_chance = observed < _BEYOND_CHANCE * expected or special.pdtrc(observed - 1, expected) > 1e-3
    return None if by_chance else first[unit]


def _chance_of_equal(rows: Records, distinct: np.ndarray) -> float:
    """The chance that two independent rows are equal: a product of one factor for each field.

    Fields may depend on each other. So a factor is how often the `distinct` rows that agree so far
    agree again, unless any two rows agree more often than that.
    """
    *fields, target = (np.unique(_bits(v), return_inverse=True)[1] for v in _fields(rows))
    fields += [target] * int(target.max() >= _FEW_TARGETS)
    everyone = _pairs(np.array([len(rows)]))
    chance, cell, agreeing = 1.0, np.zeros(len(distinct), np.int64), np.inf
    for codes in sorted(fields, key=lambda codes: -codes.max()):
        overall, again = _pairs(np.bincount(codes)) / everyone, 0.0
        if agreeing:
            _, cell, sizes = np.unique(cell * len(rows) + codes[distinct], False, True, True)
            again, agreeing = _pairs(sizes) / agreeing, _pairs(sizes)
        chance *= max(overall, again)
    return chance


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
