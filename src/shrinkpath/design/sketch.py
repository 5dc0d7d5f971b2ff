"""A dense X in 16-bit integers: a quarter of the memory to read, with a proven bound on the error.

A sketch only clears the columns that are surely at rest. Any in doubt are fitted from X itself.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from ..kernels.lanes import LANES
from ..kernels.sketch import LENGTH, add_dots, quantise
from ..threads import even_slices, parallel_map, task_slices

_RUN = 512  # rows that are rounded together; the error grows as the root of this
_TILE = 60_000  # entries that are read at a time


class Sketch:
    """`read(rows, columns)` gives the centred columns that are sketched, one to a row."""

    def __init__(self, rows: ndarray, p: int, read: Callable[[ndarray, ndarray], ndarray]) -> None:
        self.rows, self.runs = rows, even_slices(len(rows), -(-len(rows) // _RUN))
        longest = -(-len(rows) // len(self.runs))
        self.values = np.zeros((len(self.runs), p, longest + longest % 2), np.int16)
        self.steps = np.empty((len(self.runs), p))
        self.parts = task_slices(p, len(rows) * p)

        def fill(part: slice) -> None:
            for first in range(part.start, part.stop, _TILE // longest):
                tile = slice(first, min(first + _TILE // longest, part.stop))
                for run, values, steps in zip(self.runs, self.values, self.steps, strict=True):
                    columns = read(rows[run], np.arange(tile.start, tile.stop))
                    quantise(columns, values[tile], steps[tile])

        parallel_map(fill, self.parts)
        # Rounding moves a vector by at most sqrt(rows) / 2 steps, so by Cauchy-Schwarz a dot
        # product is out by at most this share of the product of the lengths.
        share = 1.01 * np.sqrt(longest) / LENGTH
        self.error = share * LENGTH * np.sqrt(np.einsum("ij,ij->j", self.steps, self.steps))

    def dots(self, vectors: ndarray, scale: ndarray) -> ndarray:
        """vectors X / scale, to within error / scale times the length of each vector."""
        out, jobs = np.empty((len(vectors), len(scale))), []
        for k, run in enumerate(self.runs):
            for first in range(0, len(vectors), LANES):
                rounded, steps = np.zeros((LANES, self.values.shape[2]), np.int16), np.empty(LANES)
                group = slice(first, first + LANES)
                quantise(np.ascontiguousarray(vectors[group, run]), rounded, steps)
                jobs.append((k, rounded.view(np.int32).T.copy(), steps, out[group]))

        def add(part: slice) -> None:
            for k, lanes, steps, target in jobs:
                columns = self.values[k].view(np.int32), self.steps[k]
                add_dots(*columns, lanes, steps, scale, part.start, part.stop, k == 0, target)

        parallel_map(add, self.parts)
        return out
