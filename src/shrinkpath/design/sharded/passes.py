"""Sums over data held in parts. Dask schedules them; this decides what each pass computes.

Fits that run side by side are coroutines. Each runs until it needs a sum, and one pass then serves
them all. They are greenlets, not generators, so that a solver can pause at any depth of calls, and
is the same code as in memory.
"""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial, reduce
from typing import Any, NamedTuple

from greenlet import getcurrent, greenlet

from ...threads import pinned_threads, serial_blas

_SIDE_BY_SIDE = 32  # fits; more would save passes, but each adds its sums to a worker's memory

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
        self._waiting: list[tuple[Request, Future]] = []

    def submit(self, *request: Any) -> Future:
        """What the fields of a `Request` will make of all the data, in the next pass."""
        answer: Future = Future()
        self._waiting.append((Request(*request), answer))
        return answer

    def total(self, *request: Any) -> Any:
        """The same, once that pass has been made."""
        answer = self.submit(*request)
        self._next_pass()
        return answer.result()

    def together(self, fit: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Return `[fit(item) for item in items]`, with the fits sharing their passes."""
        items = list(items)
        batches = (items[k : k + _SIDE_BY_SIDE] for k in range(0, len(items), _SIDE_BY_SIDE))
        return [result for batch in batches for result in self._side_by_side(fit, batch)]

    def _side_by_side(self, fit: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        with pinned_threads() as on_each:  # a greenlet can't leave the thread that it began on
            tasks = [_Task(self, partial(fit, item)) for item in items]
            try:
                while any(on_each(_Task.advance, tasks)):
                    self._next_pass()
            except BaseException:
                on_each(_Task.unwind, tasks)
                self._waiting.clear()
                raise
        return [task.result for task in tasks]

    def _next_pass(self) -> None:
        """A task leaves the pass to whoever started it, who first lets the others ask.

        So passes are made on the user's own thread, which has their Dask client and Ctrl-C.
        """
        if isinstance(task := getcurrent(), _Task) and task.passes is self:
            task.pause()
            return
        waiting, self._waiting = self._waiting, []
        totals = self._sweep([request for request, _ in waiting])
        for (_, answer), total in zip(waiting, totals, strict=True):
            answer.set_result(total)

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


class _Task(greenlet):
    """A fit that pauses for each of its passes."""

    def __init__(self, passes: Passes, fit: Callable[[], Any]) -> None:
        super().__init__(fit)
        self.passes, self.gr_context = passes, copy_context()

    def advance(self) -> bool:
        """Run until the fit ends or pauses, and say whether it paused."""
        if not self.dead:
            self.parent = getcurrent()
            with serial_blas():
                self.result = self.switch()
        return not self.dead

    def unwind(self) -> None:
        if self:  # it is paused
            self.throw()

    def pause(self) -> None:
        assert self.parent is not None
        self.parent.switch()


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
