"""Control a fork of a warm worker. The fork is that worker's child, so only that worker can say how it ended."""

import contextlib
import os
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence

UNKNOWN_EXIT = 256  # no process exits with it


def can_fork() -> bool:
    """Say whether workers may fork.

    On macOS, system libraries that torch and TVM load can abort a forked child. The workers' own `CAN_FORK` must agree.
    """
    return hasattr(os, "fork") and sys.platform != "darwin" and not os.environ.get("HARNESS_NO_FORK")


class Fork:
    """The part of subprocess.Popen that a worker needs. `ask` sends a request to the parent and returns its answer."""

    def __init__(
        self, handover: socket.socket, ask: Callable[[dict[str, int]], int | None], passed: Sequence[int] = ()
    ) -> None:
        """The fork gets its two pipes, and any descriptors that are `passed`."""
        (its_input, requests), (replies, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        with contextlib.suppress(OSError):  # the parent is gone, and will name no fork
            socket.send_fds(handover, [b"."], [its_input, its_output, *passed])
        self._ask, self.pid = ask, ask({})  # None if there was no fork, and once it is reaped
        os.close(its_input)  # only now: macOS can drop a descriptor that is closed on its way
        os.close(its_output)
        self._code: int | None = None

    def poll(self) -> int | None:
        """Return the exit code, or None if the fork lives.

        It writes nothing between jobs, so a pipe that can be read has closed.
        """
        return self.wait() if self._has_closed(0) else None

    def wait(self, timeout: float | None = None) -> int:
        """Return the exit code, which is UNKNOWN_EXIT if the parent ended first."""
        if timeout is not None and not self._has_closed(timeout):
            raise subprocess.TimeoutExpired("a fork", timeout)
        if self._code is None:
            pid, self.pid = self.pid, None
            code = None if pid is None else self._ask({"reap": pid})
            self._code = UNKNOWN_EXIT if code is None else code
        return self._code

    def kill(self) -> None:
        if (pid := self.pid) is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _has_closed(self, seconds: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self.stdout, selectors.EVENT_READ)
            return bool(selector.select(seconds))
