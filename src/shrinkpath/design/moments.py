"""First and second moments of [X, y]: all that squared loss needs from the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted moments of X's columns, followed by y less its offset.

    The mean is kept in two parts, a value that occurs in the column and the excess over it. So a
    column at 1e9 ± 1 keeps its digits, and a constant one has a variance of exactly 0.
    """

    weight: float
    origin: ndarray
    excess: ndarray
    covariance: ndarray

    @property
    def mean(self) -> ndarray:
        return self.origin + self.excess

    @staticmethod
    def merge(parts: Sequence["Moments"]) -> "Moments":
        """The moments of several sets of rows together."""
        weights = [part.weight for part in parts]
        weight, origin = sum(weights), parts[weights.index(max(weights))].origin
        shares = np.array(weights) / weight
        means = np.array([part.origin for part in parts]) - origin
        means += [part.excess for part in parts]
        excess = shares @ means
        between = (means - excess) * np.sqrt(shares)[:, None]
        covariance = between.T @ between
        for share, part in zip(shares.tolist(), parts, strict=True):
            covariance += share * part.covariance
        return Moments(weight, origin, excess, covariance)
