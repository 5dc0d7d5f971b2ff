"""Regularised linear models: fast paths, honest errors and credible intervals."""

from typing import TYPE_CHECKING, Any

from .bayes import Posterior, hpd, posterior
from .errors import ConvergenceError, NoOptimumError
from .losses import Huber, Loss, Quantile
from .path import fit_path
from .results import Fit, Path
from .validation import Assessment, CrossValidation, Split, TimeOrdered, assess, cv_path

if TYPE_CHECKING:
    from .estimators import PathClassifier, PathRegressor

__all__ = [
    "Assessment",
    "ConvergenceError",
    "CrossValidation",
    "Fit",
    "Huber",
    "Loss",
    "NoOptimumError",
    "Path",
    "PathClassifier",
    "PathRegressor",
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


def __getattr__(name: str) -> Any:
    """Load the estimators on first use, since scikit-learn is slow to import."""
    if name not in ("PathClassifier", "PathRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import estimators

    return getattr(estimators, name)
