"""The ways in which a fit can fail, beyond bad input."""


class ConvergenceError(RuntimeError):
    """The solver could not reach the promised accuracy, so no fit is returned."""

    advice = ""  # remedies, from a caller that knows the user's options

    def __str__(self) -> str:
        return f"{super().__str__()} {self.advice}".strip()


class NoOptimumError(ConvergenceError, ValueError):
    """The objective falls for ever as coefficients grow, as with separable classes."""
