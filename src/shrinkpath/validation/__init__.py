"""Choose a model by held-out error, and estimate the error of the choice."""

from .assessment import Assessment, assess
from .cross import CrossValidation, cv_path
from .splits import Split, TimeOrdered

__all__ = ["Assessment", "CrossValidation", "Split", "TimeOrdered", "assess", "cv_path"]
