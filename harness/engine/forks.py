"""A fork of a warm worker. It is that worker's child, so only that worker can say how it ended."""

import contextlib
import os
import selectors
import signal
import socket
from collections.abc import Callable


def can_fork() -> bool:
    return hasattr(os, "fork") and not os.environ.get("HARNESS_NO_FORK")


class Fork:
    """As much of subprocess.Popen as a worker needs. `ask` takes a request to the parent, and gives its answer."""

    def __init__(self, handover: socket.socket, ask: Callable[[dict[str, int]], int | None]) -> None:
        (its_input, requests), (replies, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        with contextlib.suppress(OSError):  # the parent is gone, so the first job finds the pipes closed
            socket.send_fds(handover, [b"."], [its_input, its_output])
        os.close(its_input)
        os.close(its_output)
        self._ask, self._pid = ask, ask({})
        self._code: int | None = None

    def poll(self) -> int | None:
        """Between jobs it writes nothing, so a pipe that can be read has closed."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.stdout, selectors.EVENT_READ)
            return self.wait() if selector.select(0) else None

    def wait(self) -> int:
        """Once it is dying. If the parent went first, what ended them counts as a signal from outside."""
        if self._code is None:
            pid, self._pid = self._pid, None
            code = None if pid is None else self._ask({"reap": pid})
            self._code = -signal.SIGKILL if code is None else code
        return self._code

    def kill(self) -> None:
        if (pid := self._pid) is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
