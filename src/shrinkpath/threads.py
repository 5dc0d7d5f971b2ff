"""Run independent tasks on the machine's cores.

Work is split by its size, never by the number of threads, so results don't depend on that number.
"""

import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_task = threading.local()  # a running task has `cancelled`, and under `interruptible` `abandoned`


if TYPE_CHECKING or sys.version_info >= (3, 12):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Without Python 3.11's lock, which makes every instance of a class wait for the others."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))


def thread_count() -> int:
    """The threads to use: SHRINKPATH_THREADS, or else the cores that this process may run on."""
    setting = os.environ.get("SHRINKPATH_THREADS")
    if setting is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"SHRINKPATH_THREADS is {setting!r}. Set it to 1 or more, or unset it.")
    return int(setting)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, computed on threads. Nested calls stay serial."""
    items = list(items)
    if len(items) < 2 or getattr(_task, "cancelled", None):
        return [function(item) for item in items]
    queue = list(enumerate(items))[::-1]
    results: list[Any] = [None] * len(queue)
    cancelled, abandoned = threading.Event(), getattr(_task, "abandoned", None)
    lock = threading.Lock()

    def drain() -> None:
        _task.cancelled, _task.abandoned = cancelled, abandoned
        try:
            while not cancelled.is_set():
                with lock:
                    if not queue:
                        break
                    position, item = queue.pop()
                results[position] = function(item)
        except CancelledError:
            if not cancelled.is_set():  # otherwise the task that failed has the story
                raise
        except BaseException:
            cancelled.set()
            raise
        finally:
            _task.cancelled = None

    with serial_blas():
        workers = [_pool().submit(drain) for _ in range(min(thread_count(), len(queue)) - 1)]
        try:
            drain()
            for worker in workers:
                if not worker.cancel():
                    worker.result()
        finally:
            cancelled.set()
    return results


def interruptible(function: Callable[[], Result]) -> Result:
    """`function()`, on another thread, so that Ctrl-C need not wait for a long call of BLAS to end.

    The work that Ctrl-C abandons ends at its next `checkpoint`.
    """
    if threading.current_thread() is not threading.main_thread() or any(vars(_task).values()):
        return function()
    abandoned = threading.Event()

    def run() -> Result:
        _task.abandoned = abandoned
        return function()

    thread = ThreadPoolExecutor(1, thread_name_prefix="shrinkpath")
    try:
        future = thread.submit(copy_context().run, run)
        while not wait([future], 0.1).done:  # a signal may wake another thread than this one
            pass
        return future.result()
    finally:
        abandoned.set()
        thread.shutdown(wait=False)


def checkpoint() -> None:
    """End a task whose `parallel_map` has failed or met Ctrl-C. Long loops call this."""
    for event in vars(_task).values():
        if event and event.is_set():
            raise CancelledError


def even_slices(length: int, count: int) -> list[slice]:
    """Cut range(length) into at most `count` runs of nearly equal size."""
    count = max(1, min(count, length))
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]


def task_slices(length: int, work: float) -> list[slice]:
    """Cut range(length) into tasks, given the `work` of the whole in multiplications."""
    # A task must outlast the waking of a thread; powers of two share out evenly.
    if work < 2e6:
        return [slice(0, length)]
    return even_slices(length, 2 if work < 1e8 else 4 if work < 1e9 else 16)


class _BlasLimit:
    """Holds BLAS to one thread for as long as any caller asks."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                self.before = [library.num_threads for library in self.libraries]
                self._set([1] * len(self.libraries))

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self._set(self.before)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=True):
            library.set_num_threads(count)
            # OpenBLAS's controller ignores all threads but the first to call, until it lets go.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


def serial_blas(work: float = math.inf) -> AbstractContextManager[None]:
    """A context that keeps BLAS on the calling thread: its idle threads spin, and starve ours.

    For very little `work`, in multiplications, BLAS stays there unasked, and asking costs more.
    """
    return _blas_limit() if work > 3e5 else nullcontext()


_blas_limit = cache(_BlasLimit)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="shrinkpath")


if hasattr(os, "register_at_fork"):  # a forked child inherits neither threads nor usable locks
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_blas_limit.cache_clear)
