"""Save and load results.json."""

import lzma
from pathlib import Path

import msgspec

from harness.errors import UsageError
from harness.files import encoding_of, write_atomically
from harness.results.records import SCHEMA, Results

PLAIN = "results.json"
COMPACT = "results.json.xz"
LARGEST = 512 << 20  # bytes of JSON
# A compact file may unpack to this many times its size, or to SMALL bytes if that is more. Real ones stay under 100.
MOST_EXPANSION = 1000
SMALL = 32 << 20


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
        content: bytes | bytearray = _content(path)
        content = content.decode(encoding_of(content)).encode() if content[:1] != b"{" else content
        schema = msgspec.json.decode(content, type=_Header).schema
        if schema > SCHEMA:
            raise UsageError(f"{path} has schema {schema}, and this harness reads up to {SCHEMA}: upgrade the harness")
        return msgspec.json.decode(content, type=Results)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is not a results file: {error}") from error
    except RecursionError:
        raise UsageError(f"{path} is not a results file: it is nested too deeply") from None
    except (msgspec.DecodeError, lzma.LZMAError, EOFError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is truncated or is not JSON: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def _content(path: Path) -> bytearray:
    size, compact = path.stat().st_size, path.suffix.lower() == ".xz"
    limit = min(LARGEST, max(SMALL, size * MOST_EXPANSION)) if compact else LARGEST
    content = bytearray()
    with lzma.open(path) if compact else path.open("rb") as stream:
        while max(size, len(content)) <= limit:
            if not (block := stream.read(1 << 20)):
                return content
            content += block
    if limit < LARGEST:
        raise UsageError(f"{path} unpacks to more than the limit of {MOST_EXPANSION:,} times its size")
    raise UsageError(f"{path} holds more than the limit of {LARGEST >> 20} MB of results")
