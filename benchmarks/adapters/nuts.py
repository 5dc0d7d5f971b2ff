"""NumPyro's NUTS on the lasso posterior: `python nuts.py FOLDER`, in NumPyro's own environment.

It reads `job.npz` and writes `draws.npz`. Each chain has a core of its own, and NUTS keeps its
defaults, single precision among them.
"""

import os
import sys
from pathlib import Path
from time import perf_counter

import jax
import numpy as np
import numpyro
from numpyro import distributions, infer

WARMUP, DRAWS = 500, 1000


def model(X, y, loss, alpha):
    """The posterior exp(-n objective / φ), with the prior 1 / φ for squared loss."""
    anywhere = distributions.ImproperUniform(distributions.constraints.real, (), ())
    dispersion = jax.numpy.exp(numpyro.sample("log_phi", anywhere)) if loss == "squared" else 1.0
    prior = distributions.Laplace(0.0, dispersion / (len(y) * alpha))
    eta = numpyro.sample("intercept", anywhere) + X @ numpyro.sample(
        "coef", prior.expand(X.shape[1:])
    )
    if loss == "squared":
        numpyro.sample("y", distributions.Normal(eta, dispersion**0.5), obs=y)
    else:
        numpyro.sample("y", distributions.Bernoulli(logits=eta), obs=y)


def main(folder):
    chains = min(len(os.sched_getaffinity(0)), 4)
    numpyro.set_host_device_count(chains)
    job = np.load(folder / "job.npz")
    X, y = jax.numpy.asarray(job["X"]), jax.numpy.asarray(job["y"])
    kernel = infer.NUTS(lambda: model(X, y, str(job["loss"]), float(job["alpha"])))
    keys = jax.random.split(jax.random.key(0), chains)
    starts = [kernel.init(key, WARMUP, None, (), {}) for key in keys]
    starts = jax.tree.map(lambda *leaves: jax.numpy.stack(leaves), *starts)

    def step(state, _):
        state = kernel.sample(state, (), {})
        return state, state.z["coef"]

    # MCMC.run compiles again on every call, so the same loop is compiled here, ahead of the clock.
    run = jax.pmap(lambda state: jax.lax.scan(step, state, length=WARMUP + DRAWS)[1])
    run = run.lower(starts).compile()
    began = perf_counter()
    coef = np.asarray(run(starts))
    np.savez(folder / "draws.npz", coef=coef[:, WARMUP:], seconds=perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
