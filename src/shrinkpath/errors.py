"""The ways in which a fit can fail, beyond bad input."""


class ConvergenceError(RuntimeError):
    """The solver could not reach the promised accuracy, so no fit is returned."""


class NoOptimumError(ConvergenceError, ValueError):
    """The objective falls for ever as coefficients grow, as with separable classes."""
