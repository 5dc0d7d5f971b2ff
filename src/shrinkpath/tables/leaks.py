"""Columns that nearly are the target, which makes an error estimate too good to be true."""

import numpy as np
from scipy import sparse

from .cells import Levels
from .columns import Variable
from .plan import Rows

NEARLY = 0.9  # of the target's variance
_MOST_ROWS = 20_000


def near_copies(rows: Rows, has_classes: bool) -> dict[str, float]:
    """Return the columns that alone explain nearly all of the target, and how much."""
    if len(rows) > _MOST_ROWS:
        rows = rows[np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False)]
    # Ranks catch a logarithm or a rescaling of the target; classes are compared one-hot.
    y = rows.y[:, None]
    outcomes = (y == np.unique(y)).astype(float) if has_classes else _ranks(rows.y)[:, None]
    outcomes -= outcomes.mean(axis=0)
    total = np.sum(outcomes**2)
    shares: dict[str, float] = {}
    for (column, _), values in rows.variables.items():
        share = _explained(values, outcomes, has_classes) / total if total else 0.0
        if share >= NEARLY:
            shares[column] = max(share, shares.get(column, 0))
    return shares


def _explained(values: Variable, outcomes: np.ndarray, has_classes: bool) -> float:
    if isinstance(values, Levels):
        return _between(values.codes, outcomes)
    ranks, missing = _ranks(values), np.isnan(values)
    bands = int(np.clip(len(values) // 8, 2, 256))
    by_band = _between(np.where(missing, bands, ranks * bands // len(values)), outcomes)
    if has_classes and outcomes.shape[1] > 2:
        return by_band
    order = np.argsort(ranks)
    if has_classes:  # the best single cut
        cuts = np.flatnonzero(np.diff(ranks[order])) + 1
        below = np.cumsum(outcomes[order, 0])[cuts - 1]
        return max(by_band, np.max(2 * below**2 * (1 / cuts + 1 / (len(ranks) - cuts)), initial=0))
    ranks -= ranks.mean()
    return max(by_band, (ranks @ outcomes[:, 0]) ** 2 / (ranks @ ranks or 1))


def _between(groups: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the sum of squares that group means explain, less what chance would."""
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    rows, total = len(groups), np.sum(outcomes**2)
    if 2 * len(counts) > rows:
        return 0.0
    sums = sparse.csr_array((np.ones(rows), (groups, np.arange(rows)))) @ outcomes
    within = total - np.sum(sums**2 / counts[:, None])
    return total - within * (rows - 1) / (rows - len(counts))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks from 0; ties share their mean rank, and NaN comes last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + 1) / 2)[places]
