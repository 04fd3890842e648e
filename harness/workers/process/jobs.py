"""Running one job, and saying how it ended.

A job ends as "done" (with its handler's value), "crash", "timeout", "memory", or "fault" (ours, or the machine's).
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import signal
import tempfile
from typing import Any, Callable, Generic, Iterator, TypeVar, cast

from harness import wire
from harness.contents import file_digest
from harness.workers import Json
from harness.workers.process import failures, machine, processes, reads

T = TypeVar("T")
_REPLY, _STAGE = ".reply", ".stage"
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGALRM")
_UNDELIVERED = 199  # the exit status of a process that could not write its reply
_folder = ""
_machine_failure: Json | None = None  # once a part of the job has met one, the whole job ends with it
_repeatable = True


class EndedError(BaseException):
    """Ends the job the way a part of it ended."""

    def __init__(self, reply: Json) -> None:
        self.reply = reply


class Ending(Generic[T]):
    """How a part of a job ended."""

    def __init__(self, reply: Json) -> None:
        self.reply, self.end = reply, reply["end"]
        self.value: T | None = wire.unpacked(reply.get("value"))


def folder() -> str:
    """Where the current job leaves its files."""
    return _folder


def enter_stage(stage: str, part: str = "", about: str = "") -> None:
    """Leave word of what is under way, in case the process dies of it. Only `part` is for people to read."""
    with open(os.path.join(_folder, _STAGE), "w") as stream:
        stream.write(f"{stage}\n{part}\n{about}")


def call(request: Json) -> Any:
    global _folder
    _folder = request["folder"]
    os.chdir(request["cwd"])  # the controller's, which may have changed since this worker started
    reads.prepare(_folder, request.get("store"))
    module, _, function = request["handler"].rpartition(".")
    positional, keywords = wire.unpacked(request["arguments"])
    return getattr(importlib.import_module(module), function)(*positional, **keywords)


def attempt(work: Callable[[], Any]) -> Json:
    try:
        return {"end": "done", "value": wire.packed(work())}
    except EndedError as ended:
        return ended.reply
    except SystemExit as error:
        return {"end": "crash", "detail": f"sys.exit({error.code!r}) was called{failures.at_line(error)}"}
    except BaseException as error:
        cause = failures.of_machine(error)
        if cause:
            return _noted(of_machine(cause))
        if failures.out_of_memory(error):
            return _noted({"end": "memory"})
        refused, uncarried = isinstance(error, failures.RefusedError), getattr(error, "not_in_onnx", "")
        return {"end": "fault", "detail": failures.summary(error), "refused": refused, "uncarried": uncarried}


def of_machine(cause: str) -> Json:
    """How a job ends when the machine failed."""
    detail = f"this machine failed, which says nothing about the model or the libraries: {cause}"
    return {"end": "fault", "detail": detail, "refused": True, "machine": True}


def perform(job: Json, warm_up: Json | None = None) -> None:
    """In the job's process, which needs `warm_up` unless it is the fork of a warm one."""
    pid = os.getpid()
    processes.die_of_large_files()
    reply = attempt(lambda: warm_up and call(warm_up))
    if reply["end"] == "done":
        reply = attempt(lambda: call(job))
    if os.getpid() == pid:  # and not a copy that the model forked
        with _delivering():
            reply = dict(_machine_failure or reply, files=_files())
            _write(os.path.join(_folder, _REPLY), dict(reply, repeatable=_repeatable and reply.get("repeatable", True)))


def collect(job: Json, code: int | None, log: str) -> Json:
    """In the worker, once the job's process is gone. `code` is None if it passed its deadline."""
    text, stage, journal = (_take(os.path.join(job["folder"], name)) for name in (_REPLY, _STAGE, reads.JOURNAL))
    reply: Json = {"end": "timeout"} if code is None else json.loads(text) if text else _death(code, log)
    cause = machine.failure_in(log) or (machine.lack_of_memory(job["memory"]) if reply["end"] == "memory" else None)
    if cause and reply["end"] != "done":
        reply = of_machine(cause)
    stage, part, about = (stage + "\n\n").split("\n")[:3]
    if part and reply["end"] == "crash":
        reply["detail"] += f" in {part}"
    states = reads.parse(journal)
    # A library may meet a failure of the machine, say so, and go on in another way.
    if states is None or cause or machine.failure_in(text):
        reply["repeatable"] = False
    return dict(reply, stage=stage or None, about=about, reads=states or {})


def isolated(work: Callable[[], T], seconds: int = 0) -> Ending[T]:
    """Attempt `work` in a copy of this process, so that whatever it changes is forgotten."""
    descriptor, path = tempfile.mkstemp(prefix=".", dir=_folder)
    os.close(descriptor)
    pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(seconds)
            reply = attempt(work)
            with _delivering():
                _write(path, _machine_failure or reply)
        finally:
            os._exit(0)
    code = processes.exit_code(os.waitpid(pid, 0)[1])
    text = _take(path)
    return Ending(_noted(json.loads(text) if text else _death(code, "")))


def value_of(ending: Ending[T]) -> T:
    """Return the value of a part of the job, without which the job ends as that part did."""
    if ending.end != "done":
        raise EndedError(ending.reply)
    return cast(T, ending.value)


def _noted(reply: Json) -> Json:
    """The job may go on without this part of it, but its result then depends on the machine."""
    global _machine_failure, _repeatable
    if reply.get("machine"):
        _machine_failure = reply
    if reply["end"] == "memory" or not reply.get("repeatable", True):
        _repeatable = False
    return reply


@contextlib.contextmanager
def _delivering() -> Iterator[None]:
    """A process that ends without a reply would look like a library's crash."""
    try:
        yield
    except OSError as error:
        with contextlib.suppress(OSError):
            os.write(2, f"\n{error.strerror}\n".encode())
        os._exit(_UNDELIVERED)


def _files() -> dict[str, str]:
    entries = [entry for entry in os.scandir(_folder) if entry.is_file() and not entry.name.startswith(".")]
    return {entry.name: file_digest(entry.path) for entry in entries}


def _death(code: int, log: str) -> Json:
    if code == _UNDELIVERED:
        return of_machine("the result could not be written")
    if failures.OUT_OF_MEMORY.search(log):
        return {"end": "memory"}
    if code >= 0:
        return {"end": "crash", "detail": f"the process exited with status {code} and no result"}
    name = {member.value: member.name for member in signal.Signals}.get(-code, f"signal {-code}")
    if name in machine.SIGNALS:
        return of_machine(machine.SIGNALS[name])
    return {"end": "crash", "detail": f"the process died of {name}", "repeatable": name not in _FROM_OUTSIDE}


def _write(path: str, reply: Json) -> None:
    try:
        text = json.dumps(reply, allow_nan=False)
    except (TypeError, ValueError) as error:
        text = json.dumps({"end": "fault", "detail": failures.summary(error)})
    write_whole(path, text.encode())


def write_whole(path: str, content: bytes) -> None:
    """No reader sees a part of the file, even if this process is killed."""
    with open(path + "~", "wb") as stream:
        stream.write(content)
    os.replace(path + "~", path)


def _take(path: str) -> str:
    with contextlib.suppress(FileNotFoundError):
        with open(path, encoding="utf-8", errors="replace") as stream:
            text = stream.read()
        os.remove(path)
        return text
    return ""
