"""The classic overfitting experiment: polynomials fitted to a few noisy points of a cosine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from ..path import fit_path
from ..polynomial import Polynomial
from ..results import Fit
from ..threads import cached_property
from ..validation import BiasVariance, DegreeValidation, Scenario, bias_variance, cv_degree, cv_path
from ..validation.splitting.plans import as_generator

HIGHEST = 20
SHOWN = (1, 3, 9, HIGHEST)
MOST_POINTS = 10_000
_REPEATS = 100


def truth(x: ndarray) -> ndarray:
    return np.cos(1.5 * np.pi * x[:, 0])


def monomials(x: ndarray) -> ndarray:
    """x to x²⁰. The penalties act on their coefficients, which are those that blow up."""
    return x ** np.arange(1, HIGHEST + 1)


@dataclass(frozen=True, eq=False)
class Example:
    """One polynomial fitted to the training points, with its mean squared errors."""

    name: str
    expand: Callable[[ndarray], ndarray]
    fit: Fit
    coefficients: ndarray  # of 1, x, x² and so on
    training: float
    validation: float

    def predict(self, x: ndarray) -> ndarray:
        return self.fit.predict(self.expand(x))


class Study:
    """`points` training points and as many for validation. Each part is run when first used."""

    def __init__(self, points: int = 30, noise: float = 0.1, seed: int = 0) -> None:
        if not HIGHEST < points <= MOST_POINTS:
            raise ValueError(
                f"--points is {points}. Use {HIGHEST + 1} to {MOST_POINTS:,}: "
                f"degree {HIGHEST} has {HIGHEST + 1} coefficients."
            )
        if not 0 <= noise <= 1e6:
            raise ValueError(f"--noise is {noise:g}. Use a standard deviation from 0 to 1e6.")
        self.points, self.noise, self.seed = points, noise, seed
        self.scenario = Scenario(lambda rng: rng.random((points, 1)), truth, noise)
        rng = as_generator(seed)
        self.train, self.validation = self.scenario.draw(rng), self.scenario.draw(rng)
        self._x, self._y = map(np.concatenate, zip(self.train, self.validation, strict=True))
        self._split = [(np.arange(points), points + np.arange(points))]

    @cached_property
    def by_degree(self) -> DegreeValidation:
        """Least squares at every degree. Its training error is that of the training points."""
        found = cv_degree(self._x, self._y, range(1, HIGHEST + 1), cv=self._split, alphas=[0])
        return replace(found, training=np.array([fit.training for fit in self.least_squares]))

    @cached_property
    def least_squares(self) -> list[Example]:
        bases = (Polynomial.learn(self.train[0], d) for d in range(1, HIGHEST + 1))
        return [self._example(f"degree {d}", basis, 0, 0) for d, basis in enumerate(bases, 1)]

    @cached_property
    def tamed(self) -> list[Example]:
        """Ridge and the lasso at the highest degree, at the alphas that validation chooses."""
        examples = []
        for name, ratio in (("ridge", 0), ("lasso", 1)):
            cv = cv_path(
                monomials(self._x), self._y, self._split, l1_ratio=ratio, standardize=False
            )
            examples.append(self._example(name, None, cv.best.alpha, ratio))
        return examples

    @property
    def shown(self) -> list[Example]:
        return [self.least_squares[degree - 1] for degree in SHOWN]

    @cached_property
    def parts_by_degree(self) -> BiasVariance:
        return bias_variance(self.scenario, _REPEATS, self.seed, range(1, HIGHEST + 1))

    @cached_property
    def parts_by_alpha(self) -> BiasVariance:
        """For ridge at the highest degree."""
        scenario = Scenario(lambda rng: monomials(self.scenario.sample(rng)), truth, self.noise)
        alphas = np.geomspace(1e1, 1e-9, 41)
        return bias_variance(
            scenario, _REPEATS, self.seed, alphas=alphas, l1_ratio=0, standardize=False
        )

    def _example(self, name: str, basis: Polynomial | None, alpha: float, ratio: float) -> Example:
        expand = basis.expand if basis else monomials
        fit = fit_path(
            expand(self.train[0]), self.train[1], l1_ratio=ratio, alphas=[alpha], standardize=False
        )[0]
        intercept, coef = basis.monomials(fit) if basis else (fit.intercept, fit.coef)
        errors = (
            float(np.mean((y - fit.predict(expand(x))) ** 2))
            for x, y in (self.train, self.validation)
        )
        return Example(name, expand, fit, np.append(intercept, coef), *errors)
