"""Sharing work among threads, and keeping BLAS's own out of their way."""

from .blas import serial_blas
from .caching import cached_property
from .tasks import (
    Item,
    Result,
    checkpoint,
    even_slices,
    interruptible,
    map_fits,
    on_new_thread,
    parallel_map,
    pinned_threads,
    task_slices,
    thread_count,
)

__all__ = [
    "Item",
    "Result",
    "cached_property",
    "checkpoint",
    "even_slices",
    "interruptible",
    "map_fits",
    "on_new_thread",
    "parallel_map",
    "pinned_threads",
    "serial_blas",
    "task_slices",
    "thread_count",
]
