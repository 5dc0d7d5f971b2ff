"""How often 95% credible intervals hold the true coefficients: `python -m benchmarks.coverage`.

Each cell gives the percentage of all coefficients, and of the ten largest. The oracle knows σ and
the effects' variance, so where they are normal no method is better calibrated.
"""

import numpy as np

import shrinkpath
from benchmarks.workloads import neighbours

REPEATS = 12
SHAPES = [("squared", 200, 50), ("logistic", 300, 30), ("squared", 100, 80), ("squared", 100, 500)]


def ten_large(rng, p):
    coef = np.zeros(p)
    coef[rng.choice(p, 10, replace=False)] = rng.choice([-1, 1], 10) * rng.uniform(1, 3, 10)
    return coef


EFFECTS = {
    "ten large": ten_large,
    "ten large, the rest small": lambda rng, p: ten_large(rng, p) + 0.1 * rng.standard_normal(p),
    "normal": lambda rng, p: rng.standard_normal(p),
    "normal, faint": lambda rng, p: rng.standard_normal(p) * np.sqrt(2 / p),
}


def coverage(loss, n, p, effects, method):
    rng, found = np.random.default_rng(0), []
    for _ in range(REPEATS):
        X, coef = neighbours(rng, n, p, 0.5), effects(rng, p)
        y = X @ coef + rng.standard_normal(n)
        if loss == "logistic":
            y = X @ coef + rng.logistic(size=n) > 0
        options = {"prior": None if method == "default" else "normal"}
        if method == "oracle":
            options |= {"alpha": 1 / (n * np.mean(coef**2)), "dispersion": 1, "standardize": False}
        post = shrinkpath.posterior(X, y, loss, chains=1, draws=1000, thin=1, **options)
        lower, upper = post.interval().T
        covered = (lower <= coef) & (coef <= upper)
        found.append([covered.mean(), covered[np.argsort(-np.abs(coef))[:10]].mean()])
    return "{:.0f} / {:.0f}".format(*100 * np.mean(found, axis=0))


def main():
    print("| data | effects | default | normal prior | oracle |\n" + "| --- " * 5 + "|")
    for loss, n, p in SHAPES:
        for name, effects in EFFECTS.items():
            cells = [coverage(loss, n, p, effects, method) for method in ("default", "normal")]
            cells.append(coverage(loss, n, p, effects, "oracle") if "normal" in name else "")
            print(f"| {loss}, {n} × {p} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
