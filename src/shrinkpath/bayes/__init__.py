"""The posterior behind the penalty: priors, samplers, intervals and their approximations."""

from .bootstrap import Bootstrap, bayesian_bootstrap
from .draws import Posterior
from .intervals import hpd
from .normal import NormalApproximation, normal_approximation
from .posterior import posterior

__all__ = [
    "Bootstrap",
    "NormalApproximation",
    "Posterior",
    "bayesian_bootstrap",
    "hpd",
    "normal_approximation",
    "posterior",
]
