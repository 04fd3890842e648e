"""What is at a path. A worker notes it and the store compares it later, so this runs on Python 3.7 too."""

from __future__ import annotations

import hashlib
import os
import stat

LISTING = os.sep + "."  # after a folder's path, it stands for the names in that folder
SPECIAL = "special"  # a pipe or a device, whose content cannot be known beforehand


def file_digest(path: str | os.PathLike[str]) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            hasher.update(block)
    return hasher.hexdigest()


def state_of(path: str) -> str:
    """A text that changes whenever reading `path` would give another answer."""
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode):
            return file_digest(path)
        if not stat.S_ISDIR(mode):
            return SPECIAL
        if not path.endswith(LISTING):
            return "folder"
        with os.scandir(path) as entries:
            names = sorted((entry.name, entry.is_dir()) for entry in entries if entry.name != "__pycache__")
        return hashlib.sha256(ascii(names).encode()).hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    except PermissionError:
        return "forbidden"
