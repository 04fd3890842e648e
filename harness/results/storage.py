"""results.json on disk."""

import lzma
from pathlib import Path

import msgspec

from harness.errors import UsageError
from harness.files import write_atomically
from harness.results.records import SCHEMA, Results

PLAIN = "results.json"
COMPACT = "results.json.xz"


class _Header(msgspec.Struct):
    schema: int


def save(results: Results, folder: Path, *, compact: bool = False) -> Path:
    content = msgspec.json.encode(results)
    path = folder / (COMPACT if compact else PLAIN)
    write_atomically(path, lzma.compress(content) if compact else content + b"\n")
    return path


def load(path: Path) -> Results:
    """Read one results file, plain or compact."""
    try:
        content = path.read_bytes()
        if path.suffix.lower() == ".xz":
            content = lzma.decompress(content)
        content = content.decode(_encoding(content)).encode() if content[:1] != b"{" else content
        schema = msgspec.json.decode(content, type=_Header).schema
        if schema > SCHEMA:
            raise UsageError(f"{path} has schema {schema}, and this harness reads up to {SCHEMA}: upgrade the harness")
        return msgspec.json.decode(content, type=Results)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is not a results file: {error}") from error
    except (msgspec.DecodeError, lzma.LZMAError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is truncated or is not JSON: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def _encoding(content: bytes) -> str:
    """Windows tools add a byte order mark, and PowerShell's redirection writes UTF-16."""
    return "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
