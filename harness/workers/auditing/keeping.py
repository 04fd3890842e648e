"""Copying a graph as an exporter wrote it, before the script can change it."""

from __future__ import annotations

import os
import shutil
from typing import Any


def files_beside(path: str | None) -> dict[str, int]:
    """Return when each file in the folder of `path` was last changed."""
    entries = os.scandir(os.path.dirname(path)) if path and os.path.isdir(os.path.dirname(path)) else ()
    return {entry.path: entry.stat().st_ctime_ns for entry in entries if entry.is_file()}


def kept(
    folder: str, target: Any, destination: str | None, before: dict[str, int], start: int, result: Any
) -> str | None:
    """Copy the graph, with any weights that were written beside it, before the script can change it."""
    path = os.path.join(folder, os.path.basename(destination or "model.onnx"))
    if destination:
        for file, changed in files_beside(destination).items():
            if file == destination or before.get(file) != changed:
                shutil.copy(file, folder)
    elif hasattr(result, "save"):
        result.save(path)
    elif hasattr(target, "getvalue") or os.path.isfile(str(getattr(target, "name", ""))):
        target.flush()
        with open(path, "wb") as copy:
            if hasattr(target, "getvalue"):
                copy.write(target.getvalue()[start:])
            else:
                with open(target.name, "rb") as original:
                    original.seek(start)
                    shutil.copyfileobj(original, copy)
    return path if os.path.isfile(path) else None
