"""The warm-up that runs a script, once, in a process of its own."""

from __future__ import annotations

import atexit
import contextlib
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

from harness import wire
from harness.facts import File
from harness.facts.auditing import LOG, ScriptCall, ScriptRun
from harness.workers.auditing import leftovers
from harness.workers.auditing.private_view import PrivateView
from harness.workers.process import failures, processes, snapshots

JOURNAL = "journal.json"
_finished: list[ScriptRun] = []


def run(script: ScriptCall) -> None:
    view = None
    if script.is_private:
        likely = [
            os.getcwd(),
            "/var/tmp",
            *leftovers.paths_in([script.target, *script.arguments, *os.environ.values()]),
        ]
        view = PrivateView(os.path.join(script.folder, "view"), likely)
        try:
            view.enter(script.shared)
        except OSError as error:
            _finished.append(ScriptRun(refused=error.strerror or str(error)))
            return
    os.utime(script.folder)
    start = os.stat(script.folder).st_ctime_ns  # by the clock that stamps files
    ended, steps = _run_to_its_end(script), leftovers.trail(script)
    changed = list(view.written() if view else leftovers.changed_since(start, script, steps))
    models = leftovers.models_among(changed, steps)
    _finished.append(replace(ended, written=leftovers.copied_out(models, changed, script) if view else models))


def _run_to_its_end(script: ScriptCall) -> ScriptRun:
    keeper, its_end = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        code = 1
        try:
            keeper.close()
            code = _as_main(script, its_end)
        finally:
            os._exit(code)
    its_end.close()
    status, journal = _await(pid, keeper, time.monotonic() + script.seconds), ScriptRun()
    with contextlib.suppress(FileNotFoundError), open(os.path.join(script.folder, JOURNAL), encoding="utf-8") as stream:
        journal = wire.unpacked(json.load(stream))
    return replace(journal, code=status)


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


def _as_main(script: ScriptCall, keeper: socket.socket) -> int:
    """Do what `python SCRIPT` does, with the exporters watched, and return the exit status."""
    log = os.open(os.path.join(script.folder, LOG), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    gc.enable()
    home = os.getcwd() if script.is_module else os.path.dirname(os.path.realpath(script.target))
    failures.user_folders[:] = [home]
    journal = None
    try:
        journal = importlib.import_module("harness.workers.auditing.hooks").install(script, keeper)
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
        if journal and isinstance(error, Exception):
            journal.ended_with(error)
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    gc.collect()  # which closes the files that the script left open
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    return code
