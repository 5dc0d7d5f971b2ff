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
class CompiledLikelihood(NamedTuple):
    """The point's table of K × width coefficients is a sparse matrix times the point."""

    columns: ndarray  # (runs, width, rows)
    y: ndarray  # (runs, K, rows)
    counts: ndarray  # (runs, rows), with 0 for the rows that pad the last run
    offset: ndarray  # (runs, K, rows)
    kind: int
    entries: ndarray  # that matrix, in coordinate form
    places: ndarray
    shares: ndarray
    tables: ndarray  # scratch space: (2, K × width),
    scores: ndarray  # and (2, K, rows)

    def energy(self, point: ndarray) -> float:
        return _evaluate(self, point, point[:0])

    def gradient(self, point: ndarray, out: ndarray) -> None:
        _evaluate(self, point, out)


@step
def _evaluate(data: CompiledLikelihood, point: ndarray, gradient: ndarray) -> float:
    """The negative log-likelihood, or its `gradient` instead if there is room for one."""
    table, downhill, scores, total = data.tables[0], data.tables[1], data.scores, 0.0
    data.tables[:] = 0.0
    for e in range(len(data.entries)):
        table[data.entries[e]] += data.shares[e] * point[data.places[e]]
    for run in range(len(data.columns)):
        columns, y, counts = data.columns[run], data.y[run], data.counts[run]
        for k in range(len(y)):
            assign(scores[0, k], 1.0, data.offset[run, k])
            add_image(columns, table[k * len(columns) :], 1.0, 1.0, scores[0, k], np.True_)
        if not len(gradient):
            total += losses.total(data.kind, y, counts, scores[0], scores[1])
            continue
        losses.derivatives(data.kind, 0.0, y, counts, scores[:1], scores[1:])
        for k in range(len(y)):
            add_image(columns, scores[0, k], 1.0, 1.0, downhill[k * len(columns) :], np.False_)
    gradient[:] = 0.0
    for e in range(len(data.entries) if len(gradient) else 0):
        gradient[data.places[e]] -= data.shares[e] * downhill[data.entries[e]]
    return total
