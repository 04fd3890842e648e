"""The job that runs a repro script, to see that it fails as it should."""

from __future__ import annotations

import os
import runpy
import sys
import tempfile
import traceback

from harness.facts import File
from harness.facts.explain import ScriptEnding
from harness.workers import runtimes
from harness.workers.process import failures, jobs


def run(script: File, runtime: str | None) -> ScriptEnding:
    path = script.path
    module = runtimes.imported(runtime) if runtime else None
    tempfile.tempdir = jobs.folder()
    os.chdir(jobs.folder())
    # Whatever the script needs of the harness, it will not have where it is going.
    for name in [name for name in sys.modules if name.partition(".")[0] == "harness"]:
        sys.modules[name] = None  # type: ignore[assignment]
    sys.argv = [path]
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        frames = [frame.name for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        failure = failures.observed(error)
        return ScriptEnding(
            runtimes.unwrapped(module, failure),
            frames,
            runtimes.lack_in(module, failures.text_of(failure)) if module else None,
        )
    return ScriptEnding()
