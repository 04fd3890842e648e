"""The closed sets of the results format."""

import enum


class Word(str, enum.Enum):
    """An enum whose members print as the results spell them."""

    def __str__(self) -> str:
        return str(self.value)


class Status(Word):
    """What happened to a cell. Where examples disagree, the member listed first wins."""

    HARNESS_ERROR = "harness_error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    MISMATCH = "mismatch"
    EXPORT_ERROR = "export_error"
    UNSUPPORTED = "unsupported"
    INVALID_GRAPH = "invalid_graph"
    RUNTIME_ERROR = "runtime_error"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"
    NOT_APPLICABLE = "not_applicable"

    @property
    def rank(self) -> int:
        """0 for the status that wins over all others."""
        return _RANKS[self]

    @property
    def counts(self) -> bool:
        """Whether the cell is evidence about compatibility, and so enters a rate."""
        return self not in (Status.HARNESS_ERROR, Status.NOT_APPLICABLE)

    @property
    def failed(self) -> bool:
        return self.counts and self not in (Status.PASS, Status.INCONCLUSIVE)


_RANKS = {status: rank for rank, status in enumerate(Status)}


class Stage(Word):
    ENVIRONMENT = "environment"
    EAGER = "eager"
    EXPORT = "export"
    LOAD = "load"
    RUN = "run"
    COMPARE = "compare"


class Mode(Word):
    """Whether the export type did what it promises."""

    HONOURED = "honoured"
    IGNORED = "ignored"
    NEEDLESS_ATEN = "needless_aten"
    LEAKED = "leaked"


class ExportType(Word):
    """The members of torch.onnx.OperatorExportTypes."""

    ONNX = "ONNX"
    ONNX_ATEN = "ONNX_ATEN"
    ONNX_ATEN_FALLBACK = "ONNX_ATEN_FALLBACK"
    ONNX_FALLTHROUGH = "ONNX_FALLTHROUGH"

    @property
    def falls_back(self) -> bool:
        return self in (ExportType.ONNX_ATEN_FALLBACK, ExportType.ONNX_FALLTHROUGH)


class Party(Word):
    EXPORTER = "exporter"
    OPTIMIZER = "optimizer"
    RUNTIME = "runtime"
    MODEL = "model"
    UNKNOWN = "unknown"
