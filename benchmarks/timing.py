"""Measure a call's time and memory."""

import tracemalloc
from time import perf_counter


def timed(call):
    """Return the seconds that one call takes, and its result."""
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def best_of(call, budget=1.0):
    """Repeat a call while it fits in `budget` seconds; return the least time, and a result."""
    deadline = perf_counter() + budget
    best, result = timed(call)
    while perf_counter() + best < deadline:
        best = min(best, timed(call)[0])
    return best, result


def peak_bytes(call):
    """The most memory that a call holds at once in Python, NumPy and Numba, result included."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
