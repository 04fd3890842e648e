"""Calls of the functions in harness.workers, which the controller names without importing.

mypy sees the real modules, so it checks each call's arguments and knows the type of its value. At run time
`workers.model.eager.observe` is only a name.
"""
# ruff: noqa: F401

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from msgspec import Struct

from harness.files import digest

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Name:
    def __init__(self, dotted: str) -> None:
        self.dotted = dotted

    def __getattr__(self, name: str) -> "_Name":
        return _Name(f"{self.dotted}.{name}")


if TYPE_CHECKING:
    import harness.workers.auditing.captured
    import harness.workers.auditing.kinship
    import harness.workers.auditing.script
    import harness.workers.comparing.answering
    import harness.workers.comparing.noise
    import harness.workers.comparing.parting
    import harness.workers.data.eager
    import harness.workers.data.metric
    import harness.workers.diagnose.cuts
    import harness.workers.diagnose.parting
    import harness.workers.diagnose.recording
    import harness.workers.diagnose.scripts
    import harness.workers.diagnose.sites
    import harness.workers.draws.eager_jobs
    import harness.workers.draws.in_graph
    import harness.workers.exporters.exporting
    import harness.workers.exporters.ortmodule
    import harness.workers.exporters.same_export
    import harness.workers.feedback.eager
    import harness.workers.feedback.graph
    import harness.workers.fixes.calls
    import harness.workers.fixes.graphs
    import harness.workers.fixes.modules.matching
    import harness.workers.fixes.optimizers
    import harness.workers.fixes.places
    import harness.workers.fixes.repair.assembly
    import harness.workers.fixes.repair.edges
    import harness.workers.fixes.repair.limits
    import harness.workers.fixes.repair.noise
    import harness.workers.fixes.repair.survey
    import harness.workers.fixes.repair.translation
    import harness.workers.fixes.threading_state
    import harness.workers.inputs.deriving
    import harness.workers.model.eager
    import harness.workers.model.functions
    import harness.workers.noise.measuring
    import harness.workers.onnx.dropout
    import harness.workers.onnx.flow
    import harness.workers.onnx.graphs
    import harness.workers.onnx.ranges
    import harness.workers.onnx.running
    import harness.workers.onnx.shipping
    import harness.workers.onnx.surgery
    import harness.workers.precision.converting
    import harness.workers.precision.preparing
    import harness.workers.precision.sensitivity
    import harness.workers.precision.timing
    import harness.workers.programs.holding
    import harness.workers.programs.recording
    import harness.workers.programs.running
    import harness.workers.programs.serving
    import harness.workers.sweep.listing
    from harness import workers as workers
else:
    workers = _Name("harness.workers")


class Job(Struct, Generic[T_co], frozen=True):
    """A function of harness.workers that returns T_co, and its arguments."""

    handler: str  # its dotted name
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    store: str | None = None  # the store's folder, if the reply may be stored. The job then notes what it reads

    @property
    def key(self) -> str | None:
        """Digest all that the arguments hold, wherever their files lie. None if one cannot say what it holds."""
        unknown: list[object] = []

        def content(value: Any) -> Any:
            if dataclasses.is_dataclass(value):
                identity = getattr(value, "identity", vars(value))
                unknown.extend([value] if identity is None else [])
                return content(identity)
            if isinstance(value, dict):
                return [(name, content(member)) for name, member in value.items()]
            return list(map(content, value)) if isinstance(value, list | tuple) else value

        key = digest(self.handler, content(self.positional), content(self.keywords))
        return None if unknown else key


def call(handler: Callable[P, T], *positional: P.args, **keywords: P.kwargs) -> Job[T]:
    name: Any = handler
    return Job(name.dotted, positional, keywords)
