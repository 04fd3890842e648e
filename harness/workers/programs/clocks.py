"""Making a script's clocks run otherwise, so that every timing that it prints is seen to differ between two runs."""

from __future__ import annotations

import functools
import itertools
import sys
import time
from typing import Any, Callable

from harness.workers.process import failures

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")
SECONDS_A_READING = 1.37


def skew() -> None:
    """Libraries keep the true time, since they may wait by it."""
    readings = itertools.count()

    def skewed(clock: Callable[[], Any], unit: float) -> Callable[[], Any]:
        @functools.wraps(clock)
        def read() -> Any:
            now = clock()
            if not failures.is_users(sys._getframe(1).f_code.co_filename):
                return now
            return now + type(now)(next(readings) * SECONDS_A_READING * unit)

        return read

    for name in _CLOCKS:
        setattr(time, name, skewed(getattr(time, name), 1))
        setattr(time, f"{name}_ns", skewed(getattr(time, f"{name}_ns"), 1e9))
