"""What a run is asked to do, from flags, from [tool.harness] or from the Python API."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import psutil
from msgspec import Struct, field
from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.environments.specs import checked_requirement
from harness.errors import UsageError, unknown
from harness.files import read_toml
from harness.results.vocabulary import ExportType

EXPORTERS = ("torchscript", "dynamo", "dynamo_export")
ALL_OPSETS = "all"
MOST_JOBS = 256
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(Struct, frozen=True, kw_only=True):
    torch: tuple[str, ...] = ()  # with no `python` either: the current interpreter's, else the newest
    python: Path | None = None
    requirements: tuple[str, ...] = ()
    exporters: tuple[str, ...] = ()  # empty for every one that the release has
    export_types: tuple[ExportType, ...] = tuple(ExportType)
    opsets: tuple[int | str | None, ...] = ()  # None is the default, and empty means each case's own
    runtimes: tuple[str, ...] = field(default_factory=lambda: matrix().default_runtimes)  # a host brings its own
    ort_library: Path | None = None
    rtol: float | None = None
    atol: float | None = None
    out: Path = Path("reports/latest")
    jobs: int = field(default_factory=lambda: min(_cores(), 8))
    shard: tuple[int, int] | None = None
    timeout: float = 300
    memory: int = field(default_factory=lambda: psutil.virtual_memory().total * 3 // 4)
    store_limit: int = 2 * 2**30
    cache: bool = True
    bulk: bool = False  # whether the command is one that may use workers/shortcut.py. No flag sets it
    pristine: bool = False


def bulk_defaults() -> Settings:
    """For the commands that export many small models."""
    return Settings(bulk=True)


def check_defaults() -> Settings:
    """Users' own models go through the two exporters that people choose between, as plain ONNX."""
    return Settings(exporters=("torchscript", "dynamo"), export_types=(ExportType.ONNX,))


def generated_defaults() -> Settings:
    """Drawn and swept models are many and small, and are exported as users' own are."""
    return replace(check_defaults(), bulk=True)


class _Project(Struct):
    tool: dict[str, Any] = {}


def read_settings(given: Mapping[str, Any], defaults: Settings | None = None, near: Path | None = None) -> Settings:
    """`given` over the nearest pyproject.toml's [tool.harness] over `defaults`. Keys are the flags' names."""
    path, table = _project_table(near or Path.cwd())
    try:
        from_file = _parse(table, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}, [tool.harness]: {error}") from error
    from_call = _parse({key: value for key, value in given.items() if value not in (None, (), [])}, Path())
    if from_call.keys() & {"torch", "python"}:
        from_file = {name: value for name, value in from_file.items() if name not in ("torch", "python")}
    settings = replace(defaults or Settings(), **{**from_file, **from_call})
    if settings.python and settings.torch:
        raise UsageError("--python and --torch both choose the torch to export with: give one")
    if settings.ort_library and "ort-c" not in settings.runtimes:
        raise UsageError("--ort-library is the library of the runtime ort-c: add --runtime ort-c")
    if settings.ort_library and not settings.ort_library.is_file():
        raise UsageError(f"--ort-library {settings.ort_library}: no such file")
    return _with_hosts(settings, named={*from_file, *from_call})


def _with_hosts(settings: Settings, named: set[str]) -> Settings:
    """A host and its runtime only work together, so naming one brings the other."""
    hosted = matrix().hosted
    own = {host.runtime: name for name, host in matrix().host.items()}
    exporters, runtimes = settings.exporters, settings.runtimes
    if "exporters" not in named and own.keys() & runtimes:
        ordinary = (exporters or EXPORTERS) if set(runtimes) - own.keys() else ()
        exporters = (*ordinary, *(own[name] for name in runtimes if name in own))
    brought = {hosted[name].runtime for name in exporters if name in hosted}
    has_ordinary = not exporters or bool(set(exporters) - hosted.keys())
    for runtime in runtimes if "runtimes" in named else ():
        if runtime not in brought if runtime in own else not has_ordinary:
            raise UsageError(f"--runtime {runtime} cannot run what --exporter {','.join(exporters)} makes")
    ordinary = tuple(name for name in runtimes if name not in own)
    if has_ordinary and not ordinary:
        raise UsageError(f"--runtime {runtimes[0]} only runs what --exporter {own[runtimes[0]]} makes")
    return replace(settings, exporters=exporters, runtimes=ordinary)


def size_text(size: int) -> str:
    return f"{size / 2**30:.3g} GB" if size >= 2**30 else f"{size / 2**20:.4g} MB"


def _project_table(start: Path) -> tuple[Path, dict[str, Any]]:
    for folder in (start, *start.parents):
        if (path := folder / "pyproject.toml").is_file():
            table = read_toml(path, _Project).tool.get("harness", {})
            if not isinstance(table, dict):
                raise UsageError(f"{path}: tool.harness must be a table")
            return path, table
    return start, {}


def _parse(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    parsed = {}
    for spelling, value in values.items():
        key = spelling.replace("_", "-").rstrip("-")
        if key not in _KEYS:
            raise unknown("setting", spelling, _KEYS)
        name, parse = _KEYS[key]
        try:
            parsed[name] = parse(value)
        except (TypeError, ValueError) as error:
            raise UsageError(f"{key} cannot be {value!r}: {error}") from error
        if isinstance(parsed[name], Path):
            parsed[name] = folder / parsed[name].expanduser()
    return parsed


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _words(value: Any) -> list[str]:
    """A list may be comma-separated, repeated, or both."""
    if any(isinstance(item, float) for item in _items(value)):
        raise TypeError("put it in quotes, since 2.10 as a number is 2.1")
    words = [word.strip() for item in _items(value) for word in str(item).split(",") if word.strip()]
    if not words:
        raise ValueError("it names nothing")
    return words


def _chosen(kind: str, value: Any, usual: Iterable[str], others: Iterable[str] = ()) -> tuple[str, ...]:
    """`all` stands for the usual ones."""
    usual = list(usual)
    by_lower = {choice.lower(): choice for choice in (*usual, *others)}
    chosen: list[str] = []
    for word in _words(value):
        if word.lower() not in (*by_lower, "all"):
            raise unknown(kind, word, [*by_lower.values(), "all"])
        chosen += usual if word.lower() == "all" else [by_lower[word.lower()]]
    return tuple(dict.fromkeys(chosen))


def _runtimes(value: Any) -> tuple[str, ...]:
    usual = [name for name, runtime in matrix().runtime.items() if not runtime.optional]
    providers = [word.lower() for word in _words(value) if re.fullmatch(r"ort:\w+", word, re.IGNORECASE)]
    hosted = [host.runtime for host in matrix().host.values()]
    return _chosen("runtime", value, usual, [*matrix().runtime, *hosted, *(providers or ["ort:PROVIDER"])])


def _requirements(value: Any) -> tuple[str, ...]:
    # A comma also parts the bounds of one requirement, as in "timm>=0.9,<1", and its extras.
    parts = [part for item in _items(value) for part in re.split(r",\s*(?=[\w./~])(?![^\[]*\])", item)]
    return tuple(dict.fromkeys(map(checked_requirement, parts)))


def _opsets(value: Any) -> tuple[int | str | None, ...]:
    opsets: list[int | str | None] = []
    for word in map(str.lower, _words(value)):
        if not (word in ("default", ALL_OPSETS) or (word.isdecimal() and 0 < int(word) < 1000)):
            raise unknown("opset", word, ["default", ALL_OPSETS, "a number such as 18"])
        opsets.append(None if word == "default" else word if word == ALL_OPSETS else int(word))
    return tuple(dict.fromkeys(opsets))


def _number(lowest: float, highest: float, kind: Callable[[Any], float] = float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if isinstance(value, bool) or not (math.isfinite(kind(value)) and lowest <= kind(value) <= highest):
            raise ValueError(f"it must be from {lowest:g} to {highest:g}")
        return kind(value)

    return parse


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])?(?:i?b)?", str(value).strip().lower())
    size = int(float(match[1]) * _UNITS[match[2] or "m"]) if match and (match[2] or match[0] == match[1]) else 0
    if not 0 < size < 2**60:
        raise ValueError("give a size such as 500M or 8G")
    return size


def _shard(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", str(value).strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("give I/N with I from 1 to N, such as 1/3, and N under 10000")
    return int(match[1]), int(match[2])


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError("it must be true or false")
    return value


_KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "torch": ("torch", lambda value: tuple(matrix().releases(_words(value)))),
    "python": ("python", Path),
    "with": ("requirements", _requirements),
    "exporter": ("exporters", lambda value: _chosen("exporter", value, EXPORTERS, matrix().hosted)),
    "export-type": (
        "export_types",
        lambda value: tuple(map(ExportType, _chosen("export type", value, map(str, ExportType)))),
    ),
    "opset": ("opsets", _opsets),
    "runtime": ("runtimes", _runtimes),
    "ort-library": ("ort_library", Path),
    "rtol": ("rtol", _number(0, 1e30)),
    "atol": ("atol", _number(0, 1e30)),
    "out": ("out", Path),
    "jobs": ("jobs", _number(1, MOST_JOBS, int)),
    "shard": ("shard", _shard),
    "timeout": ("timeout", _number(0.001, 1e6)),
    "memory": ("memory", _size),
    "store-limit": ("store_limit", _size),
    "no-cache": ("cache", lambda value: not _switch(value)),
    "pristine": ("pristine", _switch),
}
