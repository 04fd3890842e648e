"""What a script has exported and written so far. It is on disk at every moment, since the script may die."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
from dataclasses import replace
from typing import Any, Iterable, Iterator

from harness import wire
from harness.facts.auditing import ScriptCall, ScriptRun
from harness.facts.script_exports import ScriptExport
from harness.workers.auditing.leftovers import TRAIL, Step, paths_in
from harness.workers.auditing.private_view import is_within
from harness.workers.auditing.script import JOURNAL
from harness.workers.process import failures, jobs

_EVENTS = ("exec", "open", "os.rename", "os.link", "os.mkdir", "os.system", "os.posix_spawn", "subprocess.Popen")


class Journal:
    def __init__(self, script: ScriptCall) -> None:
        self._script, self._run, self._pid = script, ScriptRun(), os.getpid()
        self._steps: dict[str, Step] = {}
        self._source: int | None = None  # the export whose graph was last made or read
        self._raised: BaseException | None = None
        self._busy = self._watches_onnxruntime = False

    @property
    def is_listening(self) -> bool:
        """It ignores what an exporter does inside, what it does itself, and whatever happens in a fork."""
        return not self._busy and os.getpid() == self._pid

    @contextlib.contextmanager
    def deaf(self) -> Iterator[None]:
        was, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = was

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self._script.folder)

    def begin(self, export: ScriptExport) -> None:
        self._source = len(self._run.exports)
        self._run = replace(self._run, exports=(*self._run.exports, export))
        if export.destination:
            self._note(Step(export.destination, True, self._source))
        self._save()

    def end(self, kept: str | None = None, error: Exception | None = None) -> None:
        *earlier, last = self._run.exports
        last = replace(last, returned=True, kept=kept, failure=failures.observed(error) if error else None)
        self._run, self._raised = replace(self._run, exports=(*earlier, last)), error
        self._save()

    def ended_with(self, error: Exception) -> None:
        by_export = self._raised in failures.chain(error)
        self._run = replace(self._run, failure=failures.observed(error), ended_by_export=by_export)
        self._save()

    def finish(self) -> None:
        """All is on disk already."""

    def heard(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, which notes where the script writes and which export it had read by then."""
        if event not in _EVENTS or self._busy:  # a fork's files are the script's too
            return
        with self.deaf(), contextlib.suppress(OSError):
            if event == "exec":
                self._watch_onnxruntime()
            elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._note(Step(_path(arguments[0]), True, self._source))
            elif event == "open":
                self._read(_path(arguments[0]))
            elif event in ("os.rename", "os.link"):
                self._read(_path(arguments[0]))
                self._note(Step(_path(arguments[1]), True, self._source))
            elif event == "os.mkdir":
                if not os.path.exists(_path(arguments[0])):
                    self._note(Step(_path(arguments[0])))
            else:
                command = arguments[0] if event == "os.system" else arguments[1]
                self._named(command if isinstance(command, (list, tuple)) else [command])

    def _named(self, values: Iterable[Any]) -> None:
        """Note the paths among these values, where native code or a child process may write."""
        words = [os.fsdecode(value) for value in values if isinstance(value, (str, bytes, os.PathLike))]
        for path in paths_in(words):
            if path not in self._steps:
                self._note(Step(path))

    def _watch_onnxruntime(self) -> None:
        """Once it is imported, note where it is told to save an optimised graph, which its native code writes."""
        native = sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state")
        if native is None or not hasattr(native, "SessionOptions") or self._watches_onnxruntime:
            return
        self._watches_onnxruntime, setting = True, native.SessionOptions.optimized_model_filepath

        def set_path(options: Any, path: Any) -> None:
            setting.fset(options, path)
            self._named([path])

        native.SessionOptions.optimized_model_filepath = property(setting.fget, set_path)

    def _read(self, path: str) -> None:
        step = self._steps.get(path)
        if step and step.export is not None:
            self._source = step.export

    def _note(self, step: Step) -> None:
        if not step.path or self._steps.get(step.path) == step:
            return
        if any(is_within(step.path, folder) for folder in self._script.shared):
            return
        self._steps[step.path] = step
        with self.deaf(), open(os.path.join(self._script.folder, TRAIL), "a", encoding="utf-8") as stream:
            stream.write(json.dumps(step) + "\n")

    def _save(self) -> None:
        path = os.path.join(self._script.folder, JOURNAL)
        with self.deaf():
            jobs.write_whole(path, json.dumps(wire.packed(self._run)).encode())


def _path(file: Any) -> str:
    return os.path.abspath(os.fsdecode(file)) if isinstance(file, (str, bytes, os.PathLike)) else ""
