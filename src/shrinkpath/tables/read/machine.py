"""How much memory there is."""

import os
from contextlib import suppress
from pathlib import Path


def memory_limit() -> int:
    """Return the bytes that a fit may plan to use: 80% of the machine's, or of its container's."""
    memory = 16 * 2**30
    with suppress(AttributeError):  # Windows has no sysconf
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(0.8 * memory)
