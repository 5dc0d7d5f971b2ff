"""Entropy and its relatives, for distributions over classes.

Classes lie along the last axis, and other axes broadcast. Counts are scaled to sum to 1.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import special

from .inputs import as_levels


def entropy(p: Any, base: float = math.e) -> Any:
    """H(p) = -Σ p log p: the least log loss that any prediction can have on classes drawn from p.

    Examples
    --------
    >>> float(entropy([5, 5], base=2))
    1.0
    """
    return special.entr(_shares(p, "p")).sum(axis=-1) / _unit(base)


def cross_entropy(p: Any, q: Any, base: float = math.e) -> Any:
    """H(p, q) = -Σ p log q: the log loss of predicting q where classes are drawn from p.

    Examples
    --------
    >>> float(cross_entropy([1, 0], [0.25, 0.75], base=2))
    2.0
    """
    return 0.0 - special.xlogy(*_pair(p, q)).sum(axis=-1) / _unit(base)


def kl_divergence(p: Any, q: Any, base: float = math.e) -> Any:
    """KL(p‖q) = H(p, q) - H(p): what predicting q adds to the log loss.

    Examples
    --------
    >>> kl_divergence([0.5, 0.5], [[0.5, 0.5], [1, 0]])
    array([ 0., inf])
    """
    return special.rel_entr(*_pair(p, q)).sum(axis=-1) / _unit(base)


def _shares(values: Any, name: str) -> ndarray:
    shares = as_levels(np.ravel(values), name).reshape(np.shape(values))
    if not shares.ndim or not shares.any(axis=-1).all():
        raise ValueError(
            f"{name} is one number, or has a distribution of all zeros. "
            "Give a probability or a count for each class."
        )
    return shares / shares.sum(axis=-1, keepdims=True)


def _pair(p: Any, q: Any) -> tuple[ndarray, ndarray]:
    p, q = _shares(p, "p"), _shares(q, "q")
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(
            f"p has {p.shape[-1]} classes, but q has {q.shape[-1]}. Give both the same classes."
        )
    return p, q


def _unit(base: float) -> float:
    if not 1 < base < np.inf:
        raise ValueError(f"base is {base!r}. Use a number above 1, such as 2 for bits.")
    return np.log(base)
