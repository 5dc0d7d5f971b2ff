"""How a forecast's error grows with its horizon, learnt from folds that were tested forward."""

from typing import NamedTuple

import msgspec
import numpy as np
from scipy import special

from ..columns.kinds import Date, Duration, Number
from ..read.table import Table


class Forecasts(NamedTuple):
    """For each row that was tested on a fit to its past."""

    fold: np.ndarray
    horizon: np.ndarray  # how long after that fit's last row it came


class Drift(msgspec.Struct, frozen=True):
    """The world moves away from a fit, in a direction that the past does not foretell.

    Each fold's errors follow a line in the horizon h, which is taken as one draw of that movement.
    So the drift has mean 0 and, at most, the standard deviation ``level`` + ``rate`` h.
    """

    column: Number | Duration | Date
    end: float  # the last training row's time
    usual: float  # the mean horizon in the folds, for rows whose time is unknown
    level: float
    rate: float
    folds: int

    @classmethod
    def learn(
        cls, column: Number | Duration | Date, end: float, tested: Forecasts, errors: np.ndarray
    ) -> tuple["Drift", np.ndarray]:
        """Return the drift, and the errors less each fold's line."""
        lines, noise = [], errors.copy()
        for fold in np.unique(tested.fold):
            own = tested.fold == fold
            horizon, error = tested.horizon[own], errors[own]
            if np.ptp(horizon) and len(error) > 2:
                rate, level = np.polyfit(horizon, error, 1)
                noise[own] -= level + rate * horizon
            else:  # one time can't tell a level from a rate, nor two rows either from noise
                rate, level = error.mean() / horizon.mean(), 0.0
                noise[own] -= error.mean() * (len(error) > 2)
            lines.append((level, rate))
        level, rate = np.sqrt(np.mean(np.square(lines), axis=0)).tolist()
        return cls(column, end, float(tested.horizon.mean()), level, rate, len(lines)), noise

    def reach(self, table: Table, level: float) -> np.ndarray:
        """Return the size that each row's drift stays within, with chance `level`."""
        horizon = np.full(len(table), np.nan)
        if table.matches(self.column.name):
            horizon = np.maximum(self.column.parse(table).values - self.end, 0)
        size = self.level + self.rate * np.nan_to_num(horizon, nan=self.usual)
        return special.stdtrit(self.folds, (1 + level) / 2) * size
