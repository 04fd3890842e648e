"""A data set with a reference's answers, a chunk at a time. One long job stays a little ahead of its reader."""

import contextlib
import itertools
import json
import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from msgspec import Struct

from harness import wire
from harness.errors import BrokenEnvironmentError, HarnessError, UsageError
from harness.facts.data import READY, STOP, TAKEN, Answered, Pace
from harness.judge.outcome import End
from harness.references.reference import Batch, Effort, Reference
from harness.runner.calls import Job
from harness.runner.pool import Role
from harness.runner.session import Session

MOST_KEPT_INPUTS, MOST_KEPT_BYTES = 1024, 512 << 20  # a data set within both is answered once for all its graphs
NOISE_SLOWDOWN = {Effort.FEW: 300, Effort.MANY: 1200}  # at most, over one plain run


class Chunk(Struct, frozen=True):
    inputs: Sequence[Answered]
    folder: Path
    batch: Batch  # whose evidence is that of the few runs

    def only(self, takes: Callable[[str], bool]) -> "Chunk | None":
        places = [at for at, answered in enumerate(self.inputs) if takes(answered.name)]
        if not places:
            return None
        return Chunk([self.inputs[at] for at in places], self.folder, Batch.joined(list(map(self.batch.only, places))))


class Stream:
    """It is safe to use from several threads, which take turns."""

    def __init__(
        self,
        session: Session,
        role: Role | BrokenEnvironmentError,
        job: Callable[[Pace], Job[bool]],
        reference: Callable[[Sequence[Answered], Path], Reference],
        shown: str,
        scratch: Path,
    ) -> None:
        """`reference` is given a chunk's inputs and its folder. `shown` is empty for drawn inputs."""
        self.session, self.shown, self.scratch = session, shown, scratch
        self._role, self._job, self._reference = role, job, reference
        self._lock = threading.Lock()
        self._kept: Sequence[Chunk] | None = None

    def chunks(self) -> Generator[Chunk, None, None]:
        """A chunk's files may be gone once the next is asked for. Close the generator when done."""
        with self._lock:
            if self._kept is None:
                yield from self._answered()
                return
        yield from self._kept

    def batch(self, reference: Reference, inputs: Sequence[Answered], folder: Path, effort: Effort) -> Batch:
        """Group the inputs so that no job on their noise passes its deadline."""
        groups, seconds = list[list[Answered]](), math.inf
        for one in inputs:
            if (seconds := seconds + one.seconds) * NOISE_SLOWDOWN[effort] > self.session.settings.timeout:
                groups.append([])
                seconds = one.seconds
            groups[-1].append(one)
        return Batch.joined([Batch.of(reference, [one.call for one in group], folder, effort) for group in groups])

    def _answered(self) -> Iterator[Chunk]:
        folder, kept, count, size = Path(tempfile.mkdtemp(dir=self.scratch)), list[Chunk](), 0, 0
        with contextlib.ExitStack() as unless_kept:
            unless_kept.callback(shutil.rmtree, folder, ignore_errors=True)
            with contextlib.closing(self._arriving(folder)) as arriving:
                for chunk in arriving:
                    count += len(chunk.inputs)
                    size += sum(file.stat().st_size for file in chunk.folder.iterdir())
                    yield chunk
                    kept.append(chunk)
                    while kept and (count > MOST_KEPT_INPUTS or size > MOST_KEPT_BYTES):
                        shutil.rmtree(kept.pop().folder)
            if kept:
                self._kept = kept
                unless_kept.pop_all()

    def _arriving(self, folder: Path) -> Generator[Chunk, None, None]:
        job = self._job(Pace(str(folder), self.session.settings.timeout))
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.session.long_job, self._role, job, folder)
            try:
                for number in itertools.count():
                    ready = folder / str(number) / READY
                    while not (ready.exists() or running.done()):
                        wait([running], 0.005)
                    if not ready.exists() or (running.done() and running.result().value is None):
                        break
                    (folder / f"{TAKEN} {number}").touch()
                    inputs = wire.unpacked(json.loads(ready.read_bytes()))
                    reference = self._reference(inputs, ready.parent)
                    yield Chunk(inputs, ready.parent, self.batch(reference, inputs, ready.parent, Effort.FEW))
            finally:
                (folder / STOP).touch()
        outcome = running.result()
        if outcome.end is End.FAULT:
            raise UsageError(outcome.detail)
        if not outcome.value:
            detail = "it took longer than --timeout" if "SIGALRM" in outcome.detail else outcome.detail
            place = f"input {outcome.about} of " if outcome.about else ""
            raise HarnessError(f"the reference gave no answer to {place}{self.shown or 'the drawn inputs'}: {detail}")
