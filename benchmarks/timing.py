"""What a command costs, its children included."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Cost(NamedTuple):
    clock: float
    cpu: float
    out: str = ""
    peak: int = 0  # in bytes, of the largest process


def timed(*command: str | Path, worst_status: int = 1, **options: Any) -> Cost:
    """Ends the benchmark if the command did not do its work."""
    clock, cpu = time.perf_counter(), _children_cpu()
    peaks = [0]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        threading.Thread(target=_watch_memory, args=(process.pid, peaks), daemon=True).start()
        out, err = process.communicate()
    if not 0 <= process.returncode <= worst_status:
        sys.exit(out[-2000:] + err[-2000:])
    return Cost(time.perf_counter() - clock, _children_cpu() - cpu, out, max(peaks))


def _watch_memory(pid: int, peaks: list[int]) -> None:
    while psutil.pid_exists(pid):
        with contextlib.suppress(psutil.Error):
            peaks += [child.memory_info().rss for child in psutil.Process(pid).children(recursive=True)]
        time.sleep(0.2)


def ratios(over: Cost, under: Cost) -> str:
    """Two columns of a table: on the clock, and in CPU time."""
    return " | ".join(f"{a:.1f} s / {b:.1f} s = {a / b:.2f}" for a, b in zip(over[:2], under[:2], strict=True))


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system
