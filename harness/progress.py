"""Showing long work on standard error: live in a terminal, an occasional line in a pipe."""

import collections
import contextlib
import functools
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from harness.workflow import defused

SECONDS_BETWEEN_LINES = 15
FEWEST_STEPS = 20  # that an estimate rests on

_lock = threading.Lock()


@functools.cache
def _display() -> Progress:
    return Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False, style="dim"),
        console=Console(stderr=True, markup=False, highlight=False, emoji=False),
        transient=True,
        refresh_per_second=4,
    )


def say(message: str) -> None:
    _display().console.print(defused(message), soft_wrap=True)


class Task:
    """One piece of work in progress."""

    def __init__(self, title: str, total: int | None) -> None:
        self._title, self._total, self._done = title, total, 0
        self._last_line = time.monotonic()
        # Only the latest steps set the pace, since a resumed run flies through what is stored.
        self._steps: collections.deque[tuple[float, int]] = collections.deque(
            maxlen=max(FEWEST_STEPS, (total or 0) // 10)
        )
        self.id = _display().add_task(title, total=total, note="")

    def update(self, note: str = "", advance: int = 0) -> None:
        self._done += advance
        if advance:
            self._steps.append((time.monotonic(), self._done))
        note = f"{self._done}/{self._total}{self._estimate()} {note}" if self._total else note
        _display().update(self.id, completed=self._done, note=note[:60])
        if not _display().console.is_terminal and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"{self._title}: {note}")

    def _estimate(self) -> str:
        if self._total is None or len(self._steps) < FEWEST_STEPS:
            return ""
        (start, before), (end, done) = self._steps[0], self._steps[-1]
        minutes = round((end - start) / (done - before) * (self._total - done) / 60)
        return f" (about {minutes} min left)" if minutes else ""


@contextlib.contextmanager
def working(title: str, total: int | None = None) -> Iterator[Task]:
    display = _display()
    with _lock:
        task = Task(title, total)
        if display.console.is_terminal:
            display.start()
    try:
        yield task
    finally:
        with _lock:
            display.remove_task(task.id)
            if display.console.is_terminal and not display.tasks:
                display.stop()
