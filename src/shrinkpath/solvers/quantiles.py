"""Weighted quantiles, for which an integer weight is a repeated value."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from ..design import Block
from ..design.base import Blocks

_SIGN = np.int64(2**63 - 1)  # the bits below it


def weighted_quantile(values: ndarray, weights: ndarray, level: float) -> float:
    """The value with a share `level` of the weight below it, or the middle of a gap that has."""
    low, high = _ends(values, weights, level).tolist()
    return (low + high) / 2


def quantile_in_passes(blocks: Blocks, values: Callable[[Block], ndarray], level: float) -> float:
    """The same exactly, for rows that can't be sorted: each of four passes fixes more bits."""

    def histogram(low: Any, high: Any, spare: int, block: Block) -> tuple[ndarray, ndarray]:
        keys = np.clip(_ordered(values(block).view(np.int64)), low, high)
        return _totals(keys >> spare << spare, block.weights)

    def merge(*parts: tuple[ndarray, ndarray]) -> tuple[ndarray, ndarray]:
        return _totals(*map(np.concatenate, zip(*parts, strict=True)))

    low, high = -_SIGN, _SIGN
    for spare in (44, 30, 15, 0):
        low, high = _ends(*blocks.reduce(partial(histogram, low, high, spare), merge), level)
        high += (1 << spare) - 1
    return float(_ordered(np.array([low, high])).view(float).mean())


def _ends(values: ndarray, weights: ndarray, level: float) -> ndarray:
    order = values.argsort()
    below = np.add.accumulate(weights[order], dtype=np.longdouble)
    ends = below[:-1].searchsorted([below[-1] * (level - 1e-13), below[-1] * (level + 1e-13)])
    return values[order[ends]]


def _ordered(bits: ndarray) -> ndarray:
    """Turn floats' bits into integers in the floats' order, or back."""
    return bits ^ (bits >> 63 & _SIGN)


def _totals(keys: ndarray, weights: ndarray) -> tuple[ndarray, ndarray]:
    order = np.argsort(keys)
    distinct, starts = np.unique(keys[order], return_index=True)
    return distinct, np.add.reduceat(weights[order].astype(np.longdouble), starts)
