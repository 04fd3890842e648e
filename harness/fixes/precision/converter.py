"""The jobs on one float32 graph: converting it by a plan, and measuring what its nodes cost."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.environments.environment import Environment
from harness.errors import HarnessError
from harness.facts import Feed, File
from harness.facts.precision import FLOAT16, STATIC, Conversion, Focus, GraphNode, Sensitivities
from harness.files import digest
from harness.graphs import feeding
from harness.graphs.file import GRAPH, GraphFile, written_graph
from harness.judge.finding import Finding
from harness.judge.outcome import Outcome
from harness.runner.calls import Job, call, workers
from harness.runner.pool import Role

T = TypeVar("T")
ENVIRONMENT = "converter"
LEAST_SHARE = 0.1  # of the weights' bytes that a smaller file has narrow
NO_WEIGHTS = 1024  # bytes, up to which a graph only has constants


class Plan(Struct, frozen=True):
    wide: Mapping[str, str] = {}  # for each node that stays in float32, why
    calibration: Sequence[Sequence[Feed]] = ()  # in the model's order
    stores_int8: bool = False  # the matrices of wide products

    def with_wide(self, reasons: Mapping[str, str]) -> "Plan":
        return replace(self, wide={**self.wide, **{n: why for n, why in reasons.items() if n not in self.wide}})


class Converter:
    def __init__(self, trial: Trial, graph: GraphFile, precision: str, *, can_calibrate: bool) -> None:
        self._trial, self._original = trial, graph
        preparing = call(
            workers.precision.preparing.prepare, File(str(graph.path)), precision != FLOAT16, can_calibrate
        )
        outcome = self._job(preparing)
        self._prepared, self._graph = _value(outcome, "ready the graph"), self._written(outcome)
        self.method = self._prepared.method
        self._converted: dict[str, GraphFile] = {}

    @functools.cached_property
    def nodes(self) -> Mapping[str, GraphNode]:
        return {node.name: node for node in self._prepared.nodes}

    @property
    def always_wide(self) -> Sequence[str]:
        return self._prepared.unconverted

    @property
    def angles(self) -> Sequence[str]:
        return [name for name in self._prepared.angles if self.nodes[name].can_narrow]

    def narrow(self, plan: Plan) -> list[GraphNode]:
        return [node for node in self._prepared.nodes if node.can_narrow and node.name not in plan.wide]

    def stored(self, plan: Plan) -> list[str]:
        """Return the wide nodes whose matrices are stored in int8."""
        return [name for name in plan.wide if plan.stores_int8 and self.nodes[name].operator in ("MatMul", "Gemm")]

    def is_smaller(self, plan: Plan) -> bool:
        """Weights are what counts. In a tiny model the added nodes can outweigh them."""
        narrow, wholly_wide = [*self.narrow(plan), *self.stored(plan)], plan.wide.keys() - self.stored(plan)
        left = [node for node in self._prepared.nodes if node.name in wholly_wide or self._is_left(node)]
        whole, wide = _bytes(self._prepared.nodes), _bytes(left)
        return bool(narrow) and (whole <= NO_WEIGHTS or wide <= (1 - LEAST_SHARE) * whole)

    def converted(self, plan: Plan) -> GraphFile:
        conversion = self._conversion(plan)
        if (
            key := digest(conversion.wide, conversion.stored, conversion.ranges and conversion.ranges.path)
        ) not in self._converted:
            outcome = self._job(call(workers.precision.converting.convert, File(str(self._graph.path)), conversion))
            _value(outcome, "convert the graph with ONNX Runtime's tools")
            self._converted[key] = self._written(outcome)
        return self._converted[key]

    def sensitivities(self, plan: Plan, feeds: Sequence[Feed], focus: Sequence[Focus]) -> Sensitivities:
        measuring = call(
            workers.precision.sensitivity.measure,
            File(str(self._graph.path)),
            self._conversion(plan),
            [node.name for node in self.narrow(plan)],
            self._fed(feeds),
            focus,
            self._trial.session.settings.timeout / 5,
        )
        return _value(self._job(measuring), "measure what each node costs")

    def seconds(self, converted: GraphFile) -> Sequence[float | None]:
        """Time the float32 graph and this one. The processor need not be a target, and may lack a kernel."""
        files = [File(str(graph.path)) for graph in (self._original, converted)]
        timing = call(workers.precision.timing.seconds, files, self._fed(self._trial.examples.feeds[0]))
        return self._job(timing).value or (None, None)

    def size(self, graph: GraphFile) -> int:
        """Return the bytes that it would be handed over in, without the exporter's notes."""
        outcome = self._job(call(workers.onnx.shipping.pack, File(str(graph.path)), "weights", {}))
        _value(outcome, "pack the graph")
        return sum((outcome.folder / name).stat().st_size for name in outcome.files)

    def _is_left(self, node: GraphNode) -> bool:
        """The float16 converter also halves the weights inside a Loop or an If."""
        return node.name in self.always_wide if self.method == FLOAT16 else not node.can_narrow

    def _conversion(self, plan: Plan) -> Conversion:
        if self.method == FLOAT16:
            return Conversion(self.method, sorted({*plan.wide, *self.always_wide}))
        wide = [node.name for node in self._prepared.nodes if node.name in plan.wide]
        if self.method != STATIC:
            others = [name for name, node in self.nodes.items() if not node.can_narrow]
            return Conversion(self.method, [*wide, *others], sorted(self.stored(plan)))
        calibration = list(map(self._fed, plan.calibration))
        ranges = self._graph.path.with_name(
            f"{digest([[feed.path for feed in feeds] for feeds in plan.calibration])}.json"
        )
        return Conversion(self.method, wide, calibration=calibration, ranges=File(str(ranges)))

    def _fed(self, feeds: Sequence[Feed]) -> Mapping[str, Feed]:
        binding = feeding.bind(self._graph, self._trial.reference.inputs, [feeds], self._trial.scratch)
        fed = binding if isinstance(binding, Finding) else binding.examples[0]
        assert not isinstance(fed, Finding), "the float32 graph has passed on this input"
        return fed

    def _job(self, job: Job[T]) -> Outcome[T]:
        session = self._trial.session
        environment = session.constant(ENVIRONMENT)
        if not isinstance(environment, Environment):
            raise environment
        return session.job(Role(environment, call(workers.precision.converting.warm)), job, self._trial.scratch)

    def _written(self, outcome: Outcome[object]) -> GraphFile:
        """What dynamo said of the sizes at which its graph holds is true of the converted one too."""
        graph = written_graph(self._trial.session, outcome, GRAPH)
        if graph is None:
            raise HarnessError("the harness could not read the graph that it converted")
        return replace(graph, limits=self._original.limits, guards=self._original.guards)


def _bytes(nodes: Iterable[GraphNode]) -> int:
    return sum({name: size for node in nodes for name, size in node.weights.items()}.values())


def _value(outcome: Outcome[T], doing: str) -> T:
    if outcome.value is None:
        raise HarnessError(f"the harness could not {doing}: {outcome.detail}")
    return outcome.value
