"""Keep BLAS from starting threads of its own beside ours."""

import math
import os
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _BlasLimit:
    """Holds some BLAS libraries to one thread for as long as any caller asks."""

    def __init__(self, libraries: list[Any]) -> None:
        self.libraries, self.lock, self.holders = libraries, threading.Lock(), 0
        self.before: list[int] = []

    def hold(self, change: int) -> None:
        with self.lock:
            if self.holders == 0:
                self.before = [library.num_threads for library in self.libraries]
                self._set([1] * len(self.libraries))
            self.holders += change
            if self.holders == 0:
                self._set(self.before)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=True):
            library.set_num_threads(count)
            # OpenBLAS's controller ignores all threads but the first to call, until it lets go.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


class _ThreadBlasLimit(_BlasLimit, threading.local):
    """The same for libraries that keep a limit for each thread."""


def _is_per_thread(library: Any) -> bool:
    if library.internal_api == "openblas":  # Microsoft's OpenMP has one limit for all threads
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api == "mkl"


class _SerialBlas:
    def __init__(self) -> None:
        libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.limits = (
            _BlasLimit([library for library in libraries if not _is_per_thread(library)]),
            _ThreadBlasLimit([library for library in libraries if _is_per_thread(library)]),
        )

    def __enter__(self) -> None:
        for limit in self.limits:
            limit.hold(1)

    def __exit__(self, *error: object) -> None:
        for limit in self.limits:
            limit.hold(-1)


def serial_blas(work: float = math.inf) -> AbstractContextManager[None]:
    """A context that keeps BLAS on the calling thread: its idle threads spin, and starve ours.

    For very little `work`, in multiplications, BLAS stays there unasked, and asking costs more.
    """
    if work <= 3e5:
        return nullcontext()
    with _making:  # two would each restore what the other had set
        return _serial_blas()


def _start_afresh() -> None:
    global _making
    _making = threading.Lock()
    _serial_blas.cache_clear()


_making, _serial_blas = threading.Lock(), cache(_SerialBlas)

if hasattr(os, "register_at_fork"):  # a forked child inherits no usable locks
    os.register_at_fork(after_in_child=_start_afresh)
