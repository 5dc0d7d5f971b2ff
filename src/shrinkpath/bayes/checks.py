"""Checks of the arguments that the posterior and its approximations share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..design import Design
from ..losses import Hinge, Huber, Loss, PiecewiseLinear, Squared

MOST_VALUES = 500_000_000  # in all the draws together: 4 GB
MOST_FACTORED = 5_000  # the side of a matrix to be factored


def as_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def as_dispersion(loss: Loss, dispersion: Any) -> float | None:
    """The φ of a loss that is a likelihood, or None if it is unknown."""
    if isinstance(loss, Hinge | Huber):
        nearest = "logistic" if isinstance(loss, Hinge) else "absolute"
        raise ValueError(
            f"loss {loss.name!r} is not a likelihood, so it has no posterior. "
            f"Use loss={nearest!r}, or bayesian_bootstrap."
        )
    has_scale = isinstance(loss, Squared | PiecewiseLinear)
    if dispersion is None:
        return None if has_scale else 1.0
    if not isinstance(dispersion, Real) or not 0 < float(dispersion) < np.inf:
        raise ValueError(
            f"dispersion must be a positive number, got {dispersion!r}. Leave it out to learn it."
        )
    if dispersion != 1 and not has_scale:
        raise ValueError(
            f"dispersion is {dispersion}, but {loss.name} loss fixes it at 1. Leave it out."
        )
    return float(dispersion)


def require_counts(design: Design) -> None:
    if design.total_weight < 2 - 1e-9:
        raise ValueError(
            f"The rows' weights sum to {design.total_weight:g}, too little for a sample size. Here "
            "weights are counts: give at least 2 rows, and scale weights to sum to their number."
        )


def require_room(values: int, remedy: str) -> None:
    if values > MOST_VALUES:
        raise ValueError(
            f"The draws would hold {values:,} numbers, and the limit is {MOST_VALUES:,}. {remedy}"
        )


def require_factorable(side: int) -> None:
    if side > MOST_FACTORED:
        raise ValueError(
            f"X is too large for a posterior, which factors a matrix of side {side:,}: the limit "
            f"is {MOST_FACTORED:,}. Use fewer columns, or bayesian_bootstrap."
        )
