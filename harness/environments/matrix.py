"""Read matrix.toml, and resolve the names that users give its entries."""

import datetime
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.environments.runtimes import Runtime, described_runtimes
from harness.errors import unknown
from harness.files import read_toml

FOLDER = Path(__file__).parent
ORT_RELEASE = "ort@"  # before a version, it names both a runtime and its environment


class MatrixEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    date: datetime.date
    python: str
    gigabytes: float
    packages: tuple[str, ...]


class TorchEntry(MatrixEntry, frozen=True, kw_only=True):
    version: str
    shortcut: bool = False


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["node", "software-gpu", "arm", "older-x86"]
    conda: tuple[str, ...] = ()
    npm: tuple[str, ...] = ()
    date: datetime.date = datetime.date.min  # its entry's


class ConstantEntry(MatrixEntry, frozen=True, kw_only=True):
    builds: tuple[str, ...] = ()
    linked: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    like: str | None = None
    target: Target | None = None


class Host(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    environment: str
    runtime: str
    opset: int
    gradients: bool
    call: str
    variants: dict[str, str] = field(default_factory=dict)

    def call_of(self, exporter: str) -> str:
        return f"{self.call}\n{self.variants.get(exporter, '')}".strip()


class Companion(Struct, frozen=True, forbid_unknown_fields=True):
    torch: str
    limit: str


class Machine(Struct, frozen=True, forbid_unknown_fields=True):
    """How a kind of machine differs from Linux x86-64. The keys are names of environments."""

    lacks: dict[str, str] = field(default_factory=dict)
    pins: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Matrix(Struct, frozen=True, forbid_unknown_fields=True):
    torch: dict[str, TorchEntry]  # oldest first
    constant: dict[str, ConstantEntry]
    host: dict[str, Host]
    companion: tuple[Companion, ...]
    machine: dict[str, Machine]
    ort_minors: tuple[int, int]
    runtime: dict[str, Runtime] = field(default_factory=dict)  # from their own files

    @property
    def versions(self) -> list[str]:
        return [entry.version for entry in self.torch.values()]

    @property
    def default_runtimes(self) -> tuple[str, ...]:
        return tuple(name for name, runtime in self.runtime.items() if runtime.default)

    @property
    def hosted(self) -> dict[str, Host]:
        """Return the host of each exporter name that has one, variants included."""
        return {name: host for key, host in self.host.items() for name in (key, *host.variants)}

    def runtime_named(self, name: str) -> Runtime:
        for host in self.host.values():
            if host.runtime == name:
                return Runtime(title=host.title, environment=host.environment, module="", hosted=True)
        if name.startswith(ORT_RELEASE):
            return replace(self.runtime["ort"], environment=name, default=False)
        if name in self.runtime:
            return self.runtime[name]
        base, _, provider = name.partition(":")
        runtime, title = self.runtime[base], f"{self.runtime[base].title} ({provider})"
        return replace(runtime, title=title, options={"provider": provider}, script="", names_device=True)

    @property
    def ort_releases(self) -> list[str]:
        return [f"{ORT_RELEASE}1.{minor}" for minor in range(self.ort_minors[0], self.ort_minors[1] + 1)]

    def releases(self, spellings: Iterable[str]) -> list[str]:
        """Return the torch versions that --torch values stand for, oldest first."""
        return sorted({version for text in spellings for version in self._release(text)}, key=Version)

    def _release(self, text: str) -> list[str]:
        name = text.strip().lower()
        if name == "all":
            return self.versions
        if name == "latest":
            return self.versions[-1:]
        if name in self.torch:
            return [self.torch[name].version]
        if re.fullmatch(r"\d+\.\d+", name):
            in_matrix = [version for version in self.versions if version.startswith(name + ".")]
            return in_matrix or [str(Version(name + ".0"))]
        if re.fullmatch(r"\d+\.\d+\.\d+((a|b|rc)\d+)?(\.(post|dev)\d+)?", name):
            return [str(Version(name))]
        raise unknown("torch", text, ["latest", "all", *self.torch, *self.versions])

    def nearest(self, version: str) -> str:
        """Return the entry whose Python and companions suit a release: that of its own minor, else the next older."""
        minor = Version(version).release[:2]
        older = [name for name, entry in self.torch.items() if Version(entry.version).release[:2] <= minor]
        return older[-1] if older else next(iter(self.torch))

    def limits(self, version: str) -> list[str]:
        return [rule.limit for rule in self.companion if SpecifierSet(rule.torch).contains(version, prereleases=True)]


@functools.cache
def matrix() -> Matrix:
    return replace(read_toml(FOLDER / "matrix.toml", Matrix), runtime=described_runtimes())


def constraints_path(name: str) -> Path:
    return FOLDER / "constraints" / f"{name}.txt"


def distribution(requirement: str) -> str:
    """Return the normalised name of the package that a requirement, or a wheel's path, is for."""
    if requirement.lower().endswith(".whl") and " @ " not in requirement:
        return canonicalize_name(os.path.basename(requirement).split("-")[0])
    return canonicalize_name(Requirement(requirement).name)
