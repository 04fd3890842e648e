"""Naming the processor that this process runs on."""

from __future__ import annotations

import contextlib
import os
import platform
import re

from harness.facts.runs import EMULATED


def described() -> str:
    if EMULATED in os.environ:
        return os.environ[EMULATED]
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as stream:
        found = re.search(r"^(?:model name|CPU part)\s*: (.+)", stream.read(), re.MULTILINE)
        if found:
            return f"{platform.machine()}, {found[1]}"
    return f"{platform.machine()}, {platform.processor()}"
