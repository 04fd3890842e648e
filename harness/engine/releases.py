"""The torch environments that a run exports in."""

import importlib.util
import sys
from pathlib import Path

from msgspec import Struct

from harness.engine.pool import Role
from harness.engine.session import Session
from harness.engine.worker import Call
from harness.environments.build import ensure
from harness.environments.environment import Environment, own_environment
from harness.environments.matrix import matrix
from harness.environments.specs import for_torch, torch_spec
from harness.errors import BrokenEnvironmentError, UsageError
from harness.facts import Abilities
from harness.settings import Settings


class Release(Struct, frozen=True):
    """A torch environment that has passed its canary."""

    environment: Environment
    abilities: Abilities
    variant: str | None

    @property
    def version(self) -> str:
        return self.environment.torch

    def role(self, exporter: str = "torchscript") -> Role:
        """Eager runs share TorchScript's workers, whose warm-up is the lightest."""
        return torch_role(self.environment, exporter)


def torch_role(environment: Environment, exporter: str = "torchscript") -> Role:
    return Role(environment, Call("exporting:warm", {"exporter": exporter}))


def wanted_releases(settings: Settings) -> list[str | Path]:
    """Versions to build environments for, or the path of the user's own interpreter."""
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
    return ", ".join([*(["local"] if isinstance(wanted, Path) else []), *map(_short, settings.requirements)]) or None


def open_release(session: Session, wanted: str | Path) -> Release:
    if isinstance(wanted, Path):
        environment = own_environment(wanted)
    else:
        environment = ensure(torch_spec(wanted, session.settings.requirements))
    described = session.job(torch_role(environment), Call("exporting:describe"), Abilities, key=())
    if described.value is None:
        raise BrokenEnvironmentError(described.detail)
    return Release(environment, described.value, variant_of(session.settings, wanted))


def _short(requirement: str) -> str:
    """A wheel's file name says which it is, and its folder is this machine's business."""
    return requirement.rpartition("/")[2] if " @ file:" in requirement else requirement
