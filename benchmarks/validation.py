"""Time leave-one-out and `assess` beside scikit-learn: `python -m benchmarks.validation`."""

import sys

import numpy as np
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import cross_val_score

import shrinkpath
from benchmarks import runner
from benchmarks.timing import best_of
from benchmarks.workloads import Simulation


def leave_one_out(n, p):
    work, alphas = Simulation(n, p, 1e-2)(), np.geomspace(1e2, 1e-3, 100)
    X, y = work.X, work.y
    return (
        lambda: shrinkpath.cv_path(X, y, "loo", l1_ratio=0, alphas=alphas).mean.min(),
        lambda: -RidgeCV(alphas * (n - 1)).fit(X, y).best_score_,
    )


def nested(n, p):
    work = Simulation(n, p, 1e-4)()
    X, y = work.X, work.y
    return (
        lambda: shrinkpath.assess(X, y).value,
        lambda: -cross_val_score(LassoCV(), X, y, scoring="neg_mean_squared_error").mean(),
    )


CASES = {
    "loo-tall": (leave_one_out, 20_000, 300),
    "loo-wide": (leave_one_out, 1000, 10_000),
    "assess-tall": (nested, 100_000, 300),
}


def main():
    print(
        f"{'workload':14}{'ours, s':>9}{'scikit-learn':>14}{'speed-up':>10}  the error each found"
    )
    for name in runner.select(CASES, sys.argv[1:] or ["*"]):
        build, n, p = CASES[name]
        ours, peer = build(n, p)
        ours()  # loads the compiled kernels
        (mine, error), (theirs, peer_error) = best_of(ours), best_of(peer)
        times = f"{mine:9.3f}{theirs:14.3f}{theirs / mine:10.1f}"
        print(f"{name:14}{times}  {error:.6g} | {peer_error:.6g}", flush=True)


if __name__ == "__main__":
    main()
