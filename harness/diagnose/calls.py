"""An exporter's fault: the torch calls, or else the submodules, whose export differs from eager."""

import contextlib
import dataclasses
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.diagnose.errors import needed
from harness.diagnose.program import FUNCTION, RecordedProgram, model_function
from harness.diagnose.reduction import Piece, Reduction
from harness.diagnose.repro import literals
from harness.diagnose.repro.user_source import whole_model_source
from harness.engine.trial import Trial
from harness.facts import Feed
from harness.judge.finding import PASS, WRONG_OUTPUTS, Finding, worst
from harness.models.catalogue import Case, FunctionFile
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers

_PROBE = """\
import torch

from harness.facts import CaseFunction, Feed, ModelFile
from harness.workers.model.functions import build
from harness.workers.process.tensors import read_torch


def whole_model():
    return build({case!r})[0]


"""


@contextlib.contextmanager
def trial_of(parent: Trial, source: str) -> Iterator[Trial]:
    """A trial of generated source, with the release and tolerance of `parent`."""
    path = Path(tempfile.mkdtemp(dir=parent.scratch)) / f"{FUNCTION}.py"
    path.write_text(source, encoding="utf-8")
    listed = dataclasses.replace(parent.case.listed, name=FUNCTION, function=FUNCTION, variant=0)
    trial = Trial(
        parent.session,
        parent.release,
        Case(FunctionFile(path=path, file=path.name), listed),
        as_deployed=False,
        probed=False,
    )
    with contextlib.closing(trial):
        yield trial


class CallSearch:
    def __init__(self, trial: Trial, options: ExportOptions, runtime: str, target: Finding, *, modules: bool) -> None:
        self._trial, self._options, self._runtime, self._target = trial, options, runtime, target
        self._modules = modules
        feeds = trial.examples.feeds
        shapes = [[feed.shape for feed in example] for example in feeds]
        # A second example of other sizes keeps the same axes dynamic.
        second = target.example or next((at for at, sizes in enumerate(shapes) if sizes != shapes[0]), 0)
        recordings = []
        for at in sorted({0, second}):
            outcome = trial.job(call(workers.diagnose.recording.record, trial.function, feeds[at], modules))
            recordings.append((needed(outcome, "record the model's calls"), outcome.folder))
        self.program = RecordedProgram(recordings)

    def search(self) -> Reduction:
        reduction, steps = Reduction(self._probe, self._target), self.program.replayable(prune=not self._modules)
        # Only a wrong answer depends on values, so for the rest one of each kind of call will do.
        kinds = {at: at if self._target.status is Status.MISMATCH else self._kind(at) for at in steps}
        first = {kind: at for at, kind in reversed(kinds.items())}
        reduction.try_alone(sorted(first.values()))
        reduction.found = {
            (at,): reduction.found[its] for at in steps if (its := (first[kinds[at]],)) in reduction.found
        }
        if self._modules:
            names = {piece: self.program.steps[piece[0]].site.module for piece in reduction.found}
            for piece, name in names.items():
                if any(other.startswith(f"{name}.") for other in names.values()):
                    del reduction.found[piece]
        elif not reduction.found or self._target.status is Status.MISMATCH:
            reduction.try_together(steps)
        return reduction

    def probe_source(self, pieces: Sequence[Piece]) -> str:
        """For use in this run only: it reads its tensors where they lie."""
        model, examples = self.program.source(pieces, lambda feeds: [_read_in_place(feed) for feed in feeds])
        # Given twice, an example is not followed by a scaled one, which could fail for another reason.
        return _PROBE.format(case=self._trial.case.for_worker) + model_function(model, (examples * 2)[:2])

    def standalone_source(self, piece: Piece, longest: int | None) -> str:
        """With its tensors written out, and their axes cropped to `longest`."""
        model, examples = self.program.source([piece], lambda feeds: literals.of_torch(feeds, longest))
        text = model_function(model, examples)
        whole = whole_model_source(self._trial.case) if self._modules else ""
        return whole + literals.preamble(text, "import torch") + text

    def _kind(self, at: int) -> object:
        step = self.program.steps[at]
        reads = [(read.from_inputs, read.tensor and (read.tensor.dtype, read.tensor.shape)) for read in step.reads]
        return at if self._modules else (*(part for part in step.parts if not part.startswith("$")), *reads)

    def _probe(self, pieces: Sequence[Piece]) -> list[Finding] | Finding:
        with trial_of(self._trial, self.probe_source(pieces)) as trial:
            graph = trial.exported(self._options).graph
            if graph and self._target.stage is Stage.EXPORT:
                return PASS
            verified = trial.verified(self._options, self._runtime)
            if verified.finding.kind not in WRONG_OUTPUTS or len(pieces) == 1:
                return verified.finding
            ends = [0, *itertools.accumulate(len(self.program.outputs(piece)) for piece in pieces)]
            if any(len(result.by_output) != ends[-1] for result in verified.results):
                return verified.finding
            return [
                worst([PASS, *(finding for result in verified.results for finding in result.by_output[start:end])])
                for start, end in itertools.pairwise(ends)
            ]


def _read_in_place(feed: Feed) -> str:
    return f"read_torch({feed!r})"
