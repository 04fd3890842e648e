"""Recognise a failure of the machine, which says nothing about a model or a library."""

from __future__ import annotations

import errno
import os
import re
import sys

# Windows lacks some of these names.
_NAMES = ("EFBIG", "ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "EIO", "EROFS", "EAGAIN", "ESTALE")
NUMBERS = tuple(getattr(errno, name) for name in _NAMES if hasattr(errno, name))
# The signals that enforce a limit.
SIGNALS = {"SIGXFSZ": "File too large (ulimit -f)", "SIGXCPU": "CPU time limit exceeded (ulimit -t)"}
SPARE_DESCRIPTORS = 8
_NUMBERED = re.compile(r"\b(?:[Ee]rrno|os error|system error number)[ :=]*(\d+)")
_WORDED = re.compile(
    "|".join(
        [
            *(re.escape(os.strerror(number)) for number in NUMBERS),
            "can't start new thread",
            "pthread_create failed",
            "Thread creation failed",
            "PytorchStreamWriter failed writing file",
            r"\d+ requested and \d+ written",  # numpy's tofile
        ]
    )
)


def failure_in(text: str) -> str | None:
    """Return the failure of the machine that a library's message or log quotes, if it quotes one."""
    worded = _WORDED.search(text)
    if worded:
        return worded.group()
    return next((os.strerror(int(number)) for number in _NUMBERED.findall(text) if int(number) in NUMBERS), None)


def failure_of(error: BaseException) -> str | None:
    if isinstance(error, OSError) and error.errno and error.errno in NUMBERS:
        return os.strerror(error.errno)
    return failure_in(str(error))


def lack_of_descriptors() -> str | None:
    """Say why no more files can be opened, if that is so. Native code often says only that it cannot open a file."""
    held = []
    try:
        for _ in range(SPARE_DESCRIPTORS):
            held.append(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.strerror
    finally:
        for descriptor in held:
            os.close(descriptor)
    return None


def lack_of_memory(cap: int) -> str | None:
    """Name the inherited limit that would stop a job before its own cap of `cap` more bytes, if there is one."""
    if sys.platform != "linux":
        return None
    import resource

    with open("/proc/self/statm") as stream:
        pages = stream.read().split()
    limits = {
        "-v": (resource.getrlimit(resource.RLIMIT_AS)[0], pages[0]),
        "-d": (resource.getrlimit(resource.RLIMIT_DATA)[1], pages[5]),
    }
    for flag, (limit, held) in limits.items():
        if limit != resource.RLIM_INFINITY and limit < int(held) * resource.getpagesize() + cap:
            return f"Cannot allocate memory (ulimit {flag})"
    return None
