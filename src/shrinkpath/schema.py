"""Plain values for a model file, and the check that its parts agree."""

import numpy as np

Floats = tuple[float, ...]


def floats(values: np.ndarray, digits: int | None = None) -> Floats:
    """Return an array as Python floats, to so many significant digits where it is only drawn."""
    plain = np.asarray(values, float).tolist()
    return tuple(plain if digits is None else (float(f"{value:.{digits}g}") for value in plain))


def require(condition: object, expected: str) -> None:
    """Refuse a value whose parts disagree, as those of a damaged model file may."""
    if not condition:
        raise ValueError(f"Expected {expected}")
