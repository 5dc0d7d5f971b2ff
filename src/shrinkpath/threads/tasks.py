"""Run independent tasks on the machine's cores.

Work is split by its size, never by the number of threads, so results don't depend on that number.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from importlib import import_module
from itertools import cycle
from typing import Any, TypeVar

from .blas import serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_THREADS = 30_000  # entries of X; below this a fit is mostly Python, which threads only slow

_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_in_parallel = ContextVar("in_parallel", default=False)

# Read once, as OpenMP reads it: starting a Dask cluster sets it here too, meaning only its workers.
_OPENMP_THREADS = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()


def thread_count() -> int:
    """The threads to use: SHRINKPATH_THREADS, or else the cores, up to OMP_NUM_THREADS."""
    setting = os.environ.get("SHRINKPATH_THREADS")
    if setting is None:
        return _usable_cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"SHRINKPATH_THREADS is {setting!r}. Set it to 1 or more, or unset it.")
    return int(setting)


@cache
def _usable_cores() -> int:
    cores = 1
    with _unless_shutting_down():
        import joblib

        cores = joblib.cpu_count()  # within the process's affinity and its container's quota
    limit = int(_OPENMP_THREADS) if _OPENMP_THREADS.isdecimal() else 0
    return min(cores, limit or cores)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, computed on threads. Nested calls stay serial."""
    items = list(items)
    if len(items) < 2 or _in_parallel.get():
        return [function(item) for item in items]
    errors: list[BaseException] = []

    def run(item: Item) -> Any:
        _in_parallel.set(True)
        try:
            checkpoint()
            with serial_blas():
                return function(item)
        except BaseException as error:
            errors.append(error)
            stop.set()
            raise

    with serial_blas(), _stoppable() as stop:
        tasks: list[Any] = [partial(copy_context().run, partial(run, item)) for item in items]
        offers: list[Future] = [Future() for _ in tasks]
        with _unless_shutting_down():
            if others := thread_count() - 1:
                for k in range(1, len(tasks)):
                    offers[k] = _pool(others).submit(tasks[k])
        try:
            # This thread takes back, in turn, each task that the pool has not begun.
            own = {k: task() for k, task in enumerate(tasks) if offers[k].cancel()}
            return [own[k] if k in own else offer.result() for k, offer in enumerate(offers)]
        except CancelledError:
            pass
    raise errors[0]  # the one that stopped the rest


def map_fits(fit: Callable[[Item], Result], items: Iterable[Item], entries: float) -> list[Result]:
    """`parallel_map`, but on one thread where each fit is to an X of few `entries`."""
    if entries >= _WORTH_THREADS:
        return parallel_map(fit, items)
    results = []
    with serial_blas():
        for item in items:
            checkpoint()
            results.append(fit(item))
    return results


@contextmanager
def pinned_threads() -> Iterator[Callable[[Callable[[Any], Any], list[Any]], list[Any]]]:
    """A `parallel_map` for repeated use, which always runs the k-th item on the same thread."""
    if _in_parallel.get() or not threading.main_thread().is_alive():
        yield lambda function, items: [function(item) for item in items]
        return

    def on_each(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        offers = [thread.submit(function, item) for thread, item in zip(cycle(threads), items)]
        try:
            return [offer.result() for offer in offers]
        except BaseException:
            stop.set()
            raise

    with ExitStack() as stack:
        threads = [
            stack.enter_context(futures.ThreadPoolExecutor(1, "shrinkpath"))
            for _ in range(thread_count())
        ]
        stop = stack.enter_context(_stoppable())
        stack.callback(_in_parallel.reset, _in_parallel.set(True))
        yield on_each


def interruptible(function: Callable[[], Result]) -> Result:
    """`function()`, on another thread, so that Ctrl-C need not wait for a long call of BLAS to end.

    The work that Ctrl-C abandons ends at its next `checkpoint`.
    """
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive() or _stops.get():
        return function()
    with _stoppable():
        future = on_new_thread(function)
        while not futures.wait([future], 0.1).done:  # a signal may wake another thread than this
            pass
        return future.result()


def on_new_thread(function: Callable[[], Result]) -> Future[Result]:
    """Start `function()` at once. An executor would refuse once the main script has ended."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="shrinkpath").start()
    return future


def checkpoint() -> None:
    """End a task whose `parallel_map` has failed or met Ctrl-C. Long loops call this."""
    for stop in _stops.get():
        if stop.is_set():
            raise CancelledError


@contextmanager
def _stoppable() -> Iterator[threading.Event]:
    """Tasks begun inside end at a `checkpoint` once the event is set, as it is on leaving."""
    stop = threading.Event()
    token = _stops.set((*_stops.get(), stop))
    try:
        yield stop
    finally:
        stop.set()
        _stops.reset(token)


@contextmanager
def _unless_shutting_down() -> Iterator[None]:
    """Once the main script has ended, Python neither imports executors nor gives them tasks."""
    try:
        yield
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise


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


@cache
def _pool(size: int) -> futures.Executor:
    return futures.ThreadPoolExecutor(size, thread_name_prefix="shrinkpath")


# Packages that load on first use need these, which can't be imported after the main script's end.
with _unless_shutting_down():
    import_module("concurrent.futures.thread")
    import_module("concurrent.futures.process")

if hasattr(os, "register_at_fork"):  # a forked child inherits no threads, and may get other cores
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)
