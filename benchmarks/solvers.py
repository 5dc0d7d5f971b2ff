"""The solvers, each a process of its own that stays up between workloads."""

import select
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy import sparse

from benchmarks.peers import ROOT, RSCRIPT, python_of
from benchmarks.workloads import Workload

SETTLE = 0.15  # seconds for the last solver's idle threads to stop spinning


class SolverError(Exception):
    """A solver stopped, or ran out of time."""


@dataclass
class Solver:
    """An adapter's command, what it can solve, and its tolerances from loose to tight."""

    name: str
    command: list
    solves: Callable[[Workload], bool]
    tolerances: list
    process: subprocess.Popen | None = None
    loaded: Path | None = None
    latest: ClassVar["Solver | None"] = None

    @property
    def installed(self):
        return Path(self.command[0]).exists()

    def time(self, folder, task, tol, budget, limit):
        """The least seconds that a task took. `limit` bounds one call, and not the loading."""
        if self.process is None:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT
            )
        if self.loaded != folder:
            self._ask(f"load {folder}", None)
            self.loaded = folder
        if Solver.latest is not self:
            time.sleep(SETTLE)
            Solver.latest = self
        return self._ask(f"{task} {tol} {budget}", budget + limit)

    def _ask(self, request, timeout):
        print(request, file=self.process.stdin, flush=True)
        answered = select.select([self.process.stdout], [], [], timeout)[0]
        answer = self.process.stdout.readline() if answered else ""
        if not answer:
            self.stop()
            raise SolverError("failed" if answered else "too slow")
        return float(answer)

    def stop(self):
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
        self.process = self.loaded = None


def decades(first, last):
    return [float(f"1e-{digits}") for digits in range(first, last + 1)]


def module(python, name, *arguments):
    return [python, "-m", f"benchmarks.adapters.{name}", *arguments]


def script(name):
    return [RSCRIPT, f"benchmarks/adapters/{name}.R"]


def glmnet_solves(work):
    return work.options["loss"] != "absolute"


def quantreg_solves(work):
    # scikit-learn takes wide X. Outside its shape, each is over ten times slower than the other.
    return work.options["loss"] == "absolute" and work.X.shape[0] > work.X.shape[1]


def adelie_solves(work):
    # Its softmax penalises each column's classes as a group, which is another problem.
    loss = work.options["loss"]
    return loss in ("squared", "logistic", "poisson") and "bounds" not in work.options


def scikit_learn_solves(work):
    if work.options["loss"] == "absolute":
        return not quantreg_solves(work)
    # It has no path for the other losses or for sparse ridge, and its only bound is positivity.
    return (
        work.options["loss"] == "squared"
        and work.options.get("bounds", (0, np.inf)) == (0, np.inf)
        and (work.options["l1_ratio"] > 0 or not sparse.issparse(work.X))
    )


OURS = Solver("shrinkpath", module(sys.executable, "ours"), lambda work: True, [0, 1e-9])
PEERS = [
    Solver("glmnet", script("glmnet"), glmnet_solves, decades(4, 12)),
    Solver("adelie-1", module(python_of("adelie"), "adelie", "1"), adelie_solves, decades(3, 14)),
    Solver("adelie-2", module(python_of("adelie"), "adelie", "2"), adelie_solves, decades(3, 14)),
    Solver("quantreg", script("quantreg"), quantreg_solves, decades(2, 6)),
    Solver(
        "scikit-learn", module(sys.executable, "scikit_learn"), scikit_learn_solves, decades(2, 9)
    ),
]
SOLVERS = {solver.name: solver for solver in [OURS, *PEERS]}
