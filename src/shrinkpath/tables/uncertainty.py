"""A 95% interval for each coefficient, by the soundest method that the loss and the size allow."""

from typing import Any

import numpy as np

from .. import bayes
from ..errors import ConvergenceError
from .plan import Rows
from .procedure import Trained

_MOST_FACTORED = 1000  # a posterior's every draw factors a matrix of this side or less
_DRAWS, _CHAINS, _RESAMPLES = 500, 4, 200
_PRIORS = {"laplace": "Laplace (lasso)"}


def coefficient_intervals(trained: Trained, rows: Rows, seed: int) -> tuple[np.ndarray, str]:
    """Return the intervals, (2, scores, width) in original units, and say what they are."""
    target, solver = trained.target, trained.tuning.curve.solver
    X, loss = solver.design.X, solver.problem.loss
    y = rows.y.astype(np.intp) if target.classes else rows.y / target.scale
    options: dict[str, Any] = {"loss": loss, "weights": rows.weights, "seed": seed}

    if target.loss in ("huber", "hinge"):
        reason = f"{target.loss} loss has no likelihood"
    elif min(X.shape) * loss.outputs > _MOST_FACTORED:
        reason = "there are too many terms for the posterior"
    else:
        try:
            post = bayes.posterior(X, y, draws=_DRAWS, chains=_CHAINS, **options)
        except ConvergenceError:
            reason = "the posterior could not be sampled"
        else:
            prior = _PRIORS.get(post.prior.name, post.prior.name)
            return _central(post.coef, trained), f"95% credible, under a {prior} prior"

    alphas = [trained.alpha]
    boot = bayes.bayesian_bootstrap(
        X, y, _RESAMPLES, l1_ratio=trained.l1_ratio, alphas=alphas, **options
    )
    caveat = "it is too narrow for shrunken effects"
    return _central(boot.coef, trained), f"the Bayesian bootstrap, as {reason}; {caveat}"


def _central(draws: np.ndarray, trained: Trained) -> np.ndarray:
    draws = trained.as_effects(draws.reshape(-1, *trained.line[1].shape) * trained.target.scale)
    return np.quantile(draws, [0.025, 0.975], axis=0)
