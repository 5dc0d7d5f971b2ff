"""Expected squared error, split into noise, squared bias and variance by refitting many times.

The decomposition is that of Geman, Bienenstock and Doursat (1992).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from ..inputs import Matrix, as_matrix, as_vector, as_weights, require_aligned
from ..losses import Loss
from ..path import fit_path
from ..polynomial import Polynomial
from ..problem import pose
from ..threads import checkpoint, even_slices
from .degree import as_degrees
from .splitting.plans import as_generator

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEST_ROWS, _TEST_ENTRIES = 5000, 20_000_000  # at most: more steady the parts, and slow each fit
_BATCHES = 10  # of repeats; leaving each out in turn gives the standard errors


@dataclass(frozen=True)
class Scenario:
    """A known truth: `sample(rng)` draws a design, `mean(X)` is E[y | X], and noise is normal.

    Examples
    --------
    >>> Scenario(lambda rng: rng.random((30, 1)), lambda X: np.sin(X[:, 0]), 0.1).noise_sd
    0.1
    """

    sample: Callable[[np.random.Generator], Any]
    mean: Callable[[Any], Any]
    noise_sd: float

    def __post_init__(self) -> None:
        if not (callable(self.sample) and callable(self.mean)):
            raise ValueError("A Scenario's sample and mean must be functions, of rng and of X.")
        if not 0 <= self.noise_sd < np.inf:
            raise ValueError(f"noise_sd is {self.noise_sd!r}. Use a finite number, 0 or more.")

    def truth(self, X: Any) -> ndarray:
        return as_vector(self.mean(X), "mean(X)", np.shape(X)[0])

    def draw(self, rng: np.random.Generator) -> tuple[Any, ndarray]:
        """A design and its noisy target."""
        X = self.sample(rng)
        return X, rng.normal(self.truth(X), self.noise_sd)


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance:
    """The parts of the expected squared error, with one entry per alpha or per degree.

    Attributes
    ----------
    alphas, degrees : ndarrays
        `degrees` is None unless it is what varies.
    bias2, noise : ndarrays, or None for real data, which shows only their sum
    bias2_and_noise, variance, total : ndarrays
    monte_carlo : ndarray
        What the finite number of repeats had added to the squared bias. It has been taken off.
    bias2_se, variance_se : ndarrays
        The standard errors that the finite number of repeats leaves.
    """

    alphas: ndarray
    degrees: ndarray | None
    bias2: ndarray | None
    noise: ndarray | None
    bias2_and_noise: ndarray
    variance: ndarray
    total: ndarray
    monte_carlo: ndarray
    bias2_se: ndarray
    variance_se: ndarray

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Stack the parts against alpha or degree, and return the axes."""
        from ..report.path_figures import plot_parts

        parts = {"squared bias + noise": self.bias2_and_noise}
        if self.bias2 is not None and self.noise is not None:
            # Under a large variance, a bias that the repeats can't tell from 0 would be a spike.
            bias2 = self.bias2 * (self.bias2 > 3 * self.bias2_se)
            parts = {"noise": self.noise, "squared bias": bias2}
        parts["variance"] = self.variance
        along = self.alphas if self.degrees is None else self.degrees
        return plot_parts(along, self.degrees is not None, parts, self.total, ax)

    def __repr__(self) -> str:
        k = self.total.argmin()
        where = (
            f"alpha {self.alphas[k]:.4g}" if self.degrees is None else f"degree {self.degrees[k]}"
        )
        rest = f"squared bias + noise {self.bias2_and_noise[k]:.4g}"
        if self.bias2 is not None and self.noise is not None:
            rest = f"noise {self.noise[k]:.4g} + squared bias {self.bias2[k]:.4g}"
        return f"BiasVariance(least at {where}: {rest} + variance {self.variance[k]:.4g})"


def bias_variance(
    scenario: Scenario | tuple[Any, Any],
    repeats: int = 200,
    seed: Any = 0,
    degrees: Any = None,
    **path_options: Any,
) -> BiasVariance:
    """Split the expected squared error into its parts, along alpha or along degree.

    Parameters
    ----------
    scenario : Scenario, or a pair (X, y)
        Each repeat fits a fresh draw, and is measured at further designs. For real data each fits
        a bootstrap sample, and is measured on the rows that it left out.
    repeats, seed : int
    degrees : list of int, optional
        Vary the degree of a polynomial in every column, at one alpha (by default 0).
    **path_options
        Those of `fit_path`, except `offset`. A count of alphas is laid out on one pilot draw.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((60, 5))
    >>> parts = bias_variance(Scenario(lambda rng: X, lambda X: X[:, 0], 1), alphas=[0])
    >>> np.round([parts.bias2, parts.variance, parts.total], 1).ravel()
    array([0. , 0.1, 1.1])
    """
    if not isinstance(repeats, Integral) or repeats < 4:
        raise ValueError(f"repeats is {repeats!r}. Use 4 or more; the default is 200.")
    if path_options.get("offset") is not None:
        raise ValueError("offset has no values for further rows. Subtract it from the target.")
    if degrees is not None:
        degrees, path_options = as_degrees(degrees), {"alphas": [0]} | path_options
        if np.shape(path_options["alphas"]) != (1,):
            raise ValueError("alphas must be one value while degrees vary, such as alphas=[0.1].")
    first, second, *streams = as_generator(seed).spawn(repeats + 2)
    weights = path_options.pop("weights", None)
    if isinstance(scenario, Scenario):
        trials: _Simulation | _Bootstrap = _Simulation(scenario, weights, first)
    elif isinstance(scenario, tuple) and len(scenario) == 2:
        trials = _Bootstrap(*scenario, weights, first)
    else:
        raise ValueError(f"scenario is {scenario!r:.60}. Give a Scenario, or a pair (X, y).")

    predict = partial(_fit_and_predict, trials, degrees, path_options)
    pilot = trials.pilot(second)
    problem = pose(*pilot[:2], loss=path_options.get("loss", "squared"))
    if problem.loss.classes is not None:
        raise ValueError(
            f"loss is {problem.loss.name}, but the parts are those of a number's error."
        )
    linear = degrees is None and type(problem.loss).inverse_link is Loss.inverse_link
    if linear and isinstance(trials, _Simulation):
        trials.condense()
    alphas = predict(*pilot)[0]
    if degrees is None and path_options.get("budgets") is None:
        path_options["alphas"] = alphas

    def batch(part: slice) -> ndarray:
        """For each fit and test row: how many errors there are, their sum and that of squares."""
        sums = np.zeros((3, len(alphas), len(trials.target)))
        for rng in streams[part]:
            checkpoint()
            *training, unseen = trials.draw(rng)
            errors = (predict(*training)[1] - trials.target) * unseen
            sums[0] += unseen
            sums[1] += errors
            sums[2] += np.square(errors, out=errors)
        return sums

    batches = problem.design.map(batch, even_slices(repeats, _BATCHES))
    noise_sd = scenario.noise_sd if isinstance(scenario, Scenario) else None
    return _decompose(batches, trials.weights, noise_sd, alphas, degrees)


def _decompose(
    batches: list[ndarray], weights: ndarray, noise_sd: float | None, alphas: ndarray, degrees: Any
) -> BiasVariance:
    """The parts from each batch's sums, with standard errors from a jackknife over batches."""
    sums = np.sum(batches, axis=0)
    bias2, variance, monte_carlo = _parts(sums, weights)
    others = np.array([_parts(sums - part, weights) for part in batches])
    errors = others.std(axis=0) * np.sqrt(len(batches) - 1)
    bias2 = np.maximum(bias2, 0)
    noise = None if noise_sd is None else np.full(len(alphas), noise_sd**2.0)
    both = bias2 if noise is None else bias2 + noise
    return BiasVariance(
        alphas,
        None if degrees is None else np.array(degrees),
        None if noise is None else bias2,
        noise,
        both,
        variance,
        both + variance,
        monte_carlo,
        *errors[:2],
    )


def _fit_and_predict(
    trials: Any, degrees: list[int] | None, options: dict[str, Any], X: Any, y: Any, weights: Any
) -> tuple[ndarray, ndarray]:
    """The alphas of some rows' fits, and their predictions for the test rows."""
    if degrees is None:
        path = fit_path(Matrix(X, trials.names), y, weights=weights, **options)
        return path.alphas, path.predict(trials.X)
    seen = X if weights is None else X[np.flatnonzero(weights)]
    basis = Polynomial.learn(seen, degrees[-1])  # a lower degree's terms come first
    train, test = basis.expand(X), basis.expand(trials.X)
    widths = np.searchsorted(basis.degrees, degrees, "right")
    paths = [fit_path(train[:, :k], y, weights=weights, **options) for k in widths]
    predictions = [path.predict(test[:, :k]) for path, k in zip(paths, widths, strict=True)]
    return np.hstack([path.alphas for path in paths]), np.vstack(predictions)


def _parts(sums: ndarray, weights: ndarray) -> ndarray:
    """The squared mean error less its Monte Carlo part, the variance, and that part."""
    measured = sums[0, 0] > 1
    if not measured.any():
        raise ValueError("No row was left out of two samples. Use more repeats, or more rows.")
    count, first, second = sums[:, :, measured]
    variance = np.maximum(second - first**2 / count, 0) / (count - 1)
    table = np.array([(first / count) ** 2 - variance / count, variance, variance / count])
    return np.average(table, axis=2, weights=weights[measured])


class _Simulation:
    """Fresh draws, measured against the truth at further designs."""

    def __init__(self, scenario: Scenario, weights: Any, rng: np.random.Generator) -> None:
        self.scenario, self.given = scenario, weights
        designs = [scenario.sample(rng), scenario.sample(rng)]
        one, self.names = as_matrix(designs[0])
        other = as_matrix(designs[1], self.names).values
        rows = min(_TEST_ROWS, _TEST_ENTRIES // max(one.shape[1], 1))
        fixed = one.shape == other.shape and not (one != other).sum()
        if fixed or one.shape[0] >= rows:
            del designs[1]
        else:
            designs += [scenario.sample(rng) for _ in range(rows // max(one.shape[0], 1) - 2)]
        stack = sparse.vstack if sparse.issparse(one) else np.vstack
        self.X = stack([as_matrix(X, self.names).values for X in designs])
        self.target = np.hstack([scenario.truth(X) for X in designs])
        self.weights = np.ones(len(self.target))

    def condense(self) -> None:
        """Swap the test rows for a few with the same means and covariances.

        Every part of a linear prediction's error depends on those alone.
        """
        if isinstance(self.X, ndarray) and 4 * self.X.shape[1] < len(self.X):
            rows = np.column_stack([self.X, self.target])
            centre = rows.mean(axis=0)
            root = np.linalg.qr(rows - centre, "r") * np.sqrt(rows.shape[1] / len(rows))
            rows = centre + np.vstack([root, -root])
            self.X, self.target, self.weights = rows[:, :-1], rows[:, -1], np.ones(len(rows))

    def pilot(self, rng: np.random.Generator) -> tuple[Any, ndarray, Any]:
        X, y = self.scenario.draw(rng)
        return as_matrix(X, self.names).values, y, self.given

    def draw(self, rng: np.random.Generator) -> tuple[Any, ...]:
        return *self.pilot(rng), 1.0


class _Bootstrap:
    """Samples of real rows, measured against the targets of those left out."""

    def __init__(self, X: Any, y: Any, weights: Any, rng: np.random.Generator) -> None:
        require_aligned(X=X, y=y, weights=weights)
        X, self.names = as_matrix(X)
        X, n = X.tocsr() if sparse.issparse(X) else X, X.shape[0]
        y = as_vector(y, "y", n)
        weights = np.ones(n) if weights is None else as_weights(weights, n)
        self.data, self.rows = (X, y, weights), np.flatnonzero(weights)
        self.tested = rng.permutation(self.rows)[:_TEST_ROWS]
        self.X, self.target, self.weights = (values[self.tested] for values in self.data)

    def pilot(self, _: np.random.Generator) -> tuple[Any, ndarray, Any]:
        return self.data

    def draw(self, rng: np.random.Generator) -> tuple[Any, ...]:
        X, y, weights = self.data
        counts = np.bincount(rng.choice(self.rows, len(self.rows)), minlength=len(y))
        return X, y, weights * counts, counts[self.tested] == 0
