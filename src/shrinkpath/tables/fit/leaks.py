"""Columns that nearly are the target, which makes an error estimate too good to be true."""

from collections.abc import Iterator

import numpy as np

from ...report.findings import Coefficient, ErrorEstimate
from ...text import quoted
from ..cells.levels import Levels
from ..columns.kinds import Variable
from ..columns.records import Records

NEARLY = 0.9  # of the target's variance
_MOST_ROWS = 20_000  # a sample of so many shows a share of variance to two digits
_EXACT = 0.01  # of the baseline's error: so little suggests a formula, not a prediction


def leak_warnings(
    rows: Records, has_classes: bool, error: ErrorEstimate, coefficients: tuple[Coefficient, ...]
) -> Iterator[str]:
    """Point out columns that give the target away, alone or together."""
    copies = _near_copies(rows, has_classes)
    advice = "If that isn't known at the time of predicting, use --ignore."
    if error.value < _EXACT * error.baseline:
        sizes: dict[str, float] = {}
        for c in coefficients:
            sizes[c.column] = max(sizes.get(c.column, 0), abs(c.estimate) * c.spread)
        largest = max(sizes.values())
        names = [name for name, size in sizes.items() if size > 0.05 * largest]
        if len(names) > 1:
            yield f"The target follows almost exactly from {quoted(names, 6)}. {advice}"
            copies = {name: share for name, share in copies.items() if name not in names}
    if copies:
        names = sorted(copies, key=lambda name: -copies[name])
        subject = "Column {} nearly is" if len(names) == 1 else "Columns {} each nearly are"
        yield (
            f"{subject.format(quoted(names, 6))} the target, alone explaining "
            f"{'' if len(names) == 1 else 'up to '}{copies[names[0]]:.0%} of it. {advice}"
        )


def _near_copies(rows: Records, has_classes: bool) -> dict[str, float]:
    """Return the columns that alone explain nearly all of the target, and how much."""
    if rows.copies is not None:
        rows = rows[np.unique(rows.copies, return_index=True)[1]]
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
    band = np.where(missing, bands, ranks * bands // len(values)).astype(np.intp)
    by_band = _between(band, outcomes)
    if has_classes and outcomes.shape[1] > 2:
        return by_band
    if has_classes:  # the best single cut
        order = np.argsort(ranks)
        cuts = np.flatnonzero(np.diff(ranks[order])) + 1
        below = np.cumsum(outcomes[order, 0])[cuts - 1]
        return max(by_band, np.max(2 * below**2 * (1 / cuts + 1 / (len(ranks) - cuts)), initial=0))
    ranks -= ranks.mean()
    return max(by_band, np.sum(ranks * outcomes[:, 0]) ** 2 / (np.sum(ranks**2) or 1))


def _between(groups: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the sum of squares that group means explain, less what chance would."""
    rows, total, counts = len(groups), np.sum(outcomes**2), np.bincount(groups)
    filled = np.count_nonzero(counts)
    if 2 * filled > rows:
        return 0.0
    sums = np.array([np.bincount(groups, outcome) for outcome in outcomes.T])
    within = total - np.sum(sums**2 / np.maximum(counts, 1))
    return total - within * (rows - 1) / (rows - filled)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks from 0; ties share their mean rank, and NaN comes last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + 1) / 2)[places]
