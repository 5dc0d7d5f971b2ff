"""Draws from a posterior, and what users ask of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from ..inputs import as_matrix, as_offset, require_aligned, require_finite
from ..losses import Logistic, PiecewiseLinear, Poisson, Softmax, Squared
from ..results import Linear
from ..threads import even_slices
from .density.priors import Prior
from .intervals import hpd, interval
from .samplers.diagnostics import diagnose
from .summary import Summary, term_names


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Linear):
    """Draws of a linear model, in the columns' own units.

    Attributes
    ----------
    coef : ndarray of shape (chains, draws, p), or (chains, draws, K, p) for softmax
    intercept : ndarray of shape (chains, draws), or (chains, draws, K) for softmax
    dispersion : ndarray of shape (chains, draws)
        φ: σ² for squared loss, the scale for absolute and quantile loss, and 1 for the rest.
    alpha : ndarray of shape (chains, draws), or None for a prior that has none
        On `fit_path`'s scale. It is constant unless it was learnt.
    prior : Prior
    deviation : ndarray of shape (p,)
        The columns' standard deviations: `coef * deviation` are the standardised coefficients.
    """

    dispersion: ndarray
    alpha: ndarray | None
    prior: Prior
    deviation: ndarray
    _rate: ndarray  # the prior's, in each draw
    _scale: ndarray  # what turns a coefficient into the one that the prior acts on
    _factor: ndarray  # 0 for a column with a flat prior, and infinite for one held at 0

    def interval(self, level: float = 0.95, kind: str = "hpd") -> ndarray:
        """A credible interval for each coefficient: (p, 2), or (K, p, 2) for softmax.

        `kind` is "hpd", the shortest single interval, or "equal-tailed". `shrinkpath.hpd` gives a
        set in several pieces.
        """
        return interval(_pooled(self.coef), level, kind)

    def predict(self, X: Any, offset: Any = None) -> ndarray:
        """The posterior mean of each row's mean, quantile or probabilities."""
        return self._by_rows(X, offset, lambda eta: self.loss.inverse_link(eta).mean(axis=0))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "hpd",
        *,
        of: str = "mean",
        offset: Any = None,
        seed: Any = 0,
    ) -> ndarray:
        """An interval for each row: (n, 2), or (n, K, 2) for softmax.

        `of` is "mean", for what `predict` estimates, or "observation", for a new value of y with
        its noise, which `seed` draws. A class is observed as 0 or 1.
        """
        if of not in ("mean", "observation"):
            raise ValueError(f"of is {of!r}. Use 'mean' or 'observation'.")
        rng = np.random.default_rng(seed)

        def ends(scores: ndarray) -> ndarray:
            mean = self.loss.inverse_link(scores)
            return interval(mean if of == "mean" else self._observe(mean, rng), level, kind)

        return self._by_rows(X, offset, ends)

    def classify(self, X: Any, offset: Any = None) -> ndarray:
        """The label of each row that has the highest posterior probability."""
        if self.classes is None:
            return super().classify(X, offset)
        chance = self.predict(X, offset)
        return self.classes[chance.argmax(axis=1) if chance.ndim > 1 else (chance > 0.5) * 1]

    def has_prior_density(self, column: int) -> bool:
        """Whether a column's prior is proper: it is neither unpenalised nor left out."""
        return bool(0 < self._factor[column] < np.inf)

    def prior_density(self, column: int, values: Any) -> ndarray:
        """The prior density of a column's coefficient at some values, in its own units.

        It is averaged over the draws of the prior's strength.
        """
        factor, scale = self._factor[column], self._scale[column]
        if not self.has_prior_density(column):
            raise ValueError(
                f"Column {column} is unpenalised or left out, so its prior has no density to show."
            )
        rates = np.quantile(self._rate, (np.arange(100) + 0.5) / 100)
        coef = np.asarray(values, float)[..., None] * scale
        return self.prior.density(coef, rates, factor).mean(axis=-1) * scale

    def summary(self, level: float = 0.95, kind: str = "hpd") -> Summary:
        """A table of each coefficient's mean, sd, interval, sign and signs of mixing."""
        coef = self.coef.reshape(*self.coef.shape[:2], -1)
        pooled = _pooled(coef)
        lower, upper = interval(pooled, level, kind).T
        sign = np.maximum((pooled > 0).mean(axis=0), (pooled < 0).mean(axis=0))
        mixing = diagnose(coef)
        return Summary(
            self.loss.event,
            term=np.array(term_names(self)),
            mean=pooled.mean(axis=0),
            sd=pooled.std(axis=0, ddof=min(len(pooled) - 1, 1)),
            lower=lower,
            upper=upper,
            p_sign=sign,
            ess=mixing.ess,
            r_hat=mixing.r_hat,
            ess_tail=mixing.ess_tail,
        )

    def plot(self, column: int | str | None = None, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw the intervals by name, or one `column`'s posterior beside its prior.

        Returns the matplotlib axes.
        """
        from ..report.posterior_figures import plot_intervals, plot_marginal

        names = term_names(self)
        if column is None:
            draws = (self.coef * self.deviation).reshape(-1, len(names))
            ends = interval(draws, level, "hpd")
            return plot_intervals(names, np.median(draws, axis=0), ends, level, ax)
        term = _position(column, names)
        draws, j = self.coef.reshape(-1, len(names))[:, term], term % self.coef.shape[-1]
        density = partial(self.prior_density, j) if self.has_prior_density(j) else None
        pieces = hpd(draws, level)
        return plot_marginal(names[term], draws, pieces, level, self.prior.name, density, ax)

    def to_arviz(self) -> Any:
        """The draws as ArviZ data, labelled by column and class."""
        try:
            import arviz
        except ImportError:
            raise ImportError("to_arviz needs ArviZ. Run: pip install arviz") from None
        draws = {"coef": self.coef, "intercept": self.intercept}
        for name, values in (("dispersion", self.dispersion), ("alpha", self.alpha)):
            if values is not None and np.ptp(values) > 0:
                draws[name] = values
        coords: dict[str, Any] = {"term": list(self.names or range(self.coef.shape[-1]))}
        dims = {"coef": ["term"]}
        if self.loss.outputs > 1:
            coords["class"] = self.classes
            dims = {"coef": ["class", "term"], "intercept": ["class"]}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=draws, coords=coords, dims=dims)
        return arviz.from_dict({"posterior": draws}, coords=coords, dims=dims)

    def __repr__(self) -> str:
        chains, draws, *_, p = self.coef.shape
        return (
            f"Posterior({self.loss.description}, {self.prior.name} prior, {p} columns, "
            f"{chains} chains of {draws} draws)"
        )

    def _by_rows(self, X: Any, offset: Any, reduce: Callable[[ndarray], ndarray]) -> ndarray:
        return np.concatenate([reduce(scores) for scores in self._scores_by_rows(X, offset)])

    def _scores_by_rows(self, X: Any, offset: Any) -> Iterator[ndarray]:
        """The draws of the scores, a few rows at a time so that memory stays small."""
        require_aligned(X=X, offset=offset)
        X, _ = as_matrix(X, self.names)
        X, n = X.tocsr() if sparse.issparse(X) else X, X.shape[0]
        require_finite(X, "X")
        offset = None if offset is None else as_offset(offset, n, self.loss.outputs, self.classes)
        for rows in even_slices(n, 1 + n * np.size(self.intercept) // 2_000_000):
            yield _pooled(self.scores(X[rows], None if offset is None else offset[rows]))

    def _observe(self, mean: ndarray, rng: np.random.Generator) -> ndarray:
        """A new observation for each draw of each row's mean."""
        loss, dispersion = self.loss, self.dispersion.reshape(-1, 1)
        if isinstance(loss, Squared):
            return rng.normal(mean, np.sqrt(dispersion))
        if isinstance(loss, PiecewiseLinear):
            _, left, right = loss.pieces(np.zeros(1))
            above, below = rng.standard_exponential((2, *mean.shape))
            return mean - dispersion * (above / left + below / right)
        if isinstance(loss, Poisson):
            return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)
        if isinstance(loss, Logistic | Softmax):
            return (rng.random(mean.shape) < mean).astype(float)
        raise ValueError(f"loss {loss.name!r} has no known noise to draw. Use of='mean'.")


def _position(column: Any, names: list[str]) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if not isinstance(column, Integral) or not 0 <= int(column) < len(names):
        raise ValueError(
            f"column {column!r} is unknown. Give a position under {len(names)}, "
            f"or a name as summary() has it, such as {names[0]!r}."
        )
    return int(column)


def _pooled(draws: ndarray) -> ndarray:
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])
