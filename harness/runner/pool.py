"""The pool starts workers on demand, and keeps them warm for later jobs."""

import collections
import contextlib
import itertools
import threading
from pathlib import Path

from msgspec import Struct

from harness.environments.environment import Environment
from harness.files import digest
from harness.judge.outcome import End
from harness.runner.calls import Job
from harness.runner.forks import can_fork
from harness.runner.once import Turns
from harness.runner.worker import WARM_UP_SECONDS, Origin, Reply, Worker


class StoppedError(BaseException):
    """The run is being stopped, so this job has no result."""


class Role(Struct, frozen=True):
    """A kind of worker. Jobs of one role all start from the same state."""

    environment: Environment
    warm_up: Job[None]
    salt: str = ""  # a digest of anything else that its jobs depend on
    snapshot: int | None = None  # of those that the warm-up took, the one whose forks do the jobs
    warm_up_seconds: float = WARM_UP_SECONDS
    base: "Role | None" = None  # that it branches from, so that its warm-up starts where that one's ended
    warm_up_memory: int = 0  # the cap of such a warm-up

    @property
    def origin_key(self) -> str:
        return digest(self.environment.fingerprint, self.warm_up.key, self.salt)

    @property
    def key(self) -> str:
        return self.origin_key if self.snapshot is None else f"{self.origin_key} {self.snapshot}"


class Pool:
    def __init__(self, scratch: Path, many_jobs: bool = False) -> None:
        """For `many_jobs`, workers take longer to start and less time to fork."""
        self._many_jobs = many_jobs
        self._scratch, self._numbers = scratch, itertools.count()
        self._lock, self._stopped = threading.Lock(), False
        self._all: dict[Worker, Environment] = {}
        self._idle: dict[str, list[Worker]] = collections.defaultdict(list)
        self._origins: dict[str, Origin] = {}
        self._turns = Turns()
        self._broken: dict[str, str] = {}
        self._early: dict[str, threading.Thread] = {}

    def start_early(self, role: Role) -> None:
        """Warm a worker in the background, for a job that is sure to come."""

        def warm() -> None:
            with contextlib.suppress(StoppedError, OSError):  # the job will meet it again
                if isinstance(worker := self._find(role), Worker):
                    self._give_back(role, worker)

        with self._lock:
            if role.key not in self._early and not self._idle[role.key]:
                self._early[role.key] = threading.Thread(target=warm, daemon=True)
                self._early[role.key].start()

    def perform(self, role: Role, call: Job[object], folder: Path, timeout: float, memory: int) -> Reply:
        worker = self._take(role)
        if isinstance(worker, str):
            return Reply(End.BROKEN, detail=worker)
        reply = worker.perform(call, folder, timeout, memory)
        self._give_back(role, worker)
        return reply

    def canary(self, role: Role) -> str | None:
        """Say why workers of this role cannot start, or return None if they can."""
        worker = self._take(role)
        if isinstance(worker, str):
            return worker
        self._give_back(role, worker)
        return None

    def branch(self, base: Role, folder: Path) -> Origin | str:
        """Return a copy of a role's warm process, which is yet to do a warm-up of its own, or why there is none."""
        if problem := self.canary(base):
            return problem
        with self._turns.at(base.origin_key):
            origin = self._origins.get(base.origin_key)
            return Origin(origin, folder) if origin else "the process to branch from has ended"

    def release(self, environment: Environment) -> None:
        """End the workers of an environment that no job is using."""
        self._close([worker for worker, its in list(self._all.items()) if its == environment])

    def retire(self, role: Role) -> None:
        """End the workers of a role that no job will use again."""
        if early := self._early.pop(role.key, None):
            early.join()
        with self._lock:
            workers = self._idle.pop(role.key, [])
            origin = self._origins.get(role.origin_key)
        self._close([*workers, origin] if origin else workers)

    def stop(self) -> None:
        """End every worker now. Jobs under way raise StoppedError."""
        with self._lock:
            self._stopped = True
        self._close(list(self._all))

    def _take(self, role: Role) -> Worker | str:
        if early := self._early.pop(role.key, None):
            early.join()
        return self._find(role)

    def _find(self, role: Role) -> Worker | str:
        if found := self._known(role.key):
            return found
        if not can_fork():
            return self._warmed(role)
        with self._turns.at(role.origin_key):  # a role warms up once, however many workers it needs
            if found := self._known(role.key):
                return found
            origin = self._origins.get(role.origin_key)
            worker = origin.fork(role.snapshot) if origin else None
            if worker is None and role.snapshot is not None:
                return "the process that held the script's model has ended"
            if worker is None:
                started = self._warmed(role)
                if isinstance(started, str):
                    return started
                origin = self._origins[role.origin_key] = started
                worker = origin.fork()
        with self._lock:
            if self._stopped or origin not in self._all:
                if worker:
                    worker.hang_up()
                raise StoppedError
            if worker is None:
                return f"the environment {role.environment.name} starts, but cannot start another process"
            self._all[worker] = role.environment
        return worker

    def _known(self, key: str) -> Worker | str | None:
        """Return an idle worker, or the reason why this role has none, or None if one must be started."""
        while True:
            with self._lock:
                if self._stopped:
                    raise StoppedError
                if not self._idle[key]:
                    return self._broken.get(key)
                worker = self._idle[key].pop()
            if worker.alive:  # which may have to ask its origin, so not under the lock
                return worker
            self._close([worker])

    def _warmed(self, role: Role) -> Origin | str:
        key, environment = role.key, role.environment
        folder = self._scratch / f"worker-{next(self._numbers)}"
        branch = self.branch(role.base, folder) if role.base else None
        if isinstance(branch, str):
            return branch
        with self._lock:
            if self._stopped:
                if branch:
                    branch.hang_up()
                raise StoppedError
            try:
                origin = branch or Origin(environment, folder)
            except (FileNotFoundError, PermissionError) as error:
                return f"the environment {environment.name} does not start: {error.strerror}. {environment.remedy}"
            self._all[origin] = environment
        problem = origin.warm_up(role.warm_up, role.warm_up_seconds, role.warm_up_memory, many_jobs=self._many_jobs)
        if self._stopped or origin not in self._all:  # we ended it, so its silence says nothing
            raise StoppedError
        if problem is None:
            return origin
        self._close([origin])
        broken = f"the environment {environment.name} fails on a trivial model: {problem.detail}. {environment.remedy}"
        self._broken[key] = problem.detail if problem.refused else broken
        return self._broken[key]

    def _give_back(self, role: Role, worker: Worker) -> None:
        with self._lock:
            if self._stopped or worker not in self._all:  # we ended it, so its silence says nothing
                raise StoppedError
            self._idle[role.key].append(worker)

    def _close(self, workers: list[Worker]) -> None:
        with self._lock:
            for worker in workers:
                self._all.pop(worker, None)
            for idle in self._idle.values():
                idle[:] = [worker for worker in idle if worker in self._all]
            for key in [key for key, origin in list(self._origins.items()) if origin not in self._all]:
                del self._origins[key]
        for worker in workers:
            worker.hang_up()
        for worker in reversed(workers):  # an origin waits for its branches
            if isinstance(worker, Origin):
                worker.close()
