"""The torch environments that a run exports in."""

import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

from msgspec import Struct
from packaging.version import Version

from harness.environments.build import ensure
from harness.environments.environment import Environment, own_environment
from harness.environments.matrix import Host, matrix
from harness.environments.specs import constant_spec, for_torch, torch_spec
from harness.errors import BrokenEnvironmentError, UsageError
from harness.facts.exports import Abilities
from harness.progress import say
from harness.results.vocabulary import ExportType
from harness.runner.calls import call, workers
from harness.runner.forks import can_fork
from harness.runner.pool import Role
from harness.runner.session import Session
from harness.settings import Settings

_EXPORTER_PACKAGES = ("torch", "onnx", "onnx-ir", "onnxscript")


class Release(Struct, frozen=True):
    """A torch environment that has passed its canary."""

    environment: Environment
    abilities: Abilities
    variant: str | None
    host: Host | None = None
    preloads: tuple[str, ...] = ()  # modules that every case needs, and that are slow to import
    shortcut: bool = False  # whether its dynamo workers use workers/exporters/shortcut.py

    @property
    def version(self) -> str:
        return self.environment.torch

    def role(self, exporter: str = "torchscript") -> Role:
        """Eager runs share TorchScript's workers, whose warm-up is the lightest."""
        if self.host and exporter in self.abilities.opsets:
            return Role(self.environment, call(workers.exporters.ortmodule.warm, self.host.call))
        return torch_role(self.environment, exporter, self.preloads, shortcut=self.takes_shortcut(exporter))

    def takes_shortcut(self, exporter: str) -> bool:
        return self.shortcut and exporter == "dynamo"

    def variant_for(self, exporter: str) -> str | None:
        own = exporter if self.host and exporter in self.host.variants else None
        return ", ".join(filter(None, (own, self.variant))) or None


def torch_role(
    environment: Environment, exporter: str = "torchscript", preloads: tuple[str, ...] = (), *, shortcut: bool = False
) -> Role:
    return Role(environment, call(workers.exporters.exporting.warm, exporter, preloads, shortcut))


def wanted_releases(settings: Settings) -> list[str | Path]:
    """Versions to build environments for, the path of the user's own interpreter, and names of hosts."""
    hosts = [name for name, host in matrix().host.items() if {name, *host.variants} & set(settings.exporters)]
    if not settings.exporters or set(settings.exporters) - matrix().hosted.keys():
        return [*_torch_releases(settings), *hosts]
    if settings.torch or settings.python:
        say(f"{hosts[0]} brings its own torch, so --torch and --python have no effect on it.")
    return [*hosts]


def _torch_releases(settings: Settings) -> list[str | Path]:
    added = for_torch(settings.requirements)
    if settings.python and added:
        raise UsageError(f"--with {added[0]} would change the --python environment. Install it there, or use --torch")
    if settings.python or settings.torch:
        return [settings.python] if settings.python else list(settings.torch)
    if importlib.util.find_spec("torch") is None:
        return [matrix().versions[-1]]
    # With packages to add, the same release is built anew, since the user's own is never modified.
    return [own_environment(Path(sys.executable)).torch if added else Path(sys.executable)]


def variant_of(settings: Settings, wanted: str | Path) -> str | None:
    local, library = isinstance(wanted, Path) and "local", settings.ort_library and settings.ort_library.name
    parts = (local, *map(_short, settings.requirements), library, settings.runtime_python and "local runtime")
    return ", ".join(str(part) for part in parts if part) or None


def open_release(session: Session, wanted: str | Path) -> Release:
    return release_in(session, wanted, environment_for(session.settings, wanted))


def environment_for(settings: Settings, wanted: str | Path) -> Environment:
    if isinstance(wanted, Path):
        return own_environment(wanted)
    host, added = matrix().host.get(wanted), settings.requirements
    return ensure(constant_spec(host.environment, added) if host else torch_spec(wanted, added))


def foreseen_roles(settings: Settings, environment: Environment) -> list[Role]:
    """dynamo's, whose warm-up is the longest, guessed before the release is described. A wrong guess gets no job."""
    likely = "dynamo" in (settings.exporters or ["dynamo"]) and Version(environment.torch).release >= (2, 4)
    return [torch_role(environment, "dynamo", shortcut=_may_take_shortcut(settings, environment))] if likely else []


def release_in(session: Session, wanted: str | Path, environment: Environment) -> Release:
    host = matrix().host.get(wanted) if isinstance(wanted, str) else None
    described = session.job(torch_role(environment), call(workers.exporters.exporting.describe))
    if described.value is None:
        session.pool.release(environment)
        raise BrokenEnvironmentError(described.detail)
    abilities = described.value
    if host:
        opsets = dict.fromkeys((str(wanted), *host.variants), (host.opset, host.opset))
        abilities = replace(abilities, opsets=opsets, export_types=(ExportType.ONNX.value,))
    shortcut = _may_take_shortcut(session.settings, environment)
    return Release(environment, abilities, variant_of(session.settings, wanted), host, shortcut=shortcut)


def _may_take_shortcut(settings: Settings, environment: Environment) -> bool:
    # Without a fork, every job would repeat the set-up that the shortcut adds.
    return settings.bulk and not settings.pristine and can_fork() and _shortcut_is_proven(environment)


def _shortcut_is_proven(environment: Environment) -> bool:
    """The proof is for the exporter's packages as the matrix pins them. A user's own may have been edited."""
    entry = matrix().torch.get(environment.name)
    if not (entry and entry.shortcut and environment.folder):
        return False
    pins = torch_spec(entry.version).pins.split()
    exporting = {
        name: version for name, version in environment.inventory.packages.items() if name in _EXPORTER_PACKAGES
    }
    rebuilt = any(" @ " in requirement for requirement in environment.added)
    return not rebuilt and all(f"{name}=={Version(version).public}" in pins for name, version in exporting.items())


def _short(requirement: str) -> str:
    """A wheel's file name says which it is, and its folder is this machine's business."""
    return requirement.rpartition("/")[2] if " @ file:" in requirement else requirement
