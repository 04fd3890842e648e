"""What a data set has shown so far: the counts, each figure's distribution, and copies of the worst inputs."""

import array
import collections
import functools
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.facts import ABSENT, SEQUENCE, SavedTensor
from harness.inputs.data.stream import Chunk, Stream
from harness.inputs.inputs import FailingInput
from harness.inputs.saving import save
from harness.judge import wording
from harness.judge.arrays import Array
from harness.judge.compare import Answer
from harness.judge.finding import PASS, UNDECIDABLE, Finding, Kind, gravity, worst
from harness.judge.loss import has_stray_nan, measured
from harness.references.reference import Batch
from harness.results.data import DataSummary, Distribution, WorstInput
from harness.results.metrics import HIGHEST_SNR, Loss, Metric
from harness.results.records import Cell, Placement
from harness.results.vocabulary import Stage, Status
from harness.results.wording import loss_figures
from harness.verify.misses import Excusing, share_of
from harness.verify.verification import InputResult

MOST_WORST, MOST_DISTRIBUTIONS, BINS = 3, 8, 24


class Measured(Struct, frozen=True):
    """The verdict on one input, without its tensors."""

    result: InputResult
    losses: Sequence[Loss] = ()  # of every float output that was compared, whatever its rule

    @property
    def snr(self) -> float:
        return min((loss.snr for loss in self.losses), default=-math.inf)

    @property
    def is_wrong(self) -> bool:
        """Say whether it fails in a way that no share excuses."""
        return self.result.finding.status.failed and self.result.finding.kind is not Kind.LOSS_TOO_HIGH


def measure(answer: Answer, result: InputResult) -> Measured:
    """An input that misses a metric counts as a miss only if nothing else is amiss with it."""
    losses = [
        finding.loss or _plain_loss(right, actual, answer.label(at))
        for at, (right, actual, finding) in enumerate(
            zip(answer.outputs, result.outputs or (), result.by_output, strict=False)
        )
        if finding.kind is not Kind.NOT_IN_FILE and (finding.loss or right.is_float)
    ]
    others = [one for one in result.by_output if one.status is not Status.PASS and one.kind is not Kind.LOSS_TOO_HIGH]
    finding = worst(others) if others and result.finding.kind is Kind.LOSS_TOO_HIGH else result.finding
    if finding.kind in UNDECIDABLE:
        finding = worst([*(one for one in others if one.kind not in UNDECIDABLE), finding])
    return Measured(replace(result, finding=finding, outputs=None), losses)


def _plain_loss(right: Array, actual: Array, label: str) -> Loss:
    """The ratio leaves out what is not finite, and an infinity out of place must not read as no noise."""
    loss = measured(right, actual, label)
    return replace(loss, snr=-HIGHEST_SNR) if right.shape == actual.shape and has_stray_nan(right, actual) else loss


class _Kept(Struct, frozen=True):
    name: str
    finding: Finding
    noisiest: Loss | None
    batch: Batch
    folder: Path


class Tally:
    """It is the evidence of a data set."""

    def __init__(
        self, stream: Stream, input_names: Sequence[str], title: str, examples: int, before: Sequence[InputResult]
    ) -> None:
        self._stream, self._input_names, self._title = stream, input_names, title
        self._examples, self._before = examples, before
        self.count, self.is_wrong = 0, False
        self.notes: Sequence[str] = ()
        self.placement: Placement | None = None
        self._kinds = collections.Counter[Kind]()
        self._met = 0
        self._figures: dict[tuple[str, Metric], array.array[float]] = {}
        self._minimums: dict[tuple[str, Metric], float] = {}
        self._sizes: dict[str, list[tuple[int, int]]] = {}
        self._telling: dict[object, tuple[float, InputResult]] = {}  # the lowest in each respect
        self._worst: list[tuple[tuple[float, ...], _Kept]] = []
        self._gravest_beyond_misses = PASS

    def add(self, chunk: Chunk, found: Mapping[int, Measured]) -> None:
        ranked = []
        for at, one in sorted(found.items()):
            self.count += 1
            one = replace(one, result=self._named(one.result, chunk.inputs[at].name))
            self._count(one, chunk.batch.answers[at])
            self._note_sizes(chunk.inputs[at].call.inputs)
            ranked.append((self._rank(one), at, one))
        for rank, at, one in sorted(ranked, key=lambda entry: entry[:2])[:MOST_WORST]:
            if len(self._worst) < MOST_WORST or rank < self._worst[-1][0]:
                self._worst = sorted([*self._worst, (rank, self._kept(chunk, at, one))], key=lambda entry: entry[0])
            if len(self._worst) > MOST_WORST:
                shutil.rmtree(self._worst.pop()[1].folder)

    @functools.cached_property
    def finding(self) -> Finding:
        first, misses = self._worst[0][1].finding, self._kinds[Kind.LOSS_TOO_HIGH]
        min_share = self._stream.session.settings.min_share
        if first.kind in UNDECIDABLE and not self._stream.shown:  # a drawn input is only counted, as a probe is
            first = PASS
        found = [first, *self._outliers()]
        if first.kind is Kind.LOSS_TOO_HIGH and min_share < 1:
            share = share_of(self.count - misses, self.count, min_share, first)
            found[:1] = [replace(share, on_probe=True, origin=first.origin), self._gravest_beyond_misses]
        elif first.kind is Kind.LOSS_TOO_HIGH:
            found[0] = replace(first, said=f". {misses:,} of {self.count:,} inputs miss")
        return replace(worst(found), placement=self.placement)

    @property
    def results(self) -> Sequence[InputResult]:
        return [result for _, result in self._telling.values()]

    @property
    def failing(self) -> Batch | None:
        kept = self._worst[0][1]
        return kept.batch if self.finding.status.failed and self.finding.origin == kept.finding.origin else None

    @functools.cached_property
    def reduced(self) -> FailingInput | None:
        return FailingInput(self.failing, replace(self.finding, example=self._examples)) if self.failing else None

    def described(self, cell: Cell) -> Cell:
        summary = DataSummary(
            source=self._stream.shown,
            count=self.count,
            met=self._met,
            unjudged=sum(self._kinds[kind] for kind in self._kinds if Finding(kind).status is Status.INCONCLUSIVE),
            sizes={name: tuple(sizes) for name, sizes in self._sizes.items()},
            distributions=self._distributions(),
            worst=self._worst_inputs,
        )
        return replace(cell, data=summary, warnings=(*cell.warnings, *self.notes))

    def _named(self, result: InputResult, name: str) -> InputResult:
        def named(finding: Finding) -> Finding:
            if finding == PASS:
                return finding
            difference = finding.difference and replace(finding.difference, example=self._examples + self.count)
            return replace(finding, origin=f"input {name}", example=0, on_probe=True, difference=difference)

        by_output, risks = list(map(named, result.by_output)), list(map(named, result.risks))
        return replace(result, finding=named(result.finding), by_output=by_output, risks=risks)

    def _rank(self, one: Measured) -> tuple[float, ...]:
        """Lower is worse. What no share excuses comes first, and a drawn input that is only counted comes late."""
        finding = one.result.finding
        status, _, *loss = gravity(finding)
        is_counted = finding.kind in UNDECIDABLE
        return status, finding.kind is Kind.LOSS_TOO_HIGH, is_counted, loss[0] if finding.loss else 0, one.snr

    def _count(self, one: Measured, answer: Answer) -> None:
        result, finding = one.result, one.result.finding
        self._kinds[finding.kind] += 1
        self._met += finding.status is Status.PASS
        self.is_wrong |= one.is_wrong
        if finding.kind is not Kind.LOSS_TOO_HIGH and (self._stream.shown or finding.kind not in UNDECIDABLE):
            self._gravest_beyond_misses = worst([self._gravest_beyond_misses, finding])
        self._telling.setdefault((tuple(result.compared), result.branch), (0, result))
        sizes = [size for shape in (*result.input_shapes, *(one.shape for one in result.expected)) for size in shape]
        self._telling.setdefault(("equal sizes", *map(sizes.index, sizes)), (0, result))
        for risk in result.risks:
            place, size = (risk.peak.node, risk.peak.size) if risk.peak else ("", 0)
            if -size < self._telling.get((risk.kind, place), (math.inf,))[0]:
                self._telling[risk.kind, place] = -size, result
        for at, output in enumerate(result.by_output):
            self._minimums.update({(output.output, asked.metric): asked.value for asked in answer.rule.of(at).minimums})
        for loss in one.losses:
            for metric in Metric:
                if (figure := loss.figure(metric)) is not None:
                    self._figures.setdefault((loss.output, metric), array.array("d")).append(figure)
                    respect = loss.output, metric, finding.kind
                    if figure < self._telling.get(respect, (math.inf,))[0]:
                        self._telling[respect] = figure, result

    def _note_sizes(self, tensors: Sequence[SavedTensor]) -> None:
        for name, tensor in zip(self._input_names, tensors, strict=True):
            if tensor.dtype in (SEQUENCE, ABSENT):
                continue
            shape = tensor.shape
            known = self._sizes.setdefault(name, [(size, size) for size in shape])
            known[:] = [(min(least, size), max(most, size)) for (least, most), size in zip(known, shape, strict=False)]

    def _kept(self, chunk: Chunk, at: int, one: Measured) -> _Kept:
        folder, call = Path(tempfile.mkdtemp(dir=self._stream.scratch)), chunk.inputs[at].call
        for tensor in {*call.inputs, *call.outputs, *(call.repeat or ())}:
            shutil.copyfile(chunk.folder / tensor.digest, folder / tensor.digest)
        noisiest = min(one.losses, key=lambda loss: loss.snr, default=None)
        batch = Batch.of(chunk.batch.reference, [call], folder)
        return _Kept(chunk.inputs[at].name, one.result.finding, noisiest, batch, folder)

    def _outliers(self) -> list[Finding]:
        """Return the examples' misses that were excused for now, and that the real inputs do not account for."""
        excusing = Excusing.like(self.results)
        said = ". No input that meets the metrics is nearly as noisy, so --min-share does not excuse it"
        return [
            replace(finding, kind=Kind.LOSS_TOO_HIGH, stage=Stage.COMPARE, said=said)
            for result in self._before
            for finding in result.by_output
            if finding.kind is Kind.LOSS_EXCUSED and not excusing.excuses(finding)
        ]

    def _distributions(self) -> tuple[Distribution, ...]:
        """Those that were asked for come first, and then the noisiest outputs."""
        found = []
        for (output, metric), figures in self._figures.items():
            lowest, fifth, median, highest = map(float, np.percentile(figures, [0, 5, 50, 100], method="lower"))
            places = (np.array(figures) - lowest) / ((highest - lowest) or 1) * BINS
            bins = (
                np.bincount(np.minimum(places.astype(int), BINS - 1), minlength=BINS)
                if highest > lowest
                else [len(figures)]
            )
            found.append(
                Distribution(
                    output=output,
                    metric=metric,
                    minimum=self._minimums.get((output, metric)),
                    lowest=lowest,
                    fifth=fifth,
                    median=median,
                    highest=highest,
                    bins=tuple(map(int, bins)),
                )
            )
        found.sort(key=lambda one: (one.minimum is None, one.metric is Metric.SNR, one.lowest))
        return tuple(found[:MOST_DISTRIBUTIONS])

    @functools.cached_property
    def _worst_inputs(self) -> tuple[WorstInput, ...]:
        """An input on which the answers are the same bit for bit is not among the worst."""
        found, settings = [], self._stream.session.settings
        for _, kept in self._worst:
            loss = kept.finding.loss or kept.noisiest
            if kept.finding.status is Status.PASS and (loss is None or loss.snr == HIGHEST_SNR):
                continue
            if loss and (kept.finding.loss or kept.finding.status is Status.PASS):
                detail = f"{loss.output}: {loss_figures(loss)}"
            else:
                detail = wording.detail(kept.finding, self._title).removeprefix(kept.finding.origin).lstrip(",: ")
            feeds = dict(zip(self._input_names, kept.batch.feeds[0], strict=True))
            can_be_saved = settings.writes and not any(feed.dtype in (SEQUENCE, ABSENT) for feed in feeds.values())
            file = save(settings.out, "inputs", kept.name.removesuffix(".npz"), feeds) if can_be_saved else ""
            found.append(WorstInput(name=kept.name, detail=detail, file=file))
        return tuple(found)
