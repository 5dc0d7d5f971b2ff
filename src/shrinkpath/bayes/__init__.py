"""The posterior behind the penalty: priors, samplers, intervals and their approximations."""

from .intervals import hpd
from .posterior import posterior
from .result import Posterior

__all__ = ["Posterior", "hpd", "posterior"]
