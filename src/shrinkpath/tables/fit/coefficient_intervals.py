"""A 95% interval for each coefficient, by the soundest method that the loss and the size allow."""

from typing import Any

import numpy as np
from scipy import special

from ...bayes import Posterior, bayesian_bootstrap, normal_approximation, posterior
from ...errors import ConvergenceError, NoOptimumError
from ..columns.records import Records
from .procedure import Trained

_MOST_FACTORED = 1000  # a posterior's every draw factors a matrix of this side or less
_MANY, _MOST_DECOMPOSED = 300, 2500  # terms; under a normal prior, one matrix serves all draws
_SAMPLING: dict[str, Any] = {"draws": 500, "chains": 4}
_RESAMPLES = 200
_ENDS = np.array([0.025, 0.975])


def coefficient_intervals(trained: Trained, rows: Records, seed: int) -> tuple[np.ndarray, str]:
    """Return the intervals, (2, scores, width) in original units, and say what they are."""
    target, problem = trained.target, trained.tuning.problem
    X, y, loss = problem.design.X, target.for_solver(rows.y), problem.loss
    options: dict[str, Any] = {"loss": loss, "weights": rows.weights}

    if target.loss in ("huber", "hinge"):
        reason = f"{target.loss} loss has no likelihood"
    elif target.loss == "squared" and _MANY < X.shape[1] <= min(len(y) / 5, _MOST_DECOMPOSED):
        # So many rows leave the prior's shape little to say, and this one needs no chain.
        return _credible(
            posterior(X, y, prior="normal", seed=seed, **_SAMPLING, **options), trained
        )
    elif min(X.shape) * loss.outputs > _MOST_FACTORED:
        reason = "there are too many terms for the posterior"
    elif (bounds := _normal_bounds(trained, X, y, options)) is not None:
        return bounds, "95% credible, by the normal approximation, as the rows outweigh any prior"
    else:
        try:
            post = posterior(X, y, seed=seed, **_SAMPLING, **options)
        except ConvergenceError:
            reason = "the posterior could not be sampled"
        else:
            return _credible(post, trained)

    options |= {"alphas": [trained.tuning.alpha], "l1_ratio": problem.penalty.l1_ratio}
    draws = bayesian_bootstrap(X, y, _RESAMPLES, seed, **options).coef
    caveat = "it is too narrow for shrunken effects"
    return _central(draws, trained), f"the Bayesian bootstrap, as {reason}; {caveat}"


def sharded_intervals(trained: Trained, seed: int) -> tuple[np.ndarray, str]:
    """The same for streamed rows, from moments or from a normal approximation."""
    problem = trained.tuning.problem
    prior = "normal" if problem.design.p * problem.loss.outputs > _MOST_FACTORED else None
    post = posterior(problem.design.X, None, problem.loss, prior, seed=seed, **_SAMPLING)
    bounds, method = _credible(post, trained)
    return bounds, method + ", by the normal approximation" * (trained.target.loss != "squared")


def _credible(post: Posterior, trained: Trained) -> tuple[np.ndarray, str]:
    prior = "Laplace (lasso)" if post.prior.name == "laplace" else post.prior.name
    return _central(post.coef, trained), f"95% credible, under a {prior} prior"


def _central(draws: np.ndarray, trained: Trained) -> np.ndarray:
    draws = trained.as_effects(draws.reshape(-1, *trained.line[1].shape) * trained.target.scale)
    return np.quantile(draws, _ENDS, axis=0)


def _normal_bounds(trained: Trained, X: Any, y: np.ndarray, options: Any) -> np.ndarray | None:
    """Return the normal approximation's intervals, where sampling would only repeat them."""
    target, encoding = trained.target, trained.encoding
    if target.loss == "squared":  # its draws cost the same at any number of rows
        return None
    telling = np.bincount(y).min() if target.classes else np.count_nonzero(y)
    rarest = min((min(feature.shares) for feature in encoding.categories), default=1.0)
    many = len(y) >= 50_000
    if telling < 100 * (encoding.width + 1) or (rarest * telling < 30 and not many):
        return None
    try:
        normal = normal_approximation(X, y, **options)
    except NoOptimumError:
        return None
    # The prior's scale is learnt as about the mean effect, so it is flat across a narrow peak.
    sd = trained.tuning.problem.design.scaling.deviation
    if not many and np.max(normal.se * sd) > 0.15 * np.mean(np.abs(normal.coef) * sd):
        return None
    size, shape = normal.coef.size, trained.line[1].shape
    change = trained.as_effects(np.eye(size).reshape(size, *shape)).reshape(size, size)
    variance = np.sum(change * (normal.covariance[:size, :size] @ change), axis=0)
    ends = normal.coef.ravel() @ change + np.outer(special.ndtri(_ENDS), np.sqrt(np.abs(variance)))
    return ends.reshape(2, *shape) * target.scale
