"""Do a piece of work once, however many threads ask for it."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


class Turns:
    """A lock for each key, kept only while someone holds or awaits it."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: weakref.WeakValueDictionary[Hashable, threading.Semaphore] = weakref.WeakValueDictionary()

    @contextlib.contextmanager
    def at(self, key: Hashable) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(key, threading.Semaphore())
        with lock:
            yield


class Once:
    def __init__(self) -> None:
        self._turns = Turns()
        self._values: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._values:  # most calls find it, and need no turn
            with self._turns.at(key):
                if key not in self._values:
                    self._values[key] = work()
        value: T = self._values[key]
        return value
