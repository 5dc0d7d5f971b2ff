"""Choose a model by held-out error, and estimate the error of the choice."""

from .assessment import assess
from .criteria import Criteria, criteria
from .cross import CrossValidation, cv_path
from .decomposition import BiasVariance, Scenario, bias_variance
from .degree import DegreeValidation, cv_degree
from .judging import Assessment
from .splits import Split, TimeOrdered

__all__ = [
    "Assessment",
    "BiasVariance",
    "Criteria",
    "CrossValidation",
    "DegreeValidation",
    "Scenario",
    "Split",
    "TimeOrdered",
    "assess",
    "bias_variance",
    "criteria",
    "cv_degree",
    "cv_path",
]
