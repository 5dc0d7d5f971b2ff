"""Squared loss from moments: one pass over X serves every fold's fit and its error."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from ..design import Moments
from ..losses import Squared
from ..problem import Problem
from ..solvers import Solution
from ..solvers.squared import fits_from_moments

_SMALL_TABLE = 3e7  # numbers that may be held, however small X is
_MOST_BUCKETS = 500  # merging them costs more than it saves
_CANCELLATION = 1e-6  # a sum this far below its terms has lost too many digits


@dataclass(frozen=True, eq=False)
class BucketMoments:
    """The moments of each bucket of rows."""

    parts: list[Moments]
    examples: ndarray  # a row of each bucket

    @staticmethod
    def suit(problem: Problem, buckets: int, count: int) -> bool:
        """Whether the moments of so many buckets are the quickest way to `count` alphas."""
        design = problem.design
        return (
            isinstance(problem.loss, Squared)
            and fits_from_moments(problem, count)
            and buckets <= _MOST_BUCKETS
            and buckets * design.p**2 <= max(design.entries / 2, _SMALL_TABLE)
        )

    @staticmethod
    def gather(problem: Problem, bucket: ndarray, count: int) -> "BucketMoments | None":
        """Those of the buckets numbered from 0, if they suit the problem."""
        design, buckets = problem.design, int(bucket.max()) + 1
        if not BucketMoments.suit(problem, buckets, count):
            return None
        parts = design.map(lambda c: design.reweighted(bucket == c).moments, range(buckets))
        return BucketMoments(parts, _examples(bucket))

    def of(self, multipliers: ndarray) -> Moments:
        """The moments under multipliers that are constant in each bucket."""
        counts = multipliers[self.examples].tolist()
        chosen = [
            part if count == 1 else replace(part, weight=part.weight * count)
            for part, count in zip(self.parts, counts, strict=True)
            if count
        ]
        return chosen[0] if len(chosen) == 1 else Moments.merge(chosen)

    def regrouped(self, bucket: ndarray, multipliers: ndarray) -> "BucketMoments":
        """The moments of larger buckets, under other weights."""
        examples = _examples(bucket)
        parts = [self.of(multipliers * (bucket == c)) for c in range(len(examples))]
        return BucketMoments(parts, examples)


def _examples(bucket: ndarray) -> ndarray:
    examples = np.empty(bucket.max() + 2, np.intp)
    examples[bucket] = np.arange(len(bucket))
    return examples[:-1]  # the last is that of the rows in no bucket


def squared_errors(moments: Moments, fits: Solution) -> ndarray | None:
    """Each fit's mean squared error on the rows that have these moments.

    None if a fit is so nearly perfect that only the rows themselves can give its error.
    """
    slopes, columns = fits.coef[:, 0] / fits.scaling.scale, fits.columns
    shift = (moments.origin[columns] - fits.scaling.center) + moments.excess[columns]
    bias = (moments.origin[-1] - fits.intercept[:, 0]) + moments.excess[-1] - slopes @ shift
    rows = moments.covariance.take(columns, axis=0)
    gram, cross, variance = rows.take(columns, axis=1), rows[:, -1], moments.covariance[-1, -1]
    errors = np.vecdot(slopes @ gram - 2 * cross, slopes) + variance + bias * bias
    terms = (slopes * slopes) @ gram.diagonal() + variance
    return errors if (errors >= _CANCELLATION * terms).all() else None
