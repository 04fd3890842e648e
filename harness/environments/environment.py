"""An environment is an interpreter that is ready for workers."""

import os
import subprocess
import uuid
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness import workflow
from harness.environments.pythons import interpreter_in
from harness.errors import BrokenEnvironmentError, UsageError
from harness.files import digest
from harness.home import home

READY = "ready.json"  # written last, so a folder without it is half built
_INVENTORY = Path(__file__).parent.parent / "workers" / "process" / "inventory.py"


class Inventory(msgspec.Struct, frozen=True):
    """The facts that workers/process/inventory.py finds out about an interpreter."""

    python: str
    platform: str
    packages: dict[str, str]
    sources: str  # changes when the exporter's source is edited in place


class Environment(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    python: Path
    inventory: Inventory
    added: tuple[str, ...] = ()
    folder: Path | None = None  # None for the user's own interpreter, which is never modified
    fingerprint: str  # equal fingerprints do equal work
    occasion: str = ""  # which keeps the store from answering with what another run saw

    @property
    def id(self) -> str:
        return f"{self.name}-{self.fingerprint[:8]}"

    @property
    def torch(self) -> str:
        return Version(self.inventory.packages["torch"]).public

    @property
    def bytecode(self) -> Path:
        return (self.folder or home()) / "bytecode"

    @property
    def remedy(self) -> str:
        """Tell the user what to do if this environment is broken."""
        if self.folder is None:
            return "Mend that interpreter's packages, or do without it, for an environment of the harness's own"
        if self.added:
            return f"Check that {', '.join(self.added)} suits it; `harness env remove {self.name}` has it rebuilt"
        return f"`harness env remove {self.name}` has it rebuilt"

    def removed(self) -> bool:
        return self.folder is not None and not (self.folder / READY).exists()


def worker_environ(*, own: bool) -> dict[str, str]:
    """Return a worker's environment variables. Only the user's `own` interpreter sees their Python settings."""
    hidden = ("PYTHONDONTWRITEBYTECODE", "PYTHONWARNINGS", "PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTEST_CURRENT_TEST")
    environ = {name: value for name, value in os.environ.items() if name not in hidden}
    if not own:
        environ = {name: value for name, value in environ.items() if not name.startswith("PYTHON")}
    if workflow.SUMMARY in environ:  # a script is run many times, and must not write the job's summary each time
        environ[workflow.SUMMARY] = os.devnull
    # A forked child hangs if its parent ever started a thread pool.
    threads = ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS")
    return {
        **environ,
        **dict.fromkeys(threads, "1"),
        "ORT_DISABLE_TELEMETRY": "1",
        "OPENVINO_TELEMETRY_OPTOUT": "1",
        "CI": "true",  # the only switch that OpenVINO's telemetry heeds before 2026.5
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "CUDA_MODULE_LOADING": "LAZY",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
    }


def take_inventory(python: Path, *, own: bool) -> Inventory:
    try:
        done = subprocess.run(
            [str(python), "-B", str(_INVENTORY)],
            env=worker_environ(own=own),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        found = msgspec.json.decode(done.stdout.splitlines()[-1], type=Inventory)
    except (OSError, subprocess.SubprocessError) as error:
        raise BrokenEnvironmentError(f"cannot run {python}: {error}") from error
    except (msgspec.DecodeError, IndexError) as error:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BrokenEnvironmentError(f"{python} is not a working Python 3.7 or later. {said}") from error
    packages = {str(canonicalize_name(name)): version for name, version in found.packages.items()}
    return msgspec.structs.replace(found, packages=dict(sorted(packages.items())))


def own_environment(path: Path) -> Environment:
    """Describe the user's own interpreter. `path` is the interpreter or its virtual environment."""
    environment = _existing("local", path, "--python")
    if "torch" not in environment.inventory.packages:
        raise UsageError(f"--python {path} has no torch. Install one there, or choose a release with --torch")
    return environment


def own_runtime_environment(path: Path) -> Environment:
    """A build that is made again keeps its version, so nothing that it ran is taken from the store later."""
    environment = _existing("local-runtime", path, "--runtime-python")
    return msgspec.structs.replace(environment, occasion=uuid.uuid4().hex)


def _existing(name: str, path: Path, flag: str) -> Environment:
    python = (interpreter_in(path) if path.is_dir() else path).absolute()
    if not python.exists():
        raise UsageError(f"{flag} {path} is neither an interpreter nor a virtual environment")
    inventory = take_inventory(python, own=True)
    return Environment(name=name, python=python, inventory=inventory, fingerprint=digest(inventory))
