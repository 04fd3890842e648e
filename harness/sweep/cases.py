"""Choose the samples that a sweep runs, and make a case of each."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts.cases import ListedCase
from harness.facts.eager import Eager
from harness.facts.sweep import ListedSample, OperatorEntry
from harness.files import digest
from harness.flags import split_list
from harness.judge.arrays import Array, arrays
from harness.judge.compare import Reviewer
from harness.judge.finding import Finding
from harness.judge.messages import root_cause
from harness.judge.outcome import Outcome
from harness.models.catalogue import BUILTIN, Case, FunctionFile, Selection, matches
from harness.results.sample import SWEEP_FILE, Sample, SampleName
from harness.runner.worker import WORKERS
from harness.sweep.traits import is_resize, is_uninitialised, takes_scaled_inputs
from harness.sweep.unspecified import SampleRun, reviewed

DTYPES = (
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
)
SOURCE = FunctionFile(path=WORKERS / "sweep" / "operators.py", file=SWEEP_FILE, catalogue=BUILTIN, stored=True)
LONGEST_CALL = 400


class SweptCase(Case, frozen=True, kw_only=True):
    """One sample, or an entry with the reason why it has none."""

    named: SampleName
    listed_sample: ListedSample | None = None

    @property
    def sample(self) -> Sample | None:
        if self.listed_sample is None:
            return None
        arguments = ", ".join(
            [*self.listed_sample.args, *(f"{name}={text}" for name, text in self.listed_sample.kwargs.items())]
        )
        shown = arguments if len(arguments) <= LONGEST_CALL else arguments[: LONGEST_CALL - 3] + "..."
        return Sample(_identity(self.listed_sample), f"{self.named.operator}({shown})")

    @property
    def answers_alike(self) -> bool:
        return not (is_uninitialised(self.named.operator) or is_resize(self.named.operator))

    def unusable(self, observed: Outcome[Eager]) -> str | None:
        failure = observed.value and observed.value.failure
        if observed.uncarried:
            return f"{observed.uncarried}, which no runtime takes or returns"
        if not observed.value or not failure:
            return None
        if observed.value.failed_example and "setStorage" in root_cause(failure):
            return "the sample reads storage outside its own tensor, which no runtime is given"
        if observed.value.failed_example:
            return f"eager rejects the sample: {root_cause(failure)}"
        if failure.chain[0].type == "NoOutputError":
            return "the operator returns no tensor on this sample, so there is nothing to compare"
        return None

    def reviewer(self, eager: Eager, folder: Path) -> Reviewer:
        def review(index: int, actual: Sequence[Array], findings: Sequence[Finding]) -> Sequence[Finding]:
            assert self.listed_sample is not None
            example = eager.examples[index]
            inputs, expected = arrays(example.inputs, folder), arrays(example.outputs, folder)
            return reviewed(
                SampleRun(self.named.operator, self.listed_sample, example.drew, inputs, expected, actual), findings
            )

        return review


class Wanted(Struct, frozen=True, kw_only=True):
    """The operators, dtypes and samples that the command line asks for."""

    patterns: tuple[str, ...]  # of operators
    exact: tuple[SampleName, ...]  # cases named in full, in lower case
    dtypes: tuple[str, ...]
    samples: int | None  # of each entry. None for all

    @classmethod
    def read(cls, patterns: Sequence[str], dtypes: Sequence[str], samples: str) -> "Wanted":
        exact = {pattern: name for pattern in patterns if (name := SampleName.read(pattern.lower()))}
        words = [word.lower() for word in split_list("--dtype", dtypes)]
        words = [dtype for word in words for dtype in (DTYPES if word == "all" else [word.removeprefix("torch.")])]
        for word in (*words, *(name.dtype for name in exact.values())):
            if word not in DTYPES:
                raise unknown("dtype", word, [*DTYPES, "all"])
        if samples.lower() != "all" and not (samples.isdecimal() and len(samples) < 10 and int(samples)):
            raise UsageError(f"--samples cannot be {samples!r}: give a number from 1, or all")
        return cls(
            patterns=tuple(pattern for pattern in patterns if pattern not in exact) if patterns else ("*",),
            exact=tuple(exact.values()),
            dtypes=tuple(dict.fromkeys(words)),
            samples=int(samples) if samples.isdecimal() else None,
        )

    @property
    def selection(self) -> Selection:
        """Return all that the shards of one sweep must agree on."""
        return Selection((SOURCE,), (*self.patterns, *map(str, self.exact)), (*self.dtypes, str(self.samples)))

    def operators(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Return the wanted entries among `names`, for each dtype."""
        found = {dtype: {name for name in names if self._matches(name)} for dtype in self.dtypes}
        for sample in self.exact:
            found.setdefault(sample.dtype, set()).update(name for name in names if name.lower() == sample.operator)
        return {dtype: sorted(chosen) for dtype, chosen in found.items() if chosen}

    def cases(self, entry: OperatorEntry, dtype: str) -> list[SweptCase]:
        if lacking := _lacking(entry, dtype):
            return [_case(SampleName(entry.name, dtype), lacking=lacking)]
        numbers = {sample.number for sample in self.exact if sample[:2] == (entry.name.lower(), dtype)}
        if None in numbers or (dtype in self.dtypes and self._matches(entry.name)):
            numbers.update(itertools.islice(_distinct(entry.samples), self.samples))
        last = len(entry.samples) - 1
        return [
            _case(SampleName(entry.name, dtype, number), entry.samples[number])
            if number <= last
            else _case(SampleName(entry.name, dtype, number), lacking=f"OpInfo's last sample of it is number {last}")
            for number in sorted(number for number in numbers if number is not None)
        ]

    def refuse_misspellings(self, names: Sequence[str]) -> None:
        """Raise if a pattern matches no operator, since a typo would otherwise shrink the sweep quietly."""
        for pattern in self.patterns:
            if not any(matches(pattern, name) for name in names):
                raise unknown("operator", pattern, names)
        for sample in self.exact:
            if sample.operator not in map(str.lower, names):
                raise unknown("operator", sample.operator, names)

    def _matches(self, operator: str) -> bool:
        return any(matches(pattern, operator) for pattern in self.patterns)


def spread(count: int) -> Iterable[int]:
    """Order the numbers under `count`: the middle, the quarters, the eighths and so on.

    A sweep with more samples thus includes those of one with fewer.
    """
    depths = range(1, (2 * count).bit_length() + 1)
    return dict.fromkeys(count * odd >> depth for depth in depths for odd in range(1, 2**depth, 2))


def _distinct(samples: Sequence[ListedSample]) -> Iterator[int]:
    """Yield the samples' numbers: the plainest call, and then the order of `spread`. Repeats are left out."""
    seen, order = set(), list(spread(len(samples)))
    for number in (min(order, key=lambda number: samples[number].oddness), *order):
        if (identity := _identity(samples[number])) not in seen:
            seen.add(identity)
            yield number


def _identity(sample: ListedSample) -> str:
    return digest(sample.args, sorted(sample.kwargs.items()), sample.content)[:16]


def _lacking(entry: OperatorEntry, dtype: str) -> str | None:
    if dtype not in entry.dtypes:
        others = [other for other in DTYPES if other in entry.dtypes]
        rest = f", only {', '.join(others)}" if others else ", nor any other dtype that can be swept"
        return f"OpInfo lists no {dtype} for it on the CPU{rest}"
    if entry.failure:
        return f"OpInfo cannot make its {dtype} samples: {root_cause(entry.failure)}"
    return None if entry.samples else f"OpInfo has no {dtype} sample of it"


def _case(name: SampleName, listed_sample: ListedSample | None = None, lacking: str | None = None) -> SweptCase:
    # The source would differ between releases, so each cell holds its own call instead.
    listed = ListedCase(name=str(name), function="sample", variant=0, source="", line=0)
    arguments: dict[str, object] = {"operator": name.operator, "dtype": name.dtype, "index": name.number}
    scales = takes_scaled_inputs(name.operator)
    return SweptCase(SOURCE, listed, arguments, scales, named=name, listed_sample=listed_sample, lacking=lacking)
