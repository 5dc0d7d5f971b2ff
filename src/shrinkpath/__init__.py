"""Regularised linear models: fast paths, honest errors and credible intervals."""

from .bayes import Posterior, hpd, posterior
from .errors import ConvergenceError, NoOptimumError
from .losses import Huber, Loss, Quantile
from .path import fit_path
from .results import Fit, Path
from .validation import Assessment, CrossValidation, Split, TimeOrdered, assess, cv_path

__all__ = [
    "Assessment",
    "ConvergenceError",
    "CrossValidation",
    "Fit",
    "Huber",
    "Loss",
    "NoOptimumError",
    "Path",
    "Posterior",
    "Quantile",
    "Split",
    "TimeOrdered",
    "assess",
    "cv_path",
    "fit_path",
    "hpd",
    "posterior",
]
