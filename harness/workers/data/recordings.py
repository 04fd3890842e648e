"""One folder of ONNX's own layout for test data: input_K.pb and output_K.pb."""

from __future__ import annotations

import os
import re
from typing import Any, Sequence

import onnx
from onnx import numpy_helper

from harness.facts.data import Slot
from harness.workers.data.entries import UnusableError, listed


def read(folder: str, side: str, slots: Sequence[Slot]) -> Any:
    """Return the values by name where all have one of their own, and else in the order of their numbers."""
    messages = _stored(folder, side, slots)
    names = [name for name, _ in messages]
    return (
        dict(messages) if names and all(names) and len(set(names)) == len(names) else [value for _, value in messages]
    )


def _stored(folder: str, side: str, slots: Sequence[Slot]) -> list[tuple[str, Any]]:
    """Return each file's name for its value, and that value. A file does not say what it is, so the slots do."""
    files = [name for name in listed(folder) if re.fullmatch(side + r"_\d+\.pb", name, re.IGNORECASE)]
    if [name.lower() for name in files] != [f"{side}_{number}.pb" for number in range(len(files))]:
        raise UnusableError(f"its files {', '.join(files)} do not count from 0")
    found = []
    for number, name in enumerate(files):
        try:
            with open(os.path.join(folder, name), "rb") as stream:
                found.append(_decoded(stream.read(), slots[number] if number < len(slots) else Slot("")))
        except Exception as error:
            raise UnusableError(f"{name} is damaged, or holds another kind of value ({error})") from None
    return found


def _decoded(content: bytes, slot: Slot) -> tuple[str, Any]:
    if slot.is_optional:
        optional = onnx.OptionalProto.FromString(content)
        is_set = optional.HasField("tensor_value") or optional.HasField("sequence_value")
        return optional.name, numpy_helper.to_optional(optional) if is_set else None
    if slot.is_sequence:
        sequence = onnx.SequenceProto.FromString(content)
        return sequence.name, numpy_helper.to_list(sequence)
    tensor = onnx.TensorProto.FromString(content)
    if not tensor.data_type or tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ValueError("it holds no data")
    return tensor.name, numpy_helper.to_array(tensor)
