"""Reading and writing files safely."""

import hashlib
import lzma
import os
import re
import tempfile
import uuid
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli

from harness.contents import file_digest as file_digest
from harness.errors import UsageError

T = TypeVar("T")
LARGEST_TOML = 4 << 20
MOST_KEY_PARTS = 100  # the time and memory that a dotted key takes to parse grow with the square of its parts
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){{{MOST_KEY_PARTS}}}""")
_HEAD_BYTES = 1 << 16


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, whatever happens to this process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, and the draft's name means nothing to the user
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_writable(out: Path, *, is_file: bool = False) -> None:
    """Refuse an --out before the work, and not after it. Nothing is created."""
    folder = out.absolute().parent if is_file else out.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"cannot write to --out {out}: {error.strerror}") from error


def is_ours(path: Path, signature: re.Pattern[str]) -> bool:
    """Whether it is a file with `signature` near its beginning."""
    if not path.is_file():
        return False
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except (lzma.LZMAError, EOFError):
        return False
    return signature.search(head.decode(encoding_of(head), errors="replace")) is not None


def check_replaceable(path: Path, signature: re.Pattern[str]) -> None:
    """Refuse to put a file in the place of one that the harness did not write."""
    if os.path.lexists(path) and not is_ours(path, signature):
        raise UsageError(f"{path} was not written by the harness, so it is not replaced: move it, or change --out")


def encoding_of(content: bytes | bytearray) -> str:
    """Windows tools add a byte order mark, and PowerShell's redirection writes UTF-16."""
    return "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"


def read_toml(path: Path, shape: type[T]) -> T:
    with path.open("rb") as stream:
        content = stream.read(LARGEST_TOML + 1)
    if len(content) > LARGEST_TOML:
        raise UsageError(f"{path} is larger than the limit of {LARGEST_TOML >> 20} MB for a TOML file")
    try:
        text = content.decode("utf-8-sig")
        if _LONG_KEY.search(text):
            raise UsageError(f"{path} has a key of more parts than the limit of {MOST_KEY_PARTS}")
        return msgspec.convert(tomli.loads(text), shape, str_keys=True, builtin_types=(datetime, date, time))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from error


def digest(*parts: Any) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()
