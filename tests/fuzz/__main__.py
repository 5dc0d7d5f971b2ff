"""The long run: `PYTHONPATH=tests python -m fuzz`. Each failure prints the name that replays it."""

import argparse
import itertools
import sys
import time
import traceback
import warnings

from .cases import named
from .catalogue import EDGES
from .judge import judge


def names(first):
    """Without end: the sides of every threshold in turn, among mixtures of all sizes."""
    mixtures = itertools.count(first)
    for seed in itertools.count(first):
        for place in range(len(EDGES)):
            yield f"edge-{place}-{seed}"
            yield from (f"small-{next(mixtures)}" for _ in range(10))
            yield f"large-{next(mixtures)}"


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("cases", nargs="*", help="names to replay, such as small-12 or edge-3-0")
    parser.add_argument("--minutes", type=float, default=30, help="of processor time")
    parser.add_argument("--seed", type=int, default=1000, help="the first one")
    given = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    count, failed = 0, []
    for name in given.cases or names(given.seed):
        if time.process_time() > 60 * given.minutes:
            break
        case, count, start = named(name), count + 1, time.process_time()
        try:
            judge(case)
        except Exception:
            failed.append(name)
            print(
                f"{name}: {case}\n{traceback.format_exc(None if given.cases else -1)}", flush=True
            )
        if (seconds := time.process_time() - start) > 20:
            print(f"{name} took {seconds:.0f} s: {case}", flush=True)
    print(f"{count} cases, {len(failed)} failed:", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
