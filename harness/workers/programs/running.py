"""The warm-up that runs an inference script once, in a process of its own."""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import json
import os
import random
import socket
import sys
from dataclasses import replace
from typing import IO, Any

import numpy as np

from harness import wire
from harness.facts import Failure, File
from harness.facts.auditing import ScriptCall
from harness.facts.programs import PRINTED, RUN, ProgramRun, Watching
from harness.workers.auditing import leftovers
from harness.workers.auditing.script import entered_view, now, run_to_its_end
from harness.workers.process import failures, server, snapshots
from harness.workers.programs import clocks, written
from harness.workers.programs.log import Log
from harness.workers.programs.sessions import Sessions

SEED = 0
_ran: list[bool] = []


def run(script: ScriptCall, watching: Watching) -> None:
    """Leave a ProgramRun in the script's folder. Where no private view is to be had, the script runs without."""
    view = None
    if script.is_private:
        with contextlib.suppress(OSError):
            view = entered_view(script)
    start = now(script)
    code = run_to_its_end(script, lambda keeper: _Watcher(script, watching, keeper), PRINTED)
    changed = view.written() if view else leftovers.changed_since(start, script, ())
    found = ProgramRun()
    with contextlib.suppress(FileNotFoundError), open(os.path.join(script.folder, RUN), encoding="utf-8") as stream:
        found = wire.unpacked(json.load(stream))
    _save(replace(found, code=code, written=written.described(changed, script), is_private=bool(view)), script)
    _ran.append(True)


def has_run(script: File) -> bool:
    """The job that waits for the warm-up. Its file has no identity, which keeps it out of the store."""
    return bool(_ran)


class _Watcher:
    def __init__(self, script: ScriptCall, watching: Watching, keeper: socket.socket) -> None:
        self._script, self._keeper, self._log = script, keeper, Log(watching, script.folder)
        self._failure: Failure | None = None
        self._modules: Any = None
        self._sessions = Sessions(self._log) if watching.sees_sessions and _has("onnxruntime") else None
        random.seed(SEED)
        np.random.seed(SEED)
        vars(np.random)["bit_generator"].randbits = random.Random(SEED).getrandbits  # for default_rng()
        if _has("torch"):
            self._modules = importlib.import_module("harness.workers.programs.modules").Modules(self._log)
            sys.modules["torch"].manual_seed(SEED)
        if watching.skews_clocks:
            clocks.skew()

    def ended_with(self, error: Exception) -> None:
        self._failure = failures.observed(error)

    def finish(self) -> None:
        log, modules = self._log, self._modules
        if modules:
            modules.unhook()
        pieces = {**(modules.pieces() if modules else {}), **(self._sessions.pieces() if self._sessions else {})}
        printed = log.printed()
        found = ProgramRun(
            pieces=[pieces[number] for number in sorted(pieces)],
            calls=log.calls,
            joinable=modules.joinable(pieces) if modules else (),
            passed_over=list(log.passed_over.values()),
            uncarried=list(modules.uncarried.values()) if modules else (),
            openable=modules.openable() if modules else (),
            loose_weights=modules.loose_weights() if modules else (),
            printed=printed,
            failure=self._failure,
            obstacle=log.obstacle,
            at_fault=log.at_fault,
        )
        _save(found, self._script)
        if log.watching.holds and pieces and modules:
            snapshots.take(self._keeper, self._serve)

    def _serve(self, requests: IO[bytes], replies: IO[bytes], handover: socket.socket) -> None:
        sys.modules["torch"].set_num_threads(1)  # a fork would hang in the thread pool of its parent
        self._modules.hold()
        gc.freeze()
        server.serve(requests, replies, handover, {})


def _has(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _save(found: ProgramRun, script: ScriptCall) -> None:
    with open(os.path.join(script.folder, RUN), "w", encoding="utf-8") as stream:
        json.dump(wire.packed(found), stream)
