"""Signs of life on standard error, shown only on a terminal and only once a run proves long."""

import sys
from threading import Lock
from time import perf_counter
from typing import Any, Self

from numba.core import event

_PATIENCE = 1.0  # seconds


class Progress:
    """Counts work from any thread."""

    def __init__(self, title: str, total: int) -> None:
        self.title, self.total, self.done = title, total, 0
        self.began, self.lock = perf_counter(), Lock()
        self.wanted = _on_terminal()
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.wanted = False
            if self.bar:
                self.bar.stop()

    def extend(self, more: int) -> None:
        self.total += more

    def advance(self, count: int = 1) -> None:
        with self.lock:
            self.done += count
            if self.wanted and perf_counter() - self.began > _PATIENCE:
                self.bar = self.bar or self._open()
                self.bar.update(self.bar.task_ids[0], completed=self.done, total=self.total)

    def _open(self) -> Any:
        from rich import console, progress

        bar = progress.Progress(
            console=console.Console(stderr=True), transient=True, redirect_stdout=False
        )
        bar.add_task(self.title, total=self.total, completed=self.done)
        bar.start()
        return bar


class _FirstCompilation(event.Listener):
    told = False

    def on_start(self, _: object) -> None:
        if not self.told:
            self.told = True
            print("Compiling for this machine. Later runs will skip this.", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass


def announce_compiling() -> None:
    """Have the first kernel that isn't in Numba's cache explain the wait, on a terminal."""
    if _on_terminal():
        event.register("numba:compile", _FirstCompilation())


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
