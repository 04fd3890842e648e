"""The job that runs a repro script, to see that it fails as it should."""

from __future__ import annotations

import importlib
import os
import runpy
import sys
import tempfile
import traceback

from harness.workers import Json, failures, jobs


def run(path: str, runtime: str | None) -> Json:
    """How it failed, in which of its own functions, and whether for something that `runtime` lacks."""
    lacks = importlib.import_module(f"harness.workers.runtimes.{runtime}").lacks if runtime else None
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
        text = "\n".join(f"{link['type']}: {link['message']}" for link in failure["chain"])
        return {"failure": failure, "functions": frames, "lacks": lacks and lacks(text)}
    return {}
