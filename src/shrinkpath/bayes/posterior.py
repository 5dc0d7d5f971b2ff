"""The posterior whose mode is the penalised fit."""

from numbers import Real
from typing import Any

import numpy as np

from ..kernels.sampling.scale_mixtures import DISPERSION, SCALE
from ..losses import Huber, Loss, Squared
from ..problem import Problem, pose
from ..threads import interruptible, serial_blas
from ..validation.splitting.plans import as_generator
from .checks import as_count, as_dispersion, require_counts, require_factorable, require_room
from .density.priors import Flat, Horseshoe, Laplace, Prior, as_prior
from .draws import Posterior
from .expansion import expanded_sampler
from .samplers.mcmc import Effort
from .samplers.sampler import Sampler

_CROWDED = 0.85  # columns for each row, beyond which the default prior must expect few effects


def posterior(
    X: Any,
    y: Any,
    loss: str | Loss = "squared",
    prior: str | None = None,
    alpha: float | str | None = None,
    l1_ratio: float = 0.5,
    dispersion: float | None = None,
    draws: int = 1000,
    chains: int = 4,
    seed: Any = 0,
    *,
    weights: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    warmup: int | None = None,
    thin: int | None = None,
) -> Posterior:
    """Draw from the posterior proportional to exp(-n objective / φ), or from one of its relatives.

    Parameters
    ----------
    X, y, offset, penalty_factor, standardize, intercept
        As for `fit_path`. A column whose factor is 0 has a flat prior, as the intercept does.
        For a Dask or device array, a loss other than squared gets the normal approximation to its
        likelihood.
    loss : str or Loss
        "squared", "absolute", `Quantile(q)`, "logistic", "softmax", "poisson", or your own `Loss`
        if it is a negative log-likelihood.
    prior : str, optional
        "normal" (ridge), "laplace" (lasso), "elastic-net", "horseshoe", "flat" or "jeffreys". The
        default is Laplace, or the horseshoe where no alpha is given and p is above 0.85 n.
    alpha : float, "evidence" or None
        The strength of the first three priors, on `fit_path`'s scale. "evidence" maximises the
        marginal likelihood. None learns it, with the prior's scale as σ times a half-Cauchy.
    l1_ratio : float
        The elastic net's mixture.
    dispersion : float, optional
        φ: σ² for squared loss, or the scale for absolute and quantile loss. By default it is
        unknown, with the prior 1 / φ.
    draws, chains : int
        The draws kept from each chain, and the number of chains.
    seed : int
        One seed gives one result, on any number of threads.
    weights : array of shape (n,), optional
        Counts: their total is the sample size.
    warmup : int, optional
        The iterations that each chain discards first: by default 100 or 200.
    thin : int, optional
        Keep one iteration in this many, and don't check that the chains have mixed. By default they
        run up to 64 times longer, until every R-hat is under 1.05 and every effective sample size
        is over 100.

    Raises
    ------
    NoOptimumError
        If the posterior is improper, as under a flat prior with p >= n or separable classes.
    ConvergenceError
        If the chains have not mixed by their limit.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 2))
    >>> post = posterior(X, 3 * X[:, 0] + rng.standard_normal(500))
    >>> post.coef.shape
    (4, 1000, 2)
    >>> post.interval()[0].round()
    array([3., 3.])
    """
    problem = pose(
        X,
        y,
        loss=loss,
        l1_ratio=l1_ratio,
        weights=weights,
        offset=offset,
        penalty_factor=penalty_factor,
        standardize=standardize,
        intercept=intercept,
    )
    expanded = not (problem.design.in_memory or isinstance(problem.loss, Squared))
    scaled = expanded and isinstance(problem.loss, Huber)  # its fit's variance gives it a φ
    dispersion = as_dispersion(Squared() if scaled else problem.loss, dispersion)
    require_counts(problem.design)
    chosen = _choose_prior(problem, prior, alpha)
    effort = Effort(
        as_count(draws, "draws"),
        as_count(chains, "chains"),
        None if warmup is None else as_count(warmup, "warmup", 0),
        None if thin is None else as_count(thin, "thin"),
    )
    design, outputs, rng = problem.design, problem.loss.outputs, as_generator(seed)
    require_room(effort.chains * effort.draws * design.p * outputs, "Use fewer draws.")
    require_factorable(min(design.n, np.isfinite(problem.penalty.factor).sum()) * outputs)

    def draw() -> Posterior:
        given = problem, Flat() if alpha == 0 else chosen, dispersion
        level, n = None if isinstance(alpha, str) else alpha, design.total_weight
        with serial_blas():
            sampler = expanded_sampler(*given, level) if expanded else Sampler(*given)
            if alpha == "evidence":
                level = sampler.best_strength(effort, rng) / n
            return _as_posterior(
                sampler, chosen, level, sampler.draw(n * (level or 0.0), effort, rng)
            )

    return interruptible(draw)


def _choose_prior(problem: Problem, name: Any, alpha: Any) -> Prior:
    given = isinstance(alpha, Real) and not isinstance(alpha, bool) and 0 <= float(alpha) < np.inf
    if not (given or alpha is None or (isinstance(alpha, str) and alpha == "evidence")):
        raise ValueError(
            f"alpha is {alpha!r}. Give one number, 0 or more; 'evidence'; or None to learn it."
        )
    if name is None:
        columns = np.isfinite(problem.penalty.factor).sum()
        crowded = alpha is None and columns > _CROWDED * problem.design.total_weight * (1 + 1e-9)
        return Horseshoe() if crowded else Laplace()
    prior = as_prior(name, problem.penalty.l1_ratio)
    if alpha is not None and not prior.takes_alpha:
        raise ValueError(
            f"alpha is {alpha!r}, but prior={name!r} has no alpha. "
            "Leave it out, or use prior='laplace', 'normal' or 'elastic-net'."
        )
    return prior


def _as_posterior(
    sampler: Sampler, prior: Prior, alpha: float | None, values: np.ndarray
) -> Posterior:
    problem, design, coords = sampler.problem, sampler.problem.design, sampler.coords
    coef, intercept = coords.in_original_units(values[..., :DISPERSION])
    dispersion, scale = np.exp(values[..., DISPERSION]), np.exp(values[..., SCALE])
    if sampler.dispersion:
        dispersion[:] = sampler.dispersion
    if alpha is None and coords.shrunk_size:
        rate = 1 / (scale * (prior.l1_ratio + (1 - prior.l1_ratio) * scale))
        alphas = rate * dispersion / design.total_weight
    else:
        alphas = np.full(scale.shape, float(alpha or 0.0))
        rate = alphas * design.total_weight / dispersion
    factor = np.full(design.p, np.inf)
    factor[coords.free], factor[coords.shrunk] = 0.0, problem.penalty.factor[coords.shrunk]
    return Posterior(
        coef,
        intercept,
        prior.l1_ratio,
        None,
        problem.loss,
        problem.names,
        design.offset is not None,
        dispersion,
        alphas if prior.takes_alpha else None,
        prior,
        design.scaling.deviation,
        rate,
        design.scaling.scale,
        factor,
    )
