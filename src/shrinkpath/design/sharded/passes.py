"""Sums over data held in parts. Dask schedules them; this decides what each pass computes.

Fits that run side by side each wait for their next sum, and one pass then serves them all.
"""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from functools import partial, reduce
from typing import Any, NamedTuple

from ...threads import on_new_thread, serial_blas

_MOST_THREADS = 32  # fits side by side, at each level of nesting

Place = tuple[int, int]  # a part's number, and a piece's within it


class Request(NamedTuple):
    """A sum over pieces. `function` gives None for a piece that adds nothing."""

    load: Callable[[Any, Place], Any]  # requests with one loader share what it makes of a piece
    function: Callable[[Any], Any]
    combine: Callable[[Any, Any], Any]


class Passes:
    """Makes passes over `parts`, which may refer to a Dask graph. With none, one part is all.

    `read` turns a part into its pieces, each small enough to work on.
    """

    def __init__(
        self,
        parts: Sequence[Any],
        graph: dict[Any, Any] | None,
        read: Callable[[Any], Iterable[Any]] = lambda part: [part],
    ) -> None:
        self.parts, self.graph, self.read, self.count = parts, graph, read, 0
        self.fan_in = 8  # the totals that one task holds and combines
        self._changed = threading.Condition()
        self._waiting: list[tuple[Request, Future]] = []
        self._running = 0  # threads that may yet ask for something in this pass
        self._serving = self._cancelled = False

    def total(self, *request: Any) -> Any:
        """What the fields of a `Request` make of all the data."""
        if not self._serving:
            return self._sweep([Request(*request)])[0]
        answer: Future = Future()
        with self._changed:
            if self._cancelled:
                raise CancelledError
            self._waiting.append((Request(*request), answer))
            self._count_running(-1)
        return answer.result()

    def together(self, task: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Return `[task(item) for item in items]`, with the tasks sharing their passes."""
        items = list(items)
        hands = (items[k : k + _MOST_THREADS] for k in range(0, len(items), _MOST_THREADS))
        return [result for hand in hands for result in self._side_by_side(task, hand)]

    def _side_by_side(self, task: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        outermost, left = not self._serving, len(items)

        def run(item: Any) -> Any:
            nonlocal left
            try:
                with serial_blas():
                    return task(item)
            finally:
                with self._changed:
                    left -= 1
                    if left or outermost:  # the last to end hands its turn back to the caller
                        self._count_running(-1)

        with self._changed:
            self._serving = True
            self._running += len(items) - (not outermost)
        results: list[Future] = []
        try:
            results.extend(on_new_thread(partial(run, item)) for item in items)
            if outermost:
                self._serve()
            wait(results)
        except BaseException:
            self._cancel()
            wait(results)
            raise
        finally:
            if outermost:
                self._serving, self._cancelled, self._running = False, False, 0
        return [result.result() for result in results]

    def _serve(self) -> None:
        """Make the passes on the user's own thread, which has their Dask client and Ctrl-C."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            if not self._waiting:
                return
            totals = self._sweep([request for request, _ in self._waiting])
            with self._changed:
                for (_, answer), total in zip(self._waiting, totals, strict=True):
                    answer.set_result(total)
                self._running, self._waiting = len(totals), []

    def _count_running(self, change: int) -> None:
        self._running += change
        if not self._running:
            self._changed.notify()

    def _cancel(self) -> None:
        with self._changed:
            self._cancelled = True
            for _, answer in self._waiting:
                answer.cancel()
            self._waiting = []

    def _sweep(self, requests: list[Request]) -> list[Any]:
        self.count += 1
        if self.graph is None:
            return _visit((self.read, requests), 0, self.parts[0])

        import cloudpickle
        import dask.threaded
        from dask.task_spec import Task, TaskRef

        # Pickled here once, the requests are mere bytes to the scheduler.
        work = cloudpickle.dumps((self.read, requests))
        combine = partial(_combine, cloudpickle.dumps([r.combine for r in requests]))
        name = uuid.uuid4().hex
        level = [
            Task((f"row-sums-{name}", k), partial(_visit, work, k), part)
            for k, part in enumerate(self.parts)
        ]
        graph = self.graph | {task.key: task for task in level}
        while len(level) > 1:  # a fixed tree, so that rounding ignores who ends first
            totals = [TaskRef(task.key) for task in level]
            level = [
                Task((f"combine-{name}", len(totals), k), combine, *totals[k : k + self.fan_in])
                for k in range(0, len(totals), self.fan_in)
            ]
            graph |= {task.key: task for task in level}
        return (dask.base.get_scheduler() or dask.threaded.get)(graph, [level[0].key])[0]


def _visit(work: Any, number: int, part: Any) -> list[Any]:
    """Each request's total over one part."""
    read, requests = _opened(work)
    combines = [request.combine for request in requests]
    totals = [None] * len(requests)
    with serial_blas():
        for count, piece in enumerate(read(part)):
            found = dict(_answers(requests, piece, (number, count)))
            totals = _combine(combines, totals, [found[k] for k in range(len(requests))])
    return totals


def _answers(requests: list[Request], piece: Any, place: Place) -> Iterator[tuple[int, Any]]:
    for load in dict.fromkeys(request.load for request in requests):
        loaded = load(piece, place)
        for k, request in enumerate(requests):
            if request.load == load:
                yield k, request.function(loaded)


def _combine(combines: Any, *totals: list[Any]) -> list[Any]:
    found = (
        [total for total in column if total is not None] for column in zip(*totals, strict=True)
    )
    return [
        reduce(combine, column) if column else None
        for combine, column in zip(_opened(combines), found, strict=True)
    ]


def _opened(value: Any) -> Any:
    return pickle.loads(value) if isinstance(value, bytes) else value
