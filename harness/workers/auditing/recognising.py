"""Telling an ONNX file by its bytes, in an environment that may lack the onnx package."""

from __future__ import annotations

import mmap
import os
import re
from typing import IO

_IR_VERSION, _GRAPH, _OPSETS = 1, 7, 8  # fields of a ModelProto
_LOCATION = re.compile(rb"\x0a\x08location\x12")  # an entry of a tensor's external_data, up to the value's length


def has_model_suffix(path: str) -> bool:
    return path.lower().endswith((".onnx", ".ort"))


def is_model(path: str) -> bool:
    """Say whether the file is named as a model, or is one under any name."""
    if not os.path.isfile(path):
        return False
    return has_model_suffix(path) or is_ort_format(path) or _is_model_proto(path)


def is_ort_format(path: str) -> bool:
    try:
        with open(path, "rb") as stream:
            return stream.read(8)[4:] == b"ORTM"
    except OSError:
        return False


def weight_files(path: str) -> list[str]:
    """Return the files that exist and that the model names for its weights, relative to its folder."""
    if not os.path.getsize(path):
        return []
    names = set()
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for end in [found.end() for found in _LOCATION.finditer(content)]:
            stream.seek(end)
            names.add(os.path.normpath(os.fsdecode(stream.read(min(_varint(stream), 4096)).replace(b"\0", b""))))
    inside = [name for name in names if not os.path.isabs(name) and name.split(os.sep)[0] != os.pardir]
    return sorted(name for name in inside if os.path.isfile(os.path.join(os.path.dirname(path), name)))


def _is_model_proto(path: str) -> bool:
    fields: list[int] = []
    try:
        with open(path, "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            while stream.tell() < size:
                field, wire_type = divmod(_varint(stream), 8)
                if wire_type not in (0, 2) or field < (fields[-1] if fields else 1):  # writers keep the fields in order
                    return False
                fields.append(field)
                number = _varint(stream)
                if wire_type == 2:
                    stream.seek(number, os.SEEK_CUR)
            return stream.tell() == size and {_IR_VERSION, _GRAPH, _OPSETS} <= set(fields)
    except (OSError, ValueError, OverflowError):
        return False


def _varint(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = int.from_bytes(stream.read(1), "little")
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number
