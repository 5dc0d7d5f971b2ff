"""Effective draws a second beside NumPyro's NUTS: `python -m benchmarks.posterior [names]`.

Both sample one lasso posterior. The count is that of the worst-mixing coefficient, by ArviZ's bulk
estimate. Times include the warm-up and leave out compilation.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import arviz
import numpy as np
from scipy import stats

import shrinkpath
from benchmarks import peers
from benchmarks.timing import best_of
from benchmarks.workloads import neighbours

# The loss, the shape, alpha and the target for the ratio.
CASES = {
    "tall": ("squared", 2000, 50, 0.005, 20),
    "wide": ("squared", 100, 500, 0.1, 4),
    "logistic": ("logistic", 2000, 50, 0.003, 2),
}


def simulate(loss, n, p):
    rng = np.random.default_rng(0)
    X, coef = stats.zscore(neighbours(rng, n, p, 0.5)), np.zeros(p)
    coef[rng.choice(p, 10, replace=False)] = rng.choice([-1, 1], 10) * rng.uniform(0.5, 1.5, 10)
    if loss == "squared":
        return X, X @ coef + rng.standard_normal(n)
    return X, (X @ coef + rng.logistic(size=n) > 0) * 1.0


def least_ess(coef):
    return float(arviz.ess(arviz.convert_to_dataset({"coef": coef}))["coef"].min())


def nuts(X, y, loss, alpha):
    """The seconds that NumPyro takes, and its draws."""
    script = Path(__file__).parent / "adapters" / "nuts.py"
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name) / "job.npz", X=X, y=y, loss=loss, alpha=alpha)
        subprocess.run([peers.python_of("numpyro"), script, name], check=True)
        with np.load(Path(name) / "draws.npz") as result:
            return float(result["seconds"]), result["coef"]


def race(name):
    loss, n, p, alpha, target = CASES[name]
    X, y = simulate(loss, n, p)
    call = partial(shrinkpath.posterior, X, y, loss, "laplace", alpha)
    call()
    seconds, post = best_of(call, 3)
    ours = least_ess(post.coef) / seconds
    line = f"{name:10}{f'{n} × {p}':>12}{seconds:9.3f}{ours:10,.0f}"
    if not peers.python_of("numpyro").exists():
        return f"{line}   NumPyro is not installed: run python -m benchmarks.peers"
    seconds, coef = nuts(X, y, loss, alpha)
    theirs = least_ess(coef) / seconds
    gap = np.abs(coef.mean(axis=(0, 1)) - post.coef.mean(axis=(0, 1))) / coef.std(axis=(0, 1))
    return f"{line}{seconds:9.2f}{theirs:10,.0f}{ours / theirs:8.1f}{target:8}{gap.max():9.2f}"


def rows():
    """For tall squared loss, the cost of a draw does not depend on n."""
    for n in (2_000, 200_000):
        X, y = simulate("squared", n, 50)
        short, long = (
            best_of(partial(shrinkpath.posterior, X, y, draws=draws, thin=1), 0.7)[0]
            for draws in (1000, 5000)
        )
        print(f"{n:,} rows: {(long - short) / 16_000 * 1e6:.1f} µs for each further draw")


def main():
    names = sys.argv[1:] or [*CASES, "rows"]
    print(f"{'':22}{'ours, s':>9}{'ESS / s':>10}{'NUTS, s':>9}{'ESS / s':>10}", end="")
    print(f"{'ratio':>8}{'target':>8}{'gap, sd':>9}")
    for name in names:
        if name == "rows":
            rows()
        else:
            print(race(name), flush=True)


if __name__ == "__main__":
    main()
