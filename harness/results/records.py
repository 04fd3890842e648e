"""The records of results.json."""

from typing import NamedTuple

from msgspec import Struct, field
from packaging.version import Version

from harness.results.data import DataSummary
from harness.results.drift import Drift
from harness.results.explanation import Explanation
from harness.results.metrics import Loss
from harness.results.probes import Assumption, Probes
from harness.results.sample import SWEEP_FILE, Sample
from harness.results.vocabulary import ExportType, Mode, Party, Stage, Status
from harness.results.workaround import Workaround

SCHEMA = 1
GIVEN_FILE = "file"  # in place of an exporter's name
NO_TORCH = "0"  # in place of a release, where two files are compared
WHOLE_PROGRAM = "the whole program"  # in place of a case, where a script is run on its files
RECORDED = "recording"  # in place of a runtime, where two recordings are


class CellKey(NamedTuple):
    """What identifies a cell."""

    file: str
    case: str
    torch: str
    variant: str | None
    exporter: str
    export_type: ExportType
    runtime: str
    opset_requested: int | None


class Difference(Struct, frozen=True, kw_only=True):
    """Where the values of one output differ. Numbers are text, since JSON has no NaN or infinity."""

    example: int  # from 1
    output: int  # from 1
    shape: tuple[int, ...]
    dtype: str
    wrong: int  # how many elements are outside the tolerance
    index: tuple[int, ...]  # of the worst element
    expected: str
    actual: str
    tolerance: str
    # Up to 8 consecutive elements around the worst, in row-major order from `window_start`.
    window_start: int
    expected_window: tuple[str, ...]
    actual_window: tuple[str, ...]
    # The output as rows of its last axis, shrunk to at most 16 by 32 patches. Each character is a
    # patch: "0" where nothing is wrong, up to "9" where everything is.
    picture: tuple[str, ...]


class Placement(Struct, frozen=True):
    """How many of a graph's nodes an execution provider took. The CPU ran the rest."""

    provider: str
    taken: int
    nodes: int
    left: tuple[str, ...]  # the operators of the rest


class Known(Struct, frozen=True):
    """Why a cell's outcome was expected."""

    reason: str
    link: str | None = None
    issue: str | None = None  # its id in the catalogue


class Blame(Struct, frozen=True, omit_defaults=True):
    """Whose fault a failure is, and where it enters."""

    party: Party
    node: str | None
    source: str | None
    passes: tuple[str, ...] = ()  # of the optimizer, without which the answer is right


class Cell(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One case, torch environment, exporter, export type, opset and runtime, and what came of it."""

    file: str
    case: str
    torch: str
    variant: str | None
    exporter: str
    export_type: ExportType
    runtime: str
    opset_requested: int | None
    opset: int | None
    status: Status
    stage: Stage | None
    detail: str
    mode: Mode | None
    aten_ops: tuple[str, ...]
    cached: bool
    cause: str = ""  # `detail` without what is particular to this cell, so that equal faults group
    environments: tuple[str, ...] = ()  # keys of Results.environments: torch's, then the runtime's
    operators: dict[str, int] = field(default_factory=dict)  # node counts; ATen nodes as "aten::NAME"
    call: str = ""  # the Python source that was executed to export
    shortcut: bool = False  # dynamo's set-up was done before the fork
    warnings: tuple[str, ...] = ()
    difference: Difference | None = None
    placement: Placement | None = None
    device: str = ""  # the adapter or the processor, in a runtime that is set apart by it
    known: Known | None = None
    surprise: str = ""  # how the cell of a user's own model differs from the `[[known]]` entry that covers it
    unjudged: str = ""  # what an accepted failure kept from being judged
    workarounds: tuple[Workaround, ...] = ()
    blame: Blame | None = None
    explanation: Explanation | None = None
    sample: Sample | None = None
    probes: Probes | None = None
    assumptions: tuple[Assumption, ...] = ()
    suggestion: str = ""  # the usual cure of a fault that no workaround mends. It was not run
    onnx: str = ""  # the file that was judged, if the harness did not export it
    binding: tuple[str, ...] = ()  # how that file's inputs and outputs were paired with the model's
    losses: tuple[Loss, ...] = ()  # for each output that is quantised or held to a metric: the worst of each figure
    data: DataSummary | None = None
    drift: Drift | None = None

    @property
    def key(self) -> CellKey:
        return CellKey(
            self.file,
            self.case,
            self.torch,
            self.variant,
            self.exporter,
            self.export_type,
            self.runtime,
            self.opset_requested,
        )

    @property
    def case_key(self) -> str:
        """This cell's key in Results.cases."""
        return f"{self.file}:{self.case}"

    @property
    def function(self) -> str:
        """The case's name without its parameters. In a sweep, that is the operator."""
        return self.case.partition("[")[0]

    @property
    def swept(self) -> bool:
        return self.file == SWEEP_FILE

    @property
    def subject(self) -> str:
        """What was run, by a name that means the same in every release, as a sample's number does not."""
        return f"{self.case.rpartition(',')[0]},{self.sample.digest}]" if self.sample else self.case

    @property
    def other_opset(self) -> bool:
        """Whether the exporter wrote another opset than was asked for."""
        return None not in (self.opset, self.opset_requested) and self.opset != self.opset_requested

    @property
    def works(self) -> bool:
        """Whether this cell is support for the settings that it names."""
        return self.status is Status.PASS and not self.other_opset and self.mode in (Mode.HONOURED, None)


class EnvironmentRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was installed where cells were exported or run."""

    python: str
    platform: str
    packages: dict[str, str]
    requirements: tuple[str, ...] = ()  # what --with added
    # Torch environments only:
    torch: str | None = None
    exporters: tuple[str, ...] = ()  # any other is not applicable in this release
    caffe2: bool = False  # such builds leave ATen nodes under a fallback type by design
    interpreter: str | None = None  # the user's own, relative to where the run started
    ort_library: str | None = None  # what --ort-library gave, likewise
    runtime_python: str | None = None  # and --runtime-python


class CaseRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    source: str  # empty for a user's own model or script
    line: int
    digest: str = ""  # of a source that is left out, so that an edit still shows
    catalogue: str | None = None  # "builtin", or the --cases path; null for a model given to `check`
    tags: tuple[str, ...] = ()
    link: str | None = None
    rtol: float | None = None  # the tolerance that was given, if any
    atol: float | None = None
    probe_flags: tuple[str, ...] = ()  # that give the same probes again
    command: tuple[str, ...] = ()  # for a file that the harness did not export: the command's name and its arguments


class Shard(Struct, frozen=True, order=True):
    """A share of the work. Shards with one `selection` add up to a whole run."""

    selection: str
    index: int  # from 1
    count: int


class Results(Struct, frozen=True, kw_only=True):
    """The content of results.json."""

    schema: int = SCHEMA
    created: str = ""  # UTC, ISO 8601
    environments: dict[str, EnvironmentRecord] = field(default_factory=dict)
    cases: dict[str, CaseRecord] = field(default_factory=dict)
    shards: tuple[Shard, ...] = ()
    expected: tuple[str, ...] = ()  # the torch releases that `report --expect` was told to find here
    problems: tuple[str, ...] = ()  # why cells are absent: a file that did not load, an interrupted run
    stale: tuple[str, ...] = ()  # a sentence for each `[[known]]` entry of a user's own model that is about nothing
    cells: list[Cell]


def cell_order(cell: Cell) -> tuple[str, str, Version, str, str, str, int, str]:
    """The order of cells in a file, so that equal runs write equal lists."""
    return (
        cell.file,
        cell.case,
        Version(cell.torch),
        cell.variant or "",
        cell.exporter,
        cell.export_type.value,
        cell.opset_requested or 0,
        cell.runtime,
    )
