"""A progress bar on standard error, shown only on a terminal and only once a run proves long."""

import sys
from threading import Lock
from time import perf_counter
from typing import Any, Self

_PATIENCE = 1.0  # seconds


class Progress:
    """Counts work from any thread."""

    def __init__(self, title: str, total: int) -> None:
        self.title, self.total, self.done = title, total, 0
        self.began, self.lock = perf_counter(), Lock()
        self.wanted = sys.stderr is not None and sys.stderr.isatty()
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

    def advance(self, count: int) -> None:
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
