"""What a command costs, its children included."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    clock: float
    cpu: float
    out: str = ""


def timed(*command: str | Path, worst_status: int = 1, **options: Any) -> Cost:
    """Ends the benchmark if the command did not do its work."""
    clock, cpu = time.perf_counter(), _children_cpu()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if not 0 <= done.returncode <= worst_status:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    return Cost(time.perf_counter() - clock, _children_cpu() - cpu, done.stdout)


def ratios(over: Cost, under: Cost) -> str:
    """Two columns of a table: on the clock, and in CPU time."""
    return " | ".join(f"{a:.1f} s / {b:.1f} s = {a / b:.2f}" for a, b in zip(over[:2], under[:2], strict=True))


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system
