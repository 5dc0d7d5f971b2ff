"""A built-in loss on dense columns, as a likelihood in the sampler's point.

The rows come in runs that stay in cache, so that a gradient reads X from memory only once.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from .. import losses
from ..blas import add_image
from ..compile import step, with_methods
from .gaussian import assign


@with_methods
class Runs(NamedTuple):
    """The point's table of K × width coefficients is Σ shares[e] point[places[e]] at cells[e]."""

    columns: ndarray  # (runs, width, rows)
    y: ndarray  # (runs, K, rows)
    counts: ndarray  # (runs, rows), with 0 for the rows that pad the last run
    offset: ndarray  # (runs, K, rows)
    kind: int
    cells: ndarray
    places: ndarray
    shares: ndarray
    tables: ndarray  # scratch space: (2, K × width),
    scores: ndarray  # and (2, K, rows)

    def energy(self, point: ndarray) -> float:
        return _evaluate(self, point, point[:0])

    def gradient(self, point: ndarray, out: ndarray) -> None:
        _evaluate(self, point, out)


@step
def _evaluate(runs: Runs, point: ndarray, gradient: ndarray) -> float:
    """The negative log-likelihood, or its `gradient` instead if there is room for one."""
    table, downhill, scores, total = runs.tables[0], runs.tables[1], runs.scores, 0.0
    runs.tables[:] = 0.0
    for e in range(len(runs.cells)):
        table[runs.cells[e]] += runs.shares[e] * point[runs.places[e]]
    for run in range(len(runs.columns)):
        columns, y, counts = runs.columns[run], runs.y[run], runs.counts[run]
        for k in range(len(y)):
            assign(scores[0, k], 1.0, runs.offset[run, k])
            add_image(columns, table[k * len(columns) :], 1.0, 1.0, scores[0, k], np.True_)
        if not len(gradient):
            total += losses.total(runs.kind, y, counts, scores[0], scores[1])
            continue
        losses.derivatives(runs.kind, 0.0, y, counts, scores[:1], scores[1:])
        for k in range(len(y)):
            add_image(columns, scores[0, k], 1.0, 1.0, downhill[k * len(columns) :], np.False_)
    gradient[:] = 0.0
    for e in range(len(runs.cells) if len(gradient) else 0):
        gradient[runs.places[e]] -= runs.shares[e] * downhill[runs.cells[e]]
    return total
