"""What a script has exported and written so far. It is on disk at every moment, since the script may die."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import shutil
import tempfile
from dataclasses import replace
from typing import Any, Iterator

from harness import wire
from harness.facts.auditing import ScriptCall, ScriptRun, Written
from harness.facts.script_exports import ScriptExport
from harness.workers import failures
from harness.workers.auditing.script import JOURNAL


class Journal:
    def __init__(self, script: ScriptCall) -> None:
        self._script, self._run, self._pid = script, ScriptRun(), os.getpid()
        self._written: dict[str, Written] = {}
        self._source: int | None = None  # the export whose graph was last made or read
        self._raised: BaseException | None = None
        self._busy = False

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
            self._about_to_write(export.destination)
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

    def heard(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, which follows ONNX files from the one that is read to the one that is written."""
        if event not in ("open", "os.rename") or not self.is_listening:
            return
        writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        read, written = (
            arguments[:2] if event == "os.rename" else (None, arguments[0]) if writes else (arguments[0], None)
        )
        with self.deaf():
            if _onnx_path(read) in self._written:
                self._source = self._written[_onnx_path(read)].export
            if _onnx_path(written):
                self._about_to_write(_onnx_path(written))
                self._save()

    def _about_to_write(self, path: str) -> None:
        backup = self._written[path].backup if path in self._written else None
        if path not in self._written and self._script.backs_up and os.path.isfile(path):
            backup = self.new_folder()
            for file in filter(os.path.isfile, glob.glob(glob.escape(path) + "*")):  # with its weights
                shutil.copy2(file, backup)
        self._written[path] = Written(path, self._source, backup)

    def _save(self) -> None:
        path = os.path.join(self._script.folder, JOURNAL)
        with self.deaf():
            with open(path + "~", "w", encoding="utf-8") as stream:
                json.dump(wire.packed(replace(self._run, written=list(self._written.values()))), stream)
            os.replace(path + "~", path)


def _onnx_path(file: Any) -> str:
    path = os.path.abspath(os.fsdecode(file)) if isinstance(file, (str, bytes, os.PathLike)) else ""
    return path if path.lower().endswith(".onnx") else ""
