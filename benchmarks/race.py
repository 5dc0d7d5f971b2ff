"""Time one workload: find each peer's loosest accurate tolerance, then the fastest peer.

What is learnt (the best objectives, every trial, each peer's time) is kept in a file named after
the workload's contents, so that a later run times only the fastest peer.
"""

import hashlib
import json
import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import TOLERANCE, objectives
from benchmarks.adapters import job
from benchmarks.peers import HOME
from benchmarks.solvers import OURS, SOLVERS, SolverError

GIVE_UP = 3  # a peer this many times slower than the fastest is dropped
TRIAL = 0.1  # seconds of repeats while calibrating, since a first call can be slow
LIMIT = 90  # seconds for any one call


@dataclass(frozen=True)
class Timing:
    """One solver's result on one task."""

    solver: str
    seconds: float = math.nan
    tol: float = 0
    excess: float = math.nan  # the worst objective's distance from the best, over the null's
    chosen: int | None = None  # the alpha that cross-validation chose
    first_call: float = math.nan  # includes any compilation
    note: str = ""


def fingerprint(work):
    """Names what a peer is given. X counts through y and the alphas, which come from it."""
    options = {name: np.asarray(value).tolist() for name, value in work.options.items()}
    parts = [work.X.shape, sparse.issparse(work.X), work.y.tolist(), options, work.interface]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class Race:
    """The solvers on one workload, which is written to an empty `folder` for them to read."""

    def __init__(self, work, folder, budget, fresh=False):
        self.work, self.folder, self.budget = work, folder, budget
        job.write(work, folder)
        self.file = HOME / "cache" / f"{fingerprint(work)}.json"
        self.memory = {"best": None, "trials": {}, "path": {}, "cv": {}}
        if self.file.exists() and not fresh:
            self.memory = json.loads(self.file.read_text())
        self.timed = set()  # the (task, peer) pairs timed in this run

    def save(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(json.dumps(self.memory))

    def record(self, peer, task, tol, timing):
        self.timed.add((task, peer.name))
        self.memory[task][peer.name] = timing | {"tol": tol}
        self.save()

    def score(self):
        """The objectives of the path just written, which may improve on the best known."""
        coef, intercept = job.read_path(self.folder, self.work.X.shape[1])
        classes = self.work.y.max() + 1 if self.work.options["loss"] == "softmax" else 1
        if len(intercept) != classes * len(self.work.options["alphas"]):
            raise SolverError("unfinished")
        with threadpool_limits(1):  # or BLAS's threads spin on into the next timing
            found = objectives(self.work, coef, intercept)
        self.memory["best"] = np.fmin(found, self.memory["best"] or found).tolist()
        return found.tolist()

    def excess(self, found):
        return float(np.max(np.subtract(found, self.memory["best"])))

    def reference(self, solver):
        """Set the first mark for accuracy, by one run at a solver's tightest tolerance."""
        if self.memory["best"] is None:
            solver.time(self.folder, "path", solver.tolerances[-1], 0, LIMIT)
            self.score()
            self.save()

    def calibrate(self, peer, limit):
        """The loosest tolerance at which a peer is accurate, and its trial there."""
        trials = self.memory["trials"].setdefault(peer.name, {})
        for tol in peer.tolerances:
            if str(tol) not in trials:
                try:
                    seconds = peer.time(self.folder, "path", tol, TRIAL, limit + 1)
                    trials[str(tol)] = {"seconds": seconds, "objectives": self.score()}
                    if seconds > 5 * max(self.budget, 1):  # long enough to need no repeat
                        self.record(peer, "path", tol, {"seconds": seconds})
                except SolverError as error:
                    trials[str(tol)] = {"error": str(error)}
                self.save()
            trial = trials[str(tol)]
            if "error" in trial:
                raise SolverError(trial["error"])
            if self.excess(trial["objectives"]) <= TOLERANCE:
                return tol, trial
            if trial["seconds"] > limit:
                raise SolverError("too slow")
        raise SolverError("inaccurate")

    def measure(self, solver, task, tol, limit):
        seconds = solver.time(self.folder, task, tol, self.budget, limit)
        if task == "path":
            return {"seconds": seconds, "excess": self.excess(self.score())}
        return {"seconds": seconds, "chosen": int(np.fromfile(self.folder / "curve").argmin())}

    def time_ours(self, task):
        try:
            first_call = OURS.time(self.folder, task, 0, 0, LIMIT)
            return Timing(OURS.name, first_call=first_call, **self.measure(OURS, task, 0, LIMIT))
        except SolverError as error:
            return Timing(OURS.name, note=str(error))

    def time_peer(self, peer, task, tol, limit, again):
        """A peer's timing: remembered, unless it is new or `again` asks for one from this run."""
        known = self.memory[task].get(peer.name)
        if known is None or known["tol"] != tol or (again and (task, peer.name) not in self.timed):
            try:
                known = self.measure(peer, task, tol, limit + 1)
            except SolverError as error:
                known = {"note": str(error)}
            self.record(peer, task, tol, known)
        return Timing(peer.name, **self.memory[task][peer.name])

    def time_peers(self, peers, task, retime):
        """Every peer's timing, fastest first. `retime` is "all", "fastest" or "none"."""
        accurate, dropped, limit = [], [], LIMIT
        for peer in peers:
            try:
                tol, trial = self.calibrate(peer, limit)
            except SolverError as error:
                dropped.append(Timing(peer.name, note=str(error)))
                continue
            accurate.append((trial["seconds"], tol, peer))
            limit = min(limit, max(GIVE_UP * trial["seconds"], TRIAL / 5))

        timings, limit = [], LIMIT
        calls = 1 if task == "path" else 2 * len(self.work.splits)  # dear, so give up sooner
        for seconds, tol, peer in sorted(accurate, key=lambda entry: entry[0]):
            if calls * seconds > limit:
                dropped.append(Timing(peer.name, note="too slow"))
                continue
            timing = self.time_peer(peer, task, tol, limit, again=retime == "all")
            (dropped if timing.note else timings).append(timing)
            limit = min(limit, GIVE_UP * timing.seconds)  # NaN leaves the limit as it was

        while timings:  # until the leader's time is from this run
            timings.sort(key=lambda timing: math.inf if timing.note else timing.seconds)
            leader = SOLVERS[timings[0].solver]
            if retime == "none" or (task, leader.name) in self.timed:
                break
            timings[0] = self.time_peer(leader, task, timings[0].tol, LIMIT, again=True)
        return timings + dropped
