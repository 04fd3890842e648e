"""What a flag is, and the functions that read its value from the command line, TOML or Python."""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.errors import UsageError, unknown
from harness.facts import NamedBound
from harness.marks import named_bounds
from harness.results.metrics import Metric, Minimum
from harness.results.vocabulary import ExportType

if TYPE_CHECKING:
    from harness.environments.matrix import Matrix

EXPORTERS = ("torchscript", "dynamo", "dynamo_export")
ALL_OPSETS = "all"
# The switches of `run` and `pytest cases` that find out more about failing cells, each with its help.
ADVICE = {
    "blame": "Also say whose fault each failure is.",
    "explain": "As --blame, and give each wrong answer its place and a script.",
    "workarounds": "Also look for a change that mends each failing cell.",
}
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


class Flag(NamedTuple):
    """How users give a setting. The fields from `name` on follow from its declaration in Settings."""

    parse: Callable[[Any], Any]  # raises ValueError or TypeError for a wrong value
    metavar: str | None = None  # None for a switch
    short: tuple[str, ...] = ()
    name: str = ""  # also its key in [tool.harness]. Give it where it is not the field's
    field: str = ""
    help: str = ""
    repeats: bool = False
    is_for_users_models: bool = False  # the commands that run many small models neither take it nor obey it

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_") + ("_" if iskeyword(self.name) else "")


def matrix() -> "Matrix":
    """The matrix is imported on first use, since `harness --help` loads this module."""
    from harness.environments.matrix import matrix

    return matrix()


def split_list(argument: str, values: Iterable[str]) -> list[str]:
    """A list may be comma-separated, repeated, or both. An empty value is refused, as it could stand for all."""
    words = []
    for value in values:
        if not (found := [word.strip() for word in value.split(",") if word.strip()]):
            raise UsageError(f"{argument} cannot be {value!r}: it names nothing")
        words += found
    return words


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


def names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_words(value)))


def releases(value: Any) -> tuple[str, ...]:
    return tuple(matrix().releases(_words(value)))


def exporters(value: Any) -> tuple[str, ...]:
    return _chosen("exporter", value, EXPORTERS, matrix().hosted)


def export_types(value: Any) -> tuple[ExportType, ...]:
    return tuple(map(ExportType, _chosen("export type", value, map(str, ExportType))))


def runtimes(value: Any) -> tuple[str, ...]:
    usual = [name for name, runtime in matrix().runtime.items() if not runtime.optional]
    words = [word.lower() for word in _words(value)]
    words = [name for word in words for name in (matrix().ort_releases if word == "ort@all" else [word])]
    spelt_out = [word for word in words if re.fullmatch(r"ort:\w+|ort@1\.[1-9]\d(\.\d+)?", word)]
    hosted = [host.runtime for host in matrix().host.values()]
    forms = ["ort:PROVIDER", "ort@1.18", "ort@all"]
    return _chosen("runtime", words, usual, [*matrix().runtime, *hosted, *spelt_out, *forms])


def assignments(value: Any) -> tuple[str, ...]:
    """Take "KEY=VALUE", a list of those, or a table. A value may hold commas."""
    given = [f"{key}={member}" for key, member in value.items()] if isinstance(value, Mapping) else _items(value)
    if not all(re.match(r"[\w.]+=", text) for text in given):
        raise ValueError("write KEY=VALUE")
    return tuple(given)


def requirements(value: Any) -> tuple[str, ...]:
    from harness.environments.specs import checked_requirement

    # A comma also parts the bounds of one requirement, as in "timm>=0.9,<1", and its extras.
    parts = [part for item in _items(value) for part in re.split(r",\s*(?=[\w./~])(?![^\[]*\])", item)]
    return tuple(dict.fromkeys(map(checked_requirement, parts)))


def opsets(value: Any) -> tuple[int | str | None, ...]:
    found: list[int | str | None] = []
    for word in map(str.lower, _words(value)):
        if not (word in ("default", ALL_OPSETS) or (word.isdecimal() and 0 < int(word) < 1000)):
            raise unknown("opset", word, ["default", ALL_OPSETS, "a number such as 18"])
        found.append(None if word == "default" else word if word == ALL_OPSETS else int(word))
    return tuple(dict.fromkeys(found))


def bounds(value: Any) -> tuple[NamedBound, ...]:
    """Take "NAME=LOW..HIGH", a list of those, or a table of names and pairs."""
    if isinstance(value, Mapping):
        return named_bounds(value)
    found = {}
    for word in _words(value):
        if not (match := re.fullmatch(r"([^=]+?) *= *(.*?) *\.\. *(.*)", word)):
            raise ValueError('give NAME=LOW..HIGH, such as "x=0..1" for the values of x or "x.1=1..512" for its axis 1')
        found[match[1]] = [float(end) if end else None for end in match.groups()[1:]]
    return named_bounds(found)


class EqualAxes(NamedTuple):
    """Axes that always have one size, each as "x.1"."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        return "=".join(self.names)


def equal_axes(value: Any) -> tuple[EqualAxes, ...]:
    """Take "INPUT.AXIS=INPUT.AXIS", with any number of axes, or a list of those."""
    found = [tuple(dict.fromkeys(name.strip() for name in word.split("="))) for word in _words(value)]
    if not all(len(names) > 1 and all(re.fullmatch(r".+\.-?[0-9]{1,3}", name) for name in names) for names in found):
        raise ValueError('give two axes or more, such as "x.0=cond.0" for axis 0 of x and of cond')
    return tuple(map(EqualAxes, found))


def number(lowest: float, highest: float, kind: Callable[[Any], float] = float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if isinstance(value, bool) or not (math.isfinite(kind(value)) and lowest <= kind(value) <= highest):
            raise ValueError(f"it must be from {lowest:g} to {highest:g}")
        return kind(value)

    return parse


def minimums(metric: Metric, lowest: float, highest: float) -> Callable[[Any], tuple[Minimum, ...]]:
    """Take a number, "NAME=NUMBER", a list of those, or a table of names and numbers."""

    def parse(value: Any) -> tuple[Minimum, ...]:
        found: dict[str | None, Any] = {}
        if not isinstance(value, Mapping):
            for item in _items(value):
                for word in _words(item) if isinstance(item, str) else [item]:
                    name, _, least = word.rpartition("=") if isinstance(word, str) else ("", "", word)
                    found[name.strip() or None] = least
        found.update(value if isinstance(value, Mapping) else {})
        return tuple(Minimum(metric, number(lowest, highest)(least), name) for name, least in found.items())

    return parse


class StatePair(NamedTuple):
    """An input, and the output that it is fed on the next call."""

    input: str
    output: str

    def __str__(self) -> str:
        return f"{self.input}={self.output}"


def state_pairs(value: Any) -> tuple[StatePair, ...]:
    """Take "INPUT=OUTPUT", a list of those, or a table."""
    words = [f"{name}={output}" for name, output in value.items()] if isinstance(value, Mapping) else _words(value)
    found: dict[str, str] = {}
    for word in words:
        name, _, output = (part.strip() for part in word.partition("="))
        if not (name and output):
            raise ValueError("give INPUT=OUTPUT, such as h=output_1")
        if found.setdefault(name, output) != output:
            raise ValueError(f"it feeds {name} from two outputs")
    return tuple(StatePair(*pair) for pair in found.items())


class NewName(NamedTuple):
    """What an output or an axis is to be called in a file."""

    old: str  # an output, or an axis as "x.1". It may begin with "FILE.onnx:"
    new: str

    def __str__(self) -> str:
        return f"{self.old}={self.new}"


def _new_names(value: Any, old_form: str, new_form: str, advice: str) -> tuple[NewName, ...]:
    """Take "OLD=NEW", a list of those, or a table."""
    words = [f"{old}={new}" for old, new in value.items()] if isinstance(value, Mapping) else _words(value)
    found: dict[str, str] = {}
    for word in words:
        old, _, new = (part.strip() for part in word.rpartition("="))
        if not (re.fullmatch(old_form, old) and re.fullmatch(new_form, new)):
            raise ValueError(advice)
        if found.setdefault(old, new) != new:
            raise ValueError(f"it gives {old} two names")
    return tuple(NewName(*pair) for pair in found.items())


def axis_names(value: Any) -> tuple[NewName, ...]:
    advice = 'give INPUT.AXIS=NAME, such as "x.1=frames", with a name of letters, digits and _ that no digit begins'
    return _new_names(value, r".+\.-?[0-9]{1,3}", r"[^\W\d]\w*", advice)


def output_names(value: Any) -> tuple[NewName, ...]:
    advice = 'give OUTPUT=NAME, such as "output=logits", with a name of letters, digits and _ . / -'
    return _new_names(value, r".+", r"[\w./-]+", advice)


class Named(NamedTuple):
    """A file or a folder, or a function in a Python file."""

    path: Path
    function: str | None = None

    def __str__(self) -> str:
        return self.path.as_posix() + (f":{self.function}" if self.function else "")


def path_or_function(value: Any) -> Named:
    if callable(value):
        function = inspect.unwrap(value)
        if not inspect.isfunction(function) or not function.__qualname__.isidentifier():
            raise UsageError(f"{value!r} is called in another process, so it must stand at the top level of a file")
        return Named(Path(function.__code__.co_filename), function.__name__)
    if not os.fspath(value):
        raise ValueError("it names nothing")
    match = re.fullmatch(r"(.*\.py)(?:::?(\w+))?", os.fspath(value), re.IGNORECASE | re.DOTALL)
    if match and not match[2]:
        raise ValueError("name a function in that file, as in FILE.py:NAME")
    return Named(Path(match[1]), match[2]) if match else Named(Path(value))


def function(value: Any) -> Named:
    if not (named := path_or_function(value)).function:
        raise ValueError("give FILE.py:NAME")
    return named


def size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])?(?:i?b)?", str(value).strip().lower())
    count = int(float(match[1]) * _UNITS[match[2] or "m"]) if match and (match[2] or match[0] == match[1]) else 0
    if not 0 < count < 2**60:
        raise ValueError("give a size such as 500M or 8G")
    return count


def shard(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", str(value).strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("give I/N with I from 1 to N, such as 1/3, and N under 10000")
    return int(match[1]), int(match[2])


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError("it must be true or false")
    return value


def bindings(value: Any) -> dict[str, str]:
    """Take "THEIRS=OURS", a list of those, or a dict."""
    if isinstance(value, Mapping):
        return {str(theirs): str(ours) for theirs, ours in value.items()}
    pairs = [word.rpartition("=") for word in split_list("--bind", _items(value))]
    if wrong := ["".join(pair) for pair in pairs if not all(pair)]:
        raise UsageError(f"--bind cannot be {wrong[0]!r}: give the file's name, then the model's, as in data=x")
    return {theirs.strip(): ours.strip() for theirs, _, ours in pairs}
