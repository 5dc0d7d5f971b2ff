"""A table's rows once they have been read: variables, target, and what splits must respect."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..cells.levels import Levels
from .kinds import Variables


@dataclass(frozen=True, eq=False)
class Records:
    """The rows that can be trained on, and how many couldn't."""

    variables: Variables
    y: np.ndarray  # in the target's units, or class numbers
    weights: np.ndarray | None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    copies: np.ndarray | None = None  # a number that the copies of a row share, if there are any
    no_target: int = 0
    no_weight: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> "Records":
        variables = {key: values[rows] for key, values in self.variables.items()}
        weights, groups, times, copies = (
            None if values is None else values[rows]
            for values in (self.weights, self.groups, self.times, self.copies)
        )
        return Records(variables, self.y[rows], weights, groups, times, copies)

    @property
    def units(self) -> np.ndarray | None:
        """A label that rows share if they must stay on one side of every split."""
        return self.copies if self.groups is None else self.groups

    def with_mean_weight_one(self) -> "Records":
        """Rescale the weights, so that their units don't pass for a sample size."""
        if self.weights is None:
            return self
        weights = self.weights / self.weights.max()
        return replace(self, weights=weights / weights.mean())

    @staticmethod
    def join(parts: list["Records"]) -> "Records":
        """Return the rows of several pieces as one, without their groups."""
        variables = {key: _join([p.variables[key] for p in parts]) for key in parts[0].variables}
        weights = None if parts[0].weights is None else _join([part.weights for part in parts])
        copies = None if parts[0].copies is None else _join([part.copies for part in parts])
        return Records(variables, _join([part.y for part in parts]), weights, copies=copies)


def _join(parts: list[Any]) -> Any:
    if not isinstance(parts[0], Levels):
        return np.concatenate(parts)
    labels = {
        key: label for part in parts for key, label in zip(part.keys, part.labels, strict=True)
    }
    place = {key: k for k, key in enumerate(labels)}
    codes = [np.array([place[key] for key in part.keys], np.int32)[part.codes] for part in parts]
    return Levels(np.concatenate(codes), list(labels), list(labels.values()))
