"""Losses. Each is written once, and serves as objective, metric and likelihood.

`y` is the encoded target and `eta` the linear score. `eta` may have leading axes, one fit each.
Under softmax, the last axis of both is the class.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy import ndarray
from scipy import special

from .inputs import as_labels, as_vector
from .kernels import losses as formulas
from .text import printable

# The share that an outcome gets where a resample lacks it, which keeps its score finite.
_UNSEEN = 1e-6


class Loss:
    """A smooth convex loss. Subclass it, with `value` and `gradient_hessian`, to fit your own.

    Examples
    --------
    >>> class Gamma(Loss):
    ...     def value(self, y, eta):
    ...         return y * np.exp(-eta) + eta
    ...     def gradient_hessian(self, y, eta):
    ...         ratio = y * np.exp(-eta)
    ...         return 1 - ratio, ratio
    ...     def inverse_link(self, eta):
    ...         return np.exp(eta)
    >>> Gamma().perfect(np.array([1.0, np.e])).round(6)
    array([1., 2.])
    """

    classes: ndarray | None = None  # a classifier's labels, in sort order
    may_fall_for_ever: ClassVar[bool] = True  # as a score grows, so that no optimum need exist

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def event(self) -> str | None:
        """Of two classes with one score, the one that a higher score favours, fit to be shown."""
        if self.classes is None or self.outputs > 1:
            return None
        label = self.classes[-1]
        return printable(repr(str(label)) if isinstance(label, str) else label, 60)

    @property
    def description(self) -> str:
        return f"{self.name} loss" + (f" for the event {self.event}" if self.event else "")

    @property
    def outputs(self) -> int:
        """The number of scores per row."""
        return 1

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        """The loss of each row."""
        raise TypeError(f"loss {type(self).__name__} has no value(y, eta) method. Define one.")

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        """The first and second derivatives of `value` in `eta`."""
        raise TypeError(
            f"loss {type(self).__name__} has no gradient_hessian(y, eta) method. Define one."
        )

    def inverse_link(self, eta: ndarray) -> ndarray:
        """The prediction for a score."""
        return eta

    def link(self, mean: ndarray) -> ndarray:
        """The score at which to start the search for a target with this mean."""
        eta, _, found = self._minimise(mean)
        if not found:
            return np.zeros_like(mean)
        slope, curvature = self.gradient_hessian(mean, eta)  # a last step, too small for `value`
        return eta - slope / np.maximum(curvature, 1e-300)

    def perfect(self, y: ndarray) -> ndarray:
        """The least loss that any score gives each row."""
        return self._minimise(y)[1]

    def _minimise(self, y: ndarray) -> tuple[ndarray, ndarray, bool]:
        """Each row's best score and its loss there, and whether all were found."""
        eta, reach = np.zeros(len(y)), np.ones(len(y))
        with np.errstate(all="ignore"):
            least = self.value(y, eta)
            for _ in range(100):  # Newton steps, each within a radius that grows while they succeed
                gradient, hessian = self.gradient_hessian(y, eta)
                full = gradient / np.maximum(hessian, 1e-300)
                if gradient @ full <= 1e-14 * np.abs(least).sum():
                    return eta, least, True
                step = np.minimum(np.maximum(full, -reach), reach)
                trial = self.value(y, eta - step)
                better = trial < least
                eta, least = np.where(better, eta - step, eta), np.fmin(trial, least)
                reach = np.abs(step) * (0.25 + 3.75 * better)
        return eta, least, False

    def check(self, y: ndarray) -> None:
        """Raise ValueError if the target is outside the loss's domain."""

    def encode(self, y: Any, count: int, rows: ndarray) -> tuple[Self, ndarray]:
        """Check a user's target of `count` values; return the loss for it, and its `rows`."""
        values = as_vector(y, "y", count)[rows]
        self.check(values)
        return self, values

    def soften(self, y: ndarray) -> ndarray:
        """Make a resample's target one that has an optimum, even if it lacks an outcome."""
        return y


@dataclass(frozen=True)
class Squared(Loss):
    """Half the squared error: the mean, under Gaussian noise."""

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        return (y - eta) ** 2 / 2

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        return eta - y, np.ones_like(eta)

    def link(self, mean: ndarray) -> ndarray:
        return mean

    def perfect(self, y: ndarray) -> ndarray:
        return np.zeros(len(y))


@dataclass(frozen=True)
class Huber(Loss):
    """Squared loss for residuals within `delta`, and linear beyond: a centre that resists outliers.

    By default `delta` is 1.345 robust standard deviations of the residuals.

    Examples
    --------
    >>> Huber(1.0).value(np.array([0.5, 3.0]), np.zeros(2))
    array([0.125, 2.5  ])
    """

    delta: float | None = None
    may_fall_for_ever: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.delta is not None and not 0 < self.delta < np.inf:
            raise ValueError(
                f"Huber's delta must be positive and finite, got {self.delta}. "
                "Leave it out to follow the residuals' scale."
            )

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        size = np.abs(y - eta)
        inner = np.minimum(size, self._width)
        return inner * (size - inner / 2)

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        return formulas.huber(y, eta, self._width)

    def link(self, mean: ndarray) -> ndarray:
        return mean

    def perfect(self, y: ndarray) -> ndarray:
        return np.zeros(len(y))

    @property
    def _width(self) -> float:
        if self.delta is None:
            raise ValueError("This Huber loss has no delta yet. Give one, or use a fit's loss.")
        return self.delta


@dataclass(frozen=True)
class Poisson(Loss):
    """Counts or rates with a log link: exp(eta) - y eta, for y >= 0."""

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        return formulas.poisson_value(y, eta)

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        return formulas.poisson(y, eta)

    def inverse_link(self, eta: ndarray) -> ndarray:
        return np.exp(eta)

    def link(self, mean: ndarray) -> ndarray:
        return np.log(mean)

    def perfect(self, y: ndarray) -> ndarray:
        return y - special.xlogy(y, y)

    def check(self, y: ndarray) -> None:
        if y.min() < 0:
            raise ValueError(
                f"y has the negative value {y.min():g}, but Poisson loss is for counts. "
                "Correct it, or use loss='squared'."
            )
        if y.max() == 0:
            raise ValueError("y is 0 in every row. Poisson loss needs at least one positive count.")

    def soften(self, y: ndarray) -> ndarray:
        return y if y.any() else y + _UNSEEN


@dataclass(frozen=True, eq=False)
class Classifier(Loss):
    """A loss for labels. Two classes are encoded as 0 and 1."""

    classes: ndarray | None = field(default=None, repr=False)
    most_classes: ClassVar[int] = 2

    def encode(self, y: Any, count: int, rows: ndarray) -> tuple[Self, ndarray]:
        classes, codes = as_labels(y, count, rows)
        self.check_classes(classes)
        loss = replace(self, classes=classes)
        return loss, loss.from_codes(codes)

    def check_classes(self, classes: ndarray) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. "
                f"Give rows of at least two classes for {self.name} loss."
            )
        if len(classes) > self.most_classes:
            raise ValueError(
                f"y has {len(classes)} classes ({classes[:3].tolist()} and so on), but {self.name} "
                f"loss takes at most {self.most_classes}. Use loss='softmax' for up to "
                f"{Softmax.most_classes} classes, or loss='squared' for numbers."
            )

    def from_codes(self, codes: ndarray) -> ndarray:
        """The encoded target, from each row's position in `classes`."""
        return codes.astype(float)

    def decide(self, eta: ndarray) -> ndarray:
        """The position in `classes` of the likeliest label."""
        return (eta > 0).astype(np.intp)

    def perfect(self, y: ndarray) -> ndarray:
        return np.zeros(len(y))


class Logistic(Classifier):
    """Log loss for two classes."""

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        return formulas.logistic_value(y, eta)

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        return formulas.logistic(y, eta)

    def inverse_link(self, eta: ndarray) -> ndarray:
        return formulas.sigmoid(eta)

    def link(self, mean: ndarray) -> ndarray:
        return special.logit(mean)

    def soften(self, y: ndarray) -> ndarray:
        return y if y.min() < y.max() else np.clip(y, _UNSEEN, 1 - _UNSEEN)


class Softmax(Classifier):
    """Cross-entropy for any number of classes, encoded one-hot."""

    most_classes = 1000

    @property
    def outputs(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        eta = eta - eta.max(axis=-1, keepdims=True)
        return np.log(np.exp(eta).sum(axis=-1)) - (y * eta).sum(axis=-1)

    def gradient_hessian(self, y: ndarray, eta: ndarray) -> tuple[ndarray, ndarray]:
        """The gradient, and the probabilities p that give a row's Hessian, diag(p) - p p'."""
        probability = self.inverse_link(eta)
        gradient = probability - y
        gradient -= y * gradient.sum(axis=-1, keepdims=True)  # restores the digits of 1 - p
        return gradient, probability

    def inverse_link(self, eta: ndarray) -> ndarray:
        odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    def link(self, mean: ndarray) -> ndarray:
        return np.log(mean)

    def from_codes(self, codes: ndarray) -> ndarray:
        return (np.arange(self.outputs)[:, None] == codes).astype(float).T

    def decide(self, eta: ndarray) -> ndarray:
        return eta.argmax(axis=-1)

    def soften(self, y: ndarray) -> ndarray:
        unseen = _UNSEEN * ~y.any(axis=0)
        return y * (1 - unseen.sum()) + unseen if unseen.any() else y


class PiecewiseLinear(Loss):
    """A loss of two straight lines that meet at zero loss."""

    def pieces(self, y: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        """For each row: the score at the kink, and the slopes to its left and right."""
        raise NotImplementedError

    def value(self, y: ndarray, eta: ndarray) -> ndarray:
        kink, left, right = self.pieces(y)
        return np.maximum(left * (eta - kink), right * (eta - kink))

    def perfect(self, y: ndarray) -> ndarray:
        return np.zeros(len(y))


@dataclass(frozen=True)
class Absolute(PiecewiseLinear):
    """The absolute error: the median, under Laplace noise."""

    def pieces(self, y: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        return y, np.full(len(y), -1.0), np.ones(len(y))


@dataclass(frozen=True)
class Quantile(PiecewiseLinear):
    """The check loss, whose fit is the `q`-quantile.

    Examples
    --------
    >>> Quantile(0.9).value(np.array([1.0, -1.0]), np.zeros(2))
    array([0.9, 0.1])
    """

    q: float

    def __post_init__(self) -> None:
        if not 0 < self.q < 1:
            raise ValueError(f"Quantile's q must be in (0, 1), got {self.q}. The median is 0.5.")

    def pieces(self, y: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        return y, np.full(len(y), -self.q), np.full(len(y), 1 - self.q)


class Hinge(PiecewiseLinear, Classifier):
    """The support vector machine's loss, max(0, 1 - s eta), for s = ±1."""

    def pieces(self, y: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        return 2 * y - 1, -y, 1 - y


NAMED: dict[str, Loss] = {
    loss.name: loss
    for loss in (Squared(), Absolute(), Huber(), Logistic(), Hinge(), Softmax(), Poisson())
}


def compiled_form(loss: Loss) -> tuple[int, float] | None:
    """The `kind` and `delta` by which kernels know a built-in loss. A subclass has none."""
    if type(loss) is Huber:
        return formulas.HUBER, float(loss._width)
    kinds = {Logistic: formulas.LOGISTIC, Poisson: formulas.POISSON, Softmax: formulas.SOFTMAX}
    return (kinds[type(loss)], 0.0) if type(loss) in kinds else None


def as_loss(loss: str | Loss | type[Loss]) -> Loss:
    """The loss that a user named or gave."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type) and issubclass(loss, Loss) and loss is not Quantile:
        return loss()
    if isinstance(loss, str) and loss in NAMED:
        return NAMED[loss]
    raise ValueError(
        f"loss {loss!r} is unknown. Use one of {', '.join(map(repr, NAMED))}, "
        "shrinkpath.Quantile(q), shrinkpath.Huber(delta), or a shrinkpath.Loss subclass."
    )
