"""This is the controller's end of a worker process."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from harness import wire
from harness.environments.environment import Environment, worker_environ
from harness.judge.outcome import End
from harness.results.vocabulary import Stage
from harness.runner.calls import Job
from harness.runner.forks import UNKNOWN_EXIT, Fork, can_fork

WORKERS = Path(__file__).parent.parent / "workers"
ROOM_FOR_BYTECODE = 1 << 28
WARM_UP_SECONDS = 600
GRACE_SECONDS = 60  # a worker ends its own jobs, so this is only for one that is itself stuck


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    end: End | None = None
    started: int | None = None  # the job's process id, in the message that comes before its end
    value: msgspec.Raw = msgspec.Raw(b"null")
    detail: str = ""
    stage: Stage | None = None
    about: str = ""
    repeatable: bool = True  # false if the machine had a part in it, or the job read what cannot be checked again
    refused: bool = False  # for a fault: what was asked for cannot be done, and nothing is broken
    uncarried: str = ""
    files: dict[str, str] = {}
    reads: dict[str, str] = {}  # the user's paths that the job looked at, and the state of each


class Worker:
    """A process that does jobs, one at a time."""

    def __init__(self, process: subprocess.Popen[bytes] | Fork) -> None:
        self._process = process

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def perform(self, call: Job[Any], folder: Path, timeout: float, memory: int) -> Reply:
        return self._ask(_request(call, folder, timeout=timeout, memory=memory), timeout + GRACE_SECONDS)

    def hang_up(self) -> None:
        """Close the worker's input, which makes it end its job and then itself."""
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def __del__(self) -> None:
        if hasattr(self, "_process") and self._process.stdout:
            self._process.stdout.close()

    def _ask(self, request: Mapping[str, Any], patience: float) -> Reply:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        stuck = threading.Event()

        def give_up() -> None:
            stuck.set()
            self._process.kill()

        watchdog, job = threading.Timer(patience, give_up), None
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
            return self._lost(job, stuck=stuck.is_set())
        finally:
            watchdog.cancel()

    def _lost(self, job: int | None, *, stuck: bool) -> Reply:
        code = self._process.wait()
        if job is not None:
            with contextlib.suppress(OSError):
                os.killpg(job, signal.SIGKILL)  # only workers that fork name their job
        if stuck:
            return Reply(End.FAULT, detail="the worker stopped answering")
        if code == UNKNOWN_EXIT:
            return Reply(End.FAULT, detail="the worker ended, and so did the process that could have said why")
        if code >= 0:
            return Reply(End.FAULT, detail=f"the worker exited with {code}")
        name = signal.Signals(-code).name
        limited = name in ("SIGXCPU", "SIGXFSZ")  # by ulimit
        return Reply(End.FAULT if limited else End.CRASH, detail=f"the worker died of {name}", repeatable=False)


class Origin(Worker):
    """A new interpreter, or a branch of a warm one.

    Once warm, it forks the workers of its role. Where there is no fork, it is the worker itself.
    """

    def __init__(self, source: "Environment | Origin", folder: Path) -> None:
        """Branch from an origin as you would `fork` it: from one thread at a time."""
        self._folder, self._warm, self._lock = folder, False, threading.Lock()
        folder.mkdir()
        self._handover, its_end = socket.socketpair()  # carries the pipes of each fork
        self._passed = [its_end.fileno()] if can_fork() else []
        with its_end, (folder / "log").open("wb") as log:
            if isinstance(source, Origin):
                super().__init__(Fork(source._handover, source._number, self._passed))
                return
            interpreter = subprocess.Popen(
                [source.python, *_bytecode_options(source), WORKERS / "process" / "boot.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=self._passed,
                env=worker_environ(own=source.folder is None),
                # Ctrl-C is the controller's to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        super().__init__(interpreter)

    def warm_up(self, call: Job[Any], seconds: float, memory: int, *, many_jobs: bool) -> Reply | None:
        """Run the warm-up, which is the canary. Return how it failed, or None if it passed."""
        handover = next(iter(self._passed), None)
        reply = self._ask(_request(call, self._folder, handover=handover, memory=memory, many_jobs=many_jobs), seconds)
        self._warm = reply.end is End.DONE
        if self._warm:
            return None
        last_words = (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2][:200]
        if reply.refused or (reply.end is End.FAULT and not last_words):
            return reply
        if reply.end is End.FAULT:  # a native module prints why it cannot start, and raises an empty ImportError
            return Reply(End.FAULT, detail=f"{reply.detail}. It last printed: {last_words}")
        return Reply(detail=f"{reply.detail or reply.end}. {last_words}".strip())

    def fork(self, snapshot: int | None = None) -> Worker | None:
        """Fork a worker, of this process or of a snapshot that its warm-up took.

        Call this from one thread at a time, so that each fork takes the pipes that were sent for it.
        """
        process = Fork(self._handover, lambda request: self._number({**request, "snapshot": snapshot}))
        worker = Worker(process)
        if process.pid is None:
            worker.hang_up()
            return None
        return worker

    def close(self) -> None:
        """End the process. Hang up on its forks before calling this, since it waits for them."""
        self.hang_up()
        try:
            self._process.wait(2 if self._warm else 0)  # it does not listen while it warms up
        except subprocess.TimeoutExpired:
            if self._passed and (group := self._process.pid):
                with contextlib.suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
            self._process.kill()
            self._process.wait()

    def __del__(self) -> None:
        super().__del__()
        if hasattr(self, "_handover"):
            self._handover.close()

    def _number(self, request: Mapping[str, int | None]) -> int | None:
        with self._lock:
            return msgspec.json.decode(self._ask(request, GRACE_SECONDS).value, type=int | None)


def _bytecode_options(environment: Environment) -> list[str]:
    """Return Python's options for bytecode.

    None is written under `ulimit -f` or on a full disk: Python keeps a file that was cut short, and every later import
    of it fails.
    """
    at_risk = shutil.disk_usage(environment.bytecode.parent).free < ROOM_FOR_BYTECODE
    if sys.platform != "win32":
        import resource

        at_risk |= resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
    return [*(["-B"] if at_risk else []), "-X", f"pycache_prefix={environment.bytecode}"]


def _request(call: Job[Any], folder: Path, **more: Any) -> dict[str, Any]:
    arguments = wire.packed((call.positional, call.keywords))
    return {
        "handler": call.handler,
        "arguments": arguments,
        "store": call.store,
        "folder": str(folder),
        "cwd": os.getcwd(),
        **more,
    }
