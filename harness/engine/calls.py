"""Calls of the functions in harness.workers, which the controller names without importing.

mypy sees the real modules, so it checks each call's arguments and knows the type of its value. At run time
`workers.eager.observe` is only a name.
"""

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
    import harness.workers.eager
    import harness.workers.explain.cuts
    import harness.workers.explain.parting
    import harness.workers.explain.recording
    import harness.workers.explain.sites
    import harness.workers.exporting
    import harness.workers.functions
    import harness.workers.graph_flow
    import harness.workers.graphs
    import harness.workers.leeway
    import harness.workers.mending.calls
    import harness.workers.mending.graphs
    import harness.workers.mending.optimizers
    import harness.workers.mending.places
    import harness.workers.mending.threading_state
    import harness.workers.ortmodule
    import harness.workers.probes.deriving
    import harness.workers.ranges
    import harness.workers.repair.assembly
    import harness.workers.repair.edges
    import harness.workers.repair.leeway
    import harness.workers.repair.limits
    import harness.workers.repair.survey
    import harness.workers.repair.translation
    import harness.workers.running
    import harness.workers.same_export
    import harness.workers.scripts
    import harness.workers.shipping
    import harness.workers.surgery
    import harness.workers.sweep.listing
    import harness.workers.workarounds.matching  # noqa: F401
    from harness import workers as workers
else:
    workers = _Name("harness.workers")


class Call(Struct, Generic[T_co], frozen=True):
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


def call(handler: Callable[P, T], *positional: P.args, **keywords: P.kwargs) -> Call[T]:
    name: Any = handler
    return Call(name.dotted, positional, keywords)
