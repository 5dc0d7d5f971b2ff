"""How much memory a fit may plan to use."""

from contextlib import suppress
from pathlib import Path

import psutil

_SHARE = 0.8  # the rest is left to the system, and for errors in the estimate


def memory_limit() -> int:
    """Return a share of the machine's bytes, or of its container's, which psutil doesn't see."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(_SHARE * memory)
