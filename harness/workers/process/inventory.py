"""This script lists an interpreter's packages without importing any."""

from __future__ import annotations

import email.parser
import glob
import hashlib
import importlib.util
import json
import os
import platform
import sys

EXPORTER_PACKAGES = ("torch", "onnxscript", "onnx_ir", "onnx")


def packages() -> dict[str, str]:
    """Return the version of each installed package. importlib.metadata would do, but Python 3.7 lacks it."""
    found: dict[str, str] = {}
    for entry in sys.path:
        for pattern in ("*.dist-info/METADATA", "*.egg-info/PKG-INFO"):
            for path in glob.glob(os.path.join(glob.escape(entry), pattern)):
                with open(path, encoding="utf-8", errors="replace") as stream:
                    headers = email.parser.HeaderParser().parsestr(stream.read(4096))
                if headers["Name"] and headers["Version"]:
                    found.setdefault(headers["Name"], headers["Version"])
    return found


def sources() -> str:
    """Digest the exporters' files, since people who fix an exporter edit it in place and no version changes."""
    hasher = hashlib.sha256()
    for name in EXPORTER_PACKAGES:
        spec = importlib.util.find_spec(name)
        for root in (spec and spec.submodule_search_locations) or ():
            for folder, inner, files in os.walk(root):
                inner[:] = sorted(set(inner) - {"include", "__pycache__", "test"})
                for file in sorted(files):
                    status = os.lstat(os.path.join(folder, file))
                    hasher.update(f"{file} {status.st_size} {status.st_mtime_ns}".encode())
    return hasher.hexdigest()


if __name__ == "__main__":
    inventory = {
        "python": platform.python_version(),
        "platform": f"{sys.platform}-{platform.machine()}",
        "packages": packages(),
        "sources": sources(),
    }
    print(json.dumps(inventory))
