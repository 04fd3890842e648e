"""Running one job, and saying how it ended.

A job ends as "done" (with its handler's value), "crash", "timeout", "memory", or "fault" (ours).
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import json
import os
import signal
import tempfile
from typing import Any, Callable

from harness.workers import Json, failures, processes

_REPLY, _STAGE, _READS = ".reply", ".stage", ".reads"
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_folder = ""
_open = open  # loading.noting_reads replaces the built-in


class EndedError(BaseException):
    """Ends the job the way a part of it ended."""

    def __init__(self, reply: Json) -> None:
        self.reply = reply


def folder() -> str:
    """Where the current job leaves its files."""
    return _folder


def enter_stage(stage: str, part: str = "") -> None:
    """Leave word of what is under way, in case the process dies of it."""
    with open(os.path.join(_folder, _STAGE), "w") as stream:
        stream.write(f"{stage} {part}")


def note_read(path: str, digest: str) -> None:
    """Leave word that the outcome, even a crash, depends on a file of the user's ("" if it is absent)."""
    with _open(os.path.join(_folder, _READS), "a") as stream:
        stream.write(json.dumps([path, digest]) + "\n")


def call(request: Json) -> Any:
    global _folder
    _folder = request["folder"]
    os.chdir(request["cwd"])  # the controller's, which may have changed since this worker started
    module, function = request["handler"].split(":")
    return getattr(importlib.import_module("harness.workers." + module), function)(**request["arguments"])


def attempt(work: Callable[[], Any]) -> Json:
    try:
        return {"end": "done", "value": work()}
    except EndedError as ended:
        return ended.reply
    except SystemExit as error:
        return {"end": "crash", "detail": f"sys.exit({error.code!r}) was called{failures.at_line(error)}"}
    except BaseException as error:
        if failures.out_of_memory(error):
            return {"end": "memory"}
        return {"end": "fault", "detail": failures.summary(error), "refused": isinstance(error, failures.RefusedError)}


def perform(job: Json) -> None:
    """In the job's process."""
    pid = os.getpid()
    reply = attempt(lambda: call(job))
    if os.getpid() == pid:  # and not a copy that the model forked
        reply["files"] = {name: file_digest(os.path.join(_folder, name)) for name in _files()}
        _write(os.path.join(_folder, _REPLY), reply)


def collect(job: Json, code: int | None, log: str) -> Json:
    """In the worker, once the job's process is gone. `code` is None if it passed its deadline."""
    text, stage, reads = (_take(os.path.join(job["folder"], name)) for name in (_REPLY, _STAGE, _READS))
    reply: Json = {"end": "timeout"} if code is None else json.loads(text) if text else _death(code, log)
    stage, _, part = stage.partition(" ")
    if part and reply["end"] == "crash":
        reply["detail"] += f" in {part}"
    return dict(reply, stage=stage or None, reads=dict(map(json.loads, reads.splitlines())))


def isolated(work: Callable[[], Any], seconds: int = 0) -> Json:
    """Attempt `work` in a copy of this process, so that whatever it changes is forgotten."""
    descriptor, path = tempfile.mkstemp(prefix=".", dir=_folder)
    os.close(descriptor)
    pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(seconds)
            _write(path, attempt(work))
        finally:
            os._exit(0)
    code = processes.exit_code(os.waitpid(pid, 0)[1])
    text = _take(path)
    reply: Json = json.loads(text) if text else _death(code, "")
    return reply


def value_of(reply: Json) -> Any:
    """The value of a part of the job, without which the job ends as that part did."""
    if reply["end"] != "done":
        raise EndedError(reply)
    return reply["value"]


def file_digest(path: str) -> str:
    hasher = hashlib.sha256()
    with _open(path, "rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            hasher.update(block)
    return hasher.hexdigest()


def _files() -> list[str]:
    return [entry.name for entry in os.scandir(_folder) if entry.is_file() and not entry.name.startswith(".")]


def _death(code: int, log: str) -> Json:
    if failures.OUT_OF_MEMORY.search(log):
        return {"end": "memory"}
    if code >= 0:
        return {"end": "crash", "detail": f"the process exited with status {code} and no result"}
    name = {member.value: member.name for member in signal.Signals}.get(-code, f"signal {-code}")
    return {"end": "crash", "detail": f"the process died of {name}", "repeatable": name not in _FROM_OUTSIDE}


def _write(path: str, reply: Json) -> None:
    try:
        text = json.dumps(reply, allow_nan=False)
    except (TypeError, ValueError) as error:
        text = json.dumps({"end": "fault", "detail": failures.summary(error)})
    with open(path + "~", "w") as stream:
        stream.write(text)
    os.replace(path + "~", path)


def _take(path: str) -> str:
    with contextlib.suppress(FileNotFoundError):
        with open(path) as stream:
            text = stream.read()
        os.remove(path)
        return text
    return ""
