"""Run named workloads from the command line, and print the comparison."""

import argparse
import math
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean

from benchmarks.accuracy import TOLERANCE
from benchmarks.race import Race, Timing
from benchmarks.solvers import OURS, PEERS, SOLVERS, SolverError


@dataclass(frozen=True)
class Row:
    """Ours beside the fastest peer on one task of one workload."""

    workload: str
    task: str
    ours: Timing
    peer: Timing
    others: tuple = ()

    @property
    def ratio(self):
        return self.peer.seconds / self.ours.seconds

    def __str__(self):
        ours, peer = self.ours, self.peer
        if ours.chosen is not None:
            check = f"chose {ours.chosen} | {peer.chosen}"
        else:
            check = f"{number(ours.excess, '.0e')}{' INACCURATE' * (ours.excess > TOLERANCE)}"
        others = [f"{t.solver} {t.note or number(t.seconds)}" for t in self.others]
        return LAYOUT.format(
            self.workload,
            self.task,
            ours.note or number(ours.seconds),
            peer.solver,
            peer.note or number(peer.seconds),
            f"{peer.tol:.0e}" if peer.tol else "",
            number(self.ratio, ".1f"),
            number(ours.first_call),
            check,
            ", ".join(others),
        ).rstrip()


LAYOUT = "{:30} {:7} {:>9}  {:13} {:>9} {:>6} {:>8} {:>10}  {:16} {}"
HEADER = LAYOUT.format(
    "workload",
    "task",
    "ours, s",
    "fastest peer",
    "its s",
    "tol",
    "speed-up",
    "first call",
    "our accuracy",
    "other peers",
)


def number(value, form=".3g"):
    return "-" if math.isnan(value) else format(value, form)


def parser(description, names, budget):
    """The options that every list of workloads takes."""
    parser = argparse.ArgumentParser(description=description, epilog="names: " + " ".join(names))
    add = parser.add_argument
    add("names", nargs="*", default=["*"], help="workloads, or patterns such as 'logistic-*'")
    add("--tasks", nargs="+", choices=["path", "cv"], default=["path", "cv"])
    add("--solvers", nargs="+", choices=list(SOLVERS), default=list(SOLVERS))
    add(
        "--retime",
        choices=["all", "fastest", "none"],
        default="fastest",
        help="the peers to time again; the rest show their remembered times (default: fastest)",
    )
    add("--fresh", action="store_true", help="forget the remembered tolerances and times")
    add("--budget", type=float, default=budget, help="seconds to spend on repeats of a call")
    add("--seed", type=int, default=0)
    return parser


def select(names, patterns):
    """The names that match any pattern."""
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            sys.exit(f"No workload matches {pattern!r}. Choose from: {' '.join(names)}")
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def compare(name, work, tasks, arguments):
    """Yield a row for each task of one workload."""
    chosen = [solver for solver in [OURS, *PEERS] if solver.name in arguments.solvers]
    able = [solver for solver in chosen if solver.installed and solver.solves(work)]
    peers = [solver for solver in able if solver is not OURS]
    with tempfile.TemporaryDirectory() as folder:
        race = Race(work, Path(folder), arguments.budget, arguments.fresh)
        for solver in able:
            try:
                race.reference(solver)
            except SolverError as error:
                print(f"{name}: {solver.name} {error} at its tightest tolerance", file=sys.stderr)
        for task in tasks:
            ours = race.time_ours(task) if OURS in able else Timing(OURS.name)
            fastest, *others = race.time_peers(peers, task, arguments.retime) or [Timing("none")]
            yield Row(name, task, ours, fastest, tuple(others))


def run(cases, arguments):
    """Print and return the rows of `cases`, which maps a name to its builder and its tasks."""
    for peer in PEERS:
        if not peer.installed:
            print(f"{peer.name} is not installed: run `python -m benchmarks.peers`")
    print(HEADER)
    rows = []
    try:
        for name, (build, tasks) in cases.items():
            tasks = [task for task in tasks if task in arguments.tasks]
            if not tasks:
                continue
            try:
                work = build(arguments.seed)
            except FileNotFoundError as error:
                print(f"{name:30} skipped: {error}")
                continue
            for row in compare(name, work, tasks, arguments):
                print(row, flush=True)
                rows.append(row)
    finally:
        for solver in SOLVERS.values():
            solver.stop()
    return rows


def summarise(title, rows):
    """Print the geometric mean and the least of some rows' speed-ups."""
    ratios = {row.ratio: row for row in rows if not math.isnan(row.ratio)}
    if ratios:
        print(
            f"{title}: geometric mean {geometric_mean(ratios):.1f}× over {len(ratios)}, "
            f"least {min(ratios):.1f}× ({ratios[min(ratios)].workload})"
        )
