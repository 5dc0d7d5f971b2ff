"""A smooth loss on a working set, as sums over rows. This is all that Newton's method reads of X.

A point holds the working coefficients, then the K intercepts.
"""

from itertools import combinations_with_replacement

import numpy as np
from numpy import ndarray

from ..design import Block, Design
from ..losses import Loss
from .screening import WorkingSet
from .solution import block_scores


class Objective:
    """With `in_one_block`, one block holds all rows, for sweeps over whole columns."""

    def __init__(self, design: Design, loss: Loss, working: WorkingSet, in_one_block: bool) -> None:
        self.loss, self.working, self.width = loss, working, len(working.coordinates)
        self.blocks = design.blocks(working.columns, in_one_block=in_one_block)
        self.in_memory = design.in_memory
        # If a dict, the residuals that `gradient` meets are kept there, by point, for `residuals`.
        self.seen: dict[bytes, list[ndarray]] | None = None

    def value(self, points: ndarray) -> ndarray:
        """The mean loss at each point."""
        unpacked = self._unpack(points)

        def total(block: Block) -> ndarray:
            with np.errstate(all="ignore"):
                return self.loss.value(block.y, block_scores(block, *unpacked)) @ block.weights

        return self.blocks.reduce(total)

    def gradient(self, points: ndarray) -> tuple[ndarray, ndarray]:
        """The downhill gradient at each point, and the mean curvature of the loss there."""
        unpacked, m, outputs = self._unpack(points), len(points), self.working.outputs
        keeping = self.seen is not None

        def total(block: Block) -> tuple[ndarray, list[ndarray]]:
            with np.errstate(all="ignore"):
                residuals, curvature = self._derivatives(block, *unpacked)
                if outputs > 1:
                    curvature = curvature * (1 - curvature)
                sums = [
                    block.Z.dots(residuals.reshape(m * outputs, -1)).reshape(m, -1),
                    residuals.sum(axis=2),
                    (curvature @ block.weights).sum(axis=1, keepdims=True),
                ]
            return np.concatenate(sums, axis=1), [residuals] if keeping else []

        sums, parts = self.blocks.reduce(total, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        if self.seen is not None and len(self.seen) < 50:
            self.seen |= {point.tobytes(): [r[t] for r in parts] for t, point in enumerate(points)}
        if outputs == 1:
            return sums[:, :-1], sums[:, -1]
        return np.hstack([self.working.pick(sums), sums[:, -1 - outputs : -1]]), sums[:, -1]

    def hessian(self, point: ndarray, floor: float, rough: bool) -> tuple[ndarray, float]:
        """The Hessian with each row's curvature at least `floor`, and their mean."""
        working, width, outputs = self.working, self.width, self.working.outputs

        def single(block: Block) -> ndarray:
            return bordered(block, block.weights * self.curvature(block, point, floor)[0])

        def bordered(block: Block, weights: ndarray) -> ndarray:
            hessian = np.empty((len(working.columns) + 1,) * 2)
            hessian[:-1, :-1] = block.Z.gram(weights, rough)
            hessian[-1, :-1] = hessian[:-1, -1] = block.Z.dots(weights[None])[0]
            hessian[-1, -1] = weights.sum()
            return hessian

        def coupled(block: Block) -> ndarray:
            # Between classes k and l the row weight is -p_k p_l; within one, p_k (1 - p_k).
            kind = np.float32 if rough else np.float64
            probability = self.curvature(block, point, floor)
            between = (np.sqrt(block.weights) * probability).astype(kind)
            within = np.sqrt(np.maximum(1 - probability, floor) / probability).astype(kind)
            rows = np.empty((width + outputs, len(block.weights)), kind)
            block.Z.array().astype(kind).take(working.places, axis=0, out=rows[:width], mode="clip")
            rows[width:] = between
            for k, part in enumerate(working.parts):
                rows[part] *= between[k]
            hessian = -(rows @ rows.T)
            for k, part in enumerate(working.parts):
                own, level = rows[part] * within[k], between[k] * within[k]
                hessian[part, part], hessian[width + k, width + k] = own @ own.T, level @ level
                hessian[part, width + k] = hessian[width + k, part] = own @ level
            return hessian

        def by_pairs(block: Block) -> ndarray:
            # The same from Z's own products, for a Z that must stay on its device.
            probability, count = self.curvature(block, point, floor), len(working.columns)
            table = np.empty((outputs, count + 1, outputs, count + 1))
            for k, other in combinations_with_replacement(range(outputs), 2):
                second = np.maximum(1 - probability[k], floor) if k == other else probability[other]
                part = bordered(block, block.weights * probability[k] * second)
                table[k, :, other] = table[other, :, k] = part if k == other else -part
            cells = [k * (count + 1) + working.places[part] for k, part in enumerate(working.parts)]
            order = np.concatenate([*cells, np.arange(outputs) * (count + 1) + count])
            return table.reshape(outputs * (count + 1), -1)[np.ix_(order, order)]

        several = coupled if self.in_memory else by_pairs
        with np.errstate(all="ignore"):
            hessian = self.blocks.reduce(single if outputs == 1 else several)
        hessian = hessian.astype(float, copy=False)
        return hessian, hessian.diagonal()[width:].sum()

    def curvature(self, block: Block, point: ndarray, floor: float) -> ndarray:
        """The loss's second derivative at each row, or the class probabilities: (K, rows)."""
        with np.errstate(all="ignore"):
            return np.maximum(self._derivatives(block, *self._unpack(point[None]))[1][0], floor)

    def residuals(self, points: ndarray) -> ndarray:
        """The loss's weighted downhill slope at every row: (m K, n)."""
        seen, self.seen, keys = self.seen, None, [point.tobytes() for point in points]
        if seen and all(key in seen for key in keys):
            return np.concatenate([np.concatenate(seen[key], axis=1) for key in keys])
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

    def slope_size(self, point: ndarray) -> float:
        """The root mean square of the loss's slope over the rows."""
        unpacked = self._unpack(point[None])
        return float(
            np.sqrt(
                self.blocks.reduce(
                    lambda block: (
                        self._derivatives(block, *unpacked)[0] ** 2 / block.weights
                    ).sum()
                )
            )
        )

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
        slope, curvature = self.loss.gradient_hessian(block.y, scores)
        if np.shape(curvature) != scores.shape:  # a user's loss may give a constant
            curvature = np.broadcast_to(curvature, scores.shape)
        if scores.ndim == 2:
            return (slope * -block.weights)[:, None], curvature[:, None]
        return slope.swapaxes(1, 2) * -block.weights, curvature.swapaxes(1, 2)
