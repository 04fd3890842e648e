"""What the jobs of one run share: environments, warm workers, limits and the store."""

import errno
import functools
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from harness import wire
from harness.environments.build import ensure
from harness.environments.environment import Environment, own_runtime_environment
from harness.environments.matrix import matrix
from harness.environments.specs import constant_spec
from harness.errors import BrokenEnvironmentError
from harness.files import digest, file_digest
from harness.home import home
from harness.judge.outcome import End, Outcome
from harness.progress import Task, working
from harness.runner.calls import Job
from harness.runner.once import Once, Turns
from harness.runner.pool import Pool, Role
from harness.runner.store import Store
from harness.runner.worker import WORKERS, Reply
from harness.settings import Settings, size_text

T = TypeVar("T")
LEAST_FREE_BYTES = 1 << 20
LONGEST_SECONDS = 30 * 24 * 3600
_LIBRARY_VARIABLES = ("TORCH", "PYTORCH", "ATEN_", "ONNX", "ORT_", "TVM_", "MKL_", "DNNL_", "ONEDNN_")


class Session:
    """Safe to use from several threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(home() / "store", settings.store_limit)
        self.pool = Pool(self.store.scratch, settings.bulk)
        self.once = Once()
        self.helpers = ThreadPoolExecutor(settings.jobs)  # by which one large model keeps several cores busy
        self.turns = Turns()
        self._written: set[str] = set()
        variables = {name: value for name, value in os.environ.items() if name.startswith(_LIBRARY_VARIABLES)}
        variables.pop("ORT_DISABLE_TELEMETRY", None)
        self._salt = digest(variables)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.pool.stop()
        self.helpers.shutdown(cancel_futures=True)
        self.store.close()

    def stage(self, title: str, total: int | None = None) -> AbstractContextManager[Task]:
        """Show a step of the work on one model. Among thousands of cells, each is over too soon to read."""
        return working(title, total, shown=not self.settings.bulk)

    def constant(self, name: str) -> Environment | BrokenEnvironmentError:
        """One of the environments that stay the same while torch varies, or why there is none."""

        def build() -> Environment | BrokenEnvironmentError:
            own, runtimes = self.settings.runtime_python, self.settings.runtimes
            try:
                if own and name == matrix().runtime_named(runtimes[0]).environment:
                    return own_runtime_environment(own)
                return ensure(constant_spec(name, self.settings.requirements))
            except BrokenEnvironmentError as error:
                return error

        return self.once(("constant", name), build)

    def job(self, role: Role | BrokenEnvironmentError, call: Job[T], scratch: Path | None = None) -> Outcome[T]:
        """Have a worker make the call, or the store answer for it.

        The files of a job that cannot be stored last as long as `scratch`, or else as long as the session.
        """
        if not isinstance(role, Role):
            return Outcome(end=End.BROKEN, detail=str(role))
        if (key := call.key) is None:
            return self._outcome(*self._perform(role, call, scratch))
        address = digest(self._salt, _worker_code(), role.key, key)
        with self.turns.at(address):
            if (self.settings.cache or address in self._written) and (found := self.store.get(address)):
                return self._outcome(*found, cached=self.settings.cache)
            reply, folder = self._perform(role, replace(call, store=str(self.store.root)), scratch)
            if reply.end in (End.DONE, End.CRASH) and reply.repeatable:
                folder = self.store.put(address, reply, folder)
                self._written.add(address)
        return self._outcome(reply, folder)

    def long_job(self, role: Role | BrokenEnvironmentError, call: Job[T], scratch: Path) -> Outcome[T]:
        """As `job`, for one that is never stored and that keeps its own deadlines."""
        if not isinstance(role, Role):
            return Outcome(end=End.BROKEN, detail=str(role))
        return self._outcome(*self._perform(role, call, scratch, LONGEST_SECONDS))

    def _perform(self, role: Role, call: Job[object], scratch: Path | None, seconds: float = 0) -> tuple[Reply, Path]:
        folder = Path(tempfile.mkdtemp(dir=scratch or self.store.scratch))
        reply = self.pool.perform(role, call, folder, seconds or self.settings.timeout, self.settings.memory)
        # Under either condition a library fails in ways that look like its own fault.
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES or os.strerror(errno.ENOSPC) in reply.detail:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home()))
        if role.environment.removed():
            reply = Reply(End.BROKEN, detail=f"the environment {role.environment.name} was removed during the run")
        return reply, folder

    def _outcome(self, reply: Reply, folder: Path, *, cached: bool = False) -> Outcome[Any]:
        assert reply.end is not None
        detail = {
            End.TIMEOUT: f"the process passed its deadline of {self.settings.timeout:g} s (--timeout)",
            End.MEMORY: f"the process met its memory cap of {size_text(self.settings.memory)} (--memory)",
        }.get(reply.end, reply.detail)
        return Outcome(
            end=reply.end,
            value=wire.unpacked(msgspec.json.decode(reply.value)) if reply.end is End.DONE else None,
            detail=detail,
            stage=reply.stage,
            about=reply.about,
            folder=folder,
            files=reply.files,
            cached=cached,
            uncarried=reply.uncarried,
        )


@functools.cache
def _worker_code() -> str:
    """Digest all the code that runs in workers, since a job may import any of it."""
    package = WORKERS.parent
    files = [package / name for name in ("__init__.py", "marks.py", "contents.py", "wire.py")]
    files += [*(package / "facts").rglob("*.py"), *WORKERS.rglob("*.py")]
    return digest([(path.relative_to(package).as_posix(), file_digest(path)) for path in sorted(files)])
