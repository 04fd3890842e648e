"""Build, list and remove the harness's own environments."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec

from harness.environments import companions, targets
from harness.environments.environment import READY, Environment, Inventory, take_inventory, worker_environ
from harness.environments.machines import this_machine
from harness.environments.pythons import find_python, interpreter_in
from harness.environments.runtime_builds import python_for
from harness.environments.specs import Spec
from harness.environments.stacks import clear_executable_stacks
from harness.environments.stream import last_words, stream
from harness.environments.uv import UvError, uv
from harness.errors import BrokenEnvironmentError
from harness.files import digest, write_atomically
from harness.home import home
from harness.progress import Task, say, working

CPU_WHEEL_GIGABYTES = 1.0
DOWNLOAD_SHARE = 0.55  # of the installed size: wheels are compressed
REVISION = 1  # of the steps of a build. An environment from an earlier one goes through `_mend`


class _Ready(msgspec.Struct, frozen=True):
    name: str
    added: tuple[str, ...]
    inventory: Inventory
    revision: int = 0


def ensure(spec: Spec) -> Environment:
    """Return the environment, and build it first if need be. If two processes want it, one builds and one waits."""
    folder = folder_of(spec)
    if not _is_outdated(folder) and (found := _open(folder)):
        return found
    with _exclusive(folder):
        if _is_outdated(folder):
            _mend(spec, folder)
        return _open(folder) or _build(spec, folder)


def folder_of(spec: Spec) -> Path:
    return _root() / spec.folder_name


def is_built(spec: Spec) -> bool:
    return _open(folder_of(spec)) is not None


def built() -> list[Environment]:
    return [found for folder in folders() if (found := _open(folder))]


def folders() -> list[Path]:
    """Return the folder of every environment, including those that are half built."""
    return sorted(path for path in _root().glob("*") if path.is_dir())


def remove(folder: Path) -> None:
    with _exclusive(folder):
        (folder / READY).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    """Return the environments' folder with links resolved, since Python files bytecode by the path of its source."""
    return (home() / "environments").resolve()


def _ready(folder: Path) -> _Ready | None:
    if not interpreter_in(folder).exists():  # the Python it was made from is gone
        return None
    try:
        return msgspec.json.decode((folder / READY).read_bytes(), type=_Ready)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):  # any other error must not cause a rebuild
        return None


def _is_outdated(folder: Path) -> bool:
    ready = _ready(folder)
    return ready is not None and ready.revision < REVISION


def _mend(spec: Spec, folder: Path) -> None:
    """Give an environment what a build would give it today, or leave it to be rebuilt."""
    ready = _ready(folder)
    assert ready is not None
    clear_executable_stacks(folder)
    if spec.has_own_runtime and companions.objection(spec, folder, interpreter_in(folder)):
        (folder / READY).unlink()
    else:
        write_atomically(folder / READY, msgspec.json.encode(msgspec.structs.replace(ready, revision=REVISION)))


def _open(folder: Path) -> Environment | None:
    ready = _ready(folder)
    if ready is None:
        return None
    inventory = ready.inventory
    return Environment(
        name=ready.name,
        python=interpreter_in(folder),
        inventory=inventory,
        added=ready.added,
        folder=folder,
        fingerprint=digest(folder.name, inventory.python, inventory.platform, inventory.packages),
    )


@contextlib.contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{folder}.lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        say(f"Waiting for another process that is working on {folder.name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _build(spec: Spec, folder: Path) -> Environment:
    if spec.lacks:
        raise BrokenEnvironmentError(
            f"{spec.title} cannot be built on this machine: {spec.lacks} has no wheel for {this_machine()}"
        )
    shutil.rmtree(folder, ignore_errors=True)
    _announce(spec, folder.parent)
    try:
        with working(f"Building {spec.title}") as task:
            python = _install(spec, folder, task)
            programs = targets.equip(spec, folder)
        if spec.setup:
            _set_up(spec, python)
        inventory = take_inventory(python, own=False)
        inventory = msgspec.structs.replace(inventory, packages={**inventory.packages, **programs})
        ready = _Ready(spec.name, spec.added, inventory, REVISION)
        write_atomically(folder / READY, msgspec.json.encode(ready))
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, UvError):
            raise UvError(f"cannot install {spec.title}: {error}") from error
        raise
    environment = _open(folder)
    assert environment is not None
    return environment


def _install(spec: Spec, folder: Path, task: Task) -> Path:
    base, objections = find_python(python_for(spec) if spec.has_own_runtime else spec.python), []
    uv("venv", "--no-project", "--python", base, folder)
    python = interpreter_in(folder)
    partner = f"torch {spec.torch}" if spec.torch else "the newest packages that it allows"
    for pins in companions.resolutions(spec, base):
        (folder / "constraints.txt").write_text(pins, encoding="utf-8")
        # Pins are constraints, not requirements, so a CPU build of torch brings no CUDA library.
        wanted = ["-c", "constraints.txt", "--", *spec.packages, *spec.added]
        uv("pip", "install", "--exact", "--python", python, *wanted, cwd=folder, on_line=task.update)
        clear_executable_stacks(folder)
        objection = companions.objection(spec, folder, python)
        if objection is None:
            return python
        if objection not in objections:
            say(f"That does not work with {partner} ({objection}). Looking for an older release.")
        objections.append(objection)
    added = ", ".join(spec.added)
    if spec.torch:
        raise BrokenEnvironmentError(f"no release of {added} works with {partner}: {objections[0]}")
    raise BrokenEnvironmentError(f"{added} does not import, even with older packages: {objections[0]}")


def _set_up(spec: Spec, python: Path) -> None:
    say(f"Compiling the extensions of {spec.title}, once. This takes minutes and needs a C++ compiler.")
    # The extensions only pass tensors along, so optimising them would just lengthen the wait.
    environ = {"CFLAGS": "-O0 -g0", **worker_environ(own=False)}
    environ["PATH"] = f"{python.parent}{os.pathsep}{environ.get('PATH', '')}"
    with working(f"Compiling {spec.title}") as task:
        code, output = stream([python, *spec.setup], environ, on_line=task.update)
    if code:
        raise BrokenEnvironmentError(f"cannot compile the extensions of {spec.title}: {last_words(output)}")


def _announce(spec: Spec, parent: Path) -> None:
    small = spec.torch is not None and os.environ.get("UV_TORCH_BACKEND") == "cpu"
    size = min(spec.gigabytes, CPU_WHEEL_GIGABYTES) if small else spec.gigabytes
    hint = " For torch's small CPU wheels, set UV_TORCH_BACKEND=cpu." if spec.torch and not small else ""
    free = shutil.disk_usage(parent).free / 1e9
    if free < size:
        raise BrokenEnvironmentError(
            f"{spec.title} needs about {size:.1f} GB, and {parent} has {free:.1f} GB free. "
            f"Make room (`harness env remove`, `uv cache clean`) or set HARNESS_HOME to another disk.{hint}"
        )
    say(f"Building {spec.title}, once: up to {size * DOWNLOAD_SHARE:.1f} GB to download, {size:.1f} GB on disk.{hint}")
