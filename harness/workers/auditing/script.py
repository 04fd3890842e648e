"""The warm-up that runs a script, once, in a process of its own."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
import time
import traceback
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable

from harness import wire
from harness.facts import File
from harness.facts.auditing import LOG, ScriptCall, ScriptRun
from harness.workers.auditing import leftovers
from harness.workers.auditing.private_view import PrivateView
from harness.workers.process import failures, processes, snapshots

if TYPE_CHECKING:
    from typing import Protocol
else:
    Protocol = object  # which Python 3.7 lacks

JOURNAL = "journal.json"
_finished: list[ScriptRun] = []


class Watcher(Protocol):
    """What stands between a script and a library."""

    def ended_with(self, error: Exception) -> None: ...

    def finish(self) -> None:
        """The script has ended. The exit functions, among which torch drops its own operators, are yet to run."""


def run(script: ScriptCall) -> None:
    try:
        view = entered_view(script) if script.is_private else None
    except OSError as error:
        _finished.append(ScriptRun(refused=error.strerror or str(error)))
        return

    def install(keeper: socket.socket) -> Any:
        return importlib.import_module("harness.workers.auditing.hooks").install(script, keeper)

    start, journal = now(script), ScriptRun()
    code = run_to_its_end(script, install, LOG)
    with contextlib.suppress(FileNotFoundError), open(os.path.join(script.folder, JOURNAL), encoding="utf-8") as stream:
        journal = wire.unpacked(json.load(stream))
    steps = leftovers.trail(script)
    changed = list(view.written() if view else leftovers.changed_since(start, script, steps))
    models = leftovers.models_among(changed, steps)
    written = leftovers.copied_out(models, changed, script) if view else models
    _finished.append(replace(journal, code=code, written=written))


def entered_view(script: ScriptCall) -> PrivateView:
    """Raise OSError if Linux refuses."""
    likely = [os.getcwd(), "/var/tmp", *leftovers.paths_in([script.target, *script.arguments, *os.environ.values()])]
    view = PrivateView(os.path.join(script.folder, "view"), likely)
    view.enter(script.shared)
    return view


def now(script: ScriptCall) -> int:
    """Read the clock that stamps files."""
    os.utime(script.folder)
    return os.stat(script.folder).st_ctime_ns


def run_to_its_end(script: ScriptCall, install: Callable[[socket.socket], Watcher], output: str) -> int | None:
    """Return the exit status, or None if the script passed its deadline. Its standard output goes to `output`."""
    keeper, its_end = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        code = 1
        try:
            keeper.close()
            for descriptor, name in ((1, output), (2, LOG)):
                os.dup2(os.open(os.path.join(script.folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
            code = _as_main(script, functools.partial(install, its_end))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    its_end.close()
    return _await(pid, keeper, time.monotonic() + script.seconds)


def outcome(script: File) -> ScriptRun:
    """The job that says what the warm-up's script did. Its file has no identity, which keeps it out of the store."""
    return _finished[0]


def _await(pid: int, keeper: socket.socket, deadline: float) -> int | None:
    """Keep the script's snapshots as they come. Return its exit code, or None if it passed the deadline."""
    watched, code = [keeper], None
    while time.monotonic() < deadline:
        if select.select(watched, [], [], 0.02)[0]:
            watched = watched if snapshots.keep(keeper) else []
        elif code is not None:
            return code
        else:
            ended, status = os.waitpid(pid, os.WNOHANG)
            code = processes.exit_code(status) if ended else None
    if code is None:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return code


def _as_main(script: ScriptCall, install: Callable[[], Watcher]) -> int:
    """Do what `python SCRIPT` does, with a watcher in place, and return the exit status."""
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    gc.enable()
    home = os.getcwd() if script.is_module else os.path.dirname(os.path.realpath(script.target))
    failures.user_folders[:] = [home]
    watcher = None
    try:
        watcher = install()
        sys.argv, sys.path[:0] = [script.target, *script.arguments], [home]
        if script.is_module:
            runpy.run_module(script.target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(script.target), run_name="__main__")
        code = 0
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        if not isinstance(ending.code, (int, type(None))):
            print(ending.code, file=sys.stderr)
    except BaseException as error:
        frames = error.__traceback__
        while frames and (
            failures.is_ours(frames.tb_frame.f_code.co_filename) or "runpy" in frames.tb_frame.f_code.co_filename
        ):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        code = 1
        if watcher and isinstance(error, Exception):
            watcher.ended_with(error)
    threading._shutdown()  # type: ignore[attr-defined]
    gc.collect()  # which closes the files that the script left open
    if watcher:
        watcher.finish()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    return code
