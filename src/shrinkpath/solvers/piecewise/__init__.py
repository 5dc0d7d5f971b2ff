"""Absolute, quantile and hinge loss, solved exactly along a path.

`solver` poses a `program`, and `minimiser` hands each alpha to the method that suits its size:
`simplex` for most, `sifting` around `interior` steps for large ones, and `ascent` for sparse ridge.
"""

from .solver import PiecewiseSolver, has_kinks

__all__ = ["PiecewiseSolver", "has_kinks"]
