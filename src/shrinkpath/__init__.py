"""Regularised linear models: fast paths, honest errors and credible intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .bayes import (
    Bootstrap,
    NormalApproximation,
    Posterior,
    bayesian_bootstrap,
    hpd,
    normal_approximation,
    posterior,
)
from .errors import ConvergenceError, NoOptimumError
from .information import cross_entropy, entropy, kl_divergence
from .losses import Huber, Loss, Quantile
from .path import fit_path
from .polynomial import Polynomial
from .results import Fit, Path
from .validation import (
    Assessment,
    BiasVariance,
    Criteria,
    CrossValidation,
    DegreeValidation,
    Scenario,
    Split,
    TimeOrdered,
    assess,
    bias_variance,
    criteria,
    cv_degree,
    cv_path,
)

if TYPE_CHECKING:
    from .estimators import PathClassifier, PathRegressor
    from .table_encoder import TableEncoder
    from .tables.fit.training import fit
    from .tables.model.file import load
    from .tables.model.model import Model

# These need scikit-learn or Arrow, which are slow to import, so they load on first use.
_DEFERRED = {
    "Model": ".tables.model.model",
    "PathClassifier": ".estimators",
    "PathRegressor": ".estimators",
    "TableEncoder": ".table_encoder",
    "fit": ".tables.fit.training",
    "load": ".tables.model.file",
}

__all__ = [
    "Assessment",
    "BiasVariance",
    "Bootstrap",
    "ConvergenceError",
    "Criteria",
    "CrossValidation",
    "DegreeValidation",
    "Fit",
    "Huber",
    "Loss",
    "Model",
    "NoOptimumError",
    "NormalApproximation",
    "Path",
    "PathClassifier",
    "PathRegressor",
    "Polynomial",
    "Posterior",
    "Quantile",
    "Scenario",
    "Split",
    "TableEncoder",
    "TimeOrdered",
    "assess",
    "bayesian_bootstrap",
    "bias_variance",
    "criteria",
    "cross_entropy",
    "cv_degree",
    "cv_path",
    "entropy",
    "fit",
    "fit_path",
    "hpd",
    "kl_divergence",
    "load",
    "normal_approximation",
    "posterior",
]


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_DEFERRED[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
