"""The job that runs a repro script, to see that it fails as it should."""

from __future__ import annotations

import os
import runpy
import sys
import tempfile
import traceback

from harness.workers import Json, failures, jobs


def run(path: str) -> Json:
    """How it failed, and in which of its own functions."""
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
        return {"failure": failures.observed(error), "functions": frames}
    return {}
