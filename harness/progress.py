"""Showing long work on standard error: live in a terminal, an occasional line in a pipe."""

import collections
import contextlib
import functools
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from harness.workflow import defused

SECONDS_BETWEEN_LINES = 10
FEWEST_STEPS = 20  # that an estimate rests on

_lock = threading.Lock()
_tasks: list["Task"] = []  # those that are shown
_all_done: list[threading.Event] = []  # in a pipe: it ends the thread that prints them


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
        self._title, self._total, self._done, self._note = title, total, 0, ""
        # Only the latest steps set the pace, since a resumed run flies through what is stored.
        self._steps: collections.deque[tuple[float, int]] = collections.deque(
            maxlen=max(FEWEST_STEPS, (total or 0) // 10)
        )
        self.id: TaskID | None = None  # while it is shown
        self.update()

    def __str__(self) -> str:
        return f"{self._title}: {self._note}".rstrip(": ")

    def update(self, note: str = "", advance: int = 0) -> None:
        self._done += advance
        if advance:
            self._steps.append((time.monotonic(), self._done))
        self._note = f"{self._done}/{self._total}{self._estimate()} {note}" if self._total else note
        if self.id is not None:
            _display().update(self.id, completed=self._done, note=self._note[:60])

    def _estimate(self) -> str:
        if self._total is None or len(self._steps) < FEWEST_STEPS:
            return ""
        (start, before), (end, done) = self._steps[0], self._steps[-1]
        minutes = round((end - start) / (done - before) * (self._total - done) / 60)
        return f" (about {minutes} min left)" if minutes else ""


@contextlib.contextmanager
def working(title: str, total: int | None = None, *, shown: bool = True) -> Iterator[Task]:
    task = Task(title, total)
    if not shown:
        yield task
        return
    display = _display()
    with _lock:
        task.id = display.add_task(title, total=total, note="")
        if display.console.is_terminal:
            display.start()
        elif not _tasks:
            _all_done.append(threading.Event())
            threading.Thread(target=_say_now_and_then, args=_all_done[-1:], daemon=True).start()
        _tasks.append(task)
    try:
        yield task
    finally:
        with _lock:
            display.remove_task(task.id)
            _tasks.remove(task)
            if not _tasks and _all_done:
                _all_done.pop().set()
            elif not _tasks:
                display.stop()


def _say_now_and_then(all_done: threading.Event) -> None:
    while not all_done.wait(SECONDS_BETWEEN_LINES):
        with _lock:
            if _tasks:
                say(" | ".join(map(str, _tasks)))
