"""A working set of coordinates, and fits on it."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray


class Fits(NamedTuple):
    """Fits at m alphas on a working set of coordinates."""

    alphas: ndarray
    coef: ndarray  # (m, working)
    gradient: Any  # (m, working), or None to have it from an exact screen
    intercept: ndarray  # (m, K)
    balance: ndarray  # (m, K): the intercepts' gradient

    def take(self, positions: Any) -> "Fits":
        return Fits(*(values[positions] for values in self))


class WorkingSet:
    """Some coordinates, rising, and the columns that they belong to."""

    def __init__(self, coordinates: ndarray, p: int, outputs: int) -> None:
        self.coordinates, self.outputs = coordinates, outputs
        self.columns, self.places = coordinates, np.arange(len(coordinates))
        self.cuts = np.array([0, len(coordinates)])  # between the coordinates of each class
        if outputs > 1:
            classes, columns = np.divmod(coordinates, p)
            self.columns = np.bincount(columns).nonzero()[0]
            self.places = self.columns.searchsorted(columns)
            self.cells = classes * len(self.columns) + self.places
            self.cuts = classes.searchsorted(np.arange(outputs + 1))

    @property
    def parts(self) -> list[slice]:
        cuts = self.cuts.tolist()
        return list(map(slice, cuts, cuts[1:]))

    def complete(self) -> ndarray:
        """The positions, (K, columns), of the columns that have a coordinate in every class."""
        counts = np.bincount(self.places, minlength=len(self.columns))
        return np.flatnonzero(counts[self.places] == self.outputs).reshape(self.outputs, -1)

    def spread(self, coef: ndarray) -> ndarray:
        """From (m, coordinates) to (m, K, columns)."""
        if self.outputs == 1:
            return coef[:, None]
        table = np.zeros((len(coef), self.outputs * len(self.columns)))
        table[:, self.cells] = coef
        return table.reshape(len(coef), self.outputs, -1)

    def pick(self, table: ndarray) -> ndarray:
        """From (m, K columns) to (m, coordinates)."""
        return table if self.outputs == 1 else table.take(self.cells, axis=1)
