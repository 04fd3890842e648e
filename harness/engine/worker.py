"""The controller's end of one worker process."""

import contextlib
import os
import signal
import subprocess
import threading
from pathlib import Path
from typing import Any

import msgspec

from harness.environments.environment import Environment, worker_environ
from harness.facts import End
from harness.results.vocabulary import Stage

WORKERS = Path(__file__).parent.parent / "workers"
WARM_UP_SECONDS = 600
GRACE_SECONDS = 60  # a worker ends its own jobs, so this is only for one that is itself stuck


class Call(msgspec.Struct, frozen=True):
    """A function of harness.workers, as "module:function", and its keyword arguments."""

    handler: str
    arguments: dict[str, Any] = {}


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    end: End | None = None
    started: int | None = None  # the job's process id, in the message that comes before its end
    value: msgspec.Raw = msgspec.Raw(b"null")
    detail: str = ""
    stage: Stage | None = None
    repeatable: bool = True  # false for a death that came from outside
    refused: bool = False  # for a fault: what was asked for cannot be done, and nothing is broken
    files: dict[str, str] = {}
    reads: dict[str, str] = {}  # the user's files that the job read, and their digests


class Worker:
    def __init__(self, environment: Environment, folder: Path) -> None:
        self._folder, self._warm = folder, False
        folder.mkdir()
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [environment.python, "-X", f"pycache_prefix={environment.bytecode}", WORKERS / "boot.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=worker_environ(own=environment.folder is None),
                # Ctrl-C is the controller's to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def warm_up(self, call: Call) -> Reply | None:
        """How the canary failed, if it did."""
        reply = self._ask(call, self._folder, WARM_UP_SECONDS)
        self._warm = reply.end is End.DONE
        if self._warm:
            return None
        last_words = (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2][:200]
        return reply if reply.end is End.FAULT else Reply(detail=f"{reply.detail or reply.end}. {last_words}".strip())

    def perform(self, call: Call, folder: Path, timeout: float, memory: int) -> Reply:
        return self._ask(call, folder, timeout + GRACE_SECONDS, timeout=timeout, memory=memory)

    def hang_up(self) -> None:
        """A worker ends its job and itself when its input closes."""
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        try:
            self._process.wait(2 if self._warm else 0)  # it does not listen while it warms up
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def __del__(self) -> None:
        if hasattr(self, "_process") and self._process.stdout:
            self._process.stdout.close()

    def _ask(self, call: Call, folder: Path, patience: float, **limits: float) -> Reply:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        request = {"handler": call.handler, "arguments": call.arguments, "folder": str(folder), **limits}
        watchdog, job = threading.Timer(patience, self._process.kill), None
        watchdog.daemon = True
        watchdog.start()
        try:
            with contextlib.suppress(OSError, ValueError):  # it died, or we hung up
                self._process.stdin.write(msgspec.json.encode(request) + b"\n")
                self._process.stdin.flush()
            for line in self._process.stdout:
                if not line.startswith((b'{"end"', b'{"started"')):  # an interpreter's start-up can print
                    continue
                reply = msgspec.json.decode(line, type=Reply)
                if reply.end is not None:
                    return reply
                job = reply.started
            return self._lost(job, stuck=watchdog.finished.is_set())
        finally:
            watchdog.cancel()

    def _lost(self, job: int | None, *, stuck: bool) -> Reply:
        code = self._process.wait()
        if job is not None:
            with contextlib.suppress(OSError):
                os.killpg(job, signal.SIGKILL)  # only workers that fork name their job
        if code >= 0 or stuck:
            return Reply(
                End.FAULT, detail="the worker stopped answering" if stuck else f"the worker exited with {code}"
            )
        return Reply(End.CRASH, detail=f"the worker died of {signal.Signals(-code).name}", repeatable=False)
