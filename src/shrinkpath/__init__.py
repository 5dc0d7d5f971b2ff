"""Regularised linear models: fast paths, honest errors and credible intervals."""

from .bayes import Posterior, hpd, posterior
from .errors import ConvergenceError, NoOptimumError
from .losses import Huber, Loss, Quantile
from .path import fit_path
from .results import Fit, Path

__all__ = [
    "ConvergenceError",
    "Fit",
    "Huber",
    "Loss",
    "NoOptimumError",
    "Path",
    "Posterior",
    "Quantile",
    "fit_path",
    "hpd",
    "posterior",
]
