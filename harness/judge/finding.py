"""One reason for a status, as data. `wording` writes its sentences, and no other code reads them."""

import enum
import math
from collections.abc import Iterable

from msgspec import Struct

from harness.facts.ranges import Quantity
from harness.results.metrics import Loss, Minimum
from harness.results.probes import FailedProbe
from harness.results.records import Difference, Placement
from harness.results.vocabulary import Stage, Status


class Kind(enum.Enum):
    """What was found. Each kind has one status."""

    PASS = enum.auto()
    OTHER_TIE_ORDER = enum.auto()
    ONE_STEP = enum.auto()
    LOSS_ACCEPTED = enum.auto()
    LOSS_EXCUSED = enum.auto()
    SHARE_MET = enum.auto()
    SAME_PROGRAM = enum.auto()
    NOT_IN_FILE = enum.auto()
    SHAPE_ALONE = enum.auto()
    AT_RISK = enum.auto()
    SUMS_UNKNOWN = enum.auto()
    NOT_APPLICABLE = enum.auto()

    OUR_FAILURE = enum.auto()
    EAGER_RAISES = enum.auto()
    INPUTS_UNMATCHED = enum.auto()

    CRASH = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    TIMEOUT = enum.auto()

    NO_TRANSLATION = enum.auto()
    EXPORTER_RAISES = enum.auto()
    NO_FILE = enum.auto()

    LACKS_OPERATOR = enum.auto()
    LACKS_ATEN = enum.auto()
    LACKS_FUNCTIONS = enum.auto()
    LACKS_FEATURE = enum.auto()
    LACKS_KERNEL = enum.auto()
    LACKS_OLD_OPSET = enum.auto()
    LACKS_VERSION = enum.auto()
    NO_NODE_TAKEN = enum.auto()
    NODES_LEFT = enum.auto()
    INVALID_GRAPH = enum.auto()
    CANNOT_LOAD = enum.auto()
    CANNOT_RUN = enum.auto()
    INPUT_TYPE = enum.auto()
    FROZEN_AXIS = enum.auto()
    DECLARED_AXIS_FIXED = enum.auto()
    DECLARATION_IGNORED = enum.auto()

    OUTPUT_COUNT = enum.auto()
    OUTPUT_KEYS = enum.auto()
    SHAPE = enum.auto()
    DTYPE = enum.auto()
    VALUES = enum.auto()
    KEEPS_STATE = enum.auto()
    INPUT_DROPPED = enum.auto()
    WRONG_ON_THREADS = enum.auto()
    NOT_RANDOM = enum.auto()
    LOST_DRAW = enum.auto()
    WRONG_NOISE = enum.auto()
    WRONG_SAMPLER = enum.auto()
    TIED_SAMPLERS = enum.auto()
    LIVE_DROPOUT = enum.auto()
    MISNAMED_INPUT = enum.auto()
    OVERFLOW = enum.auto()
    LOSS_TOO_HIGH = enum.auto()
    SHARE_TOO_LOW = enum.auto()
    OUTPUT_MISSING = enum.auto()
    PROGRAM_DIFFERS = enum.auto()
    DRIFT = enum.auto()

    ILL_CONDITIONED = enum.auto()
    LEFT_OPEN = enum.auto()
    RANDOM = enum.auto()
    NOTHING_COMPARED = enum.auto()
    INPUT_UNTESTED = enum.auto()
    UNSPECIFIED = enum.auto()
    LOSS_UNJUDGED = enum.auto()
    QUANTISED_CHOICE = enum.auto()
    RANGE_UNKNOWN = enum.auto()
    FILE_UNJUDGED = enum.auto()
    OUTPUT_UNPAIRED = enum.auto()
    OUTPUT_UNFILLED = enum.auto()
    BRANCH_UNTRIED = enum.auto()
    PROGRAM_UNPROVEN = enum.auto()
    STREAM_SHORT = enum.auto()


_KINDS = {
    Status.PASS: (
        Kind.PASS,
        Kind.OTHER_TIE_ORDER,
        Kind.ONE_STEP,
        Kind.LOSS_ACCEPTED,
        Kind.LOSS_EXCUSED,
        Kind.SHARE_MET,
        Kind.SAME_PROGRAM,
        Kind.NOT_IN_FILE,
        Kind.SHAPE_ALONE,
        Kind.AT_RISK,
        Kind.SUMS_UNKNOWN,
    ),
    Status.NOT_APPLICABLE: (Kind.NOT_APPLICABLE,),
    Status.HARNESS_ERROR: (Kind.OUR_FAILURE, Kind.EAGER_RAISES, Kind.INPUTS_UNMATCHED),
    Status.CRASH: (Kind.CRASH, Kind.OUT_OF_MEMORY),
    Status.TIMEOUT: (Kind.TIMEOUT,),
    Status.EXPORT_ERROR: (Kind.NO_TRANSLATION, Kind.EXPORTER_RAISES, Kind.NO_FILE),
    Status.UNSUPPORTED: (
        Kind.LACKS_OPERATOR,
        Kind.LACKS_ATEN,
        Kind.LACKS_FUNCTIONS,
        Kind.LACKS_FEATURE,
        Kind.LACKS_KERNEL,
        Kind.LACKS_OLD_OPSET,
        Kind.LACKS_VERSION,
        Kind.NO_NODE_TAKEN,
        Kind.NODES_LEFT,
    ),
    Status.INVALID_GRAPH: (Kind.INVALID_GRAPH,),
    Status.RUNTIME_ERROR: (
        Kind.CANNOT_LOAD,
        Kind.CANNOT_RUN,
        Kind.INPUT_TYPE,
        Kind.FROZEN_AXIS,
        Kind.DECLARED_AXIS_FIXED,
        Kind.DECLARATION_IGNORED,
    ),
    Status.MISMATCH: (
        Kind.OUTPUT_COUNT,
        Kind.OUTPUT_KEYS,
        Kind.SHAPE,
        Kind.DTYPE,
        Kind.VALUES,
        Kind.KEEPS_STATE,
        Kind.INPUT_DROPPED,
        Kind.WRONG_ON_THREADS,
        Kind.NOT_RANDOM,
        Kind.LOST_DRAW,
        Kind.WRONG_NOISE,
        Kind.WRONG_SAMPLER,
        Kind.TIED_SAMPLERS,
        Kind.LIVE_DROPOUT,
        Kind.MISNAMED_INPUT,
        Kind.OVERFLOW,
        Kind.LOSS_TOO_HIGH,
        Kind.SHARE_TOO_LOW,
        Kind.OUTPUT_MISSING,
        Kind.PROGRAM_DIFFERS,
        Kind.DRIFT,
    ),
    Status.INCONCLUSIVE: (
        Kind.ILL_CONDITIONED,
        Kind.LEFT_OPEN,
        Kind.RANDOM,
        Kind.NOTHING_COMPARED,
        Kind.INPUT_UNTESTED,
        Kind.UNSPECIFIED,
        Kind.LOSS_UNJUDGED,
        Kind.QUANTISED_CHOICE,
        Kind.RANGE_UNKNOWN,
        Kind.FILE_UNJUDGED,
        Kind.OUTPUT_UNPAIRED,
        Kind.OUTPUT_UNFILLED,
        Kind.BRANCH_UNTRIED,
        Kind.PROGRAM_UNPROVEN,
        Kind.STREAM_SHORT,
    ),
}
_STATUSES = {kind: status for status, kinds in _KINDS.items() for kind in kinds}
MISFITS = (Kind.INPUT_TYPE, Kind.FROZEN_AXIS)  # an example does not fit the graph's inputs
UNDECIDABLE = (Kind.ILL_CONDITIONED, Kind.LEFT_OPEN)  # eager has no one right answer for that input
WRONG_OUTPUTS = (Kind.OUTPUT_COUNT, Kind.SHAPE, Kind.DTYPE, Kind.VALUES)  # one run shows these


class Peak(Struct, frozen=True):
    """A quantity in a float16 node that passes float16's range."""

    node: str
    quantity: Quantity
    size: float
    shown_by: tuple[str, ...]  # the runtimes that hold it in float16
    name: str = ""  # of the node, where `node` is a phrase
    readers: tuple[str, ...] = ()  # the nodes that read a result


class Finding(Struct, frozen=True):
    """What any finding may have. A kind that has more to tell comes as one of the records below."""

    kind: Kind
    stage: Stage | None = None
    said: str = ""  # a library's own words, or the reason of whoever made the finding
    example: int = 0  # from 0
    on_probe: bool = False  # that example is none of the model function's
    origin: str = ""  # its name, if it is one of a data set
    output: str = ""  # its label
    runtime: str = ""  # its title
    operators: tuple[str, ...] = ()  # that an exporter or a runtime lacks
    attributes: tuple[str, ...] = ()  # that the model's `forward` changes
    draws: str = ""  # the model's calls that take random numbers, and that no node of the graph was paired with
    difference: Difference | None = None
    placement: Placement | None = None
    probe: FailedProbe | None = None
    loss: Loss | None = None
    matched: float | None = None  # the share of rows that have a partner, if they mostly just change places
    peak: Peak | None = None  # on that input

    @property
    def status(self) -> Status:
        return _STATUSES[self.kind]


class RuntimeFailure(Finding, frozen=True, kw_only=True):
    node: str = ""  # the operator at which it failed without naming it
    checker: str = ""  # the objection of ONNX's checker
    opset: int | None = None  # of the graph
    aten_ops: tuple[str, ...] = ()  # that the graph holds
    dtypes: tuple[str, ...] = ()  # for which a kernel is missing
    highest_ir: int = 0  # that the runtime says it takes. 0 where it does not say
    highest_opset: int = 0


class WrongCount(Finding, frozen=True, kw_only=True):
    actual: int
    expected: int


class WrongShape(Finding, frozen=True, kw_only=True):
    actual: tuple[int, ...]
    expected: tuple[int, ...]


class WrongDtype(Finding, frozen=True, kw_only=True):
    actual: str
    expected: str


class WrongKeys(Finding, frozen=True, kw_only=True):
    actual: tuple[str, ...]
    expected: tuple[str, ...]


class WrongValues(Finding, frozen=True, kw_only=True):
    step: float  # of a quantised model


class WrongOnThreads(Finding, frozen=True, kw_only=True):
    wrong: Finding
    runs: int
    answers: int


class NotRandom(Finding, frozen=True, kw_only=True):
    runs: int


class UnmatchedInputs(Finding, frozen=True, kw_only=True):
    of_graph: tuple[str, ...]
    of_model: tuple[str, ...]


class UnreadInputs(Finding, frozen=True, kw_only=True):
    inputs: tuple[str, ...]


class WrongInputType(Finding, frozen=True, kw_only=True):
    input: str
    taken: str  # its rank and dtype
    given: str


class FrozenAxis(Finding, frozen=True, kw_only=True):
    input: str
    axis: int
    fixed: int | None
    given: int | None = None


class IgnoredAxes(Finding, frozen=True, kw_only=True):
    keys: tuple[str, ...]
    inputs: tuple[str, ...]


class MisnamedInput(Finding, frozen=True, kw_only=True):
    input: str
    parameter: str


class Overflow(Finding, frozen=True, kw_only=True):
    node: str
    size: float


class JudgedLoss(Finding, frozen=True, kw_only=True):
    minimums: tuple[Minimum, ...]  # that it meets, or those that it misses. Empty for the user's own function


class JudgedShare(Finding, frozen=True, kw_only=True):
    met: int
    count: int
    min_share: float
    worst_miss: Finding


class UntriedBranch(Finding, frozen=True, kw_only=True):
    branch: bool


class Drifting(Finding, frozen=True, kw_only=True):
    step: int  # by which it is too far off
    error: float  # the largest, as a share of the output's size
    worst_step: int
    precision: str | None  # the narrower dtype that the graph computes in
    is_halved: bool  # the graph casts its state to float16


PASS = Finding(Kind.PASS)


def worst(findings: Iterable[Finding]) -> Finding:
    """Return the first of the highest rank, or the noisiest. There must be one: no cell passes on no evidence."""
    return min(findings, key=gravity)


def gravity(finding: Finding) -> tuple[float, ...]:
    """Lower is graver. Among losses, the figure that was asked for comes before the noise."""
    is_plain, loss = finding.kind in (Kind.PASS, Kind.LOSS_EXCUSED), finding.loss
    if loss is None:
        return finding.status.rank, is_plain, -math.inf
    minimums = finding.minimums if isinstance(finding, JudgedLoss) else ()
    margin = min(((loss.figure(one.metric) or 0) - one.value for one in minimums), default=0)
    return finding.status.rank, is_plain, margin, loss.snr
