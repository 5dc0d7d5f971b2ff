"""Time leave-one-out and `assess` beside scikit-learn: `python -m benchmarks.validation`."""

import sys

from benchmarks import runner
from benchmarks.features import leave_one_out, nested
from benchmarks.timing import best_of
from benchmarks.workloads import Simulation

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
        ours, _, peer = build(Simulation(n, p, 1e-2)())
        ours()  # loads the compiled kernels
        (mine, error), (theirs, peer_error) = best_of(ours), best_of(peer)
        times = f"{mine:9.3f}{theirs:14.3f}{theirs / mine:10.1f}"
        print(f"{name:14}{times}  {error:.6g} | {peer_error:.6g}", flush=True)


if __name__ == "__main__":
    main()
