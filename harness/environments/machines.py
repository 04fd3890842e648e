"""Name kinds of machine by their system and processor, as in "linux-x86_64" and "macos-arm64"."""

import platform
import sys

SYSTEMS = ("linux", "macos", "windows")
PROCESSORS = ("x86_64", "arm64")
_SYNONYMS = {"darwin": "macos", "win32": "windows", "amd64": "x86_64", "aarch64": "arm64"}


def machine_name(text: str) -> str:
    """Normalise the name of a system, a processor or both, such as "darwin-arm64" or "win32-AMD64"."""
    return "-".join(_SYNONYMS.get(part, part) for part in text.lower().replace("x86-64", "x86_64").split("-"))


def this_machine() -> str:
    return machine_name(f"{sys.platform}-{platform.machine()}")


def machine_choices() -> tuple[str, ...]:
    return (*SYSTEMS, *PROCESSORS, *(f"{system}-{processor}" for system in SYSTEMS for processor in PROCESSORS))


def is_kind_of(machine: str, kind: str) -> bool:
    """Say whether a machine is of a kind, which names a system, a processor or both."""
    return machine_name(kind) in (machine, *machine.split("-"))
