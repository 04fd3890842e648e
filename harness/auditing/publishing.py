"""Putting the files of one torch's run under --out, without replacing any that the user has put or changed there."""

import itertools
import shutil
from pathlib import Path

from harness.files import digest, file_digest

FOLDER = "files"  # within --out
SEAL = ".harness-digest"  # of the files that the harness put in the folder


def publish(files: Path, out: Path, version: str) -> Path:
    """Move the folder `files`, and return where it is now."""
    names = (f"torch-{version}" + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    target = next(folder for name in names if _is_free(folder := out / FOLDER / name))
    if target.exists():
        shutil.rmtree(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    (files / SEAL).write_text(_contents(files))
    shutil.move(files, target)
    return target


def _is_free(folder: Path) -> bool:
    if folder.is_symlink():
        return False
    seal = folder / SEAL
    return not folder.exists() or (seal.is_file() and seal.read_text(errors="replace") == _contents(folder))


def _contents(folder: Path) -> str:
    paths = sorted(path for path in folder.rglob("*") if path != folder / SEAL)
    return digest([(ascii(str(path.relative_to(folder))), path.is_file() and file_digest(path)) for path in paths])
