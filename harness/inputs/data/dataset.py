"""Judging a graph on a data set, in memory that does not grow with it.

Each chunk is first judged with little evidence on rounding, which mostly suffices. The inputs that are then still in
doubt get all of it, the noisiest first, until one is surely wrong.
"""

import collections
import contextlib
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.graphs.file import GraphFile
from harness.inputs.data.stream import Chunk, Stream
from harness.inputs.data.tally import Measured, Tally, measure
from harness.judge.finding import Finding, Kind, worst
from harness.progress import working
from harness.references.reference import Batch, Effort
from harness.results.records import Placement
from harness.results.vocabulary import Stage, Status
from harness.results.wording import counted
from harness.verify.verification import Check, InputResult, Verification
from harness.verify.verify import ON_EVERY_INPUT, verify

_IN_DOUBT = (Kind.VALUES, Kind.SHAPE, Kind.ILL_CONDITIONED)
CONFIRMED_AT_ONCE = 8


class DataSet(Struct, frozen=True, kw_only=True):
    """A stream as a kind of input."""

    stream: Stream
    input_names: Sequence[str]
    reference_title: str
    examples: int = 0  # how many were tried before it
    first_checks: Sequence[Check] = ()  # for the first input that passes, where there are no examples to check
    takes: Callable[[str], bool] = lambda name: True  # which inputs it has, by their names

    def apart_from(self, names: Collection[str]) -> list["DataSet"]:
        """Return these inputs, and then the others, so that neither part can make up for the misses of the other."""
        return [replace(self, takes=names.__contains__), replace(self, takes=lambda name: name not in names)]

    def follows(self, finding: Finding) -> bool:
        """Even a wrong graph gets its distribution, if it runs."""
        return finding.stage in (None, Stage.COMPARE) and finding.status is not Status.HARNESS_ERROR

    def tried(self, graph: GraphFile, runtime: str, so_far: Sequence[InputResult]) -> Tally:
        tally = Tally(self.stream, self.input_names, self.reference_title, self.examples, so_far)
        checks = self.first_checks
        with (
            working(f"{self.stream.shown or 'drawn inputs'} in {runtime}") as task,
            contextlib.closing(self.stream.chunks()) as chunks,
        ):
            for chunk in filter(None, (whole.only(self.takes) for whole in chunks)):
                with tempfile.TemporaryDirectory(dir=self.stream.scratch) as scratch:
                    judging = _Judging(self.stream, graph, runtime, chunk, Path(scratch))
                    found = judging.all(is_wrong=tally.is_wrong)
                    passed = [at for at, one in found.items() if one.result.finding.status is Status.PASS]
                    if checks and passed:
                        checked, checks = judging.checked(passed[0], checks), ()
                        result = found[passed[0]].result
                        result = replace(result, finding=worst([result.finding, checked.finding]))
                        found[passed[0]], tally.notes = replace(found[passed[0]], result=result), checked.notes
                    tally.add(chunk, found)
                    tally.placement = tally.placement or judging.placement
                task.update(counted(tally.count, "input"))
                if judging.is_cut_short:
                    break
        return tally


class _Judging:
    """One chunk, in one graph and one runtime."""

    def __init__(self, stream: Stream, graph: GraphFile, runtime: str, chunk: Chunk, scratch: Path) -> None:
        self._stream, self._graph, self._runtime, self._chunk, self._scratch = stream, graph, runtime, chunk, scratch
        self.is_cut_short = False  # a job gave no answer at all, as any later one might
        self.placement: Placement | None = None

    def all(self, *, is_wrong: bool) -> dict[int, Measured]:
        """Return what was found, by the place of each input that was reached."""
        found, batch = dict[int, Measured](), self._chunk.batch
        for places in self._parts():
            if not self.is_cut_short:
                found.update(self._judged(places, Batch.joined([batch.only(at) for at in places])))
        doubts = [at for at, one in found.items() if any(output.kind in _IN_DOUBT for output in one.result.by_output)]
        doubts.sort(key=lambda at: found[at].snr)
        while doubts and not (is_wrong or self.is_cut_short):
            places, doubts = doubts[:CONFIRMED_AT_ONCE], doubts[CONFIRMED_AT_ONCE:]
            again = self._judged(places, self._surely(places))
            is_wrong = any(one.is_wrong for one in again.values())
            found.update(again)
        return found

    def checked(self, at: int, checks: Sequence[Check]) -> Verification:
        batch = Batch.of(self._chunk.batch.reference, [self._chunk.inputs[at].call], self._chunk.folder)
        return verify(self._stream.session, self._graph, batch, self._runtime, checks, scratch=self._scratch)

    def _surely(self, places: Sequence[int]) -> Batch:
        chunk = self._chunk
        return self._stream.batch(chunk.batch.reference, [chunk.inputs[at] for at in places], chunk.folder, Effort.MANY)

    def _parts(self) -> Iterator[Sequence[int]]:
        """A runtime that compiles for each shape gets a job for each."""
        compiles = not self._graph.host and matrix().runtime_named(self._runtime).compiles
        by_shapes = collections.defaultdict(list)
        for at, feeds in enumerate(self._chunk.batch.feeds):
            by_shapes[compiles and tuple(feed.shape for feed in feeds)].append(at)
        return iter(by_shapes.values())

    def _judged(self, places: Sequence[int], batch: Batch) -> dict[int, Measured]:
        verified = verify(
            self._stream.session, self._graph, batch, self._runtime, ON_EVERY_INPUT, scratch=self._scratch
        )
        self.placement = self.placement or verified.placement
        if verified.results:
            found = [measure(answer, result) for answer, result in zip(batch.answers, verified.results, strict=True)]
            if verified.finding.kind in (Kind.NO_NODE_TAKEN, Kind.NODES_LEFT):
                found[0] = Measured(InputResult(verified.finding))
            return dict(zip(places, found, strict=True))
        if verified.finding.status is Status.TIMEOUT and len(places) > 1:  # which may be for the sake of all together
            halves, found_in_halves = (range(len(places) // 2), range(len(places) // 2, len(places))), {}
            for half in halves:
                if not self.is_cut_short:
                    part = Batch.joined([batch.only(at) for at in half])
                    found_in_halves.update(self._judged([places[at] for at in half], part))
            return found_in_halves
        self.is_cut_short = True
        return {places[verified.finding.example]: Measured(InputResult(verified.finding))}
