"""Choose a model by held-out error, and estimate the error of the choice."""

from .assessment import assess
from .bias_variance import BiasVariance, Scenario, bias_variance
from .criteria import Criteria, criteria
from .cross import CrossValidation, cv_path
from .degree import DegreeValidation, cv_degree
from .nested_error import Assessment
from .splitting.plans import Split, TimeOrdered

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
