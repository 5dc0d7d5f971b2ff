"""Priors on the coefficients of the penalised scale.

Laplace's gives the Bayesian lasso (Park and Casella, 2008). The horseshoe is that of Carvalho,
Polson and Scott (2010).
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray
from scipy import special

from ...kernels.sampling.scale_mixtures import log_mass


class Prior:
    """A prior for one coefficient, which a rate and a penalty factor make narrower."""

    name: ClassVar[str]
    takes_alpha: ClassVar[bool] = False
    shrinks: ClassVar[bool] = True
    l1_ratio: float = 0.0

    def weights(self, factor: Any) -> tuple[Any, Any]:
        """The l1 and l2 in exp(-rate (l1 |c| + l2 c² / 2)), before any local factor on l2."""
        return factor * self.l1_ratio, factor * (1 - self.l1_ratio)

    def density(self, coef: ndarray, rate: Any = 1.0, factor: float = 1.0) -> ndarray:
        """The density at `coef`. `rate` is n alpha / φ, and broadcasts against it."""
        l1, l2 = (np.multiply(rate, weight, dtype=float) for weight in self.weights(factor))
        return np.exp(
            -l1 * np.abs(coef) - l2 * np.square(coef) / 2 - np.vectorize(log_mass)(l1, l2)
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Normal(Prior):
    """Ridge regression's prior."""

    name, takes_alpha = "normal", True


class Laplace(Prior):
    """The lasso's prior."""

    name, takes_alpha, l1_ratio = "laplace", True, 1.0


@dataclass(frozen=True)
class ElasticNet(Prior):
    """The product of a Laplace and a normal density."""

    name, takes_alpha = "elastic-net", True
    l1_ratio: float = 0.5


class Horseshoe(Prior):
    """A normal of half-Cauchy scale: a spike at 0, with tails that leave large effects alone.

    Its global scale is 1 / sqrt(rate), divided by the penalty factor.
    """

    name = "horseshoe"

    def weights(self, factor: Any) -> tuple[Any, Any]:
        return factor * 0.0, factor**2

    def density(self, coef: ndarray, rate: Any = 1.0, factor: float = 1.0) -> ndarray:
        precision = rate * factor**2
        half_square = precision * np.square(coef) / 2
        near, far = np.minimum(half_square, 500), np.maximum(half_square, 500)
        series = (1 - 1 / far + 2 / far**2) / far  # where exp would overflow
        height = np.where(half_square < 500, np.exp(near) * special.exp1(near), series)
        return height * np.sqrt(precision / (2 * np.pi**3))


class Flat(Prior):
    """The same density everywhere, so that the posterior is the likelihood."""

    name, shrinks = "flat", False

    def density(self, coef: ndarray, rate: Any = 1.0, factor: float = 1.0) -> ndarray:
        return np.ones(np.shape(coef))


class Jeffreys(Prior):
    """The root of the determinant of the Fisher information, which is flat for a noisy number."""

    name, shrinks = "jeffreys", False

    def density(self, coef: ndarray, rate: Any = 1.0, factor: float = 1.0) -> ndarray:
        raise ValueError(
            "Jeffreys' prior is a joint density that depends on X, with none for one coefficient. "
            "Use log_density(information)."
        )

    def log_density(self, information: ndarray) -> float:
        """The log density, up to a constant, at a point that has this Fisher information."""
        sign, log_det = np.linalg.slogdet(information)
        return log_det / 2 if sign > 0 else -np.inf


def as_prior(name: Any, l1_ratio: float) -> Prior:
    """The prior that a user named."""
    priors = [Normal(), Laplace(), ElasticNet(l1_ratio), Horseshoe(), Flat(), Jeffreys()]
    for prior in priors:
        if isinstance(name, str) and prior.name == name:
            return prior
    names = ", ".join(repr(prior.name) for prior in priors)
    raise ValueError(f"prior {name!r} is unknown. Use one of {names}.")
