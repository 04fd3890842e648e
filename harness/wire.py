"""How the records of harness.facts cross between the controller and a worker, as JSON. Nothing is unpickled."""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any


def packed(value: Any) -> Any:
    """Return JSON's own types for a record, or for sequences and dicts that hold records."""
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        fields = {field.name: packed(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"record": f"{kind.__module__}:{kind.__name__}", "fields": fields}
    if isinstance(value, dict):
        return {"items": {key: packed(member) for key, member in value.items()}}
    return list(map(packed, value)) if isinstance(value, (list, tuple)) else value


def unpacked(value: Any) -> Any:
    """Undo `packed`. Every sequence comes back as a tuple."""
    if isinstance(value, list):
        return tuple(map(unpacked, value))
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {key: unpacked(member) for key, member in value["items"].items()}
    module, _, name = value["record"].partition(":")
    if module.split(".")[:2] != ["harness", "facts"]:
        raise ValueError(f"{value['record']} is not a record of harness.facts")
    fields = {key: unpacked(member) for key, member in value["fields"].items()}
    return getattr(importlib.import_module(module), name)(**fields)
