"""Choose a model by held-out error, and estimate the error of the choice."""

from .assessment import Assessment, assess
from .criteria import Criteria, criteria
from .cross import CrossValidation, cv_path
from .splits import Split, TimeOrdered

__all__ = [
    "Assessment",
    "Criteria",
    "CrossValidation",
    "Split",
    "TimeOrdered",
    "assess",
    "criteria",
    "cv_path",
]
