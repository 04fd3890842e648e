"""Contain a job with what the operating system offers. Each measure is skipped on a system that lacks it."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import select
import signal
import sys
from typing import Iterator

# It must agree with `can_fork` of the controller.
CAN_FORK = hasattr(os, "fork") and sys.platform != "darwin" and not os.environ.get("HARNESS_NO_FORK")
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MADV_COLLAPSE = 25


def adopt_orphans() -> None:
    """Become the parent of whatever a job leaves behind, even in a session of its own."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def gather_into_huge_pages() -> None:
    """Move the heap into pages of 2 MB, which makes a fork of torch three times as cheap. It needs Linux 6.1.

    The kernel copies and later frees one entry for each page. The move costs as much as twenty forks save.
    """
    with contextlib.suppress(OSError), open("/proc/self/maps") as stream:
        for addresses, rights, _, _, _, *name in [line.split() for line in stream]:
            if rights == "rw-p" and name in ([], ["[heap]"]):
                start, end = (int(address, 16) for address in addresses.split("-"))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_COLLAPSE)


def become_job(memory: int) -> None:
    """Make this process lead a group, end with its worker, and take at most `memory` bytes more than it holds."""
    import resource

    os.setpgid(0, 0)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/self/statm") as stream:
            held = int(stream.read().split()[5]) * resource.getpagesize()
        # RLIMIT_AS would count the gigabytes of address space that torch's libraries reserve.
        resource.setrlimit(resource.RLIMIT_DATA, (held + memory, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def die_of_large_files() -> None:
    """Let `ulimit -f` kill the process.

    Python ignores that signal, and native code may then go on with a file that is cut short.
    """
    if hasattr(signal, "SIGXFSZ"):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)


def end_descendants(job: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(job, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        if os.waitpid(job, os.WNOHANG)[0] == 0:
            os.kill(job, signal.SIGKILL)
            os.waitpid(job, 0)
    end_children()


def end_children() -> bool:
    """End every child of this process, and say whether there was one. Ending one hands its own children to us."""
    found = False
    for orphans in iter(_children, []):
        found = True
        for pid in orphans:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    return found


@contextlib.contextmanager
def ending_with(pipe: int) -> Iterator[None]:
    """Meanwhile this process's group dies if the other end of the pipe is closed. It takes no thread."""
    import fcntl

    flags = fcntl.fcntl(pipe, fcntl.F_GETFL)
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(pipe, fcntl.F_SETFL, flags | os.O_ASYNC)
    if select.select([pipe], [], [], 0)[0]:
        os._exit(0)
    try:
        yield
    finally:
        fcntl.fcntl(pipe, fcntl.F_SETFL, flags)


def exit_code(status: int) -> int:
    """Return the exit code as subprocess gives it, which is negative for a signal."""
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _children() -> list[int]:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return []
    found = []
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as stream:
            if int(stream.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(path.split("/")[2]))
    return found


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)
