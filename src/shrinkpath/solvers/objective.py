"""A smooth loss on a working set, as sums over rows. This is all that Newton's method reads of X.

A point holds the working coefficients, then the K intercepts.
"""

from itertools import combinations

import numpy as np
from numpy import ndarray

from ..design import Block, DenseDesign, Design
from ..design.dense import DenseColumns
from ..design.sparse import SparseColumns
from ..kernels import batch
from ..kernels.hessian import assemble
from ..kernels.losses import derivatives
from ..losses import Loss, compiled_form
from .solution import block_scores
from .working import WorkingSet

_SMALL = 400_000  # rows times coordinates, up to which one core and one alpha at a time are best


class Objective:
    """With `in_one_block`, one block holds all rows, for sweeps over whole columns."""

    def __init__(self, design: Design, loss: Loss, working: WorkingSet, in_one_block: bool) -> None:
        self.loss, self.working, self.width = loss, working, len(working.coordinates)
        size = self.width + working.outputs
        self.formula = compiled_form(loss) if design.in_memory else None  # for kernels
        dense = isinstance(design, DenseDesign)
        fits = design.n * size <= (_SMALL if dense else _SMALL / 4) and not in_one_block
        self.is_small = self.formula is not None and fits
        self.is_modest = design.in_memory and design.n * size <= 10 * _SMALL  # for a linear program
        self.is_dense = dense or self.is_small  # or made so
        self.blocks = design.blocks(working.columns, in_one_block=in_one_block or self.is_small)
        self.in_memory = design.in_memory
        # Whether a pass over the rows outweighs a step on the Hessian, and Python's calls too.
        self.has_dear_passes = not self.is_small and (self.formula is None or design.n >= 5 * size)
        self.hessian_price = 1 + (size / 16 if self.is_small else size**2 / (8 * size + 1200))

    def rows(self, block: Block) -> batch.Rows:
        """A block with a built-in loss, as kernels take it."""
        y, working, (kind, delta) = _by_class(block.y), self.working, self.formula or (-1, 0.0)
        offset = np.zeros(y.shape) if block.offset is None else _by_class(block.offset)
        columns = block.Z.array(), working.places, working.cuts
        return batch.Rows(*columns, y, block.weights, offset, kind, delta)

    def value(self, points: ndarray) -> ndarray:
        """The mean loss at each point."""
        unpacked = self._unpack(points)

        def total(block: Block) -> ndarray:
            with np.errstate(all="ignore"):
                return self.loss.value(block.y, block_scores(block, *unpacked)) @ block.weights

        return self.blocks.reduce(total)

    def gradient(
        self, points: ndarray, with_residuals: bool = False
    ) -> tuple[ndarray, ndarray, list[ndarray]]:
        """At each point: the downhill gradient, the mean curvature, and each block's residuals."""
        m, outputs = len(points), self.working.outputs

        def fused(block: Block) -> tuple[ndarray, list[ndarray]]:
            residuals = np.empty((m, outputs, len(block.weights) * with_residuals))
            return batch.gradients(self.rows(block), points, residuals), [residuals]

        def in_stages(block: Block) -> tuple[ndarray, list[ndarray]]:
            with np.errstate(all="ignore"):
                residuals, curvature = self._derivatives(block, *self._unpack(points))
                if outputs > 1:
                    curvature = curvature * (1 - curvature)
                dots = block.Z.dots(residuals.reshape(m * outputs, -1)).reshape(m, -1)
                mean = (curvature @ block.weights).sum(axis=1, keepdims=True)
                sums = np.concatenate([self.working.pick(dots), residuals.sum(axis=2), mean], 1)
            return sums, [residuals] if with_residuals else []

        total = fused if self.formula and self.is_dense else in_stages
        sums, parts = self.blocks.reduce(total, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return sums[:, :-1], sums[:, -1], parts

    def hessian(self, point: ndarray, floor: float, rough: bool) -> ndarray:
        """The Hessian with each row's curvature at least `floor`."""
        working, width, outputs = self.working, self.width, self.working.outputs

        def of_block(block: Block) -> ndarray:
            curvature = self.curvature(block, point, floor)
            if isinstance(block.Z, DenseColumns) or (outputs > 1 and self.in_memory):
                return from_array(block, curvature)
            if outputs == 1:
                return bordered(block, block.weights * curvature[0])
            return by_pairs(block, curvature)

        def from_array(block: Block, curvature: ndarray) -> ndarray:
            size, kind = width + outputs, np.float32 if rough else np.float64
            scratch = np.empty((size, len(block.weights)), kind), np.empty((size, size), kind)
            columns, out = (block.Z.array(), working.places, working.cuts), np.empty((size, size))
            assemble(*columns, block.weights, np.ascontiguousarray(curvature), floor, *scratch, out)
            return out

        def bordered(block: Block, weights: ndarray) -> ndarray:
            hessian = np.empty((len(working.columns) + 1,) * 2)
            hessian[:-1, :-1] = block.Z.gram(weights)
            if isinstance(block.Z, SparseColumns):  # implicit centring may round a diagonal below 0
                hessian.flat[: -1 : len(hessian) + 1] += 1e-14 * weights.sum() * block.Z.shift**2
            hessian[-1, :-1] = hessian[:-1, -1] = block.Z.dots(weights[None])[0]
            hessian[-1, -1] = weights.sum()
            return hessian

        def by_pairs(block: Block, probability: ndarray) -> ndarray:
            # From Z's own products, for a Z that must stay on its device.
            count = len(working.columns)
            table = np.zeros((outputs, count + 1, outputs, count + 1))
            for k, other in combinations(range(outputs), 2):
                part = bordered(block, block.weights * probability[k] * probability[other])
                table[k, :, other] = table[other, :, k] = -part
                table[k, :, k] += part
                table[other, :, other] += part
            cells = [k * (count + 1) + working.places[part] for k, part in enumerate(working.parts)]
            order = np.concatenate([*cells, np.arange(outputs) * (count + 1) + count])
            return table.reshape(outputs * (count + 1), -1)[np.ix_(order, order)]

        with np.errstate(all="ignore"):
            return self.blocks.reduce(of_block)

    def curvature(self, block: Block, point: ndarray, floor: float) -> ndarray:
        """The loss's second derivative at each row, or the class probabilities: (K, rows)."""
        with np.errstate(all="ignore"):
            return np.maximum(self._derivatives(block, *self._unpack(point[None]))[1][0], floor)

    def residuals(self, points: ndarray) -> ndarray:
        """The loss's weighted downhill slope at every row: (m K, n)."""
        unpacked = self._unpack(points)
        parts = self.blocks.reduce(lambda block: [self._derivatives(block, *unpacked)[0]])
        return np.concatenate(parts, axis=2).reshape(len(points) * self.working.outputs, -1)

    def softening(self, before: ndarray, after: ndarray, floor: float) -> float:
        """The largest factor by which any row's curvature falls between two points."""
        unpacked = self._unpack(np.array([before, after]))

        def largest(block: Block) -> float:
            with np.errstate(all="ignore"):
                old, new = np.maximum(self._derivatives(block, *unpacked)[1], floor)
                return float((old / new).max())

        return self.blocks.reduce(largest, np.maximum)

    def reach(self, move: ndarray) -> float:
        """The most that a move changes any row's score, or any gap between its classes' scores."""
        unpacked = self._unpack(move[None])

        def largest(block: Block) -> float:
            scores = block_scores(block._replace(offset=None), *unpacked)[0]
            return float((np.abs(scores) if scores.ndim == 1 else np.ptp(scores, axis=1)).max())

        return self.blocks.reduce(largest, max)

    def _unpack(self, points: ndarray) -> tuple[ndarray, ndarray]:
        return self.working.spread(points[:, : self.width]), points[:, self.width :]

    def _derivatives(
        self, block: Block, coef: ndarray, intercept: ndarray
    ) -> tuple[ndarray, ndarray]:
        """The weighted downhill slope and the curvature of each row's loss, as (m, K, rows)."""
        scores = block_scores(block, coef, intercept)
        if self.formula:
            slopes = scores[:, None] if scores.ndim == 2 else scores.swapaxes(1, 2)
            curvature = np.empty(slopes.shape)
            derivatives(*self.formula, _by_class(block.y), block.weights, slopes, curvature)
            return slopes, curvature
        slope, curvature = self.loss.gradient_hessian(block.y, scores)
        if np.shape(curvature) != scores.shape:  # a user's loss may give a constant
            curvature = np.broadcast_to(curvature, scores.shape)
        if scores.ndim == 2:
            return (slope * -block.weights)[:, None], curvature[:, None]
        return slope.swapaxes(1, 2) * -block.weights, curvature.swapaxes(1, 2)


def _by_class(values: ndarray) -> ndarray:
    """From (rows,) or (rows, K) to (K, rows)."""
    return values[None] if values.ndim == 1 else np.ascontiguousarray(values.T)
