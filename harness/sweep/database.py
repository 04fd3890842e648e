"""Open a torch release's OpInfo database, and read its entries."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.environments.build import ensure
from harness.environments.environment import own_environment
from harness.environments.specs import for_torch, torch_spec
from harness.errors import BrokenEnvironmentError, UsageError
from harness.facts import Failure, Link
from harness.facts.sweep import OperatorEntry
from harness.judge.outcome import End
from harness.progress import say
from harness.runner.calls import call, workers
from harness.runner.releases import Release, release_in
from harness.runner.session import Session

MODULE = "torch.testing._internal.common_methods_invocations"
NEEDS = ("expecttest", "pyyaml")  # MODULE imports the first in every release, and the second in old ones


def open_database(session: Session, wanted: str | Path) -> Release:
    """Open the release in an environment that can import the database, with workers that import it up front."""
    requirements = session.settings.requirements
    if isinstance(wanted, Path):
        environment = own_environment(wanted)
        if NEEDS[0] not in environment.inventory.packages:
            if session.settings.python:
                raise UsageError(f"--python {wanted}: {_install(NEEDS[0], own=True)}")
            say(f"This interpreter lacks {NEEDS[0]}, so the sweep uses the harness's own torch {environment.torch}.")
            wanted = environment.torch
    if isinstance(wanted, str):
        # What the database needs changes no export, so it is no variant and no part of a rerun command.
        environment = ensure(torch_spec(wanted, tuple(dict.fromkeys((*requirements, *NEEDS)))))
        environment = replace(environment, added=for_torch(requirements))
    # torch 1.10's database uses this without importing it.
    first = ("distutils.version",) if environment.torch.startswith("1.10.") else ()
    return replace(release_in(session, wanted, environment), preloads=(*first, MODULE))


def entry_names(session: Session, release: Release) -> Sequence[str]:
    outcome = session.job(release.role(), call(workers.sweep.listing.names))
    if outcome.value is None:
        missing = re.search(r"No module named '(\w+)", outcome.detail)
        if (missing and missing[1] == "torch") or "cannot import name 'op_db'" in outcome.detail:
            raise BrokenEnvironmentError("this release has no OpInfo database")
        own = release.environment.folder is None
        raise BrokenEnvironmentError(_install(missing[1], own=own) if missing else outcome.detail)
    return outcome.value


def read_entries(session: Session, release: Release, names: Sequence[str], dtype: str) -> Sequence[OperatorEntry]:
    """Describe the entries' samples.

    Making samples runs operators, which may kill the job. The list is then halved until the entry at fault stands
    alone.
    """
    outcome = session.job(release.role(), call(workers.sweep.listing.describe, names, dtype))
    if outcome.value is not None:
        return outcome.value
    if outcome.end is not End.CRASH:
        raise BrokenEnvironmentError(f"cannot list OpInfo's {dtype} samples: {outcome.detail}")
    if len(names) == 1:
        return [OperatorEntry(names[0], (dtype,), failure=Failure((Link("crash", outcome.detail, False),)))]
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    return [entry for half in halves for entry in read_entries(session, release, half, dtype)]


def _install(module: str, *, own: bool) -> str:
    package = "pyyaml" if module == "yaml" else module
    remedy = "Install it there, as the harness never modifies it, or use --torch" if own else f"Add --with {package}"
    return f"torch's OpInfo database needs {package}, which that environment lacks. {remedy}"
